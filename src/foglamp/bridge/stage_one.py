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

from foglamp.arrays import Bools, Floats, Ints, gather
from foglamp.bridge.instruments import RowFeatures, episode_chunks
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import indicators, join, product
from foglamp.kernels.moments import Moments
from foglamp.kernels.ridge import evidence_penalties, ridge, whitener
from foglamp.logs.episodes import Logs

FOLDS = 5
_MOST_DIRECTIONS = 12
_FEW_INSTRUMENTS = 10
_SIGNIFICANT = 4.0
"""For a cross-validated t statistic, whose deviation is about √2 when there is nothing to find."""
_SMOOTH_ENOUGH = 0.6
_SMOOTHING = 10.0
_FAINTEST_FEATURE = 1e-3
"""A feature counts toward a direction once it varies by this many rows' worth, and this much."""


@dataclass(frozen=True, kw_only=True)
class StageOne:
    state: Floats
    """Proxy features × directions in which the hidden state shows, each of variance 1."""
    noise: Floats
    """Proxy features × the remaining directions."""
    predictors: Floats
    """Folds × (controls, then ψ) × instruments."""
    witnesses: Floats
    """Folds × (controls, then ψ) × actions × outcomes."""
    correlation: Floats
    """Of each state direction with its prediction from the instruments and the action."""
    unresolved: float
    """From 0 to 1: how likely the state is to be continuous, with more to it than was kept."""
    strength: Floats
    """The squared t statistic of each state direction on its instrument."""

    def predict(self, known: Floats, fold: Ints, action: Ints) -> tuple[Floats, Floats]:
        """Each row's instruments and its outcomes' predictions, from the other folds' fits."""
        instruments, witnesses = (
            fits.reshape(-1, known.shape[1]) @ known.T
            for fits in (self.predictors.transpose(2, 0, 1), self.witnesses.transpose(3, 0, 2, 1))
        )
        actions, outcomes = self.witnesses.shape[2:]
        instruments = instruments.reshape(-1, FOLDS, len(known))
        witnesses = witnesses.reshape(outcomes, -1, len(known))
        own = fold.astype(int)[None]
        return gather(instruments, own)[:, 0].T, gather(witnesses, own * actions + action)[:, 0].T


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


def fit_stage_one(logs: Logs, features: RowFeatures, fold: Ints, *, select: bool) -> StageOne:
    """Without `select`, every direction counts as state, and a narrow ψ is used as it stands."""
    folds = fold_moments(logs, features, fold)
    controls, block = features.widths(logs)
    actions, width = len(logs.actions), features.proxies.width
    proxies, outcomes = np.hsplit(np.eye(width + actions * logs.outcomes.shape[1]), [width])
    with_action = _Folds.partial(folds, controls, np.append(np.zeros(actions, int), block + 1))
    state, correlation, omitted = _state_directions(with_action, proxies, select=select)

    within_action = _Folds.partial(folds, controls + actions, block)
    predictors: Floats = np.zeros((FOLDS, controls + len(block), state.shape[1]))
    witnesses: Floats = np.zeros((FOLDS, controls + len(block), outcomes.shape[1]))
    strength = np.zeros(state.shape[1])
    if len(block):
        witnesses = within_action.predictors(within_action.cross_fit(outcomes), controls)
        for j in range(state.shape[1]):
            fits = within_action.cross_fit(state[:, [j]])
            t, spread = _held_out_t(within_action, fits, [state[:, [j]]] * FOLDS)
            strength[j] = max(t[0], 0) ** 2
            predictors[..., [j]] = within_action.predictors(fits, controls) / spread
    if not select and features.instruments.width <= _FEW_INSTRUMENTS and logs.horizon == 1:
        predictors = _as_they_stand(controls, len(block))

    state = state[:width]
    covariance = with_action.parts(with_action.total, proxies)[2]
    return StageOne(
        state=state,
        noise=np.linalg.qr(covariance @ state, mode="complete")[0][:, state.shape[1] :],
        predictors=predictors,
        witnesses=witnesses.reshape(*witnesses.shape[:2], actions, -1),
        correlation=correlation,
        unresolved=_unresolved(correlation, omitted) * select,
        strength=strength,
    )


def plain_stage_one(logs: Logs, features: RowFeatures) -> StageOne:
    """The paper's own: all of φ on all of ψ, which stage 2 then does for each action."""
    count, block = features.widths(logs)
    width = features.proxies.width
    known = len(block)
    return StageOne(
        state=np.eye(width),
        noise=np.zeros((width, 0)),
        predictors=_as_they_stand(count, known),
        witnesses=np.zeros((FOLDS, count + known, len(logs.actions), logs.outcomes.shape[1])),
        correlation=np.ones(width),
        unresolved=0.0,
        strength=np.zeros(width),
    )


def _as_they_stand(controls: int, known: int) -> Floats:
    return np.tile(np.eye(controls + known, known, -controls), (FOLDS, 1, 1))


def fold_moments(logs: Logs, features: RowFeatures, fold: Ints) -> list[Moments]:
    """Each fold's moments of (controls, action, ψ, targets). This is the fit's inner loop."""
    outcomes = standardise(logs.outcomes)

    def of_chunk(own: Logs, results: Floats, rows: slice) -> Moments:
        controls, proxies, blocks = features(own, rows, logs.horizon)
        action = indicators(own.action[rows], len(own.actions))
        joined = join(controls, action, *blocks, proxies, product(action, results[rows]))
        return Moments.of(joined, own.weight[rows])

    def of_fold(inside: Bools) -> Moments:
        if not inside.any():
            return of_chunk(logs, outcomes, slice(0))
        own, results = logs.select(inside), outcomes[inside[logs.episode]]
        return reduce(add, (of_chunk(own, results, rows) for rows in episode_chunks(own)))

    return [of_fold(fold == each) for each in range(FOLDS)]


def _state_directions(
    folds: _Folds, proxies: Floats, *, select: bool
) -> tuple[Floats, Floats, float]:
    """The canonical directions that hold up on held-out episodes, and their correlations. Then
    about the most that any other's could be."""
    total, width = folds.total, proxies.shape[1]
    squares = folds.parts(total, proxies)[2]
    if not width or squares.trace() < 1e-6:
        return proxies[:, :0], np.zeros(0), 0.0
    floor = _SMOOTHING + _FAINTEST_FEATURE * total.weight
    targets = proxies @ whitener(squares + floor * np.eye(width)) * np.sqrt(total.weight)
    fits = folds.cross_fit(targets)
    explained = [
        fit.T @ folds.parts(total - fold, targets)[1]
        for fit, fold in zip(fits, folds.folds, strict=True)
    ]

    def leading(matrix: Floats) -> Floats:
        return np.linalg.eigh(matrix)[1][:, ::-1][:, :_MOST_DIRECTIONS]

    turns = [leading(matrix) for matrix in explained]
    t, _ = _held_out_t(folds, list(map(np.matmul, fits, turns)), [targets @ v for v in turns])
    state = targets @ leading(np.mean(explained, axis=0))
    # Near 1 for a smooth direction, and near 0 for a spike that rests on a few extreme rows.
    smoothness = folds.parts(total, state)[2].diagonal() / total.weight
    kept = smoothness > 0.01
    if select:
        kept = np.logical_and.accumulate(t > _SIGNIFICANT) & (smoothness > _SMOOTH_ENOUGH)
    # Cholesky keeps the order, and makes the directions uncorrelated.
    root = np.linalg.cholesky(
        folds.parts(total, state[:, kept])[2] / total.weight + 1e-9 * np.eye(kept.sum())
    )
    correlation = np.maximum(t[kept], 1)
    omitted = t[~kept].max(initial=0) + 1
    scale = np.sqrt(total.weight)
    return np.linalg.solve(root, state[:, kept].T).T, correlation / scale, float(omitted / scale)


def _unresolved(correlation: Floats, omitted: float) -> float:
    """A continuous state's correlations fall geometrically, and a discrete one's stop. So there is
    no doubt once the next in that series would have been seen, and was not."""
    expected = correlation.min(initial=1) * correlation.max(initial=0)
    return float(np.clip(2 * omitted / expected - 1, 0, 1)) if expected else 0.0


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
