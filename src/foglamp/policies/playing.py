"""Playing any policy step by step, on a batch of episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.errors import PolicyError
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import Label
from foglamp.policies.learned import Policy
from foglamp.policies.rules import (
    FromColumn,
    FromHistory,
    History,
    Logged,
    Now,
    Readable,
    Rule,
    answer_of,
    chances,
)

AnyPolicy = Policy | Rule | FromHistory | FromColumn | Logged


def draw(chances: Floats, rng: np.random.Generator) -> Ints:
    """One index from each row of probabilities."""
    return (chances.cumsum(axis=1)[:, :-1] <= rng.random((len(chances), 1))).sum(axis=1)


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

    def chances(self, policy: FromHistory, noting: set[str] | None = None) -> Floats:
        """Actions × paths. The columns that the rule reads are added to `noting`."""

        def fetch(name: str) -> Values:
            if noting is not None:
                noting.add(name)
            return self.logs.columns[name][self.rows].values()

        observations = Readable(self.logs.roles.observed, fetch)
        history = History(observations, np.array(self.logs.actions)[self.actions])
        return chances(answer_of(policy.rule, history), self.logs.actions, len(self.rows))


def player(
    policy: AnyPolicy, actions: tuple[Label, ...], episodes: int, rng: np.random.Generator
) -> Callable[[Mapping[str, Values]], Ints]:
    """A function from each step's observations to indices into `actions`."""
    if isinstance(policy, FromColumn | Logged):
        raise PolicyError("A policy that is read from the logs cannot act in a simulator.")
    actor = policy.start(batch=episodes, seed=rng) if isinstance(policy, Policy) else None
    seen: list[Mapping[str, Values]] = []
    taken: list[Values] = [np.full(episodes, None)]

    def choose(observation: Mapping[str, Values]) -> Ints:
        seen.append(observation)
        if isinstance(policy, FromHistory):
            past = Readable(tuple(observation), lambda name: np.stack([o[name] for o in seen], 1))
            answer = policy.rule(History(past, np.array(taken[1:]).reshape(-1, episodes).T))
        elif callable(policy):
            answer = policy(Now(observation, len(seen) - 1, taken[-1]))
        elif actor:
            answer = actor.act(observation)
        action = draw(chances(answer, actions, episodes).T, rng)
        taken.append(np.array(actions)[action])
        return action

    return choose
