"""The value of a policy with continuous actions, by simulation that the logs correct.

Each simulated step is the model's prediction, plus the error that the model made on a logged row
nearby. That is doubly robust: right if the model is, and right if the rows are close. The episodes
are dealt into groups, each with its own simulation, and the groups' spread is the sampling error.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.errors import PolicyError
from foglamp.kernels.features import indicators
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy, Choices, player
from foglamp.policies.rules import FromColumn, Logged
from foglamp.psr.coding import Record
from foglamp.psr.forecast import columns_of
from foglamp.psr.identify import Dynamics
from foglamp.psr.operators import Operators
from foglamp.psr.support import bounded
from foglamp.results.follow_up import follow_up_weights
from foglamp.results.ledger import Ledger
from foglamp.results.logged import measure_logged
from foglamp.results.measurement import Measurement, weighted_sum

_GROUPS = 12
_NEIGHBOURS = 2
_SIMULATED_STEPS = 120_000
_MATCHED_DIRECTIONS = 6
_ACTION_WEIGHT = 2.0
_FAR = 8.0
"""The leverage, in units of the edge of the logs, at which nothing is known."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Matcher:
    logs: Logs
    readable: tuple[str, ...]
    """The columns that a policy may read."""
    dynamics: Dynamics
    timed: bool
    """Whether the step is among the columns."""
    seed: int

    @cached_property
    def record(self) -> Record:
        return Record.of(self.logs, self.dynamics.coding)

    @cached_property
    def states(self) -> Floats:
        return self.dynamics.states_in(self.logs)

    @cached_property
    def group(self) -> Ints:
        """Of each episode."""
        return np.random.default_rng(self.seed).permutation(self.logs.episodes) % _GROUPS

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        return self.dynamics.errors(self.record, self.states)

    @cached_property
    def _edged(self) -> Operators:
        return bounded(self.dynamics, near_logger=True)

    @cached_property
    def _metric(self) -> Floats:
        """Rows are near if their actions are, and the parts of the state that the kernel heeds."""
        width, action = self.states.shape[1], self.dynamics.record.action
        heeded = self.dynamics.operators.filter.features.metric[:width]
        spread = np.atleast_2d(np.cov(self.dynamics.states @ heeded, rowvar=False))
        values, vectors = np.linalg.eigh(spread)
        state = heeded @ vectors[:, -_MATCHED_DIRECTIONS:] / np.sqrt(values[-1] + 1e-12)
        metric = np.zeros((width + action.shape[1], state.shape[1] + action.shape[1]))
        metric[:width, : state.shape[1]] = state
        metric[width:, state.shape[1] :] = np.diag(_ACTION_WEIGHT / (action.std(axis=0) + 1e-6))
        return metric

    @cached_property
    def _pools(self) -> list[tuple[Ints, Any]]:
        from scipy.spatial import KDTree

        points = np.hstack([self.states, self.record.action]) @ self._metric
        pools = [np.flatnonzero(self.group[self.logs.episode] == g) for g in np.unique(self.group)]
        return [(rows, KDTree(points[rows])) for rows in pools]

    def _logged(self, ledger: Ledger) -> Measurement:
        followed = follow_up_weights(self.logs, self.states, np.arange(len(self.logs)))
        measured = measure_logged(self.logs, followed, ledger)
        return replace(
            measured, influence=measured.influence @ indicators(self.group, len(self._pools))
        )

    def measure(self, policy: AnyPolicy, ledger: Ledger) -> Measurement:
        """What the model gets wrong nearby, it may also get wrong in between: so the size of the
        correction is allowed for once more, and so is every step beyond the logs."""
        if isinstance(policy, Logged):
            return self._logged(ledger)
        if isinstance(policy, FromColumn):
            raise PolicyError(
                "With continuous actions, give the rule itself, not a column of its actions."
            )
        corrected, plain = (self._simulate(policy, ledger, matched) for matched in (True, False))
        return corrected.allowing(corrected.value - plain.value)

    def _simulate(self, policy: AnyPolicy, ledger: Ledger, matched: bool) -> Measurement:
        logs, coding, operators = self.logs, self.dynamics.coding, self._edged
        rng, groups = np.random.default_rng(self.seed), len(self._pools)
        each = int(np.clip(_SIMULATED_STEPS / ledger.horizon / groups, 20, 4000))
        state = self.states[
            np.concatenate([self._starts(rows, each, rng) for rows, _ in self._pools])
        ]
        choose = player(
            policy, Choices((), logs.roles.action_columns, logs.action_bounds), len(state), rng
        )
        totals, alive, action = np.zeros((ledger.size, len(state))), np.ones(len(state)), None
        weight, survival, beyond, count = np.zeros(len(logs)), [], 0.0, len(ledger.names)
        moved = np.flatnonzero(logs.has_next)
        for step, discount in enumerate(ledger.discounts):
            seen = columns_of(coding, state[:, operators.filter.observed])
            action = choose({name: seen[name] for name in self.readable}, action)
            x, features = operators.filter.pair(state, coding.action(action))
            near = self._near(x, rng) if matched else rng.integers(len(logs), size=(len(x), 1))
            outcomes = operators.links(features) + self.errors[0][near[:, 0]] * matched
            totals[:count] += discount * alive * outcomes[:, :-1].T
            weight += np.bincount(near[:, 0], discount * alive / len(x), len(logs))
            beyond += (
                discount * (np.abs(alive) @ _strangeness(operators.leverage(features))) / len(x)
            )
            survival.append(alive.mean())
            if ledger.terminates:
                totals[-2] += discount * alive
            if step == ledger.horizon - 1:
                break
            totals += np.outer(ledger.on_termination(step), alive * outcomes[:, -1])
            alive = alive * (1 - outcomes[:, -1])
            near = np.column_stack([near, rng.choice(moved, len(x))])
            source = near[np.arange(len(x)), logs.has_next[near].argmax(axis=1)]
            mean = features @ operators.prediction + self.errors[1][source]
            observation, _ = operators.observe(
                mean, 0 * mean, rng.random((len(x), operators.groups.shape[1]))
            )
            state = operators.filter.update(x, features, observation)
        by_group = totals.reshape(ledger.size, groups, each).mean(axis=2)
        value = by_group.mean(axis=1)
        influence = (by_group - value[:, None]) / np.sqrt(groups * max(groups - 1, 1))
        measured = weighted_sum(ledger, value=value, influence=influence, weight=weight)
        unknown = beyond * np.diff(ledger.range, axis=0)[0] / ledger.discounts.sum() / 2
        return replace(measured, uncovered=unknown[:, None], survival=np.array(survival))

    def _starts(self, rows: Ints, count: int, rng: np.random.Generator) -> Ints:
        """Evenly spaced in weight, which is less noisy than drawing them."""
        rows = rows if self.logs.continuing else rows[self.logs.step[rows] == 0]
        mass = np.cumsum(self.logs.weight[rows] + 1e-12)
        return rows[mass.searchsorted((np.arange(count) + rng.random()) / count * mass[-1])]

    def _near(self, x: Floats, rng: np.random.Generator) -> Ints:
        """Simulated steps × the nearest rows in their own group, in random order."""
        points = np.split(x @ self._metric, len(self._pools))
        near = [
            rows[np.minimum(tree.query(some, _NEIGHBOURS, eps=0.3)[1], len(rows) - 1)]
            for (rows, tree), some in zip(self._pools, points, strict=True)
        ]
        return rng.permuted(np.vstack(near), axis=1)


def _strangeness(leverage: Floats) -> Floats:
    return np.log(leverage.clip(1, _FAR)) / np.log(_FAR)
