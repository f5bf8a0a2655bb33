"""Playing any policy step by step, on a batch of episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Values
from foglamp.errors import PolicyError, listing
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import Labels
from foglamp.policies.learned import Policy
from foglamp.policies.rules import (
    FromColumn,
    FromHistory,
    History,
    Logged,
    Now,
    Readable,
    Rule,
    amounts,
    answer_of,
    chances,
)

AnyPolicy = Policy | Rule | FromHistory | FromColumn | Logged


def draw(chances: Floats | Bools, rng: np.random.Generator) -> Ints:
    """One index from each row of probabilities."""
    return (chances.cumsum(axis=1)[:, :-1] <= rng.random((len(chances), 1))).sum(axis=1)


@dataclass(frozen=True)
class Choices:
    """What an action can be: one of `labels`, or else amounts of `columns` within `bounds`."""

    labels: Labels
    columns: tuple[str, ...] = ()
    bounds: Floats = field(default_factory=lambda: np.zeros((2, 0)))

    def drawn(self, answer: Any, rows: int, rng: np.random.Generator) -> Values:
        """A policy's answer, as logs hold actions."""
        if self.labels:
            return draw(chances(answer, self.labels, rows).T, rng)
        return amounts(answer, self.columns, self.bounds, rows)

    def shown(self, action: Values) -> Values:
        """The reverse: actions as a rule is told of them."""
        if self.labels:
            return np.array(self.labels)[action]
        return action[..., 0] if len(self.columns) == 1 else action

    def nothing(self, rows: int) -> Values:
        """The previous action at an episode's first step."""
        if self.labels:
            return np.full(rows, None)
        return self.shown(np.full((rows, len(self.columns)), np.nan))


@dataclass(frozen=True)
class Paths:
    """A batch of made-up histories, each of logged rows and of actions."""

    logs: Logs
    rows: Ints
    actions: Ints

    @classmethod
    def empty(cls, logs: Logs, count: int) -> "Paths":
        return cls(logs, np.zeros((count, 0), np.int32), np.zeros((count, 0), np.int8))

    def __getitem__(self, index: Ints) -> "Paths":
        return Paths(self.logs, self.rows[index], self.actions[index])

    def seeing(self, rows: Ints) -> "Paths":
        return replace(self, rows=np.column_stack([self.rows, rows]))

    def taking(self, action: Ints) -> "Paths":
        return replace(self, actions=np.column_stack([self.actions, action]))

    def chances(self, policy: FromHistory, noting: set[str] | None = None) -> Floats | Bools:
        """Actions × paths. The columns that the rule reads are added to `noting`."""

        def fetch(name: str) -> Values:
            if noting is not None:
                noting.add(name)
            return self.logs.columns[name][self.rows].values()

        observations = Readable(self.logs.roles.observed, fetch)
        history = History(observations, np.array(self.logs.actions)[self.actions])
        return chances(answer_of(policy.rule, history), self.logs.actions, len(self.rows))


def player(
    policy: AnyPolicy, choices: Choices, episodes: int, rng: np.random.Generator
) -> Callable[[Mapping[str, Values], Values | None], Values]:
    """A function from each step's observations, and the actions just taken, to the next actions.

    Both are as logs hold them.
    """
    if isinstance(policy, FromColumn | Logged):
        raise PolicyError("A policy that is read from the logs cannot act in a simulator.")
    require_policy(policy)
    if isinstance(policy, Policy):
        require_order("action", policy.roles.action_columns, choices.columns)
    actor = policy.start(batch=episodes, seed=rng) if isinstance(policy, Policy) else None
    seen: list[Mapping[str, Values]] = []
    taken: list[Values] = [choices.nothing(episodes)]
    advised: Values | None = None

    def choose(observation: Mapping[str, Values], previous: Values | None) -> Values:
        nonlocal advised
        seen.append(observation)
        if previous is not None:
            taken.append(choices.shown(previous))
        if isinstance(policy, FromHistory):
            past = Readable(tuple(observation), lambda name: np.stack([o[name] for o in seen], 1))
            before = np.stack(taken[1:], axis=1) if taken[1:] else taken[0][:, None][:, :0]
            answer = answer_of(policy.rule, History(past, before))
        elif callable(policy):
            answer = answer_of(policy, Now(observation, len(seen) - 1, taken[-1]))
        elif actor:
            overridden = previous is not None and previous is not advised
            answer = actor.act(observation, previous_action=taken[-1] if overridden else None)
        advised = choices.drawn(answer, episodes, rng)
        return advised

    return choose


def require_order(what: str, given: Sequence[str], expected: Sequence[str]) -> None:
    """Columns that are matched by position must not contradict their names."""
    if any(
        one != other and (one in expected or other in given)
        for one, other in zip(given, expected, strict=False)
    ):
        raise PolicyError(
            f"The {what} columns {listing(given)} would be taken for {listing(expected)}, in that"
            " order. Give them the same names, in the same order."
        )


def replaying(policy: Policy, logs: Logs) -> FromHistory:
    """A deterministic learned policy, as a rule on the history."""
    policy.columns_in(logs), policy.actions_in(logs)

    def rule(history: History) -> Values:
        actor = policy.start(batch=len(history.actions))
        for step in range(history.step + 1):
            seen = {name: history.observations[name][:, step] for name in policy.uses}
            action = actor.act(seen, previous_action=history.actions[:, step - 1] if step else None)
        return action

    return FromHistory(rule)


def require_policy(policy: object) -> None:
    if not (isinstance(policy, Policy | FromHistory | FromColumn | Logged) or callable(policy)):
        raise PolicyError(
            f"{policy!r} is not a policy. Give always(action), logged(), column(name),"
            " from_history(rule), a function of the observation, or a learned policy."
        )
