"""How well the roles suit the bridges."""

import numpy as np

from foglamp.bridge.equations import FALSE_ALARMS, violation
from foglamp.bridge.fit import Fit
from foglamp.results.diagnostics import Diagnostic

_CLEAR = 0.2
_STRONG = 10.0


def diagnose(fit: Fit) -> dict[str, Diagnostic]:
    return {
        "proxy strength": _proxy_strength(fit),
        "instrument strength": _instrument_strength(fit),
        "bridge equations": _equations(fit),
    }


def _proxy_strength(fit: Fit) -> Diagnostic:
    layout = fit.design.layout
    best = min(float(layout.correlation.max(initial=0)), 1.0)
    figure = f"correlation {best:.2f}, in {layout.rank} direction{'s' * (layout.rank != 1)}"
    said = "The proxies agree with the other signs of the hidden state"
    if best >= _CLEAR:
        return Diagnostic(
            "ok", best, figure, f"{said}, on held-out episodes, so they do measure it."
        )
    text = (
        f"{said} {'only faintly' if layout.rank else 'no more than by chance'}, so they can correct"
        " little. Add sharper measures of whatever swayed the actions."
    )
    return Diagnostic("warning", best, figure, text)


def _instrument_strength(fit: Fit) -> Diagnostic:
    """For an average action: the first stage's F, in the direction and period where it is least."""
    if not fit.design.layout.rank:
        return Diagnostic.skipped("The proxies show nothing for the instruments to predict.")
    by_period = [
        np.linalg.eigvalsh(np.mean([bridge.explained for bridge in period.rewards], axis=0))[0]
        for period in fit.periods
    ]
    least = max(float(min(by_period)), 0.0)
    step = int(np.argmin(by_period))
    figure = f"F = {least:,.0f}" + (f" at step {step}" if len(by_period) > 1 else "")
    said = "Among rows with the same action, the instruments and the past"
    if least >= _STRONG:
        text = f"{said} clearly predict each part of the hidden state that the proxies show."
        return Diagnostic("ok", least, figure, text)
    text = (
        f"{said} barely predict some part of the hidden state, so the intervals are widened. Add"
        " an instrument that is known at the first step, or more episodes."
    )
    return Diagnostic("warning", least, figure, text)


def _equations(fit: Fit) -> Diagnostic:
    if not fit.design.layout.rank:
        return Diagnostic.skipped(
            "The proxies show no hidden state, so there is no bridge to test."
        )
    chance = violation(fit)
    return Diagnostic.of_test(
        chance,
        chance >= FALSE_ALARMS,
        "Nothing known before a step predicts what the model misses, as the roles require.",
        "The past or the instruments predict what the model misses, so a role is wrong. Name as a"
        " covariate whatever carries over between steps, and any proxy whose noise persists. If"
        " there is none, add proxies.",
    )
