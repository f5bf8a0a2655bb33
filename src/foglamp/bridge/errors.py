"""The errors of a value: from sampling, and from what the logs cannot settle.

Regularisation keeps an estimate finite where the logs are silent, and so makes its sampling error
small just there. Each allowance here is a standard deviation for the bias that it leaves.
"""

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.fit import Fit
from foglamp.bridge.flows import Fitted, Flow
from foglamp.results.ledger import Ledger

_MISJUDGED = 1.2
"""Scales the guess at how far least squares understates the state's effect."""
_ABSORBED = 1.5
"""The features soak up part of the logger's variation between cells without correcting for it."""
_UNEXPLAINED = 2.0
"""What X predicts is only part of a hidden state's effect, and that effect lasts beyond a step."""
_IN_TAILS = 0.2
"""Of a cost's deviation, for each deviation by which a policy shifts a continuous hidden state."""
_FARTHEST = 2.0


class Errors:
    """Gathered during the backward pass. Unlike noise, a bias leans the same way at every step, so
    steps add before they are squared."""

    def __init__(self, fit: Fit, ledger: Ledger) -> None:
        self._layout = layout = fit.design.layout
        self._coverage = fit.coverage
        by_action = (ledger.size, len(fit.logs.actions))
        self.influence = np.zeros((ledger.size, len(fit.logs)))
        self.unlogged = 0.0
        self._uncovered = np.zeros((*by_action, layout.exogenous))
        self._unknown = np.zeros((*by_action, layout.observed - layout.exogenous))
        self._leaning, self._missed, self._extrapolated, self._blurred = np.zeros((4, *by_action))
        self._tails = np.zeros(ledger.size)
        self._is_cost = np.arange(ledger.size) >= (ledger.names[0] == fit.logs.roles.reward)
        self._guess = (ledger.high - ledger.low) / 4
        *outcomes, ending = _UNEXPLAINED * fit.unexplained
        # A termination takes away about half an episode's steps.
        per_step = [*outcomes, ending * ledger.discounts.sum() / 2, ending]
        self._missed_per_step = np.array(per_step[: ledger.size])

    def note(self, flow: Flow, fitted: Fitted) -> None:
        bridge = flow.bridge
        action = flow.action
        hidden = slice(self._layout.exogenous, None)
        self.influence[:, bridge.block] += flow.influence(fitted)
        for states, residuals in flow.parts(fitted):
            # What the residuals still share with the state is how far least squares differs.
            differs = bridge.weighted(residuals) @ bridge.observed[:, hidden]
            differs /= max(bridge.rows, 1)
            self._leaning[:, action] += np.einsum("mj,omj->o", states @ bridge.leaning, differs)
        least_squares = fitted.coefficients[..., hidden] + differs
        residual = fitted.residual

        sent = flow.sent.sum(axis=0)
        share = np.abs(flow.sent[:, 0]) + 1e-30
        noise = np.einsum("omn,omn->om", residual, residual) / max(residual.shape[2], 1)
        noise = np.sqrt(noise @ share / share.sum())
        self._uncovered[:, action] += np.outer(noise * bridge.inflation, sent @ bridge.uncovered)
        self._unknown[:, action] += (
            share @ least_squares / share.sum() * (flow.asked @ bridge.unreached)
        )
        if bridge.rows < 2:
            self.unlogged += abs(sent[0])

    def note_outcomes(self, flow: Flow, targets: Floats, fitted: Fitted) -> None:
        """For what no residual shows: a state that the proxies miss, and rows that are absent."""
        self._missed[:, flow.action] += flow.sent[0, 0] * self._missed_per_step
        self._extrapolated[:, flow.action] += flow.beyond * self._guess
        # The bias from blurred cells is at most the logger's variation times the outcome's.
        blurred = flow.sent[0, 0] * self._coverage[flow.action].missed
        self._blurred[:, flow.action] += _ABSORBED * blurred * self._guess
        layout = self._layout
        if layout.unresolved and targets.shape[2] > 1:
            shift = flow.asked @ flow.bridge.shift
            clarity = np.sqrt(layout.correlation[: layout.rank])
            slopes = fitted.coefficients[:, 0, layout.state] * clarity
            distance = min(np.linalg.norm(shift), _FARTHEST * abs(flow.sent[0, 0]))
            self._tails += _IN_TAILS * distance * targets[:, 0].std(axis=1) + slopes @ shift

    @property
    def understated(self) -> Floats:
        """How much higher each cost may be. One that arises in the tails of a continuous state,
        where the logger avoided the action, rises faster than a few smooth features can follow:
        by as much again as the correction, and by some even where that shows nothing."""
        return self._layout.unresolved * self._is_cost * self._tails.clip(0)

    @property
    def uncovered(self) -> Floats:
        ridge = self._uncovered.reshape(len(self.influence), -1)
        return np.hstack([ridge, self._extrapolated, self._blurred])

    @property
    def unreached(self) -> Floats:
        unknown = self._unknown.reshape(len(self.influence), -1)
        return np.hstack([self._leaning, _MISJUDGED * unknown, self._missed])
