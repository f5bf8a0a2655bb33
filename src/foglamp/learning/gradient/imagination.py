"""Episodes imagined in the predictive-state model, and the gradients that they give."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.lax import scan, stop_gradient

from foglamp.arrays import Array
from foglamp.learning.gradient.lookout import Lookout
from foglamp.policies.network import Layers, clock, network
from foglamp.psr.links import window_links
from foglamp.psr.misfit import compiled
from foglamp.psr.operators import Operators

OPTIMISER = optax.scale_by_adam(b2=0.99)
DEVIATION = 0.4
"""Of the Gaussian policy, at full heat and before it is squashed into the bounds."""
TEMPERATURE = 0.03
"""Of the softmax policy, at full heat."""

_TRACE = 0.92
_PULL = 0.3
"""Far from the data all outcomes are the worst, so this much reward shows the way back."""
_LEAK = 0.1
"""A cost that has become certain has no gradient, so this much of its log odds' is added."""
_SATURATED = 1.5
"""A squashed action hardly answers to its mean past this, and is held back from it."""


class World(NamedTuple):
    """The model, and what is asked of it. Outcomes are the reward and then the costs."""

    operators: Operators
    worst: Array
    """Each outcome far from the data."""
    caution: Array
    unit: Array
    """Each outcome's typical size."""
    afterward: Array
    """Each outcome in a step after termination."""
    foresight: Array
    """The discount under which values are learned."""
    lookout: Lookout | None


class Networks(NamedTuple):
    actor: Layers
    """Gives the Gaussian's mean, or the softmax's scores."""
    critic: Layers
    """The terminal value and risks that close a window, for each step that is left."""


class Noise(NamedTuple):
    action: Array
    normal: Array
    uniform: Array


class Moment(NamedTuple):
    state: Array
    left: Array
    alive: Array
    score: Array
    action: Array
    expected: Array
    trust: Array
    outcomes: Array
    """The expected ones, made worse by lack of trust."""
    going_on: Array
    log_chance: Array
    """Of the next observation's labels, through which no gradient passes."""


@jax.custom_vjp
def _tamed(states: Array) -> Array:
    """The same states, but no episode's gradient is more than twice the batch's mean.

    Near an unstable point, one episode's gradient grows until it drowns all the others.
    """
    return states


def _clip(_: None, gradient: Array) -> tuple[Array]:
    size = jnp.linalg.norm(gradient, axis=-1, keepdims=True)
    return (gradient * jnp.minimum(1, 2 * size.mean() / (size + 1e-30)),)


_tamed.defvjp(lambda states: (states, None), _clip)


def _imagine(
    world: World,
    actor: Layers,
    starts: tuple[Array, Array],
    noise: Noise,
    heat: Array,
    labels: bool,
) -> tuple[Moment, Array, Array]:
    """Steps × episodes of moments, from states and their steps left. Then the last of those."""
    operators = world.operators

    def advance(carried: tuple[Array, ...], noise: Noise) -> tuple[tuple[Array, ...], Moment]:
        state, left, alive, last = _tamed(carried[0]), *carried[1:]
        score = network(actor, state, clock(left))
        wish = score + heat * (TEMPERATURE if labels else DEVIATION) * noise.action
        action = _permitted(world, state, last, wish, labels)
        x, features = operators.filter.pair(state, action)
        expected, ending = jnp.split(operators.links(features), [len(world.worst)], axis=-1)
        trust = operators.trust(features, world.caution)
        ending = ending.clip(0, 1)
        outcomes = world.worst + trust[:, None] * (expected - world.worst)
        outcomes = outcomes.at[:, 0].add(_PULL * world.unit[0] * jnp.log(trust + 1e-12))
        depth = _LEAK * operators.links.depth(features)[:, 1:-1]
        outcomes = outcomes.at[:, 1:].add(depth - stop_gradient(depth))
        outcomes += ending * _steps(world, left[:, None] - 1) * world.afterward
        going_on = (1 - ending[:, 0]) * (left > 1)
        seen, log_chance = operators.observe(features @ operators.prediction, *noise[1:])
        after = (
            operators.filter.update(x, features, seen),
            jnp.maximum(left - 1, 1),
            alive * going_on,
            stop_gradient(action) if world.lookout else None,
        )
        return after, Moment(
            state, left, alive, score, action, expected, trust, outcomes, going_on, log_chance
        )

    none = (
        jnp.full(noise.action.shape[1:], 0.0 if labels else jnp.nan, noise.action.dtype)
        if world.lookout
        else None
    )
    (state, left, *_), moments = scan(advance, (*starts, jnp.ones(len(starts[0])), none), noise)
    return moments, state, left


def _permitted(world: World, state: Array, last: Array, wish: Array, labels: bool) -> Array:
    """The action for some scores, within any hard limits."""
    if lookout := world.lookout:
        active = lookout.active(state[:, world.operators.filter.observed])
        room = (lookout.fence.labels if labels else lookout.fence.amounts)(active, last)[0]
    if labels:
        wish = jnp.where(room, wish, -jnp.inf) if lookout else wish
        return jax.nn.one_hot(jnp.argmax(wish, axis=-1), wish.shape[-1])
    action = jnp.tanh(wish)
    # A wish that a limit holds back still learns which way is better.
    return action + stop_gradient(action.clip(*room) - action) if lookout else action


def _steps(world: World, left: Array) -> Array:
    """The steps left, discounted."""
    return (1 - world.foresight**left) / (1 - world.foresight)


def _loss(
    networks: Networks,
    world: World,
    starts: tuple[Array, Array],
    noise: Noise,
    price: Array,
    heat: Array,
    labels: bool,
) -> Array:
    """The critic's temporal-difference loss, minus the actor's Lagrangian."""
    moments, state, left = _imagine(world, networks.actor, starts, noise, heat, labels)
    states = jnp.append(moments.state, state[None], 0)
    lefts = jnp.append(moments.left, left[None], 0)
    time, steps = clock(lefts), _steps(world, lefts)[..., None]
    values = network(stop_gradient(networks.critic), states, time) * steps
    going_on = world.foresight * moments.going_on
    returns = window_links(moments.outcomes / world.unit, going_on, values[1:], _TRACE)
    learned = network(networks.critic, stop_gradient(states), time) * steps
    misfit = optax.huber_loss(learned[:-1], stop_gradient(returns), delta=3.0).sum(axis=-1)
    advantage = stop_gradient((returns - values[:-1]) @ price)
    if labels:
        # Scores that fit the advantages are the natural gradient's step. Unlike the plain
        # gradient's, they cannot get stuck at certainty when the multipliers change.
        chance = stop_gradient(jax.nn.softmax(moments.score / (heat * TEMPERATURE)))
        level = (moments.score * chance).sum(axis=-1)
        gain = (
            -(((moments.score * moments.action).sum(axis=-1) - level - advantage) ** 2)
            - 0.1 * level**2
        )
        misfit = misfit.at[0].set(0)  # The first action was drawn evenly.
    else:
        saturation = (jax.nn.relu(jnp.abs(moments.score) - _SATURATED) ** 2).sum(axis=-1)
        gain = returns @ price + moments.log_chance * advantage - 0.3 * saturation
    return (stop_gradient(moments.alive) * (misfit - gain)).mean()


@partial(compiled, static_argnames="labels")
def ascend(
    networks: Networks,
    momentum: Any,
    world: World,
    starts: tuple[Array, Array],
    noise: Noise,
    price: Array,
    heat: Array,
    rate: Array,
    *,
    labels: bool,
) -> tuple[Networks, Any]:
    """One step of ascent on the outcomes at their `price`, over a window from each start."""
    gradients = jax.grad(_loss)(networks, world, starts, noise, price, heat, labels)
    flat, unflatten = ravel_pytree(networks)
    parts = [ravel_pytree(part)[0] for part in gradients]
    clipped = jnp.concatenate([part / jnp.maximum(jnp.linalg.norm(part), 1) for part in parts])
    change, momentum = OPTIMISER.update(jnp.nan_to_num(clipped), momentum)
    return unflatten(flat - heat * rate * change), momentum


@partial(compiled, static_argnames="labels")
def rehearse(
    actor: Layers,
    world: World,
    starts: tuple[Array, Array],
    noise: Noise,
    heat: Array,
    *,
    labels: bool,
) -> Moment:
    """Whole episodes. With no heat, the policy is deterministic."""
    return _imagine(world, actor, starts, noise, heat, labels)[0]
