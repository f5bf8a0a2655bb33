"""From logs to their operators: the closed-form fit, then refinement by gradient."""

from dataclasses import dataclass, replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.kernels.encoding import Numeric
from foglamp.kernels.features import join, lagged
from foglamp.kernels.ridge import regress
from foglamp.kernels.tensor import Dictionary
from foglamp.logs.episodes import Logs
from foglamp.psr.coding import Coding, Record, fit_coding
from foglamp.psr.fitting import complete, fit_draft
from foglamp.psr.operators import Operators

ITERATIONS = 100
MOST_ROWS = 30_000
_STRETCH = 20
"""Rows are held out in stretches of this many, one in five."""
_LAGS = 6
_FAINT_FEEDBACK = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Dynamics:
    coding: Coding
    dictionary: Dictionary
    operators: Operators
    window: int
    """How many steps of history the first stage used."""
    rank: int
    """How many directions of memory it kept."""
    free_running: bool
    """Whether `operators.forward` itself was fitted to long stretches of the logs."""
    record: Record
    states: Floats
    """Of the record's rows."""

    def states_in(self, logs: Logs) -> Floats:
        record = Record.of(logs, self.coding)
        return self.operators.filter.run(record.observation, record.action, record.step)

    def updated(self, logs: Logs, rng: np.random.Generator) -> "Dynamics":
        """The same filter, with everything else fitted anew."""
        record = Record.of(logs, self.coding)
        states = self.states_in(logs)
        old = self.operators
        new = complete(self.dictionary, old.filter, None, record, states, old.groups, rng)
        return replace(self, operators=new, record=record, states=states)

    def sees(self, logs: Logs) -> bool:
        """Whether every observation is within the range that the filter can take in."""
        return all(each.familiar(logs.columns[each.name]).all() for each in self.coding.encodings)

    @property
    def misfit(self) -> float:
        """The sum of the logs of its mean squared errors, in the user's units."""
        scales = [each.scale**2 for each in self.coding.encodings if isinstance(each, Numeric)]
        squares = (np.hstack(self.errors(self.record, self.states)) ** 2).mean(axis=0)
        sizes = np.hstack([self.record.outcomes, self.record.observation]).var(axis=0)
        return float(np.log(squares + 1e-4 * sizes + 1e-30).sum() + np.log(scales).sum())

    def errors(self, record: Record, states: Floats) -> tuple[Floats, Floats]:
        """Of each row's outcomes, and of its next observation (0 if it has none)."""
        operators, moved = self.operators, record.moved
        features = operators.filter.pair(states, record.action)[1]
        surprise = np.zeros_like(record.observation)
        surprise[moved] = record.observation[moved + 1] - features[moved] @ operators.prediction
        return record.outcomes - operators.links(features), surprise


def identify(
    logs: Logs,
    names: tuple[str, ...],
    rng: np.random.Generator,
    *,
    iterations: int,
    rows: int | None = None,
    free_run: bool = False,
    memory: bool = True,
) -> Dynamics:
    """The operators on the columns in `names`. Without `iterations`, JAX is not needed.

    The model's size depends on `rows` alone, which by default are the logs'. With `free_run` it
    is also refined on long forecasts, unless the logger reacted to what it saw.
    """
    logs = sample(logs, rng)
    coding = fit_coding(logs, names)
    record = Record.of(logs, coding)
    held = (np.arange(len(record)) // _STRETCH % 5 == 2) & bool(iterations)
    landmarks = int(np.clip(1.5 * np.sqrt(rows or len(record)), 16, 96))
    draft = fit_draft(replace(record, weight=record.weight * ~held), landmarks, rng, memory=memory)
    filter, prediction = draft.filter, None
    if iterations and held.any():
        from foglamp.psr.refinement import refine

        free_run = free_run and not coding.groups.size and _without_feedback(record)
        filter, prediction = refine(draft, record, held, iterations, free_run=free_run)
    states = filter.run(record.observation, record.action, record.step)
    return Dynamics(
        coding=coding,
        dictionary=draft.dictionary,
        operators=complete(
            draft.dictionary, filter, prediction, record, states, coding.groups, rng
        ),
        window=draft.window,
        rank=draft.rank,
        free_running=prediction is not None,
        record=record,
        states=states,
    )


def sample(logs: Logs, rng: np.random.Generator) -> Logs:
    """Whole episodes, or blocks of a record, up to about `MOST_ROWS` rows."""
    if len(logs) <= 1.2 * MOST_ROWS:
        return logs
    logs = logs.in_blocks()
    return logs.select(rng.permutation(logs.episodes) <= logs.episodes * MOST_ROWS / len(logs))


def _without_feedback(record: Record) -> bool:
    """Whether the observations' surprises say next to nothing about the actions' surprises."""
    rows = np.flatnonzero(record.step >= _LAGS)
    seen, done = record.observation, record.action
    if not seen.size or len(rows) < 10 * _LAGS * (seen.shape[1] + done.shape[1]):
        return False

    def left(targets: Floats, *known: Floats) -> Floats:
        design = join(np.ones((len(targets), 1)), *known)
        return targets - design @ regress(design[rows], targets[rows], 1e-6)

    earlier = [
        join(*(lagged(each, record.step, 1 + lag) for lag in range(_LAGS))) for each in (seen, done)
    ]
    surprise, choice = left(seen, *earlier), left(done, earlier[1])
    recent = [surprise, *(lagged(surprise, record.step, lag) for lag in (1, 2))]
    explained = 1 - left(choice, *recent)[rows].var(axis=0) / (choice[rows].var(axis=0) + 1e-12)
    return bool(explained.max() < _FAINT_FEEDBACK + 3 * seen.shape[1] / len(rows))
