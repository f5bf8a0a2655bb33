"""Minari's data sets, in its HDF5, Arrow and Parquet layouts.

An episode of T steps stores T + 1 observations, and T + 1 infos of which the first is reset's.
"""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from foglamp.arrays import Values
from foglamp.errors import LogsError
from foglamp.logs.limits import MOST_COLUMNS
from foglamp.readers.extras import require
from foglamp.readers.recording import Recorded, joined, leaves

Space = Mapping[str, Any]
"""A Gymnasium space, as Minari writes it in JSON."""
Keys = tuple[str, ...]


def data_folder(path: Path) -> Path | None:
    """The folder with the metadata, given it, the data set's folder, or the HDF5 file in it."""
    folders = [path.parent] if path.name == "main_data.hdf5" else [path / "data", path]
    return next((each for each in folders if (each / "metadata.json").is_file()), None)


def read_minari(folder: Path, source: str) -> Recorded:
    metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
    spaces = [json.loads(metadata[key]) for key in ("observation_space", "action_space")]
    layout = metadata.get("data_format", "hdf5")
    numbers = range(metadata["total_episodes"])
    if not numbers:
        raise LogsError(f"{source} has no episodes.")
    if layout == "hdf5":
        with require("h5py", "hdf5", source).File(folder / "main_data.hdf5", "r") as file:
            return _recorded([file[f"episode_{n}"] for n in numbers], *spaces, source=source)
    datasets = require("pyarrow.dataset", "arrow", source)
    episodes = []
    for number in numbers:
        parts = sorted(map(str, (folder / str(number)).glob(f"*.{layout}")))
        table = datasets.dataset(parts, format=layout).to_table(use_threads=False)
        episode = {name: _from_arrow(table[name].combine_chunks()) for name in table.column_names}
        # These layouts pad every column to the length of the observations.
        episodes.append(episode | {"rewards": episode["rewards"][:-1]})
    return _recorded(episodes, *spaces, source=source)


def _recorded(episodes: list[Any], seen: Space, chosen: Space, *, source: str) -> Recorded:
    lengths = [len(episode["rewards"]) for episode in episodes]

    def steps(*keys: str) -> Values:
        parts = (_find(episode, keys)[:n] for episode, n in zip(episodes, lengths, strict=True))
        return np.concatenate(list(parts))

    def arrays(parts: list[tuple[str, Keys, Space]], key: str) -> dict[str, Values]:
        found = {}
        for name, keys, space in parts:
            shape = _shape(space)
            if (width := math.prod(shape)) > MOST_COLUMNS:
                found[name] = np.empty((0, width))
            else:
                found[name] = steps(key, *keys).reshape(-1, *shape)
        return found

    observed = list(_parts(seen, "" if seen["type"] == "Dict" else "obs", ()))
    acted = list(_parts(chosen, "action", ()))
    before, after = _infos(episodes, lengths)
    return Recorded(
        source=source,
        layout="a Minari data set",
        lengths=np.array(lengths),
        observations=arrays(observed, "observations"),
        actions=arrays(acted, "actions"),
        rewards=steps("rewards"),
        terminated=steps("terminations"),
        others=before,
        others_after=after,
        discrete=tuple(name for name, _, space in observed if space["type"].endswith("Discrete")),
        action_bounds=_bounds([space for _, _, space in acted]),
    )


def _infos(episodes: list[Any], lengths: list[int]) -> tuple[dict[str, Values], dict[str, Values]]:
    """Each entry that every episode has at every step, before the action and after it."""
    infos = [dict(leaves(episode.get("infos", {}), "")) for episode in episodes]
    before, after = {}, {}
    for name in infos[0]:
        stored = [info[name] for info in infos if name in info and info[name].shape]
        if len(stored) < len(infos) or len({part.shape[1:] for part in stored}) > 1:
            continue
        surplus = np.array([len(part) for part in stored]) - lengths
        if not np.isin(surplus, (0, 1)).all():
            continue
        before[name] = after[name] = whole = joined(stored)
        if len(whole):
            rows = np.arange(sum(lengths)) + np.repeat(np.cumsum(surplus), lengths)
            before[name] = whole[rows - np.repeat(surplus, lengths)]
            after[name] = whole[rows]
    return before, after


def _parts(space: Space, name: str, keys: Keys) -> Iterator[tuple[str, Keys, Space]]:
    """Each array in a space: its name, where it is stored, and its own space."""
    inner = space.get("subspaces")
    if inner is None:
        yield name, keys, space
        return
    for key, part in inner.items() if isinstance(inner, Mapping) else enumerate(inner):
        yield from _parts(part, f"{name}_{key}" if name else str(key), (*keys, str(key)))


def _find(tree: Any, keys: Keys) -> Any:
    for key in keys:
        # The HDF5 layout has its own names for a tuple's members.
        tree = tree[f"_index_{key}" if key.isdigit() and key not in tree else key]
    return tree


def _shape(space: Space) -> tuple[int, ...]:
    if space["type"] == "MultiDiscrete":
        return np.shape(space["nvec"])
    if space["type"] == "MultiBinary":
        return tuple(np.atleast_1d(space["n"]))
    return tuple(space.get("shape", ()))


def _bounds(spaces: list[Space]) -> Values | None:
    """A (low, high) for each action column, if all are continuous and bounded."""
    if not all(space["type"] == "Box" and "float" in space["dtype"] for space in spaces):
        return None
    ends = [np.concatenate([np.ravel(space[end]) for space in spaces]) for end in ("low", "high")]
    return np.column_stack(ends) if np.isfinite(ends).all() else None


def _from_arrow(column: Any) -> Any:
    if hasattr(column, "field"):
        return {each.name: _from_arrow(column.field(each.name)) for each in column.type}
    if hasattr(column.type, "list_size"):
        return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
    return column.to_numpy(zero_copy_only=False)
