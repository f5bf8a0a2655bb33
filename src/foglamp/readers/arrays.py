"""Logs kept as arrays: d3rlpy's and DSRL's layouts, and telling them from Minari's and tables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from foglamp.arrays import Bools, Values
from foglamp.errors import LogsError, listing
from foglamp.readers.extras import require
from foglamp.readers.minari import data_folder, read_minari
from foglamp.readers.recording import Recorded, Recording, joined, leaves

ARRAY_FILES = (".npz", ".h5", ".hdf5")

_NEEDED = ("observations", "actions", "rewards", "terminals")
_CUTS = ("timeouts", "episode_terminals")
_NOT_COLUMNS = (*_NEEDED, *_CUTS, "costs", "next_observations", "metadata")


def open_recording(source: object, action: object) -> Recording | None:
    """None if the source is an ordinary table. `action` is what the user named as that."""
    if isinstance(source, Mapping):
        # A table may happen to use these names, but then its action has to be named.
        if not all(key in source for key in _NEEDED[:3]) or (action and _is_flat(source)):
            return None
        with _reading("the mapping of arrays"):
            return Recording(_from_steps(source, "the mapping of arrays"))
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path's own test raises on a name that is too long)
        return None
    if folder := data_folder(path):
        name = folder.resolve().parent.name if folder.name == "data" else folder.name
        with _reading(name):
            return Recording(read_minari(folder, name))
    if path.suffix.lower() not in ARRAY_FILES:
        return None
    with _reading(path.name), path.open("rb") as file:
        zipped = path.suffix.lower() == ".npz"
        load = np.lib.npyio.NpzFile if zipped else require("h5py", "hdf5", path.name).File
        with load(file) as stored:
            read = _from_episodes if "num_episodes" in stored else _from_steps
            return Recording(read(stored, path.name))


def _is_flat(source: Mapping[str, Any]) -> bool:
    try:
        return all(np.ndim(source[key]) == 1 for key in _NEEDED[:3])
    except ValueError:
        return False


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, BadZipFile, EOFError, KeyError, ValueError, TypeError, IndexError) as error:
        raise LogsError(
            f"{source} cannot be read as the arrays of Minari, d3rlpy or DSRL "
            f"({type(error).__name__}: {error}). Save it again, with numbers in every array."
        ) from error


def _from_steps(stored: Mapping[str, Any], source: str) -> Recorded:
    """Arrays with a row for each step, in which flags mark where episodes end."""
    if lacking := [key for key in _NEEDED if key not in stored]:
        raise LogsError(
            f"{source} lacks the arrays {listing(lacking)}: it has {listing(stored)}. Give it "
            f"{listing(_NEEDED)} and, if episodes were cut short, 'timeouts'. A Minari file is "
            "read from its data set's folder, with metadata.json."
        )
    rewards = np.atleast_1d(stored["rewards"])
    rows = len(rewards)
    terminated = _flags(stored, "terminals", rows, source)
    cuts = [_flags(stored, key, rows, source) for key in _CUTS if stored.get(key) is not None]
    ends = np.any([terminated, *cuts], axis=0)
    ends[-1:] = True  # Steps after the last flag are an episode that was cut short.

    seen = stored["observations"]
    prefix = "" if isinstance(seen, Mapping) else "obs"
    if isinstance(seen, list | tuple) and 0 < len(seen) < rows and np.shape(seen[0])[:1] == (rows,):
        seen = dict(enumerate(seen))  # Not rows, but the members of a tuple.
    others = {
        name: joined([_stored(array)])
        for key in stored
        if key not in _NOT_COLUMNS
        for name, array in leaves(stored[key], "" if key == "infos" else str(key))
        if name and _stored(array).shape[:1] == (rows,)
    }
    if "costs" in stored:
        others["cost"] = np.atleast_1d(stored["costs"])
    return Recorded(
        source=source,
        layout="arrays with a row for each step",
        lengths=np.diff(np.flatnonzero(ends), prepend=-1),
        observations={name: joined([_stored(array)]) for name, array in leaves(seen, prefix)},
        actions={"action": joined([_stored(stored["actions"])])},
        rewards=rewards,
        terminated=terminated,
        others=others,
        costs=("cost",) if "costs" in stored else (),
    )


def _stored(array: Any) -> Any:
    """Something with a shape. An array in a file stays there."""
    return array if hasattr(array, "shape") else np.asarray(array)


def _flags(stored: Mapping[str, Any], key: str, rows: int, source: str) -> Bools:
    flags = np.ravel(stored[key])
    if len(flags) != rows:
        raise LogsError(
            f"{source}: {key!r} has {len(flags):,} entries and 'rewards' has {rows:,}. "
            "Give every array one row a step."
        )
    if (bad := (flags != 0) & (flags != 1)).any():
        raise LogsError(
            f"{source}, row {bad.argmax()} (counting from 0), array {key!r}: "
            f"{flags[bad.argmax()]} is neither true nor false. Write 1 or 0."
        )
    return flags == 1


def _from_episodes(stored: Mapping[str, Any], source: str) -> Recorded:
    """What d3rlpy's `dump` writes: arrays for each episode, and for each member of a tuple."""
    episodes = range(int(stored["num_episodes"][()]))

    def whole(pattern: str) -> Values:
        return joined([stored[pattern.format(episode)] for episode in episodes])

    members = takewhile(lambda member: f"observations_0_{member}" in stored, count())
    suffixes = [f"_{member}" for member in members] or [""]
    lengths = np.array([len(stored[f"rewards_{episode}"]) for episode in episodes])
    terminated = np.zeros(lengths.sum(), bool)
    terminated[np.cumsum(lengths) - 1] = [stored[f"terminated_{e}"][()] for e in episodes]
    return Recorded(
        source=source,
        layout="a d3rlpy data set",
        lengths=lengths,
        observations={f"obs{suffix}": whole("observations_{}" + suffix) for suffix in suffixes},
        actions={"action": whole("actions_{}")},
        rewards=whole("rewards_{}"),
        terminated=terminated,
    )
