"""A policy that filters a predictive state, and chooses from it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Values
from foglamp.errors import PolicyError, listing
from foglamp.kernels.encoding import Encoding
from foglamp.logs.episodes import Logs
from foglamp.policies.actor import Actor, Decision
from foglamp.policies.learned import Policy
from foglamp.policies.network import Layers, clock, network
from foglamp.policies.observations import by_column
from foglamp.policies.rules import amounts, chances
from foglamp.policies.shield import Window, shield
from foglamp.psr.coding import Coding
from foglamp.psr.operators import Operators

_MOST_LEVERAGE = 1.0
_NEARLY_1 = 1 - 1e-15


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StatePolicy(Policy):
    coding: Coding
    operators: Operators
    layers: Layers
    steps: int
    timed: bool
    """Whether it minds the end of the episode. Past the end, it acts as if there were none."""
    windows: dict[str, Window]
    worst: Floats
    caution: float
    template: Values | None = None
    """An array of the shape and type that its environment takes as an action."""

    @property
    def horizon(self) -> int:
        return self.steps

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {each.name: each for each in self.coding.encodings}

    def start(self, *, batch: int | None = None, seed: Any = None) -> "StateActor":
        return StateActor(self, batch, seed)

    def left(self, step: int) -> float:
        return self.steps - step if self.timed and step < self.steps else np.inf

    @cached_property
    def _clocks(self) -> dict[float, Floats]:
        lefts = np.array([*range(1, self.steps + 1), np.inf])
        return dict(zip(lefts.tolist(), clock(lefts), strict=True))

    def score(self, state: Floats, left: float) -> Floats:
        time = self._clocks[left]
        return network(
            self.layers, state, np.tile(time, (len(state), 1)) if state.ndim > 1 else time
        )

    def preferred(self, score: Floats) -> Floats:
        """The coded action at the mode of the Gaussian or the softmax."""
        return self._one_hot[score.argmax(axis=-1)] if self.actions else np.tanh(score)

    @cached_property
    def _one_hot(self) -> Floats:
        return np.eye(len(self.actions))

    def choose(self, state: Floats, step: int, room: Any = None) -> tuple[Floats, Bools | bool]:
        """The coded action for one state or a batch, and whether it is within the window limits.
        `room` is what the hard limits leave."""
        return self.settle(state, step, self.score(state, self.left(step)), room)

    def settle(
        self, state: Floats, step: int, score: Floats, room: Any
    ) -> tuple[Floats, Bools | bool]:
        """As `choose`, for given scores."""
        if room is not None and self.actions:
            score = np.where(room.reshape(score.shape), score, -np.inf)
        elif room is not None:
            score = score.clip(
                *np.arctanh(room.clip(-_NEARLY_1, _NEARLY_1)).reshape(2, *score.shape)
            )
        if not self.windows:
            return self.preferred(score), True
        action, within = shield(
            self, np.atleast_2d(state), self.left(step), np.atleast_2d(score), room
        )
        return action.reshape(score.shape), within

    def states_in(self, logs: Logs) -> Floats:
        """Its state in each row, had it seen that episode and been overridden all along."""
        mine = self.actions_in(logs)
        if self.actions:
            if len(mine) < len(logs.actions):
                raise PolicyError(f"The logs have actions besides {listing(self.actions)}.")
            action = self.coding.action(np.argsort(mine)[logs.action])
        elif logs.action.shape[1] == self.coding.action_width:
            action = self.coding.action(logs.action)
        else:
            raise PolicyError(f"The policy's action is {listing(self.roles.action_columns)}.")
        observation = self.coding.observation(self.columns_in(logs), len(logs))
        return self.operators.filter.run(observation, action, logs.step)

    def __repr__(self) -> str:
        choices = (
            f"among {listing(self.actions)}" if self.actions else listing(self.roles.action_columns)
        )
        return (
            f"Deterministic policy for {self.steps} steps, choosing {choices}"
            f" from {listing(self.uses)}"
        )


@dataclass
class Memory:
    step: int
    """Of the next decision."""
    state: Floats
    action: Floats
    within_limits: Bools | bool
    familiar: Bools | bool
    bare: bool
    """Whether the action is to be a number, not an array of one."""


class StateActor(Actor[Memory]):
    policy: StatePolicy

    def __init__(self, policy: StatePolicy, batch: int | None, seed: Any) -> None:
        super().__init__(batch, seed)
        self.policy = policy
        self._memory = Memory(0, np.zeros(0), np.zeros(0), True, True, False)
        self._reads_all = policy.uses == policy.roles.observed

    def act(self, observation: Any, *, previous_action: Any = None) -> Any:
        policy, memory, filter = self.policy, self._memory, self.policy.operators.filter
        seen, familiar = self._coded(observation)
        taken = memory.action if previous_action is None else self._taken(previous_action)
        state = filter.shift(memory.state, taken, seen) if memory.step else filter.begin(seen)
        if policy.allowed:
            room, kept = policy.allowed.room(
                self._columns(observation), self._size, taken if taken.size else None
            )
            action, within = policy.choose(state, memory.step, room)
            within = within & kept
        else:
            action, within = policy.choose(state, memory.step)
        bare = policy.template is None and not isinstance(observation, np.ndarray)
        self._memory = Memory(memory.step + 1, state, action, within, familiar, bare)
        return self._advice()

    def saw(self, observation: Any) -> bool:
        filter = self.policy.operators.filter
        seen = self._coded(observation)[0]
        low = filter.low[filter.observed]
        high = filter.high[filter.observed]
        last = self._memory.state[..., filter.observed]
        return self.step > 0 and np.allclose(seen.clip(low, high), last.clip(low, high), 0, 1e-12)

    def _coded(self, observation: Any) -> tuple[Floats, Bools | bool]:
        """The observation as a vector or a batch of them, and whether the data held its like."""
        policy = self.policy
        if not self._batched:
            with suppress(LookupError, ValueError):
                pairs = zip(policy.coding.encodings, self._values(observation), strict=True)
                return np.array([x for encoding, value in pairs for x in encoding.one(value)]), True
        columns = self._columns(observation)
        seen = policy.coding.observation(columns, self._size)
        known = [policy.encodings[name].familiar(column) for name, column in columns.items()]
        return seen if self._batched else seen[0], np.all(known, axis=0)

    def _values(self, observation: Any) -> Any:
        if self._reads_all and isinstance(observation, np.ndarray):
            return observation.ravel().tolist()
        uses = self.policy.uses
        given = by_column(observation, uses, self.policy.roles.observed, batched=False)
        return [given[name] for name in uses]

    def _taken(self, action: Any) -> Floats:
        coding, names = self.policy.coding, self.policy.roles.action_columns
        if coding.actions:
            taken = coding.action(chances(action, coding.actions, self._size).argmax(axis=0))
        else:
            if np.asarray(action, object).size == self._size * len(names) > 1:
                action = np.asarray(action, object).reshape(self._size, -1)
            taken = coding.action(amounts(action, names, coding.action_bounds, self._size))
        return taken if self._batched else taken[0]

    def _advice(self) -> Any:
        policy, action = self.policy, self._memory.action
        if policy.actions:
            index = action.argmax(axis=-1)
            return np.array(policy.actions)[index] if self._batched else policy.actions[index]
        advice = (policy.allowed or policy.coding).amounts(action)
        if policy.template is not None:
            shape = action.shape[:-1] + policy.template.shape
            return advice.astype(policy.template.dtype).reshape(shape)
        if self._memory.bare and advice.shape[-1] == 1:
            return advice[:, 0] if self._batched else advice.item()
        return advice

    def _decision(self) -> Decision:
        memory, operators = self._memory, self.policy.operators
        leverage = operators.leverage(operators.filter.pair(memory.state, memory.action)[1])
        flags = np.broadcast_arrays(
            (leverage < _MOST_LEVERAGE) & memory.familiar, memory.within_limits
        )
        return Decision(
            self._advice(), *(f.copy() if self._batched else bool(f.all()) for f in flags)
        )
