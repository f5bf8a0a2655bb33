"""Reading a file that is too large for memory: split by episode, then a shard at a time."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from foglamp import archive
from foglamp.errors import LogsError, listing
from foglamp.logs.labels import Labels, cell_key
from foglamp.logs.limits import MOST_ACTIONS, MOST_CATEGORIES
from foglamp.logs.roles import Roles
from foglamp.logs.shards import Shard, ShardedLogs, spread
from foglamp.readers.assembly import assemble, positions
from foglamp.readers.cells import Cells, Table, Text, as_text
from foglamp.readers.options import Options
from foglamp.readers.sources import Files, open_files
from foglamp.readers.values import categories, parse_numbers

_SHARD_CELLS = 38_400_000
_FEATURES = 24
"""A row takes about as much memory as this many more columns would, and at least 8 of its own."""

_Job = tuple[Path, list[Path]]
"""Where a shard goes, and the files that hold its rows."""


def read_in_shards(
    table: Table,
    roles: Roles,
    options: Options,
    scratch: str | os.PathLike[str] | None,
    client: Any,
) -> ShardedLogs | None:
    """None if the table is better read whole. The shards depend on the data alone: not on the
    order of the rows, on how they are spread over files, or on the machines."""
    files = table.files if isinstance(table, Files) else [table]
    bounds = [file.most_rows() for file in files]
    most = sum(filter(None, bounds))
    shard_rows = _SHARD_CELLS / (_FEATURES + max(len(roles.named), 8))
    if None in bounds or most <= 2 * shard_rows or (roles.time and not roles.episode):
        return None
    positions(table, roles)
    try:
        folder = TemporaryDirectory(prefix="foglamp-", dir=scratch, ignore_cleanup_errors=True)
    except OSError as error:
        raise LogsError(
            f"Cannot make a folder for shards in {scratch}: {error.strerror}."
        ) from None
    with ExitStack() as unless_kept:
        unless_kept.callback(folder.cleanup)
        root = Path(folder.name).absolute()
        jobs = _split(files, roles, most, shard_rows, root)
        if len(jobs) < 2:
            return None
        typed = partial(
            _typed, table.source, table.reading, roles, replace(options, encoding="UTF-8")
        )
        shards = _agreed(_all_typed(typed, jobs, files, table.source, client), table.source)
        shutil.rmtree(root / "buckets")
        unless_kept.pop_all()
    return ShardedLogs(
        roles=roles, source=table.source, shards=shards, client=client, folder=folder
    )


def _split(
    files: Sequence[Table], roles: Roles, most: int, shard_rows: float, root: Path
) -> list[_Job]:
    """No jobs if blank lines made the files seem larger than they are."""
    from foglamp.readers.partition import partition

    names = [*roles.named, *_may_be_policies(files, roles)]
    rows, buckets = partition(files, names, roles.episode, _power_of_two(most / shard_rows), root)
    count = _power_of_two(rows / shard_rows) if rows > 2 * shard_rows else 0
    parts = ([path for bucket in buckets[at::count] for path in bucket] for at in range(count))
    return [(root / f"{at}.npz", paths) for at, paths in enumerate(parts) if paths]


def _all_typed(
    typed: Callable[..., Shard], jobs: list[_Job], files: Sequence[Table], source: str, client: Any
) -> list[Shard]:
    found = spread(client, partial(_unless_faulty, typed), jobs)
    # Only here can a message point to the user's own file.
    shards = [shard or typed(job, files) for shard, job in zip(found, jobs, strict=True)]
    # Among words "none" is a label. A shard without any took it for a missing number.
    labelled = _labelled(shards, source)
    unsure = [
        job for job, shard in zip(jobs, shards, strict=True) if len(shard.labels) < len(labelled)
    ]
    again = {s.path: s for s in spread(client, partial(typed, categorical=tuple(labelled)), unsure)}
    return [again.get(shard.path, shard) for shard in shards]


def _power_of_two(least: float) -> int:
    return 2 ** int(np.ceil(np.log2(least)))


def _may_be_policies(files: Sequence[Table], roles: Roles) -> list[str]:
    """The columns without a role that start with some of the actions."""

    def keys(name: str) -> set[str]:
        return set(map(cell_key, as_text(files[0].preview(name)).spellings))

    taken = {files[0].names[files[0].position(name)] for name in roles.named}
    found = []
    for name in (name for name in files[0].names if name and name not in taken):
        with suppress(LogsError):
            if keys(name) & keys(roles.action_columns[0]) and all(
                f.position(name) >= 0 for f in files
            ):
                found.append(name)
    return found


class _Bucket(Table):
    """Some rows, which know where they came from."""

    def __init__(self, rows: Table, source: str, files: Sequence[Table]) -> None:
        from foglamp.readers.partition import ORIGIN

        self.source = source
        self.names = [name for name in rows.names if name != ORIGIN]
        self._rows, self._files = rows, files

    def read(self, names: Sequence[str]) -> list[Cells]:
        return self._rows.read(names)

    def preview(self, name: str) -> Cells:
        return self._rows.preview(name)

    def place(self, row: int) -> str:
        from foglamp.readers.partition import ORIGIN, PER_FILE

        if not self._files:
            return self.source
        file, own = divmod(int(parse_numbers(self._rows.read([ORIGIN])[0])[0][row]), PER_FILE)
        return self._files[file].place(own)


def _typed(
    source: str,
    reading: tuple[str, ...],
    roles: Roles,
    options: Options,
    job: _Job,
    files: Sequence[Table] = (),
    categorical: tuple[str, ...] = (),
) -> Shard:
    path, parts = job
    options = replace(options, categorical=options.categorical + categorical)
    with open_files(dict.fromkeys(parts, source), source, roles, options) as rows:
        logs = replace(assemble(_Bucket(rows, source, files), roles, options), reading=reading)
    archive.write(path, "shard", logs, compress=False)
    return Shard(
        path=path,
        extent=logs.extent,
        weight=float(logs.weight[logs.step == 0].sum()),
        digest=logs.digest(),
        actions=logs.actions,
        labels={
            name: each.labels for name, each in logs.columns.items() if each.labels is not None
        },
        flags={},
    )


def _unless_faulty(typed: Callable[[Any], Shard], job: Any) -> Shard | None:
    try:
        return typed(job)
    except LogsError:
        return None


def _labelled(shards: list[Shard], source: str) -> list[str]:
    """The columns that hold labels in any shard."""
    names = list(dict.fromkeys(name for shard in shards for name in shard.labels))
    for name, shard in product(names, shards):
        if name not in shard.labels and shard.extent.missing.get(name, 0) < shard.extent.rows:
            raise LogsError(
                f"{source}, column {name!r} holds only numbers in some episodes, and words in"
                f" others. Correct it or, if it holds categories, pass categorical=[{name!r}]."
            )
    return names


def _agreed(shards: list[Shard], source: str) -> tuple[Shard, ...]:
    """The shards, with one set of labels for the action and for each column."""

    def union(name: str, parts: list[Labels], most: int) -> Labels:
        labels = categories(Text.of([str(label) for part in parts for label in part])).labels or ()
        if len(labels) > most:
            raise LogsError(
                f"{source}, {name} has {len(labels):,} labels ({listing(labels, most=3)}), and the"
                f" limit is {most}. Group the rare ones."
            )
        return labels

    labels = {
        name: union(f"column {name!r}", [s.labels[name] for s in shards], MOST_CATEGORIES)
        for name in shards[0].labels
    }
    actions = shards[0].actions and union("the action", [s.actions for s in shards], MOST_ACTIONS)
    return tuple(replace(shard, actions=actions, labels=labels) for shard in shards)
