"""The arithmetic of a learned policy: from an observation and a memory node to a choice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.features import Features
from foglamp.logs.episodes import Column

_LEAST_LIKELIHOOD = 0.05


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Maps the columns that a policy uses to x: 1, signs of the hidden state, then covariates."""

    groups: tuple[Features, ...]
    projection: Floats

    def features(self, columns: Mapping[str, Column], rows: int) -> Floats:
        return np.hstack([np.ones((rows, 1)), *(group(columns, rows) for group in self.groups)])

    def __call__(self, columns: Mapping[str, Column], rows: int) -> Floats:
        return self.features(columns, rows) @ self.projection


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A score for each action a and next node k, from node m at one step:

        likelihood(m, x) · direct[a, k]·x  +  hidden[m, a, k]·signs(x)

    It is an expectation given the node and the observation, times the observation's likelihood
    at that node, which is common to every choice.
    """

    belief: Floats
    """Nodes × signs: likelihood(m, x) = belief[m]·signs(x)."""
    direct: Floats
    hidden: Floats

    def __call__(self, node: int, x: Floats) -> Floats:
        """Actions × next nodes × rows."""
        signs = x[:, : self.belief.shape[1]].T
        likelihood = np.maximum(self.belief[node] @ signs, _LEAST_LIKELIHOOD)
        return likelihood * (self.direct @ x.T) + self.hidden[node] @ signs


def choose(values: Scores, node: int, x: Floats, edge: Ints) -> Ints:
    """Each row's best action, given the node that each action leads to (actions × rows)."""
    return np.take_along_axis(values(node, x), edge[:, None], axis=1)[:, 0].argmax(axis=0)
