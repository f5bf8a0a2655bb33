"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import duckdb

from foglamp.errors import LogsError
from foglamp.readers.cells import Cells, Table, Text
from foglamp.readers.database import Database, fetch, path_literal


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
