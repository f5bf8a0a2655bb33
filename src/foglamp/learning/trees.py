"""Trees as the class of policies: searched for on the bridges, or else copied from a policy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foglamp.arrays import Bools, Floats
from foglamp.kernels.clusters import cluster, squared_distances
from foglamp.kernels.encoding import fit_encoding
from foglamp.learning.growing import Grower, readable
from foglamp.learning.planner import Course, Operators, Plan, Planner, split
from foglamp.logs.episodes import Column, Logs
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
    turns,
)

_MOST_STRETCHES = 8
_AMOUNTS = 24


class TreePlanner(Planner):
    """Its plans follow one tree at every step, and remember nothing."""

    def __init__(
        self, *parts: Any, columns: Mapping[str, Column], leaves: int, timed: bool, **options: Any
    ) -> None:
        """`columns` are the anchors'. Unless `timed`, a tree does not ask for the step."""
        super().__init__(*parts, nodes=1, **options)
        count, anchors = (
            min(len(self.steps), _MOST_STRETCHES) if timed else 1,
            len(self.anchors.seen),
        )
        self._stretches, self._columns = np.array_split(self.steps, count), columns
        step = np.repeat([stretch[0] for stretch in self._stretches], anchors)
        tiled = {name: each[np.tile(np.arange(anchors), count)] for name, each in columns.items()}
        self._grow, self._leaves = Grower(tiled, step, leaves), leaves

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
            allowed = self.logged[self._place(step) // 2, :, None]
            worths[step] = np.where(
                allowed, own, np.where(allowed, own, np.inf).min(axis=0) - np.abs(own).mean()
            )
            masses[step] = anchors.on_probes[:, 0].clip(0) * abs(state[0]) + 1e-12
        sums = (
            np.nan_to_num(
                np.hstack([sum(each[s] for s in steps) for steps in self._stretches]),
                posinf=0,
                neginf=0,
            )
            for each in (worths, masses)
        )
        return self._following(self._grow(*sums))

    def _following(self, tree: Node) -> Plan:
        plan: Plan = []
        for steps in np.split(self.steps, turns(tree)[1:]):
            routes = follow(tree, self._columns, np.full(len(self.anchors.seen), steps[0]))[:1]
            plan += [self._routed(tree, routes, self.logged.shape[1])] * len(steps)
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
    return as_policy(tree, logs, policy.horizon, amounts)


def as_policy(tree: Node, logs: Logs, horizon: int, amounts: Floats) -> TreePolicy:
    def checked(node: Node, inside: Bools) -> Node:
        if isinstance(node, Leaf):
            share = _took(node.choice, logs, amounts)[inside].sum() / max(inside.sum(), 1)
            return replace(node, supported=bool(share > LEAST_PROPENSITY))
        holds = node.condition.holds(logs.columns, logs.step)
        return Branch(
            node.condition, checked(node.yes, inside & holds), checked(node.no, inside & ~holds)
        )

    read = {node.condition.column for node in nodes(tree) if isinstance(node, Branch)}
    names = [name for name in logs.roles.observed if name in read]
    return TreePolicy(
        actions=logs.actions,
        roles=logs.roles,
        budgets={},
        root=checked(tree, np.ones(len(logs), bool)),
        steps=horizon,
        reads=tuple(fit_encoding(name, logs.columns[name], tame=True) for name in names),
        amounts=amounts,
    )


def _took(choice: int, logs: Logs, amounts: Floats) -> Bools:
    if logs.actions:
        return logs.action == choice
    return (np.abs(logs.action - amounts[choice]) < np.ptp(logs.action_bounds, axis=0) / 6).all(
        axis=1
    )
