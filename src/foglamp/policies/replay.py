"""What a policy would have done in the logged episodes, had it been overridden all along."""

import numpy as np

from foglamp.arrays import Ints, Values
from foglamp.logs.episodes import Logs
from foglamp.policies.controllers import column_controller
from foglamp.policies.playing import AnyPolicy, Choices, player
from foglamp.policies.rules import FromColumn, Logged

_MOST_ROWS = 20_000


def replay(policy: AnyPolicy, logs: Logs, horizon: int) -> tuple[Ints, Values]:
    """A sample of the rows, and the policy's action in each, as logs hold actions."""
    horizon = min(horizon, logs.horizon)
    rng = np.random.default_rng(0)
    lengths = np.bincount(logs.episode)
    some = rng.permutation(logs.episodes)[: _MOST_ROWS // horizon]
    steps = np.arange(horizon)[:, None]
    rows = np.flatnonzero(logs.step == 0)[some] + np.minimum(steps, lengths[some] - 1)
    real = steps < lengths[some]
    if isinstance(policy, Logged):
        return rows[real], logs.action[rows[real]]
    if isinstance(policy, FromColumn):
        taken_there = column_controller(policy.name, logs, rows[real])(0).table
        return rows[real], taken_there[:, 0].argmax(axis=0)
    choices = Choices(logs.actions, logs.roles.action_columns, logs.action_bounds)
    choose, taken = player(policy, choices, len(some), rng), []
    for step, at in enumerate(rows):
        seen = {name: logs.columns[name][at].values() for name in logs.roles.observed}
        taken.append(choose(seen, logs.action[rows[step - 1]] if step else None))
    return rows[real], np.array(taken)[real]
