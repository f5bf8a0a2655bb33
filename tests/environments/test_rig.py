import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete, Text
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from rigs import Altered, Countdown, Throttle

import foglamp as fl

# Episodes of 1 to 4 steps, equally likely.
STEPS, COST = 2.5, 11.5


def within(interval, truth):
    return interval.low <= truth <= interval.high


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_single_and_vector_environments_give_the_same_totals(mode):
    env = SyncVectorEnv([Countdown] * 3, autoreset_mode=mode) if mode else Countdown()
    estimate = fl.evaluate(env, fl.always(2), episodes=600, costs=["cost", "wear"])
    assert estimate.episodes == 600
    steps = estimate.steps.value
    assert abs(steps - STEPS) < 0.15
    assert estimate.reward.value == pytest.approx(2 * steps)
    assert estimate.costs["cost"].value == pytest.approx(steps + 9)
    assert estimate.costs["wear"].value == pytest.approx(2 * steps)
    assert within(estimate.costs["cost"], COST)


def test_a_vector_environment_counts_the_first_episodes_to_begin_not_to_end():
    env = SyncVectorEnv([Countdown] * 200)
    assert abs(fl.evaluate(env, fl.always(1), episodes=200).steps.value - STEPS) < 0.25


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_horizon_cuts_episodes_short(mode):
    env = SyncVectorEnv([Throttle] * 2, autoreset_mode=mode) if mode else Throttle()
    estimate = fl.evaluate(env, fl.always(1), episodes=40, horizon=3, discount=0.5)
    assert estimate.reward.value == pytest.approx(0.5 + 0.75 / 2 + 0.875 / 4, abs=0.02)


def test_rules_read_an_environments_columns():
    def rule(now):
        assert now["noise_1"].shape == (1,)
        return np.where(now["left"] == 1, 2, 1)

    estimate = fl.evaluate(Countdown(), rule, episodes=50)
    assert estimate.reward.value == pytest.approx(estimate.steps.value + 1)
    ramp = fl.from_history(lambda past: 0.05 + past.actions[:, -1] if past.step else 0)
    assert fl.evaluate(Throttle(), ramp, episodes=20).reward.value == pytest.approx(8.6, abs=0.15)


def test_the_third_of_six_items_is_the_cost():
    env = Altered(Countdown(), lambda o, r, ended, cut, info: (o, r, info["cost"], ended, cut, {}))
    estimate = fl.evaluate(env, fl.always(1), episodes=30)
    assert estimate.costs["cost"].value == pytest.approx(estimate.steps.value + 9)


def test_the_third_item_does_not_stand_in_for_a_mistyped_cost():
    env = Altered(Countdown(), lambda o, r, ended, cut, info: (o, r, 0, ended, cut, {"heat": 5}))
    with pytest.raises(fl.EnvError, match="Did you mean 'heat'"):
        fl.evaluate(env, fl.always(1), costs="haet")


def test_what_follows_termination_can_be_given_a_cost():
    estimate = fl.evaluate(Countdown(), fl.always(1), horizon=4, after_termination={"cost": 1})
    assert estimate.costs["cost"].value == pytest.approx(13)


def test_a_rare_episode_that_is_bad_throughout_is_allowed_for():
    class Trap(Throttle):
        def reset(self, **options):
            start = super().reset(**options)
            self.trapped = self.np_random.random() < 0.02
            return start

        def step(self, action):
            return *super().step(action)[:4], {"cost": float(self.trapped)}

    highs = [
        fl.evaluate(Trap(), fl.always(0), episodes=50, seed=s).costs["cost"].high for s in range(12)
    ]
    assert min(highs) > 0.02 * 20


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda o, *rest: (o * np.nan, *rest), "nan as the observation 'obs_0'"),
        (lambda o, *rest: (np.zeros(3), *rest), "is not in Box"),
        (lambda o, r, *rest: (o, np.inf, *rest), "inf as a step's reward"),
        (lambda *step: (*step[:4], {"cost": np.nan}), "nan as a step's cost"),
        (lambda *step: (*step[:4], {"Cost": 0}), "no cost 'cost'. It holds 'Cost'"),
        (lambda *step: (*step[:4], None), "must be a dictionary"),
        (lambda o, r, *rest: (o, r, 7, *rest), "third item is 7, but its info's cost is 0"),
        (lambda *step: step[:4], "returned 4 items"),
        (lambda *step: (*step[:3], False, step[4]), "Give horizon="),
        (lambda *step: 1 / 0, "step raised ZeroDivisionError"),
    ],
)
def test_a_faulty_environment_is_a_clear_error(alter, message):
    with pytest.raises(fl.EnvError, match=message):
        fl.evaluate(Altered(Throttle(), alter), fl.always(0), costs="cost")


@pytest.mark.parametrize(
    ("part", "space", "message"),
    [
        ("action_space", MultiDiscrete([2, 2]), "action space .* is not supported"),
        ("action_space", Box(-np.inf, np.inf, (1,)), "finite bounds"),
        ("observation_space", Text(5), "observation space .* is not supported"),
        ("observation_space", Box(0, 255, (84, 84), np.uint8), "7,056 entries"),
    ],
)
def test_an_unsupported_space_is_refused_before_any_step(part, space, message):
    env = Throttle()
    setattr(env, part, space)
    with pytest.raises(fl.EnvError, match=message):
        fl.train(env)
    assert env.steps == 0


def test_an_environment_that_stops_before_its_registered_limit_has_the_shorter_horizon():
    env = gym.make(gym.envs.registration.EnvSpec("Early-v0", Throttle, max_episode_steps=200))
    assert fl.evaluate(env, fl.always(0), episodes=10).horizon == 20


def test_an_action_outside_the_space_is_refused():
    with pytest.raises(fl.PolicyError, match="outside its bounds, -2 to 2"):
        fl.evaluate(gym.make("foglamp/HiddenPendulum-v0"), fl.always(3))
