"""The bridge model: fitted once, then asked about any policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.bridge.blueprint import Blueprint, Bridges, Settings, draw_up
from foglamp.bridge.diagnosis import diagnose
from foglamp.bridge.fit import Fit
from foglamp.bridge.flags import flagged
from foglamp.bridge.history import measure_history, without_memory
from foglamp.bridge.totals import measure_total
from foglamp.bridge.value import measure, moments
from foglamp.errors import PolicyError
from foglamp.logs.episodes import Logs
from foglamp.policies.forms import form_of
from foglamp.policies.moves import Mixture
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import FromHistory, Logged
from foglamp.policies.tabulating import Tabulated
from foglamp.results.course import Moment
from foglamp.results.diagnostics import Diagnostic
from foglamp.results.ledger import Ledger
from foglamp.results.logged import logged_moments, measure_logged
from foglamp.results.measurement import Measurement
from foglamp.results.model import Model
from foglamp.results.questions import Question, with_flags

_UNCORRECTED_ROWS = 20_000
_UNCORRECTED_EPISODES = 400
"""The uncorrected fit is only for comparison, so a sample of this size will do."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BridgeModel(Model):
    """What `fit` returns for logs with proxies."""

    logs: Logs
    blueprint: Blueprint
    fit: Fit
    adjust: Callable[[Logs], Model] | None = None
    """Fits logs as if nothing hidden had swayed their actions."""

    @classmethod
    def of(cls, logs: Logs, settings: Settings) -> "BridgeModel":
        blueprint, fit = draw_up(logs, settings)
        return cls(logs=logs, blueprint=blueprint, fit=fit)

    @property
    def bridges(self) -> Bridges:
        return "shared" if len(self.fit.periods) == 1 else "per-step"

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": "bridges"} | vars(self.blueprint.settings) | {"bridges": self.bridges}

    @property
    def saved(self) -> Blueprint:
        return self.blueprint

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.blueprint.settings.seed)

    def measure(
        self, asked: Ledger | Question, *policies: AnyPolicy | Tabulated
    ) -> tuple[list[Measurement], str | None]:
        measured = [with_flags(asked, partial(self._measure, policy)) for policy in policies]
        return measured, self._unidentified(asked.horizon)

    def _measure(self, policy: AnyPolicy | Tabulated, asked: Ledger | Question) -> Measurement:
        if isinstance(policy, Logged):
            return measure_logged(self.logs, self._followed, asked)
        fit, form = self.fit, self._form(policy, asked.horizon)
        if isinstance(asked, Question):
            if asked.about == "total":
                return self._measure_total(form, asked)
            fit, asked = flagged(fit, asked)
        if isinstance(form, FromHistory):
            return measure_history(fit, form, asked, self._rng())
        return reduce(add, (measure(fit, plan, asked) * chance for plan, chance in form))

    def _measure_total(self, form: Mixture | FromHistory, asked: Question) -> Measurement:
        if isinstance(form, FromHistory):
            raise PolicyError(
                "From logs, the distribution of a total cannot be had for a rule on the whole"
                " history. Ask about one step, or write the rule as a function of now."
            )
        return reduce(add, (measure_total(self.fit, plan, asked) * chance for plan, chance in form))

    def moments(self, ledger: Ledger, policy: AnyPolicy | Tabulated) -> Iterator[Moment]:
        if isinstance(policy, Logged):
            return logged_moments(self.logs, self._followed, ledger.horizon)
        form = self._form(policy, ledger.horizon)
        if not isinstance(form, FromHistory):
            return moments(self.fit, form, ledger)
        # A stand-in without memory overlaps with the logs as the rule does, but earns otherwise.
        alike = without_memory(self.fit, form, ledger, self._rng())
        return (
            replace(each, outcomes=each.outcomes * np.nan, actions=each.actions * np.nan)
            for each in moments(self.fit, [(alike, 1.0)], ledger)
        )

    def _form(self, policy: Any, horizon: int) -> Mixture | FromHistory:
        return form_of(policy, self.logs, self.fit.design.order, horizon, self.fit.reached)

    @property
    def _followed(self) -> Floats:
        return self.fit.followed[self.fit.design.position]

    def own_checks(self) -> dict[str, Diagnostic]:
        return diagnose(self.fit)

    def uncorrected(self, ledger: Ledger, policy: AnyPolicy) -> Measurement:
        if isinstance(policy, Logged):
            return super().uncorrected(ledger, policy)
        sampled, model = self._adjusted
        measured = model.measure(ledger, policy)[0][0]
        influence = np.zeros((ledger.size, self.logs.episodes))
        influence[:, sampled] = measured.influence
        none = np.zeros((1, 1))
        return replace(measured, influence=influence, uncovered=none, unreached=none)

    @cached_property
    def _adjusted(self) -> tuple[Bools, Model]:
        assert self.adjust
        logs = self.logs
        count = max(logs.episodes * _UNCORRECTED_ROWS / len(logs), _UNCORRECTED_EPISODES)
        sampled = self._rng().permutation(logs.episodes) < count
        sampled[logs.longest_episode] = True
        return sampled, self.adjust(logs.select(sampled))

    def _unidentified(self, horizon: int) -> str | None:
        if self.blueprint.flaw:
            return self.blueprint.flaw
        if self.bridges == "per-step" and horizon > self.logs.horizon:
            return (
                f"The dynamics change with time, and the logs stop after {self.logs.horizon} steps."
            )
        return None

    def __repr__(self) -> str:
        kernel = self.blueprint.settings.kernel
        return f"Bridge model ({kernel} kernel, {self.bridges} bridges) of {self.logs!r}"
