"""The operators of Cheng, Chen, Varga and Hu, "Safe Reinforcement Learning in Tensor Reproducing
Kernel Hilbert Space", on finite features. They run on NumPy or JAX arrays, in batches or not.

A predictive state is (1, freshness, the last observation, memory). Freshness fades from 1 as an
episode goes on, and memory holds what the history adds to predictions of the future.
"""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Array, Floats, Ints
from foglamp.kernels.tensor import TensorFeatures
from foglamp.psr.links import Links

FADING = 0.5
OBSERVED = 2
"""Where the observation starts in a state."""


def kernel_bayes(cross: Floats, covariance: Floats, penalty: float) -> Floats:
    """Kernel Bayes' rule (Eq. 21): the operator Σ_y|x = Σ_yx Σ_xx (Σ_xx² + λ)⁻¹, transposed.

    Squaring keeps the division stable when the estimated Σ_xx is singular or indefinite.
    """
    squared = covariance @ covariance + penalty * np.eye(len(covariance))
    return np.linalg.solve(squared, covariance @ cross)


@dataclass(frozen=True, kw_only=True, eq=False)
class Filter:
    """What carries a predictive state forward: the extended operator, already conditioned.

    The only curved terms with any weight are Gaussians, so far from the data it is linear.
    """

    features: TensorFeatures
    first: Array
    """Maps (1, an episode's first observation) to its state."""
    transition: Array
    context: Array
    copies: Array
    gain: Array
    """On (x·context) × (observation·copies), so that it varies with the action and freshness."""
    low: Array
    high: Array
    """States are held in a box, so that no sequence of inputs can make them overflow."""

    @property
    def observed(self) -> slice:
        return slice(OBSERVED, OBSERVED + len(self.copies))

    def begin(self, observation: Array) -> Array:
        return self.first[0] + observation.dot(self.first[1:])

    def pair(self, state: Array, action: Array) -> tuple[Array, Array]:
        """x = (state, action), and φ(h, a)."""
        x = state.__array_namespace__().concatenate([state, action], axis=-1)
        return x, self.features(x)

    def update(self, x: Array, features: Array, observation: Array) -> Array:
        xp = x.__array_namespace__()
        evidence = x.dot(self.context) * observation.dot(self.copies)
        state = features.dot(self.transition) + evidence.dot(self.gain)
        return xp.minimum(xp.maximum(state, self.low), self.high)

    def shift(self, state: Array, action: Array, observation: Array) -> Array:
        """The shift operator P_o,a (Eq. 25, 47): one step of the filter."""
        return self.update(*self.pair(state, action), observation)

    def run(self, observation: Floats, action: Floats, step: Ints) -> Floats:
        """The state in each row of some episodes, which are filtered side by side."""
        states = np.empty((len(step), len(self.low)))
        rows = np.flatnonzero(step == 0)
        states[rows] = self.begin(observation[rows])
        continues = np.append(step[1:] > 0, False)
        while len(rows := rows[continues[rows]] + 1):
            states[rows] = self.shift(states[rows - 1], action[rows - 1], observation[rows])
        return states


@dataclass(frozen=True, kw_only=True, eq=False)
class Operators:
    """A filter, with what it takes to simulate."""

    filter: Filter
    prediction: Array
    """Maps φ(h, a) to the mean of the next observation."""
    links: Links
    noise: Array
    """Maps standard normal draws to the innovations of the numeric observations."""
    groups: Array
    doubt: Array
    """Random directions in the features, each as large as the fit is uncertain."""

    def one_step(self, state: Array, action: Array) -> Array:
        """The one-step operator (Eq. 22, 44): the mean of the next observation."""
        return self.filter.pair(state, action)[1].dot(self.prediction)

    def extended(self, state: Array, action: Array) -> Array:
        """The extended operator (Eq. 26, 48): the mean of the next observation and the next
        memory together, as a state."""
        x, features = self.filter.pair(state, action)
        return self.filter.update(x, features, features.dot(self.prediction))

    def forward(self, state: Array, actions: Array) -> Array:
        """The forward operator (Eq. 23, 45): steps × the observations to expect under a plan.

        It composes one-step fits. A regression on the logged plans would be biased, since later
        actions reacted to later observations.
        """
        states = [state := self.extended(state, action) for action in actions]
        return state.__array_namespace__().stack(states)[..., self.filter.observed]

    def shifted_forward(
        self, state: Array, action: Array, observation: Array, actions: Array
    ) -> Array:
        """The shifted forward operator (Eq. 24, 46): `forward`, from one step later."""
        return self.forward(self.filter.shift(state, action, observation), actions)

    def leverage(self, features: Array) -> Array:
        """The variance of a prediction, over that of one row: about 1 where the data end."""
        return (features.dot(self.doubt) ** 2).sum(axis=-1)

    def trust(self, features: Array, caution: Array) -> Array:
        """1 within the data, falling toward 0 beyond them."""
        return 1 / (1 + (caution * (self.leverage(features) - 1).clip(0)) ** 2)

    def observe(self, mean: Array, normal: Array, uniform: Array) -> tuple[Array, Array]:
        """A draw of an observation with this `mean`, and the log of its labels' chance.

        `normal` has an entry for each of the observation's, and `uniform` for each group.
        """
        xp, groups = mean.__array_namespace__(), self.groups
        if not groups.shape[1]:
            return mean + normal.dot(self.noise), xp.zeros_like(mean.sum(axis=-1))
        alike, labelled = groups.dot(groups.T), groups.sum(axis=1)
        chance = xp.maximum(mean, 1e-4) * labelled
        chance = chance / (chance.dot(alike) + 1 - labelled)
        draw = uniform.dot(groups.T) - chance.dot(xp.triu(alike, 1))
        drawn = (draw >= 0) & (draw < chance)
        log_chance = xp.log(xp.where(drawn, chance, 1)).sum(axis=-1)
        return mean + normal.dot(self.noise) + (drawn - mean) * labelled, log_chance
