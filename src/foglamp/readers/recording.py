"""Episodes that a reinforcement-learning library recorded, as a table that knows some roles.

Columns are named as an environment's are, so that a policy learned from them can act in it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Ints, Values
from foglamp.errors import LogsError, listing
from foglamp.logs.limits import MOST_COLUMNS
from foglamp.readers.cells import Cells, Table, as_cells

_OBSERVED = ("covariates", "proxies", "instruments")


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """Episodes end to end. Every array has a row for each step, or is a stand-in from `joined`."""

    source: str
    layout: str
    lengths: Ints
    observations: Mapping[str, Values]
    actions: Mapping[str, Values]
    rewards: Values
    terminated: Bools
    others: Mapping[str, Values] = field(default_factory=dict)
    others_after: Mapping[str, Values] = field(default_factory=dict)
    """Those of `others` that change with the action, as they were after it."""
    costs: tuple[str, ...] = ()
    discrete: tuple[str, ...] = ()
    """The observation arrays that hold labels."""
    action_bounds: Any = None


def joined(parts: Sequence[Any]) -> Values:
    """Stored arrays end to end. One too wide to use is not loaded: its stand-in has no rows."""
    if (width := math.prod(parts[0].shape[1:])) > MOST_COLUMNS:
        return np.empty((0, width))
    return np.concatenate([np.asarray(part) for part in parts])


def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The arrays in nested mappings, each named by its path."""
    if isinstance(tree, Mapping):
        for key, inner in tree.items():
            yield from leaves(inner, f"{name}_{key}" if name else str(key))
    else:
        yield name, tree


class Recording(Table):
    def __init__(self, recorded: Recorded) -> None:
        self.source, self._recorded = recorded.source, recorded
        self.reading = (f"Read as {recorded.layout}.",)
        self._columns: dict[str, Values] = {}
        self._after: dict[str, Values] = {}
        self._groups: dict[str, tuple[str, ...]] = {}
        self._too_wide: dict[str, int] = {}

        lengths = recorded.lengths
        self._episode = np.repeat(np.arange(len(lengths)), lengths)
        self._step = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        # An observation's names come first, since a policy must find them in the environment.
        self._observed = self._add_all(recorded.observations, "observation", "observations")
        actions = {name: _flat(array) for name, array in recorded.actions.items()}
        self._add_all(actions, "actions")
        action = self._spelled_out("actions")
        self._groups.setdefault("action", action)
        self._supplied: dict[str, Any] = {"action": action}
        for role, name, array in (
            ("episode", "episode", self._episode),
            ("time", "step", self._step),
            ("reward", "reward", _flat(recorded.rewards)),
            ("terminated", "terminated", recorded.terminated),
        ):
            if len(added := self._add(name, array)) != 1:
                raise LogsError(f"{self.source}: the {role} must be one number a step.")
            self._supplied[role] = added[0]
        for name, array in recorded.others.items():
            added = self._add(name, _flat(array), clashing="info")
            if name in recorded.costs:
                self._supplied["costs"] = added
            if name in recorded.others_after and added:
                after = recorded.others_after[name]
                self._after |= dict(zip(added, after.reshape(len(after), -1).T, strict=True))
        self.names = list(self._columns)

    def complete(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The user's roles and options, with arrays spelled out, over those the format states."""
        if not any(role in given for role in _OBSERVED):
            raise LogsError(
                f"{self.source} does not say what part its observations play "
                f'({listing(self._observed, most=6)}). Pass covariates="observation" if actions '
                "were chosen from them all, or name each column's role, or pass covariates=[]."
            )
        supplied = dict(self._supplied)
        if "time" in given and len(self._recorded.lengths) == 1:
            del supplied["episode"]  # As in any table, time alone means a continuing record.
        roles = {**supplied, **given}
        for role in (*_OBSERVED, "costs", "categorical", "action"):
            if role in roles:
                names = (roles[role],) if isinstance(roles[role], str) else roles[role]
                roles[role] = tuple(column for name in names for column in self._spelled_out(name))
        if roles["action"] == self._groups["actions"]:
            roles.setdefault("action_bounds", self._recorded.action_bounds)
        if len(roles["action"]) == 1:
            roles["action"] = roles["action"][0]

        labelled = {c for name in self._recorded.discrete for c in self._groups.get(name, ())}
        observed = [name for role in _OBSERVED for name in roles.get(role, ())]
        discrete = [name for name in observed if self.names[self.position(name)] in labelled]
        roles["categorical"] = (*roles.get("categorical", ()), *discrete)
        for name in (roles["reward"], roles["terminated"], *roles.get("costs", ())):
            own = self.names[self.position(name)]
            self._columns[own] = self._after.get(own, self._columns[own])
        return roles

    def read(self, names: Sequence[str]) -> list[Cells]:
        return [as_cells(self._columns[self.names[self.position(name)]]) for name in names]

    def preview(self, name: str) -> Cells:
        return as_cells(self._columns[self.names[self.position(name)]][:20])

    def place(self, row: int) -> str:
        return f"{self.source}, episode {self._episode[row]}, step {self._step[row]}"

    def _add_all(self, arrays: Mapping[str, Values], *groups: str) -> tuple[str, ...]:
        names = tuple(column for name in arrays for column in self._add(name, arrays[name]))
        wide = [array.shape[1] for array in arrays.values() if _is_stand_in(array)]
        for group in groups:
            self._groups[group] = names
            if wide:
                self._too_wide[group] = len(names) + sum(wide)
        return names

    def _add(self, name: str, array: Values, clashing: str = "logged") -> tuple[str, ...]:
        """An array's columns: name for a number a step, and name_0, ... for several."""
        if _is_stand_in(array):
            self._too_wide[name] = array.shape[1]
            return ()
        if len(array) != len(self._step):
            raise LogsError(
                f"{self.source}: {name!r} has {len(array):,} rows for {len(self._step):,} steps. "
                "Give every array one row a step."
            )
        columns = array.reshape(len(array), math.prod(array.shape[1:])).T
        names = (name,) if array.ndim == 1 else tuple(f"{name}_{i}" for i in range(len(columns)))
        if name in self._groups or any(column in self._columns for column in names):
            return self._add(f"{clashing}_{name}", array, clashing)
        self._columns.update(zip(names, columns, strict=True))
        self._groups[name] = names
        return names

    def _spelled_out(self, name: str) -> tuple[str, ...]:
        if name in self._too_wide:
            raise LogsError(
                f"{self.source}: {name!r} has {self._too_wide[name]:,} entries a step, and the "
                f"limit is {MOST_COLUMNS}. Reduce it, as an image, to a few measurements."
            )
        return (name,) if name in self._columns else self._groups.get(name, (name,))


def _is_stand_in(array: Values) -> bool:
    return array.ndim == 2 and array.shape[1] > MOST_COLUMNS


def _flat(array: Values) -> Values:
    """Libraries store one number a step as a list or as a column."""
    return array.reshape(-1) if math.prod(array.shape[1:]) == 1 else array
