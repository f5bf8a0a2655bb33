"""Columns out of DuckDB, and the Parquet files that it reads."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np

from foglamp.arrays import Values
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


def csv_query(
    path: Path, delimiter: str, width: int, named: int, selected: list[str], refused: list[str]
) -> str:
    """Of a file's cells c0, c1, … as text. Blank rows are passed over, and a cell beyond the
    `named` ones is an error, as is a row for which one of `refused` holds."""
    cells = [f"c{at}" for at in range(width)]
    filled = [f"trim({cell}, ' \t\xa0') <> ''" for cell in cells]
    is_data = [f"WHEN {when} THEN error('untidy')" for when in (*filled[named:], *refused)]
    is_data += [f"WHEN {when} THEN true" for when in filled]
    # No cell is taken for NULL, because DuckDB forgives a row whose surplus cells are NULL.
    return f"""
        SELECT {", ".join(f"{sql} AS v{at}" for at, sql in enumerate(selected))}
        FROM read_csv(
            {path_literal(path)}, auto_detect = false, hive_partitioning = false,
            columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
            delim = {literal(delimiter)}, quote = '"', escape = '"', nullstr = chr(1),
            header = true, strict_mode = true, buffer_size = 4194304,
            compression = '{"gzip" if path.suffix.lower() == ".gz" else "none"}')
        WHERE CASE {" ".join(is_data)} END
    """


def fetch(database: Database, positions: Sequence[int], rows: str) -> list[Cells]:
    """Columns of the relation `rows`, with their cells in stored order."""
    kinds = [kind.id for kind in database.sql(f"FROM {rows}").types]
    direct = {}
    for at in positions:
        if kinds[at] == "date" or kinds[at].startswith("timestamp"):
            direct[at] = f"make_timestamp(epoch_us(#{at + 1}))"
        elif kinds[at] in _NUMPY_TYPES:
            direct[at] = f"#{at + 1}"
    arrays = dict(zip(direct, _fetch_arrays(database, list(direct.values()), rows), strict=True))
    return [
        as_cells(arrays[at])
        if at in arrays
        else _fetch_text(database, f"coalesce(#{at + 1}::VARCHAR, '')", rows)
        for at in positions
    ]


def _fetch_arrays(database: Database, columns: Sequence[str], rows: str) -> list[Values]:
    # A query holds a second copy of its result, and one query a column is slow on a wide file.
    batch = 1 + len(columns) // 16
    arrays: list[Values] = []
    for start in range(0, len(columns), batch):
        named = (f"{sql} AS fetched{at}" for at, sql in enumerate(columns[start : start + batch]))
        fetched = database.sql(f"SELECT {', '.join(named)} FROM {rows}").fetchnumpy()
        arrays += map(np.asanyarray, fetched.values())
    return arrays


def _fetch_text(database: Database, column: str, rows: str) -> Text:
    # An enum spares making a Python string for every row.
    database.execute(f"CREATE OR REPLACE TYPE spelling AS ENUM (SELECT {column} FROM {rows})")
    (codes,) = _fetch_arrays(database, [f"enum_code({column}::spelling)::INTEGER"], rows)
    (spellings,) = _fetch_arrays(database, ["unnest(enum_range(NULL::spelling))"], "range(1)")
    return Text(codes, spellings.tolist())


class ParquetFile(Table):
    def __init__(self, path: Path, source: str, database: Database) -> None:
        self.source = source
        self._database = database
        self._rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        with self._reading():
            self.names = database.sql(f"FROM {self._rows}").columns

    def read(self, names: Sequence[str]) -> list[Cells]:
        with self._reading():
            return fetch(self._database, [self.position(name) for name in names], self._rows)

    def preview(self, name: str) -> Cells:
        at = self.position(name)
        return Text.of([row[at] or "" for row in self._head])

    def most_rows(self) -> int:
        with self._reading():
            return self._database.sql(f"SELECT count(*) FROM {self._rows}").fetchall()[0][0]

    def relation(self, names: Sequence[str]) -> str:
        return (
            f"SELECT {', '.join(f'#{self.position(name) + 1}' for name in names)} FROM {self._rows}"
        )

    def place(self, row: int) -> str:
        return f"{self.source}, row {row + 1}"

    @cached_property
    def _head(self) -> list[tuple[str | None, ...]]:
        query = f"SELECT try_cast(COLUMNS(*) AS VARCHAR) FROM {self._rows} LIMIT 20"
        with self._reading():
            return self._database.sql(query).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise LogsError(
                f"{self.source} cannot be read as Parquet ({reason}). Export it again."
            ) from error
