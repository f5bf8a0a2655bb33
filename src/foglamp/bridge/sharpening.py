"""Control variates, from bridge equations that the fit did not use.

A row's noisy proxies enter the value twice: as what followed the row before, and in the row's own
residuals. Those residuals have mean zero against any function of X, the weight that the row
arrived with among them. Regressing each episode's influence on such sums removes part of the
noise and moves nothing on average: it is one step of efficient GMM.

It is for the reward alone. Whether it helps is judged on the same episodes, and for a rare cost
that judgement favours the corrections that lower it.
"""

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.equations import equations
from foglamp.bridge.fit import Fit
from foglamp.kernels.ridge import ridge

_FOLDS = 5
_LEADING = 2
_MOST_SUMS = 120
_EPISODES_PER_SUM = 10


def sharpen(fit: Fit, value: Floats, influence: Floats, arrivals: Floats) -> tuple[Floats, Floats]:
    """`arrivals` is the mass that reached each row, over all steps."""
    layout, matrix = fit.design.layout, fit.design.matrix
    leading = min(layout.rank, _LEADING)
    count = len(fit.logs.actions) * (1 + leading) * (fit.logs.outcomes.shape[1] + leading)
    if not (layout.regularized and leading and len(fit.periods) == 1 < fit.logs.horizon):
        return value, influence
    if count > min(_MOST_SUMS, fit.logs.episodes / _EPISODES_PER_SUM):
        return value, influence

    probes = arrivals * matrix.T[np.r_[0, layout.observed : layout.observed + leading]]
    episode, sums, scales = fit.logs.episode[fit.design.order], [], []
    for bridge, targets, *_ in equations(fit, matrix[:, layout.state][:, :leading]):
        residuals = bridge.residuals(targets[targets.any(axis=1)])
        own = probes[:, bridge.block]
        # Without the part to which the fit has already made the residuals orthogonal.
        free = bridge.weighted(own) - bridge.weights(bridge.weighted(own) @ bridge.observed)
        sums += [
            np.bincount(episode[bridge.block], residual * probe, fit.logs.episodes)
            for residual in residuals
            for probe in free
        ]
        scales.append(np.outer(residuals.var(axis=1), (own**2).sum(axis=1)).ravel())
    if not sums:
        return value, influence
    return _regress_out(value, influence, np.array(sums), 0.01 * np.concatenate(scales) + 1e-30)


def _regress_out(
    value: Floats, influence: Floats, sums: Floats, penalty: Floats
) -> tuple[Floats, Floats]:
    """Each fold's coefficients come from the others, so a gain is never one of hindsight."""
    gram = sums @ sums.T
    cross = sums @ influence.T
    total = sums.sum(axis=1)
    # Equations that visibly fail would bring their bias in.
    if total @ ridge(gram, total, penalty) > len(sums) + 4 * np.sqrt(2 * len(sums)):
        return value, influence
    correction = np.empty_like(influence)
    for fold in (slice(k, None, _FOLDS) for k in range(_FOLDS)):
        own = sums[:, fold]
        coefficients = ridge(gram - own @ own.T, cross - own @ influence[:, fold].T, penalty)
        correction[:, fold] = coefficients.T @ own
    shift = correction.sum(axis=1)
    sharper = influence - correction + shift[:, None] / influence.shape[1]
    helps = (sharper**2).sum(axis=1) < 0.9 * (influence**2).sum(axis=1)
    return value - shift * helps, np.where(helps[:, None], sharper, influence)
