"""The default fit on sampled logs: right where it can be, and saying so where it cannot."""

from dataclasses import asdict

import numpy as np
import pytest
from pomdp import Pomdp

import foglamp as fl
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.drift import Drift
from foglamp.tasks.families import RandomProblem
from foglamp.tasks.tabular import three_state


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def read(task, table, **roles):
    return fl.read_logs(table, **asdict(task.roles) | roles)


def test_right_where_the_unconfounded_estimate_is_wrong():
    clinic = Clinic()
    table, policy = clinic.table(4000, seed=1), fl.always("treat")
    truth = clinic.value(policy)["wellbeing"]
    corrected = fl.evaluate(read(clinic, table), policy).reward
    everything = clinic.roles.proxies + clinic.roles.instruments
    naive = read(clinic, table, covariates=everything, proxies=[], instruments=[])
    assert covers(corrected, truth) and corrected.high - corrected.low < 1
    assert fl.evaluate(naive, policy).reward.value < truth - 1


def test_intervals_cover_and_are_not_idly_wide():
    task, chances = three_state(), np.eye(2)[[0, 0, 1]]
    truth = task.exact_value(chances)
    found = [
        fl.evaluate(task.logs(2000, seed=seed), lambda now: now["proxy"] == 2).reward
        for seed in range(60)
    ]
    error = np.sqrt(np.mean([(each.value - truth) ** 2 for each in found]))
    assert sum(covers(each, truth) for each in found) >= 54
    assert np.median([each.high - each.low for each in found]) < 1.5 * 3.92 * error


def test_a_rule_on_covariates_in_a_continuous_problem():
    assert fl.evaluate(Drift().logs(8000, seed=0), Drift.target).reward.value == pytest.approx(
        1.8314, abs=0.03
    )


def test_a_history_rule_on_continuous_observations(clinic_model):
    def rule(history):
        return np.where(history.observations["marker_a"].mean(axis=1) > 0, "treat", "wait")

    policy = fl.from_history(rule)
    truth, estimate = Clinic().value(policy, episodes=50_000), clinic_model.evaluate(policy)
    assert covers(estimate.reward, truth["wellbeing"]) and covers(
        estimate.costs["harm"], truth["harm"]
    )
    assert estimate.reward.high - estimate.reward.low < 1.5


@pytest.mark.parametrize(("drift", "bridges"), [(0.0, "shared"), (2.0, "per-step")])
def test_bridges_are_shared_unless_the_dynamics_change(drift, bridges):
    task = RandomProblem(seed=3, drift=drift)
    model = fl.fit(task.logs(3000, seed=0))

    def late_switch(now):
        return int(now.step > 2)

    assert model.bridges == bridges
    assert covers(model.evaluate(late_switch).reward, task.value(late_switch)["reward"])


def test_changing_dynamics_are_not_extrapolated():
    model = fl.fit(RandomProblem(seed=3, drift=2.0).logs(3000, seed=0))
    assert not model.evaluate(fl.always(0), horizon=6).identified


def test_useless_proxies_give_the_whole_range():
    logs = RandomProblem(seed=1, proxy_signal=0, confounding=2).logs(3000, seed=0)
    estimate = fl.evaluate(logs, fl.always(0))
    assert not estimate.identified and "predict the proxies" in estimate.notes[0]
    assert (estimate.costs["cost"].low, estimate.costs["cost"].high) == (0, 5)
    assert fl.evaluate(logs, fl.logged()).identified


def test_a_hidden_state_that_the_proxies_miss_widens_the_interval():
    task = RandomProblem(seed=2, states=2, gaussian=True, confounding=2, horizon=1)
    table, truth = task.table(30_000, seed=0), task.value(fl.always(0))["reward"]
    whole = fl.evaluate(read(task, table), fl.always(0)).reward
    half = fl.evaluate(read(task, table, proxies=["proxy_0"]), fl.always(0))
    assert covers(whole, truth) and covers(half.reward, truth)
    assert abs(half.reward.value - truth) > whole.high - whole.low
    assert "too weak" in half.notes[0]


@pytest.mark.parametrize("others", [0, 30])
def test_actions_that_the_logs_do_not_cover_widen_the_interval(others):
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 4000)
    treated = (age > 50) & (rng.random(4000) < 0.5)
    reward = rng.normal(treated * np.where(age > 50, 1, -1))
    known = {"age": age} | {f"x{i}": rng.normal(size=4000) for i in range(others)}
    table = known | {"treated": treated.astype(int), "reward": reward}
    model = fl.fit(fl.read_logs(table, action="treated", reward="reward", covariates=[*known]))
    covered, everyone = model.evaluate(lambda now: now["age"] > 50), model.evaluate(fl.always(1))
    assert covers(covered.reward, 0.5) and covered.reward.high - covered.reward.low < 0.2
    assert covers(everyone.reward, 0) and "rarely show" in everyone.notes[0]


@pytest.mark.parametrize(
    "danger",
    [
        lambda x: (x["x0"] > 0.5) & (x["x1"] > 0.5),
        lambda x: 1 / (1 + np.exp(2 - 2 * x["x0"] - x["x1"])),
        lambda x: (x["ward"] * 5 + x["shift"]) % 7 == 0,
    ],
    ids=["corner", "slope", "cells"],
)
def test_a_danger_that_the_logger_avoided_is_not_understated(danger):
    rng, rows = np.random.default_rng(0), 20_000
    known = {f"x{i}": rng.normal(size=rows) for i in range(8)}
    known |= {name: rng.integers(6, size=rows) for name in ("ward", "shift")}
    risk = danger(known)
    treated = rng.random(rows) < 0.6 - 0.5 * risk
    table = known | {
        "a": treated,
        "r": rng.normal(size=rows),
        "c": rng.random(rows) < treated * risk,
    }
    logs = fl.read_logs(
        table, action="a", reward="r", costs="c", covariates=[*known], categorical=["ward", "shift"]
    )
    found = fl.evaluate(logs, fl.always(True)).costs["c"]
    assert covers(found, risk.mean()) and found.high - found.low < 0.05


def test_cells_too_small_to_fit_still_widen_the_interval():
    rng = np.random.default_rng(0)
    risky, covered = rng.random((12, 12)) < 0.15, 0
    for _ in range(10):
        site, ward = rng.integers(12, size=(2, 2000))
        treated = rng.random(2000) < 0.6 - 0.5 * risky[site, ward]
        table = {"site": site, "ward": ward, "a": treated, "r": treated & risky[site, ward]}
        known = ["site", "ward"]
        logs = fl.read_logs(table, action="a", reward="r", covariates=known, categorical=known)
        covered += covers(fl.evaluate(logs, fl.always(True)).reward, risky.mean())
    assert covered >= 7


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_without_proxies_the_past_makes_up_for_a_noisy_gauge(noise):
    rng = np.random.default_rng(0)
    push, load = rng.random((2000, 8)) < 0.3, np.zeros((2000, 8))
    for t in range(7):
        load[:, t + 1] = rng.normal(0.8 * load[:, t] + 0.6 * push[:, t], 0.2)
    episode, step = np.indices(load.shape)
    columns = {"episode": episode, "step": step, "push": push, "heat": rng.normal(load, 0.5)}
    table = {name: c.ravel() for name, c in (columns | {"gauge": rng.normal(load, noise)}).items()}
    roles = {"episode": "episode", "time": "step", "action": "push", "reward": "heat"}
    estimate = fl.evaluate(fl.read_logs(table, covariates="gauge", **roles), fl.always(True))
    assert estimate.identified
    assert covers(estimate.reward, sum(3 * (1 - 0.8**t) for t in range(8)))


@pytest.mark.parametrize(
    ("stale", "source"),
    [
        (lambda table: 7 - np.roll(table["wellbeing"], 1), "the past determines"),
        (lambda table: 2 * table["intake_a"], "the instruments determine"),
    ],
)
def test_a_proxy_that_was_already_known_is_refused(stale, source):
    table = Clinic().table(300, seed=0)
    logs = read(Clinic(), table | {"echo": stale(table)}, proxies=["marker_a", "echo"])
    with pytest.raises(fl.LogsError, match=f"'echo'.*{source} it, so it corrects nothing"):
        fl.fit(logs)


def test_a_comparison_cancels_shared_error(clinic_model):
    def above(threshold):
        return lambda now: np.where(now["marker_a"] > threshold, "treat", "wait")

    first, second, difference = clinic_model.side_by_side(above(0), above(0.1))
    assert difference.reward.value == pytest.approx(first.reward.value - second.reward.value)
    assert (
        difference.reward.high - difference.reward.low < (first.reward.high - first.reward.low) / 2
    )
    assert clinic_model.compare(above(0), above(0.1)) == difference


def test_a_column_is_the_rule_that_made_it():
    table = Clinic().table(500, seed=0)
    model = fl.fit(
        read(Clinic(), table | {"advice": np.where(table["marker_a"] > 0, "treat", "wait")})
    )
    by_rule = model.evaluate(lambda now: np.where(now["marker_a"] > 0, "treat", "wait"))
    assert model.evaluate(fl.column("advice")).reward == by_rule.reward


def test_row_order_and_units_make_no_difference():
    table = Clinic().table(500, seed=0)
    order = np.random.default_rng(0).permutation(len(table["step"]))
    other = {name: column[order] for name, column in table.items()}
    other["marker_a"] = 1e9 * other["marker_a"] + 5e9
    other["wellbeing"] = 1e-6 * other["wellbeing"]
    one, two = (fl.evaluate(read(Clinic(), t), fl.always("treat")).reward for t in (table, other))
    assert 1e6 * np.array([two.value, two.low]) == pytest.approx([one.value, one.low], rel=1e-5)


def test_missing_cells_are_used_and_counted():
    table = Clinic().table(3000, seed=0)
    table["marker_a"][np.random.default_rng(0).permutation(24_000)[:2400]] = np.nan
    estimate = fl.evaluate(read(Clinic(), table), fl.always("treat"))
    assert covers(estimate.reward, 0.53) and estimate.reward.high - estimate.reward.low < 1.2
    assert "marker_a 2,400" in estimate.notes[-1]


def test_termination_and_loss_to_follow_up():
    pomdp = Pomdp(ending=np.array([[0.05, 0.3], [0.2, 0.1]]), cut_short=0.5)
    estimate = fl.evaluate(pomdp.logs(20_000), fl.always("push"))
    reward, _, ended = pomdp.value(lambda seen, taken: 1)
    assert covers(estimate.reward, reward) and covers(estimate.termination, ended)
    assert "cut short" in estimate.notes[-1]


def test_a_continuing_record():
    class Plant(Clinic):
        horizon = 6000

    table = Plant().table(1, seed=0)
    model = fl.fit(
        fl.read_logs(
            table,
            time="step",
            action="treatment",
            reward="wellbeing",
            proxies=["marker_a", "marker_b"],
        )
    )
    with pytest.raises(fl.FoglampError, match="give horizon="):
        model.evaluate(fl.logged())
    logged = model.evaluate(fl.logged(), horizon=5).reward
    assert logged.value == pytest.approx(5 * table["wellbeing"].mean())
    # Treating everyone earns between −0.7 and 0.3 a step, and about 0.15 from the record's states.
    treated = model.evaluate(fl.always("treat"), horizon=5).reward
    assert covers(treated, 0.75) and treated.high - treated.low < 1.5


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (fl.always("operate"), "'operate' is not one of the logged actions: 'treat', 'wait'"),
        (lambda now: now["intake_a"] > 0, "may read only covariates and proxies"),
        (lambda now: ["treat", "wait"], "one action a row"),
        (lambda now: {"treat": 0.5, "wait": 0.6}, "add up to 1"),
        (lambda now: now["marker_a"] * np.nan, "nan is not one of"),
        (fl.column("treatment"), "logged action"),
        (fl.column("nowhere"), "not a column of actions"),
        (lambda now: "treat" if now["marker_a"] > 0 else "wait", "choose with np.where"),
        ("treat", "is not a policy"),
    ],
)
def test_a_bad_policy_is_explained(clinic_model, policy, message):
    with pytest.raises(fl.PolicyError, match=message):
        clinic_model.evaluate(policy)


def test_too_many_labels_in_all_are_refused_before_fitting():
    rng = np.random.default_rng(0)
    table = {f"code{i}": rng.integers(150, size=3000) for i in range(14)}
    names, table = list(table), table | {"a": rng.integers(2, size=3000), "r": rng.random(3000)}
    logs = fl.read_logs(table, action="a", reward="r", covariates=names, categorical=names)
    with pytest.raises(fl.LogsError, match="2,100 features"):
        fl.fit(logs)


def test_steps_share_windows_where_one_each_would_not_fit_in_memory(monkeypatch):
    logs = RandomProblem(seed=0, horizon=12, drift=1).logs(2000, seed=0)
    whole = fl.fit(logs, bridges="per-step")
    monkeypatch.setattr(
        "foglamp.bridge.periods._MOST_NUMBERS", 10 * whole.fit.design.layout.width**2
    )
    shared = fl.fit(logs, bridges="per-step")
    assert [period.steps for period in shared.fit.disjoint_periods] == [
        range(t, t + 3) for t in (0, 3, 6, 9)
    ]
    reward = whole.evaluate(fl.always(0)).reward
    assert reward.low < shared.evaluate(fl.always(0)).reward.value < reward.high


def test_control_variates_sharpen_the_reward_and_leave_costs_alone(monkeypatch):
    task = three_state()
    table = task.table(10_000, seed=0)
    logs = fl.read_logs(table | {"cost": table["reward"]}, roles=task.roles, costs="cost")
    estimate = fl.evaluate(logs, lambda now: 1 * (now["proxy"] == 1))
    monkeypatch.setattr("foglamp.bridge.value.sharpen", lambda fit, *plain: plain[:2])
    plain = fl.evaluate(logs, lambda now: 1 * (now["proxy"] == 1))
    assert estimate.costs == plain.costs
    assert estimate.reward.high - estimate.reward.low < plain.reward.high - plain.reward.low


def test_logs_in_which_few_episodes_have_a_past():
    """Most folds then hold only first steps."""
    table = Clinic().table(600, seed=0)
    rows = (table["step"] == 0) | (table["episode"] == 0)
    logs = fl.read_logs({name: each[rows] for name, each in table.items()}, roles=Clinic.roles)
    reward = fl.evaluate(logs, fl.always("wait"), horizon=1).reward
    assert reward.low < 0.235 < reward.high < reward.low + 1


def test_fewer_episodes_than_folds_are_not_identified():
    logs = RandomProblem(seed=0, horizon=200).logs(4, seed=0)
    assert not fl.evaluate(logs, fl.always(1), horizon=5).identified


def textbook(seed, proxy=lambda table, fresh: fresh):
    """One step, whose bridge is exactly linear."""
    hidden, x, *noise = np.random.default_rng(seed).normal(size=(6, 4000))
    table = {"x": x, "z": hidden + 0.7 * noise[0], "a": 1 * (hidden + noise[1] > 0)}
    table |= {"r": 0.3 * (table["a"] + noise[2]) - hidden}
    table |= {"w": proxy(table, hidden + 0.7 * noise[3])}
    return fl.read_logs(table, action="a", reward="r", proxies="w", instruments="z", covariates="x")


def test_the_lean_toward_least_squares_is_not_taken_for_a_wrong_role():
    checks = [fl.fit(textbook(seed)).checks["bridge equations"] for seed in range(8)]
    assert [check.status for check in checks] == ["ok"] * 8


def test_a_proxy_made_of_a_covariate_and_an_instrument_is_refused():
    with pytest.raises(fl.LogsError, match="the covariates and instruments determine it"):
        fl.fit(textbook(0, lambda table, _: table["x"] + table["z"]))
