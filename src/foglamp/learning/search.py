"""Algorithm 1 of Hong, Qi and Xu under budgets: the best worst case whose costs are safe.

Three players take turns. The planner improves the plan for the Lagrangian, on the adversary's
operators. The adversary moves toward that plan's worst case. The multipliers are the prices of
the budgets in the best mixture of the plans so far, which is a small linear programme.
"""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.learning.pessimism import displaced, steepest, worst_case
from foglamp.learning.planner import Plan, Planner

import os

_FREE_ROUNDS = int(os.environ.get("FR", 12))
_ROUNDS_PER_BUDGET = 16
_OVERSPEND_PRICE = 1e3
"""Of a cost's whole range, in ranges of the reward."""


@dataclass(frozen=True, kw_only=True)
class Goal:
    costs: Ints
    """Which totals have budgets."""
    budgets: Floats
    pessimism: float
    """The region's radius for the reward."""
    caution: float
    """Each cost is kept this many standard errors inside its budget."""


@dataclass(frozen=True)
class _Candidate:
    plan: Plan
    reward: float
    costs: Floats
    """Both are worst cases, in units of their ranges. Costs are measured from the budgets."""


def search(planner: Planner, goal: Goal, *, randomize: bool) -> tuple[list[Plan], Floats]:
    """The plans to follow, and the chance of each. If none is safe, those nearest to safe."""
    candidates = _explore(planner, goal)
    if randomize and len(goal.costs):
        mixture, _ = _best_mixture(candidates, np.zeros(len(goal.costs)))
        used = np.flatnonzero(mixture > 1e-6)
        return [candidates[i].plan for i in used], mixture[used] / mixture[used].sum()
    best = max(candidates, key=lambda c: c.reward - _OVERSPEND_PRICE * c.costs.clip(0).sum())
    return [best.plan], np.ones(1)


def _explore(planner: Planner, goal: Goal) -> list[_Candidate]:
    low, high = planner.ledger.range
    scaled = np.diag(1 / np.where(high > low, high - low, 1))
    on_reward, on_costs = scaled[0], scaled[goal.costs]
    budgets = goal.budgets * scaled.diagonal()[goal.costs]

    def assess(plan: Plan) -> _Candidate:
        course = planner.forward(plan, planner.centre)
        errors = [steepest(planner, plan, course, planner.centre, cost)[0] for cost in on_costs]
        costs = on_costs @ np.clip(course.totals, low, high) + goal.caution * np.array(errors)
        if os.environ.get("FO"):
            reward = (
                course.totals @ on_reward
                - goal.pessimism * steepest(planner, plan, course, planner.centre, on_reward)[0]
            )
        else:
            reward = worst_case(planner, plan, on_reward, goal.pessimism, rounds=2)
        # An unstable fit can promise anything. What cannot happen is taken as the worst.
        possible = abs(reward - on_reward @ (low + high) / 2) <= 1
        return _Candidate(
            plan,
            reward if possible else on_reward @ low - 1,
            np.nan_to_num(costs - budgets, nan=1e3).clip(max=1e3),
        )

    candidates = [assess(planner.constant(a)) for a in np.flatnonzero(planner.logged.any(axis=0))]
    course = planner.forward(max(candidates, key=lambda c: c.reward).plan, planner.centre)
    adversary = [np.zeros_like(centre) for centre in planner.centre]
    prices = tightening = np.zeros(len(budgets))
    rounds = _FREE_ROUNDS + _ROUNDS_PER_BUDGET * min(len(budgets), 4)
    for turn in range(rounds):
        weights = on_reward - prices @ on_costs
        plan = planner.improve(course, displaced(planner, adversary, -goal.pessimism), weights)
        candidates.append(assess(plan))
        course = planner.forward(plan, planner.centre)
        error, step = steepest(planner, plan, course, planner.centre, weights)
        if np.isfinite(error):
            pace = max(1 / (turn + 2), 0.2)
            adversary = [old + pace * (new - old) for old, new in zip(adversary, step, strict=True)]
        if len(budgets):
            # Plans near the best mixture miss its budgets by a little, so aim a little inside.
            if turn > rounds / 2:
                tightening = (tightening + candidates[-1].costs.clip(-0.01, 0.01) / 2).clip(0)
            prices = _best_mixture(candidates, tightening)[1]
    return candidates


def _best_mixture(candidates: list[_Candidate], tightening: Floats) -> tuple[Floats, Floats]:
    """The chance of each candidate, and each budget's multiplier."""
    from scipy.optimize import linprog

    count, budgets = len(candidates), len(tightening)
    solution = linprog(
        np.r_[[-each.reward for each in candidates], np.full(budgets, _OVERSPEND_PRICE)],
        A_ub=np.c_[np.transpose([each.costs for each in candidates]), -np.eye(budgets)],
        b_ub=-tightening,
        A_eq=[np.arange(count + budgets) < count],
        b_eq=[1],
    )
    return solution.x[:count], -solution.ineqlin.marginals
