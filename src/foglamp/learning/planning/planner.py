"""Policies as plans on a fixed graph of memory nodes, valued and improved through the operators.

Nothing here touches the logged rows, so a sweep costs the same for any amount of data.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, gather, scatter, times
from foglamp.bridge.operators import Region
from foglamp.kernels.clusters import cluster
from foglamp.learning.planning.plans import Anchors, Choice, Course, Operators, Plan, split
from foglamp.policies.scores import LEAST_LIKELIHOOD, Scores, best, choose
from foglamp.results.ledger import Ledger

_PRIOR_MASS = 0.01
"""A node that a plan hardly visits falls back on the logs' average state."""
_NEVER = -1e100


class Planner:
    def __init__(
        self,
        regions: list[Region],
        anchors: Anchors,
        ledger: Ledger,
        *,
        start: Floats,
        logged: Bools,
        nodes: int,
        rng: np.random.Generator,
        left: Bools | None = None,
    ) -> None:
        """`logged` is periods × actions: those that have rows enough to be chosen at all.

        `left` is what hard limits leave, as actions × anchors: at first and then, if it matters,
        after each action. In that case every action leads to nodes of its own.
        """
        self.regions, self.anchors, self.ledger = regions, anchors, ledger
        self.start, self.logged, self.left = start[None], logged, left
        self._remembers = left is not None and len(left) > 1
        self.centre = [region.centre for region in regions]
        self.steps = range(ledger.horizon)
        self._endings = [*map(ledger.on_termination, self.steps)]
        self.edges: list[Scores] = []
        self._next: list[Ints] = []
        self._constants: list[list[Choice]] = []
        self._grow_graph(max(nodes // logged.shape[1], 1) if self._remembers else nodes, rng)

    def constant(self, action: int) -> Plan:
        """The plan that takes one action wherever it may."""
        return [choices[action] for choices in self._constants]

    def spliced(self, first: Plan, second: Plan, step: int) -> Plan | None:
        """The plan that changes from one to the other at `step`, if there can be one."""
        return first[:step] + second[step:]

    def forward(self, plan: Plan, operators: Operators) -> Course:
        totals = np.zeros(self.ledger.size)
        states = [self.start]
        inputs = []
        for step, choice in enumerate(plan):
            inputs.append(self._inputs(step, choice, states[step]))
            rewards = operators[self._place(step)]
            totals += self.ledger.discounts[step] * np.tensordot(inputs[step].sum(1), rewards, 3)
            if step + 1 in self.steps:
                moved = self._moved(step, inputs[step], operators)
                totals += moved[:, 0].sum() * self._endings[step]
                states.append(moved[:, 1:])
        return Course(totals, states, inputs)

    def gradient(
        self, plan: Plan, course: Course, operators: Operators, weights: Floats
    ) -> Operators:
        """Of `totals @ weights`, with respect to the operators."""
        gradients = [np.zeros_like(each) for each in operators]
        ahead: Floats = np.zeros(0)
        for step in reversed(self.steps):
            place, inputs = self._place(step), course.inputs[step]
            on_totals = self.ledger.discounts[step] * weights
            gradients[place] += np.multiply.outer(inputs.sum(axis=1), on_totals)
            if step + 1 in self.steps:
                on_next = self._on_next(step, ahead, weights)
                flat = inputs.reshape(*inputs.shape[:2], -1)
                gradients[place + 1] += (flat.mT @ on_next).reshape(operators[place + 1].shape)
            ahead = self._behind(plan[step], self._worth(step, ahead, operators, weights))
        return gradients

    def improve(self, course: Course, operators: Operators, weights: Floats) -> Plan:
        """From the last step back, each node's best action for `totals @ weights`."""
        return [choice for _, _, choice in self._sweep(course, operators, weights)][::-1]

    def _sweep(
        self, course: Course, operators: Operators, weights: Floats
    ) -> Iterator[tuple[int, Floats, Choice]]:
        ahead: Floats = np.zeros(0)
        for step in reversed(self.steps):
            worth = self._worth(step, ahead, operators, weights)
            choice = self._choice(step, self._scores(worth, course.states[step]))
            yield step, worth, choice
            ahead = self._behind(choice, worth)

    def _period(self, step: int) -> int:
        return min(step, len(self.logged) - 1)

    def _place(self, step: int) -> int:
        """Of the step's reward operator. Its dynamics' is the next."""
        return 2 * self._period(step)

    def _inputs(self, step: int, choice: Choice, states: Floats) -> Floats:
        anchors, routes = self.anchors, choice.routes
        inputs = np.einsum("mrj,md->rjd", choice.shares, states)
        if anchors.sharp.any():
            mass = scatter(times(states, anchors.on_state.T), choice.taken, len(routes))
            inputs[routes, 0] = np.where(
                anchors.sharp, times(mass, anchors.state), inputs[routes, 0]
            )
        return inputs.reshape(self.logged.shape[1], -1, *inputs.shape[1:])

    def _moved(self, step: int, inputs: Floats, operators: Operators) -> Floats:
        """Next nodes × (termination, next state)."""
        dynamics = operators[self._place(step) + 1]
        flat = inputs.reshape(*inputs.shape[:2], -1)
        return (flat @ dynamics.reshape(len(flat), flat.shape[2], -1)).sum(axis=0)

    def _on_next(self, step: int, ahead: Floats, weights: Floats) -> Floats:
        return np.column_stack([np.full(len(ahead), self._endings[step] @ weights), ahead])

    def _worth(self, step: int, ahead: Floats, operators: Operators, weights: Floats) -> Floats:
        """What a unit of each input is worth, in the inputs' shape."""
        place = self._place(step)
        worth = (operators[place] @ (self.ledger.discounts[step] * weights))[:, None]
        if step + 1 in self.steps:
            later = operators[place + 1] @ self._on_next(step, ahead, weights).T
            worth = worth + np.moveaxis(later, -1, 1)
        return worth

    def _behind(self, choice: Choice, worth: Floats) -> Floats:
        """The value bridges: nodes × state."""
        anchors = self.anchors
        smooth, sharp = split(worth.reshape(-1, *worth.shape[2:]), anchors.sharp)
        behind = np.tensordot(choice.shares, smooth, 2)
        if anchors.sharp.any():
            taken = gather(times(sharp[choice.routes], anchors.state.T), choice.taken)
            behind += times(taken, anchors.on_state)
        return behind

    def _scores(self, worth: Floats, states: Floats) -> Scores:
        signs = self.anchors.signs
        beliefs = states / (np.abs(states[:, :1]) + _PRIOR_MASS)
        beliefs[:, 0] = 1
        smooth, sharp = split(worth, self.anchors.sharp)
        hidden = np.einsum("akjd,md->makj", smooth[:, :, :signs], beliefs)
        return Scores(belief=beliefs[:, :signs], direct=sharp, hidden=hidden)

    def _choice(self, step: int, scores: Scores) -> Choice:
        seen, (nodes, actions, next_nodes, _) = self.anchors.seen, scores.hidden.shape
        scores.hidden[:, ~self.logged[self._period(step)], :, 0] = _NEVER
        routes = np.empty((nodes, len(seen)), int)
        for node, own in enumerate(scores(range(nodes), seen)):
            last = 1 + node * actions // nodes if step and self._remembers else 0
            left = None if self.left is None else self.left[last]
            routes[node] = choose(own, self._next[step][node], left)
        return self._routed(scores, routes, actions * next_nodes)

    def _routed(self, rule: Any, routes: Ints, count: int) -> Choice:
        from scipy.sparse import csc_array

        nodes, anchors = routes.shape
        places = (routes.T + count * np.arange(nodes)).ravel()
        columns = np.ones(routes.size), places, nodes * np.arange(anchors + 1)
        shares = csc_array(columns, (nodes * count, anchors)) @ self.anchors.on_probes
        used = np.bincount(routes.ravel()) > 0
        taken = (used.cumsum(dtype=np.int16) - 1)[routes]
        return Choice(rule, np.flatnonzero(used), taken, shares.reshape(nodes, count, -1))

    def _constant(self, step: int, action: int) -> Choice:
        edges = self.edges[step]
        hidden = np.zeros_like(edges.hidden)
        hidden[:, action, :, 0] = 1
        scores = Scores(belief=edges.belief, direct=0 * edges.direct, hidden=hidden)
        if self.left is not None or not self.logged[self._period(step), action]:
            return self._choice(step, scores)
        _, actions, next_nodes, _ = hidden.shape
        routes = action * next_nodes + self._next[step][:, action].astype(int)
        return self._routed(scores, routes, actions * next_nodes)

    def _grow_graph(self, nodes: int, rng: np.random.Generator) -> None:
        """Each step's nodes are clusters of the filter's predictions, under every action."""
        anchors, states = self.anchors, self.start
        for step in self.steps:
            nearness = np.zeros((*self.centre[0].shape[:3], 1))
            if step + 1 in self.steps and nodes > 1:
                predicted = self.centre[self._place(step) + 1][..., 1 : 1 + anchors.signs]
                centres, _ = cluster(self._predictions(step, predicted, states, rng), nodes, rng)
                nearness = predicted @ np.c_[-0.5 * (centres**2).sum(axis=1), centres].T
            apart = self._remembers and step + 1 in self.steps
            if apart:
                nearness = np.tile(nearness, len(nearness))
            edges = self._scores(np.moveaxis(nearness, -1, 1), states)
            if apart:
                owner = np.arange(nearness.shape[-1]) * len(nearness) // nearness.shape[-1]
                edges.hidden[:, owner != np.arange(len(nearness))[:, None], 0] = _NEVER
            self.edges.append(edges)
            self._next.append(np.array([*map(best, edges(range(len(states)), anchors.seen))]))
            choices = [self._constant(step, a) for a in range(self.logged.shape[1])]
            self._constants.append(choices)
            if step + 1 in self.steps:
                inputs = np.mean([self._inputs(step, each, states) for each in choices], axis=0)
                states = self._moved(step, inputs, self.centre)[:, 1:]
                states /= max(np.abs(states[:, 0]).sum(), 1e-9)

    def _predictions(
        self, step: int, predicted: Floats, states: Floats, rng: np.random.Generator
    ) -> Floats:
        """A sample of the signs expected next, given a node, an observation and an action."""
        scores = self._scores(np.moveaxis(predicted, -1, 1), states)
        logged = self.logged[self._period(step)]
        seen, nodes = self.anchors.seen, range(len(states))
        pairs = zip(nodes, scores(nodes, seen), strict=True)
        joint = np.array([each[logged] * scores.likelihood(node, seen) for node, each in pairs])
        likelihood = joint[:, :, 0].clip(LEAST_LIKELIHOOD)
        mass = np.abs(states[:, :1, None]) + 1e-9
        share = self.anchors.on_probes[:, 0].clip(1e-12)
        chances = mass * likelihood * share
        points = np.moveaxis(joint[:, :, 1:] / likelihood[:, :, None], 2, -1)
        points = points.reshape(chances.size, -1)
        return points[rng.choice(chances.size, 1000, p=chances.ravel() / chances.sum())]
