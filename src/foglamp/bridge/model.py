"""The bridge model: fitted once, then asked about any policy."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal

import numpy as np

from foglamp.bridge.checks import flaw, refuse_stale_proxies
from foglamp.bridge.coverage import find_coverage
from foglamp.bridge.design import build_design
from foglamp.bridge.equations import changes_with_time, unexplained
from foglamp.bridge.history import measure_history
from foglamp.bridge.periods import Fit, fit_periods
from foglamp.bridge.value import measure
from foglamp.kernels.features import Kernel
from foglamp.logs.episodes import Logs
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.learned import Policy
from foglamp.policies.moves import column_controller, rule_controller, tabulated_controller
from foglamp.policies.playing import AnyPolicy, replaying
from foglamp.policies.rules import FromColumn, FromHistory, Logged
from foglamp.policies.tabulating import Tabulated
from foglamp.results.follow_up import follow_up_weights
from foglamp.results.ledger import Ledger
from foglamp.results.logged import measure_logged
from foglamp.results.measurement import Measurement
from foglamp.results.model import Model

Bridges = Literal["auto", "shared", "per-step"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BridgeModel(Model):
    """What `fit` returns for logs with proxies."""

    logs: Logs
    fit: Fit
    kernel: Kernel
    seed: int
    flaw: str | None
    """Why no value but the logger's is identified, if so."""

    @property
    def bridges(self) -> Bridges:
        return "shared" if len(self.fit.periods) == 1 else "per-step"

    def measure(
        self, ledger: Ledger, *policies: AnyPolicy | Tabulated
    ) -> tuple[list[Measurement], str | None]:
        return [self._measure(policy, ledger) for policy in policies], self._unidentified(ledger)

    def _measure(self, policy: AnyPolicy | Tabulated, ledger: Ledger) -> Measurement:
        fit, logs, rows = self.fit, self.logs, self.fit.design.order
        if isinstance(policy, Logged):
            return measure_logged(logs, fit.followed[fit.design.position], ledger)
        if isinstance(policy, Tabulated):
            return measure(fit, tabulated_controller(policy.at, logs, rows), ledger)
        if isinstance(policy, FromColumn):
            return measure(fit, column_controller(policy.name, logs, rows), ledger)
        if isinstance(policy, GraphPolicy):
            policy.require_horizon(ledger.horizon)
            plans = enumerate(policy.mixture)
            parts = (measure(fit, policy.controller(i, logs, rows), ledger) * p for i, p in plans)
            return reduce(add, parts)
        if isinstance(policy, FromHistory | Policy):
            rule = replaying(policy, logs) if isinstance(policy, Policy) else policy
            return measure_history(fit, rule, ledger, np.random.default_rng(self.seed))
        return measure(fit, rule_controller(policy, logs, rows, ledger.horizon), ledger)

    def _unidentified(self, ledger: Ledger) -> str | None:
        if self.flaw:
            return self.flaw
        if self.bridges == "per-step" and ledger.horizon > self.logs.horizon:
            return (
                f"The dynamics change with time, and the logs stop after {self.logs.horizon} steps."
            )
        return None

    def __repr__(self) -> str:
        return f"Bridge model ({self.kernel} kernel, {self.bridges} bridges) of {self.logs!r}"


def fit_model(
    logs: Logs, *, seed: int, kernel: Kernel, bridges: Bridges, regularize: bool
) -> BridgeModel:
    if regularize:
        refuse_stale_proxies(logs)
    design = build_design(
        logs, kernel=kernel, regularize=regularize, rng=np.random.default_rng(seed)
    )
    followed = follow_up_weights(logs, design.matrix, design.position)[design.order]
    choosing = bridges == "auto" and not logs.continuing
    width = 1 if bridges == "per-step" and not logs.continuing else logs.horizon
    fit = Fit(
        logs=logs,
        design=design,
        followed=followed,
        coverage=find_coverage(logs, design),
        periods=fit_periods(logs, design, followed, width),
        unexplained=np.zeros(0),
    )
    # The widest window of steps, odd so that it is centred, within which nothing seems to change.
    while choosing and width > 1 and changes_with_time(fit):
        width = width // 3 | 1
        fit = replace(fit, periods=fit_periods(logs, design, followed, width))
    fit = replace(fit, unexplained=unexplained(fit))
    return BridgeModel(
        logs=logs, fit=fit, kernel=kernel, seed=seed, flaw=flaw(fit) if regularize else None
    )
