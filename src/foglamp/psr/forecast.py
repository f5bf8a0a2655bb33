"""What follows a history under a plan, by simulating the operators."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.kernels.encoding import Categorical
from foglamp.logs.labels import Label
from foglamp.logs.roles import Roles
from foglamp.psr.coding import Coding
from foglamp.psr.identify import Dynamics
from foglamp.psr.operators import Operators
from foglamp.psr.support import FAR, bounded

_PARTICLES = 500


@dataclass(frozen=True)
class Band:
    """For each step of a plan: the mean, and the range that the real value should fall in."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def around(cls, value: Floats, low: Floats, high: Floats) -> "Band":
        return cls(value, np.minimum(low, value), np.maximum(high, value))


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """Entry k is what follows the plan's action k, if the episode lasts until then."""

    observations: dict[str, Band | dict[Label, Floats]]
    """For a column of labels, the chance of each."""
    reward: Band | None
    costs: dict[str, Band]
    survival: Floats
    """The chance that the episode has not terminated."""
    supported: Bools
    """False once the history or the plan has gone far outside the logs. Bands are then infinite."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Ensemble:
    """Fits to the same logs."""

    coding: Coding
    members: tuple[Operators, ...]
    edged: Operators
    """The first, with a leverage that reaches 1 at the edge of the data."""
    free_running: bool

    @classmethod
    def of(cls, fits: Sequence[Dynamics]) -> "Ensemble":
        return cls(
            coding=fits[0].coding,
            members=tuple(each.operators for each in fits),
            edged=bounded(fits[0], near_logger=not fits[0].coding.actions),
            free_running=all(each.free_running for each in fits),
        )


def forecast(
    ensemble: Ensemble,
    familiar: bool,
    seen: Floats,
    taken: Floats,
    plan: Floats,
    roles: Roles,
    level: float,
    rng: np.random.Generator,
) -> Forecast:
    """The arrays are coded, and `familiar` says whether the logs hold values like the history's."""
    members = ensemble.members
    states = [m.filter.run(seen, taken, np.arange(len(seen)))[-1] for m in members]
    runs = [_simulate(m, state, plan, rng) for m, state in zip(members, states, strict=True)]
    steps = [
        [np.concatenate(parts) for parts in zip(*step, strict=True)]
        for step in zip(*runs, strict=True)
    ]
    observations = np.transpose([_summary(step[:3], level) for step in steps], (1, 2, 0))
    if ensemble.free_running:
        # These were fitted without noise, and noise would shift the mean of a curved system.
        paths = [m.forward(state, plan) for m, state in zip(members, states, strict=True)]
        observations[0] = np.mean(paths, axis=0).T
    earned = np.transpose([_summary(step[3:], level) for step in steps], (1, 2, 0))
    supported = familiar & _supported(ensemble.edged, states[0], plan)
    for summary in (observations, earned):
        summary[1, :, ~supported], summary[2, :, ~supported] = -np.inf, np.inf
    outcomes = map(Band.around, *earned)
    return Forecast(
        observations=_decoded(ensemble.coding, observations),
        reward=next(outcomes) if roles.reward else None,
        costs=dict(zip(roles.costs, outcomes, strict=False)),
        survival=np.array([step[2].mean() for step in steps]),
        supported=supported,
    )


def _supported(operators: Operators, state: Floats, plan: Floats) -> Bools:
    leverage = []
    for action in plan:
        leverage.append(operators.leverage(operators.filter.pair(state, action)[1]))
        state = operators.extended(state, action)
    return np.maximum.accumulate(leverage) < FAR


def _simulate(
    operators: Operators, state: Floats, plan: Floats, rng: np.random.Generator
) -> Iterator[tuple[Floats, ...]]:
    """For each step, the particles' mean observations, their draws and their weights; then the
    same for the outcomes. Each particle has its own draw of the fit's errors."""

    def normal(*shape: int) -> Floats:
        """In opposite pairs, so that a linear system's mean is exact."""
        half = rng.normal(size=(_PARTICLES // 2, *shape))
        return np.concatenate([half, -half])

    (observed, groups), filter = operators.groups.shape, operators.filter
    state = np.tile(state, (_PARTICLES, 1))
    alive = np.ones(_PARTICLES)
    errors = normal(operators.doubt.shape[1], observed)
    for action in plan:
        x, features = filter.pair(state, np.tile(action, (_PARTICLES, 1)))
        mean = features @ operators.prediction
        outcomes = operators.links(features)
        error = np.einsum("pd,pdo->po", features @ operators.doubt, errors).clip(-9, 9)
        drawn, _ = operators.observe(
            mean, normal(observed) + error, rng.random((_PARTICLES, groups))
        )
        state = filter.update(x, features, drawn)
        staying = alive * (1 - outcomes[:, -1].clip(0, 1))
        yield mean, drawn, staying, outcomes, operators.links.draw(features, rng), alive
        alive = staying


def _summary(particles: Sequence[Floats], level: float) -> Floats:
    """(mean, low, high) × columns."""
    means, draws, weight = particles
    weight = weight + 1e-300
    tails = [0.5 - level / 2, 0.5 + level / 2]
    ends = [np.quantile(each, tails, weights=weight, method="inverted_cdf") for each in draws.T]
    return np.vstack([weight @ means / weight.sum(), np.reshape(ends, (-1, 2)).T])


def _decoded(coding: Coding, summary: Floats) -> dict[str, Band | dict[Label, Floats]]:
    decoded: dict[str, Band | dict[Label, Floats]] = {}
    for encoding in coding.encodings:
        own = summary[:, coding.places[encoding.name]]
        if isinstance(encoding, Categorical):
            chances = own[0].clip(1e-9) / own[0].clip(1e-9).sum(axis=0)
            decoded[encoding.name] = dict(zip(encoding.labels, chances, strict=False))
        else:
            decoded[encoding.name] = Band.around(*encoding.centre + encoding.scale * own[:, 0])
    return decoded
