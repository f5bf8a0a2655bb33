"""A table's cells before they are given a meaning: the form that every source is read into."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from foglamp.arrays import Bools, Ints, Values
from foglamp.errors import LogsError, listing
from foglamp.logs.labels import name_key

HEADER_WITHIN = 50
"""How many rows of a file are searched for its header."""


@dataclass(frozen=True)
class Text:
    """Cells as indices into their spellings, so that each spelling is examined once."""

    codes: Ints
    spellings: list[str]

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Text":
        index = {spelling: code for code, spelling in enumerate(dict.fromkeys(cells))}
        return cls(np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)), list(index))

    def __len__(self) -> int:
        return len(self.codes)

    def spread(self, per_spelling: Sequence[object] | Values) -> Values:
        """One value a spelling, as one value a row."""
        return np.asarray(per_spelling)[self.codes]


Cells = Text | Values
"""Text, or an array of numbers, booleans or datetimes with NaN or NaT for an empty cell."""


def as_cells(column: Values) -> Cells:
    """Any one-dimensional array, masked or not."""
    if np.ma.is_masked(column):
        if column.dtype.kind in "iuf":
            return np.ma.filled(column.astype(np.float64), np.nan)
    elif column.dtype.kind in "biufmM":
        return np.asarray(column)
    return Text.of([cell if type(cell) is str else _spelling(cell) for cell in column.tolist()])


def _spelling(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def as_text(cells: Cells) -> Text:
    if isinstance(cells, Text):
        return cells
    distinct, codes = np.unique(cells, return_inverse=True)
    return Text(codes, [str(cell).removesuffix(".0") for cell in distinct])


def concatenate(parts: Sequence[Cells]) -> Cells:
    arrays = [part for part in parts if not isinstance(part, Text)]
    if len(arrays) == len(parts) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    texts = [as_text(part) for part in parts]
    merged = Text.of([spelling for text in texts for spelling in text.spellings])
    starts = np.cumsum([0, *(len(text.spellings) for text in texts[:-1])])
    codes = [merged.codes[start + text.codes] for start, text in zip(starts, texts, strict=True)]
    return Text(np.concatenate(codes), merged.spellings)


class Table(ABC):
    """A source of named columns."""

    source: str
    names: list[str]
    reading: tuple[str, ...] = ()
    """What was worked out about the file's form."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> list[Cells]:
        """Whole columns."""

    @abstractmethod
    def preview(self, name: str) -> Cells:
        """A column's first few cells, at little cost."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where the user will find a row, such as "visits.csv, line 12"."""

    def most_rows(self) -> int | None:
        """At least as many as it has, found cheaply. None if it can only be read whole."""
        return None

    def relation(self, names: Sequence[str]) -> str:
        """A DuckDB query for some columns, in the rows' order, if `most_rows` is known."""
        raise NotImplementedError

    def tidied(self, path: Path) -> "Table":
        """The same rows in a form that `relation` can surely read, written to `path` if need be."""
        return self

    def matches(self, name: str) -> list[int]:
        """The positions of the columns spelled exactly so, or else nearly so."""
        if name in self.names:
            return [at for at, own in enumerate(self.names) if own == name]
        key = name_key(name)
        return [at for at, own in enumerate(self.names) if name_key(own) == key]

    def position(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            raise LogsError(
                f"{self.source} has {len(found)} columns named {name!r}. Rename all but one."
            )
        if not found:
            by_key = {name_key(own): own for own in self.names}
            near = get_close_matches(name_key(name), by_key, n=1)
            guess = f" Did you mean {by_key[near[0]]!r}?" if near else ""
            raise LogsError(
                f"{self.source} has no column {name!r}.{guess} "
                f"Its columns are {listing(self.names, most=30)}."
            )
        return found[0]


@dataclass(frozen=True)
class Field:
    """One column's cells, with what a message about them needs."""

    table: Table
    name: str
    cells: Cells

    def show(self, row: int) -> str:
        """A cell, as a message quotes it."""
        if isinstance(self.cells, Text):
            cell = self.cells.spellings[self.cells.codes[row]].strip()
        else:
            cell = str(self.cells[row]).removesuffix(".0")
        if cell.casefold() in ("", "nan", "nat"):
            return "an empty cell"
        return repr(cell if len(cell) <= 60 else cell[:60] + "…")

    def error(self, problem: str, row: int | None = None) -> LogsError:
        place = self.table.source if row is None else self.table.place(row)
        return LogsError(f"{place}, column {self.name!r}: {problem}")

    def refuse(self, bad: Bools, problem: str, advice: str) -> None:
        """Stop at the first bad row, if there is one. `problem` follows the quoted cell."""
        if count := int(bad.sum()):
            row = int(bad.argmax())
            others = f" ({count:,} rows are like this)" if count > 1 else ""
            raise self.error(f"{self.show(row)} {problem}{others}. {advice}", row)

    def require(self, empty: Bools, role: str, advice: str) -> None:
        """Stop at the first empty cell of a column that cannot have one."""
        self.refuse(empty, f"leaves the {role} unknown", advice + stray_row_advice(empty))


def stray_row_advice(bad: Bools) -> str:
    """Spreadsheets often have a row that is not data at the top or the bottom."""
    if not (bad[0] or bad[-1]) or bad.sum() > 1:
        return ""
    return f" If this is a row of {'units' if bad[0] else 'totals'}, delete it."
