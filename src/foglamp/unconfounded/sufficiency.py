"""Does a predictive state hold all that matters? If so, nothing predicts its one-step errors."""

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.equations import FALSE_ALARMS
from foglamp.kernels.encoding import standardise
from foglamp.kernels.features import join, lagged, product
from foglamp.kernels.ridge import residuals_of
from foglamp.psr.identify import Dynamics
from foglamp.psr.links import bellman_loss

_NEGLIGIBLE = 0.02
"""Of the errors' variance."""
_FAINT = 0.05
"""Of a target's deviation. A system without noise leaves only the fit's own small errors."""
_UNEVEN = 1.3
"""Noise that differs from row to row inflates a χ² by about this much."""
_LAGS = (1, 2, 4)
_MOST_COLUMNS = 8


def misses_time(dynamics: Dynamics) -> bool:
    record = dynamics.record
    time = record.step / max(record.step.max(), 1)
    shapes = join(time[:, None], time[:, None] ** 2, time[:, None].round())
    effects = join(np.ones((len(record), 1)), record.action, record.observation[:, :_MOST_COLUMNS])
    return _p_value(dynamics, product(shapes, effects), *_errors(dynamics)) < FALSE_ALARMS


def sufficiency(dynamics: Dynamics) -> float:
    """The p-value of a test that the past predicts more than a negligible part of the errors."""
    record = dynamics.record
    seen = join(record.action, record.observation[:, :_MOST_COLUMNS])
    past = join(*(lagged(seen, record.step, lag) for lag in _LAGS))
    return _p_value(dynamics, past, *_errors(dynamics))


def logger_heard_outcomes(dynamics: Dynamics) -> bool:
    """Whether the last outcomes, which a state does not read, swayed the actions."""
    record = dynamics.record
    surprise = standardise(_errors(dynamics)[0][:, : record.outcomes.shape[1]])
    heard = lagged(surprise, record.step, 1)
    return _p_value(dynamics, heard, record.action, record.action) < FALSE_ALARMS


def _errors(dynamics: Dynamics) -> tuple[Floats, Floats]:
    """Of the outcomes and the next observation. Then those themselves."""
    errors = dynamics.errors(dynamics.record, dynamics.states)
    return np.hstack(errors), np.hstack([dynamics.record.outcomes, dynamics.record.observation])


def _p_value(dynamics: Dynamics, probes: Floats, errors: Floats, targets: Floats) -> float:
    from scipy.special import chdtrc

    known = dynamics.states
    probes, errors = (residuals_of(known, each) for each in (probes, errors))
    tolerated = _NEGLIGIBLE * errors.var(axis=0) + _FAINT**2 * targets.var(axis=0)
    excess = (bellman_loss(errors, probes) - tolerated) / (errors.var(axis=0) + 1e-20)
    statistic = len(errors) * excess.max(initial=0) / _UNEVEN
    return min(errors.shape[1] * float(chdtrc(probes.shape[1], statistic)), 1.0)
