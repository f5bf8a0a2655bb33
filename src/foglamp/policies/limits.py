"""Hard limits on actions, as users state them."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools
from foglamp.errors import FoglampError, listing, require_number
from foglamp.logs.episodes import Column
from foglamp.logs.labels import NUMBER, Label, Labels, label_key, name_key

_SIGNS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARISON = re.compile(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==?|<|>)\s*([^<>=!\s].*?)\s*")


@dataclass(frozen=True)
class Comparison:
    column: str
    sign: str
    value: str
    known: tuple[str, ...] = ()
    """The keys of the column's labels in the logs. Any other might mean one of them."""

    def holds(self, column: Column) -> Bools:
        """Also wherever it cannot be ruled out, as for a missing value or a new label."""
        if column.labels is None:
            return column.missing | _SIGNS[self.sign](column.data, self.number)
        return np.array([*map(self._holds_for, column.labels), True])[column.data]

    def _holds_for(self, label: Label) -> bool:
        key = label_key(label)
        if key not in self.known:
            return True
        if self.sign in ("=", "!="):
            return _SIGNS[self.sign](key, label_key(self.value))
        return _SIGNS[self.sign](float(key), self.number)

    @property
    def number(self) -> float:
        key = label_key(self.value)
        key = {"true": "1", "false": "0"}.get(key, key)
        return float(key) if NUMBER.fullmatch(key) else np.nan

    def among(self, columns: Mapping[str, Labels | None]) -> "Comparison":
        """With its column spelled as it is there. A slip must not leave a limit without effect."""
        alike = [name for name in columns if name_key(name) == name_key(self.column)]
        if self.column not in columns and len(alike) != 1:
            raise FoglampError(
                f"The limit {self} must name the action or a column that the policy may read:"
                f" {listing(columns)}."
            )
        name = self.column if self.column in columns else alike[0]
        keys = [label_key(label) for label in columns[name] or ()]
        if keys and self.sign in ("=", "!="):
            known = label_key(self.value) in keys
        else:
            known = np.isfinite(self.number) and all(map(NUMBER.fullmatch, keys))
        if not known:
            held = listing(columns[name] or ()) if keys else "numbers"
            raise FoglampError(f"The limit {self} does not fit {name!r}, which holds {held}.")
        return Comparison(name, self.sign, self.value, tuple(keys))

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {self.value}"


@dataclass(frozen=True)
class Never:
    comparisons: tuple[Comparison, ...]

    def __str__(self) -> str:
        return "never " + " while ".join(map(str, self.comparisons))


@dataclass(frozen=True)
class LargestChange:
    amount: float
    column: str | None

    def __str__(self) -> str:
        return f"{self.column or 'the action'} changes by at most {self.amount:g} a step"


Limit = Never | LargestChange


def never(*comparisons: str) -> Never:
    """Rules out the steps in which all the comparisons hold. At least one is about the action, as
    in `never("treatment = drug", "age < 18")`."""
    found = [_COMPARISON.fullmatch(each) if isinstance(each, str) else None for each in comparisons]
    if not (found and all(found)):
        raise FoglampError(
            'never takes comparisons, as in never("treatment = drug", "age < 18"), not'
            f" {listing(comparisons)}."
        )
    return Never(
        tuple(Comparison(m[1], m[2].replace("==", "="), m[3].strip("'\"")) for m in found if m)
    )


def largest_change(amount: float, column: str | None = None) -> LargestChange:
    """From the last action: in one of its columns, or by default in each."""
    require_number("The largest change", amount)
    if amount <= 0:
        raise FoglampError(f"The largest change must be above 0, not {amount!r}.")
    return LargestChange(float(amount), column)


def as_limits(given: Limit | Iterable[Limit] | None) -> tuple[Limit, ...]:
    limits = () if given is None else tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(each, Limit) for each in limits):
        raise FoglampError(
            f"allowed is a list of never(...) and largest_change(...), not {given!r}."
        )
    return limits
