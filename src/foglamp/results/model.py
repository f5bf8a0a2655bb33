"""What every estimator offers, once it can measure a policy."""

from abc import ABC, abstractmethod
from typing import Unpack

import numpy as np

from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy, require_policy
from foglamp.policies.rules import Logged
from foglamp.results.caveats import assumptions, notes
from foglamp.results.estimate import Estimate, check_level, report
from foglamp.results.ledger import Ledger, Totals, open_ledger
from foglamp.results.measurement import Measurement


class Model(ABC):
    """What `fit` returns."""

    logs: Logs

    @abstractmethod
    def measure(self, ledger: Ledger, *policies: AnyPolicy) -> tuple[list[Measurement], str | None]:
        """Measurements that can be subtracted, and why they are not identified, if so."""

    def evaluate(
        self, policy: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """The policy's expected reward and costs over an episode."""
        return self.estimates(open_ledger(self.logs, **totals), level, policy)[0][0]

    def compare(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """First minus second. Errors that the two share cancel."""
        return self.side_by_side(first, second, level=level, **totals)[2]

    def side_by_side(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> tuple[Estimate, ...]:
        """The estimates of the first, the second, and their difference."""
        return self.estimates(open_ledger(self.logs, **totals), level, first, second)[0]

    # Weights from too few rows can grow without bound over a long horizon; `report` says so.
    @np.errstate(over="ignore", invalid="ignore")
    def estimates(
        self, ledger: Ledger, level: float, *policies: AnyPolicy
    ) -> tuple[tuple[Estimate, ...], list[Measurement]]:
        """Of one policy, or of two and then their difference."""
        check_level(level)
        for policy in policies:
            require_policy(policy)
        measured, flaw = self.measure(ledger, *policies)
        subjects = [(policy,) for policy in policies]
        if len(policies) == 2:
            measured, subjects = [*measured, measured[0] - measured[1]], [*subjects, policies]  # type: ignore[list-item]
        estimates = tuple(
            report(
                measurement,
                ledger,
                level=level,
                episodes=self.logs.episodes,
                difference=len(subject) > 1,
                unidentified=None if all(isinstance(each, Logged) for each in subject) else flaw,
                notes=notes(self.logs, ledger),
                assumptions=assumptions(self.logs, ledger, subject),
            )
            for measurement, subject in zip(measured, subjects, strict=True)
        )
        return estimates, measured
