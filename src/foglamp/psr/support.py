"""Where the logs end, for a policy that must stay within them."""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.kernels.ridge import regress
from foglamp.psr.identify import Dynamics
from foglamp.psr.operators import Operators

FAR = 8.0
"""The leverage, in units of the edge of the data, at which nothing is known."""

_INSIDE = 0.995


def bounded(dynamics: Dynamics, *, near_logger: bool) -> Operators:
    """The operators, with a leverage that reaches 1 at the edge of the data.

    A fit on smooth features can be sure of itself where a logger never went. With `near_logger`,
    a continuous action also counts as far as it is from what the logger would have done.
    """
    operators = dynamics.operators
    features = operators.filter.pair(dynamics.states, dynamics.record.action)[1]
    parts = [operators.doubt, *([_departure(dynamics, features)] if near_logger else [])]
    doubt = np.hstack([_to_edge(features, part) for part in parts])
    return replace(operators, doubt=_to_edge(features, doubt))


def _departure(dynamics: Dynamics, features: Floats) -> Floats:
    """Maps φ(h, a) to the action minus the logger's usual one in that state, whitened."""
    tensor = dynamics.operators.filter.features
    width = dynamics.states.shape[1]
    of_state = np.flatnonzero(~(tensor.left[width:].any(axis=0) | tensor.right[width:].any(axis=0)))
    known = features[:, of_state]
    departure = dynamics.dictionary.entries[:, width:]
    departure[of_state] -= regress(known, dynamics.record.action, 1e-3)
    spread = (features @ departure).T @ (features @ departure) / len(features)
    return departure @ np.linalg.inv(np.linalg.cholesky(spread + 1e-6 * np.eye(len(spread)))).T


def _to_edge(features: Floats, doubt: Floats) -> Floats:
    edge = np.quantile(((features @ doubt) ** 2).sum(axis=1), _INSIDE)
    return doubt / np.sqrt(max(edge, 1e-6))
