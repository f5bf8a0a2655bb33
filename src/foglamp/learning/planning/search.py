"""Algorithm 1 of Hong, Qi and Xu under budgets: the best worst case whose costs are safe.

Three players take turns. The planner improves the plan for the Lagrangian, on the adversary's
operators. The adversary moves toward that plan's worst case. The multipliers are the prices of
the budgets in the best mixture of the plans so far, which is a small linear programme.
"""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.learning.planning.pessimism import Slope, displaced, worst_case
from foglamp.learning.planning.planner import Planner
from foglamp.learning.planning.plans import Course, Plan

_OVERSPEND_PRICE = 1e3
"""Of a cost's whole range, in ranges of the reward."""
_OUT_OF_REACH = 1e3
_SPLICES = 32
"""The most places along the horizon at which a splice is worth telling apart."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each cost, plus `caution` of its standard errors, is to be within its budget."""

    budgets: Floats
    caution: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    plan: Plan
    reward: float
    """Its worst case, in units of the reward's range."""
    costs: Floats
    errors: Floats


class Search:
    def __init__(self, planner: Planner, costs: Ints, pessimism: float) -> None:
        """`costs` are the totals with budgets, and `pessimism` is the region's radius."""
        self._planner, self._pessimism = planner, pessimism
        low, high = planner.ledger.range
        span, pick = np.where(high > low, high - low, 1), np.eye(len(low))
        self._on_reward = pick[0] / span[0]
        self._on_costs = pick[costs]
        self._spans = span[costs]
        actions = np.flatnonzero(planner.logged.any(axis=0)).tolist()
        self._candidates = [self._assess(planner.constant(action)) for action in actions]
        self._adversary = [np.zeros_like(centre) for centre in planner.centre]
        self._plan = max(self._candidates, key=lambda each: each.reward).plan
        self._turns = 0

    def explore(self, limits: Limits, rounds: int) -> None:
        planner, inset = self._planner, np.zeros(len(self._spans))
        course = planner.forward(self._plan, planner.centre)
        for turn in range(rounds):
            prices = self._best_mixture(limits, inset)[1] if len(inset) and self._turns else inset
            weights = self._on_reward - prices / self._spans @ self._on_costs
            operators = displaced(planner, self._adversary, -self._pessimism)
            self._plan = planner.improve(course, operators, weights)
            course = planner.forward(self._plan, planner.centre)
            slopes = self._slopes(self._plan, course)
            self._candidates.append(self._candidate(self._plan, course, slopes))
            slope = Slope.mixed(slopes, np.append(1, -prices / self._spans))
            self._turns += 1
            if np.isfinite(slope.error):
                pace = max(1 / (self._turns + 1), 0.2)
                for old, new in zip(self._adversary, slope.step, strict=True):
                    old += pace * (new - old)
            # Plans near the best mixture miss its budgets by a little, so aim a little inside.
            if turn >= rounds / 2:
                inset = (inset + self._excess(limits)[-1].clip(-0.01, 0.01) / 2).clip(0)
        if len(inset):
            self._splice(limits)

    def _splice(self, limits: Limits) -> None:
        """Where the steps are alike, a change of price turns them all at once, and a budget falls
        far between two plans. So follow the bolder one for as many steps as the budget allows."""
        mixed, chances = self.best(limits, randomize=True)
        if len(mixed) < 2:
            return
        safe, bold = sorted(
            (mixed[i] for i in chances.argsort()[-2:]), key=lambda each: each.reward
        )
        for early in (True, False):
            self._candidates += map(
                self._assess, self._bracket(safe.plan, bold.plan, early, limits)
            )

    def _bracket(self, safe: Plan, bold: Plan, early: bool, limits: Limits) -> list[Plan]:
        """The splice with the most bold steps that fits the limits, and the next, by bisection."""
        planner, horizon = self._planner, len(self._planner.steps)
        low, high = 0, horizon
        fitting: Plan | None = None
        failing: Plan | None = None
        while high - low > max(horizon / _SPLICES, 1):
            count = (low + high) // 2
            parts = (bold, safe, count) if early else (safe, bold, horizon - count)
            if (plan := planner.spliced(*parts)) is None:
                break
            course = planner.forward(plan, planner.centre)
            slopes = (Slope.of(planner, plan, course, planner.centre, on) for on in self._on_costs)
            worst = self._costs(course) + limits.caution * [slope.error for slope in slopes]
            if (worst <= limits.budgets).all():
                low, fitting = count, plan
            else:
                high, failing = count, plan
        return [plan for plan in (fitting, failing) if plan]

    def best(self, limits: Limits, *, randomize: bool) -> tuple[list[Candidate], Floats]:
        """What to follow, and the chance of each. If nothing is safe, what is nearest to safe."""
        if randomize and len(self._spans):
            mixture, _ = self._best_mixture(limits, np.zeros(len(self._spans)))
            used = np.flatnonzero(mixture > 1e-6)
            return [self._candidates[i] for i in used], mixture[used] / mixture[used].sum()
        rewards = np.array([each.reward for each in self._candidates])
        merit = rewards - _OVERSPEND_PRICE * self._excess(limits).clip(0).sum(axis=1)
        return [self._candidates[merit.argmax()]], np.ones(1)

    def _assess(self, plan: Plan) -> Candidate:
        course = self._planner.forward(plan, self._planner.centre)
        return self._candidate(plan, course, self._slopes(plan, course))

    def _slopes(self, plan: Plan, course: Course) -> list[Slope]:
        """Of the reward, and then of each cost."""
        planner = self._planner
        totals = (self._on_reward, *self._on_costs)
        return [Slope.of(planner, plan, course, planner.centre, on) for on in totals]

    def _candidate(self, plan: Plan, course: Course, slopes: list[Slope]) -> Candidate:
        low, high = self._planner.ledger.range
        on_reward = self._on_reward
        reward = worst_case(self._planner, plan, slopes[0], on_reward, self._pessimism, rounds=2)
        # An unstable fit can promise anything. What cannot happen is taken as the worst.
        if not abs(reward - on_reward @ (low + high) / 2) <= 1:
            reward = on_reward @ low - 1
        errors = np.array([slope.error for slope in slopes[1:]])
        return Candidate(plan=plan, reward=reward, costs=self._costs(course), errors=errors)

    def _costs(self, course: Course) -> Floats:
        return self._on_costs @ course.totals.clip(*self._planner.ledger.range)

    def _excess(self, limits: Limits) -> Floats:
        """Candidates × costs: how far each is over its budget, in units of the cost's range."""
        worst = np.array([each.costs + limits.caution * each.errors for each in self._candidates])
        excess = np.nan_to_num((worst - limits.budgets) / self._spans, nan=_OUT_OF_REACH)
        return excess.clip(-_OUT_OF_REACH, _OUT_OF_REACH)

    def _best_mixture(self, limits: Limits, inset: Floats) -> tuple[Floats, Floats]:
        """The chance of each candidate, and each budget's multiplier."""
        from scipy.optimize import linprog

        count, budgets = len(self._candidates), len(inset)
        solution = linprog(
            np.r_[[-each.reward for each in self._candidates], np.full(budgets, _OVERSPEND_PRICE)],
            A_ub=np.c_[self._excess(limits).T, -np.eye(budgets)],
            b_ub=-inset,
            A_eq=[np.arange(count + budgets) < count],
            b_eq=[1],
        )
        return solution.x[:count], -solution.ineqlin.marginals
