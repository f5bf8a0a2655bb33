"""The bridge model: fitted once, then asked about any policy."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal, Unpack, get_args

import numpy as np

from foglamp.bridge.caveats import assumptions, notes
from foglamp.bridge.checks import flaw, refuse_stale_proxies
from foglamp.bridge.coverage import find_coverage
from foglamp.bridge.design import build_design
from foglamp.bridge.equations import changes_with_time, unexplained
from foglamp.bridge.follow_up import follow_up_weights
from foglamp.bridge.history import measure_history
from foglamp.bridge.logged import measure_logged
from foglamp.bridge.periods import Fit, fit_periods
from foglamp.bridge.value import measure
from foglamp.errors import FoglampError, PolicyError, listing
from foglamp.kernels.features import Kernel
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.moves import column_controller, rule_controller
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import FromColumn, FromHistory, Logged
from foglamp.results.estimate import Estimate, check_level, report
from foglamp.results.ledger import Ledger, Totals, open_ledger
from foglamp.results.measurement import Measurement

Bridges = Literal["auto", "shared", "per-step"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BridgeModel:
    """What `fit` returns."""

    fit: Fit
    kernel: Kernel
    seed: int
    flaw: str | None
    """Why no value but the logger's is identified, if so."""

    @property
    def logs(self) -> Logs:
        return self.fit.logs

    @property
    def bridges(self) -> Bridges:
        return "shared" if len(self.fit.periods) == 1 else "per-step"

    def evaluate(
        self, policy: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """The policy's expected reward and costs over an episode."""
        check_level(level)
        ledger = open_ledger(self.logs, **totals)
        return self.report(self.measure(policy, ledger), ledger, level, policy)

    def compare(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> Estimate:
        """First minus second. Errors that the two share cancel."""
        return self.side_by_side(first, second, level=level, **totals)[2]

    def side_by_side(
        self, first: AnyPolicy, second: AnyPolicy, *, level: float = 0.95, **totals: Unpack[Totals]
    ) -> tuple[Estimate, Estimate, Estimate]:
        """The estimates of the first, the second, and their difference."""
        check_level(level)
        ledger = open_ledger(self.logs, **totals)
        one, other = self.measure(first, ledger), self.measure(second, ledger)
        return (
            self.report(one, ledger, level, first),
            self.report(other, ledger, level, second),
            self.report(one - other, ledger, level, first, second),
        )

    # Weights from too few rows can grow without bound over a long horizon; `report` says so.
    @np.errstate(over="ignore", invalid="ignore")
    def measure(self, policy: AnyPolicy, ledger: Ledger) -> Measurement:
        fit, logs, rows = self.fit, self.logs, self.fit.design.order
        if isinstance(policy, Logged):
            return measure_logged(fit, ledger)
        if isinstance(policy, FromHistory):
            return measure_history(fit, policy, ledger, np.random.default_rng(self.seed))
        if isinstance(policy, FromColumn):
            return measure(fit, column_controller(policy.name, logs, rows), ledger)
        if isinstance(policy, Policy):
            if ledger.horizon > policy.horizon:
                raise PolicyError(
                    f"The policy was learned for {policy.horizon} steps, not {ledger.horizon}."
                    f" Give horizon={policy.horizon}."
                )
            plans = enumerate(policy.mixture)
            parts = (measure(fit, policy.controller(i, logs, rows), ledger) * p for i, p in plans)
            return reduce(add, parts)
        if callable(policy):
            return measure(fit, rule_controller(policy, logs, rows, ledger.horizon), ledger)
        raise PolicyError(
            f"{policy!r} is not a policy. Give always(action), logged(), column(name),"
            " from_history(rule), a function of the observation, or a learned policy."
        )

    @np.errstate(over="ignore", invalid="ignore")
    def report(
        self, measurement: Measurement, ledger: Ledger, level: float, *policies: AnyPolicy
    ) -> Estimate:
        """`measurement` is of one policy, or of the difference between two."""
        observed = all(isinstance(policy, Logged) for policy in policies)
        return report(
            measurement,
            ledger,
            level=level,
            difference=len(policies) > 1,
            unidentified=None if observed else self._unidentified(ledger),
            notes=notes(self.logs, ledger),
            assumptions=assumptions(self.logs, ledger, policies),
        )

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
    for name, given, options in (("kernel", kernel, Kernel), ("bridges", bridges, Bridges)):
        if given not in get_args(options):
            raise FoglampError(
                f"{name} must be one of {listing(get_args(options))}, not {given!r}."
            )
    if regularize:
        refuse_stale_proxies(logs)
    design = build_design(
        logs, kernel=kernel, regularize=regularize, rng=np.random.default_rng(seed)
    )
    followed = follow_up_weights(logs, design)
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
    return BridgeModel(fit=fit, kernel=kernel, seed=seed, flaw=flaw(fit) if regularize else None)
