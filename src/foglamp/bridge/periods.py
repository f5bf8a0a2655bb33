"""Which rows each step's bridges are fitted on: all, a window of steps, or the step's own."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.design import Design
from foglamp.bridge.stage_two import Bridge, fit_bridge
from foglamp.kernels.moments import Moments
from foglamp.logs.episodes import Logs

_FEWEST_ROWS = 10
"""For each action, on average. A late step with fewer borrows the rows of earlier ones."""
_MOST_NUMBERS = 2**24
"""Windows × actions × the design's width². Past this, neighbouring steps share a window."""


@dataclass(frozen=True, eq=False)
class _Rows:
    """The design's rows under some weights, up to the step before `last`."""

    design: Design
    weight: Floats
    horizon: int
    last: int
    by_step: bool
    """Whether windows overlap, so that each step's moments are worth keeping."""
    kept: dict[int, Moments] = field(default_factory=dict)

    def bridges(self, steps: range) -> list[Bridge]:
        """One for each action."""
        firsts = range(0, len(self.design.edges) - 1, self.horizon)
        stop = min(steps.stop, self.last)
        return [self._bridge(first + steps.start, first + stop) for first in firsts]

    def _bridge(self, start: int, stop: int) -> Bridge:
        if self.by_step:
            missing = (at for at in range(start, stop) if at not in self.kept)
            self.kept.update({at: self._moments(at, at + 1) for at in missing})
            moments = sum((self.kept[at] for at in range(start, stop)), self._moments(0, 0))
        else:
            moments = self._moments(start, stop)
        return fit_bridge(self.design, self._block(start, stop), self.weight, moments)

    def _block(self, start: int, stop: int) -> slice:
        return slice(self.design.edges[start], self.design.edges[stop])

    def _moments(self, start: int, stop: int) -> Moments:
        block = self._block(start, stop)
        return Moments.of(self.design.matrix[block], self.weight[block])


class Period:
    """Each action's reward-emission and dynamic-emission bridges, on the rows of some steps.

    They are fitted when first needed, since a window that is only tested needs few of them.
    """

    def __init__(self, steps: range, every: _Rows, followed: _Rows) -> None:
        self.steps, self._every, self._followed = steps, every, followed

    @cached_property
    def rewards(self) -> list[Bridge]:
        return self._every.bridges(self.steps)

    @cached_property
    def dynamics(self) -> list[Bridge]:
        same_rows = self.steps.stop <= self._followed.last
        same_weights = self._followed.weight is self._every.weight
        return self.rewards if same_rows and same_weights else self._followed.bridges(self.steps)


def fit_periods(logs: Logs, design: Design, followed: Floats, width: int) -> list[Period]:
    """Each step's bridges come from the `width` steps around it."""
    horizon, actions = logs.horizon, len(logs.actions)
    rows_before = np.append(0, np.bincount(logs.step, logs.weight > 0).cumsum())
    size = horizon * actions * design.layout.width**2
    stride = horizon if width >= horizon else min(size // _MOST_NUMBERS + 1, horizon)
    width = max(width, stride)

    def window(step: int) -> range:
        step = step // stride * stride + stride // 2
        first = int(np.clip(step - width // 2, 0, horizon - width))
        stop = first + width
        while first and rows_before[stop] - rows_before[first] < _FEWEST_ROWS * actions:
            first -= 1
        return range(first, stop)

    every = _Rows(design, logs.weight[design.order], horizon, horizon, by_step=stride == 1 < width)
    # Unless some episodes were cut short, the two kinds of bridge share their weights and moments.
    moving = replace(every, last=horizon - 1)
    if ((followed != 1) & (logs.step < horizon - 1)[design.order]).any():
        moving = replace(moving, weight=every.weight * followed, kept={})
    windows = [window(step) for step in range(horizon if width < horizon else 1)]
    periods = {steps: Period(steps, every, moving) for steps in windows}
    return [periods[steps] for steps in windows]
