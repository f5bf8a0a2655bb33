"""A policy that people can read: a few tests on the present row and the step."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.kernels.encoding import Encoding
from foglamp.logs.episodes import Column, Logs
from foglamp.logs.labels import label_key
from foglamp.policies import archive
from foglamp.policies.actor import Actor, Decision
from foglamp.policies.learned import Policy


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


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TreePolicy(Policy):
    root: Node
    steps: int
    reads: tuple[Encoding, ...]
    amounts: Floats
    """Choices × action columns, if actions are continuous."""

    @property
    def horizon(self) -> int:
        return self.steps

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        return {each.name: each for each in self.reads}

    def start(self, *, batch: int | None = None, seed: Any = None) -> "TreeActor":
        return TreeActor(self, batch, seed)

    def choices_in(self, logs: Logs) -> Callable[[int], Ints]:
        """The action in every row, if the row came at a given step."""
        columns, in_logs = self.columns_in(logs), self.actions_in(logs)
        at = cache(lambda step: in_logs[follow(self.root, columns, np.full(len(logs), step))[0]])
        return lambda step: at(max(turn for turn in turns(self.root) if turn <= step))

    def __repr__(self) -> str:
        return "\n".join(self._lines(self.root, "if", ""))

    def _lines(self, node: Node, word: str, indent: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            yield indent + self._words(node)
            return
        condition, encoding = node.condition, self.encodings.get(node.condition.column)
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
    choice: Ints
    supported: Bools
    seen: str
    """A hash of the last observation."""
    bare: bool
    """Whether an amount is to be a number, not an array of one."""


class TreeActor(Actor[Memory]):
    policy: TreePolicy

    def __init__(self, policy: TreePolicy, batch: int | None, seed: Any) -> None:
        super().__init__(batch, seed)
        self.policy, self._memory = policy, Memory(0, np.zeros(0, int), np.zeros(0, bool), "", True)

    def act(self, observation: Any, *, previous_action: Any = None) -> Any:
        policy, columns = self.policy, self._columns(observation)
        choice, supported = follow(policy.root, columns, np.full(self._size, self.step))
        known = [policy.encodings[name].familiar(column) for name, column in columns.items()]
        seen, bare = archive.fingerprint(columns), not isinstance(observation, np.ndarray)
        self._memory = Memory(self.step + 1, choice, np.all([supported, *known], 0), seen, bare)
        return self._decision().action

    def saw(self, observation: Any) -> bool:
        return archive.fingerprint(self._columns(observation)) == self._memory.seen

    def _decision(self) -> Decision:
        policy, memory = self.policy, self._memory
        single = memory.bare and policy.amounts.shape[1] == 1
        options: Any = policy.actions or (
            policy.amounts[:, 0].tolist() if single else policy.amounts.copy()
        )
        if self._batched:
            supported = memory.supported.copy()
            return Decision(np.array(options)[memory.choice], supported, np.ones_like(supported))
        return Decision(options[memory.choice[0]], bool(memory.supported[0]), True)
