from dataclasses import replace

import numpy as np
import pytest

import foglamp as fl
from foglamp.tasks.families import RandomProblem, random_problem

ROLES = {"episode": "episode", "time": "step", "action": "dose", "reward": "good", "costs": "bad"}


def dosing(policy, episodes, seed, steps=4, late=0.0, quits=0.0):
    """A dose lowers x. Above 0.8 it harms those with z > 0, and from step 2 on by `late` more."""
    rng, rows = np.random.default_rng(seed), []
    (x, z), good, alive = rng.normal(size=(2, episodes)), np.zeros(episodes), np.arange(episodes)
    for step in range(steps):
        dose = np.clip(policy({"x": x, "z": z, "good": good}, rng), -3, 3) + 0 * x
        good = rng.normal(-np.abs(x) + 0.3 * dose * z, 0.3)
        bad = rng.random(episodes) < 0.02 + 0.5 * (dose > 0.8) * (z > 0) + late * (step > 1) * (
            dose > 0
        )
        left = rng.random(episodes) < quits * (dose > 0)
        rows.append(
            np.column_stack([range(episodes), 0 * x + step, x, z, dose, good, bad, left])[alive]
        )
        x, alive = rng.normal(0.7 * x - np.tanh(dose), 0.5), alive[~left[alive]]
    return dict(
        zip(
            ["episode", "step", "x", "z", "dose", "good", "bad", "left"],
            np.vstack(rows).T,
            strict=True,
        )
    )


def logger(now, rng):
    return rng.normal(0.5 * now["x"], 0.7)


def fitted(table):
    return fl.fit(
        fl.read_logs(
            table, **ROLES, covariates=["x", "z"], terminated="left", action_bounds=(-3, 3)
        )
    )


def check(model, rule, widest=np.inf, **kind):
    table, estimate = dosing(lambda now, _: rule(now), 100_000, 1, **kind), model.evaluate(rule)
    assert estimate.identified
    for name, interval in (("good", estimate.reward), ("bad", estimate.costs["bad"])):
        assert interval.low < table[name].sum() / 100_000 < interval.high
        assert interval.high - interval.low < widest
    return estimate


@pytest.fixture(scope="module")
def model():
    return fitted(dosing(logger, 2000, 0))


def test_a_rule_within_the_logs_gets_a_tight_interval(model):
    check(model, lambda now: (0.8 * now["x"]).clip(-3, 3), widest=0.4)


def test_a_sharp_risk_that_a_smooth_model_blurs_is_not_understated(model):
    check(model, lambda now: 1.0 * (now["x"] > 0.3), widest=0.7)


def test_a_dose_that_the_logger_never_gave_is_not_vouched_for():
    timid = fitted(dosing(lambda now, rng: rng.normal(0, 0.1, len(now["x"])), 2000, 0))
    assert "rarely show" in check(timid, lambda now: 1.5).notes[0]


def test_a_risk_that_changes_with_time_is_followed():
    model = fitted(dosing(logger, 2000, 0, late=0.4))
    early = model.evaluate(lambda now: 0.5 if now.step < 2 else -0.5).costs["bad"]
    assert early.low < 0.08 < early.high and early.value < 0.2  # Without the step, it is 0.48.
    assert not model.evaluate(fl.always(0), horizon=9).identified


def test_termination_is_simulated():
    estimate = check(fitted(dosing(logger, 2000, 0, quits=0.3)), lambda now: 0.5, quits=0.3)
    assert estimate.termination.low < 1 - 0.7**3 < estimate.termination.high


def test_the_logger_is_compared_on_the_same_episodes(model):
    def rule(history):
        return history.observations["x"][:, -1].clip(-3, 3) / 2

    ours, theirs, gain = model.side_by_side(fl.from_history(rule), fl.logged())
    assert theirs.reward.value == pytest.approx(model.logs.outcomes[:, 0].sum() / 2000)
    assert gain.reward.value == pytest.approx(ours.reward.value - theirs.reward.value)
    assert gain.reward.low > 0


def test_a_logger_that_reacts_to_rewards_does_not_confound_a_finite_action():
    """A hidden mood sets the reward, and the logger acts after bad ones. Acting adds 0.2."""
    rng = np.random.default_rng(0)
    mood, good, act = rng.normal(size=3000), np.zeros((3000, 5)), np.zeros((3000, 5), int)
    for t in range(5):
        act[:, t] = rng.random(3000) < np.where(good[:, t - 1] < 0, 0.8, 0.3)
        good[:, t] = rng.normal(mood + 0.2 * act[:, t], 0.5)
    episode, step = np.indices(good.shape)
    table = {"episode": episode, "step": step, "dose": act, "good": good, "bad": 0 * act}
    logs = fl.read_logs({name: column.ravel() for name, column in table.items()}, **ROLES)
    gain = fl.fit(logs).compare(fl.always(1), fl.always(0)).reward
    assert 0 < gain.low < 1 < gain.high


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (fl.always(4), "dose = 4 is outside its bounds"),
        (fl.always("high"), "The actions are continuous"),
        (fl.column("x"), "give the rule itself"),
    ],
)
def test_an_impossible_policy_is_refused(model, policy, message):
    with pytest.raises(fl.PolicyError, match=message):
        model.evaluate(policy)


def test_wear_that_the_logger_never_built_up_is_not_ruled_out():
    rng = np.random.default_rng(0)
    dose = rng.uniform(-1, 1, (200, 30))
    episode, step = np.indices(dose.shape)
    bad = rng.normal(0.1 * dose.cumsum(axis=1), 0.05) > 0.8
    table = {"episode": episode, "step": step, "dose": dose, "good": dose, "bad": bad}
    logs = fl.read_logs({k: c.ravel() for k, c in table.items()}, **ROLES, action_bounds=(-1, 1))
    assert fl.evaluate(logs, fl.always(0.5)).costs["bad"].high > 14.5


@pytest.mark.parametrize(
    ("rule", "share"),
    [(lambda now: 0.4 * (now["flag"] == 1), 0.5), (lambda now: 0.4 * np.isnan(now["x"]), 0.3)],
)
def test_rules_see_flags_and_empty_cells_as_the_logs_have_them(rule, share):
    rng, shape = np.random.default_rng(0), (1500, 4)
    episode, step = np.indices(shape)
    x = np.where(rng.random(shape) < 0.3, np.nan, rng.normal(size=shape))
    dose, flag = rng.uniform(-1, 1, shape), rng.integers(2, size=shape)
    table = {"episode": episode, "step": step, "dose": dose, "good": dose, "bad": 0 * dose}
    table = {name: column.ravel() for name, column in (table | {"x": x, "flag": flag}).items()}
    logs = fl.read_logs(table, **ROLES, covariates=["x", "flag"], action_bounds=(-1, 1))
    assert fl.evaluate(logs, rule).reward.value == pytest.approx(4 * 0.4 * share, abs=0.04)


def test_a_rule_on_a_fixed_trait_does_not_blur_over_a_long_horizon():
    task = replace(random_problem(37), confounding=0.0)
    roles = replace(task.roles, covariates=task.roles.observed, proxies=(), instruments=())

    def rule(now):
        return ((now["age"] > 52) | (now["group"] == "b")).astype(int)

    estimate = fl.evaluate(fl.read_logs(task.table(1000, seed=37), roles=roles), rule)
    assert estimate.identified
    assert estimate.reward.low < task.value(rule, episodes=10_000)["reward"] < estimate.reward.high


def test_an_estimate_does_not_depend_on_what_was_asked_before():
    task = RandomProblem(seed=1, covariates=True, confounding=0.0, horizon=8)
    roles = replace(task.roles, covariates=task.roles.observed, proxies=(), instruments=())
    logs = fl.read_logs(task.table(300, seed=0), roles=roles)
    model, constant = fl.fit(logs), fl.always(0)
    model.compare(constant, lambda now: 1 * (now["age"] > 50))
    assert model.evaluate(constant).reward == fl.evaluate(logs, constant).reward


def test_a_reward_that_changes_with_the_step_takes_no_memory():
    rng = np.random.default_rng(0)
    episode, step = np.divmod(np.arange(6000), 3)
    dose = rng.integers(3, size=6000)
    table = {"episode": episode, "step": step, "dose": dose, "x": rng.normal(size=6000)}
    table |= {"good": rng.normal(dose * np.array([1, -1, 1])[step], 0.1), "bad": 0 * dose}
    model = fl.fit(fl.read_logs(table, **ROLES, covariates="x"))
    assert model.markov is not None
    assert model.evaluate(fl.always(2)).reward.value == pytest.approx(2, abs=0.05)
