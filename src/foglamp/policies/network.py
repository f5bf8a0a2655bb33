"""Small neural networks on a predictive state and the time left, for NumPy or JAX arrays."""

from itertools import pairwise

import numpy as np

from foglamp.arrays import Array

Layers = tuple[tuple[Array, Array], ...]

_TIME_SCALES = np.array([1.5, 6.0, 30.0], np.float32)
CLOCK = len(_TIME_SCALES)


def clock(left: Array) -> Array:
    """Features of the steps left. They are all 0 if the episode has no end."""
    return left.__array_namespace__().exp((1 - left[..., None]) / _TIME_SCALES)


def network(layers: Layers, state: Array, time: Array) -> Array:
    xp = state.__array_namespace__()
    values = xp.concatenate([state, time], axis=-1)
    for weights, bias in layers[:-1]:
        values = xp.tanh(values.dot(weights) + bias)
    return values.dot(layers[-1][0]) + layers[-1][1]


def new_layers(widths: list[int], rng: np.random.Generator) -> Layers:
    """A network whose outputs start near 0."""
    layers = [(rng.normal(size=(m, n)) / np.sqrt(m), np.zeros(n)) for m, n in pairwise(widths)]
    return (*layers[:-1], (layers[-1][0] / 30, layers[-1][1]))
