"""A policy that people can read: a few tests on the present row and the step."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from foglamp import archive
from foglamp.arrays import Bools, Floats, Ints, Values
from foglamp.kernels.encoding import Encoding
from foglamp.logs.episodes import Column, Logs
from foglamp.logs.labels import label_key
from foglamp.policies.actor import Actor, Decision
from foglamp.policies.allowed import numbers_of
from foglamp.policies.learned import Policy
from foglamp.policies.rules import amounts


@dataclass(frozen=True)
class Condition:
    """A missing value, or a new label, is neither over nor equal to anything."""

    kind: Literal["over", "is", "missing", "from step"]
    column: str
    value: Any

    def holds(self, columns: Mapping[str, Column], step: Ints) -> Bools:
        if self.kind == "from step":
            return step >= self.value
        column = columns[self.column]
        if self.kind == "is":
            same = [label_key(label) == label_key(self.value) for label in column.labels or ()]
            return np.array([*same, False])[column.data]
        return column.missing if self.kind == "missing" else column.data > self.value

    def __str__(self) -> str:
        if self.kind == "from step":
            return f"{self.value} or more steps have passed"
        if self.kind == "over":
            return f"{self.column} > {str(self.value).removesuffix('.0')}"
        return f"{self.column} is {'missing' if self.kind == 'missing' else repr(self.value)}"


@dataclass(frozen=True)
class Leaf:
    choice: int
    """An index into the policy's actions, or its amounts."""
    supported: bool = True
    """Whether the logger made this choice here too."""


@dataclass(frozen=True)
class Branch:
    condition: Condition
    yes: "Node"
    no: "Node"


Node = Branch | Leaf


def nodes(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Branch):
        yield from nodes(node.yes)
        yield from nodes(node.no)


def count_leaves(root: Node) -> int:
    return sum(isinstance(node, Leaf) for node in nodes(root))


def turns(root: Node) -> list[int]:
    """The steps from which it may choose differently, starting with 0."""
    conditions = (node.condition for node in nodes(root) if isinstance(node, Branch))
    return sorted({0, *(each.value for each in conditions if each.kind == "from step")})


def follow(node: Node, columns: Mapping[str, Column], step: Ints) -> Ints:
    """The choice, and whether it is supported, in each row."""
    if isinstance(node, Leaf):
        return np.broadcast_to([[node.choice], [node.supported]], (2, len(step)))
    sides = (follow(side, columns, step) for side in (node.yes, node.no))
    return np.where(node.condition.holds(columns, step), *sides)


def substitute(choice: Ints, left: Bools, substitutes: Ints) -> Ints:
    """For each row, the first of its choice's substitutes that is `left` (rows × actions)."""
    order = substitutes[choice]
    return order[np.arange(len(choice)), np.take_along_axis(left, order, axis=1).argmax(axis=1)]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TreePolicy(Policy):
    root: Node
    steps: int
    reads: tuple[Encoding, ...]
    amounts: Floats
    """Choices × action columns, if actions are continuous."""
    substitutes: Ints
    """For each label: all of them, in the order in which they stand in if a limit bars it."""

    @property
    def horizon(self) -> int:
        return self.steps

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {each.name: each for each in self.reads}

    def start(self, *, batch: int | None = None, seed: Any = None) -> "TreeActor":
        return TreeActor(self, batch, seed)

    def decide(
        self, columns: Mapping[str, Column], step: Ints, last: Values | None
    ) -> tuple[Values, Bools, Bools]:
        """Each row's action as logs hold them, whether it is supported, and within the limits."""
        choice, supported = follow(self.root, columns, step)
        action: Values = choice if self.actions else self.amounts[choice]
        if not self.allowed:
            return action, supported > 0, np.ones(len(step), bool)
        coding = self.allowed.coding
        room, within = self.allowed.room(
            columns, len(step), None if last is None else coding.action(last)
        )
        if self.actions:
            return substitute(choice, room, self.substitutes), supported > 0, within
        return action.clip(*self.allowed.amounts(room)), supported > 0, within

    def choices_in(self, logs: Logs) -> Callable[[int], Ints]:
        """The action in every row, if the row came at a given step."""
        columns, in_logs = self.columns_in(logs), self.actions_in(logs)
        at = cache(lambda step: in_logs[self.decide(columns, np.full(len(logs), step), None)[0]])
        return lambda step: at(max(turn for turn in turns(self.root) if turn <= step))

    def __repr__(self) -> str:
        lines = [*self._lines(self.root, "if", "")]
        if self.allowed:
            instead = "nearest" if numbers_of(self.actions) is not None else "most often logged"
            lines += [f"But {words}." for words in self.allowed.words]
            lines += [f"Where that bars the tree's choice, take the {instead} one that is left."]
        return "\n".join(lines)

    def _lines(self, node: Node, word: str, indent: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            yield indent + self._words(node)
            return
        condition = node.condition
        encoding = self.encodings.get(node.condition.column)
        empty = encoding and encoding.seen_missing and condition.kind != "missing"
        yield f"{indent}{word} {condition}{' (no, if it is missing)' if empty else ''}:"
        yield from self._lines(node.yes, "if", indent + "    ")
        if isinstance(node.no, Branch):
            yield from self._lines(node.no, "otherwise, if", indent)
        else:
            yield from (f"{indent}otherwise:", *self._lines(node.no, "if", indent + "    "))

    def _words(self, leaf: Leaf) -> str:
        values = [self.actions[leaf.choice]] if self.actions else self.amounts[leaf.choice].tolist()
        pairs = zip(self.roles.action_columns, values, strict=True)
        rare = "" if leaf.supported else "  (rarely done here in the logs)"
        return ", ".join(f"{name} = {value}" for name, value in pairs) + rare


@dataclass(frozen=True)
class Memory:
    step: int
    """Of the next decision."""
    action: Values
    supported: Bools
    within_limits: Bools
    seen: str
    """A hash of the last observation."""
    bare: bool
    """Whether an amount is to be a number, not an array of one."""


class TreeActor(Actor[Memory]):
    policy: TreePolicy

    def __init__(self, policy: TreePolicy, batch: int | None, seed: Any) -> None:
        super().__init__(batch, seed)
        none = np.zeros(0, bool)
        self.policy = policy
        self._memory = Memory(0, none, none, none, "", True)

    def act(self, observation: Any, *, previous_action: Any = None) -> Any:
        policy = self.policy
        columns = self._columns(observation)
        size = self._size
        last = self._memory.action if self.step else None
        if previous_action is not None and policy.allowed and policy.allowed.remembers:
            bounds = policy.allowed.coding.action_bounds
            last = amounts(previous_action, policy.roles.action_columns, bounds, size)
        action, supported, within = policy.decide(columns, np.full(size, self.step), last)
        for name, column in columns.items():
            supported &= policy.encodings[name].familiar(column)
        seen = archive.fingerprint(columns)
        bare = not isinstance(observation, np.ndarray)
        self._memory = Memory(self.step + 1, action, supported, within, seen, bare)
        return self._decision().action

    def saw(self, observation: Any) -> bool:
        return archive.fingerprint(self._columns(observation)) == self._memory.seen

    def _decision(self) -> Decision:
        labels, memory = self.policy.actions, self._memory
        action = np.array(labels)[memory.action] if labels else memory.action.copy()
        if memory.bare and action.shape[1:] == (1,):
            action = action[:, 0]
        if self._batched:
            return Decision(action, memory.supported.copy(), memory.within_limits.copy())
        one = action[0] if action.ndim > 1 else action.item()
        return Decision(one, bool(memory.supported[0]), bool(memory.within_limits[0]))
