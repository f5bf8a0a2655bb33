"""Learning from logs: search on some episodes, then judge on the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foglamp.errors import FoglampError, LogsError
from foglamp.learning import PESSIMISM
from foglamp.learning.frontier import Frontier
from foglamp.learning.planning.trees import imitate
from foglamp.learning.result import Result, TreeResult
from foglamp.learning.split import Split, usable
from foglamp.logs.shards import Data
from foglamp.policies.learned import Policy
from foglamp.policies.limits import LargestChange, Limit
from foglamp.results.budgets import Budgets, Chance, chance, windows_in
from foglamp.results.evidence import HoldsLogs
from foglamp.results.ledger import Totals
from foglamp.results.model import Model

_FEWEST_EPISODES = 40
_POINTS = 6
_SUREST = 0.98
"""A limit on a chance is below 1, also when rounded up."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Study(HoldsLogs):
    logs: Data
    fit: Callable[[Any], Model]
    budgets: Budgets
    totals: Totals
    uses: Sequence[str] | None = None
    allowed: tuple[Limit, ...] = ()
    randomize: bool = False
    pessimism: float = PESSIMISM
    level: float = 0.95
    seed: int

    def __post_init__(self) -> None:
        logs = self.logs
        if windows_in(self.budgets) and logs.roles.proxies:
            raise FoglampError(
                "A window limit is kept by planning on the predictive-state model, which is for"
                " logs without proxies. Give a limit on the episode's total, or per_step."
            )
        if logs.episodes < _FEWEST_EPISODES:
            units = "blocks of rows" if logs.continuing else "episode" + "s" * (logs.episodes > 1)
            record = " For one long record, name its time and no episode." * (logs.episodes == 1)
            raise LogsError(
                f"{logs.source} has {logs.episodes} {units}. Learning a policy and checking it on"
                f" others takes at least {_FEWEST_EPISODES}.{record}"
            )
        if not 0 <= self.pessimism < np.inf:
            raise FoglampError(
                f"pessimism counts standard errors, from 0 up, not {self.pessimism!r}."
            )

    # The search discards plans that overflow.
    @np.errstate(over="ignore", invalid="ignore")
    def learn(self) -> Result:
        split = Split(self, policies=1)
        return split.judged([split.chooser()(split.limits(self.budgets))], [self.budgets])[0]

    @np.errstate(over="ignore", invalid="ignore")
    def learn_tree(self, leaves: int) -> TreeResult:
        if windows_in(self.budgets):
            raise FoglampError("A tree cannot keep a window limit. Give a limit on the total.")
        if self.logs.actions and any(isinstance(each, LargestChange) for each in self.allowed):
            raise FoglampError(
                "A tree does not remember the last label, so cannot limit its change."
            )
        split = Split(self, policies=2)
        policy = split.chooser()(limits := split.limits(self.budgets))
        if not self.logs.actions:
            readable: Policy = imitate(policy, split.model.logs, leaves, split.rng)
        else:
            readable = split.chooser(leaves)(limits)
        tree, full = split.judged([readable, policy], [self.budgets] * 2)
        assert tree.estimate.evidence
        given_up = tree.estimate.evidence.model.difference(full.estimate, tree.estimate)
        return TreeResult(**vars(tree), full=full, given_up=given_up)

    @np.errstate(over="ignore", invalid="ignore")
    def frontier(self, cost: str, amounts: Sequence[float] | None) -> Frontier:
        """One fit to search on, and one to judge by, serve every budget."""
        own = self.budgets.get(cost)

        def budgets(amount: float) -> Budgets:
            form = chance(over=own.over, at_most=amount) if isinstance(own, Chance) else amount
            return {**self.budgets, cost: form}

        split = Split(replace(self, budgets=budgets(0.5)), policies=len(amounts or range(_POINTS)))
        choose, ends = split.chooser(), {}
        if amounts is None:
            place = [name for name in budgets(0.5) if name not in split.windows].index(cost)
            least, most = np.array(split.ledger.range)[:, split.headroom.costs[place]]
            limits = np.tile(split.limits(budgets(0.5)), (2, 1))
            limits[:, place] = least + 2 * split.ledger.horizon * (most - least), least
            boldest, safest = map(choose, limits)
            needs = [split.headroom(each).needed[place] for each in (safest, boldest)]
            highest = _SUREST if isinstance(own, Chance) else most
            amounts = _round_steps(*np.sort(needs).clip(least, highest))
            ends = {amounts[0]: safest, amounts[-1]: boldest}
        every = {amount: budgets(amount) for amount in sorted(amounts)}
        policies = [ends.get(amount) or choose(split.limits(every[amount])) for amount in every]
        del choose
        return Frontier(cost=cost, results=tuple(split.judged(policies, [*every.values()])))

    @property
    def settings(self) -> dict[str, Any]:
        uses = ", ".join(usable(self.logs, self.uses))
        return {"uses": uses, "randomize": self.randomize, "pessimism": self.pessimism}


def _round_steps(low: float, high: float) -> list[float]:
    """Evenly spaced from `low` to `high`, and rounded up."""
    digits = int(1 - np.floor(np.log10(high - low or abs(high) or 1)))
    steps = np.ceil(np.linspace(low, high, _POINTS) * 10.0**digits) / 10.0**digits
    return sorted({round(step, digits) for step in steps.tolist()})
