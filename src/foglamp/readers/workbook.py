"""Excel workbooks. Cells become text, and are then typed as those of any other source are."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from foglamp.errors import LogsError, listing
from foglamp.logs.labels import label_key, name_key, tidy
from foglamp.logs.roles import Roles
from foglamp.readers.cells import HEADER_WITHIN, Cells, Field, Table, Text
from foglamp.readers.extras import require
from foglamp.readers.notation import with_shown_mark, with_stated_mark
from foglamp.readers.options import Options
from foglamp.readers.sheet_marks import sheet_marks

Rows = dict[int, dict[int, object]]
"""The cells that hold something, by the row's number and the column's position."""


class Sheet(Table):
    def __init__(self, path: Path, source: str, roles: Roles, options: Options) -> None:
        self._cell = require("openpyxl.utils.cell", "excel", source)
        self._decimal, self._identifier = options.decimal, roles.episode
        # Repeating one of these over merged rows would count it several times.
        self._once_only = {*roles.outcomes, roles.terminated}
        wanted = {name_key(name) for name in roles.named}
        with _opened(path, source) as book:
            sheet = _choose(book.worksheets, wanted, options.sheet, source)
            rows = dict(_rows(sheet))
            marks = sheet_marks(path, sheet.title)
        self._copies: dict[int, list[tuple[int, str, bool]]] = {}
        """By column: each row filled from a merged area, the area, and whether from its left."""
        for area in marks.merged:
            self._unmerge(rows, area)
        self.source = f"{source}, sheet {sheet.title!r}"
        if not rows:
            raise LogsError(f"{self.source} is empty. It needs a header, then a row per decision.")

        header_row = _header(rows, wanted)[1]
        header = rows[header_row]
        self.names = [tidy(_spelling(header.get(at))) for at in range(max(header) + 1)]
        self._rows = {number: row for number, row in rows.items() if number > header_row}
        self._uncomputed = [self._cell.coordinate_to_tuple(cell) for cell in marks.uncomputed]
        self._header_row = header_row
        self._check_title(rows)
        self.reading = (f"Read sheet {sheet.title!r}, with its header in row {header_row}.",)

    def read(self, names: Sequence[str]) -> list[Cells]:
        for name in names:
            self._check_column(name)
        return [self._column(name, None) for name in names]

    def preview(self, name: str) -> Cells:
        return self._column(name, 20)

    def place(self, row: int) -> str:
        return f"{self.source}, row {next(islice(self._rows, row, None))}"

    def _column(self, name: str, most: int | None) -> Text:
        at = self.position(name)
        cells = [row.get(at) for row in islice(self._rows.values(), most)]
        text = Text.of([_spelling(cell) for cell in cells])
        if name == self._identifier:
            return text
        if not self._decimal:
            return with_shown_mark(Field(self, name, text), text, ".")
        # A stated mark concerns only the numbers that are stored as text.
        stated = with_stated_mark(text, self._decimal).spellings
        pairs = zip(cells, text.codes.tolist(), strict=True)
        return Text.of([(stated if type(c) is str else text.spellings)[code] for c, code in pairs])

    def _unmerge(self, rows: Rows, area: str) -> None:
        """Give every cell of a merged area the value that it shows. Blank rows stay blank."""
        left, top, right, bottom = self._cell.range_boundaries(area)
        value = rows.get(top, {}).get(left - 1)
        if value is None:
            return
        for number in filter(rows.__contains__, range(top, bottom + 1)):
            for at in range(left - 1, right):
                if (number, at) != (top, left - 1):
                    rows[number][at] = value
                    self._copies.setdefault(at, []).append((number, area, at >= left))

    def _check_title(self, rows: Rows) -> None:
        for number in filter(rows.__contains__, range(1, self._header_row)):
            numbers = sum(isinstance(cell, int | float) for cell in rows[number].values())
            if numbers > 1 and 2 * numbers >= len(rows[self._header_row]):
                raise LogsError(
                    f"{self.source}, row {number} looks like data, but the header is in row "
                    f"{self._header_row}. Move the header above it."
                )

    def _check_column(self, name: str) -> None:
        at = self.position(name)
        for number, column in self._uncomputed:
            if column == at + 1 and number > self._header_row:
                raise LogsError(
                    f"{self.source}, row {number}, column {name!r}: its formula has no saved "
                    "result. Open the workbook in a spreadsheet program, recalculate and save it."
                )
        for number, area, sideways in self._copies.get(at, ()):
            if number > self._header_row and (sideways or name in self._once_only):
                raise LogsError(
                    f"{self.source}, row {number}, column {name!r}: cells {area} are merged, so "
                    "this one's own value is unknown. Unmerge them and fill each in."
                )


@contextmanager
def _opened(path: Path, source: str) -> Iterator[Any]:
    openpyxl = require("openpyxl", "excel", source)
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            # It warns of styles and charts that it would lose on saving, which we never do.
            warnings.filterwarnings("ignore", module="openpyxl")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                yield book
    except (LogsError, MemoryError):
        raise
    except Exception as error:  # A damaged archive fails with whatever its parser meets first.
        raise LogsError(
            f"{source} cannot be read as a workbook ({error}). Save it again as .xlsx, without a "
            "password, or as CSV."
        ) from error


def _choose(sheets: Sequence[Any], wanted: set[str], title: str | None, source: str) -> Any:
    """The sheet named, or the one with the roles' columns, or else the one that comes nearest."""
    if title is not None:
        for sheet in sheets:
            if label_key(sheet.title) == label_key(title):
                return sheet
        titles = listing(sheet.title for sheet in sheets)
        raise LogsError(f"{source} has no sheet {title!r}. Its sheets are {titles}.")
    named = {s: _header(dict(islice(_rows(s), HEADER_WITHIN)), wanted)[0] for s in sheets}
    fitting = [sheet.title for sheet in sheets if named[sheet] == len(wanted)]
    if len(fitting) > 1:
        raise LogsError(
            f"{source} has the roles' columns on several sheets: {listing(fitting)}. "
            f"Choose one, as sheet={fitting[0]!r}."
        )
    return max(sheets, key=named.__getitem__)


def _rows(sheet: Any) -> Iterator[tuple[int, dict[int, object]]]:
    # The size that a sheet states is often wrong, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        if filled := {at: c for at, c in enumerate(row) if c is not None and str(c).strip()}:
            yield number, filled


def _header(rows: Rows, wanted: set[str]) -> tuple[int, int]:
    """The most of the roles' columns that an early row names, and that row's number."""
    named = {
        number: len(wanted.intersection(name_key(_spelling(cell)) for cell in row.values()))
        for number, row in islice(rows.items(), HEADER_WITHIN)
    }
    best = max(named, key=lambda number: (named[number], len(rows[number]) > 1), default=0)
    return named.get(best, -1), best


def _spelling(cell: object) -> str:
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return "" if cell is None else str(cell)
