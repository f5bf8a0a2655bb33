"""Trees as the class of policies: searched for on the bridges, or else copied from a policy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats, Ints, gather
from foglamp.kernels.clusters import cluster, squared_distances
from foglamp.kernels.encoding import fit_encoding
from foglamp.learning.planning.growing import Grower, readable
from foglamp.learning.planning.planner import Planner
from foglamp.learning.planning.plans import Course, Operators, Plan, split
from foglamp.logs.episodes import Column, Logs
from foglamp.policies.allowed import Allowed, numbers_of
from foglamp.policies.graph import LEAST_PROPENSITY
from foglamp.policies.learned import Policy
from foglamp.policies.replay import replay
from foglamp.policies.tree import (
    Branch,
    Condition,
    Leaf,
    Node,
    TreePolicy,
    count_leaves,
    follow,
    nodes,
    substitute,
    turns,
)

_MOST_STRETCHES = 8
_AMOUNTS = 24


class TreePlanner(Planner):
    """Its plans follow one tree at every step, and remember nothing."""

    def __init__(
        self, *parts: Any, columns: Mapping[str, Column], logs: Logs, leaves: int, **options: Any
    ) -> None:
        """`columns` are the anchors'."""
        super().__init__(*parts, nodes=1, **options)
        count = 1 if logs.continuing else min(len(self.steps), _MOST_STRETCHES)
        self._stretches = np.array_split(self.steps, count)
        self._columns = columns
        anchors = np.arange(len(self.anchors.seen))
        step = np.repeat([stretch[0] for stretch in self._stretches], len(anchors))
        tiled = {name: each[np.tile(anchors, count)] for name, each in columns.items()}
        self._grow, self._leaves = Grower(tiled, step, leaves), leaves
        # What is really done at each anchor, for each choice of the tree's.
        self._done = np.repeat(np.arange(len(logs.actions))[:, None], len(anchors), axis=1)
        if self.left is not None:
            order = _substitutes(logs)
            self._done = np.array([substitute(each, self.left[0].T, order) for each in self._done])

    def constant(self, action: int) -> Plan:
        return self._following(Leaf(action))

    def spliced(self, first: Plan, second: Plan, step: int) -> Plan | None:
        tree = Branch(Condition("from step", "", step), second[0].rule, first[0].rule)
        allowed = len(self._stretches) > 1 and count_leaves(tree) <= self._leaves
        return self._following(tree) if allowed else None

    def improve(self, course: Course, operators: Operators, weights: Floats) -> Plan:
        """The tree that gains most from each step's choice, if the later ones were the best."""
        anchors, worths, masses = self.anchors, {}, {}
        for step, worth, _ in self._sweep(course, operators, weights):
            state = course.states[step][0]
            smooth, sharp = split(worth[:, 0], anchors.sharp)
            density = anchors.on_state @ state
            own = smooth @ state @ anchors.on_probes.T + density * (sharp @ anchors.state.T)
            unlogged = ~self.logged[self._period(step)]
            own[unlogged] = own[~unlogged].min(axis=0) - np.abs(own).mean()
            worths[step] = gather(np.nan_to_num(own, posinf=0, neginf=0), self._done)
            masses[step] = anchors.on_probes[:, 0].clip(0) * np.nan_to_num(abs(state[0])) + 1e-12
        worth, mass = (
            np.hstack([sum(each[step] for step in steps) for steps in self._stretches])
            for each in (worths, masses)
        )
        return self._following(self._grow(worth, mass))

    def _following(self, tree: Node) -> Plan:
        plan: Plan = []
        for steps in np.split(self.steps, turns(tree)[1:]):
            choice = follow(tree, self._columns, np.full(len(self.anchors.seen), steps[0]))[:1]
            routes = np.take_along_axis(self._done, choice, axis=0)
            plan += [self._routed(tree, routes, len(self._done))] * len(steps)
        return plan


def imitate(policy: Policy, logs: Logs, leaves: int, rng: np.random.Generator) -> TreePolicy:
    """For continuous actions: the tree whose amounts are nearest to the policy's, in the logs."""
    rows, taken = replay(policy, logs, policy.horizon)
    span = np.ptp(logs.action_bounds, axis=0)
    centres = cluster(taken / span, _AMOUNTS, rng)[0] * span
    amounts = np.transpose([*map(readable, centres.T, span / 2)]).clip(*logs.action_bounds)
    columns = {name: logs.columns[name][rows] for name in policy.uses}
    grow = Grower(columns, logs.step[rows] * (not logs.continuing), leaves)
    tree = grow(-squared_distances(amounts / span, taken / span), np.ones(len(rows)))
    return as_policy(tree, logs, policy.horizon, amounts, policy.allowed)


def as_policy(
    tree: Node, logs: Logs, horizon: int, amounts: Floats, allowed: Allowed | None
) -> TreePolicy:
    def checked(node: Node, inside: Bools) -> Node:
        if isinstance(node, Leaf):
            share = _took(node.choice, logs, amounts)[inside].sum() / max(inside.sum(), 1)
            return replace(node, supported=bool(share > LEAST_PROPENSITY))
        holds = node.condition.holds(logs.columns, logs.step)
        return Branch(
            node.condition, checked(node.yes, inside & holds), checked(node.no, inside & ~holds)
        )

    read = {node.condition.column for node in nodes(tree) if isinstance(node, Branch)}
    read |= allowed.reads if allowed else set()
    names = [name for name in logs.roles.observed if name in read]
    return TreePolicy(
        actions=logs.actions,
        roles=logs.roles,
        budgets={},
        root=checked(tree, np.ones(len(logs), bool)),
        steps=horizon,
        reads=tuple(fit_encoding(name, logs.columns[name], tame=True) for name in names),
        amounts=amounts,
        substitutes=_substitutes(logs),
        allowed=allowed,
    )


def _substitutes(logs: Logs) -> Ints:
    if (values := numbers_of(logs.actions)) is not None:
        return np.argsort(np.abs(values - values[:, None]), kind="stable")
    counts = np.bincount(logs.action, minlength=len(logs.actions))
    return np.argsort(-counts - len(logs) * np.eye(len(counts)), kind="stable")


def _took(choice: int, logs: Logs, amounts: Floats) -> Bools:
    if logs.actions:
        return logs.action == choice
    near = np.abs(logs.action - amounts[choice]) < np.ptp(logs.action_bounds, axis=0) / 6
    return near.all(axis=1)
