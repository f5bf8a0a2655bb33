"""Several policies, in the order of what they can be trusted to earn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foglamp.errors import FoglampError
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import Logged
from foglamp.report.page import Page
from foglamp.report.reportable import Reportable
from foglamp.results import pages
from foglamp.results.budgets import joint_level
from foglamp.results.estimate import Estimate, check_level
from foglamp.results.ledger import Ledger
from foglamp.results.tables import aligned

if TYPE_CHECKING:
    from foglamp.results.model import Model

_LOGGER = "logged"


@dataclass(frozen=True, kw_only=True)
class Ranked:
    name: str
    estimate: Estimate
    improvement: Estimate | None
    """Its totals minus the logger's. None for the logger, and for a horizon past the logs'."""
    behind: Estimate | None
    """Its totals minus the leader's. None for the leader."""


@dataclass(frozen=True, repr=False)
class Ranking(Reportable):
    """The intervals are widened so that all their lower ends hold together, the leader's too."""

    places: tuple[Ranked, ...]

    def __getitem__(self, place: int) -> Ranked:
        return self.places[place]

    def __len__(self) -> int:
        return len(self.places)

    @property
    def estimate(self) -> Estimate:
        return self.best.estimate

    @property
    def best(self) -> Ranked:
        """Besides the logger."""
        others = (
            p for p in self.places if not (p.estimate.evidence and p.estimate.evidence.of_logger)
        )
        return next(others, self.places[0])

    def rows(self) -> list[list[Any]]:
        reward = self.estimate.reward_name
        header = ["policy", *self.estimate.totals, f"{reward} minus logged", "minus the leader"]
        return [header] + [
            [place.name, *place.estimate.totals.values()]
            + [each.reward if each else "" for each in (place.improvement, place.behind)]
            for place in self.places
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        """Those that hold for some policies and not for others."""
        shared = self.estimate.notes
        return tuple(
            f"For {place.name}: {note}"
            for place in self.places
            for note in place.estimate.notes
            if note not in shared
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "ranking": [
                {"name": place.name, "estimate": place.estimate.to_dict()}
                | {
                    key: each.to_dict(diagnostics=False) if each else None
                    for key, each in (("improvement", place.improvement), ("behind", place.behind))
                }
                for place in self.places
            ]
        }

    def _page(self, *, full: bool) -> Page:
        return pages.ranking(self, full)

    def __repr__(self) -> str:
        title = f"By the lower bound of {self.estimate.reward_name} ({self.estimate.scope()}):"
        return "\n".join([title, aligned(self.rows()), self.estimate.remarks(*self.notes)])


def rank(
    model: "Model", policies: Mapping[str, AnyPolicy], ledger: Ledger, level: float
) -> Ranking:
    if not (isinstance(policies, Mapping) and policies):
        raise FoglampError('rank takes policies by name, as in {"treat": always("treat")}.')
    check_level(level)
    named = {str(name): policy for name, policy in policies.items()}
    if not isinstance(named.get(_LOGGER, Logged()), Logged):
        raise FoglampError(f"{_LOGGER!r} names the logging policy. Give yours another name.")
    logger = next((name for name, each in named.items() if isinstance(each, Logged)), _LOGGER)
    if model.knows_logger(ledger):
        named[logger] = Logged()
    found = model.estimates(ledger, joint_level(level, len(named)), [*named.values()])
    estimates = dict(sorted(zip(named, found, strict=True), key=lambda each: -each[1].reward.low))

    def minus(name: str, other: str) -> Estimate | None:
        differs = name != other and other in estimates
        return model.difference(estimates[name], estimates[other]) if differs else None

    leader = next(iter(estimates))
    return Ranking(
        tuple(
            Ranked(
                name=name,
                estimate=each,
                improvement=minus(name, logger),
                behind=minus(name, leader),
            )
            for name, each in estimates.items()
        )
    )
