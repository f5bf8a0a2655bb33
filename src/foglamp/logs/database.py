"""Columns out of DuckDB, and the Parquet files that it reads."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from foglamp.errors import LogsError
from foglamp.logs.cells import Cells, Table, Text, as_cells

Database = duckdb.DuckDBPyConnection

_NUMPY_TYPES = {"boolean", "float", "double"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}


def connect() -> Database:
    """A private database in memory, which loads no extensions and prints and writes nothing."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    database.execute("SET enable_progress_bar = false")
    return database


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern, so "logs[1].csv" would open logs1.csv."""
    return literal(glob.escape(str(path.absolute())))


def fetch(database: Database, column: str, rows: str) -> Cells:
    """The cells of the SQL expression `column` over the relation `rows`, in their stored order."""
    kind = database.sql(f"SELECT {column} FROM {rows}").types[0].id
    if kind == "date" or kind.startswith("timestamp"):
        column = f"make_timestamp(epoch_us({column}))"
    elif kind not in _NUMPY_TYPES:
        return _fetch_text(database, f"coalesce({column}::VARCHAR, '')", rows)
    return as_cells(np.asanyarray(_fetch_array(database, column, rows)))


def _fetch_array(database: Database, column: str, rows: str) -> object:
    return database.sql(f"SELECT {column} AS cell FROM {rows}").fetchnumpy()["cell"]


def _fetch_text(database: Database, column: str, rows: str) -> Text:
    # An enum spares making a Python string for every row.
    database.execute(f"CREATE OR REPLACE TYPE spelling AS ENUM (SELECT {column} FROM {rows})")
    codes = _fetch_array(database, f"enum_code({column}::spelling)::INTEGER", rows)
    spellings = _fetch_array(database, "unnest(enum_range(NULL::spelling))", "range(1)")
    return Text(np.asarray(codes), np.asarray(spellings).tolist())


class ParquetFile(Table):
    def __init__(self, path: Path, source: str, database: Database) -> None:
        self.source = source
        self._database = database
        self._rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        with self._reading():
            self.names = database.sql(f"FROM {self._rows}").columns

    def read(self, names: Sequence[str]) -> list[Cells]:
        return [self._fetch(name, self._rows) for name in names]

    def preview(self, name: str) -> Cells:
        return self._fetch(name, f"(FROM {self._rows} LIMIT 20)")

    def place(self, row: int) -> str:
        return f"{self.source}, row {row + 1}"

    def _fetch(self, name: str, rows: str) -> Cells:
        with self._reading():
            return fetch(self._database, f"#{self.position(name) + 1}", rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise LogsError(
                f"{self.source} cannot be read as Parquet ({reason}). Export it again."
            ) from error
