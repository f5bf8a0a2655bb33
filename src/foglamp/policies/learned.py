"""What every learned policy offers, whichever model it came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp import archive
from foglamp.arrays import Ints
from foglamp.errors import PolicyError, listing
from foglamp.kernels.encoding import Encoding
from foglamp.logs.episodes import Column, Logs
from foglamp.logs.labels import Labels
from foglamp.logs.roles import Roles
from foglamp.policies.allowed import Allowed
from foglamp.policies.observations import as_column
from foglamp.policies.rules import action_index

if TYPE_CHECKING:
    from foglamp.policies.actor import Actor


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Policy(ABC):
    """What `learn` and `train` return, and `load` reads. `start()` gives an actor."""

    actions: Labels
    """The labels. There are none if actions are continuous."""
    roles: Roles
    budgets: dict[str, float]
    data_hash: str = ""
    verdict: str | None = None
    allowed: Allowed | None = None

    @property
    @abstractmethod
    def horizon(self) -> int:
        """The length of the episodes that it was learned and judged on."""

    @property
    @abstractmethod
    def encodings(self) -> dict[str, Encoding]: ...

    @abstractmethod
    def start(self, *, batch: int | None = None, seed: Any = None) -> "Actor[Any]":
        """An actor for one episode, or for `batch` side by side. `seed` draws their plans."""

    @property
    def uses(self) -> tuple[str, ...]:
        """The columns that the policy reads."""
        return tuple(self.encodings)

    def save(self, path: str | PathLike[str]) -> None:
        archive.write(path, "policy", self)

    def columns_in(self, logs: Logs) -> dict[str, Column]:
        if lacking := [name for name in self.uses if name not in logs.roles.observed]:
            raise PolicyError(
                f"The policy reads {listing(lacking)}: name them as covariates or proxies."
            )
        return {name: as_column(self.encodings[name], logs.columns[name]) for name in self.uses}

    def actions_in(self, logs: Logs) -> Ints:
        """Each of its actions' index in the logs."""
        if bool(self.actions) == logs.continuous:
            raise PolicyError(
                "Of the policy and the logs, one has continuous actions and the other has labels."
                " action_bounds= makes the logs' continuous."
            )
        return np.array([action_index(label, logs.actions) for label in self.actions], int)
