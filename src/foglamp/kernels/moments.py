"""Second moments of features, accumulated in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats

CHUNK = 8192
"""Rows at a time: few enough that a chunk's features stay in the processor's cache."""


def chunks(rows: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


@dataclass(frozen=True)
class Moments:
    """Σ w x xᵀ and Σ w. The moments of two sets of rows add up to those of their union."""

    gram: Floats
    weight: float

    @classmethod
    def of(cls, features: Floats, weights: Floats) -> "Moments":
        gram = np.zeros((features.shape[1],) * 2)
        for rows in chunks(len(features)):
            own = weights[rows, None]
            scaled = features[rows] if (own == 1).all() else features[rows] * np.sqrt(own)
            gram += scaled.T @ scaled
        return cls(gram, float(weights.sum()))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.weight + other.weight)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.gram - other.gram, self.weight - other.weight)
