"""Where, among the covariates, the logs show each action."""

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.design import Design
from foglamp.kernels.moments import Moments, chunks
from foglamp.kernels.ridge import ridge
from foglamp.logs.episodes import Logs

_THIN = 0.25
"""Of an action's overall share. Where it is rarer than this, its coverage falls below 1."""


def coverage(logs: Logs, design: Design) -> list[Floats | None]:
    """For each action, a number in (0, 1] for each row. None stands for all ones.

    A row's leverage among all rows, over its leverage among an action's, is about the chance of
    that action at its covariates. Unlike a fitted probability, it falls smoothly to zero.
    """
    count = design.layout.controls
    if count == 1 or not design.layout.regularized:
        return [None] * len(logs.actions)
    controls, weight = design.matrix[:, :count], logs.weight[design.order]
    ends = np.bincount(logs.action, minlength=len(logs.actions)).cumsum()
    by_action = [Moments.of(controls[b], weight[b]) for b in map(slice, [0, *ends[:-1]], ends)]

    def leverage(moments: Moments) -> Floats:
        inverse = ridge(moments.gram, np.eye(count), design.layout.penalty[:count])
        parts = (controls[rows].T for rows in chunks(len(controls)))
        return np.concatenate([(inverse @ part * part).sum(axis=0) for part in parts])

    every = sum(by_action[1:], by_action[0])
    overall = every.weight * leverage(every)
    ratios = (overall / (_THIN * max(each.weight, 1) * leverage(each)) for each in by_action)
    return [None if ratio.min() >= 1 else np.minimum(ratio, 1) for ratio in ratios]
