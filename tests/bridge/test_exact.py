"""On every episode weighted by its chance, the plain fit must give the exact value."""

from dataclasses import replace

import numpy as np
import pytest
from pomdp import Pomdp

import foglamp as fl
from foglamp.results.ledger import open_ledger


def push_if(condition):
    return np.where(condition, "push", "rest")


def majority(history):
    seen, pushes = history.observations["proxy"], (history.actions == "push").sum(axis=1)
    return push_if(((seen == "z").mean(axis=1) >= 0.5) & (pushes < 2))


# Each policy as foglamp takes it, and as the enumeration does.
POLICIES = {
    "always": (fl.always("push"), lambda seen, taken: 1),
    "logged": (fl.logged(), None),
    "proxy": (lambda now: push_if(now["proxy"] == "z"), lambda seen, taken: seen[-1] == "z"),
    "random": (
        lambda now: {"push": (p := np.where(now["proxy"] == "x", 0.2, 0.7)), "rest": 1 - p},
        lambda seen, taken: 0.2 if seen[-1] == "x" else 0.7,
    ),
    "step": (
        lambda now: push_if((now["proxy"] == "z") | (now.step == 1)),
        lambda seen, taken: seen[-1] == "z" or len(taken) == 1,
    ),
    "previous action": (
        lambda now: push_if((now["proxy"] == "y") ^ (now.previous_action == "push")),
        lambda seen, taken: (seen[-1] == "y") ^ (taken[-1:] == ["push"]),
    ),
    "history": (
        fl.from_history(majority),
        lambda seen, taken: seen.count("z") >= len(seen) / 2 and taken.count("push") < 2,
    ),
}
ENDING = np.array([[0.05, 0.3], [0.2, 0.1]])
CASES = {
    "shared": (Pomdp(), "shared"),
    "per-step": (Pomdp(), "per-step"),
    "changing": (Pomdp(drift=0.3), "auto"),
    "terminating": (Pomdp(ending=ENDING), "shared"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    pomdp, bridges = CASES[request.param]
    return pomdp, fl.fit(pomdp.logs(), kernel="linear", regularize=False, bridges=bridges)


def totals(estimate):
    ended = estimate.termination.value if estimate.termination else 0
    return [estimate.reward.value, estimate.costs["cost"].value, ended]


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize(("discount", "after"), [(1, (0, 0)), (0.8, (-1, 2))])
def test_values_match_enumeration(case, name, discount, after):
    (pomdp, model), (policy, choose) = case, POLICIES[name]
    afterward = {"reward": after[0], "cost": after[1]}
    estimate = model.evaluate(policy, discount=discount, after_termination=afterward)
    assert totals(estimate) == pytest.approx(pomdp.value(choose, discount, after), abs=1e-8)


def test_a_learned_policy_with_memory_matches_enumeration(case):
    pomdp, model = case
    policy = fl.learn(Pomdp().logs(20_000)).policy

    def choose(seen, taken):
        actor = policy.start()
        for proxy, previous in zip(seen, [None, *taken], strict=True):
            action = actor.act({"proxy": proxy}, previous_action=previous)
        return action == "push"

    assert choose(["x", "y"], ["rest"]) != choose(["z", "y"], ["push"])
    assert totals(model.evaluate(policy)) == pytest.approx(pomdp.value(choose), abs=1e-8)


def test_shared_bridges_are_wrong_when_the_dynamics_change():
    pomdp, (policy, choose) = Pomdp(drift=0.3), POLICIES["step"]
    model = fl.fit(pomdp.logs(), kernel="linear", regularize=False, bridges="shared")
    assert abs(model.evaluate(policy).reward.value - pomdp.value(choose)[0]) > 0.01


def test_shared_bridges_reach_beyond_the_logged_horizon():
    model, (policy, choose) = fl.fit(Pomdp().logs(), regularize=False), POLICIES["proxy"]
    exact = Pomdp(horizon=5).value(choose)
    assert totals(model.evaluate(policy, horizon=5)) == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("name", ["always", "logged", "proxy"])
def test_episodes_cut_short_do_not_bias_termination(name):
    pomdp, (policy, choose) = Pomdp(ending=ENDING, cut_short=0.5), POLICIES[name]
    estimate = fl.fit(pomdp.logs(), bridges="shared", regularize=False).evaluate(policy)
    # The chance of follow-up comes from a penalised logistic fit, so it is near and not exact.
    assert totals(estimate) == pytest.approx(pomdp.value(choose), abs=3e-3)


@pytest.mark.parametrize("name", ["proxy", "previous action", "history", "logged"])
def test_influence_is_the_derivative_in_an_episodes_weight(name):
    logs, policy = Pomdp(ending=ENDING).logs(), POLICIES[name][0]

    def measured(tilt):
        tilted = replace(logs, weight=logs.weight * (1 + tilt[logs.episode]))
        model = fl.fit(tilted, kernel="linear", regularize=False, bridges="shared")
        return model.measure(open_ledger(logs), policy)[0][0]

    # A tilt that keeps the model true: the hidden start is reweighted through the instrument.
    tilt = 1e-4 * logs.columns["baseline"].data[logs.step == 0]
    slope = (measured(tilt).value - measured(-tilt).value) / 2
    assert measured(0 * tilt).influence @ tilt == pytest.approx(slope, rel=0.01, abs=1e-9)
