"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from foglamp.errors import LogsError


def require(module: str, extra: str, source: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise LogsError(
            f"{source} is read with {module.partition('.')[0]}, which is not installed. "
            f'In a clone of foglamp, run: pip install ".[{extra}]"'
        ) from error
