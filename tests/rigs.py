"""Small environments whose answers are plain, and logs of any environment."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

import foglamp as fl


class Throttle(gym.Env):
    """The reward is the speed, which follows the throttle. Each step above 0.5 costs 1."""

    def __init__(self, fail_at=None, error=None):
        self.observation_space = Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space = Box(0, 1, (1,), np.float32)
        self.fail_at, self.error, self.steps = fail_at, error, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.speed, self.age = 0.0, 0
        return np.zeros(1), {}

    def step(self, action):
        if self.steps == self.fail_at:
            raise self.error
        assert self.action_space.contains(action)
        self.steps, self.age = self.steps + 1, self.age + 1
        self.speed = 0.5 * self.speed + 0.5 * float(action[0]) + self.np_random.normal(0, 0.02)
        seen = self.speed + self.np_random.normal(0, 0.02, 1)
        return seen, self.speed, False, self.age == 20, {"cost": float(self.speed > 0.5)}


class Countdown(gym.Env):
    """Terminates after 1 to 4 steps. Each earns the action and costs 1, and the last costs 10."""

    def __init__(self):
        self.observation_space = Dict(left=Discrete(5), noise=Box(-1, 1, (2,), np.float64))
        self.action_space = Discrete(2, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = int(self.np_random.integers(1, 5))
        return self.seen(), {}

    def seen(self):
        return {"left": self.left, "noise": self.np_random.uniform(-1, 1, 2)}

    def step(self, action):
        self.left -= 1
        info = {"cost": 1.0 if self.left else 10.0, "wear": 2.0}
        return self.seen(), float(action), not self.left, False, info


class Altered:
    """An environment whose steps pass through a function, without Gymnasium's checks."""

    def __init__(self, env, alter):
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.reset, self.step = env.reset, lambda action: alter(*env.step(action))


def log(env, logger, steps, seed=0):
    """Logs of `logger(observations so far, rng)`, with columns y0, y1, ... and u0, u1, ..."""
    rng, rows, episode = np.random.default_rng(seed), [], 0
    while len(rows) < steps:
        seen, done = [env.reset(seed=int(rng.integers(2**31)))[0]], False
        while not done:
            action = logger(seen, rng)
            after, reward, ended, cut, info = env.step(action)
            row = [episode, len(seen), reward, info.get("cost", 0), ended]
            rows.append([*row, *np.ravel(seen[-1]), *np.ravel(action)])
            seen, done = [*seen, after], ended or cut
        episode += 1
    ys, us = ([f"{c}{i}" for i in range(np.size(x))] for c, x in (("y", after), ("u", action)))
    names, space = ["episode", "time", "reward", "cost", "ended", *ys, *us], env.action_space
    return fl.read_logs(
        dict(zip(names, np.array(rows, float).T, strict=True)),
        roles={"episode": "episode", "time": "time", "reward": "reward", "terminated": "ended"},
        costs="cost",
        covariates=ys,
        categorical=ys if isinstance(env.observation_space, Discrete) else None,
        action=us,
        action_bounds=np.c_[space.low, space.high] if isinstance(space, Box) else None,
    )
