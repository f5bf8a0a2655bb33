"""On every episode weighted by its chance, the plain fit must give the exact value."""

from dataclasses import replace

import pytest
from pomdp import ENDING, POLICIES, Pomdp

import foglamp as fl
from foglamp.results.ledger import open_ledger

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
