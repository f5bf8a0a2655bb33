"""Where, among the covariates, the logs show each action."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.bridge.design import Design
from foglamp.kernels.moments import Moments, chunks
from foglamp.kernels.ridge import ridge
from foglamp.logs.episodes import Logs

_THIN = 0.25
"""Of an action's overall share. Where it is rarer than this, its density falls below 1."""
_STRAYS = 2
_EXPECTED = 30
"""A region is unseen if it has only strays where it should have had this many rows."""


@dataclass(frozen=True)
class Coverage:
    """One action's, for each row. None stands for no shortfall anywhere."""

    density: Floats | None = None
    """In (0, 1]: 1 wherever the action is not rare."""
    unseen: Bools | None = None
    """Where the logger as good as never took it, so that any fit is an extrapolation."""


def find_coverage(logs: Logs, design: Design) -> list[Coverage]:
    count = design.layout.controls
    if count == 1 or not design.layout.regularized:
        return [Coverage()] * len(logs.actions)
    controls, weight = design.matrix[:, :count], logs.weight[design.order]
    penalty = design.layout.penalty[:count]
    ends = np.bincount(logs.action, minlength=len(logs.actions)).cumsum()
    blocks = list(map(slice, [0, *ends[:-1]], ends))
    by_action = [Moments.of(controls[block], weight[block]) for block in blocks]
    every = sum(by_action[1:], by_action[0])

    def leverage(moments: Moments) -> Floats:
        """Scaled so that its mean over the moments' own rows does not depend on their number."""
        inverse = ridge(moments.gram, np.eye(count), penalty) * max(moments.weight, 1)
        parts = (controls[rows].T for rows in chunks(len(controls)))
        return np.concatenate([(inverse @ part * part).sum(axis=0) for part in parts])

    overall, found = leverage(every), []
    for block, moments in zip(blocks, by_action, strict=True):
        # This ratio is about the action's chance at a row's covariates, over its overall share.
        # Unlike a fitted probability, it falls smoothly to zero.
        density = np.minimum(overall / leverage(moments) / _THIN, 1)
        propensity = controls @ ridge(every.gram, moments.gram[0], penalty)
        unseen = propensity < np.sort(propensity[block])[: _STRAYS + 1].max(initial=-np.inf)
        lacking = unseen.mean() * moments.weight >= _EXPECTED
        found.append(Coverage(density if density.min() < 1 else None, unseen if lacking else None))
    return found
