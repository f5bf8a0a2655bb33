"""The page for each kind of result. Unless `full`, it is brief and has no plots, for a notebook."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from foglamp.policies.rules import Logged
from foglamp.report import sections
from foglamp.report.page import Page, Part, Section, Table, Verbatim

if TYPE_CHECKING:
    from foglamp.learning.frontier import Frontier
    from foglamp.learning.result import Result
    from foglamp.results.diagnostics import Diagnostics
    from foglamp.results.estimate import Estimate
    from foglamp.results.inspection import Inspection
    from foglamp.results.ranking import Ranking

_VERDICTS = {
    "met": "Episodes that the search never saw show every budget to be kept.",
    "not met": "Episodes that the search never saw show a budget to be broken. Do not use it.",
    "unknown": "This policy is not shown to keep every budget. Do not rely on it to.",
    None: "No budgets were set, so nothing is claimed about safety.",
}
_UNIDENTIFIED = "These logs cannot tell what the policy would do. The notes say why."


def estimate(found: "Estimate", full: bool) -> Page:
    difference = found.evidence is not None and len(found.evidence.policies) > 1
    headline = f"{found.reward_name}: {found.reward}" if found.identified else "Not identified"
    lead = ["The first policy minus the second."] * difference + [*_cautions(found)]
    values = Section(
        "Expected values", [Table(("", "estimate [interval]"), [*found.totals.items()])]
    )
    parts = [values, *(sections.details(found) if full else ()), *sections.trust(found, (), full)]
    status = "warning" if any(_cautions(found)) else "plain"
    return Page(
        _subject(found), headline, status, lead, parts + sections.provenance(found, {}) * full
    )


def result(learned: "Result", full: bool) -> Page:
    found = learned.estimate
    lead = [_VERDICTS[learned.verdict]]
    lead += [
        f"Budget ({learned.limit(name)}): {verdict}." for name, verdict in learned.verdicts.items()
    ]
    lead += [f"Hard limit: {words}." for words in learned.hard_limits]
    parts = [
        Section("Values against budgets", [*_values(learned, full)]),
        Section("The rule", [*_rule(learned)]),
    ]
    if full:
        parts += [*sections.details(found), Section("Training", [*_training(learned)])]
        if learned.tradable and found.identified:
            parts.append(_frontier(learned.frontier(), full))
    parts += (
        sections.trust(found, learned.notes, full)
        + sections.provenance(found, learned.settings) * full
    )
    headline = f"Verdict: {learned.verdict}" if learned.verdict else "A learned policy"
    return Page(
        _subject(found), headline, learned.verdict or "plain", [*lead, *_cautions(found)], parts
    )


def _values(learned: "Result", full: bool) -> Iterator[Part]:
    found, gain = learned.estimate, learned.improvement
    costs = {learned.limited(name): name for name in learned.budgets}
    header = [
        "",
        "estimate [interval]",
        *["budget", "verdict"] * bool(costs),
        *["minus as logged"] * bool(gain),
    ]
    rows = []
    for name, interval in found.totals.items():
        cost = costs.get(name)
        limit = [f"{learned.budgets[cost]:g}", learned.verdicts[cost]] if cost else ["", ""]
        rows.append([name, interval, *limit * bool(costs), *([gain.totals[name]] if gain else [])])
    yield Table(header, rows)
    if full and (evidence := found.evidence):
        from foglamp.report.figures import intervals

        logger = evidence.model.estimates(evidence.ledger, found.level, [Logged()] * bool(gain))
        for name, interval in found.totals.items():
            bars = {"policy": interval} | ({"as logged": logger[0].totals[name]} if gain else {})
            yield intervals(name, bars, learned.budgets.get(costs.get(name, "")))


def _rule(learned: "Result") -> Iterator[Part]:
    if full := getattr(learned, "full", None):
        yield Verbatim(repr(learned.policy))
        verdict = f" Its verdict is {full.verdict!r}." if full.verdict else ""
        yield f"The full policy is not limited to a tree, and can remember.{verdict}"
        gaps = getattr(learned, "given_up").totals  # noqa: B009  (Only a TreeResult has it.)
        rows = [(name, full.estimate.totals[name], gap) for name, gap in gaps.items()]
        yield Table(("", "the full policy", "minus the tree"), rows)


def _training(learned: "Result") -> Iterator[Part]:
    if curve := getattr(learned, "curve", None):
        from foglamp.report.figures import learning

        yield "Training explores, so its episodes do worse than the final policy. Some stop early."
        for name in learned.policy.roles.outcomes if len(curve["steps"]) else ():
            budget = None if name in learned.chances else learned.budgets.get(name)
            yield learning(name, curve["steps"], curve[name], budget)


def frontier(found: "Frontier", full: bool) -> Page:
    parts = [_frontier(found, full), *sections.trust(found.estimate, (), False)]
    parts += sections.provenance(found.estimate, found[-1].settings) * full
    return Page(
        _subject(found.estimate),
        f"Budgets on {found.cost}",
        "plain",
        [*_cautions(found.estimate)],
        parts,
    )


def _frontier(found: "Frontier", full: bool) -> Section:
    header, *rows = found.rows()
    said = "Each budget has its own policy. The intervals are widened so that all verdicts hold."
    parts: list[Part] = [said, Table(header, rows)]
    if full:
        from foglamp.report import figures

        points = [
            (r.budgets[found.cost], r.estimate.reward, r.verdict == "met") for r in found.results
        ]
        reward = found.estimate.reward_name
        parts.append(
            figures.frontier(
                f"{reward} by budget", f"budget on {header[1]}", reward, *zip(*points, strict=True)
            )
        )
    return Section("What each budget buys", parts)


def ranking(found: "Ranking", full: bool) -> Page:
    (header, *rows), best = found.rows(), found.estimate
    values: list[Part] = [Table(header, rows)]
    if full:
        from foglamp.report.figures import intervals

        values += [
            intervals(name, {place.name: place.estimate.totals[name] for place in found.places})
            for name in best.totals
        ]
    lead = [
        f"It has the highest lower bound on {best.reward_name}. Costs play no part in the order.",
        f"The details and checks below are for {found.best.name}.",
        *_cautions(best),
    ]
    parts = [Section("The ranking", values), *(sections.details(best) if full else ())]
    parts += sections.trust(best, found.notes, full) + sections.provenance(best, {}) * full
    return Page(_subject(best), f"First: {found[0].name}", "plain", lead, parts)


def inspection(found: "Inspection", full: bool) -> Page:
    warned = _warned(found.diagnostics)
    parts = [
        sections.checks(found.diagnostics),
        sections.read_as("How the logs were read", found.summary),
    ]
    parts += [sections.assumed(found.assumptions), *[sections.settings(found.settings)] * full]
    headline = f"Warnings: {warned}" if warned else "No check found a fault"
    return Page(found.summary.facts[0], headline, "warning" if warned else "ok", [], parts)


def _subject(found: "Estimate") -> str:
    source = f"From {found.evidence.model.logs.source}: " if found.evidence else ""
    return f"{source}{found.scope()}."


def _cautions(found: "Estimate") -> Iterator[str]:
    if not found.identified:
        yield _UNIDENTIFIED
    if warned := _warned(found.diagnostics):
        yield f"Read these checks before relying on it: {warned}."


def _warned(diagnostics: "Diagnostics") -> str:
    return ", ".join(name for name, each in diagnostics.items() if each.status == "warning")
