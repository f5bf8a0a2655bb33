"""Feature maps: linear and categorical terms, Nyström Gaussian features, and products.

Features are rows × features, stored column by column: with few columns and many rows, NumPy and
BLAS are several times faster that way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.boxes import Boxes
from foglamp.kernels.clusters import cluster, squared_distances
from foglamp.kernels.encoding import Encoding, encode, fit_encoding
from foglamp.kernels.ridge import regress
from foglamp.logs.episodes import Column

Kernel = Literal["gaussian", "linear"]

_SAMPLE_ROWS = 4000
_FEW_VALUES = 20
_SMALLEST_CLUSTER = 3  # Landmarks are saved with policies, so none may be one person's row.


@dataclass(frozen=True, kw_only=True)
class Gaussian:
    """φ(x) = k(x, landmarks) K^(−1/2), so that φ(x)·φ(y) ≈ exp(−‖x − y‖² / 2 bandwidth²).

    The smoothest features come first.
    """

    landmarks: Floats
    bandwidth: float
    basis: Floats

    def __len__(self) -> int:
        return self.basis.shape[1]

    def __call__(self, points: Floats) -> Floats:
        distances = squared_distances(self.landmarks, points)
        distances *= -0.5 / self.bandwidth**2
        return (self.basis.T @ np.exp(distances, out=distances)).T


def fit_gaussian(points: Floats, count: int, rng: np.random.Generator) -> Gaussian | None:
    """At most `count` features, or None where linear terms already say everything."""
    if count < 2 or not points.shape[1]:
        return None
    landmarks, sizes = cluster(points, count, rng)
    affine = np.column_stack([np.ones(len(landmarks)), landmarks])
    if len(landmarks) < count and np.linalg.matrix_rank(affine) == len(landmarks):
        return None
    landmarks = landmarks[sizes >= _SMALLEST_CLUSTER]
    if len(landmarks) < 2:
        return None
    distances = squared_distances(landmarks, landmarks)
    bandwidth = 0.6 * np.sqrt(np.median(distances[np.triu_indices(len(landmarks), 1)]))
    values, vectors = np.linalg.eigh(np.exp(-0.5 * distances / bandwidth**2))
    kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    return Gaussian(landmarks=landmarks, bandwidth=float(bandwidth), basis=basis)


@dataclass(frozen=True, kw_only=True)
class Ramps:
    """max(x·direction − knot, 0), for each direction and each of its knots: a linear spline."""

    directions: Floats
    knots: Floats

    def __len__(self) -> int:
        return self.knots.size

    def __call__(self, points: Floats) -> Floats:
        along = self.directions.T @ points.T
        return (
            np.maximum(along[:, None] - self.knots[..., None], 0).reshape(len(self), len(points)).T
        )


@dataclass(frozen=True, kw_only=True)
class Features:
    """The features of a group of columns: linear terms, then any boxes, ramps and Gaussians."""

    encodings: tuple[Encoding, ...]
    gaussian: Gaussian | None
    boxes: Boxes | None = None
    ramps: Ramps | None = None
    trend: Floats | None = None
    """Maps (linear terms, other features that are given) to what the latter leave unexplained.

    A marker that rises with age says most about the hidden state once age is taken out of it.
    """

    @property
    def linear_width(self) -> int:
        return sum(encoding.width for encoding in self.encodings)

    @property
    def sharp_width(self) -> int:
        return self.linear_width + len(self.boxes or ())

    @property
    def width(self) -> int:
        return self.linear_width + sum(map(len, self._maps))

    @property
    def _maps(self) -> list[Boxes | Ramps | Gaussian]:
        """Of the linear terms."""
        return [each for each in (self.boxes, self.ramps, self.gaussian) if each]

    def __call__(
        self, columns: Mapping[str, Column], rows: int, given: Floats | None = None
    ) -> Floats:
        linear = encode(self.encodings, columns, rows)
        if self.trend is not None and given is not None:
            linear = (self.trend.T @ join(linear, given).T).T
        return join(linear, *(each(linear) for each in self._maps))


def fit_features(
    columns: Mapping[str, Column],
    names: Sequence[str],
    *,
    kernel: Kernel,
    landmarks: int,
    rng: np.random.Generator,
    given: Features | None = None,
) -> Features:
    """Scales come from all rows, landmarks from a sample."""
    curved = kernel != "linear"
    encodings = tuple(fit_encoding(name, columns[name], tame=curved) for name in names)
    if not (curved and names):
        return Features(encodings=encodings, gaussian=None)
    total = len(columns[names[0]].data)
    rows = rng.choice(total, min(total, _SAMPLE_ROWS), replace=False)
    sample = {name: column[rows] for name, column in columns.items()}
    points, trend = encode(encodings, sample, len(rows)), None
    if given and given.width:
        known = given(sample, len(rows))
        trend = _fit_trend(points, known)
        points = np.hstack([points, known]) @ trend
    return Features(encodings=encodings, gaussian=fit_gaussian(points, landmarks, rng), trend=trend)


def _fit_trend(linear: Floats, given: Floats) -> Floats:
    """Columns with few values are left alone: their Gaussian features then tell each apart."""
    continuous = np.array([len(np.unique(column)) > _FEW_VALUES for column in linear.T])
    fit = regress(given, linear, 10.0) * continuous
    spread = np.where(continuous, (linear - given @ fit).std(axis=0), 1)
    return np.vstack([np.eye(len(spread)), -fit]) / np.maximum(spread, 1e-3)


def join(*blocks: Floats) -> Floats:
    """Side by side: the features of the sum of several kernels."""
    out = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), order="F")
    return np.concatenate(blocks, axis=1, out=out)


def product(left: Floats, right: Floats) -> Floats:
    """Each row's tensor product: the features of the product of two kernels."""
    pairs = np.multiply(left.T[:, None], right.T, order="C")
    return pairs.reshape(left.shape[1] * right.shape[1], len(left)).T


def indicators(index: Ints, count: int) -> Floats:
    """Rows × `count`, with a 1 in each row's column."""
    return (index == np.arange(count)[:, None]).astype(float).T


def lagged(features: Floats, step: Ints, lag: int) -> Floats:
    """Each row gets the features from `lag` steps earlier in its episode, or zeros."""
    shifted = np.empty_like(features)
    shifted[:lag] = 0
    np.multiply(features[:-lag], 1.0 * (step[lag:, None] >= lag), out=shifted[lag:])
    return shifted
