"""A history and a plan as a user gives them, coded for the operators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.errors import PolicyError, listing
from foglamp.policies.observations import as_column, is_missing
from foglamp.policies.playing import Choices
from foglamp.psr.coding import Coding


def coded_history(
    history: Any, plan: Any, coding: Coding, names: tuple[str, ...]
) -> tuple[bool, Floats, Floats, Floats]:
    """Whether the logs hold observations like the present one. Then the observations so far, the
    actions between them, and the planned actions."""
    needed = [encoding.name for encoding in coding.encodings]
    columns = {e.name: as_column(e, _column(history, e.name, needed)) for e in coding.encodings}
    lengths = {len(column.data) for column in columns.values()}
    if len(lengths) > 1 or 0 in lengths:
        raise PolicyError(f"Give {listing(needed)} the same number of steps, at least one.")
    if _is_table(plan):
        plan = np.column_stack([_column(plan, name, list(names)) for name in names])
    planned = _coded(np.asarray(plan, object), coding, names)
    if not len(planned):
        raise PolicyError("The plan needs at least one action.")
    steps = lengths.pop() if lengths else None
    taken = np.zeros((0, len(names)), object)
    if steps != 1 or all(name in getattr(history, "column_names", history) for name in names):
        taken = np.array([_column(history, name, [*needed, *names]) for name in names], object).T
    steps = steps or len(taken) + 1
    if len(taken) == steps:
        # A table's last row has an action too. It may be empty, or the first of the plan.
        last, taken = taken[-1:], taken[:-1]
        if not (
            all(map(is_missing, last[0])) or np.allclose(_coded(last, coding, names), planned[:1])
        ):
            raise PolicyError(
                "The history's last row is the present, so its action is the first of the plan."
                " Start the plan with it, or leave it out of the history."
            )
    if len(taken) != steps - 1:
        raise PolicyError(f"A history of {steps} steps has {steps - 1} actions, not {len(taken)}.")
    familiar = all(each.familiar(columns[each.name])[-1] for each in coding.encodings)
    return familiar, coding.observation(columns, steps), _coded(taken, coding, names), planned


def _is_table(given: Any) -> bool:
    return isinstance(given, Mapping) or hasattr(given, "columns")


def _column(table: Any, name: str, needed: list[str]) -> Values:
    if not _is_table(table) or name not in getattr(table, "column_names", table):
        raise PolicyError(f"Expected a table or a mapping with the columns {listing(needed)}.")
    return np.atleast_1d(np.asarray(table[name], object))


def _coded(actions: Values, coding: Coding, names: tuple[str, ...]) -> Floats:
    actions = np.atleast_1d(actions)
    if not len(actions):
        return np.zeros((0, coding.action_width))
    choices = Choices(coding.actions, names, coding.action_bounds)
    given = actions.ravel() if coding.actions else actions
    return coding.action(choices.drawn(given, len(actions), np.random.default_rng(0)))
