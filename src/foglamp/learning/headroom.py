"""How much of a budget a proposal needs, if the held-out episodes are to show that it is met."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.policies.learned import Policy
from foglamp.results.ledger import Ledger
from foglamp.results.model import Model

LEAST_AIM = 0.3
"""Of the budget. Near 0, a cost falls no further than the reward does."""
_POWER = 0.9
"""The margin is such that the held-out episodes should show a budget to be met this often."""


@dataclass(frozen=True)
class Need:
    """For each budget."""

    value: Floats
    error: Floats
    needed: Floats


@dataclass(frozen=True, kw_only=True)
class Headroom:
    """The estimator that will judge a policy, on the search's own rows."""

    judge: Model
    ledger: Ledger
    names: tuple[str, ...]
    """Of the totals with budgets."""
    level: float

    @property
    def costs(self) -> Ints:
        return np.array([*map(self.ledger.index, self.names)], int)

    @property
    def room(self) -> float:
        """In standard errors. The verdict has as many episodes as the search, so a cost must clear
        its interval's half-width, and the difference between two independent estimates."""
        return np.sqrt(2) * NormalDist().inv_cdf(_POWER ** (1 / max(len(self.names), 1)))

    def __call__(self, policy: Policy) -> Need:
        measured = self.judge.measure(self.ledger, policy)[0][0]
        costs = self.costs
        error = np.sqrt(measured.variances["sampling"][costs])
        needed = measured.limits(self.level)[1][costs] + self.room * error
        return Need(measured.value[costs], error, np.nan_to_num(needed, nan=np.inf))
