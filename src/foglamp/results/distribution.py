"""The distribution of an episode's total, or of one step's reward or cost."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import FoglampError, require_count, require_number, require_share
from foglamp.logs.episodes import Logs
from foglamp.results.interval import Interval
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.questions import Question
from foglamp.results.tables import aligned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LEVELS = 40
_TAILS = np.array([0.001, 0.003, 0.01, 0.025])
_SHARES = np.r_[0, _TAILS, np.linspace(0.05, 0.95, 25), 1 - _TAILS[::-1], 1]
_MOST_MULTIPLES = 255
_TOTAL_THRESHOLDS = 1024
_SHOWN = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Distribution:
    """Each interval holds on its own at `level`, not all of them together."""

    name: str
    step: int | None
    """None for the episode's total."""
    knots: Floats
    """Rising values, between which the chance of being over one is taken to be linear."""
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
        under = (1, None, 1)
        return Interval(
            *map(float, map(partial(np.interp, threshold, self.knots), self.curve, under))
        )

    def quantile(self, share: float) -> Interval:
        """The value that this share of episodes stays at or under."""
        require_share("share", share)
        digits = 7 - int(np.log10(np.ptp(self.knots)))
        found = (np.interp(share, 1 - each, self.knots) for each in self.curve)
        return Interval(*(round(float(each), digits) + 0.0 for each in found))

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
        return Interval(value, *((low, high) if self.identified else (least.item(), most.item())))

    def summary(self) -> dict[str, Interval]:
        rows = {f"{share:.0%} quantile": self.quantile(share) for share in _SHOWN}
        return rows | {"mean of the worst 5%": self.cvar()}

    @property
    def title(self) -> str:
        return f"Total {self.name}" if self.step is None else f"{self.name} at step {self.step}"

    def to_dict(self) -> dict[str, Any]:
        return {name: vars(interval) for name, interval in self.summary().items()}

    def figure(self) -> "Figure":
        from foglamp.report.figures import distribution

        return distribution(self).figure

    def __repr__(self) -> str:
        flaw = "" if self.identified else " (not identified)"
        return f"{self.title}{flaw}:\n{aligned(self.summary().items())}"


def ask(logs: Logs, ledger: Ledger, name: str, step: int | None) -> tuple[Question, Floats, Ints]:
    """What to measure. Then the knots, and for each, which of the thresholds stands for it."""
    outcome = ledger.index(name)
    seen = np.append(logs.outcomes[:, outcome], [ledger.afterward[outcome]] * ledger.terminates)
    levels = np.unique(seen)
    if step is not None:
        require_count("step", step, 0)
        if step >= ledger.horizon:
            raise FoglampError(f"Steps count from 0 to {ledger.horizon - 1}, so not {step}.")
        ledger = replace(ledger, horizon=step + 1)
    question = Question(about="last", ledger=ledger, outcome=outcome, thresholds=levels)
    if step is None and ledger.horizon > 1:
        least, most = (end[outcome] for end in ledger.range)
        spacing = _spacing(levels, most - least) if ledger.discount == 1 else 0.0
        question = replace(question, about="total", spacing=spacing)
        if not spacing:
            knots = np.linspace(least - _hair(levels), most + _hair(levels), _TOTAL_THRESHOLDS)
            return replace(question, thresholds=knots), knots, np.arange(len(knots))
        levels = spacing * np.arange(np.floor(least / spacing + 1e-9), most / spacing + 1 - 1e-9)
    elif len(levels) > _MOST_LEVELS:
        # A value that many rows share gets a knot on either side, so that it stays a jump.
        values, count = np.unique(np.quantile(seen, _SHARES, method="lower"), return_counts=True)
        jumps = (count > 1) | (values == values[0]) | (values == 0)
        knots = np.union1d(values, values[jumps] - _hair(levels))
        return replace(question, thresholds=knots), knots, np.arange(len(knots))
    reach = question.spacing / 2 or 1
    between = np.r_[levels[0] - reach, (levels[1:] + levels[:-1]) / 2, levels[-1] + reach]
    knots = np.column_stack([levels - _hair(levels), levels]).ravel()
    return replace(question, thresholds=between), knots, (np.arange(len(knots)) + 1) // 2


def _trapezoids(knots: Floats, *ends: float) -> Floats:
    """Each knot's weight in an integral between two ends."""
    gaps = np.diff(knots.clip(min(ends), max(ends)))
    return (np.append(gaps, 0) + np.append(0, gaps)) / 2


def _hair(levels: Floats) -> float:
    return 1e-9 * float(np.ptp(levels)) + 1e-13 * float(np.abs(levels).max()) or 1e-9


def _spacing(levels: Floats, span: float) -> float:
    """What every level is a multiple of, if a total can take few enough values. Else 0."""
    gap = np.diff(np.union1d(levels, [0])).min(initial=span or 1)
    for spacing in gap / np.arange(1, 11):
        multiples = levels / spacing
        if span / spacing <= _MOST_MULTIPLES and np.allclose(multiples, multiples.round(), 0, 1e-6):
            return float(spacing)
    return 0.0
