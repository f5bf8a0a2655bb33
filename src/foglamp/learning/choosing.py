"""Choosing the policy: the search proposes, and the evaluator that will judge it checks its costs.

The search's operators are approximate. So each proposal is measured on the search's own rows, and
the limits are corrected until one leaves the margin that the held-out verdict will need.
"""

from statistics import NormalDist

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.model import BridgeModel
from foglamp.learning.search import Candidate, Limits, Search
from foglamp.learning.setting import prepare
from foglamp.policies.graph import GraphPolicy
from foglamp.results.ledger import Ledger
from foglamp.results.model import Model

_POWER = 0.9
"""The margin is such that the held-out episodes should show a budget to be met this often."""
_ROUNDS = 12
_ROUNDS_PER_BUDGET = 8
_PROPOSALS = 3


class Chooser:
    def __init__(
        self,
        model: BridgeModel,
        judge: Model,
        ledger: Ledger,
        budgets: dict[str, float],
        uses: tuple[str, ...],
        *,
        pessimism: float,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._judge, self._ledger, self._budgets = model, judge, ledger, budgets
        self._planner, self._observer, self._propensity = prepare(
            model.fit, ledger, uses, model.kernel, rng
        )
        self._costs = np.array([ledger.names.index(name) for name in budgets], int)
        self._search = Search(self._planner, self._costs, pessimism)

    def choose(self, level: float, *, randomize: bool) -> GraphPolicy:
        search, costs, budgets = self._search, self._costs, np.array([*self._budgets.values()])
        # The verdict has as many episodes as the search. A cost must clear the half-width of its
        # interval, and the difference between two independent estimates.
        quantile = NormalDist().inv_cdf
        room = np.sqrt(2) * quantile(_POWER ** (1 / max(len(costs), 1)))
        nominal = quantile(0.5 + level / 2) + room
        limits = Limits(budgets=budgets, caution=np.full(len(costs), nominal))
        search.explore(limits, _ROUNDS)
        if not len(costs):
            return self._policy(*search.best(limits, randomize=False))

        low, high = self._ledger.range
        tried: list[tuple[float, list[Candidate], Floats]] = []
        while len(tried) < _PROPOSALS:
            candidates, mixture = search.best(limits, randomize=randomize)
            if not tried and not randomize:
                # Early plans bracket the budget loosely. This one says most about the final one.
                nearby, chances = search.best(limits, randomize=True)
                candidates = [nearby[chances.argmax()]]
            if len(tried) > 1 and candidates == tried[-1][1]:
                break
            measured = self._judge.measure(self._ledger, self._policy(candidates, mixture))[0][0]
            error = np.sqrt(measured.variances["sampling"][costs])
            needed = np.nan_to_num(measured.limits(level)[1][costs] + room * error, nan=np.inf)
            excess = (needed - error / 2 - budgets).clip(0) / np.maximum(high - low, 1e-300)[costs]
            if tried and not excess.any():
                return self._policy(candidates, mixture)
            tried.append((excess.sum(), candidates, mixture))
            if np.isfinite(needed).all():
                modelled = mixture @ [each.costs for each in candidates]
                spread = mixture @ [each.errors for each in candidates]
                caution = np.clip(
                    (needed - measured.value[costs]) / spread, nominal / 2, 3 * nominal
                )
                limits = Limits(
                    budgets=budgets + modelled + caution * spread - needed, caution=caution
                )
            search.explore(limits, _ROUNDS_PER_BUDGET * (min(len(costs), 4) + (len(tried) == 1)))
        return self._policy(*min(tried, key=lambda each: each[0])[1:])

    def _policy(self, candidates: list[Candidate], mixture: Floats) -> GraphPolicy:
        return GraphPolicy(
            actions=self._model.logs.actions,
            observer=self._observer,
            edges=tuple(self._planner.edges),
            plans=tuple(tuple(choice.scores for choice in each.plan) for each in candidates),
            mixture=mixture,
            propensity=self._propensity,
            roles=self._model.logs.roles,
            budgets=self._budgets,
        )
