"""One step through the bridges: forward from a mass on the rows, and backward from targets.

Each action's rows would estimate their own law of the current observation, and those laws would
not add up to one. A second set of weights ties them: it makes up the gap between what the policy
sends to an action and what that action's weighted rows hold.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints, Values, gather, scatter
from foglamp.bridge.fit import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.policies.moves import Moves


@dataclass(frozen=True)
class Arrival:
    """The mass at one step, as embeddings, for each action that the policy takes. It is all that
    the bridges need to know of that mass."""

    states: Floats
    """Actions × nodes × φ."""
    sent: Floats
    """Actions × next nodes × φ."""
    beyond: Floats

    def __add__(self, other: "Arrival") -> "Arrival":
        return Arrival(
            self.states + other.states, self.sent + other.sent, self.beyond + other.beyond
        )

    def final(self, discount: float = 1.0) -> "Arrival":
        """For the reward bridges, after which the node makes no difference."""
        sent = self.sent.sum(axis=1, keepdims=True)
        return Arrival(discount * self.states, discount * sent, discount * self.beyond)


@dataclass(frozen=True)
class Fitted:
    """A bridge's fit to some targets. Each array starts with the totals' axis."""

    coefficients: Floats
    """Next nodes × φ."""
    correction: Floats
    """Nodes × φ: the second fit, to the part of the residual that the policy takes."""
    residual: Floats
    """Next nodes × rows."""
    taken: Floats
    """Nodes × rows: the residual of the second fit."""


@dataclass(frozen=True)
class Worth:
    """The coefficients and corrections of some `Fitted`, with a first axis for their actions."""

    coefficients: Floats
    corrections: Floats

    @classmethod
    def of(cls, fits: Iterable[Fitted]) -> "Worth":
        """It keeps no residuals, which are as large as the rows."""
        pairs = [(each.coefficients, each.correction) for each in fits]
        return cls(*map(np.array, zip(*pairs, strict=True)))

    def __add__(self, other: "Worth") -> "Worth":
        return Worth(self.coefficients + other.coefficients, self.corrections + other.corrections)

    def __mul__(self, factor: float) -> "Worth":
        return Worth(self.coefficients * factor, self.corrections * factor)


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
        share = np.clip(self.sent[:, 0].sum() / (whole[0] or 1), -1, 1)
        return self.gap.sum(axis=0) + whole * share

    def parts(self, fitted: Fitted) -> tuple[tuple[Floats, Floats], ...]:
        """Each set of weights' states, with the residuals that they weigh."""
        return (self.states, fitted.taken), (self.gap, fitted.residual)

    def influence(self, fitted: Fitted) -> Floats:
        """Totals × the bridge's rows."""
        weighted = [
            np.einsum("mn,omn->on", self.bridge.weights(q), r) for q, r in self.parts(fitted)
        ]
        return self.bridge.inflation * (weighted[0] + weighted[1])


def _thinnings(fit: Fit, moves: Moves) -> tuple[list[Floats], Ints]:
    """The densities that the policy's actions have, and each action's place among them, from 1.
    Those that have none share the place 0.

    Weights that tried to reach covariates where an action is never seen would be wild, even for a
    policy that avoids them. Thinning the mass there, and dividing back, is exact.
    """
    every = [fit.coverage[action].density for action in moves.actions]
    has_one = np.array([density is not None for density in every])
    return [density for density in every if density is not None], has_one * has_one.cumsum()


def arrive(fit: Fit, step: int, moves: Moves, mass: Floats) -> Arrival:
    """From nodes × rows of `mass`. All actions share one product, and so one pass over the rows."""
    densities, place = _thinnings(fit, moves)
    parts, beyond = [], np.zeros(len(place))
    for rows in fit.reached(step):
        own = mass[:, rows]
        sent = moves.spread(own, rows)
        thinned = (own * density[rows] for density in densities)
        parts.append(np.vstack([own, *thinned, *sent]) @ fit.design.observed[rows])
        for i, action in enumerate(moves.actions):
            if (unseen := fit.coverage[action].unseen) is not None:
                beyond[i] += sent[i].sum(axis=0) @ unseen[rows]
    states, sent = np.split(np.sum(parts, axis=0), [(1 + len(densities)) * moves.nodes])
    return Arrival(
        states.reshape(1 + len(densities), moves.nodes, -1)[place],
        sent.reshape(len(place), moves.next_nodes, -1),
        beyond,
    )


def push(
    fit: Fit, bridges: list[Bridge], moves: Moves, arrival: Arrival
) -> tuple[Floats, list[Flow]]:
    """Next nodes × rows of weights, and the flow through each action that the policy takes."""
    count = arrival.sent.shape[1]
    weights, flows = np.zeros((count, len(fit.logs))), []
    by_action = zip(moves.actions, arrival.states, arrival.sent, arrival.beyond, strict=True)
    for action, states, sent, beyond in by_action:
        bridge = bridges[action]
        own = bridge.weights(states) * _taking(fit, moves, action, bridge.block)
        own = _route(own, moves.edge(action, bridge.block), count)
        gap = sent - own @ bridge.observed
        np.add(own, bridge.weights(gap), out=weights[:, bridge.block])
        flows.append(
            Flow(bridge=bridge, action=action, states=states, sent=sent, gap=gap, beyond=beyond)
        )
    return weights, flows


def pull(fit: Fit, flow: Flow, moves: Moves, targets: Floats) -> Fitted:
    """To `targets` on one action's rows, as totals × next nodes × rows."""
    bridge, action = flow.bridge, flow.action
    coefficients = bridge.solve(targets)
    residual = targets - _evaluate(coefficients, bridge.observed)
    taken = _follow(residual, moves.edge(action, bridge.block))
    taken = taken * _taking(fit, moves, action, bridge.block)
    correction = bridge.solve(taken)
    taken -= _evaluate(correction, bridge.observed)
    return Fitted(coefficients, correction, residual, taken)


def value_bridges(fit: Fit, step: int, moves: Moves, worth: Worth) -> Floats:
    """The reverse of `arrive`: totals × nodes × rows."""
    densities, place = _thinnings(fit, moves)
    actions, totals, _, width = worth.coefficients.shape
    shape = totals, actions, moves.next_nodes
    direct = np.broadcast_to(worth.coefficients.swapaxes(0, 1), (*shape, width)).reshape(-1, width)
    corrections = (worth.corrections[place == i].sum(axis=0) for i in range(1 + len(densities)))
    stacked = np.vstack([direct, *(each.reshape(-1, width) for each in corrections)])
    values = np.zeros((totals, moves.nodes, len(fit.logs)))
    for rows in fit.reached(step):
        plain, corrected = np.split(stacked @ fit.design.observed[rows].T, [len(direct)])
        own = moves.expected(plain.reshape(*shape, -1), rows)
        everywhere, *thinned = corrected.reshape(-1, *own.shape)
        own += everywhere
        for each, density in zip(thinned, densities, strict=True):
            own += each * density[rows]
        values[..., rows] = own
    return values


def _taking(fit: Fit, moves: Moves, action: int, block: slice) -> Values:
    chance = moves.chance(action, block)
    density = fit.coverage[action].density
    return chance if density is None else chance / density[block]


def _evaluate(coefficients: Floats, observed: Floats) -> Floats:
    flat = coefficients.reshape(-1, observed.shape[1]) @ observed.T
    return flat.reshape(*coefficients.shape[:2], len(observed))


def _route(mass: Floats, edge: Ints, next_nodes: int) -> Floats:
    """From nodes × rows to next nodes × rows."""
    if next_nodes == 1:
        return mass.sum(axis=0, keepdims=True) if len(mass) > 1 else mass
    return scatter(mass, edge, next_nodes)


def _follow(values: Floats, edge: Ints) -> Floats:
    """From totals × next nodes × rows to totals × nodes × rows."""
    return values if values.shape[1] == 1 else gather(values, edge)
