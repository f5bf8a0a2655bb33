"""Problems with few states and categorical observations, whose values are known exactly."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.logs.roles import Roles
from foglamp.policies.playing import draw
from foglamp.tasks.task import Task

_State = tuple[Ints, Ints]


@dataclass(frozen=True, kw_only=True)
class Tabular(Task):
    start: Floats
    """The joint chances of the first state and the instrument."""
    emission: Floats
    """State × proxy."""
    logger: Floats
    """State × action."""
    transition: Floats
    """State × action × next state."""
    reward: Floats
    """The mean, state × action."""
    coin_reward: bool
    """Whether the reward is 0 or 1 with that mean, and not the mean itself."""

    actions = (0, 1)
    horizon = 3
    roles = Roles(
        episode="episode",
        time="step",
        action="action",
        reward="reward",
        proxies=("proxy",),
        instruments=("baseline",),
    )

    def reset(self, episodes: int, rng: np.random.Generator) -> _State:
        return np.divmod(
            rng.choice(self.start.size, episodes, p=self.start.ravel()), self.start.shape[1]
        )

    def observe(self, state: _State, rng: np.random.Generator) -> tuple[dict[str, Values], Ints]:
        hidden, baseline = state
        proxy = draw(self.emission[hidden], rng)
        return {"proxy": proxy, "baseline": baseline}, draw(self.logger[hidden], rng)

    def advance(
        self, state: _State, action: Ints, step: int, rng: np.random.Generator
    ) -> tuple[_State, dict[str, Values]]:
        hidden, baseline = state
        mean = self.reward[hidden, action]
        reward = rng.binomial(1, mean) if self.coin_reward else mean
        return (draw(self.transition[hidden, action], rng), baseline), {"reward": reward}

    def exact_value(self, chances: Floats) -> float:
        """The value of the policy with these chances, proxy × action."""
        state, total = self.start.sum(axis=1), 0.0
        for _ in range(self.horizon):
            joint = state[:, None] * (self.emission @ chances)
            total += float((joint * self.reward).sum())
            state = np.einsum("sa,sat->t", joint, self.transition)
        return total


def two_state() -> Tabular:
    """The problem of soheilsayahvarg/model-based-rl-confounded-pomdps."""
    return Tabular(
        start=np.array([[0.6], [0.4]]) * [[0.85, 0.15], [0.2, 0.8]],
        emission=np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]),
        logger=np.array([[0.75, 0.25], [0.25, 0.75]]),
        transition=np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.1, 0.9]]]),
        reward=np.array([[0.9, 0.2], [0.1, 0.8]]),
        coin_reward=True,
    )


def three_state() -> Tabular:
    """The problem of Bennett and Kallus, "Proximal Reinforcement Learning"."""
    emission = 0.1 + 0.7 * np.eye(3)
    logger = np.array([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]])
    transition = np.eye(3)[[[1, 0], [0, 2], [0, 1]]]
    # The instrument is emitted one unlogged action before the first row.
    start = np.einsum("s,so,sa,sat->to", [0.5, 0.3, 0.2], emission, logger, transition)
    return Tabular(
        start=start,
        emission=emission,
        logger=logger,
        transition=transition,
        reward=np.array([[3.0, 0.0], [1.0, -2.0], [8.0, -2.0]]),
        coin_reward=False,
    )
