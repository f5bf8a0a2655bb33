"""The errors that foglamp raises on purpose. Each says what is wrong and what to do."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real


class FoglampError(Exception):
    """Bad input: a file, a role, a policy or a setting."""


class LogsError(FoglampError):
    """The logs cannot be read, or cannot be used, under the roles given."""


class PolicyError(FoglampError):
    """A policy, its file or an observation given to it is unusable."""


class EnvError(FoglampError):
    """An environment failed, or is of a kind that cannot be used."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, quoted, and cut short when there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"


def require_count(name: str, value: object, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise FoglampError(f"{name} must be a whole number from {least} up, not {value!r}.")


def require_number(name: str, value: object) -> None:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise FoglampError(f"{name} must be a finite number, not {value!r}.")


def require_share(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise FoglampError(f"{name} must be between 0 and 1, such as 0.05, not {value!r}.")


def require_mapping(name: str, value: object, example: str) -> None:
    if not (value is None or isinstance(value, Mapping)):
        raise FoglampError(f"{name} goes by column, as in {name}={example}, not {value!r}.")
