"""The fitted bridges, with the order of the rows that they weigh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Rows, Values
from foglamp.bridge.coverage import Coverage
from foglamp.bridge.design import Design
from foglamp.bridge.periods import Period
from foglamp.kernels.moments import chunks
from foglamp.logs.episodes import Logs


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Every array over rows is in the design's order."""

    logs: Logs
    design: Design
    followed: Floats
    """Each row's weight toward transitions, given that some episodes were cut short."""
    coverage: list[Coverage]
    periods: list[Period]
    """One a step, except that the last serves every later step too."""
    unexplained: Floats
    """For each outcome and then termination, the deviation that X predicts and the bridges miss."""

    def index(self, step: int) -> int:
        return min(step, len(self.periods) - 1)

    def period(self, step: int) -> Period:
        return self.periods[self.index(step)]

    @property
    def disjoint_periods(self) -> list[Period]:
        """As many periods as share no rows."""
        found = [self.periods[0]]
        for period in self.periods:
            if period.steps.start >= found[-1].steps.stop:
                found.append(period)
        return found

    @cached_property
    def outcomes(self) -> Floats:
        """Outcomes × rows."""
        return np.ascontiguousarray(self.logs.outcomes.take(self.design.order, axis=0).T)

    @cached_property
    def continues(self) -> Bools:
        return (self.logs.has_next & ~self.logs.terminated)[self.design.order]

    @cached_property
    def successor(self) -> Ints:
        """Each row's next. Meaningless unless the row `continues`."""
        return np.roll(self.design.position, -1)[self.design.order]

    @cached_property
    def _predecessor(self) -> Ints:
        return np.roll(self.design.position, 1)[self.design.order]

    @cached_property
    def start(self) -> Floats:
        """The chance that an episode starts at each row."""
        weight = self.logs.weight * (self.logs.continuing | (self.logs.step == 0))
        return weight[self.design.order] / weight.sum()

    def reached(self, step: int) -> list[Rows]:
        """In chunks: the rows that this step's bridges are on, or the last step's lead to."""
        own = self.period(step).steps
        earlier = self.period(max(step - 1, 0)).steps
        first = min(own.start, earlier.start + 1)
        stop = min(max(own.stop, earlier.stop + 1), self.logs.horizon)
        if 2 * (stop - first) > self.logs.horizon:
            return [*chunks(len(self.logs))]
        edges = self.design.edges
        runs = edges[first :: self.logs.horizon], edges[stop :: self.logs.horizon]
        rows = np.concatenate([*map(np.arange, *runs)])
        return [rows[part] for part in chunks(len(rows))]

    def onward(self, weights: Values) -> Values:
        """The mass that nodes × rows of `weights` carry to the next rows."""
        return (weights * self.continues).take(self._predecessor, axis=1)

    def following(self, values: Values, block: slice, ending: Values) -> Values:
        """For some rows: their next rows' `values`, or `ending` if they have none."""
        found = values.take(self.successor[block], axis=-1)
        np.copyto(found, ending, where=~self.continues[block])
        return found

    def moves(self, rows: slice, features: Floats) -> Floats:
        """For some rows: whether each terminated, then its next row's `features` (or zeros)."""
        following = features.T.take(self.successor[rows], axis=1) * self.continues[rows]
        return np.vstack([self.logs.terminated[self.design.order[rows]], following]).T

    def by_episode(self, values: Floats) -> Floats:
        """Sums along the last axis, from rows to episodes."""
        return self.logs.by_episode(values.take(self.design.position, axis=-1))
