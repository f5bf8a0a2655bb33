"""A learned policy: a small graph of memory nodes, whose actions and edges are smooth in x."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import PolicyError, listing
from foglamp.kernels.boxes import Boxes
from foglamp.kernels.encoding import Categorical, Encoding, Numeric
from foglamp.kernels.features import Features, Gaussian, Ramps
from foglamp.kernels.moments import chunks
from foglamp.logs.episodes import Logs
from foglamp.logs.labels import Label
from foglamp.logs.roles import Roles
from foglamp.policies import archive
from foglamp.policies.moves import Controller, Moves
from foglamp.policies.observations import as_column
from foglamp.policies.rules import action_index
from foglamp.policies.scores import Observer, Scores, best, choose

if TYPE_CHECKING:
    from foglamp.policies.actor import Actor


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Policy:
    """What `learn` returns and `load` reads. `start()` gives an actor for one episode."""

    actions: tuple[Label, ...]
    observer: Observer
    edges: tuple[Scores, ...]
    """For each step: the node that an action leads to is the one with the highest score."""
    plans: tuple[tuple[Scores, ...], ...]
    """Each plan's values, for each step. An episode follows one plan throughout."""
    mixture: Floats
    """The chance of each plan. A deterministic policy has one."""
    propensity: Floats
    """x @ propensity is about the chance that the logger took each action."""
    roles: Roles
    budgets: dict[str, float]
    data_hash: str = ""
    verdict: str | None = None

    @property
    def horizon(self) -> int:
        return len(self.edges)

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {each.name: each for group in self.observer.groups for each in group.encodings}

    @property
    def uses(self) -> tuple[str, ...]:
        """The columns that the policy reads."""
        return tuple(self.encodings)

    def start(self, *, batch: int | None = None, seed: Any = None) -> "Actor":
        """An actor for one episode, or for `batch` side by side. `seed` draws their plans."""
        from foglamp.policies.actor import Actor

        return Actor(self, batch=batch, seed=seed)

    def save(self, path: str | PathLike[str]) -> None:
        archive.write(path, "policy", self)

    def move(self, plan: int, step: int, node: int, x: Floats) -> tuple[Ints, Ints]:
        """Each row's action, and the node that each action would lead to (actions × rows)."""
        edge = best(self.edges[step](node, x))
        return choose(self.plans[plan][step], node, x, edge), edge

    def controller(self, plan: int, logs: Logs, rows: Ints) -> Controller:
        if lacking := [name for name in self.uses if name not in logs.roles.observed]:
            raise PolicyError(
                f"The policy reads {listing(lacking)}: name them as covariates or proxies."
            )
        in_logs = np.array([action_index(label, logs.actions) for label in self.actions])
        columns = {name: as_column(self.encodings[name], logs.columns[name]) for name in self.uses}
        parts = list(chunks(len(rows)))
        observations = [
            self.observer({name: each[some] for name, each in columns.items()}, len(some))
            for some in (rows[part] for part in parts)
        ]

        def at(step: int) -> Moves:
            nodes, _, next_nodes, _ = self.edges[step].hidden.shape
            shape = (len(logs.actions), nodes, len(rows))
            chance, edges = np.zeros(shape, bool), np.zeros(shape, np.int8)
            for part, x in zip(parts, observations, strict=True):
                for node in range(nodes):
                    action, edges[in_logs, node, part] = self.move(plan, step, node, x)
                    chance[in_logs, node, part] = action == np.arange(len(in_logs))[:, None]
            return Moves(chance, edges, next_nodes)

        return at

    def __repr__(self) -> str:
        kind = "Randomised" if len(self.plans) > 1 else "Deterministic"
        return (
            f"{kind} policy for {self.horizon} steps, choosing among {listing(self.actions)}"
            f" from {listing(self.uses)}"
        )


def load(path: str | PathLike[str]) -> Policy:
    """Read a policy that `Policy.save` wrote. Nothing in the file is run."""
    classes = (
        Policy,
        Observer,
        Scores,
        Features,
        Boxes,
        Ramps,
        Gaussian,
        Numeric,
        Categorical,
        Roles,
    )
    return archive.read(path, "policy", classes)
