"""Delimited text files.

Python's csv module defines what a file holds: it finds the header, numbers the lines and explains
what is malformed. DuckDB reads the body of a regular file, several times faster.
"""

import csv
import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from foglamp.errors import LogsError
from foglamp.logs.labels import MISSING, NUMBER, name_key, tidy
from foglamp.logs.roles import Roles
from foglamp.readers.cells import HEADER_WITHIN, Cells, Field, Table, Text
from foglamp.readers.database import Database, csv_query, fetch, literal
from foglamp.readers.notation import PUNCTUATED, marks_shown, with_shown_mark, with_stated_mark
from foglamp.readers.options import Options

_PREVIEW_ROWS = 200


class CsvFile(Table):
    def __init__(
        self, path: Path, source: str, database: Database, roles: Roles, options: Options
    ) -> None:
        self.source = source
        self._path, self._database, self._roles, self._options = path, database, roles, options
        self._zipped = path.suffix.lower() == ".gz"
        self._identifier = roles.episode
        self.delimiter, self._header_line, header = self._find_header(roles)
        self._head = [row for _, row in islice(self._body(), _PREVIEW_ROWS)]
        # DuckDB can lose rows when it skips a title, or a header of several lines.
        starts_plainly = self._header_line == 1 and "\n" not in "".join(header)
        self._plain_for_duckdb = starts_plainly and options.encoding.lower() in (
            "utf-8",
            "utf-8-sig",
        )

        # A separator may end the header, every row, or both.
        self._header_width = len(header)
        while not header[-1].strip():
            header.pop()
        self.names = [tidy(name) for name in header]
        widths = Counter(len(row) for row in self._head if self._fits_header(row))
        self._width = max(widths, key=lambda n: (widths[n], -n), default=len(header))
        self._head = [row for row in self._head if len(row) == self._width]

        measured = [at for name in roles.outcomes + roles.observations for at in self.matches(name)]
        shown = marks_shown(row[at] for row in self._head for at in measured)
        usual = None if self.delimiter == ";" or shown else "."
        self._mark = options.decimal or (shown.pop() if len(shown) == 1 else usual)
        # Both parsers would take 18_25 for 1825, and 1.234 for a fraction whatever the mark.
        self._suspect_signs = "_" if self._mark == "." else "_."
        mark = f", decimal mark {self._mark!r}" if self._mark else ""
        self.reading = (
            f"Read as {options.encoding} text with its header on line {self._header_line},"
            f" separator {self.delimiter!r}{mark}.",
        )

    def read(self, names: Sequence[str]) -> list[Cells]:
        columns = None
        if self._plain_for_duckdb:
            # It also refuses what is merely untidy, such as mixed line ends.
            with suppress(duckdb.Error):
                columns = self._read_quickly(names)
        columns = columns or self._read_by_row(names)
        return [self._plain(name, cells) for name, cells in zip(names, columns, strict=True)]

    def preview(self, name: str) -> Cells:
        at = self.position(name)
        return self._plain(name, Text.of([row[at] for row in self._head]))

    def place(self, row: int) -> str:
        line, _ = next(islice(self._body(), row, None))
        return f"{self.source}, line {line}"

    def most_rows(self) -> int:
        with self._reading(), (gzip.open if self._zipped else open)(self._path, "rb") as file:
            blocks = iter(lambda: file.read(2**20), b"")
            return sum(max(block.count(b"\n"), block.count(b"\r")) + 1 for block in blocks)

    def relation(self, names: Sequence[str]) -> str:
        cells = [f"c{self.position(name)}" for name in names]
        untidy = [
            f"starts_with({cell}, ' ') AND starts_with(ltrim({cell}), '\"')" for cell in cells
        ]
        refused = untidy if self._plain_for_duckdb else ["c0 IS NOT NULL"]
        return self._query(cells, refused)

    def tidied(self, path: Path) -> "CsvFile":
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=self.delimiter)
            writer.writerow(self.names)
            writer.writerows(row[: len(self.names)] for row in self._checked_rows())
        options = replace(self._options, encoding="UTF-8")
        return CsvFile(path, self.source, self._database, self._roles, options)

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self._zipped else open
        with self._reading(), opener(self._path, "rt", encoding=self._options.encoding) as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        encoding = self._options.encoding
        try:
            yield
        except UnicodeError as error:
            raise LogsError(
                f"{self.source} is not {encoding} text. Save it as UTF-8, or name its encoding, "
                'such as encoding="cp1252" or "utf-16".'
            ) from error
        except LookupError as error:
            raise LogsError(f'There is no encoding {encoding!r}. Try "cp1252".') from error
        except (OSError, EOFError, zlib.error) as error:
            raise LogsError(f"{self.source} cannot be read: {error}.") from error

    def _records(self, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with the line on which it starts."""
        reader = csv.reader(
            self._lines(), delimiter=delimiter, skipinitialspace=True, strict=strict
        )
        line = 1
        try:
            for row in reader:
                if not _is_blank(row):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise LogsError(
                f"{self.source}, line {line}: a quoted cell does not end properly ({error}). "
                'Close the quote, and write a quote inside a cell as "".'
            ) from error

    def _body(self, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        records = self._records(self.delimiter, strict=strict)
        return ((line, row) for line, row in records if line > self._header_line)

    def _find_header(self, roles: Roles) -> tuple[str, int, list[str]]:
        """The delimiter, line and cells of the early row that names most of the roles' columns."""
        wanted = {name_key(name) for name in roles.named}
        candidates = []
        for delimiter in ",;\t|":
            for line, row in islice(self._records(delimiter), HEADER_WITHIN):
                named = len(wanted.intersection(map(name_key, row)))
                candidates.append(((named, len(row) > 1, -line), delimiter, line, row))
                if named == len(wanted):
                    break
            if candidates and candidates[-1][0][0] == len(wanted):
                break
        if not candidates:
            raise LogsError(f"{self.source} is empty. It needs a header, then a row per decision.")
        _, delimiter, line, header = max(candidates, key=lambda candidate: candidate[0])
        for _, used, above, row in candidates:
            numbers = sum(bool(PUNCTUATED.fullmatch(cell.strip())) for cell in row)
            if used == delimiter and above < line and len(row) == len(header) <= 2 * numbers:
                raise LogsError(
                    f"{self.source}, line {above} looks like data, but the header is on line "
                    f"{line}. Move the header above it."
                )
        return delimiter, line, header

    def _fits_header(self, row: list[str]) -> bool:
        return len(row) >= len(self.names) and _is_blank(row[self._header_width :])

    def _checked_rows(self) -> Iterator[list[str]]:
        for line, row in self._body(strict=True):
            if len(row) != self._width or not self._fits_header(row):
                expected = self._width if len(row) != self._width else self._header_width
                found = "1 cell" if len(row) == 1 else f"{len(row)} cells"
                raise LogsError(
                    f"{self.source}, line {line} has {found} where {expected} are expected. Give "
                    f"it one cell a column, quoting any that holds {self.delimiter!r}, or delete "
                    "it if it is not data."
                )
            yield row

    def _read_by_row(self, names: Sequence[str]) -> list[Cells]:
        positions = [self.position(name) for name in names]
        columns: list[list[str]] = [[] for _ in names]
        for row in self._checked_rows():
            for column, at in zip(columns, positions, strict=True):
                column.append(row[at])
        return [self._packed(name, columns.pop(0)) for name in names]

    def _packed(self, name: str, cells: list[str]) -> Cells:
        """Plain numbers skip the spelling-by-spelling look that text gets."""
        joined = "".join(cells)
        if name != self._identifier and not any(sign in joined for sign in self._suspect_signs):
            digits = (cell.replace(",", ".") for cell in cells) if self._mark == "," else cells
            with suppress(ValueError):
                return np.array([np.nan if cell in ("", "NA") else float(cell) for cell in digits])
        return Text.of(cells)

    def _read_quickly(self, names: Sequence[str]) -> list[Cells] | None:
        """The first rows only suggest which columns to try as numbers. Every cell is checked."""
        columns = self._scan({name: self._as_number(name) for name in names})
        if failed := [name for name in names if _has_infinity(columns[name])]:
            columns |= self._scan(dict.fromkeys(failed))
        if any(map(_has_padded_quote, columns.values())):
            return None
        return [columns[name] for name in names]

    def _as_number(self, name: str) -> str | None:
        """SQL for a column's numbers, with infinity for any cell that needs a closer look."""
        at = self.position(name)
        head = {row[at].strip().casefold() for row in self._head} - MISSING
        if not all(NUMBER.fullmatch(cell.replace(",", ".")) for cell in head):
            return None
        cell = f"c{at}"
        if name == self._identifier:
            # Only where a number keeps the whole identifier: not 007, 1.10 or twenty digits.
            plain = f"regexp_full_match({cell}, '0|[1-9][0-9]{{0,14}}')"
        else:
            plain = " AND ".join(f"NOT contains({cell}, '{sign}')" for sign in self._suspect_signs)
        digits = f"replace({cell}, ',', '.')" if self._mark == "," else cell
        empty = f"lower(trim({cell})) IN ({', '.join(map(literal, sorted(MISSING)))})"
        return (
            f"coalesce(try_cast(CASE WHEN {plain} THEN {digits} END AS DOUBLE), "
            f"CASE WHEN {empty} THEN 'nan'::DOUBLE ELSE 'inf'::DOUBLE END)"
        )

    def _scan(self, expressions: dict[str, str | None]) -> dict[str, Cells]:
        """Each column by its SQL, or as text where it has none."""
        selected = [sql or f"c{self.position(name)}" for name, sql in expressions.items()]
        self._database.execute(f"CREATE OR REPLACE TABLE body AS {self._query(selected, [])}")
        columns = fetch(self._database, range(len(selected)), "body")
        self._database.execute("DROP TABLE body")
        return dict(zip(expressions, columns, strict=True))

    def _query(self, selected: list[str], refused: list[str]) -> str:
        """It fails on a ragged row, and on any for which one of `refused` holds."""
        return csv_query(
            self._path, self.delimiter, self._width, self._header_width, selected, refused
        )

    def _plain(self, name: str, cells: Cells) -> Cells:
        if not isinstance(cells, Text) or name == self._identifier:
            return cells
        if self._options.decimal:
            return with_stated_mark(cells, self._options.decimal)
        return with_shown_mark(Field(self, name, cells), cells, self._mark)


def _is_blank(row: list[str]) -> bool:
    return not any(map(str.strip, row))


def _has_padded_quote(cells: Cells) -> bool:
    """DuckDB does not see a quote that comes after several spaces."""
    spellings = cells.spellings if isinstance(cells, Text) else []
    return any(cell.startswith(" ") and cell.lstrip().startswith('"') for cell in spellings)


def _has_infinity(cells: Cells) -> bool:
    return not isinstance(cells, Text) and bool(np.isinf(cells).any())
