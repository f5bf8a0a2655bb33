"""Tables in memory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from foglamp.errors import LogsError
from foglamp.readers.cells import Cells, Table, as_cells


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
