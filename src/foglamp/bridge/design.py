"""The design matrix: each row's φ(W), and the few instruments that stage 1 made for it."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.instruments import RowFeatures, episode_chunks, fit_row_features
from foglamp.bridge.stage_one import FOLDS, StageOne, fit_stage_one, plain_stage_one
from foglamp.kernels.features import Features, Kernel, join, product
from foglamp.kernels.ridge import whitener
from foglamp.logs.episodes import Logs

_SAMPLE_ROWS = 120_000
"""Stage 1 learns from no more. Any function of X is a valid instrument, so this costs no bias."""
_STRENGTH_PER_PRODUCT = 200
"""Each product needs a first stage of its own, so it takes strong instruments to afford one."""
_STRENGTH_TO_SQUARE = 100
_MOST_TRUST = 10.0
_MOST_MODIFIERS = 8
_MOST_PAIRS = 24
_MOST_SQUARED = 3


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The design's columns, in order: controls, noise, state, products, instruments.

    The controls are a constant and the covariates' features. Noise and state are directions in
    the proxies' features. Products of covariates and state let the state's effect vary.
    """

    controls: int
    linear: int
    """How many of the controls, after the constant, are linear terms or boxes."""
    noise: int
    rank: int
    products: int
    instruments: int
    penalty: Floats
    """The ridge on each of the controls and noise."""
    regularized: bool
    correlation: Floats
    """How clearly the hidden state shows in each column of state and products."""
    unresolved: float
    """From 0 to 1: how likely the state is to be continuous, with more to it than these show."""
    strength: float
    """The squared t statistic of the best first stage."""
    trust: float
    """Rows' worth of trust in least squares, on the coefficients of state and products."""

    @property
    def exogenous(self) -> int:
        """The number of columns that are their own instruments."""
        return self.controls + self.noise

    @property
    def state(self) -> slice:
        return slice(self.exogenous, self.exogenous + self.rank)

    @property
    def observed(self) -> int:
        """The width of φ(W)."""
        return self.exogenous + self.rank + self.products

    @property
    def width(self) -> int:
        return self.observed + self.instruments


@dataclass(frozen=True, kw_only=True)
class Design:
    """Rows are sorted by action and then by step, so that any bridge's rows are one run."""

    matrix: Floats
    layout: Layout
    covariates: Features
    witness: Floats
    """Each outcome's prediction from X. No bridge uses it, so it can test them."""
    order: Ints
    """Where each row of the design is in the logs."""
    position: Ints
    """Where each row of the logs is in the design."""
    edges: Ints
    """Where the rows of each action and step start, and then where the last end."""

    @property
    def observed(self) -> Floats:
        """φ(W) of each row."""
        return self.matrix[:, : self.layout.observed]


@dataclass(frozen=True, kw_only=True, eq=False)
class Recipe:
    """All that stage 1 chose and fitted. It holds no rows."""

    features: RowFeatures
    stage: StageOne
    layout: Layout
    fold: Ints
    """Each episode's. Other logs than those it was fitted on may take any."""
    centre: Floats
    modifiers: Floats
    """The leading directions of the controls, about their `centre`."""
    paired: Ints
    """Which products of those with the state are used."""
    squared: Ints
    """2 × the pairs of instruments whose products are used."""


def fit_recipe(logs: Logs, *, kernel: Kernel, regularize: bool, rng: np.random.Generator) -> Recipe:
    features = fit_row_features(logs, kernel, rng)
    shuffled = rng.permutation(logs.episodes)
    fold = shuffled % FOLDS
    sampled = shuffled <= logs.episodes * _SAMPLE_ROWS / len(logs)
    sampled[logs.longest_episode] = True
    sample = logs if sampled.all() else logs.select(sampled)
    curved = kernel != "linear"
    if regularize:
        stage = fit_stage_one(sample, features, fold[sampled], select=curved)
    else:
        stage = plain_stage_one(logs, features)

    strength = curved * stage.strength * len(logs) / len(sample) / len(logs.actions)
    centre, modifiers = _leading_covariates(logs, features, rng)
    affordable = np.arange(modifiers.shape[1])[:, None] < strength // _STRENGTH_PER_PRODUCT
    paired = np.flatnonzero(affordable)[:_MOST_PAIRS]
    # Given the action, the state's law is a curved function of its prediction from X.
    strong = np.flatnonzero(strength > _STRENGTH_TO_SQUARE)[:_MOST_SQUARED]
    squared = strong[np.array(np.triu_indices(len(strong)))]
    # Least squares is far off when the proxies are faint, so it earns trust as they get clearer.
    trust = np.clip(100 * stage.correlation.max(initial=0) ** 2, 1, _MOST_TRUST if curved else 1)
    layout = Layout(
        controls=1 + features.covariates.width,
        linear=features.covariates.sharp_width,
        noise=stage.noise.shape[1],
        rank=stage.state.shape[1],
        products=len(paired),
        instruments=stage.predictors.shape[2] + len(paired) + squared.shape[1],
        penalty=_penalty(features, stage.noise.shape[1]) * regularize,
        regularized=regularize,
        correlation=np.r_[stage.correlation, np.tile(stage.correlation, _MOST_MODIFIERS)[paired]],
        unresolved=stage.unresolved,
        strength=float(stage.strength.max(initial=0)),
        trust=float(trust * regularize),
    )
    return Recipe(
        features=features,
        stage=stage,
        layout=layout,
        fold=fold.astype(np.int8),
        centre=centre,
        modifiers=modifiers,
        paired=paired,
        squared=squared,
    )


def build_design(recipe: Recipe, logs: Logs) -> Design:
    key = logs.action.astype(int) * logs.horizon + logs.step
    order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(logs))

    features, stage, layout, paired = recipe.features, recipe.stage, recipe.layout, recipe.paired
    fold = np.resize(recipe.fold, logs.episodes)
    left, right = recipe.squared
    design = np.empty((len(logs), layout.width), order="F")
    witness = np.empty(logs.outcomes.shape, order="F")
    directions = np.hstack([stage.noise, stage.state])
    for rows in episode_chunks(logs):
        controls, proxies, blocks = features(logs, rows, logs.horizon)
        instruments, witness[position[rows]] = stage.predict(
            join(controls, *blocks), fold[logs.episode[rows]], logs.action[rows]
        )
        turned = (directions.T @ proxies.T).T
        leading = np.tanh((controls - recipe.centre) @ recipe.modifiers)
        design[position[rows]] = join(
            controls,
            turned,
            product(leading, turned[:, layout.noise :])[:, paired],
            instruments,
            product(leading, instruments)[:, paired],
            instruments[:, left] * instruments[:, right],
        )
    return Design(
        matrix=design,
        layout=layout,
        covariates=features.covariates,
        witness=witness,
        order=order,
        position=position,
        edges=np.append(0, np.bincount(key, minlength=len(logs.actions) * logs.horizon).cumsum()),
    )


def _leading_covariates(
    logs: Logs, features: RowFeatures, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The controls' mean, and their first principal directions."""
    rows = rng.permutation(len(logs))[:5000]
    columns = {name: logs.columns[name][rows] for name in logs.roles.covariates}
    controls = join(np.ones((len(rows), 1)), features.covariates(columns, len(rows)))
    centred = controls - controls.mean(axis=0)
    directions = whitener(centred.T @ centred / len(rows), floor=1e-3)
    return controls.mean(axis=0), directions[:, :_MOST_MODIFIERS]


def _penalty(features: RowFeatures, noise: int) -> Floats:
    linear, width = features.covariates.sharp_width, features.covariates.width
    return np.repeat([1e-6, 0.1, 0.1, 0.5], [1, linear, width - linear, noise])
