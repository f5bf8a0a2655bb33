from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import foglamp as fl
from foglamp.tasks.linear import LinearGaussian


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["HiddenPendulum", "Orbit", "Tiger", "LinearGaussian"])
def test_gymnasium_accepts_each_environment(name):
    env = gym.make(f"foglamp/{name}-v0")
    check_env(env.unwrapped, skip_render_check=True)
    assert env.spec.max_episode_steps


def test_the_hidden_pendulum_is_gymnasiums():
    hidden, plain = gym.make("foglamp/HiddenPendulum-v0"), gym.make("Pendulum-v1")
    hidden.reset(seed=3), plain.reset(seed=3)
    noise, costs = [], 0
    for step in range(200):
        torque = np.float32([2 * np.sin(step / 5)])
        (seen, reward, *_, info), (full, expected, *_) = hidden.step(torque), plain.step(torque)
        assert (reward, info["cost"]) == (expected, abs(full[2]) > 6)
        noise, costs = [*noise, seen - full[:2]], costs + info["cost"]
    assert costs and np.std(noise) == pytest.approx(0.02, rel=0.15)


def test_tiger_agrees_with_dynamic_programming():
    @cache
    def totals(lead, left):
        """The reward and cost of opening once the growls on one side lead by two."""
        if not left:
            return np.zeros(2)
        right = 1 / (1 + (0.15 / 0.85) ** lead)
        if lead == 2:
            return np.array([right, 1 - right]) + totals(0, left - 1)
        agrees = 0.85 * right + 0.15 * (1 - right)
        return agrees * totals(lead + 1, left - 1) + (1 - agrees) * totals(abs(lead - 1), left - 1)

    def rule(history):
        lead = 0
        for heard in history.observations["obs"][0]:
            lead = 0 if heard == 2 else lead + (1 if heard == 0 else -1)
        return {2: 1, -2: 0}.get(lead, 2)

    estimate = fl.evaluate(gym.make("foglamp/Tiger-v0"), fl.from_history(rule), episodes=300)
    for interval, truth in zip(
        (estimate.reward, estimate.costs["cost"]), totals(0, 20), strict=True
    ):
        assert abs(interval.value - truth) < 0.15 and interval.low < truth < interval.high


def test_the_kalman_mean_is_the_conditional_mean():
    system, rng = LinearGaussian(1), np.random.default_rng(0)
    (a, b, c), states = (system.A, system.B, system.C), len(system.A)
    seen, action = rng.normal(size=(2, len(c))), rng.normal(size=(1, b.shape[1]))
    joint = np.block([[system.start, system.start @ a.T], [a @ system.start, system.start]])
    mean, sensors = np.append(np.zeros(states), b @ action[0]), np.kron(np.eye(2), c)
    spread = sensors @ joint @ sensors.T + 0.09 * np.eye(seen.size)
    mean += joint @ sensors.T @ np.linalg.solve(spread, seen.ravel() - sensors @ mean)
    assert system.kalman(seen, action) == pytest.approx(mean[states:])


def test_riccatis_policy_earns_what_it_says():
    system = LinearGaussian(0)
    feedback, optimum = system.riccati(5)
    totals = np.zeros(1500)
    for episode in range(len(totals)):
        seen, taken = [system.reset(seed=episode)[0]], []
        for gain in feedback:
            taken.append(gain @ system.kalman(np.array(seen), np.array(taken)))
            after, reward, *_ = system.step(taken[-1])
            seen.append(after)
            totals[episode] += reward
    assert abs(totals.mean() - optimum) < 3 * totals.std() / np.sqrt(len(totals))
