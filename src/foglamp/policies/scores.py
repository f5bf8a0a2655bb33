"""The arithmetic of a learned policy: from an observation and a memory node to a choice."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, gather
from foglamp.kernels.features import Features, join
from foglamp.logs.episodes import Column

LEAST_LIKELIHOOD = 0.05


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Maps the columns that a policy uses to x: 1, signs of the hidden state, then covariates."""

    groups: tuple[Features, ...]
    projection: Floats

    def features(self, columns: Mapping[str, Column], rows: int) -> Floats:
        return join(np.ones((rows, 1)), *(group(columns, rows) for group in self.groups))

    def __call__(self, columns: Mapping[str, Column], rows: int) -> Floats:
        return (self.projection.T @ self.features(columns, rows).T).T


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A score for each action a and next node k, from node m at one step:

        direct[a, k]·x  +  hidden[m, a, k]·signs(x) / likelihood(m, x)

    It is an expectation, given the node and the observation.
    """

    belief: Floats
    """Nodes × signs: likelihood(m, x) = belief[m]·signs(x)."""
    direct: Floats
    hidden: Floats

    def likelihood(self, node: int, x: Floats) -> Floats:
        return np.maximum(x[:, : self.belief.shape[1]] @ self.belief[node], LEAST_LIKELIHOOD)

    def __call__(self, nodes: Iterable[int], x: Floats) -> Iterator[Floats]:
        """From each node: actions × next nodes × rows."""
        signs = x[:, : self.belief.shape[1]].T
        actions, next_nodes, width = self.direct.shape
        direct = self.direct.reshape(-1, width) @ x.T if len(signs) < width else None
        for node in nodes:
            hidden = self.hidden[node].reshape(actions * next_nodes, -1)
            scores = hidden @ (signs / self.likelihood(node, x))
            if direct is not None:
                scores += direct
            yield scores.reshape(actions, next_nodes, len(x))


def choose(scores: Floats, edge: Ints, left: Bools | None) -> Ints:
    """Each row's best route, as action × next nodes + next node, given the node that each action
    leads to and whether the limits leave it (both actions × rows)."""
    actions, next_nodes, rows = scores.shape
    routes = next_nodes * np.arange(actions)[:, None] + edge
    own = gather(scores.reshape(-1, rows), routes)
    return gather(routes, best(own if left is None else np.where(left, own, -np.inf))[None])[0]


def best(scores: Floats) -> Ints:
    """The argmax over the choices on the axis before the rows'.

    NumPy's own walks the rows one at a time, and is several times slower on many.
    """
    if scores.shape[-1] < 64:
        return scores.argmax(axis=-2)
    beaten = np.zeros(scores[..., 0, :].shape, np.int8)
    top, searching = scores.max(axis=-2), np.ones(beaten.shape, bool)
    for choice in range(scores.shape[-2] - 1):
        searching &= scores[..., choice, :] < top
        beaten += searching
    return beaten
