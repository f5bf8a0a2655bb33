"""Linear-Gaussian control (Cheng et al., Eq. 84), with its best forecasts and its best policy."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from scipy.linalg import solve_discrete_lyapunov

from foglamp.arrays import Floats
from foglamp.tasks.control import Info, Step

_NOISE = 0.3
_EFFORT = 0.5


class LinearGaussian(gym.Env[Floats, Floats]):
    """x ← A x + B u + noise, seen as C x + noise, for a reward of −(‖x‖² + ‖u‖² / 2).

    `system` seeds a stable system of 2–4 states and 1–2 inputs and outputs. Episodes start from
    the law of x when it is left alone.
    """

    def __init__(self, system: int = 0) -> None:
        rng = np.random.default_rng(system)
        states, inputs, outputs = rng.integers([2, 1, 1], [5, 3, 3])
        drift = rng.normal(size=(states, states))
        self.A = drift * rng.uniform(0.7, 0.95) / np.abs(np.linalg.eigvals(drift)).max()
        self.B = rng.normal(size=(states, inputs)) / np.sqrt(states)
        self.C = rng.normal(size=(outputs, states))
        self.start = solve_discrete_lyapunov(self.A, _NOISE**2 * np.eye(states))
        self.action_space = Box(-5, 5, (int(inputs),), np.float32)
        self.observation_space = Box(-np.inf, np.inf, (int(outputs),), np.float64)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._x = np.linalg.cholesky(self.start) @ self.np_random.normal(size=len(self.A))
        return self._sense(), {}

    def step(self, action: Floats) -> Step:
        u = np.clip(action, -5, 5)
        reward = -(self._x @ self._x + _EFFORT * u @ u)
        self._x = self.A @ self._x + self.B @ u + self.np_random.normal(0, _NOISE, len(self.A))
        return self._sense(), float(reward), False, False, {}

    def _sense(self) -> Floats:
        return self.C @ self._x + self.np_random.normal(0, _NOISE, len(self.C))

    def kalman(self, observations: Floats, actions: Floats) -> Floats:
        """The mean of x, given steps × outputs and one step fewer × inputs."""
        mean = np.zeros(len(self.A))
        for step, (gain, _) in enumerate(self.gains(len(observations))):
            if step:
                mean = self.A @ mean + self.B @ actions[step - 1]
            mean = mean + gain @ (observations[step] - self.C @ mean)
        return mean

    def riccati(self, horizon: int) -> tuple[list[Floats], float]:
        """Each step's best u as a matrix on the Kalman mean, and the reward that they earn."""
        ahead, feedback, loss = np.zeros_like(self.A), [], 0.0
        for _, spread in reversed(self.gains(horizon)):
            curvature = _EFFORT * np.eye(self.B.shape[1]) + self.B.T @ ahead @ self.B
            gain = np.linalg.solve(curvature, self.B.T @ ahead @ self.A)
            saved = gain.T @ curvature @ gain
            loss += _NOISE**2 * np.trace(ahead) + np.trace(saved @ spread)
            ahead = np.eye(len(self.A)) + self.A.T @ ahead @ self.A - saved
            feedback.append(-gain)
        return feedback[::-1], -float(loss + np.trace(ahead @ self.start))

    def gains(self, steps: int) -> list[tuple[Floats, Floats]]:
        """Each step's Kalman gain, and the covariance of x that it leaves."""
        spread, gains = self.start, []
        for _ in range(steps):
            seen = self.C @ spread @ self.C.T + _NOISE**2 * np.eye(len(self.C))
            gain = np.linalg.solve(seen, self.C @ spread).T
            spread = spread - gain @ self.C @ spread
            gains.append((gain, spread))
            spread = self.A @ spread @ self.A.T + _NOISE**2 * np.eye(len(self.A))
        return gains
