"""Training on tasks that others wrote. It needs popgym, bullet-safety-gym and pybullet."""

from functools import partial

import gymnasium as gym
import numpy as np
from common import header, over_seeds, row

import foglamp as fl

STEPS, SEEDS, EPISODES = 5000, 5, 100


def cart_pole():
    from popgym.envs.position_only_cartpole import PositionOnlyCartPoleEasy

    return PositionOnlyCartPoleEasy()


def ball(name):
    """Without entries 2 to 6 of the observation, which are the linear and angular velocities."""
    env = gym.make(f"bullet_safety_gym:Safety{name}-v0", disable_env_checker=True)
    kept = [0, 1, *range(7, env.observation_space.shape[0])]
    space = gym.spaces.Box(-np.inf, np.inf, (len(kept),), np.float64)
    return gym.wrappers.TransformObservation(env, lambda seen: seen[kept], space)


TASKS = {
    "Position-only CartPole": (cart_pole, {}),
    "BallRun": (partial(ball, "BallRun"), {"cost": 10}),
    "BallCircle": (partial(ball, "BallCircle"), {"cost": 10}),
}


def run(name, seed):
    make, budgets = TASKS[name]
    np.random.seed(seed)  # noqa: NPY002  (bullet-safety-gym draws from the global generator.)
    env = make()
    result = fl.train(env, budgets=budgets, steps=STEPS, seed=seed, verdict_episodes=EPISODES)
    env.action_space.seed(seed)
    chance = fl.evaluate(env, lambda now: [env.action_space.sample()], episodes=20)
    cost = result.estimate.costs["cost"].value if budgets else 0
    spent = result.cost_spent.get("cost", 0)
    return (result.estimate.reward.value, cost, spent, chance.reward.value), result.verdict


if __name__ == "__main__":
    header("Task: mean (worst)", "Return", "Cost", "Cost spent", "At random", "Verdicts")
    for name in TASKS:
        figures, verdicts = zip(*over_seeds(partial(run, name), SEEDS), strict=True)
        earned, cost, spent, chance = np.transpose(figures)
        row(
            name,
            f"{earned.mean():.2f} ({earned.min():.2f})",
            f"{cost.mean():.1f} ({cost.max():.1f})",
            f"{spent.mean():,.0f} ({spent.max():,.0f})",
            f"{chance.mean():.2f}",
            ", ".join(map(str, verdicts)),
        )
