"""What a policy would earn and risk, as users see it."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np

from foglamp.errors import FoglampError
from foglamp.interval import Interval
from foglamp.report.page import Page
from foglamp.report.reportable import Reportable
from foglamp.results import pages
from foglamp.results.course import Course
from foglamp.results.diagnostics import Diagnostics
from foglamp.results.distribution import Distribution
from foglamp.results.evidence import Evidence
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.tables import aligned, wrapped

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


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(Reportable):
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
    evidence: Evidence | None = field(default=None, compare=False)
    """The fit behind it. It is left out of a pickle or a deep copy."""

    @property
    def diagnostics(self) -> Diagnostics:
        return self.evidence.diagnostics if self.evidence else Diagnostics()

    @property
    def uncorrected(self) -> "Estimate | None":
        """The same totals if the proxies were taken for covariates. None without proxies."""
        if not self.evidence or (measured := self.evidence.uncorrected) is None:
            return None
        evidence = self.evidence
        found = report(
            measured,
            evidence.ledger,
            level=self.level,
            episodes=self.episodes,
            difference=len(evidence.policies) > 1,
            unidentified=None,
        )
        return replace(found, notes=(), assumptions=("Nothing hidden swayed the actions.",))

    @property
    def course(self) -> Course:
        """What to expect at each step."""
        return self._evidence().course

    def distribution(self, name: str | None = None, *, step: int | None = None) -> Distribution:
        """Of the episode's total of a cost or (by default) the reward, or of one `step`'s."""
        return self._evidence().distribution(self.reward_name if name is None else name, step)

    def chance(self, name: str, *, over: float) -> Interval:
        """The chance that some one step's cost, not the running total, is `over` a threshold."""
        return self._evidence().chance(name, over)

    def _evidence(self) -> Evidence:
        if self.evidence is None:
            raise FoglampError("This estimate has no episodes with it. Evaluate the policy again.")
        return self.evidence

    def to_dict(self, *, diagnostics: bool = True) -> dict[str, Any]:
        parts = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return plain(parts | ({"diagnostics": self.diagnostics} if diagnostics else {}))

    @property
    def totals(self) -> dict[str, Interval]:
        ending = {"chance of ending early": self.termination} if self.termination else {}
        return {self.reward_name: self.reward, **self.costs, **ending}

    def table(self) -> str:
        return aligned(self.totals.items())

    def scope(self) -> str:
        over = f"totals over {self.horizon} steps" if self.horizon > 1 else "one step"
        over += f", discounted by {self.discount:g}" if self.discount < 1 else ""
        return f"{over}; {100 * self.level:.4g}% intervals from {self.episodes:,} episodes"

    def remarks(self, *more: str) -> str:
        checks = ["Checks:", self.diagnostics.table(brief=True)] if self.diagnostics else []
        notes = [wrapped([f"Note: {note}"]) for note in dict.fromkeys(more + self.notes)]
        return "\n".join([*checks, *notes, assumed(self.assumptions)])

    def _page(self, *, full: bool) -> Page:
        return pages.estimate(self, full)

    def __repr__(self) -> str:
        return f"Expected values ({self.scope()}):\n{self.table()}\n{self.remarks()}"


def assumed(assumptions: tuple[str, ...]) -> str:
    return "Assumed, and beyond any test:\n" + wrapped((f"- {each}" for each in assumptions), "  ")


def plain(value: Any) -> Any:
    """Ready for JSON."""
    if is_dataclass(value):
        return plain(vars(value))
    return {key: plain(each) for key, each in value.items()} if isinstance(value, dict) else value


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
    notes: tuple[str, ...] = (),
    assumptions: tuple[str, ...] = (),
) -> Estimate:
    """Intervals within the feasible range. With a reason it is `unidentified`, the whole range."""
    least, most = ledger.range
    span = most - least
    if difference:
        least, most = -span, span
    low, high = measurement.limits(level)
    low = low - measurement.unlogged * span
    high = high + measurement.unlogged * span
    rounding = 1e-6 * (np.abs(least) + np.abs(most))
    if episodes < _FEWEST_EPISODES:
        unidentified = (
            f"An interval needs at least {_FEWEST_EPISODES} episodes. If logs are one long record,"
            " name their time column and no episode."
        )
    elif not unidentified and not ((low <= most + rounding) & (high >= least - rounding)).all():
        unidentified = _IMPOSSIBLE

    value, low, high = measurement.within(least, most, level)
    if unidentified:
        low, high = least, most
        why = [f"The value is not identified, so each interval is the whole range. {unidentified}"]
    else:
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
