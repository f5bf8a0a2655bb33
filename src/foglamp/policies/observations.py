"""An observation as someone hands it over, turned into the column that a policy was fitted on."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from foglamp.errors import PolicyError, listing
from foglamp.kernels.encoding import Encoding, Numeric
from foglamp.logs.episodes import Column
from foglamp.logs.labels import cell_key


def by_column(
    observation: Any, uses: tuple[str, ...], order: tuple[str, ...], batched: bool
) -> Any:
    """Something that `uses` can index. An array holds the columns in `order`."""
    if hasattr(observation, "keys") or hasattr(observation, "columns"):
        present = getattr(observation, "column_names", observation)  # Arrow tables have no `in`.
        if isinstance(observation, Mapping) and not all(name in present for name in uses):
            present = observation = dict(entries(observation, "", batched))
        if lacking := [name for name in uses if name not in present]:
            raise PolicyError(
                f"The observation lacks {listing(lacking)}. For a missing value, give None (null)."
            )
        return observation
    values = [value for _, value in entries(observation, "", batched)]
    if len(values) != len(order):
        raise PolicyError(
            f"An observation maps columns to values, or holds these in order: {listing(order)}."
        )
    return dict(zip(order, values, strict=True))


def entries(value: Any, name: str, batched: bool) -> Iterator[tuple[str, Any]]:
    """An environment's observation as columns: name for a number, and name_0, ... for an array."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from entries(inner, f"{name}_{key}" if name else str(key), batched)
        return
    array = np.asarray(value, None if isinstance(value, np.ndarray) else object)
    if array.ndim <= batched:
        yield name, value
    else:
        columns = array.reshape(len(array), -1).T if batched else array.ravel()
        yield from ((f"{name}_{i}", column) for i, column in enumerate(columns))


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
