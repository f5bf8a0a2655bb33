"""Limits on costs, and the verdict on them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import FoglampError, listing
from foglamp.logs.episodes import Logs
from foglamp.results.estimate import Estimate
from foglamp.results.ledger import Ledger

Verdict = Literal["met", "not met", "unknown"]


@dataclass(frozen=True)
class PerStep:
    amount: float


def per_step(amount: float) -> PerStep:
    """A budget of `amount` for each step of the horizon."""
    return PerStep(amount)


Budgets = Mapping[str, float | PerStep]


def total_budgets(budgets: Budgets, ledger: Ledger) -> dict[str, float]:
    """Each budget as a limit on the expected episode total."""
    totals: dict[str, float] = {}
    for name, budget in budgets.items():
        if name not in ledger.names[1:]:
            raise FoglampError(
                f"There is a budget on {name!r}, which is not a cost. The costs are:"
                f" {listing(ledger.names[1:])}. Name it in costs= when reading the logs."
            )
        amount: Any = budget.amount if isinstance(budget, PerStep) else budget
        if not (isinstance(amount, Real) and math.isfinite(amount)):
            raise FoglampError(f"The budget on {name!r} must be a finite number, not {amount!r}.")
        steps = float(ledger.discounts.sum()) if isinstance(budget, PerStep) else 1.0
        totals[name] = float(amount) * steps
    return totals


def joint_level(level: float, budgets: int) -> float:
    """The level of two-sided intervals whose upper ends all hold together at `level`."""
    return 1 - (1 - level) * min(1, 2 / max(budgets, 1))


def judge(
    budgets: Mapping[str, float], policy: Estimate, steps_lost: Floats, logs: Logs, ledger: Ledger
) -> tuple[dict[str, Verdict], list[str]]:
    """A verdict on each budget, and the reasons for any that the intervals do not explain.

    `steps_lost` is the logger's chance of reaching each step, minus the policy's.
    """
    verdicts: dict[str, Verdict] = {}
    reasons = []
    for name, budget in budgets.items():
        cost = policy.costs[name]
        verdicts[name] = (
            "met" if cost.high <= budget else "not met" if cost.low > budget else "unknown"
        )
        if verdicts[name] == "met" and name not in ledger.stated and policy.steps:
            # A lost step would have cost what the logger's did then, or the policy's do on average.
            rate = np.maximum(
                _cost_by_step(logs, name, ledger.horizon), cost.high / policy.steps.value
            )
            if cost.high + ledger.discounts * steps_lost @ rate > budget:
                verdicts[name] = "unknown"
                reasons.append(
                    f"{name} is within its budget only because episodes end sooner than the"
                    " logger's. Say what a step after termination costs, with"
                    f" after_termination={{{name!r}: ...}}."
                )
    return verdicts, reasons


def _cost_by_step(logs: Logs, name: str, horizon: int) -> Floats:
    """The logged mean at each step. Later steps repeat the last."""
    cost = logs.weight * logs.outcomes[:, logs.roles.outcomes.index(name)]
    means = np.bincount(logs.step, cost) / np.maximum(np.bincount(logs.step, logs.weight), 1e-30)
    return means[np.minimum(np.arange(horizon), len(means) - 1)]


def overall(verdicts: Mapping[str, Verdict]) -> Verdict | None:
    order: tuple[Verdict, ...] = ("not met", "unknown", "met")
    return next((verdict for verdict in order if verdict in verdicts.values()), None)
