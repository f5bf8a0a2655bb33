"""The value of any history-dependent policy: Monte Carlo through the filtered state (Remark 3.6).

Rows are grouped into cells by the columns that the rule reads. Each action and cell has an
operator, Σ wₙ(·) ⊗ (outcomes, φ(next W)), that moves the state on. Particles draw a cell from
their state, a row from the cell and an action from the rule, and carry a signed weight. A short
tree of few distinct observations is enumerated, and then nothing is drawn at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.bridge.cells import Cells, find_cells
from foglamp.bridge.fit import Fit
from foglamp.bridge.stage_two import Bridge
from foglamp.bridge.value import measure
from foglamp.kernels.moments import chunks
from foglamp.policies.moves import Chances, Controller, Moves
from foglamp.policies.playing import Paths, draw
from foglamp.policies.rules import FromHistory
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement

_PASTS = 256
_MOST_STRETCHES = 8
_MOST_PARTICLES = 50_000
_MOST_NUMBERS = 20_000_000
"""Particles × steps × features, which are kept for the backward pass."""


@dataclass(frozen=True, kw_only=True)
class _Generation:
    """The particles at one step, after each has its observation and action."""

    parent: Ints
    factor: Floats
    """One over the chance of having been drawn."""
    state: Floats
    key: Ints
    """action × cells + cell."""

    def groups(self) -> Iterator[tuple[int, Ints]]:
        order = np.argsort(self.key, kind="stable")
        keys, starts = np.unique(self.key[order], return_index=True)
        return zip(keys, np.split(order, starts[1:]), strict=True)


def measure_history(
    fit: Fit, policy: FromHistory, ledger: Ledger, rng: np.random.Generator
) -> Measurement:
    cells = find_cells(fit.logs, policy, ledger.horizon, rng)
    model = _CellModel(fit, cells, ledger)
    generations, pasts, exact = _simulate(model, policy, rng)
    value, influence, simulation = _differentiate(model, generations)

    # The rule with a past drawn afresh at each step has no memory, so it is evaluated on the rows
    # themselves. That shows what the logs cannot settle, and what the cells blur.
    forgetful = _forgetful(fit, policy, pasts, rng)
    sharp = measure(fit, forgetful.__getitem__, ledger)
    if not cells.exact:
        blurred = cells.averaging(forgetful, fit.design.order)
        blur = sharp - measure(fit, blurred.__getitem__, ledger)
        value, influence = value + blur.value, influence + blur.influence
        simulation = np.hypot(simulation, blur.value / 2)
    return replace(sharp, value=value, influence=influence, simulation=simulation * (not exact))


def without_memory(
    fit: Fit, policy: FromHistory, ledger: Ledger, rng: np.random.Generator
) -> Controller:
    model = _CellModel(fit, find_cells(fit.logs, policy, ledger.horizon, rng), ledger)
    return _forgetful(fit, policy, _simulate(model, policy, rng)[1], rng).__getitem__


class _CellModel:
    def __init__(self, fit: Fit, cells: Cells, ledger: Ledger) -> None:
        self.fit, self.cells, self.ledger = fit, cells, ledger
        # Total mass is 1 only up to noise, so it must not multiply the outcomes' level.
        self.level = ledger.accrued(fit.logs, fit.design.order).mean(axis=1)
        self.operators = lru_cache(1)(self._operators)

    def bridges(self, index: int) -> Iterator[tuple[int, int, Bridge, Ints, Floats]]:
        """Each bridge of a period, by kind and action, with its rows and what followed them."""
        fit, period = self.fit, self.fit.periods[index]
        for action, bridge in enumerate(period.rewards):
            rows = fit.design.order[bridge.block]
            accrued = self.ledger.accrued(fit.logs, rows).T - self.level
            yield 0, action, bridge, rows, np.c_[np.ones(len(rows)), accrued]
        for action, bridge in enumerate(period.dynamics):
            moves = fit.moves(bridge.block, fit.design.observed)
            yield 1, action, bridge, fit.design.order[bridge.block], moves

    def _operators(self, index: int) -> tuple[Floats, Floats]:
        """By key: state × (mass, totals), and state × (termination, next state)."""
        width = self.fit.design.layout.observed
        operators: tuple[list[Floats], list[Floats]] = ([], [])
        for kind, _, bridge, rows, targets in self.bridges(index):
            weights = bridge.weights(np.eye(width))
            operators[kind].extend(weights[:, n] @ targets[n] for n in self.cells.members(rows))
        return np.array(operators[0]), np.array(operators[1])

    def cell_chances(self, step: int, state: Floats) -> Floats:
        """Where to look for each particle's observation. Any chances above zero are unbiased."""
        index, count = self.fit.index(step), self.cells.count
        sizes = np.array([bridge.rows for bridge in self.fit.periods[index].rewards])
        mass = self.operators(index)[0][:, :, 0].reshape(len(sizes), count, -1)
        likely = np.abs(state @ np.tensordot(sizes, mass, 1).T) + 1e-300
        return 0.9 * likely / likely.sum(axis=1, keepdims=True) + 0.1 * self.cells.share


def _simulate(
    model: _CellModel, policy: FromHistory, rng: np.random.Generator
) -> tuple[list[_Generation], list[Paths], bool]:
    fit, cells, horizon = model.fit, model.cells, model.ledger.horizon
    actions = len(fit.logs.actions)
    budget = int(
        np.clip(_MOST_NUMBERS / horizon / fit.design.layout.observed, 2000, _MOST_PARTICLES)
    )
    exact = cells.exact and (cells.count * actions) ** horizon <= budget
    count = 1 if exact else budget
    state = np.tile(fit.start @ fit.design.observed / count, (count, 1))
    paths, generations, pasts = Paths.empty(fit.logs, count), [], []
    action: Ints
    for step in range(horizon):
        pasts.append(paths[rng.integers(len(state), size=_PASTS)])
        if exact:
            parent, cell = np.divmod(np.arange(len(state) * cells.count), cells.count)
            paths = paths[parent].seeing(cells.draw_rows(cell, rng))
            chances = paths.chances(policy)
            action, branch = chances.nonzero()
            parent = parent[branch]
            cell = cell[branch]
            factor = 1.0 * chances[action, branch]
            paths = paths[branch]
        else:
            parent = np.arange(count)
            proposal = model.cell_chances(step, state)
            cell = draw(proposal, rng)
            paths = paths.seeing(cells.draw_rows(cell, rng))
            action = draw(paths.chances(policy).T, rng)
            factor = 1 / proposal[parent, cell]
        paths = paths.taking(action)
        generation = _Generation(
            parent=parent,
            factor=factor,
            state=state[parent] * factor[:, None],
            key=action * cells.count + cell,
        )
        generations.append(generation)
        dynamics = model.operators(fit.index(step))[1]
        state = np.empty_like(generation.state)
        for key, members in generation.groups():
            state[members] = generation.state[members] @ dynamics[key, :, 1:]
    return generations, pasts, exact


def _differentiate(
    model: _CellModel, generations: list[_Generation]
) -> tuple[Floats, Floats, Floats]:
    """The totals, each episode's influence on them, and their Monte Carlo error."""
    fit, ledger = model.fit, model.ledger
    width, totals = fit.design.layout.observed, ledger.size
    influence = np.zeros((totals, len(fit.logs)))
    ahead = np.zeros((len(generations[-1].key), width, totals))
    gradients: list[Floats] = []
    for step, generation in reversed(list(enumerate(generations))):
        index = fit.index(step)
        rewards, dynamics = model.operators(index)
        gradients = gradients or [np.zeros((*kind.shape, totals)) for kind in (rewards, dynamics)]
        on_rewards = ledger.discounts[step] * np.eye(1 + totals, totals, -1)
        ending = ledger.on_termination(step) - model.level * ledger.discounts[step + 1 :].sum()
        ending *= step + 1 < ledger.horizon
        behind = np.empty_like(ahead)
        for key, members in generation.groups():
            state = generation.state[members]
            on_next = np.insert(ahead[members], 0, ending, axis=1)
            behind[members] = rewards[key] @ on_rewards + dynamics[key] @ on_next
            gradients[0][key] += np.multiply.outer(state.sum(axis=0), on_rewards)
            gradients[1][key] += np.tensordot(state, on_next, (0, 0))
        behind *= generation.factor[:, None, None]
        ahead = np.add.reduceat(
            behind[np.argsort(generation.parent, kind="stable")],
            np.unique(np.sort(generation.parent), return_index=True)[1],
        )
        if step == index:
            _add_influence(model, index, gradients, influence)
            gradients = []

    start = fit.start @ fit.design.observed
    bridge = ahead.mean(axis=0)
    value = start @ bridge
    influence[:, fit.design.order] += fit.start * (fit.design.observed @ bridge - value).T
    return (
        value + model.level * ledger.discounts.sum(),
        fit.logs.by_episode(influence),
        (start @ ahead).std(axis=0) / np.sqrt(len(ahead)),
    )


def _add_influence(model: _CellModel, index: int, gradients: list[Floats], out: Floats) -> None:
    """A row's influence is its weight times its residual, summed over the state's coordinates."""
    width, count = model.fit.design.layout.observed, model.cells.count
    for kind, action, bridge, rows, targets in model.bridges(index):
        weights = bridge.weights(np.eye(width))
        members = model.cells.members(rows)
        for total, influence in enumerate(out):
            worth = np.empty_like(weights)
            for cell, inside in enumerate(members):
                worth[:, inside] = (
                    gradients[kind][action * count + cell, ..., total] @ targets[inside].T
                )
            worth -= bridge.solve(worth) @ bridge.observed.T
            influence[rows] += bridge.inflation * np.einsum("dn,dn->n", weights, worth)


def _forgetful(
    fit: Fit, policy: FromHistory, pasts: list[Paths], rng: np.random.Generator
) -> list[Moves]:
    """For each step, the rule's choice on every row, after a past drawn at random.

    Over a long horizon, neighbouring steps share one set of moves, to which each contributes.
    """
    rows = fit.design.order
    moves: list[Moves] = []
    for steps in np.array_split(np.arange(len(pasts)), min(len(pasts), _MOST_STRETCHES)):
        chance = np.empty((len(fit.logs.actions), 1, len(rows)))
        for step, share in zip(
            steps, np.array_split(rng.permutation(len(rows)), len(steps)), strict=True
        ):
            for part in (share[each] for each in chunks(len(share))):
                past = pasts[step][rng.integers(_PASTS, size=len(part))]
                chance[:, 0, part] = past.seeing(rows[part]).chances(policy)
        moves += [Chances(chance, 1)] * len(steps)
    return moves
