"""The pages for what was learned."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from foglamp.policies.rules import Logged
from foglamp.report import figures
from foglamp.report.page import Page, Part, Section, Table, Verbatim
from foglamp.results import sections
from foglamp.results.pages import cautions, subject

if TYPE_CHECKING:
    from foglamp.learning.frontier import Frontier
    from foglamp.learning.online.result import TrainingResult
    from foglamp.learning.result import Result, TreeResult

_VERDICTS = {
    "met": "Episodes that the search never saw show every budget to be kept.",
    "not met": "Episodes that the search never saw show a budget to be broken. Do not use it.",
    "unknown": "This policy is not shown to keep every budget. Do not rely on it to.",
    None: "No budgets were set, so nothing is claimed about safety.",
}


def result(learned: "Result", full: bool, own: Sequence[Section] = ()) -> Page:
    """`own` are the sections that only some kinds of result have."""
    found = learned.estimate
    lead = [_VERDICTS[learned.verdict]]
    lead += [
        f"Budget ({learned.limit(name)}): {verdict}." for name, verdict in learned.verdicts.items()
    ]
    lead += [f"Hard limit: {words}." for words in learned.hard_limits]
    parts = [Section("Values against budgets", [*_values(learned, full)]), *own]
    if full:
        parts += sections.details(found)
        if learned.tradable and found.identified:
            parts.append(_frontier(learned.frontier(), full))
    parts += (
        sections.trust(found, learned.notes, full)
        + sections.provenance(found, learned.settings) * full
    )
    headline = f"Verdict: {learned.verdict}" if learned.verdict else "A learned policy"
    return Page(
        subject(found), headline, learned.verdict or "plain", [*lead, *cautions(found)], parts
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
        logger = evidence.model.estimates(evidence.ledger, found.level, [Logged()] * bool(gain))
        for name, interval in found.totals.items():
            bars = {"policy": interval} | ({"as logged": logger[0].totals[name]} if gain else {})
            yield figures.intervals(name, bars, learned.budgets.get(costs.get(name, "")))


def tree(learned: "TreeResult") -> Section:
    full = learned.full
    verdict = f" Its verdict is {full.verdict!r}." if full.verdict else ""
    said = f"The full policy is not limited to a tree, and can remember.{verdict}"
    gaps = learned.given_up.totals
    rows = [(name, full.estimate.totals[name], gap) for name, gap in gaps.items()]
    table = Table(("", "the full policy", "minus the tree"), rows)
    return Section("The rule", [Verbatim(repr(learned.policy)), said, table])


def training(learned: "TrainingResult") -> Section:
    said = "Training explores, so its episodes do worse than the final policy. Some stop early."
    curve = learned.curve
    totals = {name: limit for name, limit in learned.budgets.items() if name not in learned.chances}
    plots = [
        figures.learning(name, curve["steps"], curve[name], totals.get(name))
        for name in learned.policy.roles.outcomes
        if learned.steps
    ]
    return Section("Training", [said, *plots])


def frontier(found: "Frontier", full: bool) -> Page:
    parts = [_frontier(found, full), *sections.trust(found.estimate, (), False)]
    parts += sections.provenance(found.estimate, found[-1].settings) * full
    return Page(
        subject(found.estimate),
        f"Budgets on {found.cost}",
        "plain",
        [*cautions(found.estimate)],
        parts,
    )


def _frontier(found: "Frontier", full: bool) -> Section:
    header, *rows = found.rows()
    said = "Each budget has its own policy. The intervals are widened so that all verdicts hold."
    parts: list[Part] = [said, Table(header, rows)]
    if full:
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
