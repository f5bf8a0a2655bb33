"""An environment's spaces, as columns and actions of logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from foglamp.arrays import Floats, Values
from foglamp.errors import EnvError
from foglamp.logs.limits import MOST_ACTIONS, MOST_CATEGORIES, MOST_COLUMNS, MOST_DIMENSIONS
from foglamp.policies.observations import entries
from foglamp.policies.playing import Choices

Levels = tuple[int, ...] | None
"""A discrete entry's values. None for a continuous one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Interface:
    observation_space: Space[Any]
    columns: dict[str, Levels]
    actions: tuple[int, ...]
    action_bounds: Floats
    template: Values | None
    """A continuous action's shape and type."""

    @classmethod
    def of(cls, observation_space: Space[Any], action_space: Space[Any]) -> "Interface":
        columns = dict(
            _columns(observation_space, "" if isinstance(observation_space, Dict) else "obs")
        )
        _require(len(columns), MOST_COLUMNS, "entries in an observation")
        actions: tuple[int, ...] = ()
        bounds, template = np.zeros((2, 0)), None
        if isinstance(action_space, Discrete):
            actions = _labels(action_space.start, action_space.n, MOST_ACTIONS)
        elif isinstance(action_space, Box) and action_space.dtype.kind == "f":
            template = np.zeros(action_space.shape, action_space.dtype)
            bounds = np.array([action_space.low.ravel(), action_space.high.ravel()], float)
            _require(template.size, MOST_DIMENSIONS, "entries in an action")
            if not (np.isfinite(bounds).all() and (bounds[0] < bounds[1]).all()):
                raise EnvError(f"The action space {action_space} needs finite bounds, low < high.")
        else:
            raise EnvError(
                f"The action space {action_space} is not supported. Wrap the environment so that"
                " it is Discrete, or a Box of floats."
            )
        return cls(
            observation_space=observation_space,
            columns=columns,
            actions=actions,
            action_bounds=bounds,
            template=template,
        )

    @property
    def action_columns(self) -> tuple[str, ...]:
        width = self.action_bounds.shape[1]
        return tuple(f"action_{i}" for i in range(width)) if width > 1 else ("action",)

    @property
    def choices(self) -> Choices:
        return Choices(self.actions, self.action_columns, self.action_bounds)

    def row(self, observation: Any) -> Floats:
        """A number for each column. A label stands for itself."""
        try:
            row = _flat(self.observation_space, observation).reshape(len(self.columns))
        except (KeyError, TypeError, ValueError, IndexError):
            raise EnvError(f"{observation!r} is not in {self.observation_space}.") from None
        for (name, labels), value in zip(self.columns.items(), row.tolist(), strict=True):
            if value - value != 0 or (labels and value not in labels):
                raise EnvError(f"The environment gave {value} as the observation {name!r}.")
        return row

    def action(self, taken: Any) -> Any:
        """What the environment takes, from an index or from amounts."""
        if self.template is None:
            return self.actions[taken]
        return taken.astype(self.template.dtype).reshape(self.template.shape)


def _flat(space: Space[Any], observation: Any) -> Floats:
    if isinstance(space, Dict):
        return np.concatenate([_flat(inner, observation[key]) for key, inner in space.items()])
    return np.array(observation, float).ravel()


def _columns(space: Space[Any], name: str) -> Iterator[tuple[str, Levels]]:
    if isinstance(space, Dict):
        for key, inner in space.items():
            yield from _columns(inner, f"{name}_{key}" if name else str(key))
    elif isinstance(space, Discrete):
        yield name, _labels(space.start, space.n, MOST_CATEGORIES)
    elif isinstance(space, MultiDiscrete):
        for (column, count), start in zip(
            entries(space.nvec, name, False), space.start.flat, strict=True
        ):
            yield column, _labels(start, count, MOST_CATEGORIES)
    elif isinstance(space, Box | MultiBinary):
        _require(int(np.prod(space.shape)), MOST_COLUMNS, "entries in an observation")
        yield from ((column, None) for column, _ in entries(np.zeros(space.shape), name, False))
    else:
        raise EnvError(
            f"The observation space {space} is not supported. Wrap the environment so that it is"
            " a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict of those."
        )


def _labels(start: Any, count: Any, most: int) -> tuple[int, ...]:
    _require(int(count), most, "values in a discrete space")
    return tuple(range(int(start), int(start + count)))


def _require(count: int, most: int, what: str) -> None:
    if not 1 <= count <= most:
        raise EnvError(f"The environment has {count:,} {what}. It needs from 1 to {most}.")
