"""The sections that say more about one estimate."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import FoglampError
from foglamp.kernels.features import indicators
from foglamp.logs.episodes import Column
from foglamp.logs.summary import Summary, summarise
from foglamp.policies.replay import replay
from foglamp.policies.rules import Logged
from foglamp.report.figures import choices, intervals, paths
from foglamp.report.page import Finding, Part, Plot, Section, Table

if TYPE_CHECKING:
    from foglamp.results.diagnostics import Diagnostics
    from foglamp.results.estimate import Estimate
    from foglamp.results.evidence import Evidence

_BINS = 8
_COLUMNS_SHOWN = 3


def details(estimate: "Estimate") -> list[Section]:
    """Nothing is drawn of a value that is not identified."""
    evidence = estimate.evidence
    if not (evidence and estimate.identified):
        return []
    sections = [Section("What the correction changed", [*_correction(estimate)])]
    if len(evidence.policies) == 1:
        sections += [
            Section("Over time", [*_over_time(evidence)]),
            Section("How episodes vary", [*_spread(estimate)]),
            Section("What the policy does, and when", [*_behaviour(evidence)]),
        ]
    return sections


def _correction(estimate: "Estimate") -> Iterator[Part]:
    if plain := estimate.uncorrected:
        yield (
            "The uncorrected figures adjust for every recorded column and for the past, but for"
            " nothing hidden. On large logs they come from a sample."
        )
        rows = [(name, own, plain.totals[name]) for name, own in estimate.totals.items()]
        yield Table(("", "corrected", "uncorrected"), rows)
        for name, own, other in rows:
            yield intervals(f"{name}, corrected and not", {"corrected": own, "uncorrected": other})


def _over_time(evidence: "Evidence") -> Iterator[Part]:
    ledger, courses = evidence.ledger, {"policy": evidence.course}
    if ledger.horizon == 1 or np.isnan(evidence.course.outcomes[ledger.names[0]]).any():
        return
    if not evidence.of_logger and evidence.model.knows_logger(ledger):
        courses["as logged"] = evidence.model.course(ledger, Logged())
    yield "What to expect at each step, from 0. These are point estimates, without intervals."
    for name in evidence.course.outcomes:
        yield paths(f"{name} by step", {who: each.outcomes[name] for who, each in courses.items()})
    if ledger.terminates:
        yield paths("Share of episodes still going", {k: v.survival for k, v in courses.items()})


def _spread(estimate: "Estimate") -> Iterator[Part]:
    try:
        laws = [estimate.distribution(name) for name in estimate.course.outcomes]
    except FoglampError as error:
        yield str(error)
        return
    yield "Episodes differ from the average. The worst have the lowest reward, or the highest cost."
    summaries = [law.summary() for law in laws]
    rows = [(key, *(each[key] for each in summaries)) for key in summaries[0]]
    yield Table(("", *(law.title for law in laws)), rows)
    yield from (law.plot() for law in laws)


def _behaviour(evidence: "Evidence") -> Iterator[Part]:
    logs = evidence.model.logs
    course = evidence.course
    labels = len(evidence.model.logs.actions)
    if not np.isnan([*course.actions.values()]).any():
        steps = range(len(course.survival))
        yield choices("Actions by step", "step", steps, course.actions, shares=bool(labels))
    rows, taken = replay(evidence.policies[0], logs, evidence.ledger.horizon)
    taken = indicators(taken, labels) if labels else taken
    by_column = {name: _by_value(logs.columns[name][rows], taken) for name in logs.roles.observed}
    leading = sorted(by_column, key=lambda name: -by_column[name][0])[:_COLUMNS_SHOWN]
    if shown := [name for name in leading if by_column[name][0] > 0.01]:
        for name in shown:
            means = dict(zip(course.actions, by_column[name][2], strict=True))
            yield choices(
                f"Actions by {name}", name, by_column[name][1], means, shares=bool(labels)
            )
        yield "The columns shown are those that its choices go with most, in the recorded episodes."


def _by_value(column: Column, taken: Floats) -> tuple[float, list[object], Floats]:
    """The share of the actions' variance that a column explains. Then its typical values, and the
    mean action at each."""
    taken, column = taken[~column.missing], column[~column.missing]
    values, index, counts = np.unique(column.data, return_inverse=True, return_counts=True)
    if column.labels is None and len(values) > _BINS:
        index = np.unique(
            (counts.cumsum() - counts)[index] * _BINS // len(index), return_inverse=True
        )[1]
    groups = [index == each for each in np.sort(np.argsort(-np.bincount(index))[:_BINS])]
    if len(groups) < 2:
        return 0.0, [], taken
    means = np.array([taken[group].mean(axis=0) for group in groups])
    between = np.mean(groups, axis=1) @ ((means - taken.mean(axis=0)) ** 2).sum(axis=1)
    typical = [np.quantile(column.data[group], 0.5, method="lower") for group in groups]
    places = [f"{each:.3g}" if column.labels is None else column.labels[each] for each in typical]
    return between / (taken.var(axis=0).sum() + 1e-12), list(places), means.T


def checks(diagnostics: "Diagnostics", *plots: Plot) -> Section:
    findings = [Finding(it.status, name, it.figure, it.text) for name, it in diagnostics.items()]
    return Section("Checks on the logs", [*findings, *plots])


def trust(estimate: "Estimate", notes: tuple[str, ...], full: bool) -> list[Section]:
    evidence, plots = estimate.evidence, []
    if (
        full
        and evidence
        and estimate.diagnostics
        and len(evidence.policies) == 1 < estimate.horizon
    ):
        for title, values in (
            ("Effective rows by step", evidence.course.effective_rows),
            ("Concentrability by step", evidence.course.concentrability),
        ):
            plots += [paths(title, {"policy": values})] if np.isfinite(values).all() else []
    return [
        checks(estimate.diagnostics, *plots),
        Section("Notes", [*dict.fromkeys(notes + estimate.notes)]),
        assumed(estimate.assumptions),
    ]


def assumed(assumptions: tuple[str, ...]) -> Section:
    return Section("Assumed, and beyond any test", assumptions)


def read_as(heading: str, summary: Summary) -> Section:
    return Section(heading, [*summary.facts, Table(summary.columns[0], summary.columns[1:])])


def provenance(estimate: "Estimate", more: Mapping[str, Any]) -> list[Section]:
    own = {
        "horizon": estimate.horizon,
        "discount": estimate.discount,
        "level": f"{estimate.level:.4g}",
    }
    if not estimate.evidence:
        return [settings({**own, **more})]
    model, ledger = estimate.evidence.model, estimate.evidence.ledger
    for name, low, high, after in zip(
        ledger.names, ledger.low, ledger.high, ledger.afterward, strict=False
    ):
        if name not in ledger.flags:
            stated = f"; {after:g} after termination" if name in ledger.stated else ""
            more = {**more, f"one step's {name}": f"{low:,.4g} to {high:,.4g}{stated}"}
    summary = summarise(model.data, skipping=ledger.flags)
    return [
        read_as("The episodes behind these figures", summary),
        settings({**model.settings, **own, **more}),
    ]


def settings(chosen: Mapping[str, Any]) -> Section:
    return Section(
        "Settings", [Table(("", ""), [*chosen.items(), ("foglamp", version("foglamp"))])]
    )
