"""What a policy would earn and risk, as users see it."""

import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foglamp.errors import FoglampError
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement

_FEWEST_EPISODES = 10
_IMPOSSIBLE = (
    "The estimate lies outside the range of possible values, so the model does not fit these logs,"
    " or they are too few for this horizon."
)
_CAUSES = {
    "uncovered": "the policy takes actions in situations where the logs rarely show them",
    "unreached": "the proxies and instruments are too weak to correct all of the confounding"
    " (instruments that are known at the first step often help)",
    "misfit": "two reasonable models of these logs disagree about this policy",
    "simulation": "a rule on the whole history has to be simulated, and that error grows with"
    " the horizon",
}


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        width = self.high - self.low
        digits = int(np.clip(2 - np.floor(np.log10(width)), 0, 12)) if width > 0 else 3
        return f"{self.value:,.{digits}f} [{self.low:,.{digits}f}, {self.high:,.{digits}f}]"


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate:
    """Expected totals over an episode, or the differences between two policies' totals."""

    reward: Interval
    costs: dict[str, Interval]
    termination: Interval | None
    """The chance that an episode ends before the horizon. None if no logged episode ended."""
    steps: Interval | None
    """The expected number of steps before termination, discounted like the reward."""
    identified: bool
    """False when the logs say nothing, so that every interval is the whole range."""
    reward_name: str
    horizon: int
    discount: float
    level: float
    episodes: int
    notes: tuple[str, ...]
    """Why an interval is wide, and what was done about missing cells."""
    assumptions: tuple[str, ...]
    """What the numbers rest on that no data can check."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def table(self) -> str:
        rows = {self.reward_name: self.reward, **self.costs}
        if self.termination:
            rows["chance of ending early"] = self.termination
        width = max(map(len, rows))
        return "\n".join(f"  {name:<{width}}  {interval}" for name, interval in rows.items())

    def scope(self) -> str:
        over = f"totals over {self.horizon} steps" if self.horizon > 1 else "one step"
        over += f", discounted by {self.discount:g}" if self.discount < 1 else ""
        return f"{over}; {100 * self.level:.4g}% intervals from {self.episodes:,} episodes"

    def remarks(self, *more: str) -> str:
        lines = [f"Note: {note}" for note in dict.fromkeys(more + self.notes)]
        lines += [f"Assumed: {each}" for each in self.assumptions]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)

    def __repr__(self) -> str:
        return f"Expected values ({self.scope()}):\n{self.table()}\n{self.remarks()}"


def check_level(level: float) -> None:
    if not 0.5 <= level < 1:
        raise FoglampError(f"level must be at least 0.5 and below 1, such as 0.95, not {level!r}.")


def report(
    measurement: Measurement,
    ledger: Ledger,
    *,
    level: float,
    episodes: int,
    difference: bool,
    unidentified: str | None,
    notes: tuple[str, ...],
    assumptions: tuple[str, ...],
) -> Estimate:
    """Intervals within the feasible range. With a reason it is `unidentified`, the whole range."""
    least, most = ledger.range
    span = most - least
    if difference:
        least, most = -span, span
    low, high = measurement.limits(level)
    low, high = low - measurement.unlogged * span, high + measurement.unlogged * span
    rounding = 1e-6 * (np.abs(least) + np.abs(most))
    if episodes < _FEWEST_EPISODES:
        unidentified = f"An interval needs at least {_FEWEST_EPISODES} episodes."
    elif not unidentified and not ((low <= most + rounding) & (high >= least - rounding)).all():
        unidentified = _IMPOSSIBLE

    value = np.nan_to_num(measurement.value).clip(least, most)
    if unidentified:
        low, high = least, most
        why = [f"The value is not identified, so each interval is the whole range. {unidentified}"]
    else:
        # Moving an estimate into the range must not shrink its interval against the range's edge.
        moved = value - measurement.value
        low, high = (
            (low + moved.clip(max=0)).clip(least, value),
            (high + moved.clip(0)).clip(value, most),
        )
        why = _why_wide(measurement, len(ledger.names), bool(high[0] - low[0] >= span[0] > 0))
    totals = [Interval(*each) for each in np.transpose([value, low, high]).tolist()]
    return Estimate(
        reward=totals[0],
        costs=dict(zip(ledger.names[1:], totals[1:], strict=False)),
        termination=totals[-1] if ledger.terminates else None,
        steps=totals[-2] if ledger.terminates else None,
        identified=not unidentified,
        reward_name=ledger.names[0],
        horizon=ledger.horizon,
        discount=ledger.discount,
        level=level,
        episodes=episodes,
        notes=(*why, *notes),
        assumptions=assumptions,
    )


def _why_wide(measurement: Measurement, outcomes: int, says_nothing: bool) -> list[str]:
    variances = {name: each[:outcomes] for name, each in measurement.variances.items()}
    causes = [
        why for name, why in _CAUSES.items() if (variances[name] > variances["sampling"]).any()
    ]
    if measurement.unlogged > 0.01:
        causes.append("the logs have no rows for one of the policy's actions at some step")
    if not causes and says_nothing:
        causes.append("too few of the logged episodes resemble the policy's")
    return [f"The intervals are wide because {cause}." for cause in causes]
