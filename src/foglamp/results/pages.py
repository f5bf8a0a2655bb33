"""The pages for an estimate, a ranking and an inspection."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from foglamp.report.figures import intervals
from foglamp.report.page import Page, Part, Section, Table
from foglamp.results import sections

if TYPE_CHECKING:
    from foglamp.results.diagnostics import Diagnostics
    from foglamp.results.estimate import Estimate
    from foglamp.results.inspection import Inspection
    from foglamp.results.ranking import Ranking

_UNIDENTIFIED = "These logs cannot tell what the policy would do. The notes say why."


def estimate(found: "Estimate", full: bool) -> Page:
    difference = found.evidence is not None and len(found.evidence.policies) > 1
    headline = f"{found.reward_name}: {found.reward}" if found.identified else "Not identified"
    lead = ["The first policy minus the second."] * difference + [*cautions(found)]
    values = Section(
        "Expected values", [Table(("", "estimate [interval]"), [*found.totals.items()])]
    )
    parts = [values, *(sections.details(found) if full else ()), *sections.trust(found, (), full)]
    status = "warning" if any(cautions(found)) else "plain"
    return Page(
        subject(found), headline, status, lead, parts + sections.provenance(found, {}) * full
    )


def ranking(found: "Ranking", full: bool) -> Page:
    (header, *rows), best = found.rows(), found.estimate
    values: list[Part] = [Table(header, rows)]
    if full:
        values += [
            intervals(name, {place.name: place.estimate.totals[name] for place in found.places})
            for name in best.totals
        ]
    lead = [
        f"It has the highest lower bound on {best.reward_name}. Costs play no part in the order.",
        f"The details and checks below are for {found.best.name}.",
        *cautions(best),
    ]
    parts = [Section("The ranking", values), *(sections.details(best) if full else ())]
    parts += sections.trust(best, found.notes, full) + sections.provenance(best, {}) * full
    return Page(subject(best), f"First: {found[0].name}", "plain", lead, parts)


def inspection(found: "Inspection", full: bool) -> Page:
    warned = _warned(found.diagnostics)
    parts = [
        sections.checks(found.diagnostics),
        sections.read_as("How the logs were read", found.summary),
    ]
    parts += [sections.assumed(found.assumptions), *[sections.settings(found.settings)] * full]
    headline = f"Warnings: {warned}" if warned else "No check found a fault"
    return Page(found.summary.facts[0], headline, "warning" if warned else "ok", [], parts)


def subject(found: "Estimate") -> str:
    source = f"From {found.evidence.model.logs.source}: " if found.evidence else ""
    return f"{source}{found.scope()}."


def cautions(found: "Estimate") -> Iterator[str]:
    if not found.identified:
        yield _UNIDENTIFIED
    if warned := _warned(found.diagnostics):
        yield f"Read these checks before relying on it: {warned}."


def _warned(diagnostics: "Diagnostics") -> str:
    return ", ".join(name for name, each in diagnostics.items() if each.status == "warning")
