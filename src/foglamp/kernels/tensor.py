"""φ(h, a): features of a history, by way of its predictive state, together with an action."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Array, Floats, Ints
from foglamp.kernels.features import fit_gaussian
from foglamp.kernels.ridge import ridge

QUADRATIC = 3
_MOST_LEADING = 10
_SAMPLE_ROWS = 4000


@dataclass(frozen=True, kw_only=True, eq=False)
class TensorFeatures:
    """On x = (state, action), whose first entry is 1: products of two linear forms, which make
    the tensor product of the two sides' linear features, then Gaussians, which are the product
    of a Gaussian kernel on each side."""

    left: Array
    right: Array
    metric: Array
    slopes: Array
    """A Gaussian's exponent is x·slopes − ‖x·metric‖²."""

    @classmethod
    def of(cls, left: Array, right: Array, metric: Array, landmarks: Array) -> "TensorFeatures":
        """With Gaussians exp(−‖(x − landmark)·metric‖²)."""
        centres = landmarks.dot(metric)
        constant = np.eye(len(metric), 1, dtype=np.float32)
        slopes = 2 * metric.dot(centres.T) - constant * (centres**2).sum(axis=1)
        return cls(left=left, right=right, metric=metric, slopes=slopes)

    def __call__(self, x: Array) -> Array:
        xp = x.__array_namespace__()
        z = x.dot(self.metric)
        gaussians = xp.exp(x.dot(self.slopes) - xp.vecdot(z, z)[..., None])
        return xp.concatenate([x.dot(self.left) * x.dot(self.right), gaussians], axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dictionary:
    """Features, with what fitting needs to know of them."""

    features: TensorFeatures
    landmarks: Floats
    basis: Floats
    """features @ basis has independent priors on its weights: it whitens the Gaussians."""
    block: Ints
    """Linear, state × action, Gaussian, quadratic or freshness × state. Each has its own prior."""

    @property
    def entries(self) -> Floats:
        """features @ entries = x."""
        width = len(self.features.right)
        return np.eye(len(self.block), width) @ np.linalg.inv(self.features.right[:, :width])


def fit_dictionary(
    x: Floats, actions: int, changes: Floats, landmarks: int, rng: np.random.Generator
) -> Dictionary:
    """The last `actions` columns of x are the action's. Curved terms are limited to the state's
    directions that best predict `changes`. Shapes depend on the widths and `landmarks` alone."""
    sample = rng.permutation(len(x))[:_SAMPLE_ROWS]
    x, changes = x[sample], changes[sample]
    discrete = ((x == 0) | (x == 1)).all(axis=0)
    scale = np.where(discrete, 1, np.maximum(x.std(axis=0), 1e-3))
    scale[:-actions] = 1  # A state comes scaled.
    linear = np.diag(1 / scale)
    linear[0, 1:] = -(x.mean(axis=0) / scale)[1:]
    state, action = linear[:, 1:-actions], linear[:, -actions:]
    state = state @ _leading(x @ state, changes)

    i, j = np.triu_indices(state.shape[1])
    k, n = np.triu_indices(actions)
    blocks = [
        (np.repeat(linear[:, :1], len(linear), axis=1), linear),
        (np.repeat(state, actions, axis=1), np.tile(action, state.shape[1])),
        (np.hstack([state[:, i], action[:, k]]), np.hstack([state[:, j], action[:, n]])),
    ]
    if discrete[-actions:].all() and (x[:, -actions:].sum(axis=1) == 1).all():
        blocks[2] = state[:, i], state[:, j]
    left, right = (np.hstack(side) for side in zip(*blocks, strict=True))

    curved = np.hstack([state, action / 2])
    centres = np.zeros((landmarks, len(curved)))
    bandwidth = 1.0
    pairs = left.shape[1]
    basis = np.diag(np.arange(pairs + landmarks) < pairs).astype(float)
    if gaussian := fit_gaussian(x @ curved, landmarks, rng):
        # Landmarks are kept in x's own terms, so that they follow a change in the metric.
        found = len(gaussian.landmarks)
        bandwidth = gaussian.bandwidth
        mean = x.mean(axis=0)
        centres[:found] = mean
        centres[:found, 1:] += (gaussian.landmarks - mean @ curved) @ np.linalg.pinv(curved[1:])
        basis[pairs:, pairs:][:found, : len(gaussian)] = gaussian.basis
    block = np.repeat([0, 1, QUADRATIC, 2], [*(side.shape[1] for side, _ in blocks), landmarks])
    # Even in a linear system, what a state implies changes early in an episode.
    block[np.flatnonzero(block == QUADRATIC)[: state.shape[1]]] += 1
    return Dictionary(
        features=TensorFeatures.of(left, right, curved / bandwidth / np.sqrt(2), centres),
        landmarks=centres,
        basis=basis,
        block=block,
    )


def _leading(state: Floats, changes: Floats) -> Floats:
    if state.shape[1] <= _MOST_LEADING:
        return np.eye(state.shape[1])
    spread = state.T @ state / len(state)
    predictive = ridge(spread, state.T @ changes / len(state), 0.1)
    relevance = predictive @ predictive.T + 1e-3 * spread
    return np.linalg.eigh(relevance)[1][:, -_MOST_LEADING:]
