"""The predictive-state model: for logs in which nothing hidden swayed the actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foglamp.bridge.blueprint import Settings
from foglamp.bridge.checks import INSUFFICIENT
from foglamp.bridge.equations import FALSE_ALARMS
from foglamp.bridge.model import BridgeModel
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.psr.forecast import Ensemble, Forecast
from foglamp.psr.identify import Dynamics
from foglamp.results.course import Moment
from foglamp.results.diagnostics import Diagnostic
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement
from foglamp.results.model import Model
from foglamp.results.questions import Question
from foglamp.unconfounded.continuous import Simulations
from foglamp.unconfounded.finite import Regressions
from foglamp.unconfounded.forecaster import Forecaster, fit_members
from foglamp.unconfounded.state import recalled


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PredictiveModel(Model):
    """What `fit` returns for logs without proxies. Each part is fitted when first needed."""

    logs: Logs
    whole: Logs
    """The same, with a continuing record in one piece."""
    options: Settings
    restored: Forecaster | None = None

    @property
    def dynamics(self) -> Dynamics:
        """The refined operators, on the covariates."""
        return self._members[0]

    @cached_property
    def _members(self) -> list[Dynamics]:
        return fit_members(self.whole, self._rng())

    @cached_property
    def _forecaster(self) -> Forecaster:
        return self.restored or Forecaster(
            ensemble=Ensemble.of(self._members), roles=self.logs.roles, seed=self.options.seed
        )

    @property
    def saved(self) -> tuple[Settings, Forecaster]:
        return self.options, self._forecaster

    def forecast(self, history: Any, actions: Any, *, level: float = 0.95) -> Forecast:
        """The observations, rewards and costs that follow each of `actions`.

        `history` maps each covariate to its values so far, with the present last, and each action
        column to the actions taken in between, which are one fewer.
        """
        return self._forecaster.forecast(history, actions, level=level)

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy
    ) -> tuple[list[Measurement], str | None]:
        return self._estimator.measure(asked, *policies)

    def moments(self, ledger: Ledger, policy: AnyPolicy) -> Iterator[Moment]:
        return self._estimator.moments(ledger, policy)

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": "predictive states", "seed": self.options.seed}

    def own_checks(self) -> dict[str, Diagnostic]:
        skipped = Diagnostic.skipped("No proxies were named, so nothing is corrected.")
        checks = dict.fromkeys(("proxy strength", "instrument strength"), skipped)
        if self.logs.horizon == 1:
            return checks
        chance = self._estimator.sufficiency
        fine = "Earlier steps predict little that the model's state does not."
        memory = Diagnostic.of_test(chance, chance >= FALSE_ALARMS, fine, INSUFFICIENT)
        return checks | {"memory": memory}

    @property
    def markov(self) -> BridgeModel | None:
        """The fit for finite actions on the present alone, if the past seems to add nothing."""
        finite = None if self.logs.continuous else self._estimator
        return finite.markov if isinstance(finite, Regressions) else None

    @property
    def remembering(self) -> BridgeModel:
        """The fit for finite actions on the present and the past."""
        assert isinstance(self._estimator, Regressions)
        return self._estimator.remembering

    @cached_property
    def _estimator(self) -> Regressions | Simulations:
        memory = recalled(self.logs, self._rng())
        if self.logs.continuous:
            return Simulations(self.logs, remembers=bool(memory.size), seed=self.options.seed)
        return Regressions(logs=self.logs, memory=memory, settings=self.options)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def __repr__(self) -> str:
        return f"Predictive-state model of {self.logs!r}"
