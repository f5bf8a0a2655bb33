"""The distribution of an episode's total, or of one step's reward or cost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import require_number, require_share
from foglamp.interval import Interval
from foglamp.report import figures
from foglamp.report.page import Plot
from foglamp.results.measurement import Measurement
from foglamp.results.tables import aligned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Distribution:
    """Each interval holds on its own at `level`, not all of them together."""

    name: str
    step: int | None
    """None for the episode's total."""
    knots: Floats
    """Rising values, between which the chance of being over one is taken to be linear."""
    smooth: bool
    """Whether the intervals may count on that too."""
    hair: float
    """Knots stand this far under their values, so that rounding cannot change a value's side."""
    over: Measurement
    """Of the chance of being over each knot."""
    step_range: float
    """Of one step's outcome."""
    is_cost: bool
    identified: bool
    level: float

    @cached_property
    def curve(self) -> Floats:
        """(value, low, high) × knots: the chance of being over each, which cannot rise."""
        zeros = np.zeros(len(self.knots))
        value, low, high = self.over.within(zeros, zeros + 1, self.level)
        if not self.identified:
            low, high = zeros, zeros + 1
        falling = np.minimum.accumulate([value, low], axis=1)
        rising = np.maximum.accumulate([value[::-1], high[::-1]], axis=1)[:, ::-1]
        return np.array([(falling[0] + rising[0]) / 2, falling[1], rising[1]])

    def chance_over(self, threshold: float) -> Interval:
        require_number("threshold", threshold)
        before, after = self.knots.searchsorted(threshold, "right") - np.array([1, 0])
        ends = [threshold] * 2
        if not self.smooth and 0 < after < len(self.knots):
            at_knot = threshold - self.knots[before] < 4 * self.hair
            ends = [self.knots[before if at_knot else after], self.knots[before]]
        found = map(np.interp, [threshold, *ends], [self.knots] * 3, self.curve, (1, None, 1))
        value, low, high = map(float, found)
        return Interval(value, min(low, value), max(high, value))

    def quantile(self, share: float) -> Interval:
        """The value that this share of episodes stays at or under."""
        require_share("share", share)
        found = np.array([np.interp(share, 1 - each, self.knots) for each in self.curve])
        if not self.smooth:
            found[1] = self.knots[self.knots.searchsorted(found[1], "right") - 1]
            found[2] = self.knots[self.knots.searchsorted(found[2])]
        return self._rounded(*found.tolist())

    def cvar(self, share: float = 0.05) -> Interval:
        """The mean over the worst `share` of episodes: the highest costs, or the lowest rewards."""
        require_share("share", share)
        least, most = self.knots[[0]], self.knots[[-1]]
        edge = self.quantile(1 - share if self.is_cost else share).value
        worst = self.quantile(0.999 if self.is_cost else 0.001).value
        sign = 1 if self.is_cost else -1
        weights = _trapezoids(self.knots, edge, sign * np.inf) / share
        # The quantile's own error cancels to first order (Rockafellar and Uryasev's formula).
        value = edge + weights @ (self.curve[0] - (not self.is_cost))
        # One more episode may be a bad step worse than any that is expected.
        rare = self.over.mixed(
            _trapezoids(self.knots, edge, worst + sign * self.step_range)[None] / share
        )
        tail = self.over.mixed(weights[None])
        tail = replace(tail, value=np.array([value]), above=rare.above, below=rare.below)
        value, low, high = tail.within(least, most, self.level)[:, 0].tolist()
        if not self.identified:
            low, high = least.item(), most.item()
        return self._rounded(value, low, high)

    def _rounded(self, *values: float) -> Interval:
        digits = int(-np.log10(self.hair)) - 1
        return Interval(*(round(each, digits) + 0.0 for each in values))

    def summary(self) -> dict[str, Interval]:
        rows = {f"{share:.0%} quantile": self.quantile(share) for share in _SHOWN}
        return rows | {"mean of the worst 5%": self.cvar()}

    @property
    def title(self) -> str:
        return f"Total {self.name}" if self.step is None else f"{self.name} at step {self.step}"

    def to_dict(self) -> dict[str, Any]:
        return {name: vars(interval) for name, interval in self.summary().items()}

    def plot(self) -> Plot:
        ends = (self.quantile(share).value for share in (0.005, 0.995))
        return figures.distribution(self.title, self.name, self.knots, self.curve, *ends)

    def figure(self) -> "Figure":
        return self.plot().figure

    def __repr__(self) -> str:
        flaw = "" if self.identified else " (not identified)"
        return f"{self.title}{flaw}:\n{aligned(self.summary().items())}"


def _trapezoids(knots: Floats, *ends: float) -> Floats:
    """Each knot's weight in an integral between two ends."""
    gaps = np.diff(knots.clip(min(ends), max(ends)))
    return (np.append(gaps, 0) + np.append(0, gaps)) / 2
