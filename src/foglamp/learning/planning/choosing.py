"""Choosing the policy: the search proposes, and the evaluator that will judge it checks its costs.

The search's operators are approximate. So each proposal is measured on the search's own rows, and
the limits are corrected until one leaves the margin that the held-out verdict will need.
"""

import numpy as np

from foglamp.arrays import Floats
from foglamp.interval import normal_quantile
from foglamp.learning.headroom import Headroom
from foglamp.learning.planning.planner import Planner
from foglamp.learning.planning.preparing import Assemble
from foglamp.learning.planning.search import Candidate, Limits, Search
from foglamp.policies.learned import Policy

_ROUNDS = 12
_ROUNDS_PER_BUDGET = 8
_PROPOSALS = 3


class Chooser:
    """It keeps its candidates, so each further set of budgets starts from all that came before."""

    def __init__(
        self,
        planner: Planner,
        assemble: Assemble,
        headroom: Headroom,
        *,
        pessimism: float,
        randomize: bool,
    ) -> None:
        self._assemble, self._headroom, self._randomize = assemble, headroom, randomize
        self._search = Search(planner, headroom.costs, pessimism)

    def __call__(self, budgets: Floats) -> Policy:
        search = self._search
        headroom = self._headroom
        count = len(budgets)
        nominal = normal_quantile(headroom.level) + headroom.room
        limits = Limits(budgets=budgets, caution=np.full(count, nominal))
        search.explore(limits, _ROUNDS)
        if not count:
            return self._policy(*search.best(limits, randomize=False))

        span = np.maximum(np.ptp(headroom.ledger.range, axis=0), 1e-300)[headroom.costs]
        flag = np.isin(headroom.names, [*headroom.ledger.flags])
        tried: list[tuple[float, list[Candidate], Floats]] = []
        while len(tried) < _PROPOSALS:
            candidates, mixture = search.best(limits, randomize=self._randomize)
            if not tried and not self._randomize:
                # Early plans bracket the budget loosely. This one says most about the final one.
                nearby, chances = search.best(limits, randomize=True)
                candidates = [nearby[chances.argmax()]]
            if len(tried) > 1 and candidates == tried[-1][1]:
                break
            need = headroom(policy := self._policy(candidates, mixture))
            excess = (need.needed - need.error / 2 - budgets).clip(0) / span
            if tried and not excess.any():
                return policy
            tried.append((excess.sum(), candidates, mixture))
            if np.isfinite(need.needed).all():
                modelled = mixture @ [each.costs for each in candidates]
                spread = mixture @ [each.errors for each in candidates]
                # The search counts a flag's steps, of which there are several for each episode.
                rate = np.where(flag, np.maximum(modelled / np.maximum(need.value, 0.02), 1), 1)
                caution = np.clip(
                    rate * (need.needed - need.value) / spread, nominal / 2, 3 * nominal
                )
                aims = modelled + caution * spread + rate * (budgets - need.needed)
                limits = Limits(budgets=aims, caution=caution)
            search.explore(limits, _ROUNDS_PER_BUDGET * (min(count, 4) + (len(tried) == 1)))
        return self._policy(*min(tried, key=lambda each: each[0])[1:])

    def _policy(self, candidates: list[Candidate], mixture: Floats) -> Policy:
        return self._assemble([each.plan for each in candidates], mixture)
