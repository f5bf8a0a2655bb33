"""The predictive-state model: for logs in which nothing hidden swayed the actions."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.bridge.checks import INSUFFICIENT
from foglamp.bridge.model import BridgeModel, Bridges, fit_model
from foglamp.kernels.features import Kernel, lagged
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.tabulating import tabulate
from foglamp.psr.forecast import Forecast, forecast
from foglamp.psr.identify import ITERATIONS, Dynamics, identify
from foglamp.results.estimate import check_level
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.model import Model
from foglamp.unconfounded.continuous import Matcher
from foglamp.unconfounded.history import coded_history
from foglamp.unconfounded.state import habits, recalled, with_covariates
from foglamp.unconfounded.sufficiency import logger_heard_outcomes, misses_past, misses_time

_MOST_FORECASTERS = 4
_POOLED_ROWS = 8000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PredictiveModel(Model):
    """What `fit` returns for logs without proxies. Each part is fitted when first needed."""

    logs: Logs
    whole: Logs
    """The same, with a continuing record in one piece."""
    seed: int
    kernel: Kernel
    bridges: Bridges
    regularize: bool

    @property
    def dynamics(self) -> Dynamics:
        """The refined operators, on the covariates."""
        return self._forecasters[0]

    @cached_property
    def _forecasters(self) -> list[Dynamics]:
        """A fit to free runs depends on where it starts, so several are pooled if that is cheap."""
        rng, names = self._rng(), self.logs.roles.covariates
        fit = partial(identify, self.whole, names, rng, iterations=ITERATIONS, free_run=True)
        first = fit()
        more = min(_MOST_FORECASTERS, _POOLED_ROWS // len(self.whole)) - 1
        others = [fit() for _ in range(more)] if first.free_running else []
        return [first, *(each for each in others if each.free_running)]

    def forecast(self, history: Any, actions: Any, *, level: float = 0.95) -> Forecast:
        """The observations, rewards and costs that follow each of `actions`.

        `history` maps each covariate to its values so far, with the present last, and each action
        column to the actions taken in between, which are one fewer.
        """
        check_level(level)
        roles = self.logs.roles
        coded = coded_history(history, actions, self.dynamics.coding, roles.action_columns)
        return forecast(self._forecasters, *coded, roles, level, self._rng())

    def measure(self, ledger: Ledger, *policies: AnyPolicy) -> tuple[list[Measurement], str | None]:
        if self.logs.continuous:
            matcher = self._matcher
            return [matcher.measure(policy, ledger) for policy in policies], self._flaw(ledger)
        learned = {
            i: tabulate(p, self.logs) for i, p in enumerate(policies) if isinstance(p, StatePolicy)
        }
        if learned:
            model = self._regression(np.hstack([self._past, *(t.memory for t in learned.values())]))
            return model.measure(ledger, *(learned.get(i, each) for i, each in enumerate(policies)))
        if not self.markov:
            return self._adjusted.measure(ledger, *policies)
        measured, flaw = self.markov.measure(ledger, *policies)
        if self._past.size:
            wary = self._adjusted.measure(ledger, *policies)[0]
            measured = [m.allowing(w.value - m.value) for m, w in zip(measured, wary, strict=True)]
        return measured, flaw

    @cached_property
    def markov(self) -> BridgeModel | None:
        """The estimator for finite actions on the present alone, if the past adds nothing."""
        if self.logs.continuous or (self.regularize and self._remembers):
            return None
        model = self._regression(np.zeros((len(self.logs), 0)))
        return None if model.flaw else model

    @property
    def _remembers(self) -> bool:
        return bool(self._memory.size)

    @cached_property
    def _memory(self) -> Floats:
        return recalled(self.logs, self._rng())

    @cached_property
    def _past(self) -> Floats:
        if not self.regularize:
            return np.zeros((len(self.logs), 0))
        return np.hstack([self._memory, habits(self.logs)])

    @cached_property
    def _adjusted(self) -> BridgeModel:
        return self._regression(self._past)

    def _regression(self, memory: Floats) -> BridgeModel:
        """With nothing hidden the state is its own proxy, and each bridge is a regression on it."""
        logs = with_covariates(self.logs, memory)
        return fit_model(
            logs,
            seed=self.seed,
            kernel=self.kernel,
            bridges=self.bridges,
            regularize=self.regularize,
        )

    @cached_property
    def _matcher(self) -> Matcher:
        """The step and the last outcomes join the state if the logs show that they are needed."""

        def fitted(logs: Logs) -> Dynamics:
            iterations, names = ITERATIONS * self._remembers, logs.roles.observations
            return identify(logs, names, self._rng(), iterations=iterations, memory=self._remembers)

        logs = self.logs if self._remembers else with_covariates(self.logs, habits(self.logs))
        dynamics = fitted(logs)
        timed = not logs.continuing and (
            self.bridges == "per-step" or (self.bridges == "auto" and misses_time(dynamics))
        )
        added: list[Values] = [logs.step[:, None]] * timed
        added += [lagged(logs.outcomes, logs.step, 1)] * logger_heard_outcomes(dynamics)
        if added:
            dynamics = fitted(logs := with_covariates(logs, np.hstack(added).astype(float)))
        return Matcher(
            logs=logs,
            readable=self.logs.roles.observed,
            dynamics=dynamics,
            timed=timed,
            seed=self.seed,
        )

    def _flaw(self, ledger: Ledger) -> str | None:
        if self._matcher.timed and ledger.horizon > self.logs.horizon:
            return (
                f"The dynamics change with time, and the logs stop after {self.logs.horizon} steps."
            )
        return INSUFFICIENT if misses_past(self._matcher.dynamics) else None

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def __repr__(self) -> str:
        return f"Predictive-state model of {self.logs!r}"
