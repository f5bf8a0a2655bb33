"""The search's operators, gradients and worst cases, against slower ways to the same numbers."""

from dataclasses import replace

import numpy as np
import pytest
from pomdp import Pomdp
from scipy.optimize import minimize

import foglamp as fl
from foglamp.kernels.ridge import whitener
from foglamp.learning.planning.pessimism import Slope, displaced, worst_case
from foglamp.learning.planning.preparing import prepare
from foglamp.results.ledger import open_ledger
from foglamp.tasks.families import RandomProblem


def planned(logs, **settings):
    model, ledger = fl.fit(logs, **settings), open_ledger(logs, discount=0.9)
    rng = np.random.default_rng(0)
    planner = prepare(model.fit, ledger, logs.roles.observed, "gaussian", rng)[0]
    on_reward = np.eye(ledger.size)[0]
    course = planner.forward(planner.constant(0), planner.centre)
    plan = planner.improve(course, planner.centre, on_reward)
    return planner, plan, planner.forward(plan, planner.centre), on_reward


def test_the_operators_give_exact_values_from_exact_moments():
    pomdp = Pomdp(ending=np.array([[0.05, 0.3], [0.2, 0.1]]))
    planner = planned(pomdp.logs(), kernel="linear", regularize=False)[0]
    totals = planner.forward(planner.constant(0), planner.centre).totals
    assert totals[[0, 1, 3]] == pytest.approx(pomdp.value(lambda *_: 1, discount=0.9), abs=1e-6)


def test_the_gradient_matches_finite_differences():
    task = RandomProblem(seed=0, covariates=True, terminates=True, drift=2.0, horizon=3)
    planner, plan, course, on_reward = planned(task.logs(2000, seed=0))
    anchors, rng = planner.anchors, np.random.default_rng(0)
    planner.anchors = replace(
        anchors, state=np.float64(anchors.state), on_state=np.float64(anchors.on_state)
    )
    course = planner.forward(plan, planner.centre)
    step = [rng.normal(size=centre.shape) for centre in planner.centre]
    up, down = (planner.forward(plan, displaced(planner, step, h)).totals[0] for h in (1e-6, -1e-6))
    gradient = planner.gradient(plan, course, planner.centre, on_reward)
    assert sum(map(np.vdot, gradient, step)) == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_the_worst_case_matches_direct_minimisation():
    planner, plan, course, on_reward = planned(Pomdp().logs(300), bridges="shared")
    shapes = [centre.shape for centre in planner.centre]
    ends = np.cumsum([centre.size for centre in planner.centre])

    def parts(flat):
        return [part.reshape(s) for part, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)]

    def stretched(flat):
        pairs = zip(planner.regions, parts(flat), strict=True)
        return np.concatenate([region.stretch(part).ravel() for region, part in pairs])

    covariance = np.array([stretched(unit) for unit in np.eye(ends[-1])])
    root = covariance @ whitener(covariance, floor=1e-9)

    def value(point):
        return planner.forward(plan, displaced(planner, parts(root @ point), 1)).totals[0]

    ball = {"type": "ineq", "fun": lambda point: 2.0**2 - point @ point}
    direct = minimize(value, np.zeros(root.shape[1]), constraints=ball, method="SLSQP").fun
    slope = Slope.of(planner, plan, course, planner.centre, on_reward)
    found = worst_case(planner, plan, slope, on_reward, 2.0, rounds=10)
    assert found == pytest.approx(direct, abs=1e-4)
    assert found < course.totals[0] - 0.1
