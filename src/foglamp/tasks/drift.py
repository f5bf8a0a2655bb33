"""Drift: a continuous problem, with covariates and an instrument at every step."""

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.logs.labels import Label
from foglamp.logs.roles import Roles
from foglamp.policies.rules import Now
from foglamp.tasks.task import Task

_COVARIANCE = np.array([[1, 0.25, 0.5], [0.25, 1, 0.5], [0.5, 0.5, 1]])

_State = tuple[Floats, Ints, Floats]


class Drift(Task):
    """From Miao, Qi and Zhang, "Off-Policy Evaluation for Episodic Partially Observable Markov
    Decision Processes under Non-Parametric Models". Its `target` policy earns 1.8314."""

    actions = (-1, 1)
    horizon = 3
    roles = Roles(
        episode="episode",
        time="step",
        action="action",
        reward="reward",
        covariates=("s1", "s2"),
        proxies=("w",),
        instruments=("z",),
    )

    @staticmethod
    def target(now: Now) -> dict[Label, Floats]:
        up = np.where(now["s1"] - now["s2"] + 1 > 0, 0.8, 0.2)
        return {1: up, -1: 1 - up}

    def reset(self, episodes: int, rng: np.random.Generator) -> _State:
        return _surround(rng.normal(size=(2, episodes)), rng)

    def observe(self, state: _State, rng: np.random.Generator) -> tuple[dict[str, Values], Ints]:
        (s1, s2), coin, (z, w, _) = state
        return {"s1": s1, "s2": s2, "w": w, "z": z}, coin

    def advance(
        self, state: _State, action: Ints, step: int, rng: np.random.Generator
    ) -> tuple[_State, dict[str, Values]]:
        position, _, (_, _, hidden) = state
        sign = 2 * action - 1
        reward = 1 / (1 + np.exp(-sign * (hidden + position[0] - 2 * position[1]) / 2))
        reward += rng.uniform(-0.05, 0.05, len(reward))
        return _surround(rng.normal(position + sign * hidden), rng), {"reward": reward}


def _surround(position: Floats, rng: np.random.Generator) -> _State:
    """Draw the logger's coin, then the instrument, proxy and hidden value that go with it."""
    coin = rng.integers(2, size=position.shape[1:])
    mean = position.mean(axis=0) + np.outer([0.5, -0.25, -0.5], 2 * coin - 1)
    return position, coin, mean + np.linalg.cholesky(_COVARIANCE) @ rng.normal(size=mean.shape)
