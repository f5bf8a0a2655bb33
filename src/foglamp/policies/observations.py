"""An observation as someone hands it over, turned into the column that a policy was fitted on."""

from typing import Any

import numpy as np

from foglamp.errors import PolicyError
from foglamp.kernels.encoding import Encoding, Numeric
from foglamp.logs.cells import cell_key
from foglamp.logs.episodes import Column


def as_column(encoding: Encoding, given: Any) -> Column:
    """`given` is a value, an array of them, or a column of other logs."""
    numeric = isinstance(encoding, Numeric)
    if isinstance(given, Column):
        if numeric == (given.labels is None):
            return given
        given = given.values()
    values = np.atleast_1d(
        np.asarray(given, dtype=None if numeric and not isinstance(given, list) else object)
    )
    if values.ndim > 1:
        raise PolicyError(f"{encoding.name!r} must be one value an episode, not {values.shape}.")
    if numeric:
        return Column(_numbers(encoding.name, values))
    index: dict[str, int] = {}
    codes = [-1 if is_missing(v) else index.setdefault(str(v), len(index)) for v in values.tolist()]
    return Column(np.array(codes), tuple(index))


def _numbers(name: str, values: Any) -> Any:
    if values.dtype.kind not in "biuf":
        values = [np.nan if is_missing(value) else value for value in values.tolist()]
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{name!r} must be a number, or missing: {error}.") from None
    if np.isinf(numbers).any():
        raise PolicyError(f"{name!r} is infinite. Give a number, or leave it missing.")
    return numbers


def is_missing(value: object) -> bool:
    return value is None or not cell_key(str(value))
