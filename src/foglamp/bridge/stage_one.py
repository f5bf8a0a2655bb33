"""Stage 1 (Hong, Qi and Xu, Eq. 10): predict the proxies' features from the instruments.

Most directions in the proxies' features are noise that nothing predicts. Those that the
instruments, the past or the action do predict are where the hidden state shows. Only they need
instruments, and each gets one: its prediction from the other folds' episodes. Few instruments,
none of which has seen its own row, keep the fit from sliding toward the confounded one.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.instruments import RowFeatures, episode_chunks
from foglamp.kernels.features import product
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import evidence_penalties, ridge, whitener
from foglamp.logs.episodes import Logs

FOLDS = 5
_MOST_DIRECTIONS = 12
_SIGNIFICANT = 4.0
"""For a cross-validated t statistic, whose deviation is about √2 when there is nothing to find."""
_SMOOTHING = 10.0
"""A feature must vary by about this many rows' worth to count toward a direction."""


@dataclass(frozen=True, kw_only=True)
class StageOne:
    state: Floats
    """Proxy features × directions in which the hidden state shows, each of variance 1."""
    noise: Floats
    """Proxy features × the remaining directions."""
    predictors: Floats
    """Folds × (controls, then ψ) × instruments."""
    witnesses: Floats
    """The same for (action, outcome) pairs: each outcome's prediction, under each action."""
    correlation: Floats
    """Of each state direction with its prediction from the instruments and the action."""
    strength: Floats
    """The squared t statistic of each state direction on its instrument."""


@dataclass(frozen=True)
class _Folds:
    """Moments of (predictors, targets) in each fold, after the controls are regressed out."""

    folds: list[Moments]
    block: Ints
    removed: Floats
    """Controls × predictors: the regression that was subtracted."""

    @classmethod
    def partial(cls, folds: list[Moments], controls: int, block: Ints) -> "_Folds":
        gram = reduce(add, folds).gram
        fit = ridge(gram[:controls, :controls], gram[:controls, controls:], _light(controls))
        residual = np.vstack([-fit, np.eye(fit.shape[1])])
        moments = [Moments(residual.T @ fold.gram @ residual, fold.weight) for fold in folds]
        return cls(moments, block, fit[:, : len(block)])

    @property
    def total(self) -> Moments:
        return reduce(add, self.folds)

    def parts(self, moments: Moments, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """ΨᵀΨ, ΨᵀY and YᵀY, where Y is the targets' combinations in `targets`."""
        k, gram = len(self.block), moments.gram
        return gram[:k, :k], gram[:k, k:] @ targets, targets.T @ gram[k:, k:] @ targets

    def predictors(self, fits: list[Floats], controls: int) -> Floats:
        """The fits as coefficients on the first `controls` and on ψ itself."""
        return np.array([np.vstack([-self.removed[:controls] @ fit, fit]) for fit in fits])

    def cross_fit(self, targets: Floats) -> list[Floats]:
        """For each fold, the ridge coefficients from the other folds."""
        total = self.total
        gram, cross, squares = self.parts(total, targets)
        penalty = evidence_penalties(gram, cross, squares.trace(), total.weight, self.block)
        return [ridge(*self.parts(total - fold, targets)[:2], penalty) for fold in self.folds]


def fit_stage_one(logs: Logs, features: RowFeatures, fold: Ints, *, regularize: bool) -> StageOne:
    folds, controls, block = _accumulate(logs, features, fold)
    actions, width = len(logs.actions), features.proxies.width
    pairs = actions * logs.outcomes.shape[1]
    witnesses = np.zeros((FOLDS, controls + len(block), pairs))
    proxies, outcomes = np.hsplit(np.eye(width + pairs), [width])
    if not regularize:
        every = np.eye(controls + len(block))[:, controls:]
        return StageOne(
            state=np.eye(width),
            noise=np.zeros((width, 0)),
            predictors=np.broadcast_to(every, (FOLDS, *every.shape)),
            witnesses=witnesses,
            correlation=np.ones(width),
            strength=np.zeros(width),
        )
    with_action = _Folds.partial(folds, controls, np.append(np.zeros(actions, int), block + 1))
    state, correlation = _state_directions(with_action, proxies)

    within_action = _Folds.partial(folds, controls + actions, block)
    predictors = np.zeros((FOLDS, controls + len(block), state.shape[1]))
    strength = np.zeros(state.shape[1])
    for j in range(state.shape[1] if len(block) else 0):
        fits = within_action.cross_fit(state[:, [j]])
        t, spread = _held_out_t(within_action, fits, [state[:, [j]]] * FOLDS)
        strength[j] = max(t[0], 0) ** 2
        predictors[..., [j]] = within_action.predictors(fits, controls) / spread
    if width and len(block):
        witnesses = within_action.predictors(within_action.cross_fit(outcomes), controls)

    state, covariance = state[:width], with_action.parts(with_action.total, proxies)[2]
    noise = np.linalg.qr(covariance @ state, mode="complete")[0][:, state.shape[1] :]
    return StageOne(
        state=state,
        noise=noise,
        predictors=predictors,
        witnesses=witnesses,
        correlation=correlation,
        strength=strength,
    )


def _accumulate(logs: Logs, features: RowFeatures, fold: Ints) -> tuple[list[Moments], int, Ints]:
    """Each fold's moments of (controls, action, ψ, targets); the controls' width; ψ's blocks."""
    sums: list[Moments] = []
    centre = logs.outcomes.mean(axis=0)
    scale = np.where(np.ptp(logs.outcomes, axis=0) > 0, logs.outcomes.std(axis=0), np.inf)
    for rows in episode_chunks(logs):
        controls, proxies, blocks = features(logs, rows)
        action = np.eye(len(logs.actions))[logs.action[rows]]
        outcomes = product(action, (logs.outcomes[rows] - centre) / scale)
        joined, weight = (
            np.hstack([controls, action, *blocks, proxies, outcomes]),
            logs.weight[rows],
        )
        inside = fold[logs.episode[rows]] == np.arange(FOLDS)[:, None]
        new = [Moments.of(joined[members], weight[members]) for members in inside]
        sums = list(map(add, sums, new)) if sums else new
    widths = [block.shape[1] for block in blocks]
    return sums, controls.shape[1], np.repeat(np.arange(len(blocks)), widths)


def _state_directions(folds: _Folds, proxies: Floats) -> tuple[Floats, Floats]:
    """The canonical directions that hold up on held-out episodes, and their correlations."""
    total, width = folds.total, proxies.shape[1]
    squares = folds.parts(total, proxies)[2]
    if not width or squares.trace() < 1e-6:
        return proxies[:, :0], np.zeros(0)
    targets = (
        proxies
        @ whitener(squares + (_SMOOTHING + 1e-3 * total.weight) * np.eye(width))
        * np.sqrt(total.weight)
    )
    fits = folds.cross_fit(targets)
    explained = [
        fit.T @ folds.parts(total - fold, targets)[1]
        for fit, fold in zip(fits, folds.folds, strict=True)
    ]

    def leading(matrix: Floats) -> Floats:
        return np.linalg.eigh(matrix)[1][:, ::-1][:, :_MOST_DIRECTIONS]

    turns = [leading(matrix) for matrix in explained]
    t, _ = _held_out_t(folds, list(map(np.matmul, fits, turns)), [targets @ v for v in turns])
    rank = int(np.cumprod(t > _SIGNIFICANT).sum())
    state = targets @ leading(np.mean(explained, axis=0))[:, :rank]
    # Cholesky keeps the order, and makes the directions uncorrelated.
    root = np.linalg.cholesky(folds.parts(total, state)[2] / total.weight)
    return np.linalg.solve(root, state.T).T, t[:rank] / np.sqrt(total.weight)


def _held_out_t(folds: _Folds, fits: list[Floats], targets: list[Floats]) -> tuple[Floats, Floats]:
    """√n × each target's correlation with its out-of-fold prediction; the prediction's spread."""
    agreement = predicted = actual = 1e-30 * np.ones(fits[0].shape[1])
    for fold, fit, target in zip(folds.folds, fits, targets, strict=True):
        gram, cross, squares = folds.parts(fold, target)
        agreement = agreement + (fit * cross).sum(axis=0)
        predicted = predicted + (fit * (gram @ fit)).sum(axis=0)
        actual = actual + squares.diagonal()
    spread = np.sqrt(np.maximum(predicted, 1e-30) / folds.total.weight)
    return agreement / (spread * np.sqrt(np.maximum(actual, 1e-6))), spread


def _light(controls: int) -> Floats:
    return np.append(1e-6, np.full(controls - 1, 0.1))
