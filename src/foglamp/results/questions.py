"""Questions beyond the mean: how likely is an outcome to be over each of some thresholds?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.logs.episodes import Logs
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement

About = Literal["last", "total", "highest"]

_GROUPS = 400


@dataclass(frozen=True, kw_only=True)
class Question:
    about: About
    """The outcome at the ledger's last step, its total, or its highest value in any step."""
    ledger: Ledger
    outcome: int
    thresholds: Floats
    """In rising order."""
    spacing: float = 0.0
    """If a total is always a multiple of something, that. Thresholds then lie between multiples."""

    @property
    def horizon(self) -> int:
        return self.ledger.horizon

    @property
    def afterward(self) -> float:
        """The outcome in a step after termination. Unless stated, it cannot be the highest."""
        silent = self.ledger.names[self.outcome] not in self.ledger.stated
        return (
            -np.inf if silent and self.about == "highest" else self.ledger.afterward[self.outcome]
        )

    @cached_property
    def chances(self) -> Ledger:
        """A ledger with a flag for each threshold. Where what follows termination passes one, it is
        enough to look at the last step."""
        count = len(self.thresholds)
        afterward = self.afterward > self.thresholds
        last_only = self.about == "last" or bool(afterward.any())
        return replace(
            self.ledger,
            names=tuple(f"(over {each})" for each in self.thresholds),
            terminates=False,
            discount=1.0,
            low=np.zeros(count),
            high=np.ones(count),
            afterward=1.0 * afterward,
            flags={},
            last_only=last_only,
        )

    def groups(self, episodes: int) -> Ints:
        """Each episode's. Many thresholds times many episodes would not fit in memory."""
        return np.arange(episodes) % (episodes if self.about == "highest" else _GROUPS)

    def of_episodes(self, values: Floats, step: Ints, terminated: Bools) -> Floats:
        """What is asked about, in each episode. The rows are whole episodes, up to the horizon."""
        first = np.flatnonzero(step == 0)
        last = np.append(first[1:], len(step)) - 1
        short = step[last] < self.horizon - 1
        ended = short & terminated[last]
        if self.about == "highest":
            highest = np.maximum.reduceat(values, first)
            return np.where(ended, np.maximum(highest, self.afterward), highest)
        if self.about == "last":
            return np.where(short, ended * self.afterward, values[last])
        after = ended * self.afterward * self.ledger.after_each()[step[last]]
        return np.add.reduceat(values * self.ledger.discounts[step], first) + after

    def in_logs(self, logs: Logs) -> Floats:
        """The same in each logged episode, whole or not, or in each stretch of a record."""
        step = logs.step % self.horizon if logs.continuing else logs.step
        rows = step < self.horizon
        return self.of_episodes(
            logs.outcomes[rows, self.outcome], step[rows], logs.terminated[rows]
        )

    def among(self, answers: Floats, weight: Floats, group: Ints, groups: int) -> Measurement:
        """The weighted share of some episodes whose `answers` are over each threshold."""
        weight, count = weight / weight.sum(), len(self.thresholds) + 1
        cells = self.thresholds.searchsorted(answers) * groups + group
        table = np.bincount(cells, weight, count * groups).reshape(count, groups)
        over = table.sum(axis=0) - table.cumsum(axis=0)[:-1]
        value = over.sum(axis=1).clip(0, 1)
        influence = over - np.outer(value, table.sum(axis=0))
        return chances_of(value, influence * np.sqrt(groups / max(groups - 1, 1)), weight @ weight)


def chances_of(value: Floats, influence: Floats, one_episode: float) -> Measurement:
    """`one_episode` is a typical episode's weight."""
    chance = value.clip(0, 1)
    return Measurement(
        value=value,
        influence=influence,
        above=one_episode * (1 - chance),
        below=one_episode * chance,
    )


def ever_over(ledger: Ledger, outcome: int, threshold: float) -> Question:
    return Question(
        about="highest", ledger=ledger, outcome=outcome, thresholds=np.array([float(threshold)])
    )


def with_flags(
    asked: Ledger | Question, measure: Callable[[Ledger | Question], Measurement]
) -> Measurement:
    """`measure(asked)`, with each flag's sum replaced by the chance that it is ever raised."""
    measured = measure(asked)
    if isinstance(asked, Ledger):
        for flag in map(asked.index, asked.flags):
            measured = measured.with_total(flag, measure(ever_over(asked, flag, 0.5)))
    return measured
