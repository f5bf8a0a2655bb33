"""A look at the logs before any policy is named."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.logs.summary import Summary, summarise
from foglamp.policies.rules import always
from foglamp.report.page import Page
from foglamp.report.reportable import Reportable
from foglamp.results import pages
from foglamp.results.caveats import assumptions
from foglamp.results.diagnostics import Diagnostic, Diagnostics, overlap
from foglamp.results.estimate import assumed, plain
from foglamp.results.ledger import Totals, check_totals, open_ledger
from foglamp.results.tables import aligned

if TYPE_CHECKING:
    from foglamp.results.model import Model

_MOST_ACTIONS = 8
"""Overlap is checked for the rarest."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Reportable):
    summary: Summary
    diagnostics: Diagnostics
    assumptions: tuple[str, ...]
    settings: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return plain(self)

    def _page(self, *, full: bool) -> Page:
        return pages.inspection(self, full)

    def __repr__(self) -> str:
        parts = [read_as(self.summary), "Checks:", self.diagnostics, assumed(self.assumptions)]
        return "\n".join(map(str, parts))


def read_as(summary: Summary) -> str:
    return "\n".join([*summary.facts, aligned(summary.columns)])


def inspect(model: "Model", totals: Totals) -> Inspection:
    check_totals(totals)
    logs = model.data
    return Inspection(
        summary=summarise(logs),
        diagnostics=Diagnostics(model.checks | _of_constant_policies(model, totals)),
        assumptions=assumptions(logs, logs.horizon, ()),
        settings=model.settings,
    )


def _of_constant_policies(model: "Model", totals: Totals) -> dict[str, Diagnostic]:
    logs = model.logs
    if len(logs.actions) < 2 or logs.roles.reward is None:
        skipped = Diagnostic.skipped("It depends on the policy, and comes with each estimate.")
        return {"overlap": skipped, "correction": skipped}
    horizon = totals.get("horizon") or (1 if logs.continuing else None)
    ledger = open_ledger(model.data, **totals | {"horizon": horizon})
    by_rarity = [logs.actions[i] for i in np.argsort(np.bincount(logs.action), kind="stable")]
    courses = {f"always {a!r}": model.course(ledger, always(a)) for a in by_rarity[:_MOST_ACTIONS]}
    first, second = by_rarity[-2:]
    gap = model.difference(*model.estimates(ledger, 0.95, [always(first), always(second)]))
    assert gap.evidence
    return {
        "overlap": overlap(courses),
        "correction": gap.evidence.correction(f"the gap between always {first!r} and {second!r}"),
    }
