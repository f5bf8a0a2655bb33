"""Episodes that a policy really played, which need no model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.results.caveats import guesses
from foglamp.results.course import Moment
from foglamp.results.ledger import Ledger
from foglamp.results.logged import moment_of
from foglamp.results.measurement import Measurement
from foglamp.results.model import Model
from foglamp.results.questions import Question, with_flags

ASSUMED = ("The environment stays as it was in these episodes.",)


@dataclass(frozen=True, eq=False)
class Played(Model):
    """Every episode ran to its end. The only policy to ask about is the logged one."""

    logs: Logs

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": "none: the episodes were played"}

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        return [with_flags(asked, self._measure) for _ in policies], None

    def _measure(self, asked: Ledger | Question) -> Measurement:
        logs, count = self.logs, self.logs.episodes
        if isinstance(asked, Ledger):
            return self._totals(asked)
        group = asked.groups(count)
        return asked.among(asked.in_logs(logs), np.ones(count), group, group.max() + 1)

    def _totals(self, ledger: Ledger) -> Measurement:
        """One bad step often brings many, so a cost's upper bound allows for a rare episode at its
        worst throughout. Other bounds allow for one more like the most extreme that was seen."""
        logs, count = self.logs, self.logs.episodes
        accrued = ledger.accrued(logs, np.arange(len(logs))) * ledger.discounts[logs.step]
        for row in np.flatnonzero(logs.terminated & (logs.step < ledger.horizon - 1)):
            accrued[:, row] += ledger.on_termination(logs.step[row])
        totals = logs.by_episode(accrued)
        value = totals.mean(axis=1)
        top = np.append(totals[0].max(), ledger.range[1][1:])
        return Measurement(
            value=value,
            influence=(totals - value[:, None]) / np.sqrt(count * max(count - 1, 1)),
            above=(top - value) / count,
            below=(value - totals.min(axis=1)) / count,
        )

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        for step in range(ledger.horizon):
            rows = np.flatnonzero(self.logs.step == step)
            yield moment_of(self.logs, rows, np.full(len(rows), 1 / self.logs.episodes))

    def notes(self, ledger: Ledger) -> tuple[str, ...]:
        return guesses(ledger)

    def assumptions(self, ledger: Ledger, policies: tuple[AnyPolicy, ...]) -> tuple[str, ...]:
        return ASSUMED
