"""Saved files: an .npz of arrays, with a versioned JSON header that says how they fit together."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from foglamp.errors import PolicyError
from foglamp.files import replacing

VERSION = 1

_DAMAGED = (EOFError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


def write(path: str | PathLike[str], kind: str, content: object, *, compress: bool = True) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": f"foglamp {kind}", "version": VERSION, "content": _pack(content, arrays)}
    with replacing(path, PolicyError) as file:
        (np.savez_compressed if compress else np.savez)(file, header=json.dumps(header), **arrays)


def read(path: str | PathLike[str], kinds: str | tuple[str, ...], classes: tuple[type, ...]) -> Any:
    """Only `classes` are ever built, and only from plain values and arrays."""
    kinds = (kinds,) if isinstance(kinds, str) else kinds
    kind = " or ".join(kinds)
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            if header["format"] not in [f"foglamp {each}" for each in kinds]:
                raise PolicyError(f"{path} holds a {header['format']}, not a foglamp {kind}.")
            if header["version"] > VERSION:
                raise PolicyError(
                    f"{path} is in format {header['version']}, and this foglamp reads up to"
                    f" {VERSION}. Upgrade foglamp."
                )
            return _unpack(header["content"], arrays, {c.__name__: c for c in classes})
    except OSError as error:
        raise PolicyError(f"Cannot read {path}: {error.strerror or error}.") from None
    except _DAMAGED:
        raise PolicyError(f"{path} is not a foglamp {kind} file, or is damaged.") from None


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if is_dataclass(value):
        # Defaults are left out, so that a field added later changes no fingerprint.
        own = ((field, _pack(getattr(value, field.name), arrays)) for field in fields(value))
        packed = {field.name: each for field, each in own if each != _pack(field.default, {})}
        return {"class": type(value).__name__, "fields": packed}
    if isinstance(value, dict):
        return {"fields": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple):
        return [_pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: Any, classes: dict[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, arrays, classes) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    unpacked = {key: _unpack(item, arrays, classes) for key, item in dict(value["fields"]).items()}
    return classes[value["class"]](**unpacked) if "class" in value else unpacked


def fingerprint(content: object) -> str:
    """Equal for equal content, before and after saving."""
    arrays: dict[str, Any] = {}
    hasher = hashlib.sha256(json.dumps(_pack(content, arrays)).encode())
    for array in arrays.values():
        hasher.update(array.tobytes())
    return hasher.hexdigest()
