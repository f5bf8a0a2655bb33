"""What `evaluate` prints for one policy, for two side by side, or for a ranking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foglamp.report.reportable import Reportable
from foglamp.results.estimate import Estimate
from foglamp.results.model import Model


@dataclass(frozen=True)
class Assessment:
    subject: Reportable
    text: Callable[[], str]
    data: Callable[[], dict[str, Any]]


def assess(
    model: Model,
    policies: dict[str, Any],
    names: list[str],
    settings: dict[str, Any],
    *,
    ranked: bool,
    spread: bool,
) -> Assessment:
    """With `spread`, the first or the best policy's distributions are added."""
    if ranked:
        ranking = model.rank(policies, **settings)
        found, first = Assessment(ranking, ranking.__repr__, ranking.to_dict), ranking.estimate
        name = ranking.best.name
    else:
        given = [policies[name] for name in names]
        estimates = (
            model.side_by_side(*given, **settings)
            if given[1:]
            else [model.evaluate(*given, **settings)]
        )
        found, first = _in_turn(names, [*estimates]), estimates[0]
        name = names[0]
    laws = {each: first.distribution(each) for each in model.logs.roles.outcomes if spread}
    more = (
        {"distributions": {name: {k: law.to_dict() for k, law in laws.items()}}} if spread else {}
    )
    return Assessment(
        found.subject,
        lambda: "\n".join(
            map(str, [model.data, found.text(), *[f"Under {name}:"] * spread, *laws.values()])
        ),
        lambda: found.data() | more,
    )


def _in_turn(names: list[str], estimates: list[Estimate]) -> Assessment:
    first = estimates[0]

    def text() -> str:
        titled = zip([*names, "First minus second"], estimates, strict=False)
        tables = [f"{title}:\n{each.table()}" for title, each in titled]
        remarks = estimates[-1].remarks(*(note for each in estimates for note in each.notes))
        return "\n".join([f"Expected values ({first.scope()})", *tables, remarks])

    def data() -> dict[str, Any]:
        keys = ("estimate", "versus", "difference")
        return {key: each.to_dict() for key, each in zip(keys, estimates, strict=False)}

    return Assessment(first, text, data)
