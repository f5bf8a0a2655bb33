"""Policies that people write: constants, functions, columns and rules on the whole history."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Values
from foglamp.errors import PolicyError, listing
from foglamp.logs.labels import Labels, label_key
from foglamp.logs.limits import outside


class Readable(Mapping[str, Values]):
    """The columns that a policy may read, each fetched when first asked for."""

    def __init__(self, names: tuple[str, ...], fetch: Callable[[str], Values]) -> None:
        self._names, self._fetch = names, fetch
        self._fetched: dict[str, Values] = {}

    def __getitem__(self, name: str) -> Values:
        if name not in self._names:
            raise PolicyError(
                f"The policy reads {name!r}, but a policy may read only covariates and proxies:"
                f" {listing(self._names)}."
            )
        if name not in self._fetched:
            self._fetched[name] = self._fetch(name).view()
            self._fetched[name].flags.writeable = False
        return self._fetched[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Now(Readable):
    """A batch of observations at one step: `now[column]` is an array."""

    def __init__(self, columns: Mapping[str, Values], step: int, previous_action: Values) -> None:
        super().__init__(tuple(columns), columns.__getitem__)
        self._step, self._previous_action = step, previous_action
        # A rule that reads neither is the same at every step, and far cheaper to evaluate.
        self.read_step = self.read_previous_action = False

    @property
    def step(self) -> int:
        """Counts from 0."""
        self.read_step = True
        return self._step

    @property
    def previous_action(self) -> Values:
        """An array of labels, which are None at step 0."""
        self.read_previous_action = True
        return self._previous_action


@dataclass(frozen=True)
class History:
    """A batch of episodes so far."""

    observations: Mapping[str, Values]
    """Each column is batch × steps so far, with the current step last."""
    actions: Values
    """Batch × one step fewer."""

    @property
    def step(self) -> int:
        return self.actions.shape[1]


Rule = Callable[[Now], Any]


@dataclass(frozen=True)
class Always:
    action: Any

    def __call__(self, now: Now) -> Any:
        return self.action


@dataclass(frozen=True)
class Logged:
    pass


@dataclass(frozen=True)
class FromColumn:
    name: str


@dataclass(frozen=True)
class FromHistory:
    rule: Callable[[History], Any]


def always(action: Any) -> Always:
    """The policy that takes one action at every step."""
    return Always(action)


def logged() -> Logged:
    """Whatever produced the logs."""
    return Logged()


def column(name: str) -> FromColumn:
    """The action in a column, computed from that row's covariates and proxies alone."""
    return FromColumn(name)


def from_history(rule: Callable[[History], Any]) -> FromHistory:
    """A rule on `history.observations[column]` and `history.actions`."""
    return FromHistory(rule)


def action_index(label: object, actions: Labels) -> int:
    keys = [label_key(action) for action in actions]
    # A comparison gives True and False where the actions are 1 and 0.
    spellings = [label, int(label)] if isinstance(label, bool | np.bool_) else [label]
    for key in map(label_key, spellings):
        if key in keys:
            return keys.index(key)
    shown = label.item() if isinstance(label, np.generic) else label
    raise PolicyError(f"The action {shown!r} is not one of the logged actions: {listing(actions)}.")


def chances(answer: Any, actions: Labels, rows: int) -> Floats | Bools:
    """Actions × rows of probabilities, from actions or a mapping from action to probabilities."""
    if isinstance(answer, Mapping):
        table = np.zeros((len(actions), rows))
        for label, chance in answer.items():
            table[action_index(label, actions)] += _per_row(chance, rows)
        if not (table.min() >= -1e-9 and np.allclose(table.sum(axis=0), 1, atol=1e-5)):
            raise PolicyError("The policy's probabilities must be at least 0 and add up to 1.")
        return table
    labels = _per_row(answer, rows)
    taken = np.zeros((len(actions), rows), bool)
    unmatched = np.ones(rows, bool)
    while unmatched.any():
        label = labels[unmatched.argmax()]
        index = action_index(label, actions)
        same = unmatched & (labels == label)
        taken[index] |= same
        unmatched ^= same
    return taken


def amounts(answer: Any, names: tuple[str, ...], bounds: Floats, rows: int) -> Floats:
    """Rows × continuous action columns, from numbers or a mapping from column to numbers."""
    expected = f"Give {listing(names)} as numbers, for each of {rows} rows"
    try:
        if isinstance(answer, Mapping):
            answer = np.column_stack([np.broadcast_to(answer[name], rows) for name in names])
        array = np.asarray(answer.split(",") if isinstance(answer, str) else answer, float)
        if len(names) == 1 and array.ndim == 1:
            array = array[:, None]
        array = np.broadcast_to(
            array.reshape(rows, -1) if array.ndim > 2 else array, (rows, len(names))
        )
    except (KeyError, TypeError, ValueError):
        raise PolicyError(f"The actions are continuous. {expected}.") from None
    if (wrong := np.isnan(array) | outside(array, *bounds)).any():
        row, column = np.argwhere(wrong)[0]
        raise PolicyError(
            f"The action {names[column]} = {array[row, column]:g} is outside its bounds,"
            f" {bounds[0, column]:g} to {bounds[1, column]:g}. Clip it to them."
        )
    return array


def answer_of(rule: Callable[[Any], Any], batch: Now | History) -> Any:
    try:
        return rule(batch)
    except PolicyError:
        raise
    except Exception as error:
        raise PolicyError(
            f"The policy raised {type(error).__name__}: {error}. A rule takes one argument, a batch"
            " whose columns are arrays: choose with np.where(condition, this, that), not with if."
        ) from error


def _per_row(answer: Any, rows: int) -> Values:
    array = np.asarray(answer)
    if array.shape not in ((), (rows,)):
        raise PolicyError(
            f"The policy was given {rows} rows and returned an array of shape {array.shape}."
            " Return one action a row, or a mapping from action to probabilities."
        )
    return np.broadcast_to(array, rows)
