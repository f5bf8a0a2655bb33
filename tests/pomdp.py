"""A small POMDP in which everything can be enumerated: the logs' law, and any policy's value."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

import foglamp as fl

ROLES = {
    "episode": "episode",
    "time": "step",
    "action": "action",
    "reward": "reward",
    "costs": ["cost"],
    "proxies": ["proxy"],
    "instruments": ["baseline"],
    "terminated": "ended",
    "weight": "chance",
}
ACTIONS = ("rest", "push")


@dataclass
class Pomdp:
    """Arrays are indexed by hidden state first."""

    start: np.ndarray = field(default_factory=lambda: np.array([0.6, 0.4]))
    baseline: np.ndarray = field(default_factory=lambda: np.array([[0.85, 0.15], [0.2, 0.8]]))
    emission: np.ndarray = field(
        default_factory=lambda: np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])
    )
    logger: np.ndarray = field(default_factory=lambda: np.array([[0.8, 0.2], [0.3, 0.7]]))
    transition: np.ndarray = field(
        default_factory=lambda: np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.1, 0.9]]])
    )
    winning: np.ndarray = field(default_factory=lambda: np.array([[0.9, 0.2], [0.1, 0.8]]))
    ending: np.ndarray = field(default_factory=lambda: np.array([[0.0, 0.0], [0.0, 0.0]]))
    cut_short: float = 0.0
    """The chance that follow-up is lost after a reward of 0. It never is after a 1."""
    drift: float = 0.0
    horizon: int = 3

    @property
    def labels(self):
        return "xyz"[: self.emission.shape[1]]

    def _winning(self, step, action):
        return self.winning[:, action] * (1 - self.drift * step)

    def _episodes(self, belief, rows):
        """Every continuation, with its chance. `belief` is joint with the rows so far."""
        step = len(rows)
        for seen, action, won in product(range(len(self.labels)), (0, 1), (0, 1)):
            winning = self._winning(step, action)
            joint = belief * self.emission[:, seen] * self.logger[:, action]
            joint = joint * (winning if won else 1 - winning)
            row = (step, self.labels[seen], ACTIONS[action], won, action * (1 + won))
            yield [*rows, (*row, True)], joint @ self.ending[:, action]
            joint = joint * (1 - self.ending[:, action])
            lost = 1 if step == self.horizon - 1 else self.cut_short * (1 - won)
            yield [*rows, (*row, False)], lost * joint.sum()
            if lost < 1:
                ahead = (1 - lost) * joint @ self.transition[:, action]
                yield from self._episodes(ahead, [*rows, (*row, False)])

    def table(self, sample=None, seed=0):
        """Every possible episode weighted by its chance, or else a sample of them."""
        episodes = [
            (baseline, rows, chance)
            for baseline in (0, 1)
            for rows, chance in self._episodes(self.start * self.baseline[:, baseline], [])
            if chance > 0
        ]
        if sample:
            chances = [chance for _, _, chance in episodes]
            drawn = np.random.default_rng(seed).choice(len(episodes), sample, p=chances)
            episodes = [(*episodes[i][:2], 1.0) for i in drawn]
        names = ("episode", "baseline", "chance", "step", "proxy", "action", "reward", "cost")
        rows = [
            (number, "ab"[baseline], chance, *row)
            for number, (baseline, steps, chance) in enumerate(episodes)
            for row in steps
        ]
        return dict(zip((*names, "ended"), map(np.array, zip(*rows, strict=True)), strict=True))

    def logs(self, sample=None, seed=0, **roles):
        return fl.read_logs(self.table(sample, seed), **ROLES | roles)

    def value(self, choose, discount=1.0, after=(0.0, 0.0)):
        """(reward, cost, chance of ending early) of `choose(observations, actions)`, which gives
        the chance of pushing. With `choose=None`, the logger's."""

        def ahead(belief, seen, taken):
            step, totals = len(taken), np.zeros(3)
            for observation, action in product(range(len(self.labels)), (0, 1)):
                history = [*seen, self.labels[observation]]
                push = choose(history, taken) if choose else self.logger[:, 1]
                joint = belief * self.emission[:, observation] * (push if action else 1 - push)
                won = joint @ self._winning(step, action)
                totals[:2] += discount**step * np.array([won, action * (joint.sum() + won)])
                if step < self.horizon - 1:
                    later = sum(discount**t for t in range(step + 1, self.horizon))
                    totals += (
                        joint @ self.ending[:, action] * np.append(np.multiply(after, later), 1)
                    )
                    going = (joint * (1 - self.ending[:, action])) @ self.transition[:, action]
                    totals += ahead(going, history, [*taken, ACTIONS[action]])
            return totals

        return ahead(self.start, [], [])

    def paths(self, choose):
        """Every episode that the policy can have: its chance, and steps × (reward, cost)."""

        def ahead(belief, seen, taken, outcomes):
            for observation, action, won in product(range(len(self.labels)), (0, 1), (0, 1)):
                history = [*seen, self.labels[observation]]
                push = choose(history, taken) if choose else self.logger[:, 1]
                winning = self._winning(len(taken), action)
                joint = belief * self.emission[:, observation] * (push if action else 1 - push)
                joint = joint * (winning if won else 1 - winning)
                path = [*outcomes, (won, action * (1 + won))]
                last = len(path) == self.horizon
                yield joint.sum() if last else joint @ self.ending[:, action], np.array(path)
                if not last and joint.any():
                    going = (joint * (1 - self.ending[:, action])) @ self.transition[:, action]
                    yield from ahead(going, history, [*taken, ACTIONS[action]], path)

        return list(ahead(self.start, [], [], []))


def push_if(condition):
    return np.where(condition, "push", "rest")


def majority(history):
    seen, pushes = history.observations["proxy"], (history.actions == "push").sum(axis=1)
    return push_if(((seen == "z").mean(axis=1) >= 0.5) & (pushes < 2))


# Each policy as foglamp takes it, and as the enumeration does.
POLICIES = {
    "always": (fl.always("push"), lambda seen, taken: 1),
    "logged": (fl.logged(), None),
    "proxy": (lambda now: push_if(now["proxy"] == "z"), lambda seen, taken: seen[-1] == "z"),
    "random": (
        lambda now: {"push": (p := np.where(now["proxy"] == "x", 0.2, 0.7)), "rest": 1 - p},
        lambda seen, taken: 0.2 if seen[-1] == "x" else 0.7,
    ),
    "step": (
        lambda now: push_if((now["proxy"] == "z") | (now.step == 1)),
        lambda seen, taken: seen[-1] == "z" or len(taken) == 1,
    ),
    "previous action": (
        lambda now: push_if((now["proxy"] == "y") ^ (now.previous_action == "push")),
        lambda seen, taken: (seen[-1] == "y") ^ (taken[-1:] == ["push"]),
    ),
    "history": (
        fl.from_history(majority),
        lambda seen, taken: seen.count("z") >= len(seen) / 2 and taken.count("push") < 2,
    ),
}
ENDING = np.array([[0.05, 0.3], [0.2, 0.1]])
