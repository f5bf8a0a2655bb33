"""One step through the bridges: forward from a mass on the rows, and backward from targets.

Each action's rows would estimate their own law of the current observation, and those laws would
not add up to one. A second set of weights ties them: it makes up the gap between what the policy
sends to an action and what that action's weighted rows hold.
"""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints, gather, scatter
from foglamp.bridge.periods import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.moments import CHUNK, chunks
from foglamp.policies.moves import Moves

_ROWS_AT_ONCE = 4 * CHUNK


@dataclass(frozen=True)
class Fitted:
    """A bridge's fit to some targets. Each array starts with the totals' axis."""

    coefficients: Floats
    """Next nodes × φ."""
    residual: Floats
    """Next nodes × rows."""
    taken: Floats
    """Nodes × rows: the residual of the second fit, to the part of that which the policy takes."""


@dataclass(frozen=True, kw_only=True)
class Flow:
    """What went through one bridge at one step, as embeddings (nodes × φ)."""

    bridge: Bridge
    action: int
    states: Floats
    """The mass at each node."""
    sent: Floats
    """The mass that takes this action, by the node that it goes to."""
    gap: Floats
    """The part of `sent` that the second set of weights supplies."""
    beyond: float
    """The mass that takes this action where the logger never did."""

    @property
    def asked(self) -> Floats:
        """Not `sent` itself: picking rows by their proxies' noise asks nothing of instruments."""
        whole = self.states.sum(axis=0)
        return self.gap.sum(axis=0) + whole * np.clip(
            self.sent[:, 0].sum() / (whole[0] or 1), -1, 1
        )

    def parts(self, fitted: Fitted) -> tuple[tuple[Floats, Floats], ...]:
        """Each set of weights' states, with the residuals that they weigh."""
        return (self.states, fitted.taken), (self.gap, fitted.residual)

    def influence(self, fitted: Fitted) -> Floats:
        """Totals × the bridge's rows."""
        weighted = [
            np.einsum("mn,omn->on", self.bridge.weights(q), r) for q, r in self.parts(fitted)
        ]
        return self.bridge.inflation * (weighted[0] + weighted[1])


def push(fit: Fit, bridges: list[Bridge], moves: Moves, mass: Floats) -> tuple[Floats, list[Flow]]:
    """Next nodes × rows of weights, and the flow through each action that the policy takes."""
    observed, count = fit.design.observed, moves.next_nodes
    weights, flows, whole = np.zeros((count, len(observed))), [], mass @ observed
    for action, (bridge, coverage) in enumerate(zip(bridges, fit.coverage, strict=True)):
        chance, edge, block = moves.chance[action], moves.edge[action], bridge.block
        if not chance.any():
            continue
        sent = np.sum(
            [
                _route(mass[:, rows] * chance[:, rows], _part(edge, rows), count) @ observed[rows]
                for rows in chunks(len(observed), _ROWS_AT_ONCE)
            ],
            axis=0,
        )
        covered, unseen = coverage.density, coverage.unseen
        beyond = 0.0 if unseen is None else float((mass * chance @ unseen).sum())
        # Weights that tried to reach covariates where the action is never seen would be wild, even
        # for a policy that avoids them. Thinning the mass there, and dividing back, is exact.
        states = whole if covered is None else mass * covered @ observed
        taking = chance[:, block] if covered is None else chance[:, block] / covered[block]
        own = _route(bridge.weights(states) * taking, _part(edge, block), count)
        gap = sent - own @ bridge.observed
        weights[:, block] = own + bridge.weights(gap)
        flows.append(
            Flow(bridge=bridge, action=action, states=states, sent=sent, gap=gap, beyond=beyond)
        )
    return weights, flows


def pull(fit: Fit, flow: Flow, moves: Moves, targets: Floats, out: Floats) -> Fitted:
    """From `targets` on one action's rows (totals × next nodes × rows), add that action's share of
    the value bridges to `out` (totals × nodes × all rows)."""
    bridge, block, observed = flow.bridge, flow.bridge.block, fit.design.observed
    chance, edge = moves.chance[flow.action], moves.edge[flow.action]
    covered = fit.coverage[flow.action].density

    coefficients = bridge.solve(targets)
    residual = targets - _evaluate(coefficients, bridge.observed)
    taking = chance[:, block] if covered is None else chance[:, block] / covered[block]
    taken = taking * _follow(residual, _part(edge, block))
    correction = bridge.solve(taken)
    for rows in chunks(len(observed), _ROWS_AT_ONCE):
        direct = _follow(_evaluate(coefficients, observed[rows]), _part(edge, rows))
        corrected = _evaluate(correction, observed[rows])
        out[..., rows] += chance[:, rows] * direct
        out[..., rows] += corrected if covered is None else corrected * covered[rows]
    taken -= _evaluate(correction, bridge.observed)
    return Fitted(coefficients, residual, taken)


def _evaluate(coefficients: Floats, observed: Floats) -> Floats:
    flat = coefficients.reshape(-1, observed.shape[1]) @ observed.T
    return flat.reshape(*coefficients.shape[:2], len(observed))


def _part(edge: Ints, block: slice) -> Ints:
    return edge if edge.shape[1] == 1 else edge[:, block]


def _route(mass: Floats, edge: Ints, next_nodes: int) -> Floats:
    """From nodes × rows to next nodes × rows."""
    if next_nodes == 1:
        return mass.sum(axis=0, keepdims=True) if len(mass) > 1 else mass
    return scatter(mass, edge, next_nodes)


def _follow(values: Floats, edge: Ints) -> Floats:
    """From totals × next nodes × rows to totals × nodes × rows."""
    return values if values.shape[1] == 1 else gather(values, edge)
