"""The value of a policy with continuous actions, by simulation that the logs correct.

Each simulated step is the model's prediction, plus the error that the model made on a logged row
nearby. That is doubly robust: right if the model is, and right if the rows are close. The episodes
are dealt into groups, each with its own simulation, and the groups' spread is the sampling error.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, Values
from foglamp.bridge.checks import INSUFFICIENT
from foglamp.bridge.equations import FALSE_ALARMS
from foglamp.errors import PolicyError
from foglamp.kernels.features import indicators, lagged
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy, Choices, player
from foglamp.policies.rules import FromColumn, Logged
from foglamp.psr.identify import ITERATIONS, Dynamics, identify
from foglamp.psr.support import FAR, bounded
from foglamp.results.course import Moment
from foglamp.results.follow_up import follow_up_weights
from foglamp.results.ledger import Ledger
from foglamp.results.logged import logged_moments, measure_logged
from foglamp.results.measurement import Measurement, weighted_sum
from foglamp.results.questions import Question, chances_of, with_flags
from foglamp.unconfounded.matching import Pools
from foglamp.unconfounded.plausible import Levels, Runs, repeated
from foglamp.unconfounded.state import habits, with_covariates
from foglamp.unconfounded.sufficiency import logger_heard_outcomes, misses_time, sufficiency

_SIMULATED_STEPS = 120_000


@dataclass(frozen=True, kw_only=True)
class _Step:
    """Of the simulated episodes."""

    alive: Floats
    action: Floats
    outcomes: Floats
    """Episodes × (the reward, each cost, termination)."""
    source: Ints
    """The logged row whose errors were added."""
    strangeness: Floats
    """From 0 within the logs to 1 far outside them."""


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
        self._levels = Levels(logs, dynamics.coding)
        self._runs = Runs(logs)
        self.sufficiency = sufficiency(dynamics)

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        flaw = INSUFFICIENT if self.sufficiency < FALSE_ALARMS else None
        logged = self._logs.horizon
        if self._timed and asked.horizon > logged:
            flaw = f"The dynamics change with time, and the logs stop after {logged} steps."
        return [with_flags(asked, partial(self._measure, policy)) for policy in policies], flaw

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        if isinstance(policy, Logged):
            yield from logged_moments(self._logs, self._followed, ledger.horizon)
            return
        for step in self._simulate(policy, ledger.horizon, matched=True):
            share = step.alive / len(step.alive)
            weight: Values = np.bincount(step.source, share, len(self._logs))
            yield Moment(
                weight=weight,
                rows=len(self._logs),
                outcomes=share @ step.outcomes,
                actions=share @ step.action,
                unseen=float(share @ step.strangeness),
            )

    @cached_property
    def _followed(self) -> Floats:
        return follow_up_weights(self._logs, self._pools.states, np.arange(len(self._logs)))

    def _measure(self, policy: AnyPolicy, asked: Ledger | Question) -> Measurement:
        if isinstance(policy, FromColumn):
            raise PolicyError(
                "With continuous actions, give the rule itself, not a column of its actions."
            )
        if isinstance(policy, Logged):
            own = measure_logged(self._logs, self._followed, asked)
            pools = self._pools
            if own.influence.shape[1] < self._logs.episodes:
                return own
            return replace(own, influence=own.influence @ indicators(pools.group, len(pools)))
        # What the model gets wrong at the rows, it may also get wrong between them.
        corrected, plain = (
            self._answer(policy, asked, matched)
            if isinstance(asked, Question)
            else self._sum(policy, asked, matched)
            for matched in (True, False)
        )
        return corrected.allowing(corrected.value - plain.value)

    def _sum(self, policy: AnyPolicy, ledger: Ledger, matched: bool) -> Measurement:
        steps = list(self._simulate(policy, ledger.horizon, matched=matched))
        groups = len(self._pools)
        totals = np.zeros((ledger.size, len(steps[0].alive)))
        outcomes = len(ledger.names)
        for time, (step, discount) in enumerate(zip(steps, ledger.discounts, strict=True)):
            totals[:outcomes] += discount * step.alive * step.outcomes.T[:-1]
            # The steps taken, if episodes can terminate.
            totals[outcomes:-1] += discount * step.alive
            if time < ledger.horizon - 1:
                totals += np.outer(ledger.on_termination(time), step.alive * step.outcomes[:, -1])
        by_group = totals.reshape(ledger.size, groups, -1).mean(axis=2)
        value = by_group.mean(axis=1)
        influence = (by_group - value[:, None]) / np.sqrt(groups * max(groups - 1, 1))
        weight, strayed = self._reliance(steps, ledger.discounts)
        half_range = np.ptp(ledger.range, axis=0) / 2
        return replace(
            weighted_sum(ledger, value=value, influence=influence, weight=weight),
            uncovered=half_range[:, None] * strayed / ledger.discounts.sum(),
            survival=np.array([step.alive.mean() for step in steps]),
        )

    def _answer(self, policy: AnyPolicy, question: Question, matched: bool) -> Measurement:
        steps = list(self._simulate(policy, question.horizon, matched=matched, drawn=True))
        lived = np.transpose([step.alive > 0 for step in steps])
        rows = np.swapaxes([step.outcomes for step in steps], 0, 1)[lived]
        answers = question.of_episodes(
            rows[:, question.outcome], lived.nonzero()[1], rows[:, -1] > 0
        )
        count, groups = len(answers), len(self._pools)
        found = question.among(answers, np.ones(count), np.arange(count) * groups // count, groups)
        weight, _ = self._reliance(steps, question.chances.discounts)
        one_episode = float(weight @ weight / max(weight.sum(), 1e-30))
        strayed = np.max([step.alive * step.strangeness for step in steps], axis=0).mean()
        return replace(
            chances_of(found.value, found.influence, one_episode),
            uncovered=np.full((len(found.value), 1), strayed / 2),
        )

    def _reliance(self, steps: list[_Step], discounts: Floats) -> tuple[Floats, float]:
        """The weight on each logged row, and how many steps lie outside the logs."""
        shares = discounts[:, None] * [step.alive / len(step.alive) for step in steps]
        sources, strangeness = zip(*((s.source, s.strangeness) for s in steps), strict=True)
        weight: Values = np.bincount(np.ravel(sources), shares.ravel(), len(self._logs))
        return weight, float((np.abs(shares) * strangeness).sum())

    def _simulate(
        self, policy: AnyPolicy, horizon: int, *, matched: bool, drawn: bool = False
    ) -> Iterator[_Step]:
        """With `drawn`, outcomes are ones that could happen, and not only right on average."""
        logs, pools, operators = self._logs, self._pools, self._operators
        rng = np.random.default_rng(self._seed)
        state = pools.starts(int(np.clip(_SIMULATED_STEPS / horizon / len(pools), 20, 4000)), rng)
        choices = Choices((), logs.roles.action_columns, logs.action_bounds)
        choose, action = player(policy, choices, len(state), rng), None
        alive, run = np.ones(len(state)), self._runs.empty(len(state))
        for step in range(horizon):
            seen = self._levels.columns(state[:, operators.filter.observed])
            action = choose({name: seen[name] for name in self._readable}, action)
            x, features = operators.filter.pair(state, self._coding.action(action))
            near = pools.near(x, rng) if matched else rng.integers(len(logs), size=(len(x), 1))
            outcomes = operators.links(features) + matched * pools.outcome_errors[near[:, 0]]
            if drawn and matched:
                real, shared = (each[near[:, 0]] for each in self._repeated)
                outcomes = np.where(shared, real, outcomes)
            elif drawn:
                outcomes = self._drawn(outcomes, pools.near(x, rng)[:, 0], rng)
            strangeness = np.log(operators.leverage(features).clip(1, FAR)) / np.log(FAR)
            strangeness = np.maximum(strangeness, self._runs.strangeness(run))
            yield _Step(
                alive=alive,
                action=action,
                outcomes=outcomes,
                source=near[:, 0],
                strangeness=strangeness,
            )
            run = self._runs.extended(run, action)
            alive = alive * (1 - outcomes[:, -1])
            if step < horizon - 1:
                state = operators.filter.update(x, features, self._observed(features, near, rng))

    def _drawn(self, means: Floats, near: Ints, rng: np.random.Generator) -> Floats:
        """An outcome with two values by the model's own chances, and any other as it was nearby."""
        real = self._repeated[0]
        low, high = real.min(axis=0), real.max(axis=0)
        tossed = np.where(rng.uniform(low, high, means.shape) < means, high, low)
        return np.where(((real == low) | (real == high)).all(axis=0), tossed, real[near])

    @cached_property
    def _repeated(self) -> tuple[Floats, Bools]:
        """Each row's outcomes, and which of them are values that a shift would make impossible."""
        real = np.column_stack([self._logs.outcomes, self._logs.terminated])
        return real, np.column_stack([*map(repeated, real.T[:-1]), np.ones(len(real), bool)])

    def _observed(self, features: Floats, near: Ints, rng: np.random.Generator) -> Floats:
        """The next observations, by the first near row that has one, or else by any row."""
        operators, has_next = self._operators, self._logs.has_next
        near = np.column_stack([near, rng.choice(np.flatnonzero(has_next), len(near))])
        source = near[np.arange(len(near)), has_next[near].argmax(axis=1)]
        mean = features @ operators.prediction + self._pools.observation_errors[source]
        uniform = rng.random((len(near), operators.groups.shape[1]))
        return self._levels.rounded(operators.observe(mean, np.zeros_like(mean), uniform)[0], rng)
