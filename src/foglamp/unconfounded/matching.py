"""The logged rows nearest to a simulated step, and the model's errors on them."""

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.logs.episodes import Logs
from foglamp.psr.coding import Record
from foglamp.psr.identify import Dynamics

_GROUPS = 12
_NEIGHBOURS = (2, 32)
_MATCHED_DIRECTIONS = 6
_ACTION_WEIGHT = 2.0


class Pools:
    """The episodes, dealt into groups. A batch of simulated steps has an equal run from each."""

    def __init__(self, logs: Logs, dynamics: Dynamics, rng: np.random.Generator) -> None:
        from scipy.spatial import KDTree

        record = Record.of(logs, dynamics.coding)
        self.states = dynamics.states_in(logs)
        self.outcome_errors, self.observation_errors = dynamics.errors(record, self.states)
        self.group = rng.permutation(logs.episodes) % _GROUPS
        self._logs, self._metric = logs, _metric(dynamics)
        self._rows = [np.flatnonzero(self.group[logs.episode] == g) for g in np.unique(self.group)]
        points = np.hstack([self.states, record.action]) @ self._metric
        self._trees = [KDTree(points[rows]) for rows in self._rows]
        # More rows lessen the noise, as long as they are still near.
        directions = (points.std(axis=0) > 0.1).sum()
        nearby = (len(logs) / len(self)) ** (2 / (2 + directions)) / 2
        self._neighbours = int(np.clip(nearby, *_NEIGHBOURS))

    def __len__(self) -> int:
        return len(self._rows)

    def starts(self, each: int, rng: np.random.Generator) -> Floats:
        """First states, evenly spaced in weight, which is less noisy than drawing them."""
        logs, chosen = self._logs, []
        for rows in self._rows:
            rows = rows if logs.continuing else rows[logs.step[rows] == 0]
            mass = np.cumsum(logs.weight[rows] + 1e-12)
            chosen.append(
                rows[mass.searchsorted((np.arange(each) + rng.random()) / each * mass[-1])]
            )
        return self.states[np.concatenate(chosen)]

    def near(self, x: Floats, rng: np.random.Generator) -> Ints:
        """Simulated steps × the nearest rows in their own group, in random order."""
        groups = zip(self._rows, self._trees, np.split(x @ self._metric, len(self)), strict=True)
        near = [
            rows[np.minimum(tree.query(points, self._neighbours, eps=0.3)[1], len(rows) - 1)]
            for rows, tree, points in groups
        ]
        return rng.permuted(np.vstack(near), axis=1)


def _metric(dynamics: Dynamics) -> Floats:
    """Rows are near if their actions are, and the parts of the state that the kernel heeds."""
    from scipy.linalg import block_diag

    heeded = dynamics.operators.filter.features.metric[: dynamics.states.shape[1]]
    values, vectors = np.linalg.eigh(np.cov(dynamics.states @ heeded, rowvar=False, bias=True))
    state = heeded @ vectors[:, -_MATCHED_DIRECTIONS:] / np.sqrt(values[-1] + 1e-12)
    return block_diag(state, np.diag(_ACTION_WEIGHT / (dynamics.record.action.std(axis=0) + 1e-6)))
