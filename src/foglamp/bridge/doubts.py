"""The errors of a value, beyond sampling: what the logs cannot settle.

Regularisation keeps an estimate finite where the logs are silent, and so makes its sampling error
small just there. Each allowance here is a standard deviation for the bias that it leaves.
"""

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.periods import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.results.ledger import Ledger

_MISJUDGED = 0.7
"""Least squares' error on the state's effect, relative to that effect."""
_UNEXPLAINED = 2.0
"""What X predicts is only part of a hidden state's effect, and that effect lasts beyond a step."""


class Errors:
    """Gathered during the backward pass. Unlike noise, a bias leans the same way at every step, so
    steps add before they are squared."""

    def __init__(self, fit: Fit, ledger: Ledger) -> None:
        self._layout = layout = fit.design.layout
        by_action = (ledger.size, len(fit.logs.actions))
        self.influence = np.zeros((ledger.size, len(fit.logs)))
        self.unlogged = 0.0
        self._uncovered = np.zeros((*by_action, layout.exogenous))
        self._unknown = np.zeros((*by_action, layout.observed - layout.exogenous))
        self._leaning, self._missed = np.zeros((2, *by_action))
        *outcomes, ending = _UNEXPLAINED * fit.unexplained
        # A termination takes away about half an episode's steps.
        per_step = [*outcomes, ending * ledger.discounts.sum() / 2, ending]
        self._missed_per_step = np.array(per_step[: ledger.size])

    def allow_for(
        self, bridge: Bridge, action: int, sent: Floats, coefficients: Floats, residual: Floats
    ) -> None:
        """For mass `sent` (nodes × φ) through a bridge, whose fit to the targets gave
        `coefficients` (totals × nodes × φ) and `residual` (totals × nodes × rows)."""
        total, share = sent.sum(axis=0), np.abs(sent[:, 0]) + 1e-30
        hidden = coefficients[..., self._layout.exogenous :]
        noise = np.einsum("omn,omn->om", residual, residual) / max(residual.shape[2], 1)
        effect = (hidden[..., : self._layout.rank] ** 2).sum(axis=2)
        noise, effect = np.sqrt(np.array([noise, effect]) @ share / share.sum())
        self._uncovered[:, action] += np.outer(noise * bridge.inflation, total @ bridge.uncovered)
        self._leaning[:, action] += np.einsum("mj,omj->o", sent @ bridge.leaning, hidden)
        self._unknown[:, action] += np.outer(effect, total @ bridge.unreached)
        if bridge.rows < 2:
            self.unlogged += abs(total[0])

    def allow_for_unexplained(self, action: int, mass: float) -> None:
        """For a part of the hidden state that the proxies do not show."""
        self._missed[:, action] += mass * self._missed_per_step

    @property
    def uncovered(self) -> Floats:
        return self._uncovered.reshape(len(self.influence), -1)

    @property
    def unreached(self) -> Floats:
        unknown = self._unknown.reshape(len(self.influence), -1)
        return np.hstack([_MISJUDGED * self._leaning, _MISJUDGED * unknown, self._missed])
