"""Which rows each step's bridges are fitted on: all, a window of steps, or the step's own."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.bridge.coverage import Coverage
from foglamp.bridge.design import Design
from foglamp.bridge.stage_two import Bridge, fit_bridge
from foglamp.kernels.moments import Moments
from foglamp.logs.episodes import Logs

_FEWEST_ROWS = 10
"""For each action, on average. A late step with fewer borrows the rows of earlier ones."""
_MOST_NUMBERS = 2**24
"""Windows × actions × the design's width². Past this, neighbouring steps share a window."""


@dataclass(frozen=True, kw_only=True)
class Period:
    """Each action's reward-emission and dynamic-emission bridges, on the rows of some steps."""

    steps: range
    rewards: list[Bridge]
    dynamics: list[Bridge]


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
        return self.logs.outcomes.T.take(self.design.order, axis=1)

    @cached_property
    def continues(self) -> Bools:
        return (self.logs.has_next & ~self.logs.terminated)[self.design.order]

    @cached_property
    def successor(self) -> Ints:
        """Each row's next. Meaningless unless the row `continues`."""
        return np.roll(self.design.position, -1)[self.design.order]

    @cached_property
    def start(self) -> Floats:
        """The chance that an episode starts at each row."""
        weight = self.logs.weight * (self.logs.continuing | (self.logs.step == 0))
        return weight[self.design.order] / weight.sum()

    def onward(self, weights: Floats) -> Floats:
        """The mass that nodes × rows of `weights` carry to the next rows."""
        mass = np.zeros_like(weights)
        mass[:, self.successor] = weights * self.continues
        return mass

    def moves(self, rows: slice, features: Floats) -> Floats:
        """For some rows: whether each terminated, then its next row's `features` (or zeros)."""
        following = features.T.take(self.successor[rows], axis=1) * self.continues[rows]
        return np.vstack([self.logs.terminated[self.design.order[rows]], following]).T

    def by_episode(self, values: Floats) -> Floats:
        """Sums along the last axis, from rows to episodes."""
        return self.logs.by_episode(values.take(self.design.position, axis=-1))


def fit_periods(logs: Logs, design: Design, followed: Floats, width: int) -> list[Period]:
    """Each step's bridges come from the `width` steps around it."""
    horizon, actions = logs.horizon, len(logs.actions)
    sizes = np.bincount(logs.action.astype(int) * horizon + logs.step, minlength=actions * horizon)
    edges = np.append(0, sizes.cumsum())
    rows_before = np.append(0, np.bincount(logs.step, logs.weight > 0).cumsum())
    weight, size = logs.weight[design.order], horizon * actions * design.layout.width**2
    stride = horizon if width >= horizon else min(size // _MOST_NUMBERS + 1, horizon)
    width = max(width, stride)

    def window(step: int) -> range:
        step = step // stride * stride + stride // 2
        first = int(np.clip(step - width // 2, 0, horizon - width))
        stop = first + width
        while first and rows_before[stop] - rows_before[first] < _FEWEST_ROWS * actions:
            first -= 1
        return range(first, stop)

    def bridges(weight: Floats, last: int) -> list[list[Bridge]]:
        """For each window and action, on the rows of steps before `last`."""

        def moments(start: int, stop: int) -> Moments:
            rows = slice(edges[start], edges[stop])
            return Moments.of(design.matrix[rows], weight[rows])

        of_step = cache(lambda at: moments(at, at + 1))

        def fit(start: int, stop: int) -> Bridge:
            by_step = map(of_step, range(start, stop))
            summed = moments(start, stop) if stride > 1 else sum(by_step, moments(0, 0))
            return fit_bridge(design, slice(edges[start], edges[stop]), weight, summed)

        firsts = range(0, actions * horizon, horizon)
        fitted = {
            steps: [fit(first + steps.start, first + min(steps.stop, last)) for first in firsts]
            for steps in set(windows)
        }
        return [fitted[steps] for steps in windows]

    windows = [window(step) for step in range(horizon if width < horizon else 1)]
    parts = zip(
        windows, bridges(weight, horizon), bridges(weight * followed, horizon - 1), strict=True
    )
    return [Period(steps=steps, rewards=r, dynamics=d) for steps, r, d in parts]
