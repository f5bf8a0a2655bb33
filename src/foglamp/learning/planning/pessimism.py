"""The worst case over the bridges' confidence regions (Hong, Qi and Xu, Eq. 17).

The radius is in standard errors of the value, so the region covers the value and not every
coefficient of every bridge: a region that did would give bounds too loose to choose by.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.operators import Region
from foglamp.learning.planning.planner import Planner
from foglamp.learning.planning.plans import Course, Operators, Plan


@dataclass(frozen=True)
class Slope:
    """Of some weighted sum of a plan's totals, with respect to the operators."""

    gradient: Operators
    stretched: Operators
    """The gradient times the operators' covariance."""

    @classmethod
    def of(
        cls, planner: Planner, plan: Plan, course: Course, operators: Operators, weights: Floats
    ) -> "Slope":
        gradient = planner.gradient(plan, course, operators, weights)
        return cls(gradient, [*map(Region.stretch, planner.regions, gradient)])

    @classmethod
    def mixed(cls, slopes: list["Slope"], weights: Floats) -> "Slope":
        def summed(each: list[Operators]) -> Operators:
            return [np.tensordot(weights, parts, 1) for parts in zip(*each, strict=True)]

        return cls(summed([s.gradient for s in slopes]), summed([s.stretched for s in slopes]))

    @cached_property
    def error(self) -> float:
        """The sum's standard error."""
        return float(np.sqrt(max(sum(map(np.vdot, self.gradient, self.stretched)), 1e-300)))

    @property
    def step(self) -> Operators:
        """The step of one standard error that raises the sum most."""
        return [each / self.error for each in self.stretched]


def displaced(planner: Planner, step: Operators, length: float) -> Operators:
    return [centre + length * each for centre, each in zip(planner.centre, step, strict=True)]


def worst_case(
    planner: Planner, plan: Plan, slope: Slope, weights: Floats, radius: float, rounds: int
) -> float:
    """The least `totals @ weights` within `radius` of the estimate, where its `slope` is given.

    The value is a polynomial in the operators. Each round minimises its tangent over the
    ellipsoid, in closed form, and moves there.
    """
    least = np.inf
    for left in reversed(range(rounds)):
        operators = displaced(planner, slope.step, -radius)
        course = planner.forward(plan, operators)
        least = min(least, float(course.totals @ weights))
        if left:
            slope = Slope.of(planner, plan, course, operators, weights)
    return least
