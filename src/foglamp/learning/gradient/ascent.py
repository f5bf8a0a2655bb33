"""Policy ascent and multiplier steps (Cheng et al., Eq. 56–58), on the model's predictions."""

from dataclasses import dataclass

import jax
import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.kernels.ridge import regress
from foglamp.learning.gradient.imagination import (
    OPTIMISER,
    Moment,
    Networks,
    Noise,
    World,
    ascend,
    rehearse,
)
from foglamp.policies.network import CLOCK, Layers, new_layers

_ACTOR = (32, 32)
_CRITIC = (48, 48)
_BATCH = {False: (18, 44), True: (8, 100)}
"""Steps × windows. Where actions are labels, the later steps of a window add only noise."""
_STEPS = 20
"""Of ascent, for each step of the multipliers."""
_RATE = 0.004
_INTEGRAL, _PROPORTIONAL = 0.2, 0.5
_REHEARSED_STEPS = 12_000


@dataclass(frozen=True, kw_only=True)
class Goal:
    starts: Floats
    """The states in which episodes begin."""
    discounts: Floats
    timed: bool
    noisy: bool
    """Whether the limits are for the policy with its noise, as it will fly the next trials."""
    limits: Floats
    """On each cost's total. Infinite if it has none."""
    least: Floats
    flags: Bools
    """Which costs are limited by the chance that they ever occur."""
    multipliers: tuple[float, float]
    """Their range, in a reward's deviations for a cost's range."""

    def excess(self, costs: Floats) -> Floats:
        """From −1 to 1: how far each cost is past its limit."""
        limited = np.isfinite(self.limits)
        cost = costs - self.least
        limit = np.where(limited, self.limits - self.least, 0)
        return limited * (cost - limit) / (np.abs(limit) + np.abs(cost) + 1e-12)


@dataclass(frozen=True)
class Rehearsal:
    actor: Layers
    totals: Floats
    """Outcomes × imagined episodes."""
    merit: float
    """The reward, less what it is over the limits at the highest multiplier."""


class Ascent:
    """A policy that goes on improving as the model is refitted."""

    def __init__(
        self, state: int, actions: int, outcomes: int, labels: bool, rng: np.random.Generator
    ) -> None:
        self._actions, self._labels, self._rng = actions, labels, rng
        actor = new_layers([state + CLOCK, *_ACTOR, actions], rng)
        critic = new_layers([state + CLOCK, *_CRITIC, outcomes], rng)
        self._networks = jax.device_put(Networks(actor, critic))
        size = sum(part.size for part in jax.tree.leaves(self._networks))
        self._momentum = OPTIMISER.init(np.zeros(size))
        self._multipliers = np.ones(outcomes - 1)

    def translate(self, old: Floats, new: Floats) -> None:
        """Carry the networks over to a new model, given both models' states on the same rows."""
        into_old = np.eye(new.shape[1] + CLOCK)
        into_old[:-CLOCK, :-CLOCK] = regress(new, old, 1e-3 * len(new) ** 0.5)
        moved = (((into_old @ np.asarray(w), b), *rest) for (w, b), *rest in self._networks)
        self._networks = jax.device_put(Networks(*moved))

    def improve(self, world: World, goal: Goal, states: Floats, heats: Floats) -> list[Rehearsal]:
        """A round for each of `heats`, which scale its steps and its noise. Returns the policy
        before each round and after the last, all rehearsed on the same draws."""
        horizon = len(goal.discounts)
        units = world.unit
        world = jax.device_put(world)
        count = int(np.clip(_REHEARSED_STEPS // horizon, 32, 1024))
        starts = goal.starts[np.resize(self._rng.permutation(len(goal.starts)), count)]
        left = np.full(count, horizon if goal.timed else np.inf)
        draws = jax.device_put(
            ((starts, left), self._noise(world, horizon, count), np.float32(goal.noisy))
        )
        rehearsals = []
        for heat in [*heats, None]:
            actor = self._networks.actor
            moments = jax.device_get(rehearse(actor, world, *draws, labels=self._labels))
            totals = _totals(moments, world, goal)
            means = totals.mean(axis=1)
            over = ((means[1:] - goal.limits).clip(0) / units[1:]).sum()
            merit = means[0] / units[0] - goal.multipliers[1] * over
            layers = jax.tree.map(lambda part: np.asarray(part, float), actor)
            rehearsals.append(Rehearsal(layers, totals, merit))
            if heat:
                self._climb(
                    world,
                    self._pool(moments, states, goal),
                    self._price(goal.excess(means[1:]), goal),
                    heat,
                )
        return rehearsals

    def _price(self, excess: Floats, goal: Goal) -> Floats:
        """A step of the multipliers: proportional and integral control, on their logarithm."""
        self._multipliers = (self._multipliers * np.exp(_INTEGRAL * excess)).clip(*goal.multipliers)
        costs = self._multipliers * np.exp(_PROPORTIONAL * excess) * np.isfinite(goal.limits)
        return np.append(1, -costs) / np.sqrt(1 + costs @ costs)

    def _pool(self, moments: Moment, states: Floats, goal: Goal) -> tuple[Floats, Floats]:
        """Each step's starts, and their steps left: a third are real, and the others imagined."""
        rng, count = self._rng, _STEPS * _BATCH[self._labels][1]
        chance = (
            (moments.alive * (np.minimum.accumulate(moments.trust) + 1e-6)).ravel().astype(float)
        )
        some = rng.choice(len(chance), count - count // 3, p=chance / chance.sum())
        real = count // 3
        state = np.vstack([moments.state.reshape(len(chance), -1)[some], rng.choice(states, real)])
        left = 1 + rng.integers(len(goal.discounts), size=real) if goal.timed else [np.inf] * real
        order = rng.permutation(count).reshape(_STEPS, -1)
        return state[order], np.append(moments.left.ravel()[some], left)[order]

    def _climb(self, world: World, pool: tuple[Floats, Floats], price: Floats, heat: float) -> None:
        settings = jax.device_put((price, np.float32(heat), np.float32(_RATE)))
        for starts in zip(*pool, strict=True):
            noise = self._noise(world, *_BATCH[self._labels])
            if self._labels:
                noise.action[0] *= 1e6  # Every action gets tried, however bad it seems.
            self._networks, self._momentum = ascend(
                self._networks, self._momentum, world, starts, noise, *settings, labels=self._labels
            )

    def _noise(self, world: World, *shape: int) -> Noise:
        rng, (observed, groups) = self._rng, world.operators.groups.shape
        action = (rng.gumbel if self._labels else rng.normal)(size=(*shape, self._actions))
        return Noise(action, rng.normal(size=(*shape, observed)), rng.random((*shape, groups)))


def _totals(moments: Moment, world: World, goal: Goal) -> Floats:
    """Distrust lowers the reward, but a limit is not judged by it: it might never be met."""
    outcomes = np.concatenate([moments.outcomes[..., :1], moments.expected[..., 1:]], axis=-1)
    totals = np.einsum("t,te,tek->ke", goal.discounts, moments.alive, outcomes)
    totals[1:] += np.outer(world.afterward[1:], goal.discounts @ (1 - moments.alive))
    spared = np.prod(1 - moments.alive[..., None] * outcomes[..., 1:].clip(0, 1), axis=0).T
    spared *= 1 - np.outer(world.afterward[1:], 1 - moments.alive[-1])
    totals[1:][goal.flags] = 1 - spared[goal.flags]
    return np.nan_to_num(totals)
