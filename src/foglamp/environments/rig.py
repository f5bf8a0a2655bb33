"""Running a Gymnasium environment, single or vector, and recording what happens."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from foglamp.environments.outcomes import read_outcomes
from foglamp.environments.spaces import Interface
from foglamp.environments.trials import Trial
from foglamp.errors import EnvError, listing
from foglamp.results.ledger import MOST_STEPS

Pilot = Callable[[Trial], Any]
"""Flies one episode: gives the next action of the trial so far, as an index or as amounts."""


class Rig:
    def __init__(self, env: Any, costs: tuple[str, ...] | None, horizon: int | None) -> None:
        """With `costs` None, there is one named "cost" if the environment reports it."""
        self._env = env
        self._vector = isinstance(env, VectorEnv)
        self.costs = costs
        if taken := {"reward", "steps", "finished"}.intersection(costs or ()):
            raise EnvError(f"A cost cannot be named {listing(taken)}. Give it another key in info.")
        prefix = "single_" if self._vector else ""
        spaces = [getattr(env, f"{prefix}{kind}_space", None) for kind in ("observation", "action")]
        if not all(isinstance(space, gym.Space) for space in spaces):
            raise EnvError(f"Expected a Gymnasium environment, not a {type(env).__name__}.")
        self.interface = Interface.of(*spaces)  # type: ignore[arg-type]
        self.lanes: int = env.num_envs if self._vector else 1
        self._mode = AutoresetMode.DISABLED
        if self._vector:
            self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._cut, self._truncates, self._guessed = horizon, False, False
        self._registered = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        self.longest = 0
        """Of the episodes so far."""

    @property
    def horizon(self) -> int | None:
        """None if nothing has limited an episode's length so far."""
        own = self.longest if self._truncates else self._registered
        return min(filter(None, (self._cut, own)), default=None)

    def run(
        self,
        new_pilot: Callable[[], Pilot],
        trials: list[Trial],
        seed: int,
        abandon: Callable[[Trial], bool] = lambda trial: False,
    ) -> Iterator[None]:
        """Reset, then step each lane once for each item. Episodes join `trials` as they begin."""

        def begin(observation: Any) -> tuple[Trial, Pilot]:
            trials.append(Trial([self.interface.row(observation)]))
            return trials[-1], new_pilot()

        lanes: list[tuple[Trial, Pilot] | None] = list(map(begin, self._reset(seed=seed)))
        taken: list[Any] = [None] * self.lanes
        while True:
            # A lane that is about to reset itself ignores its action.
            taken = [
                lane[1](lane[0]) if lane else old for lane, old in zip(lanes, taken, strict=True)
            ]
            stale = np.zeros(self.lanes, bool)
            for i, (observation, *result) in enumerate(self._step(taken)):
                if (lane := lanes[i]) is None:
                    lanes[i] = begin(observation)
                elif self._record(lane[0], taken[i], *result):
                    stale[i] = self._mode == AutoresetMode.DISABLED
                    lanes[i] = begin(observation) if self._mode == AutoresetMode.SAME_STEP else None
                elif lane[0].finished or (not self._vector and abandon(lane[0])):
                    stale[i] = True
                else:
                    lane[0].observations.append(self.interface.row(observation))
            yield
            if stale.any():
                options = {"options": {"reset_mask": stale.copy()}} if self._vector else {}
                for i, observation in enumerate(self._reset(**options)):
                    lanes[i] = begin(observation) if stale[i] else lanes[i]

    def _record(
        self,
        trial: Trial,
        action: Any,
        reward: Any,
        cost: Any,
        terminated: Any,
        truncated: Any,
        info: Any,
    ) -> bool:
        """Whether the environment ended the episode."""
        if not isinstance(info, Mapping):
            raise EnvError(f"A step's last item must be a dictionary, not {info!r}.")
        if self.costs is None:
            self.costs = ("cost",) if cost is not None or "cost" in info else ()
            self._guessed = True
        if self._guessed and "cost" in info and not self.costs:
            raise EnvError("Some steps' info has a cost, and some has none. Report it even when 0.")
        outcomes = read_outcomes(self.costs, reward, cost, info)
        trial.actions.append(action)
        trial.outcomes.append(outcomes)
        trial.terminated = bool(terminated)
        trial.finished = bool(terminated or truncated) or len(trial) == self._cut
        self.longest = max(self.longest, len(trial))
        self._truncates = self._truncates or truncated
        if len(trial) == MOST_STEPS and not trial.finished:
            raise EnvError(f"An episode ran for {MOST_STEPS:,} steps. Give horizon=, up to that.")
        return bool(terminated or truncated)

    def _reset(self, **options: Any) -> list[Any]:
        result = self._call("reset", **options)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise EnvError("reset must return (observation, info), as it does in Gymnasium.")
        return (
            list(iterate(self._env.observation_space, result[0])) if self._vector else [result[0]]
        )

    def _step(self, taken: list[Any]) -> list[Any]:
        """For each lane: observation, reward, cost or None, terminated, truncated and info."""
        actions = [self.interface.action(each) for each in taken]
        if self._vector:
            space = self._env.single_action_space
            batch: Any = create_empty_array(space, self.lanes)
            actions = [concatenate(space, actions, batch)]
        result = self._call("step", actions[0])
        result = list(result) if isinstance(result, tuple | list) else [result]
        if len(result) not in (5, 6):
            raise EnvError(
                f"step returned {len(result)} items. It must return five, or six with a cost third."
            )
        if len(result) == 5:
            result.insert(2, [None] * self.lanes if self._vector else None)
        if not self._vector:
            return [result]
        observations = iterate(self._env.observation_space, result[0])
        infos = (_lane_info(result[5], lane) for lane in range(self.lanes))
        return list(zip(observations, *result[1:5], infos, strict=True))

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            return getattr(self._env, method)(*arguments, **options)
        except Exception as error:
            raise EnvError(
                f"The environment's {method} raised {type(error).__name__}: {error}."
            ) from error


def _lane_info(infos: Mapping[str, Any], lane: int) -> dict[str, Any]:
    """An environment that has already reset itself keeps the last step's info apart."""
    if "final_info" in infos and infos["_final_info"][lane]:
        infos = infos["final_info"]
    return {
        key: values[lane]
        for key, values in infos.items()
        if isinstance(values, np.ndarray)
        and not key.startswith("_")
        and infos.get(f"_{key}", [True] * (lane + 1))[lane]
    }
