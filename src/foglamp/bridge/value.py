"""The value of a policy with finitely many memory nodes (Hong, Qi and Xu, Theorem 3.5).

Forward, the law of (node, observation) at each step is a signed mass on the logged rows. The
bridges turn it into weights on the rows of each action, which carry it to those rows' successors.
Backward, the same recursion gives value bridges, whose residuals give each episode's influence.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foglamp.arrays import Floats
from foglamp.bridge.errors import Errors
from foglamp.bridge.fit import Fit
from foglamp.bridge.flows import Fitted, Flow, Worth, arrive, pull, push, value_bridges
from foglamp.bridge.sharpening import sharpen
from foglamp.policies.moves import Controller, Mixture, remembered
from foglamp.results.course import Moment
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, weighted_sum

_ROWS_IN_REACH = 3.84
"""A 95% interval reaches this many times `above` upward."""


@dataclass(frozen=True)
class _Forward:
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
    moves_at = remembered(controller, ledger.horizon)
    forward = _forward(fit, moves_at, ledger)
    errors = Errors(fit, ledger)
    ahead = _backward(fit, moves_at, ledger, forward, errors)
    value: Floats = ahead[:, 0] @ fit.start
    influence: Floats = fit.by_episode(
        errors.influence + fit.start * (ahead[:, 0] - value[:, None])
    )
    if ledger.names[0] == fit.logs.roles.reward:
        value[:1], influence[:1] = sharpen(fit, value[:1], influence[:1], forward.arrivals)
    measured = weighted_sum(ledger, value=value, influence=influence, weight=forward.weight)
    return replace(
        measured,
        above=measured.above + errors.understated / _ROWS_IN_REACH,
        uncovered=errors.uncovered,
        unreached=errors.unreached,
        survival=forward.survival,
        unlogged=errors.unlogged,
    )


def _forward(fit: Fit, moves_at: Controller, ledger: Ledger) -> _Forward:
    mass, run, rows = fit.start[None], None, len(fit.logs)
    forward = _Forward([], [], np.zeros(rows), np.zeros(rows), np.zeros(ledger.horizon))
    for step, discount in enumerate(ledger.discounts):
        period = fit.period(step)
        moves = moves_at(step)
        last = step == ledger.horizon - 1
        forward.arrivals[:] += mass.sum(axis=0)
        forward.survival[step] = mass.sum()
        arrival = arrive(fit, step, moves, mass)
        run = arrival.final(discount) + run if run else arrival.final(discount)
        to_rewards: list[Flow] = []
        to_dynamics: list[Flow] = []
        if last or fit.period(step + 1) is not period or moves_at(step + 1) is not moves:
            weights, to_rewards = push(fit, period.rewards, moves, run)
            forward.weight[:] += weights[0]
            run = None
        if not last:
            weights, to_dynamics = push(fit, period.dynamics, moves, arrival)
            mass = fit.onward(weights)
        forward.rewards.append(to_rewards)
        forward.dynamics.append(to_dynamics)
    return forward


def _backward(
    fit: Fit, moves_at: Controller, ledger: Ledger, forward: _Forward, errors: Errors
) -> Floats:
    """The first step's value bridges: totals × nodes × rows. Each fit is noted in `errors`."""
    accrued = ledger.accrued(fit.logs, fit.design.order)[:, None]

    def fit_rewards(flow: Flow, step: int) -> Fitted:
        targets = accrued[..., flow.bridge.block]
        errors.note(flow, fitted := pull(fit, flow, moves_at(step), targets))
        errors.note_outcomes(flow, targets, fitted)
        return fitted

    def fit_future(flow: Flow, step: int) -> Fitted:
        targets = fit.following(
            ahead, flow.bridge.block, ledger.on_termination(step)[:, None, None]
        )
        errors.note(flow, fitted := pull(fit, flow, moves_at(step), targets))
        return fitted

    ahead: Floats = np.zeros(0)
    for step in reversed(range(ledger.horizon)):
        if forward.rewards[step]:  # It is the last of its run, and serves the earlier ones too.
            earned = Worth.of(fit_rewards(flow, step) for flow in forward.rewards[step])
        worth = earned * ledger.discounts[step]
        if forward.dynamics[step]:
            worth += Worth.of(fit_future(flow, step) for flow in forward.dynamics[step])
        ahead = value_bridges(fit, step, moves_at(step), worth)
    return ahead


def moments(fit: Fit, mixture: Mixture, ledger: Ledger) -> Iterator[Moment]:
    """The forward pass alone, with each step's own weights."""
    masses = [chance * fit.start[None] for _, chance in mixture]
    for step in range(ledger.horizon):
        period, weight = fit.period(step), np.zeros(len(fit.logs))
        actions, unseen = np.zeros(len(fit.logs.actions)), 0.0
        for plan, (controller, _) in enumerate(mixture):
            moves = controller(step)
            arrival = arrive(fit, step, moves, masses[plan])
            weights, flows = push(fit, period.rewards, moves, arrival.final())
            weight += weights[0]
            for flow in flows:
                actions[flow.action] += flow.sent[0, 0]
                unseen += flow.sent[0, 0] if flow.bridge.rows < 2 else flow.beyond
            if step + 1 < ledger.horizon:
                masses[plan] = fit.onward(push(fit, period.dynamics, moves, arrival)[0])
        rows = sum(bridge.rows for bridge in period.rewards)
        yield Moment(
            weight=weight, rows=rows, outcomes=fit.outcomes @ weight, actions=actions, unseen=unseen
        )
