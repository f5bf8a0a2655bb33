"""Where, among the covariates, the logs show each action."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Values
from foglamp.bridge.design import Design
from foglamp.kernels.moments import Moments, chunks
from foglamp.kernels.ridge import ridge
from foglamp.logs.episodes import Logs

_THIN = 0.25
"""Of an action's overall share. Where it is rarer than this, its density falls below 1."""
_SIGNIFICANT = 2.6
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
    missed: float = 0.0
    """How much its chance varies, relative to its share, between cells that the features blur."""


def find_coverage(logs: Logs, design: Design) -> list[Coverage]:
    count = design.layout.controls
    if count == 1 or not design.layout.regularized:
        return [Coverage()] * len(logs.actions)
    controls, weight = design.matrix[:, :count], logs.weight[design.order]
    penalty = design.layout.penalty[:count]
    ends = design.edges[:: logs.horizon]
    blocks = list(map(slice, ends[:-1], ends[1:]))
    by_action = [Moments.of(controls[block], weight[block]) for block in blocks]
    every = sum(by_action[1:], by_action[0])

    def leverage(moments: Moments) -> Floats:
        """Scaled so that its mean over the moments' own rows does not depend on their number."""
        inverse = ridge(moments.gram, np.eye(count), penalty) * max(moments.weight, 1)
        parts = (controls[rows].T for rows in chunks(len(controls)))
        return np.concatenate([(inverse @ part * part).sum(axis=0) for part in parts])

    overall, found, cell = leverage(every), [], _cells(logs)[design.order]
    episode = logs.episode[design.order]
    for block, moments in zip(blocks, by_action, strict=True):
        # This ratio is about the action's chance at a row's covariates, over its overall share.
        # Unlike a fitted probability, it falls smoothly to zero.
        density = np.minimum(overall / leverage(moments) / _THIN, 1)
        propensity = controls @ ridge(every.gram, moments.gram[0], penalty)
        unseen = propensity < np.sort(propensity[block])[: _STRAYS + 1].max(initial=-np.inf)
        lacking = unseen.mean() * moments.weight >= _EXPECTED
        missed = 0.0
        if cell.any():
            of_action, of_outcomes = -propensity, np.zeros((logs.outcomes.shape[1], len(cell)))
            of_action[block] += 1
            outcomes, own = logs.outcomes[design.order[block]], controls[block]
            fit = ridge(moments.gram, own.T * weight[block] @ outcomes, penalty)
            of_outcomes[:, block] = (outcomes - own @ fit).T
            missed = _between_cells(of_action, of_outcomes, cell, episode)
        found.append(
            Coverage(
                density=density if density.min() < 1 else None,
                unseen=unseen if lacking else None,
                missed=missed * every.weight / max(moments.weight, 1),
            )
        )
    return found


def _cells(logs: Logs) -> Ints:
    """Each row's combination of labels."""
    cell = np.zeros(len(logs), int)
    for column in (logs.columns[name] for name in logs.roles.covariates):
        if column.labels is not None:
            cell = np.unique(cell * (len(column.labels) + 1) + column.data, return_inverse=True)[1]
    return cell


def _between_cells(of_action: Floats, of_outcomes: Floats, cell: Ints, episode: Ints) -> float:
    """An upper estimate of the deviation between cells in the action's residuals, if it goes with
    some outcome's. Cells too many and too small to fit one by one can still show that together."""
    visit = np.unique(episode * (cell.max() + 1) + cell, return_inverse=True)[1]

    def over_pairs(first: Values, second: Values) -> float:
        """Σ first × second, over pairs of rows in one cell and in different episodes."""
        within = [np.bincount(by, first) @ np.bincount(by, second) for by in (cell, visit)]
        return float(within[0] - within[1])

    def luck(residual: Floats) -> float:
        return np.sqrt(max(over_pairs(residual**2, of_action**2), 0)) + 1e-9

    if all(abs(over_pairs(each, of_action)) < _SIGNIFICANT * luck(each) for each in of_outcomes):
        return 0.0
    shared, ones = max(over_pairs(of_action, of_action), 0), np.ones(len(cell))
    return np.sqrt((shared + _SIGNIFICANT * luck(of_action)) / over_pairs(ones, ones))
