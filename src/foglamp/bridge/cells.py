"""Rows grouped by the columns that a history-dependent rule reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.clusters import cluster, squared_distances
from foglamp.kernels.features import fit_features
from foglamp.kernels.moments import chunks
from foglamp.logs.episodes import Logs
from foglamp.policies.moves import Chances, Moves
from foglamp.policies.playing import Paths, draw
from foglamp.policies.rules import FromHistory

_MOST_CELLS = 64
_ROWS_PER_CELL = 200
"""For each action. Operators from fewer rows are so noisy that the particles' weights explode."""


@dataclass(frozen=True)
class Cells:
    cell: Ints
    """Of each logged row."""
    exact: bool
    """Whether the rule sees the same in every row of a cell."""

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.cell)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def share(self) -> Floats:
        return self.sizes / len(self.cell)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.cell, kind="stable")

    def members(self, rows: Ints) -> list[Ints]:
        """For each cell, the places in `rows` that fall in it."""
        cell = self.cell[rows]
        ends = np.bincount(cell, minlength=self.count).cumsum()
        return np.split(np.argsort(cell, kind="stable"), ends[:-1])

    def draw_rows(self, cell: Ints, rng: np.random.Generator) -> Ints:
        return self._order[self.sizes.cumsum()[cell] - 1 - rng.integers(self.sizes[cell])]

    def averaging(self, moves: list[Moves], rows: Ints) -> list[Moves]:
        """A policy without memory on `rows`, blurred so that it acts alike throughout each cell."""
        cell = self.cell[rows]

        def blurred(sharp: Moves) -> Moves:
            sums = np.array([np.bincount(cell, chance[0]) for chance in sharp.table])
            return Chances((sums / self.sizes)[:, None, cell], 1)

        distinct = {each: blurred(each) for each in set(moves)}
        return [distinct[each] for each in moves]


def find_cells(logs: Logs, policy: FromHistory, horizon: int, rng: np.random.Generator) -> Cells:
    names = _columns_read(logs, policy, horizon, rng)
    code = np.zeros(len(logs), int)
    for name in names:
        values = np.unique(logs.columns[name].data, return_inverse=True)[1]
        code = np.unique(code * len(logs) + values, return_inverse=True)[1]
    count = int(np.clip(len(logs) / len(logs.actions) / _ROWS_PER_CELL, 8, _MOST_CELLS))
    if code.max() < 2 * count:
        return Cells(code, exact=True)

    features = fit_features(logs.columns, names, kernel="linear", landmarks=0, rng=rng)

    def points(rows: Ints | slice, size: int) -> Floats:
        return features({name: logs.columns[name][rows] for name in names}, size)

    centres, _ = cluster(points(rng.integers(len(logs), size=5000), 5000), count, rng, rounds=8)
    nearest = [
        squared_distances(points(rows, rows.stop - rows.start), centres).argmin(axis=1)
        for rows in chunks(len(logs))
    ]
    return Cells(np.unique(np.concatenate(nearest), return_inverse=True)[1], exact=False)


def _columns_read(
    logs: Logs, policy: FromHistory, horizon: int, rng: np.random.Generator
) -> list[str]:
    """Found by playing the rule on rows drawn at random."""
    paths, read = Paths.empty(logs, 256), set[str]()
    for _ in range(horizon):
        paths = paths.seeing(rng.integers(len(logs), size=256))
        paths = paths.taking(draw(paths.chances(policy, noting=read).T, rng))
    return [name for name in logs.roles.observed if name in read]
