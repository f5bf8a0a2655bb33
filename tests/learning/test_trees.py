import itertools

import numpy as np
import pytest

import foglamp as fl
from foglamp.learning.planning.growing import Grower
from foglamp.logs.episodes import Column
from foglamp.policies.tree import follow
from foglamp.tasks.clinic import Clinic


@pytest.fixture(scope="module")
def dosing():
    """The drug helps those over 60, except at the site that spoils it."""
    rng = np.random.default_rng(0)
    age, site = rng.uniform(20, 90, 8000).round(), rng.choice(["north", "south", "east"], 8000)
    drug = rng.random(8000) < 0.5
    effect = np.where((age > 60) & (site != "east"), 1, -1)
    table = {
        "age": age,
        "site": site,
        "noise": rng.normal(size=8000),
        "good": rng.normal(drug * effect),
    }
    table["give"] = np.where(drug, "drug", "none")
    return fl.read_logs(table, action="give", reward="good", covariates=["age", "site", "noise"])


def test_a_tree_finds_the_rule_in_the_users_own_terms(dosing, tmp_path):
    result = fl.learn(dosing, tree=True)
    assert result.policy.uses == ("age", "site")
    assert "site is 'east'" in repr(result.policy)
    assert result.given_up.reward.value == pytest.approx(0, abs=0.03)
    result.policy.save(tmp_path / "tree.npz")
    policy = fl.load(tmp_path / "tree.npz")
    people = {"age": [70, 70, 50, None], "site": ["North", "east", "north", "north"]}
    decision = policy.start(batch=4).decide(people)
    assert decision.action.tolist() == ["drug", "none", "none", "none"]
    assert decision.supported.tolist() == [True, True, True, False]


def test_the_printed_tree_is_the_one_that_is_judged(clinic_logs):
    result = fl.learn(clinic_logs, budgets={"harm": 1.0}, tree=4)
    lines = repr(result.policy).replace("otherwise, if", "elif").replace("otherwise", "else")
    program = compile(
        lines.replace(" or more steps have passed", " <= step").replace("treatment = ", "out = "),
        "",
        "exec",
    )

    def as_printed(now):
        rows = zip(now["marker_a"], now["marker_b"], strict=True)
        names = [
            {"marker_a": a, "marker_b": b, "step": now.step, "treat": "treat", "wait": "wait"}
            for a, b in rows
        ]
        return [exec(program, each) or each["out"] for each in names]

    truth = Clinic().value(result.policy, episodes=3000)
    assert Clinic().value(as_printed, episodes=3000) == truth
    assert lines.count("treatment =") <= 4
    assert truth["harm"] < 1 < 2.5 < truth["wellbeing"]
    judged = result.estimate.evidence.model.evaluate(as_printed)
    assert judged.reward.value == pytest.approx(result.estimate.reward.value)


def test_the_grower_is_near_the_best_tree_of_three_leaves():
    rng = np.random.default_rng(0)
    for _ in range(10):
        x, step = rng.integers(4, size=(2, 300)).astype(float), np.zeros(300, int)
        worth = rng.normal(size=(3, 2)) @ (x - 1.5) + rng.normal(size=(3, 300))
        columns = {"a": Column(x[0]), "b": Column(x[1])}
        chosen = follow(Grower(columns, step, 3)(worth, np.ones(300)), columns, step)[0]
        sides = [side for each in x for k in range(3) for side in (each > k, each <= k)]
        best = max(
            sum((worth @ part).max() for part in (one, ~one & two, ~one & ~two))
            for one, two in itertools.product(sides, sides)
        )
        assert worth[chosen, np.arange(300)].sum() > best - 0.1 * (best - worth.sum(axis=1).mean())


def test_continuous_actions_get_a_tree_of_amounts():
    rng = np.random.default_rng(0)
    need, dose = rng.uniform(1, 3, 3000), rng.uniform(0, 4, 3000)
    table = {"need": need, "dose": dose, "good": rng.normal(-((dose - need) ** 2), 0.1)}
    logs = fl.read_logs(
        table, action="dose", reward="good", covariates="need", action_bounds=(0, 4)
    )
    policy = fl.learn(logs, tree=4).policy
    assert [policy.start().act({"need": n}) for n in (1.2, 2.8)] == pytest.approx(
        [1.2, 2.8], abs=0.35
    )


@pytest.mark.parametrize("tree", [0, 1, 17, "yes"])
def test_the_number_of_leaves_is_checked(dosing, tree):
    with pytest.raises(fl.FoglampError, match="from 2 to 16"):
        fl.learn(dosing, tree=tree)
