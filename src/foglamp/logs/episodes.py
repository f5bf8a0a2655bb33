"""Logged episodes, as arrays."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Rows, Values
from foglamp.logs.labels import Labels
from foglamp.logs.roles import Roles


@dataclass(frozen=True)
class Column:
    """Numbers with NaN for missing or, given `labels`, indices into them with −1 for missing."""

    data: Values
    labels: Labels | None = None

    def __getitem__(self, rows: Rows | Bools) -> "Column":
        return Column(self.data[rows], self.labels)

    @property
    def missing(self) -> Bools:
        return np.isnan(self.data) if self.labels is None else self.data < 0

    def values(self) -> Values:
        """The column in the user's terms. A missing label is None."""
        if self.labels is None:
            return self.data
        return np.array([*self.labels, None], dtype=object)[self.data]


Flags = Mapping[str, tuple[str, float]]
"""By its name: the outcome that each flag watches, and the threshold over which it is raised."""


@dataclass(frozen=True, kw_only=True)
class Extent:
    """What every result needs to know of all the rows."""

    rows: int
    episodes: int
    horizon: int
    low: Floats
    high: Floats
    """Of each outcome."""
    terminated: int
    cut_short: int
    missing: dict[str, int]
    """The number of empty cells in each observation column that has any."""

    def words(self, source: str, *, continuing: bool = False) -> str:
        text = f"{source}: {self.rows:,} rows"
        if continuing:
            text += " in one continuing record"
        elif self.horizon > 1:
            plural = "s" * (self.episodes > 1)
            text += f" in {self.episodes:,} episode{plural} of up to {self.horizon} steps"
        counts = ", ".join(f"{name} {count:,}" for name, count in self.missing.items())
        return f"{text}; missing cells: {counts}" if counts else text


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Logs:
    """Rows sorted by episode and then time, in an order that does not depend on the file's.

    A row holds what was known before the action, the action, and what followed.
    """

    roles: Roles
    source: str
    """The file's name, or the table's kind, for messages."""
    columns: Mapping[str, Column]
    """The covariates, proxies and instruments."""
    actions: Labels
    """The labels. There are none if actions are continuous."""
    action: Values
    """Each row's index into `actions`, or else rows × action columns."""
    action_bounds: Floats
    """(low, high) × continuous action columns."""
    outcomes: Floats
    """Rows × (reward, then each cost)."""
    step: Ints
    """Counts from 0 in every episode."""
    terminated: Bools
    weight: Floats
    """Each row's episode's weight."""
    spare: Mapping[str, Ints | str]
    """Each column without a role, as indices into `actions`, or else the reason it is not that."""
    derived: tuple[str, ...] = ()
    """The last of the covariates, which a model worked out from the past."""
    reading: tuple[str, ...] = ()
    """What the reader worked out about the file."""

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def episode(self) -> Ints:
        """Each row's episode, counted from 0."""
        return np.cumsum(self.step == 0) - 1

    @cached_property
    def has_next(self) -> Bools:
        """Whether the row below is the same episode's next step."""
        return np.append(self.step[1:] > 0, False)

    @property
    def episodes(self) -> int:
        return int(self.episode[-1]) + 1

    @cached_property
    def horizon(self) -> int:
        """The length of the longest episode."""
        return int(self.step.max()) + 1

    @property
    def longest_episode(self) -> int:
        """A sample that holds it has the same horizon."""
        return int(self.episode[self.step.argmax()])

    @property
    def continuing(self) -> bool:
        """Whether the rows are one continuing record, not separate episodes."""
        return self.roles.episode is None and self.roles.time is not None

    @property
    def continuous(self) -> bool:
        """Whether actions are amounts, not labels."""
        return not self.actions

    @cached_property
    def extent(self) -> Extent:
        counts = {name: int(column.missing.sum()) for name, column in self.columns.items()}
        stopped = ~self.has_next & ~self.terminated & (self.step < self.horizon - 1)
        return Extent(
            rows=len(self),
            episodes=self.episodes,
            horizon=self.horizon,
            low=np.array([each.min() for each in self.outcomes.T]),
            high=np.array([each.max() for each in self.outcomes.T]),
            terminated=int(self.terminated.sum()),
            cut_short=0 if self.continuing else int(stopped.sum()),
            missing={name: count for name, count in counts.items() if count},
        )

    @property
    def sample(self) -> "Logs":
        """As many of the episodes as fit in memory."""
        return self

    def by_episode(self, values: Floats) -> Floats:
        """Sums along the last axis, from rows to episodes."""
        return np.add.reduceat(values, np.flatnonzero(self.step == 0), axis=-1)

    def flagging(self, flags: Flags) -> "Logs":
        """With each flag as one more cost."""
        raised = (
            self.outcomes[:, self.roles.outcomes.index(n)] > over for n, over in flags.values()
        )
        roles = replace(self.roles, costs=(*self.roles.costs, *flags))
        return replace(self, roles=roles, outcomes=np.column_stack([self.outcomes, *raised]))

    def select(self, episodes: Bools) -> "Logs":
        """The episodes marked True."""
        rows = episodes[self.episode]
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            action=self.action[rows],
            outcomes=self.outcomes[rows],
            step=self.step[rows],
            terminated=self.terminated[rows],
            weight=self.weight[rows],
            spare={name: c if isinstance(c, str) else c[rows] for name, c in self.spare.items()},
        )

    def in_blocks(self) -> "Logs":
        """A continuing record cut into contiguous blocks, which then serve as its episodes."""
        if not self.continuing or self.episodes > 1:
            return self
        return replace(
            self, step=self.step % max(min(int(2 * np.sqrt(len(self))), len(self) // 50), 10)
        )

    def digest(self) -> str:
        """A hash of the data, whatever the file's format or order."""
        arrays = [self.action, self.outcomes, self.step, self.terminated, self.weight]
        hasher = hashlib.sha256()
        for array in [*arrays, *(column.data for column in self.columns.values())]:
            hasher.update(np.ascontiguousarray(array, float).data)
        return hasher.hexdigest()

    def __repr__(self) -> str:
        return self.extent.words(self.source, continuing=self.continuing)
