"""Tests of the bridge equations: no function of X may correlate with a bridge's residuals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats, Ints, rows_of
from foglamp.bridge.fit import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import indicators, join, lagged, product
from foglamp.logs.episodes import Logs

FALSE_ALARMS = 0.005
_NEGLIGIBLE = 0.03
"""Of a target's deviation. Enough rows would show a trace of the past in any approximate fit."""
_LEADING = 4
_FEWEST_ROWS = 20
_VARIANCE_ROWS = 20_000


@dataclass(frozen=True)
class _Scores:
    """Targets × probes: Σ probe × residual and its variance. Then Σ probe², for each probe."""

    sums: Floats
    variance: Floats
    size: Floats


def drift(fit: Fit) -> dict[tuple[int, range, bool], Floats]:
    """Normal statistics of whether, within a period, the step predicts the residuals. Their keys
    match for fits with the same recipe."""
    layout, design = fit.design.layout, fit.design.matrix
    covariates = np.arange(1, layout.controls)[:_LEADING]
    known = design[:, np.r_[0, covariates, np.arange(layout.observed, layout.width)[:_LEADING]]]
    carried = design[:, np.r_[covariates, np.arange(layout.width)[layout.state][:_LEADING]]]
    step = fit.logs.step[fit.design.order]
    statistics: dict[tuple[int, range, bool], Floats] = {}
    for bridge, targets, steps, dynamic in equations(fit, carried):
        if len(steps) > 1:
            contrasts = _contrasts(fit.logs.horizon, steps)
            scores = _score(bridge, targets, known[bridge.block], contrasts, step[bridge.block])
            action = int(fit.logs.action[fit.design.order[bridge.block.start]])
            statistics[action, steps, dynamic] = scores.sums / np.sqrt(scores.variance)
    return statistics


def violation(fit: Fit) -> float:
    """The p-value of a test that the past, by enough to count, predicts what the bridges miss.

    With proxies, the witness is a probe too: it was learned on other episodes than those it is
    tested on. Without them, this tests that the covariates are the whole state.
    """
    logs, design, layout = fit.logs, fit.design, fit.design.layout
    signs = np.arange(layout.width)[layout.state][:_LEADING]
    # What a model derived from the past is bound to follow from it, and need not be predicted.
    real = sum(each.width for each in design.covariates.encodings if each.name not in logs.derived)
    carried = design.matrix[:, np.r_[1 : 1 + min(real, 2 * _LEADING), signs]]
    action = indicators(logs.action, len(logs.actions))[:, : 2 * _LEADING]
    outcomes = standardise(logs.outcomes)
    probes = carried[:, :0]
    if logs.horizon > 1:
        seen = join(action, rows_of(carried, design.position), outcomes)
        earlier = lagged(action, logs.step, 2) + lagged(action, logs.step, 3)
        probes = rows_of(join(lagged(seen, logs.step, 1), earlier), design.order)
    if logs.roles.proxies:
        probes = join(probes, design.witness, rows_of(so_far(logs, outcomes), design.order))
    tested, alike = [np.zeros(1)], np.zeros(len(logs), int)
    for bridge, targets, *_ in equations(fit, carried) if probes.size else ():
        scores = _score(bridge, targets, probes[bridge.block], np.eye(1), alike[bridge.block])
        negligible = _NEGLIGIBLE * np.sqrt(bridge.rows * scores.size)
        # Leaning toward least squares leaves up to about twice the rows that it is trusted for,
        # which would look like a violation on a probe that the instruments all but span.
        sample = probes[bridge.block][:: len(bridge.design) // 1000 + 1]
        leaning = 2 * layout.trust * sample.std(axis=0)
        counts = np.abs(scores.sums) > np.outer(targets.std(axis=1), negligible + leaning)
        tested.append(counts * scores.sums / np.sqrt(scores.variance))
    return p_value(tested)


def so_far(logs: Logs, values: Floats) -> Floats:
    """For each row, the sum of some columns over its episode's earlier rows."""
    before = values.cumsum(axis=0) - values
    return before - rows_of(before[logs.step == 0], logs.episode)


def left_to_follow(fit: Fit, outcome: int, probe: Floats) -> float:
    """Σ probe × residual of an outcome, if a test at 5% finds it to differ from 0. Else 0."""
    probe = probe[fit.design.order, None]
    total = 0.0
    variance = 1e-300
    for bridge, targets, _, dynamic in equations(fit, probe[:, :0]):
        if not dynamic:
            alike = np.zeros(len(bridge.design), int)
            scores = _score(bridge, targets[[outcome]], probe[bridge.block], np.eye(1), alike)
            total = total + scores.sums.item()
            variance = variance + scores.variance.item()
    return total * bool(abs(total) > 1.96 * np.sqrt(variance))


def p_value(statistics: Sequence[Floats]) -> float:
    """That of the largest of some normal statistics, by Bonferroni's bound."""
    every = np.concatenate([[0], *(each.ravel() for each in statistics)])
    return min(len(every) * math.erfc(np.abs(every).max() / math.sqrt(2)), 1.0)


def unexplained(fit: Fit) -> Floats:
    """One step's deviation that X predicts and the bridges miss: each outcome's, then ending's.

    It is zero, up to luck, when the proxies show every part of the hidden state that X does.
    """
    sums, variance, size = np.full((3, len(fit.outcomes)), 1e-30)
    for period in fit.disjoint_periods:
        for bridge in period.rewards:
            if bridge.rows >= _FEWEST_ROWS:
                witness = fit.design.witness[bridge.block]
                alike = np.zeros(len(bridge.design), int)
                scores = _score(bridge, fit.outcomes[:, bridge.block], witness, np.eye(1), alike)
                sums += scores.sums.diagonal()
                variance += scores.variance.diagonal()
                size += scores.size
    luck = NormalDist().inv_cdf(1 - FALSE_ALARMS / len(sums)) ** 2 * variance
    shown = np.sqrt(np.maximum(sums.clip(0) ** 2 - luck, 0) / size / len(fit.logs))
    # A state that one outcome gives away may sway the others too, where noise hides it.
    spread = np.append(fit.outcomes.std(axis=1), fit.logs.terminated.std())
    share = (shown / np.maximum(spread[:-1], 1e-300)).max()
    return np.maximum(np.append(shown, 0), share / 2 * spread)


def equations(fit: Fit, carried: Floats) -> Iterator[tuple[Bridge, Floats, range, bool]]:
    """Each bridge with rows enough to test, its targets, its steps, and whether it is dynamic.

    The dynamic bridges' targets are termination and the next row's `carried` features.
    """
    for period in fit.disjoint_periods:
        moving = range(period.steps.start, min(period.steps.stop, fit.logs.horizon - 1))
        for rewards, dynamics in zip(period.rewards, period.dynamics, strict=True):
            if rewards.rows >= _FEWEST_ROWS:
                yield rewards, fit.outcomes[:, rewards.block], period.steps, False
            if dynamics.rows >= _FEWEST_ROWS:
                yield dynamics, fit.moves(dynamics.block, carried).T, moving, True


def _contrasts(horizon: int, steps: range) -> Floats:
    """Steps × ways to change: a trend, a bend, an alternation, the ends, and six stretches."""
    step, count = np.arange(horizon) - steps.start, len(steps)
    trend = 2 * step / (count - 1) - 1
    if count == 2:
        return trend[:, None]
    stretches = step * min(count, 6) // count == np.arange(min(count, 6))[:, None]
    others = [trend**2, step % 2, step == 0, step == count - 1] if count > 3 else []
    return np.column_stack([trend, *others, *stretches])


def _score(
    bridge: Bridge, targets: Floats, known: Floats, contrasts: Floats, step: Ints
) -> _Scores:
    """The probes are each of the rows' `known` functions of X, times each contrast of the step."""
    residuals = bridge.residuals(targets)
    weighted = bridge.weighted(known.T)
    present, starts = np.unique(step, return_index=True)
    runs = list(map(slice, starts, [*starts[1:], len(step)]))

    def against_probes(values: Floats) -> Floats:
        by_step = np.array([weighted[:, run] @ values[run] for run in runs])
        return np.tensordot(contrasts[present], by_step, (0, 0)).reshape(-1, values.shape[1])

    # The fit has already made the residuals orthogonal to this much of each probe.
    absorbed = against_probes(bridge.observed) @ bridge.solution
    sums = against_probes(residuals.T) - absorbed @ (bridge.weighted(residuals) @ bridge.design).T

    stride = len(step) // _VARIANCE_ROWS + 1
    some = slice(None, None, stride)
    free = product(contrasts[step[some]], known[some]).T - absorbed @ bridge.design[some].T
    squares = stride * bridge.weighted(free, some) ** 2
    size = squares.sum(axis=1)
    # Either variance alone is too small somewhere: for rare events, or for uneven noise.
    uneven = residuals[:, some] ** 2 @ squares.T
    even = np.outer(bridge.weighted(residuals**2).sum(axis=1) / bridge.rows, size)
    # A target that the features all but determine would show only the ridge's own small bias.
    sampled = targets[:, some]
    typical = sampled.var(axis=1) * bridge.rows + 1e-6 * (sampled**2).mean(axis=1)
    floor = 1e-6 * np.outer(typical, size + 1e-6) + 1e-30
    return _Scores(sums.T, np.maximum(uneven, even) * bridge.inflation**2 + floor, size)
