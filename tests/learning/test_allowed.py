"""Hard limits hold in the search, in trials and when acting."""

import numpy as np
import pytest
from rigs import Throttle

import foglamp as fl
from foglamp.policies.allowed import compile_limits
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import RandomProblem


def panel(columns, **roles):
    shape = next(iter(columns.values())).shape
    table = dict(zip(("episode", "step"), np.indices(shape), strict=True)) | columns
    return fl.read_logs(
        {k: v.ravel() for k, v in table.items()}, episode="episode", time="step", **roles
    )


@pytest.fixture(scope="module")
def dosing():
    """A dose earns its size at first and at last, and costs half of that in between."""
    rng = np.random.default_rng(0)
    dose, age = rng.integers(4, size=(6000, 3)), rng.integers(10, 60, (6000, 1)).repeat(3, axis=1)
    columns = {"dose": dose, "age": age, "good": rng.normal(dose * [1, -0.4, 1], 0.1)}
    columns["site"] = rng.choice(["north", "south"], (6000, 1)).repeat(3, axis=1)
    return panel(columns, action="dose", reward="good", covariates=["age", "site"])


def doses(policy, **observation):
    actor = policy.start()
    return [actor.act({"age": 40, "site": "north"} | observation) for _ in range(3)]


def test_the_search_plans_around_a_largest_change(dosing, tmp_path):
    limits = [fl.largest_change(1), fl.never("dose >= 2", "Age < 18", "site != south")]
    result = fl.learn(dosing, allowed=limits)
    result.policy.save(tmp_path / "policy.npz")
    policy = fl.load(tmp_path / "policy.npz")
    assert doses(policy) == doses(policy, age=12, site="south") == [3, 2, 3]
    assert max(doses(policy, age=12)) == max(doses(policy, age=None, site="new")) == 1
    assert result.estimate.reward.value == pytest.approx(5.2 - 3.2 * 0.08, abs=0.1)
    assert policy.start().act({"age": 40, "site": "north"}, previous_action=0) == 1


def test_never_outranks_the_largest_change_and_says_so(dosing):
    policy = fl.learn(
        dosing, allowed=[fl.largest_change(1), fl.never("dose > 1", "age > 50")]
    ).policy
    decision = policy.start().decide({"age": 55, "site": "north"}, previous_action=3)
    assert (decision.action, decision.within_limits) == (1, False)


@pytest.mark.parametrize("tree", [False, True])
def test_a_limit_on_a_proxy_is_kept_and_judged(clinic_logs, tree):
    result = fl.learn(
        clinic_logs, allowed=fl.never("treatment = treat", "marker_b > 0.5"), tree=tree
    )
    markers, actor = (
        np.random.default_rng(0).normal(size=(8, 2, 500)),
        result.policy.start(batch=500),
    )
    treated = np.array([actor.act({"marker_a": a, "marker_b": b}) for a, b in markers]) == "treat"
    assert treated.any() and not treated[markers[:, 1] > 0.5].any()
    truth = Clinic().value(result.policy, episodes=20_000)["harm"]
    assert result.estimate.costs["harm"].value == pytest.approx(truth, abs=0.15)
    assert "never treatment = treat while marker_b > 0.5" in repr(result)


def test_a_new_label_does_not_slip_past_a_limit(dosing):
    policy = fl.learn(dosing, allowed=fl.never("dose > 0", "site = north")).policy
    assert [max(doses(policy, site=site)) for site in ("South", "N", True)] == [3, 0, 0]


def test_a_largest_change_with_proxies():
    task = RandomProblem(seed=1, choices=4)
    result = fl.learn(task.logs(4000, seed=0), allowed=fl.largest_change(1))
    actor, seen = result.policy.start(batch=500), np.random.default_rng(0).normal(size=(5, 500, 3))
    assert np.abs(np.diff([actor.act(each) for each in seen], axis=0)).max() == 1
    reward = result.estimate.reward
    assert reward.low < task.value(result.policy, episodes=20_000)["reward"] < reward.high


def test_a_limit_at_an_actions_very_bound():
    def compiled(text):
        return compile_limits([fl.never(text)], {}, ("dose",), (), np.array([[0.0], [3.0]]))

    for text, only in (("dose > 0", 0), ("dose < 3", 3)):
        assert (compiled(text).amounts(compiled(text).room({}, 1, None)[0]) == only).all()
    with pytest.raises(fl.PolicyError, match="leave no action"):
        compiled("dose >= 0").room({}, 1, None)


def test_every_trial_of_training_keeps_the_limits():
    limits = [
        fl.largest_change(0.2),
        fl.never("action > 0.6", "obs_0 > 0.5"),
        fl.never("action >= 0.9"),
    ]
    result = fl.train(Throttle(), allowed=limits, steps=1000, verdict_episodes=30)
    for logs in (result.logs, result.estimate.evidence.model.logs):
        action, fast = logs.action[:, 0], logs.columns["obs_0"].data > 0.5
        assert action.max() < 0.9 and action[fast].max() <= 0.6
        assert np.abs(np.diff(action))[logs.has_next[:-1] & ~fast[1:]].max() <= 0.2
    assert result.estimate.reward.value > 11


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (lambda: fl.never("dose = 3", "sight = north"), "must name the action or a column"),
        (lambda: fl.never("dose = 3", "site = nort"), "holds 'north', 'south'"),
        (lambda: fl.never("dose = 3", "age < young"), "holds numbers"),
        (lambda: fl.never("age < 18"), "needs a comparison on the action"),
        (lambda: fl.never("dose 3"), "takes comparisons"),
        (lambda: fl.never("dose >= 0", "age < 18"), "leave no action"),
        (lambda: fl.largest_change(1, "age"), "not a column of the action"),
        (lambda: "dose < 3", "allowed is a list"),
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(dosing, limits, message):
    with pytest.raises(fl.FoglampError, match=message):
        fl.learn(dosing, allowed=limits())
