"""Columns as numbers on a common scale: the linear and categorical features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.logs.episodes import Column
from foglamp.logs.labels import Labels, label_key


@dataclass(frozen=True, kw_only=True)
class Numeric:
    """A standardised number, and an indicator of missing if any cell was."""

    name: str
    centre: float
    scale: float
    low: float
    high: float
    """Values are held within `low` and `high`, so that one wild cell cannot steer a fit."""
    seen_missing: bool

    @property
    def width(self) -> int:
        return 1 + self.seen_missing

    def write(self, column: Column, out: Floats) -> None:
        missing = column.missing
        out[:, 0] = (np.clip(column.data, self.low, self.high) - self.centre) / self.scale
        out[missing, 0] = 0
        if self.seen_missing:
            out[:, 1] = missing

    def one(self, value: Any) -> list[float]:
        """`write` for one plain number, without the cost of arrays. Else a LookupError."""
        if not (isinstance(value, (float, int, np.floating)) and self.low <= value <= self.high):
            raise LookupError
        return [(float(value) - self.centre) / self.scale, 0.0][: self.width]

    def familiar(self, column: Column) -> Bools:
        inside = (self.low <= column.data) & (column.data <= self.high)
        return np.where(column.missing, self.seen_missing, inside)


@dataclass(frozen=True, kw_only=True)
class Categorical:
    """One indicator a label, and one for missing if any cell was. A new label sets none."""

    name: str
    labels: Labels
    seen_missing: bool

    @property
    def width(self) -> int:
        return len(self.labels) + self.seen_missing

    def write(self, column: Column, out: Floats) -> None:
        position = {label_key(label): i for i, label in enumerate(self.labels)}
        known = [position.get(label_key(label), -1) for label in column.labels or ()]
        index = np.array([*known, len(self.labels)])[column.data]
        out[:] = index[:, None] == np.arange(self.width)

    def one(self, value: Any) -> list[float]:
        """`write` for one of the labels, spelled as it is here. Else a LookupError."""
        if value not in self.labels:
            raise LookupError
        return [float(value == label) for label in self.labels] + [0.0] * self.seen_missing

    def familiar(self, column: Column) -> Bools:
        indicators = np.empty((len(column.data), self.width))
        self.write(column, indicators)
        return indicators.sum(axis=1) > 0


Encoding = Numeric | Categorical


def fit_encoding(name: str, column: Column, *, tame: bool) -> Encoding:
    """With `tame`, a number far outside the bulk of its column is pulled in."""
    missing = column.missing
    present = column.data[~missing]
    if column.labels is not None:
        labels = tuple(column.labels[i] for i in np.flatnonzero(np.bincount(present)))
        return Categorical(name=name, labels=labels, seen_missing=bool(missing.any()))
    if not len(present):
        present = np.zeros(1)
    low, high = present.min(), present.max()
    two_valued = ((present == low) | (present == high)).all()
    if tame:
        bottom, top = np.quantile(present, [0.01, 0.99])
        if reach := 2 * (top - bottom):
            low, high = max(low, bottom - reach), min(high, top + reach)
            present = np.clip(present, low, high)
    # A rare flag divided by its deviation would swamp every distance.
    scale = high - low if two_valued else (high - low) * (present / (high - low)).std()
    return Numeric(
        name=name,
        centre=float(present.mean()),
        scale=float(scale) or 1.0,
        low=float(low),
        high=float(high),
        seen_missing=bool(missing.any()),
    )


def encode(encodings: tuple[Encoding, ...], columns: Mapping[str, Column], rows: int) -> Floats:
    """Rows × the encodings' total width."""
    out = np.empty((rows, sum(encoding.width for encoding in encodings)), order="F")
    start = 0
    for encoding in encodings:
        encoding.write(columns[encoding.name], out[:, start : start + encoding.width])
        start += encoding.width
    return out


def standardise(values: Floats) -> Floats:
    """Each column with mean 0 and deviation 1, or all 0 if it is constant."""
    values = np.asfortranarray(values)
    spread = np.ptp(values, axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    return scaled / np.where(spread > 0, scaled.std(axis=0), 1)
