"""What every simulated problem offers: confounded logs, and any policy's true value."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import Labels
from foglamp.logs.roles import Roles
from foglamp.policies.playing import AnyPolicy, Choices, player
from foglamp.policies.rules import Logged
from foglamp.readers.read import read_logs


class Task(ABC):
    """A simulator that runs many episodes side by side. Its state is whatever it likes."""

    roles: Roles
    actions: Labels
    horizon: int

    @abstractmethod
    def reset(self, episodes: int, rng: np.random.Generator) -> Any: ...

    @abstractmethod
    def observe(self, state: Any, rng: np.random.Generator) -> tuple[dict[str, Values], Ints]:
        """The observation columns, and the action that the logging policy would take."""

    @abstractmethod
    def advance(
        self, state: Any, action: Ints, step: int, rng: np.random.Generator
    ) -> tuple[Any, dict[str, Values]]:
        """The next state, and the columns that follow the action."""

    def table(self, episodes: int, *, seed: int) -> dict[str, Values]:
        """The logging policy's episodes, as columns."""
        steps = list(self._play(Logged(), episodes, seed))
        alive = np.stack([step.pop("alive") for step in steps], axis=1)
        return {name: np.stack([s[name] for s in steps], axis=1)[alive] for name in steps[0]}

    def logs(self, episodes: int, *, seed: int) -> Logs:
        return read_logs(self.table(episodes, seed=seed), **asdict(self.roles)).sample

    def value(
        self, policy: AnyPolicy, *, episodes: int = 200_000, seed: int = 0
    ) -> dict[str, float]:
        """The mean total of the reward and of each cost, by simulation."""
        outcomes = self.outcomes(policy, episodes=episodes, seed=seed)
        return {name: float(steps.sum() / episodes) for name, steps in outcomes.items()}

    def outcomes(self, policy: AnyPolicy, *, episodes: int, seed: int = 0) -> dict[str, Floats]:
        """Episodes × steps of the reward and of each cost, with 0 after termination."""
        names = self.roles.outcomes
        steps = [
            [step[n] * step["alive"] for n in names] for step in self._play(policy, episodes, seed)
        ]
        return dict(zip(names, np.transpose(steps, (1, 2, 0)), strict=True))

    def _play(self, policy: AnyPolicy, episodes: int, seed: int) -> Iterator[dict[str, Values]]:
        rng = np.random.default_rng(seed)
        choose = None
        if not isinstance(policy, Logged):
            choose = player(policy, Choices(self.actions), episodes, rng)
        state, alive = self.reset(episodes, rng), np.ones(episodes, bool)
        action: Values | None = None
        for step in range(self.horizon):
            observation, logged = self.observe(state, rng)
            readable = {name: observation[name] for name in self.roles.observed}
            action = choose(readable, action) if choose else logged
            state, outcome = self.advance(state, action, step, rng)
            place = {"episode": np.arange(episodes), "step": np.full(episodes, step)}
            chosen = {self.roles.action_columns[0]: np.array(self.actions)[action]}
            yield place | observation | chosen | outcome | {"alive": alive}
            if self.roles.terminated:
                alive = alive & np.logical_not(outcome[self.roles.terminated])
