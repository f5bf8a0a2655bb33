"""How a table was read, for the person who wrote it to check."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from foglamp.errors import listing
from foglamp.logs.episodes import Column
from foglamp.logs.shards import Data

_MOST_LABELS = 6


@dataclass(frozen=True)
class Summary:
    facts: tuple[str, ...]
    columns: tuple[tuple[str, str, str, str], ...]
    """A header, and then each column's name, role, content and empty cells."""


def summarise(data: Data, skipping: Container[str] = ()) -> Summary:
    logs, extent = data.sample, data.extent
    roles, facts = logs.roles, [repr(data), *logs.reading]
    if not logs.continuing and logs.horizon > 1:
        facts.append(
            f"Episodes last {np.median(logs.step[~logs.has_next]) + 1:g} steps at the median;"
            f" {extent.terminated:,} terminated, and {extent.cut_short:,} were cut short."
        )
    if logs is not data:
        facts.append(f"The table describes the first shard, of {len(logs):,} rows.")
    if logs.spare:
        facts.append(f"Columns without a role: {listing(logs.spare)}.")
    actions = [Column(logs.action, logs.actions)] if logs.actions else map(Column, logs.action.T)
    columns = {
        **dict(zip(roles.action_columns, actions, strict=True)),
        **dict(zip(roles.outcomes, map(Column, logs.outcomes.T), strict=True)),
        **logs.columns,
    }
    rows = [
        (name, role, _content(column), f"{column.missing.sum():,}")
        for role, name in roles.assignments
        if (column := columns.get(name)) is not None and name not in skipping
    ]
    return Summary(tuple(facts), (("column", "role", "read as", "empty"), *rows))


def _content(column: Column) -> str:
    present = column.data[~column.missing]
    if not len(present):
        return "nothing"
    if column.labels is None:
        return (
            f"numbers from {present.min():,.4g} to {present.max():,.4g}, mean {present.mean():,.4g}"
        )
    counts = np.bincount(present, minlength=len(column.labels))
    order = np.argsort(-counts, kind="stable")
    # The rarest label is always shown, since it may be a slip of the pen.
    shown = [f"{column.labels[i]!r} {counts[i]:,}" for i in order]
    if len(shown) > _MOST_LABELS:
        shown[_MOST_LABELS - 2 : -1] = [f"{len(shown) - _MOST_LABELS + 1} more"]
    return "labels " + ", ".join(shown)
