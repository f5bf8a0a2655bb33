"""Tests of the bridge equations: no function of X may correlate with a bridge's residuals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.periods import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.features import product
from foglamp.kernels.moments import chunks

_FALSE_ALARMS = 0.005
_LEADING = 4
_FEWEST_ROWS = 20

Probes = Callable[[slice], Floats]
"""Maps a run of the design's rows to functions of their X."""


@dataclass(frozen=True)
class _Scores:
    """Targets × probes: Σ probe × residual, its variance, and Σ probe²."""

    sums: Floats
    variance: Floats
    size: Floats


def changes_with_time(fit: Fit) -> bool:
    """Whether, within some period, the step predicts the residuals."""
    layout, design = fit.design.layout, fit.design.matrix
    covariates = np.arange(1, layout.controls)[:_LEADING]
    known = np.r_[0, covariates, np.arange(layout.observed, layout.width)[:_LEADING]]
    carried = design[:, np.r_[covariates, np.arange(layout.width)[layout.state][:_LEADING]]]
    step, statistics = fit.logs.step[fit.design.order], [np.zeros(1)]
    for bridge, targets, steps in equations(fit, carried):
        if len(steps) > 1:
            contrasts = _contrasts(fit.logs.horizon, steps)
            scores = _score(
                bridge,
                targets,
                lambda rows, c=contrasts: product(c[step[rows]], design[rows, known]),
            )
            statistics.append((scores.sums / np.sqrt(scores.variance)).ravel())
    every = np.concatenate(statistics)
    return bool(np.abs(every).max() > NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(every)))


def unexplained(fit: Fit) -> Floats:
    """For each outcome, the deviation in one step that X predicts and the bridges miss.

    It is zero, up to luck, when the proxies show every part of the hidden state that X does.
    """
    logs, witness = fit.logs, fit.design.witness
    sums, variance, size = np.full((3, witness.shape[1]), 1e-30)
    for period in fit.disjoint_periods:
        for bridge in period.rewards:
            if bridge.rows >= _FEWEST_ROWS:
                outcomes = logs.outcomes[fit.design.order[bridge.block]].T
                scores = _score(bridge, outcomes, witness.__getitem__)
                sums += scores.sums.diagonal()
                variance += scores.variance.diagonal()
                size += scores.size
    luck = NormalDist().inv_cdf(1 - _FALSE_ALARMS) ** 2 * variance
    return np.sqrt(np.maximum(sums.clip(0) ** 2 - luck, 0) / size / logs.weight.sum())


def equations(fit: Fit, carried: Floats) -> Iterator[tuple[Bridge, Floats, range]]:
    """Each bridge with rows enough to test, its targets, and the steps that it was fitted on."""
    for period in fit.disjoint_periods:
        moving = range(period.steps.start, min(period.steps.stop, fit.logs.horizon - 1))
        for rewards, dynamics in zip(period.rewards, period.dynamics, strict=True):
            if rewards.rows >= _FEWEST_ROWS:
                yield rewards, fit.logs.outcomes[fit.design.order[rewards.block]].T, period.steps
            if dynamics.rows >= _FEWEST_ROWS:
                yield dynamics, fit.moves(dynamics.block, carried).T, moving


def _contrasts(horizon: int, steps: range) -> Floats:
    """Steps × ways to change: a trend, a bend, an alternation, the ends, and six stretches."""
    step, count = np.arange(horizon) - steps.start, len(steps)
    trend = 2 * step / (count - 1) - 1
    if count == 2:
        return trend[:, None]
    stretches = step * min(count, 6) // count == np.arange(min(count, 6))[:, None]
    others = [trend**2, step % 2, step == 0, step == count - 1] if count > 3 else []
    return np.column_stack([trend, *others, *stretches])


def free_probes(bridge: Bridge, probes: Probes) -> Iterator[tuple[slice, Floats]]:
    """In chunks, the part of each probe that the fit did not make orthogonal to the residuals."""
    parts = list(chunks(len(bridge.design)))

    def weighted(values: Floats, part: slice) -> Floats:
        return values if bridge.weight is None else values * bridge.weight[part, None]

    def on(part: slice) -> Floats:
        return probes(slice(bridge.block.start + part.start, bridge.block.start + part.stop))

    balanced = sum(weighted(on(part), part).T @ bridge.observed[part] for part in parts)
    absorbed = (balanced @ bridge.solution).T
    return ((part, weighted(on(part) - bridge.design[part] @ absorbed, part)) for part in parts)


def _score(bridge: Bridge, targets: Floats, probes: Probes) -> _Scores:
    residuals = bridge.residuals(targets)
    sums = robust = size = np.zeros(())
    for part, free in free_probes(bridge, probes):
        sums = sums + residuals[:, part] @ free
        free **= 2
        robust, size = robust + residuals[:, part] ** 2 @ free, size + free.sum(axis=0)
    # Either variance alone is too small somewhere: for rare events, or for uneven noise.
    even = np.outer(np.average(residuals**2, axis=1, weights=bridge.weight), size)
    # A target that the features all but determine would show only the ridge's own small bias.
    floor = 1e-6 * np.outer(targets.var(axis=1) * bridge.rows, size) + 1e-12 * size + 1e-30
    return _Scores(sums, np.maximum(robust, even) * bridge.inflation**2 + floor, size)
