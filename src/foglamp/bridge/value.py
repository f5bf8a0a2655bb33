"""The value of a policy with finitely many memory nodes (Hong, Qi and Xu, Theorem 3.5).

Forward, the law of (node, observation) at each step is a signed mass on the logged rows. The
bridges turn it into weights on the rows of each action, which carry it to those rows' successors.
Backward, the same recursion gives value bridges, whose residuals give each episode's influence.

Each action's rows would estimate their own law of the current observation, and those laws would
not add up to one. A second set of weights ties them: it makes up the gap between what the policy
sends to an action and what that action's weighted rows hold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.periods import Fit
from foglamp.bridge.sharpening import sharpen
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.moments import CHUNK, chunks
from foglamp.policies.moves import Controller, Moves
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum


_UNEXPLAINED_SHIFT = 2.0
"""What X predicts is only part of a hidden state's effect, and that effect lasts beyond a step."""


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


@dataclass(frozen=True)
class _Course:
    """The forward pass."""

    rewards: list[list[_Flow]]
    """A run of steps with the same bridges and moves goes through the reward bridges once, with
    its masses discounted and summed. Only the run's last step has flows."""
    dynamics: list[list[_Flow]]
    weight: Floats
    """Each row's weight in the totals."""
    arrivals: Floats
    """The mass that reached each row, over all steps."""


def measure(fit: Fit, controller: Controller, ledger: Ledger) -> Measurement:
    moves_at = lru_cache(2)(controller(fit.design.order))
    course, errors = _forward(fit, moves_at, ledger), _Errors(fit, ledger.size)
    accrued = ledger.accrued(fit.logs, fit.design.order)[:, None]
    ahead = earned = np.zeros(0)
    for step in reversed(range(ledger.horizon)):
        moves = moves_at(step)
        if course.rewards[step]:
            earned = np.zeros((ledger.size, moves.nodes, len(fit.logs)))
        for flow in course.rewards[step]:
            errors.pull(0, flow, moves.forgotten(), accrued[..., flow.bridge.block], earned)
            errors.miss(flow)
        values = ledger.discounts[step] * earned
        for flow in course.dynamics[step]:
            targets = ahead.take(fit.successor[flow.bridge.block], axis=2)
            ending = ledger.on_termination(step)[:, None, None]
            np.copyto(targets, ending, where=~fit.continues[flow.bridge.block])
            errors.pull(1, flow, moves, targets, values)
        ahead = values

    value = ahead[:, 0] @ fit.start
    influence = fit.by_episode(errors.influence + fit.start * (ahead[:, 0] - value[:, None]))
    value, influence = sharpen(fit, value, influence, course.arrivals)
    return replace(
        weighted_sum(ledger, value=value, influence=influence, weight=course.weight),
        uncovered=errors.uncovered.reshape(ledger.size, -1),
        unreached=errors.unreached.reshape(ledger.size, -1),
        unlogged=errors.unlogged,
    )


def _forward(fit: Fit, moves_at: Callable[[int], Moves], ledger: Ledger) -> _Course:
    observed, mass, run = fit.design.observed, fit.start[None], np.zeros(())
    course = _Course([], [], np.zeros(len(observed)), np.zeros(len(observed)))
    for step in range(ledger.horizon):
        period, moves, last = fit.period(step), moves_at(step), step == ledger.horizon - 1
        course.arrivals[:] += mass.sum(axis=0)
        run = run + ledger.discounts[step] * mass
        to_rewards: list[_Flow] = []
        to_dynamics: list[_Flow] = []
        if last or fit.period(step + 1) is not period or moves_at(step + 1) is not moves:
            weights, to_rewards = _push(observed, period.rewards, moves.forgotten(), run)
            course.weight[:] += weights[0]
            run = np.zeros(())
        if not last:
            weights, to_dynamics = _push(observed, period.dynamics, moves, mass)
            mass = np.zeros_like(weights)
            mass[:, fit.successor] = weights * fit.continues
        course.rewards.append(to_rewards)
        course.dynamics.append(to_dynamics)
    return course


def _push(
    observed: Floats, bridges: list[Bridge], moves: Moves, mass: Floats
) -> tuple[Floats, list[_Flow]]:
    """Next nodes × rows of weights, and the flow through each action that the policy takes."""
    weights, flows, states = np.zeros((moves.next_nodes, len(observed))), [], mass @ observed
    for action, bridge in enumerate(bridges):
        chance, edge, block = moves.chance[action], moves.edge[action], bridge.block
        if not chance.any():
            continue
        sent = sum(
            _route(mass[:, rows] * chance[:, rows], _part(edge, rows), moves.next_nodes)
            @ observed[rows]
            for rows in chunks(len(observed), 4 * CHUNK)
        )
        own = bridge.weights(states) * chance[:, block]
        own = _route(own, _part(edge, block), moves.next_nodes)
        gap = sent - own @ bridge.observed
        weights[:, block] = own + bridge.weights(gap)
        flows.append(_Flow(bridge=bridge, action=action, states=states, sent=sent, gap=gap))
    return weights, flows


class _Errors:
    """Runs the backward pass through each bridge, and keeps what it shows of the errors."""

    def __init__(self, fit: Fit, totals: int) -> None:
        self.fit, layout, actions = fit, fit.design.layout, len(fit.logs.actions)
        self.influence = np.zeros((totals, len(fit.logs)))
        # Unlike noise, these lean the same way at every step, so steps add before squaring.
        self.uncovered = np.zeros((totals, actions, 2, layout.exogenous))
        self.unreached = np.zeros((totals, actions, 1 + layout.observed - layout.exogenous))
        self.unlogged = 0.0

    def pull(self, kind: int, flow: _Flow, moves: Moves, targets: Floats, out: Floats) -> None:
        """From `targets` on one action's rows (totals × next nodes × rows), add that action's
        share of the value bridges to `out` (totals × nodes × all rows)."""
        bridge, block, design = flow.bridge, flow.bridge.block, self.fit.design
        chance, edge = moves.chance[flow.action], moves.edge[flow.action]

        coefficients = bridge.solve(targets)
        residual = targets - _evaluate(coefficients, bridge.observed)
        taken = chance[:, block] * _follow(residual, _part(edge, block))
        correction = bridge.solve(taken)
        for rows in chunks(out.shape[2], 4 * CHUNK):
            direct = _follow(_evaluate(coefficients, design.observed[rows]), _part(edge, rows))
            out[..., rows] += chance[:, rows] * direct + _evaluate(
                correction, design.observed[rows]
            )
        taken -= _evaluate(correction, bridge.observed)

        self.influence[:, block] += bridge.inflation * (
            np.einsum("mn,omn->on", bridge.weights(flow.states), taken)
            + np.einsum("mn,omn->on", bridge.weights(flow.gap), residual)
        )
        sent, share = flow.sent.sum(axis=0), np.abs(flow.sent[:, 0]) + 1e-30
        noise = np.einsum("omn,omn->om", residual, residual) / max(residual.shape[2], 1)
        effect = (coefficients[..., design.layout.state] ** 2).sum(axis=2)
        noise, effect = np.sqrt(np.array([noise, effect]) @ share / share.sum())
        noise *= bridge.inflation
        self.uncovered[:, flow.action, kind] += np.outer(noise, sent @ bridge.uncovered)
        self.unreached[:, flow.action, 1:] += np.outer(effect, sent @ bridge.unreached)
        if bridge.rows < 2:
            self.unlogged += abs(sent[0])

    def miss(self, flow: _Flow) -> None:
        """Allow for a part of the hidden state that the proxies do not show."""
        if (unexplained := self.fit.unexplained) is not None:
            mass = flow.sent[0, 0]
            self.unreached[: len(unexplained), flow.action, 0] += (
                _UNEXPLAINED_SHIFT * mass * unexplained
            )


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
    routed = np.bincount(_flat(edge, rows).ravel(), mass.ravel(), next_nodes * rows)
    return routed.reshape(next_nodes, rows)


def _follow(values: Floats, edge: Ints) -> Floats:
    """From totals × next nodes × rows to totals × nodes × rows."""
    totals, next_nodes, rows = values.shape
    if next_nodes == 1:
        return values
    return values.reshape(totals, next_nodes * rows).take(_flat(edge, rows), axis=1)


def _flat(edge: Ints, rows: int) -> Ints:
    return edge.astype(int) * rows + np.arange(rows)
