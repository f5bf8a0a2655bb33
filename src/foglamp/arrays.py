"""Names for the kinds of array that pass between modules, and a few fast ways with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Values = NDArray[Any]
"""A column in the user's own terms: numbers, or labels."""
Rows = slice | Ints
Array = Any
"""NumPy's or JAX's. Code on these finds its functions through `__array_namespace__`."""


def gather(values: Values, index: Ints) -> Values:
    """out[..., i, n] = values[..., index[i, n], n]: a fast `take_along_axis`."""
    *leading, count, rows = values.shape
    return values.reshape(*leading, count * rows).take(_flat(index, rows), axis=-1)


def scatter(values: Floats, index: Ints, count: int) -> Floats:
    """The reverse: out[k, n] is the sum of the values[i, n] whose index[i, n] is k."""
    rows = values.shape[1]
    sums: Values = np.bincount(_flat(index, rows).ravel(), values.ravel(), count * rows)
    return sums.reshape(count, rows)


def rows_of(matrix: Floats, rows: Ints) -> Floats:
    """matrix[rows], stored column by column. It is several times faster on a matrix that is too."""
    return matrix.T.take(rows, axis=-1).T


def times(small: Floats, large: Floats) -> Floats:
    """small @ large, in the precision of `large`, which NumPy would otherwise copy to match."""
    scale = np.abs(small).max() or np.float64(1)  # So that no choice of units can overflow.
    return scale * ((small / scale).astype(large.dtype) @ large)


def _flat(index: Ints, rows: int) -> Ints:
    return index.astype(int, copy=False) * rows + np.arange(rows)
