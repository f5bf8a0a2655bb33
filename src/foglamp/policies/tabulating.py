"""What a policy would do in each row of the logs, had it lived through that row's own history."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.features import lagged
from foglamp.logs.episodes import Logs
from foglamp.policies.predictive import StatePolicy
from foglamp.psr.operators import FADING


@dataclass(frozen=True)
class Tabulated:
    at: Callable[[int], Ints]
    """Each row's action, if the row came at this step. Equal steps return the same object."""
    memory: Floats
    """Rows × what the policy remembers. An estimate must count it as part of the state."""


def tabulate(policy: StatePolicy, logs: Logs) -> Tabulated:
    """For finite actions."""
    states, in_logs = policy.states_in(logs), policy.actions_in(logs)
    room = None
    memory = states[:, policy.operators.filter.observed.stop :]
    if policy.allowed:
        last = lagged(policy.coding.action(np.argsort(in_logs)[logs.action]), logs.step, 1)
        room = policy.allowed.room(policy.columns_in(logs), len(logs), last)[0]
        memory = np.hstack([memory, last]) if policy.allowed.remembers else memory

    def chosen(states: Floats, step: int) -> Ints:
        return in_logs[policy.choose(states, step, room)[0].argmax(axis=1)]

    def at(step: int) -> Ints:
        if not policy.timed:
            return at_any_step()
        fresh = np.full(len(logs), FADING**step)
        return chosen(np.column_stack([states[:, 0], fresh, states[:, 2:]]), step)

    at_any_step = cache(lambda: chosen(states, 0))
    return Tabulated(at, memory)
