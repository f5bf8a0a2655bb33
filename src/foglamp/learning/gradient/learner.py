"""A predictive-state model and a policy, improved in turn."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats
from foglamp.learning.gradient.ascent import Ascent, Goal
from foglamp.learning.gradient.imagination import World
from foglamp.learning.gradient.lookout import Lookout
from foglamp.logs.episodes import Logs
from foglamp.policies.allowed import Allowed
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.shield import Window
from foglamp.psr.identify import Dynamics, identify, sample
from foglamp.psr.support import bounded
from foglamp.results.ledger import Ledger

_FORESIGHT = 30
"""In steps. What lies much further ahead is left out of the gradient, though not of the budgets."""


@dataclass(frozen=True, kw_only=True)
class Stage:
    rounds: int
    heat: tuple[float, float] = (1, 1)
    """At the start and at the end."""
    caution: float = 0.1
    """How fast trust falls beyond the data."""
    multipliers: tuple[float, float] = (0.01, 100)
    binding: bool = True
    """Whether the policy is meant for use. If so it is the best one within the limits, and trust
    falls from the very edge of the data. If not it is the latest, and may go further afield."""


class Learner:
    _dynamics: Dynamics

    def __init__(
        self,
        uses: tuple[str, ...],
        windows: dict[str, Window],
        allowed: Allowed | None,
        rows: int,
        rng: np.random.Generator,
        *,
        offline: bool,
    ) -> None:
        """`rows` is how many there will be in the end."""
        self._uses, self._windows, self._rows = uses, windows, rows
        self._allowed, self._offline, self._rng = allowed, offline, rng
        self._ascent: Ascent | None = None

    def refit(self, logs: Logs, iterations: int) -> None:
        """A new fit can come out worse than the last one, whose filter then stays."""
        logs = sample(logs, self._rng)
        new = identify(logs, self._uses, self._rng, iterations=iterations, rows=self._rows)
        if self._ascent and self._dynamics.states.shape[1] == new.states.shape[1]:
            old = self._dynamics.updated(logs, self._rng)
            if old.sees(logs) and old.misfit < new.misfit:
                new = old
            else:
                self._ascent.translate(old.states, new.states)
        else:
            widths = new.states.shape[1], new.coding.action_width, logs.outcomes.shape[1]
            self._ascent = Ascent(*widths, not logs.continuous, self._rng)
        self._logs, self._dynamics = logs, new

    def update(self, logs: Logs) -> None:
        """Refit all but the filter, so that a state keeps its meaning."""
        self._logs = sample(logs, self._rng)
        self._dynamics = self._dynamics.updated(self._logs, self._rng)

    def improve(
        self, ledger: Ledger, limits: dict[str, float], stage: Stage, *, timed: bool
    ) -> tuple[StatePolicy, Floats]:
        """The policy, and its imagined totals: outcomes × episodes."""
        assert self._ascent, "refit comes first"
        logs = self._logs
        states = self._dynamics.states
        world = self._world(ledger, stage)
        goal = Goal(
            starts=states if logs.continuing else states[logs.step == 0],
            discounts=ledger.discounts,
            timed=timed and not self._windows,
            noisy=not stage.binding,
            limits=np.array([limits.get(name, np.inf) for name in ledger.names[1:]]),
            least=ledger.range[0][1 : len(ledger.names)],
            flags=np.array([name in ledger.flags for name in ledger.names[1:]], bool),
            multipliers=stage.multipliers,
        )
        # More data can tell finer policies apart.
        rounds = int(stage.rounds * np.clip(self._rows / 3000, 1, 3))
        tried = self._ascent.improve(world, goal, states, np.linspace(*stage.heat, rounds))
        chosen = max(tried, key=lambda each: each.merit) if stage.binding else tried[-1]
        policy = StatePolicy(
            actions=logs.actions,
            roles=logs.roles,
            budgets={},
            coding=self._dynamics.coding,
            operators=world.operators,
            layers=chosen.actor,
            steps=ledger.horizon,
            timed=goal.timed,
            windows=self._windows,
            allowed=self._allowed,
            worst=world.worst,
            caution=stage.caution,
        )
        return policy, chosen.totals

    def _world(self, ledger: Ledger, stage: Stage) -> World:
        logs = self._logs
        dynamics = self._dynamics
        count = len(ledger.names)
        low, high = ledger.low[:count], ledger.high[:count]
        unit = np.append(logs.outcomes[:, 0].std(), (high - low)[1:])
        near_logger = self._offline and logs.continuous
        return World(
            operators=bounded(dynamics, near_logger=near_logger)
            if stage.binding
            else dynamics.operators,
            worst=np.append(low[0], high[1:]),
            caution=float(stage.caution),
            unit=np.where(unit > 1e-9 * np.abs(high), unit, np.maximum(np.abs(high), 1e-9)),
            afterward=ledger.afterward[:count],
            foresight=float(min(ledger.discount, 1 - 1 / _FORESIGHT)),
            lookout=Lookout.of(self._allowed, dynamics.coding) if self._allowed else None,
        )
