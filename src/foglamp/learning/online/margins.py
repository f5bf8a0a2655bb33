"""How far inside a budget to aim, and how many fresh episodes it takes to show that it is met."""

import numpy as np

from foglamp.arrays import Floats
from foglamp.interval import normal_quantile
from foglamp.learning.headroom import LEAST_AIM
from foglamp.results.ledger import Ledger

_LUCK = 1.3
"""Standard errors by which the fresh episodes' mean may be high, and still pass."""
FEWEST_EPISODES = 30


class Margins:
    def __init__(
        self, imagined: Floats, ledger: Ledger, budgets: dict[str, float], level: float
    ) -> None:
        """`imagined` holds the policy's expected totals in the model: outcomes × episodes."""
        costs = [ledger.names.index(name) for name in budgets]
        self._names = list(budgets)
        self._budgets = np.array([*budgets.values()])
        self._least, self._most = (end[costs] for end in ledger.range)
        self._mean = imagined[costs].mean(axis=1)
        self._z = normal_quantile(level)
        # The imagined totals lack each step's own noise, which is at most that of a rare event.
        spent = (np.minimum(self._mean, self._budgets) - self._least).clip(0)
        noise = spent * (ledger.high - ledger.low)[costs]
        self._deviation = np.sqrt(imagined[costs].var(axis=1) + noise)

    @property
    def within(self) -> bool:
        return bool((self._mean <= self._budgets).all())

    def _needed(self, episodes: float) -> Floats:
        """The room between a true mean and a budget, for the upper bound to fit in."""
        error = self._deviation / np.sqrt(episodes)
        rare = self._z**2 / 2 * (self._most - self._mean) / episodes
        return rare + np.hypot(self._z * error, rare) + _LUCK * error

    def aims(self, learned_from: int, checked_on: int) -> dict[str, float]:
        """The model is taken to know a total about as well as its episodes' mean would."""
        unsure = np.maximum(
            self._deviation / np.sqrt(learned_from), (self._most - self._mean) / learned_from
        )
        lowest = np.minimum(self._least + LEAST_AIM * (self._budgets - self._least), self._budgets)
        aims = np.maximum(self._budgets - self._needed(checked_on) - unsure, lowest)
        return dict(zip(self._names, aims.tolist(), strict=True))

    def episodes(self, most: int) -> int:
        """Enough to show every budget met even if half of the imagined room is not there."""
        count = min(FEWEST_EPISODES, most)
        while count < most and (self._needed(count) > (self._budgets - self._mean) / 2).any():
            count = min(int(1.25 * count), most)
        return count
