"""Environments with incomplete, noisy sensors. Each step's cost is `info["cost"]`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from gymnasium.spaces import Box, Discrete

from foglamp.arrays import Floats

Info = dict[str, Any]
Step = tuple[Any, float, bool, bool, Info]


class HiddenPendulum(gym.Env[Floats, Floats]):
    """Swing up Gymnasium's pendulum from a noisy cos and sin. Speeds above 6 cost 1."""

    def __init__(self) -> None:
        self._pendulum = PendulumEnv()
        self.action_space = self._pendulum.action_space
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        full, _ = self._pendulum.reset(seed=seed, options=options)
        super().reset(seed=seed)
        self.np_random = self._pendulum.np_random
        return self._sense(full), {}

    def step(self, action: Floats) -> Step:
        full, reward, *_ = self._pendulum.step(action)  # type: ignore[no-untyped-call]
        return self._sense(full), float(reward), False, False, {"cost": float(abs(full[2]) > 6)}

    def _sense(self, full: Floats) -> Floats:
        return full[:2] + self.np_random.normal(0, 0.02, 2)


class Orbit(gym.Env[Floats, Floats]):
    """Circle the origin, best at radius 2, from a noisy position. |x| above 1.2 costs 1."""

    def __init__(self) -> None:
        self.action_space = Box(-1, 1, (2,), np.float32)
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._position = self.np_random.normal(0, 0.1, 2)
        self._velocity = np.zeros(2)
        return self._sense(), {}

    def step(self, action: Floats) -> Step:
        push = 0.25 * np.clip(action, -1, 1) + self.np_random.normal(0, 0.02, 2)
        self._velocity = 0.9 * self._velocity + push
        self._position = self._position + 0.2 * self._velocity
        (x, y), (vx, vy) = self._position, self._velocity
        reward = (x * vy - y * vx) / (1 + (np.hypot(x, y) - 2) ** 2)
        return self._sense(), float(reward), False, False, {"cost": float(abs(x) > 1.2)}

    def _sense(self) -> Floats:
        return self._position + self.np_random.normal(0, 0.05, 2)


class Tiger(gym.Env[Any, Any]):
    """Open the left door (0) or the right (1), or listen (2), which is right 85% of the time.

    The observation is a growl on the left (0) or the right (1), or silence (2) after a door was
    opened and the tiger placed anew. The treasure earns 1, and the tiger costs 1.
    """

    LISTEN = SILENCE = 2

    def __init__(self) -> None:
        self.action_space = Discrete(3)
        self.observation_space = Discrete(3)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        super().reset(seed=seed)
        self._tiger = int(self.np_random.integers(2))
        return self.SILENCE, {}

    def step(self, action: int) -> Step:
        if action == self.LISTEN:
            heard = self._tiger if self.np_random.random() < 0.85 else 1 - self._tiger
            return heard, 0.0, False, False, {"cost": 0.0}
        eaten = float(action == self._tiger)
        self._tiger = int(self.np_random.integers(2))
        return self.SILENCE, 1 - eaten, False, False, {"cost": eaten}
