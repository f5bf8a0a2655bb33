"""The worst case over the bridges' confidence regions (Hong, Qi and Xu, Eq. 17).

The radius is in standard errors of the value, so the region covers the value and not every
coefficient of every bridge: a region that did would give bounds too loose to choose by.
"""

import numpy as np

from foglamp.arrays import Floats
from foglamp.learning.planning.planner import Course, Operators, Plan, Planner


def steepest(
    planner: Planner, plan: Plan, course: Course, operators: Operators, weights: Floats
) -> tuple[float, Operators]:
    """The standard error of `totals @ weights`, and the unit step that raises it most."""
    gradients = planner.gradient(plan, course, operators, weights)
    steps = [region.stretch(g) for region, g in zip(planner.regions, gradients, strict=True)]
    error = float(np.sqrt(max(sum(map(np.vdot, gradients, steps)), 1e-300)))
    return error, [step / error for step in steps]


def displaced(planner: Planner, step: Operators, length: float) -> Operators:
    return [centre + length * each for centre, each in zip(planner.centre, step, strict=True)]


def worst_case(
    planner: Planner, plan: Plan, course: Course, weights: Floats, radius: float, rounds: int
) -> float:
    """The least `totals @ weights` within `radius` of the estimate, whose course is given.

    The value is a polynomial in the operators. Each round minimises its tangent over the
    ellipsoid, in closed form, and moves there.
    """
    operators, least = planner.centre, np.inf
    for _ in range(rounds):
        _, step = steepest(planner, plan, course, operators, weights)
        operators = displaced(planner, step, -radius)
        course = planner.forward(plan, operators)
        least = min(least, float(course.totals @ weights))
    return least
