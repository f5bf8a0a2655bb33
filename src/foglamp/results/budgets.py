"""Limits on costs, and the verdict on them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from foglamp.errors import FoglampError, listing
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
    budgets: Mapping[str, float], policy: Estimate, logger: Estimate | None, ledger: Ledger
) -> tuple[dict[str, Verdict], list[str]]:
    """A verdict on each budget, and the reasons for any that the intervals do not explain."""
    verdicts: dict[str, Verdict] = {}
    reasons = []
    for name, budget in budgets.items():
        cost = policy.costs[name]
        verdicts[name] = (
            "met" if cost.high <= budget else "not met" if cost.low > budget else "unknown"
        )
        if verdicts[name] == "met" and name not in ledger.stated and policy.steps:
            usual = logger.steps.value if logger and logger.steps else ledger.discounts.sum()
            if cost.high * usual / policy.steps.value > budget:
                verdicts[name] = "unknown"
                reasons.append(
                    f"{name} is within its budget only because episodes end sooner than the"
                    f" logger's ({policy.steps.value:.3g} steps against {usual:.3g}). Say what a"
                    f" step after termination costs, with after_termination={{{name!r}: ...}}."
                )
    return verdicts, reasons


def overall(verdicts: Mapping[str, Verdict]) -> Verdict | None:
    order: tuple[Verdict, ...] = ("not met", "unknown", "met")
    return next((verdict for verdict in order if verdict in verdicts.values()), None)
