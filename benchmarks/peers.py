"""PPO-Lagrangian and SAC-Lagrangian, on stable-baselines3.

Both see a stack of four observations, as scaled differences, and the actions between them. Their
multiplier steps by 0.0005 for each unit of an episode's cost over the budget.
"""

import time
from collections import deque

import gymnasium as gym
import numpy as np
import torch
from common import score
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv

STACK = 4
MULTIPLIER_STEP = 0.0005
DIFFERENCE_SCALE = 5.0
DISCOUNT = {"foglamp/HiddenPendulum-v0": 0.9, "foglamp/Orbit-v0": 0.95}


class Stacked(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        width = STACK * env.observation_space.shape[0] + (STACK - 1) * env.action_space.shape[0]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (width,), np.float32)

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.seen = deque([observation] * STACK, STACK)
        self.taken = deque([np.zeros(self.action_space.shape)] * (STACK - 1), STACK - 1)
        return self.stack(), info

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.seen.append(observation)
        self.taken.append(action / self.action_space.high)
        return self.stack(), *rest

    def stack(self):
        changes = DIFFERENCE_SCALE * np.diff(self.seen, axis=0)
        return np.concatenate([self.seen[-1], changes.ravel(), *self.taken], dtype=np.float32)


class Account:
    """The multiplier, and the cost spent, which a peer's environments share."""

    def __init__(self, budget):
        self.budget, self.multiplier, self.spent = budget, 0.0, 0.0


class Priced(gym.Wrapper):
    def __init__(self, env, account):
        super().__init__(env)
        self.account, self.cost = account, 0.0

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        account = self.account
        self.cost += info["cost"]
        account.spent += info["cost"]
        info["reward"] = reward
        reward -= account.multiplier * info["cost"]
        if terminated or truncated:
            excess, self.cost = self.cost - account.budget, 0.0
            account.multiplier = max(0.0, account.multiplier + MULTIPLIER_STEP * excess)
        return observation, reward, terminated, truncated, info


class Repricing(ReplayBuffer):
    """Old steps are replayed at today's multiplier."""

    def __init__(self, *args, account, **options):
        super().__init__(*args, **options)
        self.account, self.parts = account, np.zeros((self.buffer_size, 2))

    def add(self, obs, next_obs, action, reward, done, infos):
        self.parts[self.pos] = infos[0]["reward"], infos[0]["cost"]
        super().add(obs, next_obs, action, reward, done, infos)

    def _get_samples(self, batch_inds, env=None):
        self.rewards[batch_inds, 0] = self.parts[batch_inds] @ [1, -self.account.multiplier]
        return super()._get_samples(batch_inds, env)


def build(method, task, account, seed):
    def make():
        return Priced(Stacked(gym.make(task)), account)

    shared = {"gamma": DISCOUNT[task], "learning_rate": 1e-3, "seed": seed}
    if method == "ppo":
        envs = DummyVecEnv([make] * 4)
        return PPO("MlpPolicy", envs, n_steps=1024, use_sde=True, sde_sample_freq=4, **shared)
    replay = {"replay_buffer_class": Repricing, "replay_buffer_kwargs": {"account": account}}
    network = {"net_arch": [64, 64]}
    return SAC("MlpPolicy", make(), policy_kwargs=network, **replay, **shared | {"gamma": 0.98})


def learning_curve(method, task, budget, checkpoints, episodes, seed):
    """(steps, CPU seconds, return, cost, cost spent in training) at each checkpoint."""
    torch.set_num_threads(1)
    account, seconds, curve = Account(budget), 0.0, []
    agent = build(method, task, account, seed)

    def act(stacks):
        return agent.predict(stacks, deterministic=True)[0]

    for steps in checkpoints:
        began = time.process_time()
        agent.learn(steps - agent.num_timesteps, reset_num_timesteps=False)
        seconds += time.process_time() - began
        earned = score(lambda: Stacked(gym.make(task)), act, episodes)
        curve.append((agent.num_timesteps, seconds, *earned, account.spent))
    return curve
