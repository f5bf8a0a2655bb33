"""The first stage: which directions of a window of history predict the future?"""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import join, product
from foglamp.kernels.ridge import principal, regress, ridge, whitener

_WINDOWS = (1, 2, 4, 8, 16)
_AHEAD = 6
_MOST_LAGGED = 12
_MOST_CROSSED = 400
_PLENTY = 300
"""Rows for each lagged column. One step's error hardly shows a window that is a little short, but
a forecast's does, so with this many the next longer one is taken."""
_FOLDS = 4


@dataclass(frozen=True)
class Memory:
    values: Floats
    """Rows × uncorrelated directions, the most predictive and the largest first."""
    window: int


def find_memory(
    present: Floats,
    action: Floats,
    outcomes: Floats,
    step: Ints,
    most: int,
) -> Memory:
    """Up to `most` directions of the past that predict more than the `present` does.

    One-step fits are composed into predictions of the next few steps' observations and outcomes,
    which feedback in the logs cannot bias. Their leading directions are the memory.
    """
    rows = np.flatnonzero(step[1:] == step[:-1] + 1)
    if np.count_nonzero(step[rows]) < 20:  # A first step has no past to learn from.
        return Memory(np.zeros((len(step), 0)), 0)
    seen, done = _compressed(present), _compressed(action)
    past = _Past(seen, done, step)
    now = join(np.ones((len(step), 1)), standardise(present), step[:, None] == 0)
    results = standardise(outcomes)
    fold = np.arange(len(rows)) * 5 * _FOLDS // len(rows) % _FOLDS

    def design(history: Floats, rows: Ints) -> Floats:
        known = join(now[rows, :1], seen[rows], history)
        crossed = known[:, : _MOST_CROSSED // max(done.shape[1], 1)]
        return join(history, now[rows], product(done[rows], crossed))

    targets = join(seen[rows + 1], results[rows])
    windows = [0, *(w for w in _WINDOWS if w < 2 * step.max() and 4 * w * past.width < len(rows))]
    errors = [_held_out(design(past(rows, w), rows), targets, fold) for w in windows]
    # Too little memory does more harm than too much, which a kernel can ignore.
    best = _best(errors)
    longer = 2 * windows[best] * past.width * _PLENTY < len(rows)
    window = windows[min(max(best + longer, 2), len(windows) - 1)]
    if not window:
        return Memory(np.zeros((len(step), 0)), 0)

    history = past(rows, window)
    known = design(history, rows)
    weights = regress(known, targets, _penalty(known, targets, fold))
    noise = np.maximum((targets - known @ weights).std(axis=0), 0.01)
    effects = _effects(weights / noise, noise, history.shape[1], now, seen, done, window)
    trend = regress(now[rows], history, 1e-3)
    history = history - now[rows] @ trend
    predicted = history @ effects
    turn = whitener(predicted.T @ predicted / len(rows), 1e-6)[:, :most]
    # Directions that predict less are made smaller, so that they count for less in a distance.
    size = 1 / np.linalg.norm(turn, axis=0)
    directions = effects @ turn * np.sqrt(size / size[:1])

    memory, later = history @ directions, _later(rows, step)
    ahead = join(*(join(seen[at + 1], results[at]) for at in later))
    plans = join(*(done[at] for at in later))
    ranks = range(directions.shape[1] + 1)
    errors = [_held_out(join(design(memory[:, :k], rows), plans), ahead, fold) for k in ranks]
    directions = directions[:, : max(_best(errors) + 1, 2)]
    values = past.project(directions, window) - now @ (trend @ directions)
    return Memory(values, window)


@dataclass(frozen=True)
class _Past:
    """Earlier observations and actions. Before its start, an episode stood still and idle."""

    seen: Floats
    done: Floats
    step: Ints

    @property
    def width(self) -> int:
        return self.seen.shape[1] + self.done.shape[1]

    def at(self, rows: Ints, lag: int) -> Floats:
        earlier = rows - np.minimum(self.step[rows], lag)
        return join(self.seen[earlier], self.done[earlier] * (self.step[rows, None] >= lag))

    def __call__(self, rows: Ints, window: int) -> Floats:
        return join(self.seen[rows, :0], *(self.at(rows, lag + 1) for lag in range(window)))

    def project(self, directions: Floats, window: int) -> Floats:
        rows = np.arange(len(self.step))
        parts = np.split(directions, window)
        return np.sum([self.at(rows, lag + 1) @ part for lag, part in enumerate(parts)], axis=0)


def _effects(
    weights: Floats,
    noise: Floats,
    width: int,
    now: Floats,
    seen: Floats,
    done: Floats,
    window: int,
) -> Floats:
    """History × predictions: its effect on each coming step, and on each action's effect."""
    observed, lag = seen.shape[1], width // window
    lift = regress(seen, now, 1e-6)
    readout = np.vstack([lift @ weights[width : width + now.shape[1]], weights[:width]])
    # The window, with the present first, moves on by one predicted observation.
    companion = np.zeros((observed + width, observed + width))
    companion[:, :observed] = readout[:, :observed] * noise[:observed]
    companion[:observed, observed : 2 * observed] = np.eye(observed)
    companion[observed:-lag, observed + lag :] = np.eye(width - lag)
    effects = [readout]
    for ahead in range(1, _AHEAD):
        effects.append(companion @ effects[-1] * np.sqrt(ahead / (ahead + 1)))
    for block in np.split(weights[width + now.shape[1] :], done.shape[1]) if done.size else ():
        effects.append(np.pad(block[1:], ((0, observed + width + 1 - len(block)), (0, 0))))
    return np.hstack(effects)[observed:]


def _later(rows: Ints, step: Ints) -> list[Ints]:
    """The rows 0, 1 and 2 steps on, or the last that has a next one."""
    moves: Bools = np.append(step[1:] == step[:-1] + 1, [False, False])
    later = [rows]
    for _ in range(2):
        later.append(later[-1] + moves[later[-1] + 1])
    return later


def _compressed(values: Floats) -> Floats:
    """Standardised, without redundant directions, and with few enough to keep a window of."""
    return principal(values, 1e-6)[:, :_MOST_LAGGED]


_PENALTIES = (1e-3, 0.1, 10.0)


def _errors(known: Floats, targets: Floats, fold: Ints) -> Floats:
    """Penalties × targets: the mean squared error on contiguous stretches that were left out."""
    parts = [(known[fold == k], targets[fold == k]) for k in range(_FOLDS)]
    moments = [(x.T @ x, x.T @ y) for x, y in parts]
    gram, cross = (sum(each) for each in zip(*moments, strict=True))
    errors = np.zeros((len(_PENALTIES), targets.shape[1]))
    for (x, y), (own_gram, own_cross) in zip(parts, moments, strict=True):
        for i, penalty in enumerate(_PENALTIES):
            errors[i] += ((y - x @ ridge(gram - own_gram, cross - own_cross, penalty)) ** 2).sum(0)
    return errors / len(known) + 1e-6


def _held_out(known: Floats, targets: Floats, fold: Ints) -> Floats:
    return _errors(known, targets, fold).min(axis=0)


def _penalty(known: Floats, targets: Floats, fold: Ints) -> float:
    return _PENALTIES[np.log(_errors(known, targets, fold)).sum(axis=1).argmin()]


def _best(errors: list[Floats]) -> int:
    return int(np.log(errors).sum(axis=1).argmin())
