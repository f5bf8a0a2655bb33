"""The value of a policy with continuous actions, by simulation that the logs correct.

Each simulated step is the model's prediction, plus the error that the model made on a logged row
nearby. That is doubly robust: right if the model is, and right if the rows are close. The episodes
are dealt into groups, each with its own simulation, and the groups' spread is the sampling error.
"""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.checks import INSUFFICIENT
from foglamp.errors import PolicyError
from foglamp.kernels.features import indicators, lagged
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy, Choices, player
from foglamp.policies.rules import FromColumn, Logged
from foglamp.psr.identify import ITERATIONS, Dynamics, identify
from foglamp.psr.support import FAR, bounded
from foglamp.results.follow_up import follow_up_weights
from foglamp.results.ledger import Ledger
from foglamp.results.logged import measure_logged
from foglamp.results.measurement import Measurement, weighted_sum
from foglamp.unconfounded.matching import Pools
from foglamp.unconfounded.plausible import Levels, Runs
from foglamp.unconfounded.state import habits, with_covariates
from foglamp.unconfounded.sufficiency import logger_heard_outcomes, misses_past, misses_time

_SIMULATED_STEPS = 120_000


class Simulations:
    def __init__(self, logs: Logs, *, remembers: bool, seed: int) -> None:
        """The step and the last outcomes join the state if the logs show that they are needed."""

        def fitted(logs: Logs) -> Dynamics:
            names, rng = logs.roles.observations, np.random.default_rng(seed)
            return identify(logs, names, rng, iterations=ITERATIONS * remembers, memory=remembers)

        self._readable, self._seed = logs.roles.observed, seed
        logs = logs if remembers else with_covariates(logs, habits(logs))
        dynamics = fitted(logs)
        self._timed = not logs.continuing and misses_time(dynamics)
        added = [logs.step[:, None].astype(float)] * self._timed
        added += [lagged(logs.outcomes, logs.step, 1)] * logger_heard_outcomes(dynamics)
        if added:
            dynamics = fitted(logs := with_covariates(logs, np.hstack(added)))
        self._logs, self._coding = logs, dynamics.coding
        self._operators = bounded(dynamics, near_logger=True)
        self._pools = Pools(logs, dynamics, np.random.default_rng(seed))
        self._levels, self._runs = Levels(logs, dynamics.coding), Runs(logs)
        self._flaw = INSUFFICIENT if misses_past(dynamics) else None

    def measure(self, ledger: Ledger, *policies: AnyPolicy) -> tuple[list[Measurement], str | None]:
        flaw, logged = self._flaw, self._logs.horizon
        if self._timed and ledger.horizon > logged:
            flaw = f"The dynamics change with time, and the logs stop after {logged} steps."
        return [self._measure(policy, ledger) for policy in policies], flaw

    def _measure(self, policy: AnyPolicy, ledger: Ledger) -> Measurement:
        logs, pools = self._logs, self._pools
        if isinstance(policy, FromColumn):
            raise PolicyError(
                "With continuous actions, give the rule itself, not a column of its actions."
            )
        if isinstance(policy, Logged):
            followed = follow_up_weights(logs, pools.states, np.arange(len(logs)))
            own = measure_logged(logs, followed, ledger)
            return replace(own, influence=own.influence @ indicators(pools.group, len(pools)))
        # What the model gets wrong at the rows, it may also get wrong between them.
        corrected, plain = (self._simulate(policy, ledger, matched) for matched in (True, False))
        return corrected.allowing(corrected.value - plain.value)

    def _simulate(self, policy: AnyPolicy, ledger: Ledger, matched: bool) -> Measurement:
        logs, pools, operators = self._logs, self._pools, self._operators
        rng, outcomes = np.random.default_rng(self._seed), len(ledger.names)
        each = int(np.clip(_SIMULATED_STEPS / ledger.horizon / len(pools), 20, 4000))
        state, action = pools.starts(each, rng), None
        choices = Choices((), logs.roles.action_columns, logs.action_bounds)
        choose = player(policy, choices, len(state), rng)
        totals, alive = np.zeros((ledger.size, len(state))), np.ones(len(state))
        weight, survival, strayed = np.zeros(len(logs)), [], 0.0
        run = self._runs.empty(len(state))
        for step, discount in enumerate(ledger.discounts):
            seen = self._levels.columns(state[:, operators.filter.observed])
            action = choose({name: seen[name] for name in self._readable}, action)
            x, features = operators.filter.pair(state, self._coding.action(action))
            near = pools.near(x, rng) if matched else rng.integers(len(logs), size=(len(x), 1))
            *earned, ending = (
                operators.links(features) + matched * pools.outcome_errors[near[:, 0]]
            ).T
            totals[:outcomes] += discount * alive * np.array(earned)
            totals[outcomes:-1] += discount * alive  # The steps taken, if episodes can terminate.
            weight += np.bincount(near[:, 0], discount * alive / len(x), len(logs))
            strangeness = np.log(operators.leverage(features).clip(1, FAR)) / np.log(FAR)
            strangeness = np.maximum(strangeness, self._runs.strangeness(run))
            strayed += discount * np.mean(np.abs(alive) * strangeness)
            run = self._runs.extended(run, action)
            survival.append(alive.mean())
            if step < ledger.horizon - 1:
                totals += np.outer(ledger.on_termination(step), alive * ending)
                alive = alive * (1 - ending)
                state = operators.filter.update(x, features, self._observed(features, near, rng))
        by_group = totals.reshape(ledger.size, len(pools), each).mean(axis=2)
        value = by_group.mean(axis=1)
        influence = (by_group - value[:, None]) / np.sqrt(len(pools) * max(len(pools) - 1, 1))
        least, most = ledger.range
        return replace(
            weighted_sum(ledger, value=value, influence=influence, weight=weight),
            uncovered=(strayed / ledger.discounts.sum() * (most - least) / 2)[:, None],
            survival=np.array(survival),
        )

    def _observed(self, features: Floats, near: Ints, rng: np.random.Generator) -> Floats:
        """The next observations, by the first near row that has one, or else by any row."""
        operators, has_next = self._operators, self._logs.has_next
        near = np.column_stack([near, rng.choice(np.flatnonzero(has_next), len(near))])
        source = near[np.arange(len(near)), has_next[near].argmax(axis=1)]
        mean = features @ operators.prediction + self._pools.observation_errors[source]
        uniform = rng.random((len(near), operators.groups.shape[1]))
        return self._levels.rounded(operators.observe(mean, np.zeros_like(mean), uniform)[0], rng)
