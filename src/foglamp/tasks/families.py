"""Seeded random problems, for checking the defaults where nobody tuned them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats, Ints, Values
from foglamp.kernels.regression import sigmoid
from foglamp.logs.roles import Roles
from foglamp.policies.playing import draw
from foglamp.tasks.task import Task

_State = tuple[Floats, Floats, dict[str, Values]]


@dataclass(frozen=True, kw_only=True)
class RandomProblem(Task):
    """The hidden state is a vector: a corner of a simplex, or linear and Gaussian."""

    seed: int
    states: int = 3
    """The number of hidden states or, if `gaussian`, of dimensions."""
    gaussian: bool = False
    choices: int = 2
    horizon: int = 5
    confounding: float = 1.0
    """The spread of the hidden state's effect on the logger's log odds."""
    proxy_signal: float = 1.5
    """The hidden state's effect on the proxies, against their noise. At 0 they are useless."""
    categorical: bool = False
    baseline: bool = True
    """Whether there are instruments from before the first step."""
    covariates: bool = False
    terminates: bool = False
    drift: float = 0.0
    """How far the rewards and transitions move between the first step and the last."""
    tail_cost: bool = False
    """Whether an action's cost arises just where, far out in the state, the logger avoids it."""

    def __post_init__(self) -> None:
        width = 1 if self.categorical else self.states
        roles = Roles(
            episode="episode",
            time="step",
            action="action",
            reward="reward",
            costs=("cost",),
            covariates=("age", "group") * self.covariates,
            proxies=tuple(f"proxy_{i}" for i in range(width)),
            instruments=tuple(f"baseline_{i}" for i in range(width * self.baseline)),
            terminated="ended" if self.terminates else None,
        )
        object.__setattr__(self, "roles", roles)
        object.__setattr__(self, "actions", tuple(range(self.choices)))

    @cached_property
    def _laws(self) -> dict[str, Floats]:
        rng = np.random.default_rng(self.seed)
        s = self.states
        a = self.choices
        shapes = {
            "logger": (s, a),
            "logger_covariates": (2, a),
            "reward": (a, s),
            "reward_covariates": (a, 2),
            "reward_modified": (a, s),
            "reward_drift": (a, s),
            "cost": (a, s),
            "move": (a, s, s),
            "move_drift": (a, s, s),
            "push": (a, s),
            "ending": (a, s),
            "proxy_covariates": (2, s),
        }
        return {name: rng.normal(size=shape) for name, shape in shapes.items()}

    def reset(self, episodes: int, rng: np.random.Generator) -> _State:
        known = np.c_[rng.normal(size=episodes), rng.integers(2, size=episodes)] * self.covariates
        hidden = self._settle(0.5 * known @ np.eye(2, self.states), rng)
        baseline = self._measure(hidden, 1.5, rng)
        return hidden, known, dict(zip(self.roles.instruments, baseline, strict=False))

    def observe(self, state: _State, rng: np.random.Generator) -> tuple[dict[str, Values], Ints]:
        (hidden, known, baseline), laws = state, self._laws
        proxies = self._measure(
            hidden, self.proxy_signal, rng, 0.3 * known @ laws["proxy_covariates"]
        )
        columns = dict(zip(self.roles.proxies, proxies, strict=True)) | baseline
        if self.covariates:
            columns |= {"age": 50 + 10 * known[:, 0], "group": np.where(known[:, 1], "b", "a")}
        scale = self.confounding * (0.5 if self.gaussian else 1)
        odds = scale * hidden @ laws["logger"] + 0.3 * known @ laws["logger_covariates"]
        return columns, draw(0.85 * _softmax(odds) + 0.15 / self.choices, rng)

    def advance(
        self, state: _State, action: Ints, step: int, rng: np.random.Generator
    ) -> tuple[_State, dict[str, Values]]:
        hidden, known, baseline = state
        laws = {
            name: law[action]
            for name, law in self._laws.items()
            if "logger" not in name and "proxy" not in name
        }
        late = self.drift * step / max(self.horizon - 1, 1)
        payoff = (
            laws["reward"]
            + late * laws["reward_drift"]
            + 0.5 * known[:, 1:] * laws["reward_modified"]
        )
        of_covariates = (laws["reward_covariates"] * np.tanh(known)).sum(axis=1)
        mean = (payoff * hidden).sum(axis=1) + 0.5 * of_covariates
        risk: Floats = sigmoid((laws["cost"] * hidden).sum(axis=1) - 2)
        if self.tail_cost:
            avoided = self._laws["logger"].mean(axis=1) - self._laws["logger"].T[action]
            far = (avoided * hidden).sum(axis=1) > 1.2 * np.linalg.norm(avoided, axis=1)
            risk = 0.01 + 0.8 * far
        outcome: dict[str, Values] = {
            "reward": rng.normal(mean, 0.5),
            "cost": rng.binomial(1, risk),
        }
        if self.terminates:
            chance = sigmoid((laws["ending"] * hidden).sum(axis=1) - 2.5)
            outcome["ended"] = rng.random(len(action)) < chance
        pull = np.einsum("ns,nst->nt", hidden, laws["move"] + late * laws["move_drift"])
        if self.gaussian:
            ahead = 0.6 * hidden + 0.15 * pull / np.sqrt(self.states) + 0.3 * laws["push"]
        else:
            ahead = 2.5 * hidden + 0.8 * pull
        return (self._settle(ahead, rng), known, baseline), outcome

    def _settle(self, tendency: Floats, rng: np.random.Generator) -> Floats:
        if self.gaussian:
            return rng.normal(tendency, 0.7)
        return np.eye(self.states)[draw(_softmax(tendency), rng)]

    def _measure(
        self, hidden: Floats, signal: float, rng: np.random.Generator, shift: Floats | float = 0.0
    ) -> list[Values]:
        if self.categorical:
            return [np.array([*"pqrstuvw"])[draw(_softmax(1.5 * signal * hidden + shift), rng)]]
        return list(rng.normal(signal * hidden + shift).T)


def random_problem(seed: int) -> RandomProblem:
    """A problem of random size and kind, in which the bridge model's assumptions hold."""
    rng = np.random.default_rng([seed, 1])
    gaussian = rng.random() < 0.3
    horizon = int(rng.choice([1, 1, 2, 2, 3, 3, 5, 5, 10, 10, 20, 50]))
    return RandomProblem(
        seed=seed,
        states=int(rng.integers(1, 3) if gaussian else rng.choice([2, 2, 3, 3, 4, 6])),
        gaussian=gaussian,
        choices=int(rng.choice([2, 2, 3, 4, 8])),
        horizon=horizon,
        confounding=float(rng.choice([0, 1, 1, 2])),
        proxy_signal=float(rng.choice([0, 0.3, 0.7, 1.5, 1.5, 3])),
        categorical=not gaussian and rng.random() < 0.4,
        baseline=horizon == 1 or rng.random() < 0.7,
        covariates=rng.random() < 0.5,
        terminates=rng.random() < 0.25,
        drift=float(rng.choice([0, 0, 0, 1])),
        tail_cost=gaussian and rng.random() < 0.5,
    )


def _softmax(odds: Floats) -> Floats:
    chances = np.exp(odds - odds.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
