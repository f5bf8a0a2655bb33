"""Columns out of DuckDB."""

import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np

from foglamp.arrays import Values
from foglamp.readers.cells import Cells, Text, as_cells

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
