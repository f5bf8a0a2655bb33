"""Episodes as they are collected, and their way to and from logs and checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from foglamp import archive
from foglamp.arrays import Floats, Values
from foglamp.environments.spaces import Interface
from foglamp.errors import EnvError, LogsError, listing
from foglamp.logs.episodes import Column, Logs
from foglamp.logs.limits import outside
from foglamp.logs.roles import Roles
from foglamp.policies.playing import require_order
from foglamp.policies.rules import action_index


@dataclass(eq=False)
class Trial:
    """One episode. While it runs, it has one more observation than it has steps."""

    observations: list[Floats]
    actions: list[Any] = field(default_factory=list)
    """Indices, or amounts."""
    outcomes: list[Sequence[float]] = field(default_factory=list)
    terminated: bool = False
    finished: bool = False
    """Whether it reached its end, and was not abandoned."""

    def __len__(self) -> int:
        return len(self.outcomes)


def as_logs(trials: Sequence[Trial], interface: Interface, costs: tuple[str, ...]) -> Logs:
    trials = [trial for trial in trials if len(trial)]
    seen = np.array([row for trial in trials for row in trial.observations[: len(trial)]])
    columns = {
        name: Column(np.nan_to_num(data - labels[0], nan=-1).astype(int), labels)
        if labels
        else Column(data)
        for (name, labels), data in zip(interface.columns.items(), seen.T, strict=True)
    }
    ends = np.cumsum([len(trial) for trial in trials]) - 1
    names = interface.action_columns
    return Logs(
        roles=Roles(
            action=names if len(names) > 1 else names[0],
            reward="reward",
            costs=costs,
            covariates=tuple(columns),
            episode="episode",
            time="step",
        ),
        source="the environment",
        columns=columns,
        actions=interface.actions,
        action=np.array([action for trial in trials for action in trial.actions[: len(trial)]]),
        action_bounds=interface.action_bounds,
        outcomes=np.array([row for trial in trials for row in trial.outcomes]),
        step=np.concatenate([np.arange(len(trial)) for trial in trials]),
        terminated=np.isin(np.arange(len(seen)), ends[[trial.terminated for trial in trials]]),
        weight=np.ones(len(seen)),
        spare={},
    )


def from_logs(logs: Logs, interface: Interface, costs: tuple[str, ...]) -> list[Trial]:
    """The covariates are the environment's observation: by name, or else in order."""
    roles = logs.roles
    if roles.proxies:
        raise LogsError("Training can start only from logs without hidden confounding or proxies.")
    if len(roles.covariates) != len(interface.columns):
        raise LogsError(
            f"The logs' covariates ({listing(roles.covariates)}) must be the environment's"
            f" observation ({listing(interface.columns)})."
        )
    if roles.reward is None or not set(costs) <= set(roles.costs):
        raise LogsError(f"The logs need a reward, and these costs: {listing(costs)}.")
    names = tuple(interface.columns)
    if set(roles.covariates) != set(names):
        require_order("observation", roles.covariates, names)
        names = roles.covariates
    require_order("action", roles.action_columns, interface.action_columns)
    seen = [
        _numbers(name, logs.columns[name], labels)
        for name, labels in zip(names, interface.columns.values(), strict=True)
    ]
    if interface.actions and logs.actions:
        index = np.array([action_index(label, interface.actions) for label in logs.actions])
        action: Values = index[logs.action]
    elif (
        logs.action_bounds.shape == interface.action_bounds.shape
        and not outside(logs.action, *interface.action_bounds).any()
    ):
        action = logs.action
    else:
        raise LogsError("The logs' actions are not in the environment's action space.")
    outcomes = logs.outcomes[:, [0, *map(roles.outcomes.index, costs)]]
    parts = np.column_stack(seen), action, outcomes, logs.terminated
    episodes = zip(
        *(np.split(part, np.flatnonzero(logs.step == 0)[1:]) for part in parts), strict=True
    )
    return [Trial(list(o), list(a), list(y), bool(ended[-1])) for o, a, y, ended in episodes]


def _numbers(name: str, column: Column, labels: tuple[int, ...] | None) -> Floats:
    try:
        numbers = column.values().astype(float)
    except ValueError:
        numbers = np.array([np.inf])
    present = numbers[~np.isnan(numbers)]
    if np.isinf(present).any() or (labels and not np.isin(present, labels).all()):
        raise LogsError(f"{name!r} in the logs has values that the environment does not give.")
    return numbers


def save(
    path: str | PathLike[str], trials: Sequence[Trial], interface: Interface, costs: tuple[str, ...]
) -> None:
    trials = [trial for trial in trials if len(trial)]
    rows = tuple(
        np.array([row for trial in trials for row in getattr(trial, part)[: len(trial)]])
        for part in ("observations", "actions", "outcomes")
    )
    episodes = np.array([(len(trial), trial.terminated, trial.finished) for trial in trials], int)
    archive.write(path, "checkpoint", (_signature(interface), costs, rows, episodes))


def restore(path: str | PathLike[str], interface: Interface) -> tuple[list[Trial], tuple[str, ...]]:
    """The trials, and the names of their costs."""
    signature, costs, rows, episodes = archive.read(path, "checkpoint", ())
    if signature != _signature(interface):
        raise EnvError(f"{path} is a checkpoint of an environment with other spaces.")
    parts = zip(
        *(np.split(part, episodes[:-1, 0].cumsum()) for part in rows), episodes, strict=True
    )
    return [Trial(list(o), list(a), list(y), bool(e[1]), bool(e[2])) for o, a, y, e in parts], costs


def _signature(interface: Interface) -> str:
    return archive.fingerprint((interface.columns, interface.actions, interface.action_bounds))
