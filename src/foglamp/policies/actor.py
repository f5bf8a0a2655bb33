"""A learned policy in use: it takes observations, gives actions, and remembers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from foglamp import archive
from foglamp.errors import PolicyError, require_count
from foglamp.logs.episodes import Column
from foglamp.policies.learned import Policy
from foglamp.policies.observations import as_column, by_column


@dataclass(frozen=True)
class Decision:
    """For a batch, each field is an array."""

    action: Any
    supported: Any
    """Whether the data hold observations like this one, and the action among them."""
    within_limits: Any
    """Whether the action keeps the window limits and the largest change. Only `never` outranks the
    latter. Other budgets are not checked when acting."""


class Counting(Protocol):
    @property
    def step(self) -> int: ...


Remembered = TypeVar("Remembered", bound=Counting)


class Actor(ABC, Generic[Remembered]):
    policy: Policy
    _memory: Remembered
    """All that is carried from one step to the next. It is replaced only by a step that worked."""

    def __init__(self, batch: int | None, seed: Any) -> None:
        if batch is not None:
            require_count("batch", batch, 1)
        if not (seed is None or isinstance(seed, np.random.Generator)):
            require_count("seed", seed, 0)
        self._batched, self._size = batch is not None, batch or 1

    @property
    def step(self) -> int:
        """How many decisions this actor has made."""
        return self._memory.step

    @abstractmethod
    def act(self, observation: Any, *, previous_action: Any = None) -> Any:
        """The action, in the user's own labels or units.

        `observation` maps columns to values, or is what the environment gave. Give
        `previous_action` if the last advice was overridden. An error costs no step.
        """

    @abstractmethod
    def saw(self, observation: Any) -> bool:
        """Whether this is the observation behind the last decision."""

    @abstractmethod
    def _decision(self) -> Decision: ...

    def decide(self, observation: Any, *, previous_action: Any = None) -> Decision:
        """As `act`, with whether the data support the action, and whether it is within limits."""
        self.act(observation, previous_action=previous_action)
        return self._decision()

    @property
    def last_decision(self) -> Decision:
        if not self.step:
            raise PolicyError("This actor has not decided anything yet.")
        return self._decision()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the memory, so that `restore` can go on with the episode in another process."""
        batch = self._size if self._batched else None
        archive.write(
            path, "episode", (archive.fingerprint(self.policy), batch, vars(self._memory))
        )

    def restore(self, path: str | PathLike[str]) -> None:
        fingerprint, batch, memory = archive.read(path, "episode", ())
        if fingerprint != archive.fingerprint(self.policy):
            raise PolicyError(f"{path} is an episode of another policy.")
        self._batched, self._size = batch is not None, batch or 1
        self._memory = type(self._memory)(**memory)

    def _columns(self, observation: Any) -> dict[str, Column]:
        policy = self.policy
        given = by_column(observation, policy.uses, policy.roles.observed, batched=self._batched)
        columns = {name: as_column(each, given[name]) for name, each in policy.encodings.items()}
        for name, column in columns.items():
            if len(column.data) != self._size:
                raise PolicyError(
                    f"{name!r} has {len(column.data)} values for {self._size} episodes."
                    " start(batch=n) runs n side by side."
                )
        return columns
