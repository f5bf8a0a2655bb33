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

from foglamp.arrays import Floats, Ints, gather, scatter
from foglamp.bridge.errors import Errors, Flow
from foglamp.bridge.periods import Fit
from foglamp.bridge.sharpening import sharpen
from foglamp.bridge.stage_two import Bridge
from foglamp.kernels.moments import CHUNK, chunks
from foglamp.policies.moves import Controller, Moves
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum

_ROWS_AT_ONCE = 4 * CHUNK


@dataclass(frozen=True)
class _Course:
    """The forward pass."""

    rewards: list[list[Flow]]
    """A run of steps with the same bridges and moves goes through the reward bridges once, with
    its masses discounted and summed. Only the run's last step has flows."""
    dynamics: list[list[Flow]]
    weight: Floats
    """Each row's weight in the totals."""
    arrivals: Floats
    """The mass that reached each row, over all steps."""
    survival: Floats


def measure(fit: Fit, controller: Controller, ledger: Ledger) -> Measurement:
    """`controller` is on the design's rows."""
    moves_at = lru_cache(2)(controller)
    course, errors = _forward(fit, moves_at, ledger), Errors(fit, ledger)

    accrued = ledger.accrued(fit.logs, fit.design.order)[:, None]
    ahead: Floats = np.zeros(0)
    earned: Floats = np.zeros(0)
    for step in reversed(range(ledger.horizon)):
        moves = moves_at(step)
        if course.rewards[step]:
            earned = np.zeros((ledger.size, moves.nodes, len(fit.logs)))
        for flow in course.rewards[step]:
            _pull(fit, flow, moves.forgotten(), accrued[..., flow.bridge.block], earned, errors)
            errors.note_outcomes(flow)
        values: Floats = ledger.discounts[step] * earned
        for flow in course.dynamics[step]:
            targets = ahead.take(fit.successor[flow.bridge.block], axis=2)
            ending = ledger.on_termination(step)[:, None, None]
            np.copyto(targets, ending, where=~fit.continues[flow.bridge.block])
            _pull(fit, flow, moves, targets, values, errors)
        ahead = values

    value: Floats = ahead[:, 0] @ fit.start
    influence: Floats = fit.by_episode(
        errors.influence + fit.start * (ahead[:, 0] - value[:, None])
    )
    value, influence = sharpen(fit, value, influence, course.arrivals)
    return replace(
        weighted_sum(ledger, value=value, influence=influence, weight=course.weight),
        uncovered=errors.uncovered,
        unreached=errors.unreached,
        survival=course.survival,
        unlogged=errors.unlogged,
    )


def _forward(fit: Fit, moves_at: Controller, ledger: Ledger) -> _Course:
    mass, run, rows = fit.start[None], np.zeros(()), len(fit.logs)
    course = _Course([], [], np.zeros(rows), np.zeros(rows), np.zeros(ledger.horizon))
    for step in range(ledger.horizon):
        period, moves, last = fit.period(step), moves_at(step), step == ledger.horizon - 1
        course.arrivals[:] += mass.sum(axis=0)
        course.survival[step] = mass.sum()
        run = run + ledger.discounts[step] * mass
        to_rewards: list[Flow] = []
        to_dynamics: list[Flow] = []
        if last or fit.period(step + 1) is not period or moves_at(step + 1) is not moves:
            weights, to_rewards = _push(fit, period.rewards, moves.forgotten(), run)
            course.weight[:] += weights[0]
            run = np.zeros(())
        if not last:
            weights, to_dynamics = _push(fit, period.dynamics, moves, mass)
            mass = np.zeros_like(weights)
            mass[:, fit.successor] = weights * fit.continues
        course.rewards.append(to_rewards)
        course.dynamics.append(to_dynamics)
    return course


def _push(fit: Fit, bridges: list[Bridge], moves: Moves, mass: Floats) -> tuple[Floats, list[Flow]]:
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


def _pull(fit: Fit, flow: Flow, moves: Moves, targets: Floats, out: Floats, errors: Errors) -> None:
    """From `targets` on one action's rows (totals × next nodes × rows), add that action's share of
    the value bridges to `out` (totals × nodes × all rows), and note what it shows of the errors."""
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
    errors.note(flow, coefficients, residual, taken)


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
