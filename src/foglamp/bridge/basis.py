"""Small orthonormal coordinates for the state and the observation, in which to search."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.bridge.fit import Fit
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import whitener

_LEAST_VARIANCE = 2e-3
_MOST_CURVED = 24
_MOST_PROBE_TARGETS = 256


@dataclass(frozen=True, kw_only=True)
class Basis:
    """x = φ @ state is 1, the signs of the hidden state, and then the covariates' features.

    φ @ probes is 1, the same signs, and the proxies' other directions: what a policy does with
    the proxies is summed up by its projection on these.
    """

    state: Floats
    probes: Floats
    embedding: Floats
    """E x φᵀ, which takes a state in these coordinates to the bridges'."""
    signs: int
    """The number of coordinates before the covariates', counting the 1."""
    family: Ints
    """For each later coordinate: 0 for a linear term or a box, 1 if curved, 2 if a product."""

    @property
    def sharp(self) -> Bools:
        """The coordinates that a policy's choice meets as it is, and not through the probes: the
        covariates' and, if there are any, the constant."""
        return np.r_[len(self.family) > 0, np.zeros(self.signs - 1), np.ones(len(self.family))] > 0


def find_basis(fit: Fit) -> Basis:
    layout = fit.design.layout
    moments = Moments.of(fit.design.observed, fit.logs.weight[fit.design.order])
    gram = moments.gram / moments.weight
    columns = np.eye(layout.observed)
    found = [columns[:, :1]]

    def extend(part: slice, most: int | None = None) -> Floats:
        earlier = np.hstack(found)
        rest = columns[:, part] - earlier @ (earlier.T @ gram[:, part])
        covariance = rest.T @ gram @ rest
        root = whitener(covariance)
        root = root[:, (root**2).sum(axis=0) < 1 / _LEAST_VARIANCE][:, :most]
        if most is None:
            # Turned back, each coordinate stays close to one of the user's own columns.
            root = root @ (root / np.linalg.norm(root, axis=0)).T
        found.append(rest @ root)
        return found[-1]

    linear = extend(slice(1, 1 + layout.linear))
    curved = extend(slice(1 + layout.linear, layout.controls), _MOST_CURVED)
    signs = np.hstack([columns[:, :1], extend(layout.state, layout.rank)])
    products = extend(slice(layout.state.stop, layout.observed), layout.products)
    state = np.hstack([signs, linear, curved, products])
    noise = extend(slice(layout.controls, layout.exogenous), _MOST_PROBE_TARGETS // state.shape[1])
    return Basis(
        state=state,
        probes=np.hstack([signs, noise]),
        embedding=state.T @ gram,
        signs=signs.shape[1],
        family=np.repeat(np.arange(3), [part.shape[1] for part in (linear, curved, products)]),
    )
