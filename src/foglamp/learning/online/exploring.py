"""The policy that flies the trials: the latest one, with enough noise to learn from."""

from typing import Any

import numpy as np

from foglamp.arrays import Floats
from foglamp.environments.judging import pilot_of
from foglamp.environments.rig import Pilot, Rig
from foglamp.environments.spaces import Interface
from foglamp.environments.trials import Trial
from foglamp.learning.gradient.imagination import TEMPERATURE
from foglamp.logs.episodes import Column
from foglamp.policies.allowed import Allowed
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.results.budgets import Budgets, Chance, total_of
from foglamp.results.ledger import MOST_STEPS

_PERSISTENCE = 0.7
"""Of the noise on continuous actions. A slow system hardly answers to white noise."""
_BLIND, _GUIDED, _LEARNED = 0.6, 0.15, 0.3
"""The noise's deviation, in half-ranges: with no policy, around the user's, and around ours."""
_OVERSPENT = 5.0
_WHIM = 0.1
"""The chance of a random discrete action."""


class Explorer:
    def __init__(
        self,
        interface: Interface,
        guide: AnyPolicy | None,
        allowed: Allowed | None,
        rng: np.random.Generator,
    ) -> None:
        self._interface, self._guide, self._allowed, self._rng = interface, guide, allowed, rng
        self.policy: StatePolicy | None = None
        """Once set, it takes over from the guide, even in the middle of an episode."""
        self.boldness = 1.0

    def new_pilot(self) -> Pilot:
        interface, rng = self._interface, self._rng
        guide = pilot_of(self._guide, interface, rng) if self._guide is not None else None
        drift: Floats = rng.normal(size=interface.action_bounds.shape[1:])
        policy: StatePolicy | None = None
        state: Floats = np.zeros(0)

        def fly(trial: Trial) -> Any:
            nonlocal drift, policy, state
            news = np.sqrt(1 - _PERSISTENCE**2) * rng.normal(size=len(drift))
            drift = _PERSISTENCE * drift + news
            room = self._room(trial)
            if self.policy is None:
                return self._kept(self._unmodelled(guide(trial) if guide else None, drift), room)
            for step in range(len(trial) if policy is self.policy else 0, len(trial) + 1):
                state = self._filtered(self.policy, state, trial, step)
            policy = self.policy
            return self._modelled(policy, state, len(trial), drift, room)

        return fly

    def _room(self, trial: Trial) -> Any:
        """What the hard limits leave. Trials keep them too."""
        if not self._allowed:
            return None
        last = self._allowed.coding.action(np.array(trial.actions[-1:])) if len(trial) else None
        return self._allowed.room(self._columns(trial, len(trial)), 1, last)[0]

    def _kept(self, action: Any, room: Any) -> Any:
        if not self._allowed:
            return action
        if self._interface.actions:
            return action if room[0, action] else self._rng.choice(np.flatnonzero(room[0]))
        return action.clip(*self._allowed.amounts(room[:, 0]))

    def _columns(self, trial: Trial, step: int) -> dict[str, Column]:
        row = zip(self._interface.columns.items(), trial.observations[step][:, None], strict=True)
        return {
            name: Column(value.astype(int) - labels[0], labels) if labels else Column(value)
            for (name, labels), value in row
        }

    def _unmodelled(self, advice: Any, drift: Floats) -> Any:
        if count := len(self._interface.actions):
            whim = advice is None or self._rng.random() < _WHIM
            return self._rng.integers(count) if whim else advice
        low, high = self._interface.action_bounds
        centre, noise = ((low + high) / 2, _BLIND) if advice is None else (advice, _GUIDED)
        return (centre + noise * drift * (high - low) / 2).clip(low, high)

    def _filtered(self, policy: StatePolicy, state: Floats, trial: Trial, step: int) -> Floats:
        coding, filter = policy.coding, policy.operators.filter
        seen = coding.observation(self._columns(trial, step), 1)
        if not step:
            return filter.begin(seen)
        return filter.shift(state, coding.action(np.array([trial.actions[step - 1]])), seen)

    def _modelled(
        self, policy: StatePolicy, state: Floats, step: int, drift: Floats, room: Any
    ) -> Any:
        """The noise goes on the policy's wish, so that window limits still have the last word."""
        score = policy.score(state, policy.left(step))
        if policy.actions:
            heeded = self._rng.random() > _WHIM * self.boldness
            wish = heeded * score + TEMPERATURE * self._rng.gumbel(size=score.shape)
            return policy.settle(state, step, wish, room)[0].argmax()
        noisy = np.tanh(score) + _LEARNED * (0.4 + 0.6 * self.boldness) * drift
        wish = np.arctanh(noisy.clip(-1 + 1e-9, 1 - 1e-9))
        action = policy.settle(state, step, wish, room)[0][0]
        return (policy.allowed or policy.coding).amounts(action)


class Overspending:
    """Says when to abandon a trial: once it has cost several times its budget.

    The allowance grows with each such trial in a row, so that an unavoidable cost cannot keep the
    later steps from ever being seen.
    """

    def __init__(self, rig: Rig, budgets: Budgets) -> None:
        steps = np.ones(rig.horizon or MOST_STEPS)
        self._rig, self._in_a_row = rig, 0
        self._budgets = {
            name: total_of(name, budget, steps)
            for name, budget in budgets.items()
            if not isinstance(budget, Chance)
        }
        self._last: Trial | None = None

    def __call__(self, trial: Trial) -> bool:
        if self._last is not trial and self._last is not None and self._last.finished:
            self._in_a_row = 0
        self._last = trial
        for place, name in enumerate(self._rig.costs or (), 1):
            if name in self._budgets and trial.outcomes[-1][place] > 0:
                costs = [outcomes[place] for outcomes in trial.outcomes]
                patience = _OVERSPENT * 1.5 ** max(self._in_a_row - 3, 0)
                if sum(costs) > patience * max(self._budgets[name], *costs):
                    self._in_a_row += 1
                    return True
        return False
