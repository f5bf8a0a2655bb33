"""Any policy with finitely many memory nodes, in the one form that the models evaluate."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Rows, Values, gather, scatter

_KEPT_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Moves(ABC):
    """What a policy would do at one step, from each node, on seeing each row.

    An episode starts in node 0.
    """

    table: Values
    """It ends in nodes × rows."""
    next_nodes: int

    @property
    def nodes(self) -> int:
        return self.table.shape[-2]

    @property
    @abstractmethod
    def actions(self) -> Ints:
        """Those that it ever takes. Below, an axis of actions runs over these."""

    @abstractmethod
    def chance(self, action: int, rows: Rows) -> Floats | Bools:
        """Nodes × rows."""

    @abstractmethod
    def edge(self, action: int, rows: Rows) -> Ints:
        """Nodes × rows: the node that follows the action."""

    @abstractmethod
    def spread(self, mass: Floats, rows: Rows) -> Floats:
        """From nodes × rows to actions × next nodes × rows."""

    @abstractmethod
    def expected(self, values: Floats, rows: Rows) -> Floats:
        """The reverse: from totals × actions × next nodes × rows to totals × nodes × rows."""


class Chances(Moves):
    """The table is actions × nodes × rows. With several next nodes, each action has its own."""

    @cached_property
    def actions(self) -> Ints:
        return np.flatnonzero(self.table.any(axis=(1, 2)))

    def chance(self, action: int, rows: Rows) -> Floats | Bools:
        return self.table[action][:, rows]

    def edge(self, action: int, rows: Rows) -> Ints:
        return np.full((self.nodes, 1), action % self.next_nodes)

    def spread(self, mass: Floats, rows: Rows) -> Floats:
        sent = np.zeros((len(self.actions), self.next_nodes, mass.shape[1]))
        for own, action in zip(sent, self.actions, strict=True):
            own[action % self.next_nodes] = np.einsum("mn,mn->n", mass, self.chance(action, rows))
        return sent

    def expected(self, values: Floats, rows: Rows) -> Floats:
        reached = values[:, np.arange(len(self.actions)), self.actions % self.next_nodes]
        return np.einsum("oan,amn->omn", reached, self.table[..., rows][self.actions])


class Routes(Moves):
    """Without chance. The table holds action × next nodes + the next node."""

    @cached_property
    def actions(self) -> Ints:
        return np.unique(np.flatnonzero(np.bincount(self.table.ravel())) // self.next_nodes)

    def chance(self, action: int, rows: Rows) -> Bools:
        return self.table[:, rows] // self.next_nodes == int(action)

    def edge(self, action: int, rows: Rows) -> Ints:
        return (self.table[:, rows] - int(action) * self.next_nodes).clip(0, self.next_nodes - 1)

    def spread(self, mass: Floats, rows: Rows) -> Floats:
        sent = scatter(mass, self._among_actions(rows), len(self.actions) * self.next_nodes)
        return sent.reshape(len(self.actions), self.next_nodes, -1)

    def expected(self, values: Floats, rows: Rows) -> Floats:
        return gather(values.reshape(len(values), -1, values.shape[-1]), self._among_actions(rows))

    def _among_actions(self, rows: Rows) -> Ints:
        """The routes, numbered as if there were no other actions."""
        action, node = np.divmod(
            np.arange((self.actions[-1] + 1) * self.next_nodes), self.next_nodes
        )
        renumbered = self.actions.searchsorted(action) * self.next_nodes + node
        return renumbered.take(self.table[:, rows])


Controller = Callable[[int], Moves]
"""The moves at each step, on some rows of the logs. Equal steps may return the same object."""
Mixture = list[tuple[Controller, float]]
"""An episode follows one of them throughout, with the chance beside it."""


def remembered(controller: Controller, horizon: int) -> Controller:
    """The same, keeping the moves of as many steps as there is room for."""
    last = controller(horizon - 1)
    earlier = lru_cache(max(_KEPT_BYTES // last.table.nbytes, 2))(controller)
    return lambda step: last if step == horizon - 1 else earlier(step)
