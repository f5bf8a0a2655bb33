"""Hard limits as arrays: which actions are left, given an observation and the last action.

Actions are coded as in `Coding`. Before an episode's first, the last one is all 0 for labels, and
NaN for amounts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foglamp.arrays import Array, Floats
from foglamp.errors import FoglampError, PolicyError, listing
from foglamp.logs.episodes import Column
from foglamp.logs.labels import NUMBER, Labels, label_key
from foglamp.policies.limits import Comparison, LargestChange, Limit, Never
from foglamp.psr.coding import Coding

_BARRED = 2.0
"""More than any change is too large by, so that `never` comes first."""


@dataclass(frozen=True, eq=False)
class Fence:
    """It runs on NumPy or JAX arrays. `active` is rows × rules."""

    rules: Array
    """For labels, rules × actions: 1 where barred. Else rules × the (low, high) that is left."""
    change: Array
    """For labels, last action × action: how much too large that change is. Else each column's."""

    def labels(self, active: Array, last: Array) -> tuple[Array, Array]:
        """Rows × actions: whether each is left. Then how far those are from keeping every limit."""
        fault = _BARRED * ((1.0 * active).dot(self.rules) > 0) + last.dot(self.change)
        least = fault.min(axis=-1)
        return fault == least[..., None], least

    def amounts(self, active: Array, last: Array) -> tuple[Array, Array]:
        """(low, high) × rows × columns, and then as `labels`."""
        xp, on = last.__array_namespace__(), active[..., None]
        low = xp.max(xp.where(on, self.rules[:, 0], -1), axis=-2, initial=-1)
        high = xp.min(xp.where(on, self.rules[:, 1], 1), axis=-2, initial=1)
        near = xp.stack([xp.fmax(last - self.change, -1), xp.fmin(last + self.change, 1)])
        fault = _BARRED * (low > high) + ((near[0] > high) | (near[1] < low))
        return near.clip(low, high), fault.max(axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Allowed:
    words: tuple[str, ...]
    situations: tuple[tuple[Comparison, ...], ...]
    """For each rule, what must hold of the observation."""
    fence: Fence
    coding: Coding
    remembers: bool
    """Whether the last action matters."""

    @property
    def reads(self) -> set[str]:
        return {each.column for situation in self.situations for each in situation}

    def amounts(self, action: Floats) -> Floats:
        """As `Coding.amounts`, but exact at the bounds, where a limit may lie."""
        low, high = self.coding.action_bounds
        snapped = np.where(np.abs(action) > 1 - 1e-12, np.sign(action), action)
        return (low * ((1 - snapped) / 2) + high * ((1 + snapped) / 2)).clip(low, high)

    def room(
        self, columns: Mapping[str, Column], rows: int, last: Floats | None
    ) -> tuple[Any, Any]:
        """What the fence leaves, and whether that keeps the largest change too."""
        active = np.ones((rows, len(self.situations)), bool)
        for rule, situation in zip(active.T, self.situations, strict=True):
            for each in situation:
                rule &= each.holds(columns[each.column])
        labels = bool(self.coding.actions)
        shape = (rows, self.coding.action_width)
        last = np.broadcast_to((0 if labels else np.nan) if last is None else last, shape)
        room, fault = (self.fence.labels if labels else self.fence.amounts)(active, last)
        if (fault >= _BARRED).any():
            raise PolicyError(
                f"For some observation, the limits leave no action: {listing(self.words)}. A"
                " missing value or a new label counts as meeting any comparison."
            )
        return room, fault == 0


def compile_limits(
    limits: Sequence[Limit],
    columns: Mapping[str, Labels | None],
    names: tuple[str, ...],
    actions: Labels,
    bounds: Floats,
) -> Allowed | None:
    """`columns` are those that the policy may read, and `names` the action's."""
    if not limits:
        return None
    coding = Coding(encodings=(), actions=actions, action_bounds=bounds)
    known = {**columns, **dict.fromkeys(names, actions or None)}
    rules, situations = [], []
    for limit in (each for each in limits if isinstance(each, Never)):
        comparisons = [each.among(known) for each in limit.comparisons]
        rules.append(_rule(limit, [c for c in comparisons if c.column in names], names, coding))
        situations.append(tuple(each for each in comparisons if each.column not in names))
    changes = [each for each in limits if isinstance(each, LargestChange)]
    shape = (len(actions),) if actions else (2, len(names))
    return Allowed(
        words=tuple(map(str, limits)),
        situations=tuple(situations),
        fence=Fence(np.reshape(rules, (-1, *shape)).astype(float), _change(changes, names, coding)),
        coding=coding,
        remembers=bool(changes),
    )


def _rule(limit: Never, about: list[Comparison], names: tuple[str, ...], coding: Coding) -> Floats:
    if coding.actions and about:
        every = Column(np.arange(len(coding.actions)), coding.actions)
        return np.all([each.holds(every) for each in about], axis=0)
    if len(about) != 1 or about[0].sign in ("=", "!="):
        needed = "a comparison" if coding.actions else "one comparison, with < or >,"
        raise FoglampError(
            f"The limit {str(limit)!r} needs {needed} on the action: {listing(names)}."
        )
    left = np.repeat([[-1.0], [1.0]], len(names), axis=1)
    column = names.index(about[0].column)
    edge = coding.action(np.full(len(names), about[0].number))[column]
    above = ">" in about[0].sign
    inside = edge - _inset(coding)[column] * (1 if above else -1)
    if "=" not in about[0].sign:  # An edge at the very bound then still leaves that bound.
        inside = max(inside, min(edge, -1)) if above else min(inside, max(edge, 1))
    left[int(above), column] = inside
    return left


def _change(changes: list[LargestChange], names: tuple[str, ...], coding: Coding) -> Floats:
    if stray := [each.column for each in changes if each.column not in (None, *names)]:
        raise FoglampError(f"{listing(stray)} is not a column of the action: {listing(names)}.")
    largest = np.array(
        [min((c.amount for c in changes if c.column in (None, n)), default=np.inf) for n in names]
    )
    if not coding.actions:
        return np.minimum(2 * largest / np.ptp(coding.action_bounds, axis=0) - _inset(coding), 3)
    if not changes:
        return np.zeros((len(coding.actions),) * 2)
    if (values := numbers_of(coding.actions)) is None:
        raise FoglampError(
            f"A largest change needs actions that are numbers, not {listing(coding.actions)}."
        )
    excess = (np.abs(values - values[:, None]) - largest * (1 + 1e-9)).clip(0)
    return excess / (excess.max() or 1)


def numbers_of(labels: Labels) -> Floats | None:
    keys = [label_key(label) for label in labels]
    return np.array(keys, float) if all(map(NUMBER.fullmatch, keys)) else None


def _inset(coding: Coding) -> Floats:
    """So that rounding to single precision cannot pass a limit."""
    return 1e-6 * np.abs(coding.action_bounds).max(axis=0) / np.ptp(coding.action_bounds, axis=0)
