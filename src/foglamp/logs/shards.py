"""Logs that are too large for memory, as shards of whole episodes on disk."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from foglamp import archive
from foglamp.arrays import Floats, Ints
from foglamp.logs.episodes import Column, Extent, Flags, Logs
from foglamp.logs.labels import Labels, label_key
from foglamp.logs.roles import Roles

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def spread(client: Any, job: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """`job` on each item: one at a time or, with an open Dask `client`, on its workers."""
    if client is None or client.status == "closed":
        return [job(item) for item in items]
    return client.gather(client.map(job, items, pure=False))


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Small enough to send to a worker, which then loads the rows itself."""

    path: Path
    extent: Extent
    weight: float
    """Of its episodes together."""
    digest: str
    actions: Labels
    labels: dict[str, Labels]
    """Those of all the shards, once they are known."""
    flags: Flags

    def load(self) -> Logs:
        logs: Logs = archive.read(self.path, "shard", (Logs, Roles, Column))
        columns = dict(logs.columns)
        for name, labels in self.labels.items():
            own = columns[name]
            columns[name] = Column(_among(labels, own.labels or ())[own.data], labels)
        if logs.actions:
            place = _among(self.actions, logs.actions)
            spare = {name: c if isinstance(c, str) else place[c] for name, c in logs.spare.items()}
            logs = replace(logs, actions=self.actions, action=place[logs.action], spare=spare)
        return replace(logs, columns=columns).flagging(self.flags)


def _among(labels: Labels, own: Labels) -> Ints:
    """Where each of `own` is in `labels`, and then −1 for a missing cell."""
    place = {label_key(label): at for at, label in enumerate(labels)}
    return np.array([*(place[label_key(label)] for label in own), -1])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ShardedLogs:
    """What `read_logs` returns for a large file. Each shard is a random share of the episodes."""

    roles: Roles
    source: str
    shards: tuple[Shard, ...]
    client: Any
    folder: Any
    """It deletes the shards once nothing refers to it."""

    continuing = False

    @cached_property
    def sample(self) -> Logs:
        return self.shards[0].load()

    @cached_property
    def extent(self) -> Extent:
        """Its horizon is the longest that every shard reaches."""
        parts = [shard.extent for shard in self.shards]
        plain = self.roles.outcomes
        low = np.min([p.low for p in parts], axis=0)
        high = np.max([p.high for p in parts], axis=0)
        flags = [(plain.index(name), over) for name, over in self.shards[0].flags.values()]
        missing = {n: sum(p.missing.get(n, 0) for p in parts) for n in self.roles.observations}
        return Extent(
            rows=sum(part.rows for part in parts),
            episodes=sum(part.episodes for part in parts),
            horizon=min(part.horizon for part in parts),
            low=np.append(low, [low[at] > over for at, over in flags]),
            high=np.append(high, [high[at] > over for at, over in flags]),
            terminated=sum(part.terminated for part in parts),
            cut_short=sum(part.cut_short for part in parts),
            missing={name: count for name, count in missing.items() if count},
        )

    def __len__(self) -> int:
        return self.extent.rows

    @property
    def episodes(self) -> int:
        return self.extent.episodes

    @property
    def horizon(self) -> int:
        return self.extent.horizon

    @property
    def actions(self) -> Labels:
        return self.shards[0].actions

    @property
    def shares(self) -> Floats:
        weights = np.array([shard.weight for shard in self.shards])
        return weights / weights.sum()

    def map(self, job: Callable[[Shard], Answer]) -> list[Answer]:
        return spread(self.client, job, self.shards)

    def flagging(self, flags: Flags) -> "ShardedLogs":
        roles = replace(self.roles, costs=(*self.roles.costs, *flags))
        return replace(
            self, roles=roles, shards=tuple(replace(s, flags=flags) for s in self.shards)
        )

    def without_sample(self) -> "ShardedLogs":
        return replace(self, shards=self.shards[1:])

    def digest(self) -> str:
        return hashlib.sha256("".join(shard.digest for shard in self.shards).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"{self.extent.words(self.source)}; in {len(self.shards)} shards"


Data = Logs | ShardedLogs
