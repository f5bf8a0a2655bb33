"""Hard limits in imagined episodes, where an observation is only a coded vector."""

from typing import NamedTuple

import jax
import numpy as np

from foglamp.arrays import Array, Floats
from foglamp.kernels.encoding import Categorical
from foglamp.logs.episodes import Column
from foglamp.policies.allowed import Allowed, Fence
from foglamp.policies.limits import Comparison
from foglamp.psr.coding import Coding

jax.tree_util.register_dataclass(Fence)

_EQUAL = 0.4
"""In a column's deviations. An imagined count or flag is never exact."""


class Lookout(NamedTuple):
    """A comparison holds if observation·weights is between low and high, unless `outside`."""

    weights: Array
    low: Array
    high: Array
    outside: Array
    members: Array
    """Comparisons × rules."""
    fence: Fence

    @classmethod
    def of(cls, allowed: Allowed, coding: Coding) -> "Lookout":
        rule = [i for i, situation in enumerate(allowed.situations) for _ in situation]
        tests = [_test(each, coding) for situation in allowed.situations for each in situation]
        table = np.reshape(tests, (len(tests), len(coding.groups) + 3)).T
        members = np.eye(len(allowed.situations))[rule]
        return cls(table[:-3], table[-3], table[-2], table[-1] > 0, members, allowed.fence)

    def active(self, observation: Array) -> Array:
        value = observation @ self.weights
        fails = ((self.low < value) & (value < self.high)) == self.outside
        return 1.0 * fails @ self.members == 0


def _test(comparison: Comparison, coding: Coding) -> Floats:
    weights = np.zeros(len(coding.groups))
    place = coding.places[comparison.column]
    encoding = next(each for each in coding.encodings if each.name == comparison.column)
    if isinstance(encoding, Categorical):
        every = np.append(np.arange(len(encoding.labels)), -1)[: encoding.width]
        weights[place] = comparison.holds(Column(every, encoding.labels))
        return np.r_[weights, 0.5, np.inf, 0]
    weights[place.start] = 1
    edge = (comparison.number - encoding.centre) / encoding.scale
    if comparison.sign in ("=", "!="):
        return np.r_[weights, edge - _EQUAL, edge + _EQUAL, comparison.sign == "!="]
    edge += {">": 1e-4, "<=": 1e-4, ">=": -1e-4, "<": -1e-4}[comparison.sign]
    return np.r_[weights, edge, np.inf, "<" in comparison.sign]
