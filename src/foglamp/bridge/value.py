"""The value of a policy with finitely many memory nodes (Hong, Qi and Xu, Theorem 3.5).

Forward, the law of (node, observation) at each step is a signed mass on the logged rows. The
bridges turn it into weights on the rows of each action, which carry it to those rows' successors.
Backward, the same recursion gives value bridges, whose residuals give each episode's influence.

Each action's rows would estimate their own law of the current observation, and those laws would
not add up to one. A second set of weights ties them: it makes up the gap between what the policy
sends to an action and what that action's weighted rows hold.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.periods import Fit, Period
from foglamp.bridge.stage_two import Bridge
from foglamp.policies.moves import Controller, Moves
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum


@dataclass(frozen=True, kw_only=True)
class _Flow:
    """What went through one bridge at one step, as embeddings (nodes × φ)."""

    bridge: Bridge
    action: int
    states: Floats
    """The mass at each node."""
    sent: Floats
    """The mass that takes this action, by the node that it goes to."""
    gap: Floats
    """The part of `sent` that the second set of weights supplies."""


def measure(fit: Fit, controller: Controller, ledger: Ledger) -> Measurement:
    logs, steps = fit.logs, range(ledger.horizon)
    on_period = lru_cache(1)(lambda index: controller(fit.periods[index].rows))

    mass, flows, weight = fit.start[None], [], np.zeros(len(logs))
    for step in steps:
        period, moves = fit.period(step), on_period(fit.index(step))(step)
        states = mass @ period.observed
        weights, to_rewards = _push(period, period.rewards, moves.forgotten(), mass, states)
        weight[period.rows] += ledger.discounts[step] * weights[0]
        to_dynamics: list[_Flow] = []
        if step + 1 in steps:
            weights, to_dynamics = _push(period, period.dynamics, moves, mass, states)
            size = len(fit.period(step + 1).rows)
            mass = np.array([np.bincount(period.successor, w, size) for w in weights])
        flows.append((to_rewards, to_dynamics))

    errors, ahead = _Errors(fit, ledger.size), np.zeros(0)
    for step in reversed(steps):
        period, moves = fit.period(step), on_period(fit.index(step))(step)
        to_rewards, to_dynamics = flows[step]
        values = np.zeros((ledger.size, moves.nodes, len(period.rows)))
        for flow in to_rewards:
            rows = period.rows[period.blocks[flow.action]]
            accrued = ledger.discounts[step] * ledger.accrued(logs, rows)[:, None]
            values += errors.pull(step, 0, flow, moves.forgotten(), accrued)
        for flow in to_dynamics:
            block = period.blocks[flow.action]
            following = ahead.take(period.successor[block], axis=2)
            following[..., ~period.continues[block]] = ledger.on_termination(step)[:, None, None]
            values += errors.pull(step, 1, flow, moves, following)
        ahead = values

    value = ahead[:, 0] @ fit.start
    errors.influence[0] += fit.start * (ahead[:, 0] - value[:, None])
    influence = np.empty((ledger.size, len(logs)))
    influence[:, fit.order] = np.hstack(errors.influence)
    return replace(
        weighted_sum(logs, ledger, value=value, influence=influence, weight=weight),
        uncovered=errors.uncovered.reshape(ledger.size, -1),
        unreached=errors.unreached.reshape(ledger.size, -1),
        unlogged=errors.unlogged,
    )


def _push(
    period: Period, bridges: list[Bridge], moves: Moves, mass: Floats, states: Floats
) -> tuple[Floats, list[_Flow]]:
    """Next nodes × rows of weights, and the flow through each action that the policy takes."""
    weights, flows = np.zeros((moves.next_nodes, len(period.rows))), []
    for action, (bridge, block) in enumerate(zip(bridges, period.blocks, strict=True)):
        chance, edge = moves.chance[action], moves.edge[action]
        if not chance.any():
            continue
        sent = _route(mass * chance, edge, moves.next_nodes) @ period.observed
        own = bridge.weights(states) * chance[:, block]
        own = _route(own, _part(edge, block), moves.next_nodes)
        gap = sent - own @ bridge.observed
        weights[:, block] = own + bridge.weights(gap)
        flows.append(_Flow(bridge=bridge, action=action, states=states, sent=sent, gap=gap))
    if bridges is period.dynamics:
        weights *= period.continues
    return weights, flows


class _Errors:
    """Runs the backward pass through each bridge, and keeps what it shows of the errors."""

    def __init__(self, fit: Fit, totals: int) -> None:
        self.fit, layout = fit, fit.layout
        self.influence = [np.zeros((totals, len(period.rows))) for period in fit.periods]
        bridges = (totals, len(fit.periods), 2, len(fit.logs.actions))
        self.uncovered = np.zeros((*bridges, layout.exogenous))
        self.unreached = np.zeros((*bridges, layout.observed - layout.exogenous))
        self.unlogged = 0.0

    def pull(self, step: int, kind: int, flow: _Flow, moves: Moves, targets: Floats) -> Floats:
        """From `targets` on one action's rows (totals × next nodes × rows), that action's share
        of the value bridges on all rows (totals × nodes × rows)."""
        bridge, index = flow.bridge, self.fit.index(step)
        period = self.fit.periods[index]
        block = period.blocks[flow.action]
        chance, edge = moves.chance[flow.action], moves.edge[flow.action]

        coefficients = bridge.solve(targets)
        fitted = _evaluate(coefficients, period.observed)
        residual = targets - fitted[..., block]
        taken = chance[:, block] * _follow(residual, _part(edge, block))
        values = _evaluate(bridge.solve(taken), period.observed)
        taken -= values[..., block]
        values += chance * _follow(fitted, edge)

        self.influence[index][:, block] += bridge.inflation * (
            np.einsum("mn,omn->on", bridge.weights(flow.states), taken)
            + np.einsum("mn,omn->on", bridge.weights(flow.gap), residual)
        )
        sent, share = flow.sent.sum(axis=0), np.abs(flow.sent[:, 0]) + 1e-30
        noise = np.einsum("omn,omn->om", residual, residual) / max(residual.shape[2], 1)
        effect = (coefficients[..., self.fit.layout.state] ** 2).sum(axis=2)
        noise, effect = np.sqrt(np.array([noise, effect]) @ share / share.sum())
        place = (slice(None), index, kind, flow.action)
        self.uncovered[place] += np.outer(noise * bridge.inflation, sent @ bridge.uncovered)
        self.unreached[place] += np.outer(effect, sent @ bridge.unreached)
        if bridge.rows < 2:
            self.unlogged += abs(sent[0])
        return values


def _evaluate(coefficients: Floats, observed: Floats) -> Floats:
    flat = coefficients.reshape(-1, observed.shape[1]) @ observed.T
    return flat.reshape(*coefficients.shape[:2], len(observed))


def _part(edge: Ints, block: slice) -> Ints:
    return edge if edge.shape[1] == 1 else edge[:, block]


def _route(mass: Floats, edge: Ints, next_nodes: int) -> Floats:
    """From nodes × rows to next nodes × rows."""
    if next_nodes == 1:
        return mass.sum(axis=0, keepdims=True) if len(mass) > 1 else mass
    rows = mass.shape[1]
    return np.bincount(_flat(edge, rows).ravel(), mass.ravel(), next_nodes * rows).reshape(
        next_nodes, rows
    )


def _follow(values: Floats, edge: Ints) -> Floats:
    """From totals × next nodes × rows to totals × nodes × rows."""
    totals, next_nodes, rows = values.shape
    if next_nodes == 1:
        return values
    return values.reshape(totals, next_nodes * rows).take(_flat(edge, rows), axis=1)


def _flat(edge: Ints, rows: int) -> Ints:
    return edge.astype(int) * rows + np.arange(rows)
