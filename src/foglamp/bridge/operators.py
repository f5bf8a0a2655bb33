"""The bridges as explicit operators, with their confidence regions (Eq. 15–16).

For a state q and a policy whose choice of this action projects on the probes as π,

    E[π(W) y]  =  Σⱼ πⱼ qᵀ operator[j]

except that the `sharp` rows of operator[0] are applied to E[π(W) x] itself, so that a choice
that turns sharply on a covariate is not blurred.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foglamp.arrays import Floats, times
from foglamp.bridge.basis import Basis
from foglamp.bridge.fit import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.features import product
from foglamp.kernels.moments import chunks
from foglamp.kernels.ridge import ridge
from foglamp.results.ledger import Ledger

_RESIDUAL_ROWS = 4000
_BORROWED_ROWS = 10
"""An action's residual covariance borrows this many rows from the other actions'."""


@dataclass(frozen=True, kw_only=True)
class Region:
    """One kind of bridge in one period, and the ellipsoid around it.

    The excess risk of Eq. 15 is quadratic in a change to an action's operator, so the region is
    an ellipsoid. Its shape is spread ⊗ noise: the first over states, the second over
    (probe, target) pairs.
    """

    centre: Floats
    """Actions × probes × state × targets."""
    spread: Floats
    noise: Floats

    @cached_property
    def _scaled_noise(self) -> tuple[Floats, Floats]:
        """Correlations fit in single precision, whatever the outcomes' units."""
        deviation = np.sqrt(np.einsum("aii->ai", self.noise))[:, None] + 1e-100
        return deviation, (self.noise / deviation / deviation.mT).astype(np.float32)

    def stretch(self, gradient: Floats) -> Floats:
        """The estimate's covariance times `gradient`."""
        actions, probes, state, targets = gradient.shape
        flat = gradient.transpose(0, 2, 1, 3).reshape(actions, state, probes * targets)
        deviation, correlation = self._scaled_noise
        flat = times(self.spread @ flat * deviation, correlation) * deviation
        return flat.reshape(actions, state, probes, targets).transpose(0, 2, 1, 3)


def fit_regions(fit: Fit, basis: Basis, ledger: Ledger) -> list[Region]:
    """For each period, the region of the totals and then that of (termination, next state)."""
    order = fit.design.order
    states = fit.design.observed @ basis.state
    regions = []
    for period in fit.periods:
        accrued = [ledger.accrued(fit.logs, order[each.block]).T for each in period.rewards]
        regions.append(_region(period.rewards, accrued, basis))
        if ledger.horizon > 1:
            moves = [fit.moves(each.block, states) for each in period.dynamics]
            regions.append(_region(period.dynamics, moves, basis))
    return regions


def _region(bridges: list[Bridge], targets: list[Floats], basis: Basis) -> Region:
    fits = [_operator(*pair, basis) for pair in zip(bridges, targets, strict=True)]
    centre, noise = map(np.array, zip(*fits, strict=True))
    rows = np.array([bridge.rows for bridge in bridges])[:, None, None]
    pooled = (rows * noise).sum(axis=0) / max(rows.sum(), 1)
    noise = (rows * noise + _BORROWED_ROWS * pooled) / (rows + _BORROWED_ROWS)
    doubts = [np.hstack([bridge.uncovered, bridge.leaning]) for bridge in bridges]
    spread = np.array([b.spread + d @ d.T for b, d in zip(bridges, doubts, strict=True)])
    spread = basis.embedding @ spread @ basis.embedding.T

    if len(basis.family):
        centre[:, 0] = _pooled(centre[:, 0], spread, noise, basis)
    return Region(centre=np.ascontiguousarray(centre), spread=spread, noise=noise)


def _operator(bridge: Bridge, targets: Floats, basis: Basis) -> tuple[Floats, Floats]:
    """Probes × state × targets, and the covariance of the residuals."""
    observed, plain = bridge.observed, bridge.solve(targets.T)
    slopes = basis.embedding[basis.sharp] @ plain.T
    baseline = basis.state[:, basis.sharp] @ slopes

    def probed(rows: slice) -> Floats:
        seen = observed[rows]
        return product(seen @ basis.probes[:, 1:], targets[rows] - seen @ baseline)

    width = (basis.probes.shape[1] - 1) * targets.shape[1]
    others = sum(
        (bridge.solve(probed(rows).T, rows) for rows in chunks(len(targets))),
        np.zeros((width, observed.shape[1])),
    )
    coefficients = np.vstack([plain, others])
    some = slice(None, None, len(targets) // _RESIDUAL_ROWS + 1)
    residuals = np.hstack([targets[some], probed(some)]) - observed[some] @ coefficients.T
    weight = np.ones(len(residuals)) if bridge.weight is None else bridge.weight[some]
    noise = residuals.T * weight @ residuals / max(weight.sum(), 1) * bridge.inflation
    shape = -1, targets.shape[1], len(basis.embedding)
    operator = (coefficients @ basis.embedding.T).reshape(shape)
    return operator.transpose(0, 2, 1), noise


def _pooled(plain: Floats, spread: Floats, noise: Floats, basis: Basis) -> Floats:
    """Actions × state × targets, with each action's slopes on the covariates shrunk toward the
    actions' common slopes. A search would otherwise treat by every covariate's noise.

    Each family is shrunk as James and Stein would, but a slope that stands out alone is kept.
    """
    own, family = slice(basis.signs, None), basis.family
    slopes = plain[:, own]
    scale = np.einsum("ayy->ay", noise)[:, : plain.shape[2]] + 1e-30
    variance = (np.einsum("add->ad", spread)[:, own, None] + 1e-12) * scale[:, None]
    deviation = slopes - (slopes / variance).sum(axis=0) / (1 / variance).sum(axis=0)
    squares = (deviation**2 / variance).sum(axis=0) / max(len(slopes) - 1, 1)
    outstanding = 2 * np.log(len(family) + 2) + 4
    signal = squares / outstanding - 1
    for member in (family == kind for kind in np.unique(family)):
        typical = np.minimum(squares[member], outstanding).mean(axis=0)
        signal[member] = np.maximum(signal[member], typical / (1 + np.sqrt(2 / member.sum())) - 1)
    prior = signal.clip(1e-3, 1e9) * variance.mean(axis=0)

    # Through the whole covariance, so that what an action's rows do pin down stays where it is.
    pooled = plain.copy()
    for action, target in np.ndindex(scale.shape):
        penalty = prior[:, target] / scale[action, target]
        pull = ridge(spread[action, own, own], deviation[action, :, target], penalty)
        pooled[action, :, target] -= spread[action, :, own] @ pull
    return pooled
