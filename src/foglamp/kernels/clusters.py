"""k-means, for landmarks, memory nodes and anything else that needs a few typical points."""

import numpy as np

from foglamp.arrays import Floats, Ints


def squared_distances(points: Floats, centres: Floats) -> Floats:
    distances = points @ (-2 * centres.T)
    distances += (centres**2).sum(axis=1)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return distances


def cluster(
    points: Floats, count: int, rng: np.random.Generator, *, rounds: int = 4
) -> tuple[Floats, Ints]:
    """Up to `count` centres, and how many points each stands for.

    Starts by k-means++, so points with few distinct values each become a centre.
    """
    centres = [points[rng.integers(len(points))]]
    nearest = np.full(len(points), np.inf)
    for draw in rng.random(count - 1):
        offsets = points - centres[-1]
        nearest = np.minimum(nearest, np.einsum("ij,ij->i", offsets, offsets))
        cumulative = nearest.cumsum()
        if not cumulative[-1]:
            break
        centres.append(points[cumulative.searchsorted(draw * cumulative[-1])])
    means = np.array(centres)
    for _ in range(rounds):
        members = squared_distances(points, means).argmin(axis=1) == np.arange(len(means))[:, None]
        members = members[members.any(axis=1)]
        sizes = members.sum(axis=1)
        means = members @ points / sizes[:, None]
    return means, sizes
