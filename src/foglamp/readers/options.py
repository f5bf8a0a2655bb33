"""The roles and the reading options, as keywords or a TOML file give them."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from foglamp.errors import LogsError, listing
from foglamp.logs.limits import MOST_COLUMNS
from foglamp.logs.roles import Roles

_LISTS = ("costs", "covariates", "proxies", "instruments", "categorical")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a table cannot say about itself."""

    action_bounds: Any = None
    categorical: tuple[str, ...] = ()
    allow_gaps: bool = False
    day_first: bool | None = None
    decimal: str | None = None
    encoding: str = "UTF-8"
    sheet: str | None = None


RoleSource = str | os.PathLike[str] | Mapping[str, Any] | Roles

_ROLE_KEYS = [field.name for field in fields(Roles)]
_OPTION_KEYS = [field.name for field in fields(Options)]


def gather(roles: RoleSource | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The roles and options in a file or mapping, overridden by the keywords that are not None."""
    if isinstance(roles, Roles):
        roles = vars(roles)
    origin = "roles" if roles is None or isinstance(roles, Mapping) else str(roles)
    stored = roles if isinstance(roles, Mapping) else {} if roles is None else _load(roles)
    for key in stored:
        if key not in _ROLE_KEYS + _OPTION_KEYS:
            near = get_close_matches(str(key).lower(), _ROLE_KEYS + _OPTION_KEYS, n=1)
            guess = f" Did you mean {near[0]!r}?" if near else ""
            raise LogsError(
                f"{origin} has an unknown key {key!r}.{guess} "
                f"The keys are {listing(_ROLE_KEYS + _OPTION_KEYS, most=20)}."
            )
    return {
        key: _checked(key, value)
        for key, value in (*stored.items(), *keywords.items())
        if value is not None
    }


def settle(given: Mapping[str, Any]) -> tuple[Roles, Options]:
    """What `gather` found, once nothing more will be added to it."""
    if not given.get("action"):
        raise LogsError('No column is named as the action. Add action="COLUMN" to the roles.')
    found = Roles(**{key: given[key] for key in _ROLE_KEYS if key in given})
    options = Options(**{key: given[key] for key in _OPTION_KEYS if key in given})
    if len(found.observations) > MOST_COLUMNS:
        raise LogsError(
            f"The roles name {len(found.observations):,} covariates, proxies and instruments, and "
            f"the limit is {MOST_COLUMNS}. Keep those that bear on the action or the outcomes."
        )
    if stray := [name for name in options.categorical if name not in found.observations]:
        raise LogsError(
            f"categorical names {listing(stray)}. Name only covariates, proxies and instruments."
        )
    return found, options


def _load(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LogsError(f"The roles file {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise LogsError(
            f'{path} is not TOML in UTF-8: {error}. Write lines such as action = "treatment".'
        ) from error
    except TypeError as error:
        raise LogsError(f"roles is a TOML file's path or a mapping, not {path!r}.") from error


def _checked(key: str, value: Any) -> Any:
    if key == "action_bounds":
        return value
    if key in _LISTS or (key == "action" and not isinstance(value, str)):
        many = isinstance(value, Iterable) and not isinstance(value, str)
        names = tuple(value) if many else (value,)
        if all(isinstance(name, str) for name in names):
            # A set has no order of its own, and the results depend on the columns' order.
            return tuple(map(str, sorted(names) if isinstance(value, set | frozenset) else names))
        expected = "a list of column names"
    elif key in ("allow_gaps", "day_first"):
        if isinstance(value, bool):
            return value
        expected = "true or false"
    elif key == "decimal":
        if value in (".", ","):
            return value
        expected = '"." or ","'
    elif isinstance(value, str):
        return value
    else:
        expected = f"one {key if key in _OPTION_KEYS else 'column'}'s name"
    raise LogsError(f"{key} must be {expected}, not {value!r}.")
