"""The rows that share a bridge: all of them, or those of one step."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.bridge.design import Layout
from foglamp.bridge.stage_two import Bridge, fit_bridge
from foglamp.logs.episodes import Logs

_FEWEST_ROWS = 10
"""For each action, at a step that has bridges of its own. Thinner late steps share theirs."""


@dataclass(frozen=True, kw_only=True)
class Period:
    """Rows sorted by action, with each action's reward-emission and dynamic-emission bridges."""

    rows: Ints
    """Where each row is in the logs."""
    observed: Floats
    """φ(W) of each row."""
    blocks: list[slice]
    """Each action's rows."""
    rewards: list[Bridge]
    dynamics: list[Bridge]
    successor: Ints
    """Where each row's next is, in the next step's period. 0 unless the row `continues`."""
    continues: Bools


@dataclass(frozen=True, kw_only=True)
class Fit:
    logs: Logs
    layout: Layout
    design: Floats
    """The periods' rows, one after another."""
    periods: list[Period]
    """One a step, except that the last serves every later step too."""
    followed: Floats
    """Each logged row's weight toward transitions, given that some episodes were cut short."""

    def index(self, step: int) -> int:
        return min(step, len(self.periods) - 1)

    def period(self, step: int) -> Period:
        return self.periods[self.index(step)]

    def following(self, index: int, block: slice) -> Floats:
        """φ(next W) of some rows of a period: zero where there is no next."""
        period = self.periods[index]
        observed = self.period(index + 1).observed
        return observed[period.successor[block]] * period.continues[block, None]

    @cached_property
    def order(self) -> Ints:
        """Where each row of the design is in the logs."""
        return np.concatenate([period.rows for period in self.periods])

    @cached_property
    def start(self) -> Floats:
        """The chance that an episode starts at each row of the first period."""
        rows = self.periods[0].rows
        weight = self.logs.weight[rows] * (self.logs.continuing | (self.logs.step[rows] == 0))
        return weight / weight.sum()


def separable_steps(logs: Logs) -> int:
    """How many periods the logs can fill."""
    filled = int((np.bincount(logs.step) >= _FEWEST_ROWS * len(logs.actions)).sum())
    return max(filled, 1)


def arrange(logs: Logs, periods: int) -> Ints:
    """The order of rows in which every period, and every action within it, is one run."""
    key = np.minimum(logs.step, periods - 1) * len(logs.actions) + logs.action
    return np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")


def fit_periods(logs: Logs, design: Floats, layout: Layout, followed: Floats, periods: int) -> Fit:
    """`design` is in the order that `arrange` gives."""
    order = arrange(logs, periods)
    spans = _runs(np.bincount(np.minimum(logs.step, periods - 1)))
    place = np.zeros(len(logs) + 1, int)
    for span in spans:
        place[order[span]] = np.arange(span.stop - span.start)

    def fit(span: slice) -> Period:
        rows, matrix = order[span], design[span]
        blocks = _runs(np.bincount(logs.action[rows], minlength=len(logs.actions)))
        weight, continues = logs.weight[rows], logs.has_next[rows]
        moved = weight * followed[rows]
        return Period(
            rows=rows,
            observed=matrix[:, : layout.observed],
            blocks=blocks,
            rewards=[fit_bridge(matrix[block], weight[block], layout) for block in blocks],
            dynamics=[fit_bridge(matrix[block], moved[block], layout) for block in blocks],
            successor=place[rows + 1] * continues,
            continues=continues,
        )

    fitted = [fit(span) for span in spans]
    return Fit(logs=logs, layout=layout, design=design, periods=fitted, followed=followed)


def _runs(sizes: Ints) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.append(0, np.cumsum(sizes)))]
