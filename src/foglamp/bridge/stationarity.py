"""Whether one bridge can serve every step."""

from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.periods import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.features import product
from foglamp.kernels.moments import chunks

_FALSE_ALARMS = 0.005
_LEADING = 4
_FEWEST_ROWS = 20


def changes_with_time(fit: Fit) -> bool:
    """Test the shared bridges' equations with the step as a further instrument.

    If they hold at every step, no function of the step and of X correlates with their residuals.
    """
    logs, layout, period = fit.logs, fit.layout, fit.periods[0]
    covariates = np.arange(1, layout.controls)[:_LEADING]
    carried = np.append(covariates, np.arange(layout.width)[layout.state][:_LEADING])
    known = np.r_[0, covariates, np.arange(layout.observed, layout.width)[:_LEADING]]
    statistics = []
    for block, rewards, dynamics in zip(
        period.blocks, period.rewards, period.dynamics, strict=True
    ):
        rows, continues = period.rows[block], period.continues[block]
        following = period.observed[:, carried][period.successor[block]].T * continues
        following = np.vstack([following, logs.terminated[rows]])
        for bridge, targets, steps in (
            (rewards, logs.outcomes[rows].T, logs.horizon),
            (dynamics, following, logs.horizon - 1),
        ):
            if steps > 1 and bridge.rows >= _FEWEST_ROWS:
                contrasts = _contrasts(logs.horizon, steps)
                statistics += [_t_statistics(bridge, targets, contrasts, logs.step[rows], known)]
    every = np.concatenate([np.zeros(1), *statistics])
    return bool(np.abs(every).max() > NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(every)))


def _contrasts(horizon: int, steps: int) -> Floats:
    """Steps × ways to change: a trend, a bend, an alternation, and up to six stretches."""
    step = np.arange(horizon)
    trend = 2 * step / (steps - 1) - 1
    if steps == 2:
        return trend[:, None]
    stretches = step * min(steps, 6) // steps == np.arange(min(steps, 6))[:, None]
    ends = [trend**2, step % 2, step == 0, step == steps - 1] if steps > 3 else []
    return np.column_stack([trend, *ends, *stretches])


def _t_statistics(
    bridge: Bridge, targets: Floats, contrasts: Floats, step: Ints, known: Ints
) -> Floats:
    weight = np.ones(len(step)) if bridge.weight is None else bridge.weight
    residuals = targets - bridge.solve(targets) @ bridge.observed.T
    spread = residuals**2 @ weight / bridge.rows

    def probes(rows: slice) -> Floats:
        return product(contrasts[step[rows]], bridge.design[rows, known]) * weight[rows, None]

    # The part of each probe that the fit has already made orthogonal to the residuals.
    absorbed = sum(probes(rows).T @ bridge.observed[rows] for rows in chunks(len(step)))
    absorbed = absorbed @ bridge.solution
    sums = robust = size = np.zeros(())
    for rows in chunks(len(step)):
        free = probes(rows) - bridge.design[rows] @ absorbed.T * weight[rows, None]
        sums = sums + residuals[:, rows] @ free
        free **= 2
        robust, size = robust + residuals[:, rows] ** 2 @ free, size + free.sum(axis=0)
    # Either variance alone is too small somewhere: for rare events, or for uneven noise.
    variance = np.maximum(robust, np.outer(spread, size)) * bridge.inflation**2
    # A target that the features all but determine would show the ridge's own small bias.
    floor = 1e-6 * np.outer(targets**2 @ weight, size) + 1e-30
    return (sums / np.sqrt(variance + floor)).ravel()
