"""Where, among the covariates, the logs show each action."""

from dataclasses import dataclass
from functools import reduce
from operator import add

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
    if design.layout.controls == 1 or not design.layout.regularized:
        return [Coverage()] * len(logs.actions)
    survey = _Survey(logs, design)
    return [survey.of(action) for action in range(len(logs.actions))]


class _Survey:
    """Each action's covariates, beside those of all the rows."""

    def __init__(self, logs: Logs, design: Design) -> None:
        count, ends = design.layout.controls, design.edges[:: logs.horizon]
        self._controls = design.matrix[:, :count]
        self._penalty = design.layout.penalty[:count]
        self._weight = logs.weight[design.order]
        self._blocks = list(map(slice, ends[:-1], ends[1:]))
        self._moments = [Moments.of(self._controls[b], self._weight[b]) for b in self._blocks]
        self._every = reduce(add, self._moments)
        self._overall = self._leverage(self._every)
        self._cell = _cells(logs)[design.order]
        visit = logs.episode[design.order] * (self._cell.max() + 1) + self._cell
        self._visit = np.unique(visit, return_inverse=True)[1] if self._cell.any() else visit
        self._outcomes = logs.outcomes[design.order]

    def of(self, action: int) -> Coverage:
        block, moments = self._blocks[action], self._moments[action]
        propensity = self._controls @ ridge(self._every.gram, moments.gram[0], self._penalty)
        return Coverage(
            density=self._density(moments),
            unseen=_unseen(propensity, block, moments.weight),
            missed=self._missed(propensity, block, moments) if self._cell.any() else 0.0,
        )

    def _density(self, moments: Moments) -> Floats | None:
        """This ratio is about the action's chance at a row's covariates, over its overall share.
        Unlike a fitted probability, it falls smoothly to zero."""
        density = np.minimum(self._overall / self._leverage(moments) / _THIN, 1)
        return density if density.min() < 1 else None

    def _leverage(self, moments: Moments) -> Floats:
        """Scaled so that its mean over the moments' own rows does not depend on their number."""
        inverse = ridge(moments.gram, np.eye(len(moments.gram)), self._penalty)
        parts = (self._controls[rows].T for rows in chunks(len(self._controls)))
        squares = [np.einsum("dn,dn->n", inverse @ part, part) for part in parts]
        return np.concatenate(squares) * max(moments.weight, 1)

    def _missed(self, propensity: Floats, block: slice, moments: Moments) -> float:
        of_action, of_outcomes = -propensity, np.zeros(self._outcomes.T.shape)
        of_action[block] += 1
        outcomes, own = self._outcomes[block], self._controls[block]
        fit = ridge(moments.gram, own.T * self._weight[block] @ outcomes, self._penalty)
        of_outcomes[:, block] = (outcomes - own @ fit).T
        between = _between_cells(of_action, of_outcomes, self._cell, self._visit)
        return between * self._every.weight / max(moments.weight, 1)


def _unseen(propensity: Floats, block: slice, rows: float) -> Bools | None:
    unseen = propensity < np.sort(propensity[block])[: _STRAYS + 1].max(initial=-np.inf)
    return unseen if unseen.mean() * rows >= _EXPECTED else None


def _cells(logs: Logs) -> Ints:
    """Each row's combination of labels."""
    cell = np.zeros(len(logs), int)
    for column in (logs.columns[name] for name in logs.roles.covariates):
        if column.labels is not None:
            cell = np.unique(cell * (len(column.labels) + 1) + column.data, return_inverse=True)[1]
    return cell


def _between_cells(of_action: Floats, of_outcomes: Floats, cell: Ints, visit: Ints) -> float:
    """An upper estimate of the deviation between cells in the action's residuals, if it goes with
    some outcome's. Cells too many and too small to fit one by one can still show that together.

    A `visit` is one episode's rows in one cell.
    """

    def over_pairs(first: Values, second: Values) -> float:
        """Σ first × second, over pairs of rows in one cell and in different episodes."""
        within = [np.bincount(by, first) @ np.bincount(by, second) for by in (cell, visit)]
        return float(within[0] - within[1])

    def luck(residual: Floats) -> float:
        return np.sqrt(max(over_pairs(residual**2, of_action**2), 0)) + 1e-9

    if all(abs(over_pairs(each, of_action)) < _SIGNIFICANT * luck(each) for each in of_outcomes):
        return 0.0
    shared = max(over_pairs(of_action, of_action), 0)
    ones = np.ones(len(cell))
    return np.sqrt((shared + _SIGNIFICANT * luck(of_action)) / over_pairs(ones, ones))
