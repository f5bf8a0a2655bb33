"""Opening whatever was given as logs: a file, a pattern of files or a table in memory."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from foglamp.errors import LogsError
from foglamp.logs.arrays import ARRAY_FILES
from foglamp.logs.cells import Cells, Table, as_cells, concatenate
from foglamp.logs.roles import Options, Roles
from foglamp.logs.workbook import Sheet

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
    from foglamp.logs.csv_file import CsvFile
    from foglamp.logs.database import ParquetFile, connect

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


class Frame(Table):
    """A pandas, Polars or Arrow table, or a mapping of columns. No such library is imported."""

    def __init__(self, frame: Any) -> None:
        library = type(frame).__module__.partition(".")[0]
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            self.source = "the pandas table"
            levels = [name for name in frame.index.names if name and name not in frame.columns]
            frame = frame.reset_index(levels) if levels else frame
            self._keys = list(frame.columns)
        elif library == "polars" and hasattr(frame, "lazy"):
            self.source = "the Polars table"
            frame = frame.collect() if hasattr(frame, "collect") else frame
            self._keys = frame.columns
        elif library == "pyarrow" and hasattr(frame, "column_names"):
            self.source = "the Arrow table"
            self._keys = frame.column_names
        elif isinstance(frame, Mapping):
            self.source = "the table"
            self._keys = list(frame)
        else:
            raise LogsError(
                f"Logs cannot be read from a {type(frame).__name__}. Pass the path of a file, "
                "a pandas, Polars or Arrow table, or a dict of columns."
            )
        self._frame = frame
        self._first_read: tuple[str, int] | None = None
        self.names = [str(key) for key in self._keys]

    def read(self, names: Sequence[str]) -> list[Cells]:
        columns = [self._cells(name) for name in names]
        first, rows = self._first_read = self._first_read or (names[0], len(columns[0]))
        for name, column in zip(names, columns, strict=True):
            if len(column) != rows:
                raise LogsError(
                    f"{self.source}, column {name!r} has {len(column):,} cells and {first!r} has "
                    f"{rows:,}. Give every column one cell a row."
                )
        return columns

    def preview(self, name: str) -> Cells:
        return self._cells(name, rows=20)

    def place(self, row: int) -> str:
        return f"{self.source}, row {row} (counting from 0)"

    def _cells(self, name: str, rows: int | None = None) -> Cells:
        column = self._frame[self._keys[self.position(name)]]
        # Each library has its own errors for cells that NumPy cannot hold.
        with suppress(Exception):
            column = column if rows is None else getattr(column, "iloc", column)[:rows]
            if hasattr(getattr(column, "type", None), "index_type"):
                # Arrow turns a dictionary column's nulls into labels on the way to NumPy.
                column = column.cast(column.type.value_type)
            array = np.asanyarray(column)
            if array.ndim == 1:
                return as_cells(array)
        raise LogsError(
            f"{self.source}, column {name!r} is not a flat list of cells. "
            "Give it one number or label a row."
        )
