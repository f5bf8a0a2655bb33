"""A learned policy in use: it takes observations, gives actions, and remembers."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Ints
from foglamp.errors import PolicyError, listing, require_count
from foglamp.logs.episodes import Column
from foglamp.policies import archive
from foglamp.policies.learned import Policy
from foglamp.policies.observations import as_column
from foglamp.policies.rules import chances

_LEAST_PROPENSITY = 0.02


@dataclass(frozen=True)
class Decision:
    """For a batch, each field is an array."""

    action: Any
    supported: Any
    """Whether the logs hold observations like this one, and the action among them."""
    within_limits: Any
    """Whether the action keeps the limits that are checked when acting. A budget is not one."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """All that an actor carries from one step to the next. It holds no observation."""

    step: int
    """Of the next decision."""
    plan: Ints
    edges: Ints
    """Actions × episodes: the node that each action, if taken, leads to."""
    advice: Ints
    supported: Bools
    seen: str
    """A hash of the last observation."""


class Actor:
    def __init__(self, policy: Policy, *, batch: int | None = None, seed: Any = None) -> None:
        if batch is not None:
            require_count("batch", batch, 1)
        if not (seed is None or isinstance(seed, np.random.Generator)):
            require_count("seed", seed, 0)
        self.policy, self._batched, size = policy, batch is not None, batch or 1
        self._memory = Memory(
            step=0,
            plan=np.random.default_rng(seed).choice(len(policy.plans), size, p=policy.mixture),
            edges=np.zeros((len(policy.actions), size), int),
            advice=np.zeros(size, int),
            supported=np.ones(size, bool),
            seen="",
        )

    @property
    def step(self) -> int:
        """How many decisions this actor has made."""
        return self._memory.step

    def act(self, observation: Mapping[str, Any], *, previous_action: Any = None) -> Any:
        """The action, in the logs' own labels. Give `previous_action` if advice was overridden."""
        return self.decide(observation, previous_action=previous_action).action

    def decide(self, observation: Mapping[str, Any], *, previous_action: Any = None) -> Decision:
        """As `act`, with whether the data support the action. An error costs no step."""
        policy, memory = self.policy, self._memory
        if memory.step == policy.horizon:
            raise PolicyError(
                f"The policy was learned for {policy.horizon} steps, and this episode has had them"
                " all. Start a new episode, or learn with a longer horizon."
            )
        size, columns = len(memory.plan), self._columns(observation)
        taken = memory.advice
        if previous_action is not None:
            taken = chances(previous_action, policy.actions, size).argmax(axis=0)
        node, x = memory.edges[taken, np.arange(size)], policy.observer(columns, size)

        advice, edges = np.empty(size, int), np.empty_like(memory.edges)
        for plan, at in set(zip(memory.plan.tolist(), node.tolist(), strict=True)):
            rows = (memory.plan == plan) & (node == at)
            advice[rows], edges[:, rows] = policy.move(plan, memory.step, at, x[rows])
        supported = (x @ policy.propensity)[np.arange(size), advice] > _LEAST_PROPENSITY
        for name, column in columns.items():
            supported &= policy.encodings[name].familiar(column)
        self._memory = Memory(
            step=memory.step + 1,
            plan=memory.plan,
            edges=edges,
            advice=advice,
            supported=supported,
            seen=archive.fingerprint(columns),
        )
        return self.last_decision

    def saw(self, observation: Mapping[str, Any]) -> bool:
        """Whether this is the observation behind the last decision."""
        return archive.fingerprint(self._columns(observation)) == self._memory.seen

    @property
    def last_decision(self) -> Decision:
        memory = self._memory
        if not memory.step:
            raise PolicyError("This actor has not decided anything yet.")
        if self._batched:
            actions = np.array(self.policy.actions)[memory.advice]
            return Decision(actions, memory.supported.copy(), np.ones_like(memory.supported))
        return Decision(self.policy.actions[memory.advice[0]], bool(memory.supported[0]), True)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the memory, so that `restore` can go on with the episode in another process."""
        archive.write(
            path, "episode", (archive.fingerprint(self.policy), self._batched, self._memory)
        )

    def restore(self, path: str | PathLike[str]) -> None:
        fingerprint, batched, memory = archive.read(path, "episode", (Memory,))
        if fingerprint != archive.fingerprint(self.policy):
            raise PolicyError(f"{path} is an episode of another policy.")
        self._batched, self._memory = batched, memory

    def _columns(self, observation: Mapping[str, Any]) -> dict[str, Column]:
        if not hasattr(observation, "keys") and not hasattr(observation, "columns"):
            raise PolicyError(
                f"An observation maps columns to values: {listing(self.policy.uses)}."
            )
        present = getattr(observation, "column_names", observation)  # Arrow tables have no `in`.
        if lacking := [name for name in self.policy.uses if name not in present]:
            raise PolicyError(
                f"The observation lacks {listing(lacking)}. For a missing value, give None (null)."
            )
        columns = {}
        for name, encoding in self.policy.encodings.items():
            columns[name] = as_column(encoding, observation[name])
            if len(columns[name].data) != len(self._memory.plan):
                raise PolicyError(
                    f"{name!r} has {len(columns[name].data)} values for"
                    f" {len(self._memory.plan)} episodes. start(batch=n) runs n side by side."
                )
        return columns
