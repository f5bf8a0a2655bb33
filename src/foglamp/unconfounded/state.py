"""The state that an estimate adjusts for: the present, and what the past adds to it.

A policy's memory may leave out a faint, slow effect, but an estimate's may not: over many steps it
adds up to a bias. So this one looks at fading averages of the past, outcomes included.
"""

from dataclasses import replace

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import fit_gaussian, indicators, join, lagged, product
from foglamp.kernels.ridge import (
    evidence_penalties,
    principal,
    residuals_of,
    ridge,
    whitener,
)
from foglamp.logs.episodes import Column, Logs
from foglamp.psr.coding import Record, fit_coding
from foglamp.psr.identify import MOST_ROWS

_RATES = (0.0, 0.5, 0.85)
_MOST_COLUMNS = 8
_LANDMARKS = 40
_HABIT = 0.7
_MOST_DIRECTIONS = 2
_ROUNDING = 1e-5
"""Less than this is left of a target that the present determines, and it is mere rounding."""
_EVIDENT = 20.0
"""A direction of memory must take this much off some prediction's χ², beyond its own freedom."""


def recalled(logs: Logs, rng: np.random.Generator) -> Floats:
    """Rows × the directions of the past that evidently predict more than the present does."""
    if logs.horizon == 1:
        return np.zeros((len(logs), 0))
    record = Record.of(logs, fit_coding(logs, logs.roles.observations))
    seen, done, results = map(_leading, (record.observation, record.action, record.outcomes))
    signals = [done, seen, results, product(done[:, :3], join(results, seen[:, :3]))]
    rows = np.flatnonzero(logs.episode % (len(logs) // MOST_ROWS + 1) == 0)
    past = join(*(faded(each[rows], logs.step[rows], r) for each in signals for r in _RATES))
    block = np.repeat(range(4 * len(_RATES)), [s.shape[1] for s in signals for _ in _RATES])

    # One step ahead, given the action: feedback in the logs cannot bias that.
    present = join(np.ones((len(rows), 1)), record.observation[rows], logs.step[rows, None] == 0)
    gaussian = fit_gaussian(seen[rows], min(int(np.sqrt(len(rows)) / 2), _LANDMARKS), rng)
    curved = join(present[:, :1], seen[rows], *([gaussian(seen[rows])] if gaussian else []))
    curved = join(curved, _levels(record.observation[rows], int(np.sqrt(len(rows)) / 2)))
    # The past also shows how far an episode has gone, which takes no memory to know.
    stretches = 1 if logs.continuing else min(logs.horizon, _MOST_COLUMNS)
    curved = join(curved, indicators(logs.step[rows] * stretches // logs.horizon, stretches)[:, 1:])
    known = join(present, curved, product(done[rows], curved))
    moved = logs.has_next[rows]
    surprise, novel = _beyond(known, results[rows], past)
    found = _predictors(novel, join(surprise, product(surprise, done[rows, :3])), block)
    found += _predictors(*_beyond(known[moved], past[moved], seen[rows[moved] + 1]), block)
    if not found:
        return np.zeros((len(logs), 0))
    weights = np.column_stack(found)
    predicted = novel @ weights
    turn = whitener(predicted.T @ predicted, 1e-3)[:, :_MOST_DIRECTIONS]
    parts = iter(np.split(weights @ turn, np.bincount(block, minlength=4 * len(_RATES)).cumsum()))
    drives = np.array([[signal @ next(parts) for _ in _RATES] for signal in signals]).sum(axis=0)
    # Kept apart by rate, each column's next value follows from its present one.
    return join(*(faded(drive, logs.step, r) for drive, r in zip(drives, _RATES, strict=True)))


def _levels(observation: Floats, most: int) -> Floats:
    """Indicators for the columns that count something. Smooth features would miss a threshold on
    one, and the past, which fixes the count, would seem to add to it."""
    found = (np.unique(column, return_inverse=True) for column in observation.T)
    own = [indicators(index, len(values))[:, 2:] for values, index in found if len(values) <= 20]
    return join(observation[:, :0], *own)[:, : min(most, _LANDMARKS)]


def habits(logs: Logs) -> Floats:
    """Rows × a fading average of the actions so far.

    A new policy moves this further than anything else. An effect of it can bias a value many
    times over while still too faint to detect, so an estimate always allows for one.
    """
    taken = _leading(logs.action if logs.continuous else indicators(logs.action, len(logs.actions)))
    return faded(taken, logs.step, _HABIT)[:, : _MOST_COLUMNS * (logs.horizon > 1)]


def _predictors(past: Floats, targets: Floats, block: Ints) -> list[Floats]:
    """The weights of each evident prediction, in units of its target's deviation."""
    if len(past) <= 2:
        return []
    gram, found = past.T @ past, []
    for target in standardise(targets[:, targets.std(axis=0) > _ROUNDING]).T:
        cross = past.T @ target[:, None]
        penalty = evidence_penalties(gram, cross, len(past), len(past), block)
        inverse = ridge(gram, np.eye(len(gram)), penalty)
        if (cross.T @ inverse @ cross).item() - np.vdot(inverse, gram) > _EVIDENT:
            found.append(inverse @ cross[:, 0])
    return found


def faded(values: Floats, step: Ints, rate: float) -> Floats:
    """The earlier steps' values, each `rate` times as weighty as the next."""
    total, reach = lagged(values, step, 1), 1
    while reach < step.max() and rate**reach > 1e-3:
        total = total + rate**reach * lagged(total, step, reach)
        reach = 2 * reach
    return total * np.sqrt(1 - rate**2)


def _beyond(known: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """What `known` leaves of each."""
    left = residuals_of(known, join(first, second), 1e-6)
    return left[:, : first.shape[1]], left[:, first.shape[1] :]


def _leading(values: Floats) -> Floats:
    return principal(values, 1e-6)[:, :_MOST_COLUMNS]


def with_covariates(logs: Logs, memory: Floats) -> Logs:
    """The logs, with the instruments and the memory's distinct directions as covariates."""
    memory = principal(memory, 1e-4)
    added = {f"(memory {i})": Column(each) for i, each in enumerate(memory.T, len(logs.columns))}
    roles = replace(logs.roles, covariates=logs.roles.observations + tuple(added), instruments=())
    return replace(
        logs, roles=roles, columns={**logs.columns, **added}, derived=(*logs.derived, *added)
    )
