"""A step's reward and costs, as an environment reports them."""

from collections.abc import Mapping
from difflib import get_close_matches
from math import isfinite
from typing import Any

import numpy as np

from foglamp.errors import EnvError, listing


def read_outcomes(
    costs: tuple[str, ...], reward: Any, third: Any, info: Mapping[str, Any]
) -> list[float]:
    """`third` is the cost in a step of six items, or else None."""
    if third is not None and "cost" in costs and info.get("cost", third) != third:
        raise EnvError(
            f"A step's third item is {third!r}, but its info's cost is {info['cost']!r}."
        )
    lacking = [name for name in costs if name not in info]
    if len(lacking) > (third is not None):
        raise EnvError(
            f"A step's info has no cost {listing(lacking)}. It holds {listing(info)}. Every"
            " step must report each cost, even when it is 0."
        )
    if lacking and lacking != ["cost"]:
        _refuse_slip(lacking[0], [key for key in info if key not in costs])
    given = {"reward": reward} | {name: info.get(name, third) for name in costs}
    return [_number(name, value) for name, value in given.items()]


def _refuse_slip(name: str, keys: list[str]) -> None:
    """The third item must not stand in for a cost whose name was only mistyped."""
    by_spelling = {str(key).lower(): key for key in keys}
    if near := get_close_matches(name.lower(), by_spelling, n=1, cutoff=0.7):
        raise EnvError(
            f"A step's info has no cost {name!r}. Did you mean {by_spelling[near[0]]!r}? For the"
            " step's third item, name the cost 'cost'."
        )


def _number(name: str, value: Any) -> float:
    try:
        number = value if type(value) is float else np.asarray(value, float).item()
    except (TypeError, ValueError):
        number = np.nan
    if not isfinite(number):
        raise EnvError(
            f"The environment gave {value!r} as a step's {name}. It must be a finite number."
        )
    return number
