"""A policy that is a small graph of memory nodes, whose actions and edges are smooth in x."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foglamp import archive
from foglamp.arrays import Bools, Floats, Ints, Rows
from foglamp.errors import PolicyError, listing
from foglamp.kernels.encoding import Encoding
from foglamp.kernels.moments import chunks
from foglamp.logs.episodes import Column, Logs
from foglamp.policies.actor import Actor, Decision
from foglamp.policies.learned import Policy
from foglamp.policies.moves import Controller, Moves, Routes
from foglamp.policies.rules import chances
from foglamp.policies.scores import Observer, Scores, best, choose

LEAST_PROPENSITY = 0.02


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GraphPolicy(Policy):
    observer: Observer
    edges: tuple[Scores, ...]
    """For each step: the node that an action leads to is the one with the highest score."""
    plans: tuple[tuple[Scores, ...], ...]
    """Each plan's values, for each step. An episode follows one plan throughout."""
    mixture: Floats
    """The chance of each plan. A deterministic policy has one."""
    propensity: Floats
    """x @ propensity is about the chance that the logger took each action."""

    @property
    def horizon(self) -> int:
        return len(self.edges)

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {each.name: each for group in self.observer.groups for each in group.encodings}

    def start(self, *, batch: int | None = None, seed: Any = None) -> "GraphActor":
        return GraphActor(self, batch, seed)

    def require_horizon(self, horizon: int) -> None:
        if horizon > self.horizon:
            raise PolicyError(
                f"The policy was learned for {self.horizon} steps, not {horizon}."
                f" Give horizon={self.horizon}."
            )

    def room(
        self, columns: Mapping[str, Column], rows: int, last: Ints | None
    ) -> tuple[Bools | None, Bools]:
        """Actions × rows that the limits leave, if any, and whether those keep them all."""
        if not self.allowed:
            return None, np.ones(rows, bool)
        coded = None if last is None else self.allowed.coding.action(last)
        left, within = self.allowed.room(columns, rows, coded)
        return left.T, within

    def controller(
        self, plan: int, logs: Logs, rows: Ints, reached: Callable[[int], Iterable[Rows]]
    ) -> Controller:
        """`reached(step)` gives the places in `rows` that matter then, in chunks."""
        in_logs = self.actions_in(logs)
        columns = {name: each[rows] for name, each in self.columns_in(logs).items()}

        def seen(part: Rows) -> dict[str, Column]:
            return {name: each[part] for name, each in columns.items()}

        observed = np.hstack([self.observer(seen(p), len(rows[p])).T for p in chunks(len(rows))])

        def at(step: int) -> Moves:
            count, _, next_nodes, _ = self.edges[step].hidden.shape
            renumbered = (in_logs[:, None] * next_nodes + np.arange(next_nodes)).ravel()
            routes = np.full((count, len(rows)), renumbered[0], np.int16)
            for part in reached(step):
                x, nodes = observed[:, part].T, range(count)
                scores = self.edges[step](nodes, x), self.plans[plan][step](nodes, x)
                for node, (nearness, values) in enumerate(zip(*scores, strict=True)):
                    # Where the last action matters, each one has an equal run of the nodes.
                    last = np.array([node * len(in_logs) // count]) if step else None
                    left = self.room(seen(part), len(x), last)[0] if self.allowed else None
                    routes[node, part] = renumbered.take(choose(values, best(nearness), left))
            return Routes(routes, next_nodes)

        return at

    def __repr__(self) -> str:
        kind = "Randomised" if len(self.plans) > 1 else "Deterministic"
        return (
            f"{kind} policy for {self.horizon} steps, choosing among {listing(self.actions)}"
            f" from {listing(self.uses)}"
        )


@dataclass(frozen=True, kw_only=True)
class Memory:
    step: int
    """Of the next decision."""
    plan: Ints
    edges: Ints
    """Actions × episodes: the node that each action, if taken, leads to."""
    advice: Ints
    supported: Bools
    within_limits: Bools
    seen: str
    """A hash of the last observation."""


class GraphActor(Actor[Memory]):
    policy: GraphPolicy

    def __init__(self, policy: GraphPolicy, batch: int | None, seed: Any) -> None:
        super().__init__(batch, seed)
        self.policy, size = policy, self._size
        self._memory = Memory(
            step=0,
            plan=np.random.default_rng(seed).choice(len(policy.plans), size, p=policy.mixture),
            edges=np.zeros((len(policy.actions), size), int),
            advice=np.zeros(size, int),
            supported=np.ones(size, bool),
            within_limits=np.ones(size, bool),
            seen="",
        )

    def act(self, observation: Any, *, previous_action: Any = None) -> Any:
        policy, memory = self.policy, self._memory
        if memory.step == policy.horizon:
            raise PolicyError(
                f"The policy was learned for {policy.horizon} steps, and this episode has had them"
                " all. Start a new episode, or learn with a longer horizon."
            )
        size, columns = self._size, self._columns(observation)
        taken = memory.advice
        if previous_action is not None:
            taken = chances(previous_action, policy.actions, size).argmax(axis=0)
        node = memory.edges[taken, np.arange(size)]
        x = policy.observer(columns, size)

        left, within = policy.room(
            columns, size, taken if memory.step or previous_action is not None else None
        )
        advice, edges = np.empty(size, int), np.empty_like(memory.edges)
        for plan, at in set(zip(memory.plan.tolist(), node.tolist(), strict=True)):
            rows = (memory.plan == plan) & (node == at)
            own = None if left is None else left[:, rows]
            (nearness,) = policy.edges[memory.step]([at], x[rows])
            (values,) = policy.plans[plan][memory.step]([at], x[rows])
            edges[:, rows] = best(nearness)
            advice[rows] = choose(values, edges[:, rows], own) // values.shape[1]
        supported = (x @ policy.propensity)[np.arange(size), advice] > LEAST_PROPENSITY
        for name, column in columns.items():
            supported &= policy.encodings[name].familiar(column)
        self._memory = Memory(
            step=memory.step + 1,
            plan=memory.plan,
            edges=edges,
            advice=advice,
            supported=supported,
            within_limits=within,
            seen=archive.fingerprint(columns),
        )
        return self._decision().action

    def saw(self, observation: Any) -> bool:
        return archive.fingerprint(self._columns(observation)) == self._memory.seen

    def _decision(self) -> Decision:
        memory = self._memory
        if self._batched:
            actions = np.array(self.policy.actions)[memory.advice]
            return Decision(actions, memory.supported.copy(), memory.within_limits.copy())
        action = self.policy.actions[memory.advice[0]]
        return Decision(action, bool(memory.supported[0]), bool(memory.within_limits[0]))
