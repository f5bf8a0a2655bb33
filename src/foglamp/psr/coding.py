"""Between the user's columns and the vectors that the operators work on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Values
from foglamp.kernels.encoding import Categorical, Encoding, encode, fit_encoding
from foglamp.kernels.features import indicators
from foglamp.logs.episodes import Column, Logs
from foglamp.logs.labels import Labels


@dataclass(frozen=True, kw_only=True, eq=False)
class Coding:
    """Observations are standardised or one-hot. Actions are one-hot, or scaled to [−1, 1]."""

    encodings: tuple[Encoding, ...]
    actions: Labels
    action_bounds: Floats

    @property
    def action_width(self) -> int:
        return len(self.actions) or self.action_bounds.shape[1]

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each column lies in an observation."""
        ends = np.cumsum([each.width for each in self.encodings], dtype=int).tolist()
        return {
            e.name: slice(end - e.width, end) for e, end in zip(self.encodings, ends, strict=True)
        }

    @property
    def groups(self) -> Floats:
        """Observation entries × categorical columns: 1 where the entry is one of its labels."""
        labelled = [self.places[e.name] for e in self.encodings if isinstance(e, Categorical)]
        groups = np.zeros((sum(each.width for each in self.encodings), len(labelled)))
        for group, place in enumerate(labelled):
            groups[place, group] = 1
        return groups

    def observation(self, columns: Mapping[str, Column], rows: int) -> Floats:
        return encode(self.encodings, columns, rows)

    def action(self, taken: Values) -> Floats:
        """From indices into `actions`, or from rows × amounts."""
        if self.actions:
            return indicators(taken, len(self.actions))
        low, high = self.action_bounds
        return (2 * taken - (low + high)) / (high - low)

    def amounts(self, action: Floats) -> Floats:
        centre, reach = self._amounts
        return centre + reach * action

    @cached_property
    def _amounts(self) -> tuple[Floats, Floats]:
        """A little short, so that rounding cannot pass a bound."""
        low, high = self.action_bounds
        rounding = 4 * np.spacing(np.abs(self.action_bounds).max(axis=0))
        return (low + high) / 2, (high - low) / 2 - rounding


def fit_coding(logs: Logs, names: tuple[str, ...]) -> Coding:
    encodings = tuple(_roomy(name, logs.columns[name]) for name in names)
    return Coding(encodings=encodings, actions=logs.actions, action_bounds=logs.action_bounds)


def _roomy(name: str, column: Column) -> Encoding:
    """A new policy goes where the data have not been, and must still see where it is."""
    encoding = fit_encoding(name, column, tame=True)
    if isinstance(encoding, Categorical):
        return replace(encoding, labels=column.labels or ())
    room = (encoding.high - encoding.low) / 2
    return replace(encoding, low=encoding.low - room, high=encoding.high + room)


@dataclass(frozen=True, kw_only=True, eq=False)
class Record:
    """Logs, coded. Each array has a row for each step."""

    observation: Floats
    action: Floats
    outcomes: Floats
    """The reward, the costs, and whether the episode terminated."""
    step: Ints
    weight: Floats

    @classmethod
    def of(cls, logs: Logs, coding: Coding) -> "Record":
        return cls(
            observation=coding.observation(logs.columns, len(logs)),
            action=coding.action(logs.action),
            outcomes=np.column_stack([logs.outcomes, logs.terminated]),
            step=logs.step,
            weight=logs.weight / logs.weight.mean(),
        )

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Record":
        return Record(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def moved(self) -> Ints:
        """The rows that have a next one."""
        return np.flatnonzero(self.step[1:] == self.step[:-1] + 1)
