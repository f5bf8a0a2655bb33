"""Does a predictive state hold all that matters? If so, nothing predicts its one-step errors."""

import numpy as np

from foglamp.arrays import Floats
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import join, lagged, product
from foglamp.kernels.ridge import ridge
from foglamp.psr.identify import Dynamics
from foglamp.psr.links import bellman_loss

_NEGLIGIBLE = 0.02
"""Of the errors' variance."""
_FAINT = 0.05
"""Of a target's deviation. A system without noise leaves only the fit's own small errors."""
_LAGS = (1, 2, 4)
_MOST_COLUMNS = 8


def misses_time(dynamics: Dynamics) -> bool:
    record = dynamics.record
    time = record.step / max(record.step.max(), 1)
    shapes = join(time[:, None], time[:, None] ** 2, time[:, None].round())
    effects = join(np.ones((len(record), 1)), record.action, record.observation[:, :_MOST_COLUMNS])
    return _predicts(dynamics, product(shapes, effects), *_errors(dynamics))


def misses_past(dynamics: Dynamics) -> bool:
    record = dynamics.record
    seen = join(record.action, record.observation[:, :_MOST_COLUMNS])
    past = join(*(lagged(seen, record.step, lag) for lag in _LAGS))
    return _predicts(dynamics, past, *_errors(dynamics))


def logger_heard_outcomes(dynamics: Dynamics) -> bool:
    """Whether the last outcomes, which a state does not read, swayed the actions."""
    record = dynamics.record
    surprise = standardise(_errors(dynamics)[0][:, : record.outcomes.shape[1]])
    return _predicts(dynamics, lagged(surprise, record.step, 1), record.action, record.action)


def _errors(dynamics: Dynamics) -> tuple[Floats, Floats]:
    """Of the outcomes and the next observation. Then those themselves."""
    errors = dynamics.errors(dynamics.record, dynamics.states)
    return np.hstack(errors), np.hstack([dynamics.record.outcomes, dynamics.record.observation])


def _predicts(dynamics: Dynamics, probes: Floats, errors: Floats, targets: Floats) -> bool:
    known = dynamics.states
    probes, errors = (
        each - known @ ridge(known.T @ known, known.T @ each) for each in (probes, errors)
    )
    count = probes.shape[1]
    luck = (count + 6 * np.sqrt(count) + 10) / len(errors)
    tolerated = (luck + _NEGLIGIBLE) * errors.var(axis=0) + _FAINT**2 * targets.var(axis=0)
    return bool((bellman_loss(errors, probes) > tolerated + 1e-20).any())
