"""What every estimator offers, once it can measure a policy."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Unpack

import numpy as np

from foglamp import archive
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import Data
from foglamp.policies.playing import AnyPolicy, require_policy
from foglamp.results.caveats import assumptions, notes
from foglamp.results.course import Course, Moment
from foglamp.results.diagnostics import Diagnostic, giveaway
from foglamp.results.estimate import Estimate, check_level, report
from foglamp.results.evidence import Evidence
from foglamp.results.inspection import Inspection, inspect
from foglamp.results.ledger import Ledger, Totals, open_ledger
from foglamp.results.measurement import Measurement
from foglamp.results.questions import Question
from foglamp.results.ranking import Ranking, rank


class Model(ABC):
    """What `fit` returns."""

    logs: Logs

    @abstractmethod
    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        """Measurements that can be subtracted, and why they are not identified, if so."""

    @abstractmethod
    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]: ...

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """How it was fitted, for a report."""

    @property
    def saved(self) -> object:
        """What a file keeps of it. It holds no logged rows."""
        return None

    @property
    def data(self) -> Data:
        """All the logs. If they are in shards, `logs` is only the first."""
        return self.logs

    def save(self, path: str | PathLike[str]) -> None:
        """`load(path, logs)` reads it."""
        archive.write(path, "model", (self.saved, self.data.roles, self.data.digest()))

    def evaluate(
        self, policy: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """The policy's expected reward and costs over an episode."""
        return self.estimates(open_ledger(self.data, **totals), level, [policy])[0]

    def compare(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """First minus second. Errors that the two share cancel."""
        return self.side_by_side(first, second, level=level, **totals)[2]

    def side_by_side(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> tuple[Estimate, ...]:
        """The estimates of the first, the second, and their difference."""
        both = self.estimates(open_ledger(self.data, **totals), level, [first, second])
        return *both, self.difference(*both)

    def rank(
        self, policies: Mapping[str, AnyPolicy], *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Ranking:
        """Named policies and the logger's, by the lower bounds of their rewards."""
        return rank(self, policies, open_ledger(self.data, **totals), level)

    def inspect(self, **totals: Unpack[Totals]) -> Inspection:
        """How the logs were read, and the diagnostics that need no policy."""
        return inspect(self, totals)

    # Weights from too few rows can grow without bound over a long horizon; `report` says so.
    @np.errstate(over="ignore", invalid="ignore")
    def estimates(
        self, ledger: Ledger, level: float, policies: Sequence[AnyPolicy]
    ) -> list[Estimate]:
        check_level(level)
        for policy in policies:
            require_policy(policy)
        measured, flaw = self.measure(ledger, *policies)
        return [
            self._estimate(Evidence(self, ledger, (policy,), measurement, level, flaw))
            for policy, measurement in zip(policies, measured, strict=True)
        ]

    @np.errstate(over="ignore", invalid="ignore")
    def difference(self, first: Estimate, second: Estimate) -> Estimate:
        """Of two `estimates` that were made together."""
        assert first.evidence and second.evidence
        return self._estimate(first.evidence - second.evidence)

    def _estimate(self, evidence: Evidence) -> Estimate:
        ledger, policies = evidence.ledger, evidence.policies
        estimate = report(
            evidence.measured,
            ledger,
            level=evidence.level,
            episodes=self.data.episodes,
            difference=len(policies) > 1,
            unidentified=None if evidence.of_logger else evidence.flaw,
            notes=self.notes(ledger),
            assumptions=self.assumptions(ledger, policies),
        )
        evidence.identified = estimate.identified
        return replace(estimate, evidence=evidence)

    def knows_logger(self, ledger: Ledger) -> bool:
        """Whether the logs give the logger's own totals."""
        return ledger.horizon <= self.data.horizon or (self.logs.continuing and not ledger.flags)

    def notes(self, ledger: Ledger) -> tuple[str, ...]:
        return notes(self.data, ledger)

    def assumptions(self, ledger: Ledger, policies: tuple[AnyPolicy, ...]) -> tuple[str, ...]:
        return assumptions(self.data, ledger.horizon, policies)

    @np.errstate(over="ignore", invalid="ignore")
    def course(self, ledger: Ledger, policy: AnyPolicy) -> Course:
        return Course.of(self.moments(ledger, policy), self.logs, ledger)

    @cached_property
    def checks(self) -> dict[str, Diagnostic]:
        """The diagnostics that are the same for every policy."""
        return {**self.own_checks(), "giveaway": giveaway(self.logs)}

    def own_checks(self) -> dict[str, Diagnostic]:
        return {}

    def uncorrected(self, ledger: Ledger, policy: AnyPolicy) -> Measurement:
        """With no correction for hidden confounding."""
        return self.measure(ledger, policy)[0][0]
