"""Weights that make up for episodes that were cut short.

A terminated row shows what came next: nothing. A row that was cut short does not. Keeping the
first kind and dropping the second would overstate termination, so rows whose next step was seen
stand in for those whose next step was not.
"""

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import indicators
from foglamp.kernels.moments import Moments
from foglamp.kernels.regression import sigmoid
from foglamp.kernels.ridge import ridge
from foglamp.logs.episodes import Logs

_SAMPLE_ROWS = 50_000
_LARGEST_WEIGHT = 20


def follow_up_weights(logs: Logs, known: Floats, position: Ints) -> Floats:
    """1 for a terminated row, 0 for one cut short, else 1 / the chance that its next was seen.

    Each step's weights are then scaled by its rate of follow-up, so that a few rows never stand
    for a crowd, and the study's final step is left out altogether. `known[position]` holds
    each row's features.
    """
    rows = np.flatnonzero(~logs.terminated)
    seen = logs.has_next[rows]
    step = logs.step[rows]
    weight = logs.weight[rows]
    at_risk = np.bincount(step, weight, logs.horizon)
    followed = np.bincount(step, weight * seen, logs.horizon)
    rate = np.divide(followed, at_risk, out=np.ones(logs.horizon), where=at_risk > 0)
    rate[-1] = 0
    weights = rate[logs.step]
    rows = rows[(rate[step] > 0) & (rate[step] < 1)]
    if len(rows):
        chance = _chance_seen(logs, known, position, rows, weights[rows])
        weights[rows] *= logs.has_next[rows] / chance
    return weights


def _chance_seen(logs: Logs, known: Floats, position: Ints, rows: Ints, rate: Floats) -> Floats:
    """Logistic regression on all that is known of a row, around its step's own rate."""
    seen, weight = logs.has_next[rows], logs.weight[rows]
    offset = np.log(rate / (1 - rate))
    done = np.c_[
        indicators(logs.action[rows], len(logs.actions))
        if logs.actions
        else known[: len(rows), :0],
        standardise(logs.outcomes)[rows],
    ]

    sample = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_ROWS)).astype(int)
    features = np.hstack([known[position[rows[sample]]], done[sample]])
    coefficients = np.zeros(features.shape[1])
    for _ in range(8):
        chance = sigmoid(offset[sample] + features @ coefficients)
        curvature = Moments.of(features, weight[sample] * chance * (1 - chance)).gram
        slope = features.T @ (weight[sample] * (seen[sample] - chance)) - 4 * coefficients
        coefficients += ridge(curvature, slope, 4.0)
    on_known, on_done = np.split(coefficients, [known.shape[1]])
    chance = sigmoid(offset + (known @ on_known)[position[rows]] + done @ on_done)
    return np.maximum(chance, rate / _LARGEST_WEIGHT)
