"""How badly a filter predicts, as a JAX function of an offset from the closed-form fit.

The offset is scaled so that each entry is about as uncertain as any other.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from foglamp.arrays import Array
from foglamp.kernels.regression import Posterior
from foglamp.kernels.tensor import TensorFeatures
from foglamp.psr.fitting import Draft
from foglamp.psr.lanes import Lanes
from foglamp.psr.links import Links
from foglamp.psr.operators import Filter, Operators

for _kind in (TensorFeatures, Filter, Links, Operators, Posterior):
    jax.tree_util.register_dataclass(_kind)

compiled = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
"""On arrays this small, the higher levels take longer to compile than they ever save."""

_STIFFNESS = 10.0
"""Holds the filter and the kernel's metric near their closed form."""


class Start(NamedTuple):
    """The closed-form fit, and the scale on which each part of it is uncertain."""

    filter: Filter
    squashed: Array
    landmarks: Array
    basis: Array
    recall: Array
    live: Array
    """1 for each entry of the memory that is in use."""
    readouts: Posterior
    """Of each change in the observation, and then of each outcome."""
    pace: Array

    @classmethod
    def of(cls, draft: Draft, rows: int) -> "Start":
        room = len(draft.filter.low) - draft.filter.observed.stop
        start = cls(
            filter=draft.filter,
            squashed=draft.links.squashed,
            landmarks=draft.dictionary.landmarks,
            basis=draft.dictionary.basis,
            recall=draft.recall / 2,
            live=(np.arange(room) < draft.rank).astype(float),
            readouts=jax.tree.map(lambda *parts: np.array(parts), *draft.readouts),
            pace=np.float32(3 / np.sqrt(rows)),
        )
        return jax.device_put(start)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the offset's parts: the memory's weights, the readouts, first states, the metric."""
        room = len(self.live)
        curved = self.filter.features.metric.shape[1]
        first = len(self.filter.first), room
        return [(len(self.recall), room), self.readouts.mean.shape, first, (curved, curved)]


def _assemble(start: Start, offset: Array) -> tuple[Filter, Array, Array]:
    """The filter, the readouts' weights, and the priors' penalty."""
    old, fit, room = start.filter, start.readouts, len(start.live)
    parts = jnp.split(offset, np.cumsum([np.prod(shape) for shape in start.shapes])[:-1])
    recall, readouts, first, stretch = map(jnp.reshape, parts, start.shapes)
    recall = start.recall @ recall * start.live
    first = start.pace * first * start.live
    stretch = start.pace * stretch
    weights = fit.mean + jnp.einsum("tij,tj->ti", fit.root, readouts)
    transition, gain = jnp.split(recall, [len(start.basis)])
    metric = old.features.metric @ (jnp.eye(len(stretch)) + stretch)
    new = replace(
        old,
        features=TensorFeatures.of(old.features.left, old.features.right, metric, start.landmarks),
        transition=old.transition.at[:, -room:].add(start.basis @ transition),
        gain=old.gain.at[:, -room:].add(gain),
        first=old.first.at[:, -room:].add(first),
    )
    penalty = _STIFFNESS * sum((part**2).sum() for part in (recall, first, stretch))
    return new, start.basis @ weights.T, penalty + (fit.prior * weights**2).sum() / 2


def _misfit(offset: Array, start: Start, lanes: Lanes, share: Array) -> tuple[Array, Array]:
    """The negative log-posterior, with a `share` of the priors'. Beside it, that of the held-out
    rows, and the errors in the observations."""
    filter, readouts, penalty = _assemble(start, offset)
    observed = lanes.observation.shape[-1]
    noise = start.readouts.noise

    def advance(state: Array, row: Lanes) -> tuple[Array, tuple[Array, Array]]:
        state = jnp.where(row.begins, filter.begin(row.observation), state)
        x, features = filter.pair(state, row.action)
        scores = features @ readouts
        expected = state[:, filter.observed] + scores[:, :observed]
        shown = jnp.where(row.sighted, row.following, expected)
        return filter.update(x, features, shown), (row.following - expected, scores[:, observed:])

    _, (errors, score) = jax.lax.scan(advance, filter.begin(lanes.observation[0]), lanes)
    deviance = jnp.where(
        start.squashed > 0,
        jax.nn.softplus(score) - lanes.shares * score,
        (score - lanes.shares) ** 2 / noise[observed:] / 2,
    )
    moves = lanes.move_weight * errors**2 / noise[:observed] / 2
    by_row = moves.sum(axis=-1) + (lanes.outcome_weight * deviance).sum(axis=-1)
    return (by_row * ~lanes.held).sum() + share * penalty, ((by_row * lanes.held).sum(), errors)


assemble = compiled(_assemble)
misfit_and_gradient = compiled(jax.value_and_grad(_misfit, has_aux=True))
