"""Any policy with finitely many memory nodes, in the one form that the models evaluate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.errors import PolicyError, listing
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import name_key
from foglamp.policies.rules import Now, Readable, Rule, answer_of, chances


@dataclass(frozen=True, eq=False)
class Moves:
    """What a policy would do at one step, from each node, on seeing each row.

    An episode starts in node 0.
    """

    chance: Floats | Bools
    """Actions × nodes × rows."""
    edge: Ints
    """The node that follows, in the same shape, or with 1 for rows if they make no difference."""
    next_nodes: int

    @classmethod
    def forgetting(cls, chance: Floats | Bools) -> "Moves":
        return cls(chance, np.zeros((*chance.shape[:2], 1), int), 1)

    @property
    def nodes(self) -> int:
        return self.chance.shape[1]

    def forgotten(self) -> "Moves":
        """The same actions, all leading to one node."""
        return Moves.forgetting(self.chance)


Controller = Callable[[int], Moves]
"""The moves at each step, on some rows of the logs. Equal steps may return the same object."""
Mixture = list[tuple[Controller, float]]
"""An episode follows one of them throughout, with the chance beside it."""


def rule_controller(rule: Rule, logs: Logs, rows: Ints, horizon: int) -> Controller:
    """If the rule reads the previous action, that is its memory node."""
    labels = np.array(logs.actions)

    def readable(rows: Ints) -> Readable:
        return Readable(logs.roles.observed, lambda name: logs.columns[name][rows].values())

    def ask(columns: Readable, size: int, step: int, previous: int) -> tuple[Floats, Now]:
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
        moves = Moves.forgetting(np.stack(answers, axis=1))
        if remembers:
            edge = moves.edge + np.arange(len(labels))[:, None, None]
            moves = Moves(moves.chance, edge, len(labels))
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
            last[:] = action, Moves.forgetting(taken)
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
