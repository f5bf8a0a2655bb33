"""Opening whatever was given as logs: a file, a pattern of files or a table in memory."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from foglamp.errors import LogsError
from foglamp.logs.roles import Roles
from foglamp.readers.arrays import ARRAY_FILES
from foglamp.readers.cells import Cells, Table, concatenate
from foglamp.readers.frame import Frame
from foglamp.readers.options import Options
from foglamp.readers.workbook import Sheet

_OLD_WORKBOOKS = {".xls", ".xlsb", ".ods"}
_OTHER_FORMATS = {".json", ".jsonl", ".zip", ".feather", ".arrow", ".pkl", ".npy"}


@contextmanager
def open_table(source: object, roles: Roles, options: Options) -> Iterator[Table]:
    if isinstance(source, Table):
        yield source
        return
    if not isinstance(source, str | os.PathLike):
        yield Frame(source)
        return
    paths = _paths(Path(source).expanduser())
    names = {p: p.name if len(paths) == 1 else os.path.relpath(p, _folder(source)) for p in paths}
    with open_files(names, Path(source).name, roles, options) as table:
        yield table


@contextmanager
def open_files(
    names: Mapping[Path, str], together: str, roles: Roles, options: Options
) -> Iterator[Table]:
    """Messages call each file by its name in `names`, and them all `together`."""
    # Tables in memory do without DuckDB, which takes longer to start than they take to read.
    from foglamp.readers.csv_file import CsvFile
    from foglamp.readers.database import connect
    from foglamp.readers.parquet import ParquetFile

    with connect() as database:
        files: list[Table] = []
        for path, name in names.items():
            suffix = path.suffix.lower()
            if suffix in _OLD_WORKBOOKS:
                raise LogsError(f"{name}: {suffix} files are not read. Save it as .xlsx or CSV.")
            if suffix in ARRAY_FILES:
                raise LogsError(f"{name}: {suffix} files are read one at a time, not by a pattern.")
            if suffix in _OTHER_FORMATS:
                raise LogsError(
                    f"{name}: {path.suffix} files are not read. Save it as CSV or Parquet, "
                    "or load it into a data frame and pass that."
                )
            if suffix in (".xlsx", ".xlsm"):
                files.append(Sheet(path, name, roles, options))
            elif suffix in (".parquet", ".pq", ".parq"):
                files.append(ParquetFile(path, name, database))
            else:
                files.append(CsvFile(path, name, database, roles, options))
        yield files[0] if len(files) == 1 else Files(together, files)


def _paths(path: Path) -> list[Path]:
    if os.path.isdir(path):  # noqa: PTH112 (Path's own test raises on a name that is too long)
        raise LogsError(f"{path} is a folder. Name a file, or a pattern such as {path / '*.csv'}.")
    for pattern in (glob.escape(str(path)), str(path)):
        found = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
        # While a workbook is open, Excel keeps a lock file beside it.
        if files := [file for file in found if file.is_file() and not file.name.startswith("~$")]:
            return files
    raise LogsError(f"There is no file {path}. Check the name and the folder.")


def _folder(pattern: str | os.PathLike[str]) -> Path:
    """The folder in which a pattern starts."""
    return next(up for up in Path(pattern).expanduser().parents if up.is_dir())


class Files(Table):
    """Several files, one below another. Each may order its columns in its own way."""

    def __init__(self, source: str, files: Sequence[Table]) -> None:
        self.source = source
        self.names = files[0].names
        self.reading = tuple(dict.fromkeys(fact for file in files for fact in file.reading))
        self.files = files
        self._starts = np.zeros(1, int)

    def read(self, names: Sequence[str]) -> list[Cells]:
        parts = [file.read(names) for file in self.files]
        self._starts = np.cumsum([0, *(len(part[0]) for part in parts)])
        filled = [part for part in parts if len(part[0])] or parts
        return [concatenate(column) for column in zip(*filled, strict=True)]

    def preview(self, name: str) -> Cells:
        return concatenate([file.preview(name) for file in self.files])

    def place(self, row: int) -> str:
        at = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self.files[at].place(row - int(self._starts[at]))
