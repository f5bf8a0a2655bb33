"""What happens at each step under a policy, and how well the logs cover it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats
from foglamp.logs.episodes import Logs
from foglamp.results.ledger import Ledger


@dataclass(frozen=True, kw_only=True)
class Moment:
    """One step. Every field is a sum over the episodes that reach it, each by its chance."""

    weight: Floats
    """Of each logged row that stands for it."""
    rows: float
    """How many could have."""
    outcomes: Floats
    actions: Floats
    """The chance of each label, or the amount in each action column."""
    unseen: float = 0.0
    """The chance of a choice that the logger as good as never made in such a situation."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    """Point estimates, with an entry for each step."""

    outcomes: dict[str, Floats]
    """The expected reward and costs, counting the episodes that have ended. Not discounted."""
    actions: dict[str, Floats]
    """Each label's share, or each action column's mean, in the episodes that go on."""
    survival: Floats
    effective_rows: Floats
    """(Σ w)² / Σ w² for the rows' weights w: how many rows of equal weight they are worth."""
    concentrability: Floats
    """The mean of w², where w has mean 1 (Hong, Qi and Xu, Eq. 19)."""
    unseen: Floats
    """The share of choices that the logger as good as never made in such a situation."""

    @classmethod
    def of(cls, moments: Iterable[Moment], logs: Logs, ledger: Ledger) -> "Course":
        parts = [
            (m.weight.sum(), m.weight @ m.weight, m.rows, m.unseen, m.outcomes, m.actions)
            for m in moments
        ]
        alive, squares, rows, unseen, outcomes, actions = map(np.array, zip(*parts, strict=True))
        effective = alive**2 / (squares + 1e-300)
        going = np.maximum(alive, 1e-9)
        count, survival = len(ledger.names), alive.clip(0, 1)
        means = outcomes[:, :count] / going[:, None]
        means = survival[:, None] * means.clip(ledger.low[:count], ledger.high[:count])
        means += np.outer(1 - survival, ledger.afterward[:count])
        least, most = (0, 1) if logs.actions else logs.action_bounds[..., None]
        chosen = (actions.T / going).clip(least, most)
        named = dict(zip(ledger.names, means.T, strict=True))
        return cls(
            outcomes={name: each for name, each in named.items() if name not in ledger.flags},
            actions=dict(
                zip(map(str, logs.actions or logs.roles.action_columns), chosen, strict=True)
            ),
            survival=survival,
            effective_rows=effective,
            concentrability=rows / np.maximum(effective, 1e-9),
            unseen=(unseen / going).clip(0, 1),
        )
