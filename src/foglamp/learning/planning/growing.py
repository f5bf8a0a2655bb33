"""The small tree that collects the most, given what each choice is worth at each of some points."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.logs.episodes import Column
from foglamp.policies.tree import Branch, Condition, Leaf, Node, count_leaves

_MOST_CONDITIONS = 600
_MOST_PER_COLUMN = 40
_SOFTNESS = 0.5
"""A split that changes no choice may open the way to one that does. So while the tree grows, a
leaf is worth a soft maximum of its choices, at a temperature of this share of their spread."""
_NEGLIGIBLE = 0.004
"""Of the gap between the best choice and the average one, summed over the points."""


class Grower:
    def __init__(self, columns: Mapping[str, Column], step: Ints, leaves: int) -> None:
        most = int(np.clip(_MOST_CONDITIONS / max(len(columns), 1), 3, _MOST_PER_COLUMN))
        turns = np.unique(step)[1:]
        turns = turns[:: len(turns) // _MOST_PER_COLUMN + 1].tolist()
        self._conditions = [Condition("from step", "", turn) for turn in turns] + [
            each for name, column in columns.items() for each in _conditions(name, column, most)
        ]
        self._holds = {each: each.holds(columns, step) for each in self._conditions}
        self._answers = np.array([*self._holds.values()], np.float32).reshape(-1, len(step)).T
        self._leaves, self._everywhere = leaves, np.ones(len(step), bool)

    def __call__(self, worth: Floats, mass: Floats) -> Node:
        """`worth` is choices × points, and already weighted by their `mass`."""
        worth = worth - worth.mean(axis=0)
        gap = worth.max(axis=0).sum() + 1e-300
        self._worth = (worth / gap).astype(np.float32)
        self._mass = (mass / mass.sum()).astype(np.float32)
        depth = int(np.ceil(np.log2(self._leaves))) + 1 if self._conditions else 0
        tree = self._tuned(self._grown(self._everywhere, depth), self._everywhere)
        while isinstance(tree, Branch):
            loss, pruned = min(self._prunings(tree, self._everywhere), key=lambda each: each[0])
            if count_leaves(tree) <= self._leaves and loss > _NEGLIGIBLE:
                break
            tree = self._tuned(pruned, self._everywhere) if loss > 0 else pruned
        return tree

    def _grown(self, inside: Bools, depth: int) -> Node:
        sums = np.vstack([self._worth, self._mass]) * inside
        whole = sums.sum(axis=1, keepdims=True)
        if not (depth and inside.any()):
            return Leaf(int(whole[:-1].argmax()))
        yes = sums @ self._answers
        condition = self._conditions[np.argmax(_soft_best(yes) + _soft_best(whole - yes))]
        holds = self._holds[condition]
        return Branch(
            condition, *(self._grown(inside & side, depth - 1) for side in (holds, ~holds))
        )

    def _earned(self, node: Node) -> Floats:
        if isinstance(node, Leaf):
            return self._worth[node.choice]
        return np.where(self._holds[node.condition], self._earned(node.yes), self._earned(node.no))

    def _tuned(self, node: Node, inside: Bools) -> Node:
        """From the top, each node's best condition or choice, given those below it."""
        if isinstance(node, Leaf):
            return Leaf(int(np.argmax(self._worth @ inside))) if inside.any() else node
        gain = (self._earned(node.yes) - self._earned(node.no)) * inside
        condition = (
            self._conditions[np.argmax(gain @ self._answers)] if gain.any() else node.condition
        )
        holds = self._holds[condition]
        return Branch(
            condition, self._tuned(node.yes, inside & holds), self._tuned(node.no, inside & ~holds)
        )

    def _prunings(self, node: Node, inside: Bools) -> Iterator[tuple[float, Node]]:
        """Each way to replace a branch by one of its sides, and what that loses."""
        if isinstance(node, Branch):
            holds, earned = self._holds[node.condition], self._earned(node)
            for name, side, own in (("yes", node.yes, holds), ("no", node.no, ~holds)):
                yield float((earned - self._earned(side)) @ inside), side
                for loss, pruned in self._prunings(side, inside & own):
                    yield loss, replace(node, **{name: pruned})  # type: ignore[arg-type]


def _soft_best(sums: Floats) -> Floats:
    """For each column of (each choice's worth, the mass)."""
    temperature = _SOFTNESS * np.maximum(sums[-1], 1e-6)
    return temperature * np.logaddexp.reduce(sums[:-1] / temperature, axis=0)


def _conditions(name: str, column: Column, most: int) -> list[Condition]:
    present = column.data[~column.missing]
    found = [Condition("missing", name, None)] * bool(column.missing.any())
    if column.labels is not None:
        commonest = np.argsort(-np.bincount(present), kind="stable")[:most]
        return found + [Condition("is", name, column.labels[i]) for i in commonest]
    values = np.unique(present)
    if len(values) <= most:
        values = np.array([*map(_shortest, values[:-1].tolist(), values[1:].tolist())])
    else:
        values = np.quantile(present, np.linspace(0, 1, most + 2)[1:-1], method="lower")
        values = np.unique(readable(values, np.ptp(values) or present.std()))
    return found + [Condition("over", name, value + 0.0) for value in values.tolist()]


def _shortest(low: float, high: float) -> float:
    """A number with few digits, from `low` up to just under `high`."""
    rounded = (round(x, digits) for digits in range(17) for x in (low, (low + high) / 2))
    return next((x for x in rounded if low <= x < high), low)


def readable(values: Floats, span: float) -> Floats:
    """Rounded to between a twentieth and a two-hundredth of `span`."""
    return np.array([round(v, int(np.ceil(-np.log10(span / 20)))) for v in values.tolist()])
