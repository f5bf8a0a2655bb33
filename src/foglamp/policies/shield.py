"""Limits on the next window's risk (Cheng et al., Eq. 6), kept by planning on the model."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.kernels.moments import chunks

if TYPE_CHECKING:
    from foglamp.policies.predictive import StatePolicy

_PARTICLES = 16
_BATCH = 1024


@dataclass(frozen=True)
class Window:
    """The cost to expect over the next `steps` steps is `at_most`, whatever has happened."""

    steps: int
    at_most: float


def shield(
    policy: "StatePolicy", state: Floats, left: float, score: Floats, room: Any
) -> tuple[Floats, Bools]:
    """For each state, the action nearest to the policy's own that is within the limits, or else
    the least risky. Then whether it is within them.

    A plan holds its first action for some steps, and then follows the policy. It may not count on
    an escape that comes later, since each step could put that off again.
    """
    action = policy.preferred(score)
    excess = _excess(policy, state, left, action, np.ones(len(state), int))
    if len(risky := np.flatnonzero(excess > 0)):
        longest = max(window.steps for window in policy.windows.values())
        holds = np.unique([1, -(-longest // 3), longest])
        options, distance = _options(policy, action[risky], score[risky])
        if room is not None and not policy.actions:
            options = options.clip(*room[:, risky, None])
        options = options.repeat(len(holds), axis=1)
        distance = distance.repeat(len(holds), axis=1)
        over = _excess(
            policy,
            state[risky].repeat(distance.shape[1], axis=0),
            left,
            options.reshape(distance.size, -1),
            np.resize(holds, distance.size),
        ).reshape(distance.shape)
        over[np.isinf(distance)] = np.inf  # A hard limit bars it.
        chosen = np.arange(len(risky)), np.lexsort([distance, over.clip(0)])[:, 0]
        action[risky], excess[risky] = options[chosen], over[chosen]
    return action, excess <= 0


def _options(policy: "StatePolicy", action: Floats, score: Floats) -> tuple[Floats, Floats]:
    """States × other actions, and how far each is from the policy's wish."""
    count, width = action.shape
    if policy.actions:
        return np.tile(np.eye(width), (count, 1, 1)), -score
    axes = np.vstack([np.zeros(width), np.eye(width), -np.eye(width)])
    ends = np.array([*product((-1, 0, 1), repeat=width)]) if width <= 2 else axes
    towards = ends - action[:, None]
    changes = np.hstack([towards[:, :1] * 0, *(share * towards for share in (0.15, 0.3, 0.6, 1))])
    return action[:, None] + changes, (changes**2).sum(axis=-1)


def _excess(policy: "StatePolicy", state: Floats, left: float, first: Floats, hold: Ints) -> Floats:
    """By how much each plan passes its worst limit, in steps at that cost's highest."""
    parts = chunks(len(state), _BATCH // _PARTICLES)
    return np.concatenate([_simulate(policy, state[p], left, first[p], hold[p]) for p in parts])


def _simulate(
    policy: "StatePolicy", state: Floats, left: float, first: Floats, hold: Ints
) -> Floats:
    operators, windows = policy.operators, policy.windows
    costs = [policy.roles.outcomes.index(name) for name in windows]
    lengths, limits = np.array([(each.steps, each.at_most) for each in windows.values()]).T
    plans = len(state)
    state = state.repeat(_PARTICLES, axis=0)
    first = first.repeat(_PARTICLES, axis=0)
    hold = hold.repeat(_PARTICLES)
    # The same draws for every plan and at every call, so that the policy stays deterministic.
    rng = np.random.default_rng(0)
    observed, groups = operators.groups.shape
    alive = np.ones((len(state), 1))
    risk = np.zeros((len(state), len(costs)))
    for ahead in range(int(min(lengths.max(), left))):
        own = policy.preferred(policy.score(state, left - ahead)) if ahead else first
        x, features = operators.filter.pair(state, np.where(ahead < hold[:, None], first, own))
        expected = operators.links(features)
        trust = operators.trust(features, policy.caution)[:, None]
        outcomes = trust * expected[:, :-1] + (1 - trust) * policy.worst
        risk += alive * outcomes[:, costs] * (ahead < lengths)
        alive = alive * (1 - expected[:, -1:].clip(0, 1))
        normal = rng.normal(size=(_PARTICLES // 2, observed))
        draws = np.vstack([normal, -normal]), rng.random((_PARTICLES, groups))
        mean = features @ operators.prediction
        observation, _ = operators.observe(mean, *(np.tile(each, (plans, 1)) for each in draws))
        state = operators.filter.update(x, features, observation)
    excess = risk.reshape(plans, _PARTICLES, -1).mean(axis=1) - limits
    return (excess / np.maximum(np.abs(policy.worst[costs]), 1e-12)).max(axis=1)
