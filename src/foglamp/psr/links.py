"""Value and risk links, and the Bellman loss (Cheng et al., Eq. 27–43, 59–60)."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Array, Floats
from foglamp.kernels.regression import sigmoid
from foglamp.kernels.ridge import ridge


@dataclass(frozen=True, kw_only=True, eq=False)
class Links:
    """One step's links (Eq. 29–30): the mean of the reward, of each cost and of termination, as
    functions of φ(h, a). They run on NumPy or JAX arrays."""

    weights: Array
    low: Array
    span: Array
    noise: Array
    """The residuals' deviation, as a share of the span."""
    squashed: Array
    """1 for an outcome that often sits at an end of its range, and so gets a logistic link."""

    def __call__(self, features: Array) -> Array:
        return self.low + self.span * self._share(features)

    def depth(self, features: Array) -> Array:
        """How far a squashed outcome is into its top end, where its mean no longer shows that."""
        xp = features.__array_namespace__()
        return self.squashed * self.span * xp.maximum(features.dot(self.weights), 0)

    def draw(self, features: Floats, rng: np.random.Generator) -> Floats:
        """Outcomes with their noise. A squashed one is put at either end of its range."""
        share = self._share(features)
        noisy = share + self.noise * rng.normal(size=share.shape)
        drawn = np.where(self.squashed, rng.random(share.shape) < share, noisy)
        return self.low + self.span * drawn

    def _share(self, features: Array) -> Array:
        """Of the span. A better policy may somewhat pass the best that was seen."""
        xp = features.__array_namespace__()
        score = features.dot(self.weights)
        return xp.where(self.squashed > 0, sigmoid(score), score.clip(0, 1.25))


def window_links(outcomes: Array, going_on: Array, terminal: Array, trace: float) -> Array:
    """The value and risks from each step of a window on (Eq. 39–40): steps × ... × outcomes.

    Values add along the window, which `terminal[t]`, a learned value after step t, closes.
    `going_on[t]` is the discount times the chance of another step. With a `trace` of 1 only the
    last terminal value counts, and with less the earlier ones take a share.
    """
    xp, steps = outcomes.__array_namespace__(), len(outcomes)
    closing = xp.concatenate([(1 - trace) * terminal[:-1], terminal[-1:]])
    own = outcomes + going_on[..., None] * closing
    # reach[t, k] is the weight that step t gives to step k: a product over the steps between.
    later = xp.triu(xp.ones((steps, steps), bool)).reshape(steps, steps, *[1] * (own.ndim - 2))
    passed = xp.cumprod(xp.where(later, trace * going_on, 1), axis=1)
    reach = later * xp.concatenate([xp.ones_like(passed[:, :1]), passed[:, :-1]], axis=1)
    return (reach[..., None] * own).sum(axis=1)


def bellman_loss(errors: Floats, features: Floats) -> Floats:
    """The mean square of each column of temporal-difference `errors`, projected on `features`.

    Eq. 41 is a signed difference, whose errors would cancel. Its plain square would mostly be the
    next step's noise, which no link can remove.
    """
    cross = features.T @ errors
    return (cross * ridge(features.T @ features, cross)).sum(axis=0) / len(errors)
