"""Limits on costs, and the verdict on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from foglamp.arrays import Floats
from foglamp.errors import FoglampError, listing, require_count, require_number, require_share
from foglamp.logs.episodes import Logs
from foglamp.logs.shards import Data, ShardedLogs
from foglamp.policies.shield import Window
from foglamp.results.estimate import Estimate
from foglamp.results.ledger import Ledger, Totals, open_ledger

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


@dataclass(frozen=True)
class Chance:
    over: float
    at_most: float

    def flag(self, name: str) -> str:
        return f"chance of {name} over {self.over:.12g}"


def chance(*, over: float, at_most: float) -> Chance:
    """A limit on the chance that, in an episode, some one step's cost is `over` a threshold."""
    require_number("over", over)
    require_share("at_most", at_most)
    return Chance(float(over), float(at_most))


Budget = float | PerStep | Window | Chance
Budgets = Mapping[str, Budget]
Rows = TypeVar("Rows", Logs, ShardedLogs)


def open_accounts(logs: Rows, budgets: Budgets, totals: Totals) -> tuple[Rows, Ledger]:
    """The logs and their ledger, with a flag as one more cost for each limit on a chance."""
    ledger = open_ledger(logs, **totals)
    total_budgets(budgets, ledger)
    chances = {name: each for name, each in budgets.items() if isinstance(each, Chance)}
    if not chances:
        return logs, ledger
    flags = {each.flag(name): name for name, each in chances.items()}
    after = dict(totals.get("after_termination") or {})
    after |= {f: float(after[n] > chances[n].over) for f, n in flags.items() if n in after}
    bounds = {**(totals.get("bounds") or {}), **dict.fromkeys(flags, (0, 1))}
    logs = logs.flagging({flag: (name, chances[name].over) for flag, name in flags.items()})
    ledger = open_ledger(logs, **totals | {"bounds": bounds, "after_termination": after})
    return logs, replace(ledger, flags=flags)


def windows_in(budgets: Budgets) -> dict[str, Window]:
    return {name: budget for name, budget in budgets.items() if isinstance(budget, Window)}


def total_budgets(budgets: Budgets, ledger: Ledger) -> dict[str, float]:
    """Each budget as a limit on one of the ledger's totals. A window limit implies one."""
    totals: dict[str, float] = {}
    for name, budget in budgets.items():
        if name not in ledger.names[1:]:
            raise FoglampError(
                f"There is a budget on {name!r}, which is not a cost. The costs are:"
                f" {listing(ledger.names[1:])}. Name it in costs= when reading the logs."
            )
        limited = budget.flag(name) if isinstance(budget, Chance) else name
        totals[limited] = total_of(name, budget, ledger.discounts)
    return totals


def total_of(name: str, budget: Budget, discounts: Floats) -> float:
    if isinstance(budget, Chance):
        return budget.at_most
    if isinstance(budget, Window):
        return budget.at_most * float(discounts[:: budget.steps].sum())
    if isinstance(budget, PerStep):
        return _finite(repr(name), budget.amount) * float(discounts.sum())
    return _finite(repr(name), budget)


def _finite(what: str, amount: float) -> float:
    require_number(f"The budget on {what}", amount)
    return float(amount)


def joint_level(level: float, budgets: int) -> float:
    """The level of two-sided intervals whose upper ends all hold together at `level`."""
    return 1 - (1 - level) * min(1, 2 / max(budgets, 1))


def judge(
    budgets: Mapping[str, float],
    windows: Mapping[str, Window],
    policy: Estimate,
    steps_lost: Floats | None,
    logs: Data,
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
                _cost_by_step(logs.sample, name, ledger.horizon), cost.high / policy.steps.value
            )
            if cost.high + ledger.discounts * steps_lost @ rate > budget:
                verdicts[name] = "unknown"
                reasons.append(
                    f"{name} is within its budget only because episodes end sooner than the"
                    " logger's. Say what a step after termination costs, with"
                    f" after_termination={{{ledger.flags.get(name, name)!r}: ...}}."
                )
        if name in ledger.flags and not logs.extent.high[ledger.index(name)]:
            reasons.append(
                f"No one step's {ledger.flags[name]} was ever over the threshold. The limit is on"
                " single steps, and says nothing of the episode's total."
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
