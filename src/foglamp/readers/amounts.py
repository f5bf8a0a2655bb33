"""Continuous actions: their bounds, and their columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import LogsError, listing
from foglamp.logs.limits import MOST_DIMENSIONS, outside
from foglamp.readers.cells import Field
from foglamp.readers.values import required_numbers


def bounds(given: Any, names: Sequence[str]) -> Floats:
    """(low, high) × columns, from one pair, or from a pair for each column. None gives none."""
    if given is None:
        if len(names) > 1:
            raise LogsError(
                f"Several action columns ({listing(names)}) must be continuous: give"
                " action_bounds=(low, high). If they are labels, join them into one column."
            )
        return np.zeros((2, 0))
    if len(names) > MOST_DIMENSIONS:
        raise LogsError(f"The action has {len(names)} columns, and the limit is {MOST_DIMENSIONS}.")
    if isinstance(given, Mapping) and set(given) != set(names):
        raise LogsError(
            f"action_bounds names {listing(given)}, but the action is {listing(names)}."
        )
    pairs = [given[name] for name in names] if isinstance(given, Mapping) else given
    try:
        table = np.array(pairs, float)
        valid = table.shape in ((2,), (len(names), 2))
    except (TypeError, ValueError):
        valid = False
    if not (valid and np.isfinite(table).all() and (table[..., 0] < table[..., 1]).all()):
        raise LogsError(
            "action_bounds is a finite (low, high), or one such pair for each action column,"
            f" not {given!r}."
        )
    return np.broadcast_to(table, (len(names), 2)).T.copy()


def read(fields: Sequence[Field], bounds: Floats) -> Floats:
    """Rows × columns."""
    columns = [required_numbers(field, "continuous action") for field in fields]
    for field, column, (low, high) in zip(fields, columns, bounds.T, strict=True):
        problem = f"is outside action_bounds, {low:g} to {high:g}"
        field.refuse(outside(column, low, high), problem, "Widen the bounds, or correct it.")
    return np.column_stack(columns).clip(*bounds)
