"""Clinic: doctors treat the sick, so in the logs treatment looks harmful."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Ints, Values
from foglamp.logs.roles import Roles
from foglamp.policies.playing import draw
from foglamp.tasks.task import Task

_START = np.array([0.4, 0.35, 0.25])
_MARKERS = np.array([[-1.0, 0.0], [0.0, 1.0], [1.0, 0.0]])
_MARKER_NOISE = 0.8
# By action (wait, treat, experiment), then by severity.
_TRANSITIONS = np.array(
    [
        [[0.85, 0.13, 0.02], [0.10, 0.65, 0.25], [0.02, 0.13, 0.85]],
        [[0.80, 0.17, 0.03], [0.45, 0.50, 0.05], [0.10, 0.40, 0.50]],
    ]
)[[0, 1, 1]]
_WELLBEING = np.array([[1.0, 0.1, -0.8], [0.3, -0.1, -0.7], [0.0, -0.4, -1.0]])
_HARM = np.array([0.02, 0.3, 0.3])

_State = tuple[Ints, Values]


@dataclass(frozen=True)
class Clinic(Task):
    """Eight visits; a hidden severity, which two noisy markers measure and the doctor sees.

    The best policy earns 3.44, or 2.80 with expected harm at most 0.6. The logger earns 2.86.
    """

    treat_chances: tuple[float, float, float] = (0.12, 0.5, 0.88)
    """The logger's chance of treating, by severity."""
    experiment_chance: float = 0.0
    """The logger's chance of a third action, which is like treatment but 0.3 worse."""

    actions = ("wait", "treat", "experiment")
    horizon = 8
    roles = Roles(
        episode="episode",
        time="step",
        action="treatment",
        reward="wellbeing",
        costs=("harm",),
        proxies=("marker_a", "marker_b"),
        instruments=("intake_a", "intake_b"),
    )

    def reset(self, episodes: int, rng: np.random.Generator) -> _State:
        severity = rng.choice(3, episodes, p=_START)
        return severity, self._markers(severity, rng)

    def observe(self, state: _State, rng: np.random.Generator) -> tuple[dict[str, Values], Ints]:
        severity, intake = state
        names = self.roles.proxies + self.roles.instruments
        readings = dict(zip(names, [*self._markers(severity, rng), *intake], strict=True))
        treats = rng.random(len(severity)) < np.array(self.treat_chances)[severity]
        if self.experiment_chance:
            return readings, np.where(rng.random(len(severity)) < self.experiment_chance, 2, treats)
        return readings, treats.astype(int)

    def advance(
        self, state: _State, action: Ints, step: int, rng: np.random.Generator
    ) -> tuple[_State, dict[str, Values]]:
        severity, intake = state
        outcome: dict[str, Values] = {
            "wellbeing": rng.normal(_WELLBEING[action, severity], 0.2),
            "harm": rng.binomial(1, _HARM[action]),
        }
        return (draw(_TRANSITIONS[action, severity], rng), intake), outcome

    def _markers(self, severity: Ints, rng: np.random.Generator) -> Values:
        return rng.normal(_MARKERS[severity], _MARKER_NOISE).T
