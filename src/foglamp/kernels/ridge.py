"""Ridge regression from moments, with penalties that the data choose."""

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.encoding import standardise
from foglamp.kernels.moments import Moments

_NUMERICAL_ZERO = 1e-11


def whitener(gram: Floats, floor: float = _NUMERICAL_ZERO) -> Floats:
    """B with Bᵀ gram B = I, largest direction first, without those under `floor` of the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > floor * values.max(initial=0))[::-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def ridge(gram: Floats, cross: Floats, penalty: Floats | float = 0.0) -> Floats:
    """(gram + diag(penalty))⁻¹ cross. Without a penalty, the solution of least norm."""
    if np.all(penalty):
        return np.linalg.solve(gram + np.diag(np.broadcast_to(penalty, len(gram))), cross)
    root = whitener(gram + np.diag(np.broadcast_to(penalty, len(gram))))
    return root @ (root.T @ cross)


def regress(
    features: Floats, targets: Floats, penalty: Floats | float = 0.0, weight: Floats | None = None
) -> Floats:
    """The ridge coefficients, from rows."""
    if weight is None:
        return ridge(features.T @ features, features.T @ targets, penalty)
    return ridge(Moments.of(features, weight).gram, features.T * weight @ targets, penalty)


def residuals_of(features: Floats, targets: Floats, penalty: float = 0.0) -> Floats:
    """What a ridge regression leaves of the targets."""
    return targets - features @ regress(features, targets, penalty)


def principal(values: Floats, floor: float) -> Floats:
    """Uncorrelated columns of variance 1 that span `values`, the most important first."""
    values = standardise(values)
    return values @ whitener(values.T @ values / len(values), floor)


def evidence_penalties(
    gram: Floats, cross: Floats, total: float, rows: float, block: Ints, *, rounds: int = 12
) -> Floats:
    """A penalty for each feature, equal within a block, that maximises the marginal likelihood.

    `cross` is features × targets, and `total` the targets' sum of squares. MacKay's updates
    drive the penalty of a block that predicts nothing so high that the block drops out.
    """
    energy = np.bincount(block, np.diag(gram)) + 1e-9
    penalty = 30 * energy / rows
    for _ in range(rounds):
        inverse = np.linalg.inv(gram + np.diag(penalty[block]))
        coefficients = inverse @ cross
        noise = max(total - np.vdot(coefficients, cross), 1e-6 * total) / rows
        freedom = np.bincount(block, 1 - penalty[block] * np.diag(inverse))
        size = np.bincount(block, (coefficients**2).sum(axis=1))
        penalty = np.clip(noise * freedom / (size + 1e-30), 1e-3 * energy / rows, 100 * energy)
    return penalty[block]
