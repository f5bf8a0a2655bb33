"""d3rlpy's fitted Q evaluation and discrete CQL, on a window of the history.

On development seeds, a larger network, a lower rate and a shorter window did no better.
"""

import logging
from types import SimpleNamespace

import d3rlpy
import numpy as np
import structlog
import torch
from d3rlpy.ope import DiscreteFQE, FQEConfig

import foglamp as fl

WINDOW = 4
STEPS = 4000
RATE = 1e-3
HIDDEN = [64, 64]
CONSERVATISMS = 0.01, 1.0
"""CQL's alpha: the best without confounding, and its default, which is the best with it."""
SPREAD = 0.25
"""Rewards are scaled to this deviation. d3rlpy's loss is Huber's, which is biased past 1."""

torch.set_num_threads(1)
structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))


class Window:
    """The step, and the last few steps of some columns: scaled, or one-hot."""

    def __init__(self, task, table, present, past):
        """The columns in `past` are known only after the action."""
        self._horizon, self._present, self._past = task.horizon, present, past
        labels = [name for name in present + past if table[name].dtype.kind == "U"]
        self._labels = {n: np.unique(table[n]) for n in (*labels, task.roles.action)}
        self._scales = {
            name: (table[name].mean(), table[name].std() or 1)
            for name in present + past
            if name not in self._labels
        }

    def __call__(self, columns, step):
        """Episodes × features, from columns of episodes × steps."""
        episodes = len(columns[self._present[0]])
        parts = [np.tile(np.eye(self._horizon)[step], (episodes, 1))]
        parts.append(np.full((episodes, 1), step / self._horizon))
        for lag in range(min(WINDOW, self._horizon)):
            for name in self._present + self._past * (lag > 0):
                known = lag <= step
                values = columns[name][:, step - lag] if known else np.zeros(episodes, object)
                parts.append(self._coded(name, values) * known)
        return np.hstack(parts).astype(np.float32)

    def _coded(self, name, values):
        if name in self._labels:
            return values.astype(object)[:, None] == self._labels[name].astype(object)
        mean, deviation = self._scales[name]
        return (values[:, None] - mean) / deviation


def fitted_q(task, table, rule, seed):
    """The value of a deterministic rule on the present. It adjusts for every column."""
    roles, actions = task.roles, np.unique(table[task.roles.action])
    window = Window(task, table, roles.observations, (roles.action, *roles.outcomes))
    # The target policy reads its own choice off the front of the observation.
    chosen = np.broadcast_to(rule(table), len(table["step"]))[:, None] == actions
    states = np.hstack([chosen, _states(window, table)], dtype=np.float32)
    target = SimpleNamespace(predict_best_action=lambda x: x[:, : len(actions)].argmax(dim=1))
    peer = DiscreteFQE(SimpleNamespace(impl=target), FQEConfig(**_settings(task)))
    scale = _fit(peer, task, table, states, seed)
    first = table["step"] == 0
    return float(peer.predict_value(states[first], chosen[first].argmax(axis=1)).mean() / scale)


def conservative_q(task, table, conservatism, seed):
    """A policy on the columns that foglamp's may read, and its own actions."""
    roles, actions = task.roles, np.unique(table[task.roles.action])
    window = Window(task, table, roles.observed, (roles.action,))
    peer = d3rlpy.algos.DiscreteCQLConfig(alpha=conservatism, **_settings(task)).create()
    _fit(peer, task, table, _states(window, table), seed)

    def rule(history):
        columns = {**history.observations, roles.action: history.actions}
        return actions[peer.predict(window(columns, history.step))]

    return fl.from_history(rule)


def _states(window, table):
    episode, step = table["episode"], table["step"]
    grids = {}
    for name, values in table.items():
        grids[name] = np.zeros((episode.max() + 1, step.max() + 1), values.dtype)
        grids[name][episode, step] = values
    return np.stack([window(grids, each) for each in range(step.max() + 1)], axis=1)[episode, step]


def _settings(task):
    cooling = d3rlpy.optimizers.CosineAnnealingLRFactory(T_max=STEPS)
    return {
        "gamma": 1.0,
        "batch_size": 128,
        "learning_rate": RATE,
        # A value moves back by one step with each update of the target.
        "target_update_interval": min(100, STEPS // (4 * task.horizon)),
        "encoder_factory": d3rlpy.models.VectorEncoderFactory(HIDDEN),
        "optim_factory": d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=cooling),
    }


def _fit(peer, task, table, states, seed):
    """Returns the factor on the rewards."""
    d3rlpy.seed(seed)
    actions, action = np.unique(table[task.roles.action], return_inverse=True)
    scale = SPREAD / table[task.roles.reward].std()
    episodes = d3rlpy.dataset.MDPDataset(
        states,
        action,
        scale * table[task.roles.reward],
        terminals=np.append(table["step"][1:] == 0, True),
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=len(actions),
    )
    quiet = d3rlpy.logging.NoopAdapterFactory()
    peer.fit(episodes, STEPS, STEPS, logger_adapter=quiet, show_progress=False)
    return scale
