"""Each kind of policy that people write, as moves on the logged rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.errors import PolicyError, listing
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import name_key
from foglamp.policies.moves import Chances, Controller, Moves
from foglamp.policies.rules import Now, Readable, Rule, answer_of, chances


def rule_controller(rule: Rule, logs: Logs, rows: Ints, horizon: int) -> Controller:
    """If the rule reads the previous action, that is its memory node."""
    labels = np.array(logs.actions)

    def readable(rows: Ints) -> Readable:
        return Readable(logs.roles.observed, lambda name: logs.columns[name][rows].values())

    def ask(columns: Readable, size: int, step: int, previous: int) -> tuple[Floats | Bools, Now]:
        previous_action = labels[previous] if step else np.array(None)
        now = Now(columns, step, np.broadcast_to(previous_action, size))
        return chances(answer_of(rule, now), logs.actions, size), now

    probe = rows[:: len(rows) // 500 + 1]
    probed, columns = readable(probe), readable(rows)
    remembers = any(ask(probed, len(probe), t, 0)[1].read_previous_action for t in range(horizon))
    timeless: dict[bool, Moves] = {}

    def at(step: int) -> Moves:
        has_past = remembers and step > 0
        if has_past in timeless:
            return timeless[has_past]
        nodes = range(len(labels) if has_past else 1)
        answers, asked = zip(*(ask(columns, len(rows), step, node) for node in nodes), strict=True)
        if not remembers and asked[0].read_previous_action:
            raise PolicyError("Read now.previous_action for every batch, or for none.")
        moves = Chances(np.stack(answers, axis=1), len(labels) if remembers else 1)
        if not any(now.read_step for now in asked):
            timeless[has_past] = moves
        return moves

    return at


def column_controller(name: str, logs: Logs, rows: Ints) -> Controller:
    if name in logs.roles.observed:
        return rule_controller(lambda now: now[name], logs, rows, 1)
    action = _spare_column(name, logs)
    return tabulated_controller(lambda step: action, logs, rows)


def tabulated_controller(at: Callable[[int], Ints], logs: Logs, rows: Ints) -> Controller:
    """`at(step)` is the action in every row of the logs."""
    last: list[Any] = [None, None]

    def moves(step: int) -> Moves:
        if (action := at(step)) is not last[0]:
            taken = action[rows] == np.arange(len(logs.actions))[:, None, None]
            last[:] = action, Chances(taken, 1)
        return last[1]

    return moves


def _spare_column(name: str, logs: Logs) -> Ints:
    if name in logs.roles.action_columns:
        raise PolicyError(f"{name!r} is the logged action: evaluate it as the logged policy.")
    spare = {name_key(each): column for each, column in logs.spare.items()}
    action = logs.spare.get(name, spare.get(name_key(name)))
    if action is None:
        usable = [each for each, column in logs.spare.items() if not isinstance(column, str)]
        raise PolicyError(
            f"{name!r} is not a column of actions in {logs.source}. Those are: {listing(usable)}."
        )
    if isinstance(action, str):
        raise PolicyError(f"Column {name!r} cannot be a policy: {action}.")
    return action
