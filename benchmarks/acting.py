"""The time of one `act`, beside stable-baselines3's `predict` if that is installed."""

import time
from importlib.util import find_spec

import gymnasium as gym
import numpy as np
from common import FIRST_SEED, header, row

import foglamp as fl


def microseconds(start, observations):
    """The median over episodes of the mean over their steps."""
    times = []
    for _ in range(30):
        act, began = start(), time.perf_counter()
        for observation in observations:
            act(observation)
        times.append((time.perf_counter() - began) / len(observations))
    return f"{1e6 * np.median(times):.0f}"


def main():
    header("Policy", "Observation", "Microseconds")
    for name, budget in (
        ("HiddenPendulum", 2),
        ("Tiger", 0.3),
        ("Orbit", fl.window(steps=5, at_most=0.2)),
    ):
        env = gym.make(f"foglamp/{name}-v0")
        settings = {"steps": 3000, "seed": FIRST_SEED, "verdict_episodes": 0}
        policy = fl.train(env, budgets={"cost": budget}, **settings).policy
        actor, seen = policy.start(), [env.reset(seed=0)[0]]
        while len(seen) < policy.horizon:
            seen.append(env.step(actor.act(seen[-1]))[0])
        named = [dict(zip(policy.uses, np.ravel(each).tolist(), strict=True)) for each in seen]
        title = name + ", with a window limit" * bool(policy.windows)
        for form, observations in (("the environment's", seen), ("by column", named)):
            row(title, form, microseconds(lambda p=policy: p.start().act, observations))
    if find_spec("stable_baselines3"):
        import torch
        from peers import Account, build

        torch.set_num_threads(1)
        agent = build("ppo", "foglamp/HiddenPendulum-v0", Account(2), FIRST_SEED)
        stacks = [agent.observation_space.sample() for _ in range(200)]
        row(
            "PPO",
            "a stack",
            microseconds(lambda: lambda o: agent.predict(o, deterministic=True), stacks),
        )


if __name__ == "__main__":
    main()
