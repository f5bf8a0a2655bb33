"""The verdict on a trained policy: how many fresh episodes to play, and what they show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foglamp.environments.judging import estimate_of
from foglamp.environments.trials import Trial
from foglamp.learning.online.margins import FEWEST_EPISODES, Margins
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.results.budgets import Budgets, PerStep, judge, total_budgets, windows_in
from foglamp.results.ledger import Ledger

_MOST_STEPS = 100_000
_LOOKS = FEWEST_EPISODES << np.arange(12)


@dataclass(frozen=True, kw_only=True)
class Referee:
    budgets: Budgets
    level: float
    episodes: int | None
    """The user's choice, if any."""
    accounts: Callable[[Sequence[Trial]], tuple[Logs, Ledger]]
    """Of everything so far, and some fresh trials."""

    def limits(
        self, ledger: Ledger, trials: Sequence[Trial], *, surely: bool = False
    ) -> dict[str, float]:
        """The budgets as totals. A budget for each step is earned only by the steps that happen:
        the mean of the trials' or, if `surely`, its lower bound."""
        limits = total_budgets(self.budgets, ledger)
        ended = [t for t in trials if t.finished]
        for name, budget in self.budgets.items():
            if (
                isinstance(budget, PerStep)
                and name not in ledger.stated
                and ended
                and ledger.terminates
            ):
                steps = estimate_of(ended, self.accounts(ended)[0], ledger, self.level).steps
                assert steps
                limits[name] = budget.amount * (steps.low if surely else steps.value)
        return limits

    def most_episodes(self, ledger: Ledger) -> int:
        return self.episodes or max(_MOST_STEPS // ledger.horizon, FEWEST_EPISODES)

    def planned_episodes(self, margins: Margins, ledger: Ledger) -> int:
        """Settled beforehand. To stop as soon as a budget is met would favour that verdict."""
        if self.episodes is not None:
            return self.episodes
        return margins.episodes(self.most_episodes(ledger))

    def has_seen_enough(self, fresh: Sequence[Trial]) -> bool:
        """Whether a budget is plainly broken, unless the user chose the number of episodes."""
        if self.episodes is not None or len(fresh) not in _LOOKS:
            return False
        logs, ledger = self.accounts(fresh)
        costs = estimate_of(fresh, logs, ledger, 0.999).costs
        limits = self.limits(ledger, fresh)
        return any(costs[name].low > limit for name, limit in limits.items())

    def judged(self, policy: Policy, fresh: Sequence[Trial]) -> Result:
        logs, ledger = self.accounts(fresh)
        limits = self.limits(ledger, fresh)
        windows = windows_in(self.budgets)
        estimate = estimate_of(fresh, logs, ledger, self.level)
        verdicts, reasons = judge(limits, windows, estimate, None, logs, ledger)
        for name, least in self.limits(ledger, fresh, surely=True).items():
            cost = estimate.costs[name]
            if fresh and name not in windows and cost.value < limits[name] and cost.high > least:
                verdicts[name] = "unknown"
                reasons.append(
                    f"{name} averaged within its budget. More verdict_episodes could settle it."
                )
        return Result.of(policy, self.budgets, limits, verdicts, reasons, estimate=estimate)
