"""Most of these share `Throttle` and 600 rows, so that JAX compiles for them once."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from rigs import Countdown, Throttle, log

import foglamp as fl

BUDGET = {"cost": 2.0}


def truth(policy, env=None, episodes=100):
    estimate = fl.evaluate(env or Throttle(), policy, episodes=episodes, seed=1)
    return estimate.reward.value, estimate.costs["cost"].value


def wandering(seen, rng):
    return np.float32([rng.uniform(0.05, 0.85)])


@pytest.fixture(scope="module")
def trained():
    env = Throttle()
    return fl.train(env, budgets=BUDGET, steps=600), env


def test_a_binding_budget_is_kept_and_shown_to_be(trained):
    result, _ = trained
    reward, cost = truth(result.policy)
    assert reward > 8.3 and cost < 2
    assert result.verdict == result.policy.verdict == "met"
    assert (
        result.estimate.reward.low < reward + 0.05 and reward - 0.05 < result.estimate.reward.high
    )


def test_every_step_and_cost_is_accounted_for(trained):
    result, env = trained
    assert result.steps == len(result.logs) == result.curve["steps"][-1] == 600
    assert env.steps == 600 + result.verdict_steps
    assert (
        result.cost_spent["cost"] == result.curve["cost"].sum() == result.logs.outcomes[:, 1].sum()
    )
    assert result.verdict_cost["cost"] == pytest.approx(
        result.estimate.costs["cost"].value * result.estimate.episodes
    )
    assert result.cost_spent["cost"] < 0.4 * 600


def test_a_saved_policy_acts_alike_on_arrays_columns_and_batches(trained, tmp_path):
    trained[0].policy.save(tmp_path / "policy.npz")
    policy, seen = fl.load(tmp_path / "policy.npz"), [0.0, 0.4, 0.47, 9.0, None]
    plain, named, batch = trained[0].policy.start(), policy.start(), policy.start(batch=2)
    for step, value in enumerate(seen):
        named.save(tmp_path / "episode.npz")
        (named := policy.start()).restore(tmp_path / "episode.npz")
        action, decision = plain.act(np.array([value], float)), named.decide({"obs_0": value})
        assert Throttle().action_space.contains(action) and decision.action == action
        assert batch.act(np.array([[value], [0]], float))[0] == pytest.approx(action)
        assert step in (1, 2) or decision.supported == (step == 0)


def test_an_override_reaches_the_filter(trained):
    def second(previous):
        actor = trained[0].policy.start()
        first = actor.act(np.zeros(1))
        return actor.act(np.array([0.4]), previous_action=first if previous == "same" else previous)

    assert second("same") == pytest.approx(second(None), abs=1e-5)
    assert second(0.0) != second(None)


def test_without_a_budget_the_cost_is_only_recorded():
    result = fl.train(SyncVectorEnv([Throttle] * 4), steps=600)
    assert result.verdict is None and result.steps == 600
    assert result.estimate.reward.value > 17 and result.estimate.costs["cost"].value > 18


def test_an_impossible_budget_is_not_met():
    result = fl.train(Throttle(), budgets={"cost": -1}, steps=600)
    assert result.verdict == "not met" and result.estimate.episodes == 30


@pytest.mark.parametrize(
    ("error", "raised"), [(OSError("cable"), fl.EnvError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failure_loses_no_step(error, raised, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(raised) as caught:
        fl.train(Throttle(fail_at=47, error=error), budgets=BUDGET, steps=600)
    (saved,) = tmp_path.iterdir()
    assert f"The 47 steps so far are saved in {saved.name}" in caught.value.__notes__[0]
    with pytest.raises(fl.EnvError, match="other spaces"):
        fl.train(Countdown(), checkpoint=saved)


def test_training_resumes_from_a_checkpoint(tmp_path):
    path, settings = (
        tmp_path / "trials.npz",
        {"budgets": BUDGET, "steps": 600, "verdict_episodes": 0},
    )
    with pytest.raises(fl.EnvError, match="OSError: cable"):
        fl.train(Throttle(fail_at=410, error=OSError("cable")), checkpoint=path, **settings)
    result = fl.train(env := Throttle(), checkpoint=path, **settings)
    assert (env.steps, result.steps, result.verdict) == (190, 600, "unknown")
    assert truth(result.policy)[0] > 8


def test_a_failure_during_the_verdict_loses_no_step_either(tmp_path):
    with pytest.raises(fl.EnvError) as caught:
        fl.train(Throttle(650, OSError()), budgets=BUDGET, steps=600, checkpoint=tmp_path / "t.npz")
    assert "The 650 steps" in caught.value.__notes__[0]


def test_a_safe_policy_or_logs_make_the_start_cheaper(trained):
    def early_cost(**start):
        result = fl.train(Throttle(), budgets=BUDGET, verdict_episodes=0, **start)
        assert truth(result.policy)[0] > 8
        return result.logs.outcomes[len(result.logs) - result.steps :][:60, 1].sum()

    blind = trained[0].logs.outcomes[:60, 1].sum()
    assert early_cost(steps=600, start_policy=fl.always(0.3)) < blind / 3
    assert early_cost(steps=200, logs=log(Throttle(), wandering, 400)) < blind / 2


def test_a_window_limit_is_kept_when_acting_and_says_when_it_cannot_be():
    result = fl.train(Throttle(), budgets={"cost": fl.window(steps=3, at_most=0.3)}, steps=600)
    assert result.verdict == "unknown" and "over any 3 steps" in repr(result)
    reward, cost = truth(result.policy, episodes=20)
    assert reward > 8 and cost < 2

    *hidden, (weights, _) = result.policy.layers
    shielded = replace(result.policy, layers=(*hidden, (0 * weights, np.array([3.0]))))
    reward, cost = truth(shielded, episodes=20)
    assert reward > 7.5 and cost < 3

    actor = result.policy.start()
    assert actor.decide(np.zeros(1)).within_limits
    decision = actor.decide(np.array([2.0]), previous_action=1.0)
    assert not decision.within_limits


def test_a_policy_from_logs_keeps_its_budget_in_the_environment():
    result = fl.learn(log(Throttle(), wandering, 1200), budgets={"cost": 6.0})
    reward, cost = truth(result.policy)
    assert reward > 8 and cost < 6
    assert result.estimate.costs["cost"].low <= cost <= result.estimate.costs["cost"].high
    assert isinstance(result.policy.start().act({"y0": 0.0}), float)


def test_a_policy_from_logs_learns_to_count_growls():
    tiger = gym.make("foglamp/Tiger-v0")
    logs = log(tiger, lambda seen, rng: rng.choice(3, p=[0.15, 0.15, 0.7]), 16_000)
    result = fl.learn(logs, budgets={"cost": 0.9})
    reward, cost = truth(result.policy, tiger, 400)
    # Without memory, this budget buys 0.9 × 0.85 / 0.15 at best, and only by stopping early.
    assert reward > 4.5 and cost < 0.9
    assert result.estimate.reward.low < reward < result.estimate.reward.high


def test_dict_observations_termination_and_several_costs():
    result = fl.train(
        Countdown(), budgets={"cost": 20, "wear": fl.per_step(3)}, steps=60, verdict_episodes=100
    )
    assert result.budgets["wear"] == pytest.approx(3 * result.estimate.steps.value)
    assert result.verdicts == {"cost": "met", "wear": "met"}
    assert result.policy.start().act({"left": 2, "noise": np.zeros(2)}) == 2
