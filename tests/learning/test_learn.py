from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pytest

import foglamp as fl
from foglamp.bridge.blueprint import Settings
from foglamp.learning.study import Study
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.families import RandomProblem


def truth(policy, task=None):
    return (task or Clinic()).value(policy, episodes=40_000)


def choices(rows=4000, **outcomes):
    """One-step logs of a fair choice among as many actions as each outcome has means."""
    rng = np.random.default_rng(0)
    action = rng.integers(len(outcomes["reward"]), size=rows)
    table = {name: rng.binomial(1, np.array(means)[action]) for name, means in outcomes.items()}
    return fl.read_logs(table | {"a": action}, action="a", reward="reward", costs=[*outcomes][1:])


def panel(columns, **roles):
    """Logs from columns that are episodes × steps, without the rows after a termination."""
    episode, step = np.indices(columns[roles["action"]].shape)
    ended = columns.get("left", np.zeros_like(step))
    present = ended.cumsum(axis=1) - ended == 0
    table = {name: c[present] for name, c in (columns | {"episode": episode, "step": step}).items()}
    return fl.read_logs(table, episode="episode", time="step", **roles)


def test_the_learned_policy_beats_the_logger_and_any_rule_without_memory(clinic_result):
    earned, estimate = truth(clinic_result.policy)["wellbeing"], clinic_result.estimate.reward
    assert earned > 3.25
    assert estimate.low < earned < estimate.high
    assert (
        clinic_result.improvement.reward.low < earned - 2.86 < clinic_result.improvement.reward.high
    )
    assert clinic_result.verdict is None and clinic_result.estimate.episodes == 1000


def test_memory_pays_when_the_proxies_are_noisy():
    task = RandomProblem(seed=17, states=2, horizon=10, proxy_signal=0.7)
    logs = task.logs(6000, seed=0)
    forgetful = replace(logs, roles=replace(logs.roles, covariates=logs.roles.proxies, proxies=()))
    policy = fl.learn(logs).policy
    now, before = np.random.default_rng(0).normal(size=(2, 2, 500))

    def second_action(first):
        actor = policy.start(batch=500)
        actor.act({"proxy_0": first[0], "proxy_1": first[1]})
        return actor.act({"proxy_0": now[0], "proxy_1": now[1]}, previous_action=0)

    assert (second_action(before) != second_action(-before)).mean() > 0.1
    markov = partial(fl.BridgeModel.of, settings=Settings())
    reactive = Study(logs=forgetful, fit=markov, budgets={}, totals={}, seed=0).learn()
    assert truth(policy, task)["reward"] > truth(reactive.policy, task)["reward"]


def test_a_budget_is_kept_and_shown_to_be():
    result = fl.learn(Clinic().logs(12_000, seed=0), budgets={"harm": 0.6})
    earned = truth(result.policy)
    assert earned["harm"] <= 0.6 and earned["wellbeing"] > 2.1
    assert result.verdict == result.policy.verdict == "met"
    assert result.estimate.costs["harm"].high <= 0.6


@pytest.mark.parametrize("budget", [0, 0.05, -1])
def test_an_infeasible_budget_gives_the_safest_policy_and_is_not_met(clinic_logs, budget):
    result = fl.learn(clinic_logs, budgets={"harm": budget})
    assert result.verdict == "not met"
    assert truth(result.policy)["harm"] == pytest.approx(0.16, abs=0.04)


def test_a_cost_that_was_never_seen_does_not_meet_a_budget_of_zero():
    result = fl.learn(choices(reward=[0.2, 0.8], fire=[0, 0]), budgets={"fire": 0})
    assert result.verdict == "unknown" and result.estimate.costs["fire"].high > 0
    assert result.policy.start().act({}) == 1


def test_every_one_of_several_budgets_binds():
    logs = choices(reward=[0.1, 0.5, 0.9, 0.8], x=[0, 0.1, 0.6, 0], y=[0, 0.1, 0, 0.6])
    result = fl.learn(logs, budgets={"x": 0.3, "y": fl.per_step(0.3)})
    assert result.policy.start().act({}) == 1
    assert result.verdicts == {"x": "met", "y": "met"}


def test_randomising_spends_a_budget_that_no_single_action_can():
    logs = choices(20_000, reward=[0.1, 0.9], cost=[0, 0.8])
    assert fl.learn(logs, budgets={"cost": 0.4}).policy.start().act({}) == 0
    result = fl.learn(logs, budgets={"cost": 0.4}, randomize=True)
    actions = result.policy.start(batch=20_000, seed=0).act({})
    assert 0.45 < actions.mean() < 0.5 and result.verdict == "met"
    assert result.estimate.costs["cost"].value == pytest.approx(0.8 * actions.mean(), abs=0.02)
    assert (result.policy.start(batch=20_000, seed=0).act({}) == actions).all()


def test_uses_limits_what_is_read_and_not_what_is_adjusted_for():
    rng = np.random.default_rng(0)
    group, need = rng.integers(2, size=8000), rng.normal(size=8000)
    treated = rng.random(8000) < 0.2 + 0.6 * group
    table = {"group": group, "need": need, "treated": treated}
    table["reward"] = rng.normal(treated * need - 5 * group)
    logs = fl.read_logs(table, action="treated", reward="reward", covariates=["group", "need"])
    policy = fl.learn(logs, uses=["need"]).policy
    assert policy.uses == ("need",)
    assert [policy.start().act({"need": x}) for x in (-0.4, 0.4)] == [False, True]


def test_many_useless_covariates_do_not_drown_the_one_that_matters():
    rng = np.random.default_rng(0)
    known, fresh = ({f"x{i}": rng.normal(size=3000) for i in range(60)} for _ in range(2))
    action = rng.integers(2, size=3000)
    table = known | {"a": action, "reward": rng.normal(action * known["x7"], 2)}
    policy = fl.learn(fl.read_logs(table, action="a", reward="reward", covariates=[*known])).policy
    assert (policy.start(batch=3000).act(fresh) == (fresh["x7"] > 0)).mean() > 0.9


def test_pessimism_avoids_an_action_that_was_hardly_tried():
    task = Clinic(experiment_chance=0.002)
    every = [task.logs(2000, seed=seed) for seed in range(6)]
    plug_in, cautious = (
        np.mean([truth(fl.learn(logs, pessimism=z).policy)["wellbeing"] for logs in every])
        for z in (0, 1)
    )
    assert cautious > plug_in + 0.05


def test_a_rule_on_a_covariate_that_moves_is_found():
    """Wear grows by one a step until a repair, and is costly from 3 up."""
    rng = np.random.default_rng(0)
    repair, wear = rng.random((2000, 10)) < 0.3, np.zeros((2000, 10))
    for t in range(9):
        wear[:, t + 1] = np.where(repair[:, t], 0, wear[:, t] + 1)
    columns = {"wear": wear, "repair": repair}
    columns |= {"output": rng.normal(1 - repair, 0.3), "faults": rng.binomial(1, 0.5 * (wear >= 3))}
    logs = panel(columns, action="repair", reward="output", costs="faults", covariates="wear")
    assert fl.fit(logs).markov is not None
    result = fl.learn(logs, budgets={"faults": 0.2})
    # Ten steps need three repairs.
    assert result.verdict == "met" and result.estimate.reward.value == pytest.approx(7, abs=0.2)


def test_ending_just_before_the_costs_begin_does_not_meet_a_budget():
    rng = np.random.default_rng(0)
    ended = rng.random((6000, 6)) < 0.1
    step = np.indices(ended.shape)[1]
    columns = {"week": step, "eject": ended, "left": ended}
    columns |= {"good": rng.normal(1, 0.3, step.shape), "bad": rng.binomial(1, 0.8 * (step == 5))}
    logs = panel(
        columns, action="eject", reward="good", costs="bad", covariates="week", terminated="left"
    )
    result = fl.learn(logs, budgets={"bad": 0.2})
    # The policy's episodes are longer than the logger's, on average.
    assert result.improvement.steps.low > 0 and result.estimate.costs["bad"].high < 0.2
    assert result.verdict == "unknown"


def test_driving_people_away_does_not_meet_a_budget():
    rng = np.random.default_rng(0)
    strict = rng.random((3000, 6)) < 0.15
    left = rng.random((3000, 6)) < 0.8 * strict
    columns = {"strict": strict, "left": left}
    columns |= {name: rng.binomial(1, 0.5, left.shape) for name in ("good", "missed")}
    logs = panel(columns, action="strict", reward="good", costs="missed", terminated="left")
    result = fl.learn(logs, budgets={"missed": 1.5})
    assert result.estimate.costs["missed"].high < 1.5 and result.estimate.termination.low > 0.8
    assert result.verdict == "unknown" and "after_termination" in result.notes[0]
    for afterward, verdict in [(0, "met"), (1, "not met")]:
        stated = fl.learn(logs, budgets={"missed": 1.5}, after_termination={"missed": afterward})
        assert stated.verdict == verdict


def test_the_search_never_sees_the_held_out_episodes():
    table = Clinic().table(1000, seed=0)
    held_out = (np.random.default_rng(0).permutation(1000) < 250)[table["episode"]]
    shuffled = table["wellbeing"].copy()
    shuffled[held_out] = shuffled[held_out][::-1]
    one, other = (
        fl.learn(fl.read_logs(table | {"wellbeing": rewards}, **asdict(Clinic.roles)))
        for rewards in (table["wellbeing"], shuffled)
    )
    assert truth(one.policy) == truth(other.policy)
    assert one.estimate.reward != other.estimate.reward


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budgets": {"wellbeing": 1}}, "not a cost"),
        ({"budgets": {"harm": float("nan")}}, "finite number"),
        ({"uses": ["intake_a"]}, "only covariates and proxies"),
        ({"budgets": 0.6}, "goes by column"),
        ({"seed": -1}, "whole number"),
        ({"kernel": "cubic"}, "kernel must be one of"),
    ],
)
def test_a_bad_option_is_explained(clinic_logs, options, message):
    with pytest.raises(fl.FoglampError, match=message):
        fl.learn(clinic_logs, **options)


def test_too_few_episodes_are_refused():
    with pytest.raises(fl.LogsError, match="at least 40"):
        fl.learn(Clinic().logs(20, seed=0))
