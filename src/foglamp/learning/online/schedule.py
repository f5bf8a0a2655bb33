"""When training stops to improve its policy, and how."""

from dataclasses import replace

import numpy as np

from foglamp.learning.gradient.learner import Stage
from foglamp.logs.episodes import Logs
from foglamp.results.ledger import Ledger

EXPLORE = Stage(rounds=8, binding=False)
PREPARE = Stage(rounds=30, binding=False)
SETTLE = Stage(rounds=28, heat=(1, 0.2))
POLISH = Stage(rounds=8, heat=(0.25, 0.1), caution=0.5)

_FIRST_FIT = 90
_GROWTH = 1.45
_LONGEST_WAIT = 1 / 6
_LAST_TRIALS = 0.2
"""The last two are shares of all the rows."""


def schedule(known: int, rows: int) -> list[tuple[int, Stage]]:
    """From `known` rows up to `rows`: at how many to stop, and for which stage.

    Refits come often while there is little data. The last trials are flown by the settled policy,
    so that the model learns where that policy has been taking advantage of its errors.
    """
    settled = max(int(rows * (1 - _LAST_TRIALS)), known)
    stops = [settled]
    while stops[-1] > _FIRST_FIT:
        stops.append(int(max(stops[-1] / _GROWTH, stops[-1] - rows * _LONGEST_WAIT)))
    plan = [(known, PREPARE)] if known >= _FIRST_FIT else []
    plan += [(stop, EXPLORE) for stop in stops[:0:-1] if stop > known]
    return [*plan, (settled, SETTLE), ((settled + rows) // 2, POLISH), (rows, POLISH)]


class Ceiling:
    """The highest multiplier. A young model may see no way around a risk, or imagine one, and would
    wind its multipliers up until the policy froze. So only the real trials' costs raise this."""

    def __init__(self) -> None:
        self._highest = 2.0

    def on(self, stage: Stage, logs: Logs, ledger: Ledger, limits: dict[str, float]) -> Stage:
        """It moves with what the last third of the steps cost."""
        latest = logs.outcomes[2 * len(logs) // 3 :, [*map(ledger.names.index, limits)]]
        spent = latest.mean(axis=0) * ledger.discounts.sum()
        budgets = np.array([*limits.values()])
        if (spent > 2 * budgets).any():
            self._highest = min(1.5 * self._highest, 100)
        elif (spent <= budgets).all():
            self._highest = max(self._highest / 1.5, 1.5)
        allowed = (0.01, 3 * self._highest) if stage.binding else (1, self._highest)
        return replace(stage, multipliers=allowed)
