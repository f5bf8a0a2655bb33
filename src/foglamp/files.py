"""Writing a file without ever leaving half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from foglamp.errors import FoglampError


@contextmanager
def replacing(path: str | PathLike[str], failure: type[FoglampError]) -> Iterator[BinaryIO]:
    """Either the whole new file appears at `path`, or what was there stays."""
    target = Path(path)
    draft = target.parent / f".{target.name}.{os.getpid()}.tmp"
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise failure(f"Cannot write {target}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
