"""From a table's cells to logs: every column typed and checked, and the rows in order."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.errors import LogsError, listing
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import Labels
from foglamp.logs.roles import Roles
from foglamp.readers import amounts, values
from foglamp.readers.cells import Field, Table
from foglamp.readers.options import Options
from foglamp.readers.order import Steps, episode_ranks, sort_rows
from foglamp.readers.times import times


def assemble(table: Table, roles: Roles, options: Options) -> Logs:
    taken = positions(table, roles)
    fields = {
        name: Field(table, name, cells)
        for name, cells in zip(roles.named, table.read(roles.named), strict=True)
    }
    rows = len(fields[roles.action_columns[0]].cells)
    if not rows:
        raise LogsError(f"{table.source} has no rows. It needs one row for each decision.")
    for name in fields:
        values.check_formulas(fields[name])

    # Each column's cells are let go once they are typed, which keeps the peak of memory low.
    outcomes = np.empty((rows, len(roles.outcomes)))
    for at, name in enumerate(roles.outcomes):
        role = "reward" if name == roles.reward else "cost"
        outcomes[:, at] = values.required_numbers(fields.pop(name), role)
    bounds = amounts.bounds(options.action_bounds, roles.action_columns)
    chosen = [fields.pop(name) for name in roles.action_columns]
    actions, action = ((), amounts.read(chosen, bounds)) if bounds.size else values.actions(*chosen)
    del chosen
    columns = {
        name: values.observation(fields.pop(name), categorical=name in options.categorical)
        for name in roles.observations
    }
    terminated = np.zeros(rows, bool)
    if roles.terminated is not None:
        terminated = values.flags(fields[roles.terminated])
    weight = np.ones(rows) if roles.weight is None else _weights(fields[roles.weight])
    spare = _spare(table, taken, actions) if actions else {}

    if roles.episode is None and roles.time is None:
        content = [*(column.data for column in columns.values()), *action.reshape(rows, -1).T]
        content += [*outcomes.T, terminated, weight]
        content += [c for c in spare.values() if not isinstance(c, str)]
        steps = Steps(sort_rows(content, rows), np.zeros(rows - 1, bool))
    else:
        steps = _steps(fields, roles, options, rows)
    if roles.terminated is not None:
        steps.check_endings(fields[roles.terminated], terminated)
    if roles.weight is not None:
        steps.check_constant(fields[roles.weight], weight)

    for name, column in columns.items():
        if name not in options.categorical:
            steps.check_not_identifier(Field(table, name, column.data), column)

    order = steps.order
    return Logs(
        roles=roles,
        source=table.source,
        columns={name: columns.pop(name)[order] for name in roles.observations},
        actions=actions,
        action=action[order],
        action_bounds=bounds,
        outcomes=outcomes[order],
        step=steps.step,
        terminated=terminated[order],
        weight=weight[order],
        spare={name: c if isinstance(c, str) else c[order] for name, c in spare.items()},
        reading=table.reading,
    )


def positions(table: Table, roles: Roles) -> set[int]:
    """The positions of the columns that have a role."""
    role_at: dict[int, str] = {}
    for role, name in roles.assignments:
        at = table.position(name)
        if role_at.get(at) == role:
            raise LogsError(f"Column {name!r} is named twice in {role}. Name it once.")
        if at in role_at:
            raise LogsError(
                f"Column {name!r} has two roles, {role_at[at]} and {role}. Each role is a "
                "different claim about when a column was known and what it may sway, so choose "
                "one. A policy already knows the step and remembers its earlier observations."
            )
        role_at[at] = role
    return set(role_at)


def _weights(field: Field) -> Floats:
    weight = values.required_numbers(field, "weight")
    field.refuse(weight < 0, "is negative", "A weight is zero or more.")
    if not weight.any():
        raise field.error("every weight is zero. Give some episodes a positive weight.")
    return weight


def _steps(fields: Mapping[str, Field], roles: Roles, options: Options, rows: int) -> Steps:
    episode = None if roles.episode is None else fields[roles.episode]
    clock = None if roles.time is None else fields[roles.time]
    time = None if clock is None else times(clock, day_first=options.day_first)
    ranks: Values = np.zeros(rows, np.int8) if episode is None else episode_ranks(episode, time)
    order = np.lexsort([ranks] if time is None else [time, ranks])
    ranks = ranks[order]
    steps = Steps(order, ranks[1:] == ranks[:-1])
    if clock is not None and time is not None:
        steps.check_times(clock, time, episodic=episode is not None, allow_gaps=options.allow_gaps)
    if episode is not None:
        if time is None:
            steps.check_single_rows(episode)
        steps.check_length(episode)
    return steps


def _spare(table: Table, taken: set[int], actions: Labels) -> dict[str, Ints | str]:
    """The columns without a role. Only those that begin with actions are read in full."""
    names = sorted({name for at, name in enumerate(table.names) if name and at not in taken})
    reason = f"not every cell of it is one of the actions {listing(actions)}"
    spare: dict[str, Ints | str] = dict.fromkeys(names, reason)
    likely = []
    for name in names:
        with suppress(LogsError):
            if values.action_indices(table.preview(name), actions) is not None:
                likely.append(name)
    try:
        columns = dict(zip(likely, table.read(likely), strict=True)) if likely else {}
    except LogsError:  # One unreadable column must not cost the others.
        columns = {}
        for name in likely:
            with suppress(LogsError):
                (columns[name],) = table.read([name])
    for name, cells in columns.items():
        if (indices := values.action_indices(cells, actions)) is not None:
            spare[name] = indices
    return spare
