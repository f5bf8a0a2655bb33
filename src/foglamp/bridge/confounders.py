"""The covariates' features, which must follow whatever shape the logger's choices had.

A value is biased by the product of two misses: of the outcome's shape, and of the logger's. A
smooth kernel alone can miss both in the same place, so features are added where the data ask.
"""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.kernels.boxes import Boxes, find_boxes
from foglamp.kernels.encoding import encode, standardise
from foglamp.kernels.features import Features, Kernel, Ramps, fit_features, indicators, join
from foglamp.kernels.ridge import regress
from foglamp.logs.episodes import Logs

_SAMPLE_ROWS = 60_000
_MOST_BOXES = 96
_ROWS_PER_BOX = 30
_ON_OUTCOME = 5.5
_ON_ACTION = 4.0
"""The t statistic that a box must reach. One that only seems to predict the action does little
harm, but one that only seems to predict an outcome would lure the search for a policy."""
_KNOTS = (0.05, 0.2, 0.5, 0.8, 0.95)
_MOST_CELLS = 256
_ROWS_PER_CELL = 20
_MOST_ACTIONS = 6
"""The commonest. The others' intervals are wide in any case."""


def fit_covariates(
    logs: Logs, kernel: Kernel, landmarks: int, rng: np.random.Generator
) -> Features:
    names = logs.roles.covariates
    if kernel == "linear" or not names:
        return fit_features(logs.columns, names, kernel=kernel, landmarks=0, rng=rng)
    rows = np.sort(rng.permutation(len(logs))[:_SAMPLE_ROWS])
    sample = {name: logs.columns[name][rows] for name in names}
    # Covariates that fall in few cells get a landmark in each, and then miss no shape at all.
    cells = len(np.unique(sum(np.sin(rng.normal() * (c.data + 1)) for c in sample.values())))
    if cells <= min(_MOST_CELLS, len(logs) / _ROWS_PER_CELL):
        landmarks = max(landmarks, cells + 1)
    features = fit_features(logs.columns, names, kernel=kernel, landmarks=landmarks, rng=rng)

    taken = indicators(logs.action[rows], len(logs.actions))
    taken = taken[:, np.argsort(-taken.sum(axis=0), kind="stable")[:_MOST_ACTIONS]]
    points = encode(features.encodings, sample, len(rows))
    features = replace(features, ramps=_along_propensities(points, taken))
    smooth = join(np.ones((len(rows), 1)), features(sample, len(rows)))
    outcomes = standardise(np.c_[logs.outcomes[rows], logs.terminated[rows]])
    most = min(len(logs) // len(logs.actions) // _ROWS_PER_BOX, _MOST_BOXES)
    boxes = _doubly_selected(points, smooth, taken, outcomes[:, outcomes.any(axis=0)], most)
    return replace(features, boxes=boxes or None)


def _along_propensities(points: Floats, taken: Floats) -> Ramps | None:
    """A spline along each direction in which an action gets more likely, so that the weights can
    bend as one over its chance does."""
    centred = points - points.mean(axis=0)
    shares = standardise(taken[:, : 1 if taken.shape[1] == 2 else None])
    slopes = regress(centred, shares, 1.0)
    width = points.shape[1]
    real = ((centred @ slopes) ** 2).sum(axis=0) > width + _ON_ACTION * np.sqrt(2 * width) + 10
    if not real.any():
        return None
    directions = slopes[:, real] / (centred @ slopes[:, real]).std(axis=0)
    return Ramps(directions=directions, knots=np.quantile(points @ directions, _KNOTS, axis=0).T)


def _doubly_selected(
    points: Floats, smooth: Floats, taken: Floats, outcomes: Floats, most: int
) -> Boxes:
    """The boxes that predict either the action or, under some action, an outcome."""

    def residuals(known: Floats) -> Floats:
        def left(targets: Floats, among: Floats, needed: float) -> Floats:
            own = known[among > 0]
            fit = regress(own, targets[among > 0], 0.1)
            rest = (targets - known @ fit) * among[:, None]
            # The floor keeps a target that is fitted all but exactly from asking for more boxes.
            return rest / np.maximum(rest.std(axis=0), 0.01) / needed

        of_outcomes = (left(outcomes, each, _ON_OUTCOME) for each in taken.T)
        return join(left(taken, np.ones(len(known)), _ON_ACTION), *of_outcomes).T

    return find_boxes(points, smooth, residuals, most)
