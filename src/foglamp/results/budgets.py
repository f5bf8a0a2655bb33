"""Limits on costs, and the verdict on them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import FoglampError, listing, require_count
from foglamp.logs.episodes import Logs
from foglamp.policies.shield import Window
from foglamp.results.estimate import Estimate
from foglamp.results.ledger import Ledger

Verdict = Literal["met", "not met", "unknown"]

MOST_WINDOW = 100


@dataclass(frozen=True)
class PerStep:
    amount: float


def per_step(amount: float) -> PerStep:
    """A budget of `amount` for each step of the horizon."""
    return PerStep(amount)


def window(*, steps: int, at_most: float) -> Window:
    """A limit on the cost to expect over the next `steps` steps, after every history."""
    require_count("steps", steps, 1)
    if steps > MOST_WINDOW:
        raise FoglampError(f"A window is at most {MOST_WINDOW} steps, not {steps:,}.")
    return Window(int(steps), _finite("a window", at_most))


Budgets = Mapping[str, float | PerStep | Window]


def windows_in(budgets: Budgets) -> dict[str, Window]:
    return {name: budget for name, budget in budgets.items() if isinstance(budget, Window)}


def total_budgets(budgets: Budgets, ledger: Ledger) -> dict[str, float]:
    """Each budget as a limit on the expected episode total. A window limit implies one."""
    totals: dict[str, float] = {}
    for name, budget in budgets.items():
        if name not in ledger.names[1:]:
            raise FoglampError(
                f"There is a budget on {name!r}, which is not a cost. The costs are:"
                f" {listing(ledger.names[1:])}. Name it in costs= when reading the logs."
            )
        totals[name] = total_of(name, budget, ledger.discounts)
    return totals


def total_of(name: str, budget: float | PerStep | Window, discounts: Floats) -> float:
    if isinstance(budget, Window):
        return budget.at_most * float(discounts[:: budget.steps].sum())
    if isinstance(budget, PerStep):
        return _finite(repr(name), budget.amount) * float(discounts.sum())
    return _finite(repr(name), budget)


def _finite(what: str, amount: Any) -> float:
    if not (isinstance(amount, Real) and math.isfinite(amount)):
        raise FoglampError(f"The budget on {what} must be a finite number, not {amount!r}.")
    return float(amount)


def joint_level(level: float, budgets: int) -> float:
    """The level of two-sided intervals whose upper ends all hold together at `level`."""
    return 1 - (1 - level) * min(1, 2 / max(budgets, 1))


def judge(
    budgets: Mapping[str, float],
    windows: Mapping[str, Window],
    policy: Estimate,
    steps_lost: Floats | None,
    logs: Logs,
    ledger: Ledger,
) -> tuple[dict[str, Verdict], list[str]]:
    """A verdict on each budget, and the reasons for any that the intervals do not explain.

    `steps_lost` is the logger's chance of reaching each step, minus the policy's, if there
    was a logger.
    """
    verdicts: dict[str, Verdict] = {}
    reasons = []
    for name, budget in budgets.items():
        cost = policy.costs[name]
        verdicts[name] = (
            "met" if cost.high <= budget else "not met" if cost.low > budget else "unknown"
        )
        if name in windows and verdicts[name] != "not met":
            verdicts[name] = "unknown"
            reasons.append(
                f"The window limit on {name} is kept when acting, as far as the model knows."
                " Episodes can show that it is broken, but not that it holds after every history."
            )
        if (
            verdicts[name] == "met"
            and name not in ledger.stated
            and policy.steps
            and steps_lost is not None
        ):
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
