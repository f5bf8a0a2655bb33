"""Kernel regressions whose priors the data choose, with what refinement needs of them."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Array, Floats, Ints
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import evidence_penalties

_MOST_PRIORS = 16
_NEWTON_STEPS = 12
_LEAST_NOISE = 1e-6
_EVIDENT = 3.0
"""The log of the Bayes factor that a block of curved features must reach."""
_PRUNED = 1e3


@dataclass(frozen=True)
class Posterior:
    """For one target: a Gaussian law of the weights, given the data."""

    mean: Floats
    root: Floats
    """Its covariance is root @ root.T."""
    prior: Floats
    """The precision of each weight, before the data."""
    noise: Array
    """The residuals' variance."""


def sigmoid(score: Array) -> Array:
    """The chance for some log odds. Unlike 1 / (1 + exp(−score)), it cannot overflow."""
    return (1 + score.__array_namespace__().tanh(score / 2)) / 2


def least_squares(
    features: Floats, targets: Floats, weight: Floats, block: Ints
) -> list[Posterior]:
    gram = Moments.of(features, weight).gram
    cross = features.T * weight @ targets
    totals, rows = weight @ targets**2, weight.sum() + 1e-9
    found = []
    for some in np.array_split(np.arange(len(totals)), min(len(totals), _MOST_PRIORS) or 1):
        penalty = evidence_penalties(
            gram, cross[:, some], totals[some].sum() + 1e-12, max(rows, 1), block, rounds=6
        )
        penalty = _pruned(penalty, gram, cross[:, some], totals[some].sum(), rows, block)
        root = _root(gram, penalty)
        freedom = len(gram) - penalty @ (root**2).sum(axis=1)
        for target in some:
            mean = root @ (root.T @ cross[:, target])
            squares = weight @ (targets[:, target] - features @ mean) ** 2
            noise = max(float(squares / max(rows - freedom, 1)), _LEAST_NOISE)
            found.append(Posterior(mean, root * np.sqrt(noise), penalty / noise, noise))
    return found


def _pruned(
    penalty: Floats, gram: Floats, cross: Floats, total: float, rows: float, block: Ints
) -> Floats:
    """Without the curved blocks that only luck speaks for. The best penalty keeps a useless block
    about half the time, and its noise would then outweigh that of all the linear terms."""
    from scipy.linalg import solve_triangular

    def evidence(penalty: Floats) -> float:
        lower = np.linalg.cholesky(gram + np.diag(penalty + 1e-9))
        left = max(total - (solve_triangular(lower, cross, lower=True) ** 2).sum(), 1e-12)
        occam = np.log(np.sqrt(penalty) / lower.diagonal()).sum()
        return cross.shape[1] * (occam - rows / 2 * np.log(left))

    best = evidence(penalty)
    for curved in range(block.max(), 0, -1):
        without = np.where(block == curved, _PRUNED * rows, penalty)
        if (simpler := evidence(without)) > best - _EVIDENT:
            penalty, best = without, simpler
    return penalty


def logistic(features: Floats, share: Floats, weight: Floats, block: Ints) -> Posterior:
    """For a target in [0, 1]: Newton's steps, with MacKay's updates of the prior in between."""

    def loss(mean: Floats) -> float:
        score = features @ mean
        return float(weight @ (np.logaddexp(0, score) - share * score) + prior @ mean**2 / 2)

    mean, prior = np.zeros(len(block)), np.ones(len(block))
    prior[0] = 0.01
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(features @ mean)
        root = _root(Moments.of(features, weight * chance * (1 - chance)).gram, prior)
        change = root @ (root.T @ (features.T @ (weight * (share - chance)) - prior * mean))
        mean = min((mean + change * size for size in (1, 0.5, 0.1, 0)), key=loss)
        freedom = np.bincount(block[1:], (1 - prior * (root**2).sum(axis=1))[1:])
        prior[1:] = (freedom / (np.bincount(block[1:], mean[1:] ** 2) + 1e-9))[block[1:]]
        prior = prior.clip(1e-3, 1e4)
    return Posterior(mean, root, prior, 1.0)


def _root(gram: Floats, penalty: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(gram + np.diag(penalty + 1e-9))).T
