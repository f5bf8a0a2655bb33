"""Numbers written with a decimal comma or thousands marks, as spreadsheets save them."""

import re
from collections.abc import Iterable

from foglamp.readers.cells import Field, Text

PUNCTUATED = re.compile(r"[+-]?[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?")
"""A number in anyone's notation."""

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s]\d{2,3})*[,'’\s]\d{3}(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?"),
}
ADVICE = 'Save plain numbers such as 1234.5, or state a CSV\'s decimal mark: decimal="." or ",".'


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells prove: "0,5" proves the comma, and "1,234" nothing."""
    found = (_DECIMAL.fullmatch(cell.strip()) for cell in cells)
    return {match[1] for match in found if match and not _EITHER.fullmatch(match[0])}


def with_stated_mark(text: Text, mark: str) -> Text:
    """The column with plain numbers, given that any other mark separates thousands."""

    def plain(cell: str) -> str:
        if _GROUPED[mark].fullmatch(cell):
            return re.sub(rf"[^\d+\-{mark}]", "", cell).replace(",", ".")
        return cell.replace(mark, ".") if _DECIMAL.fullmatch(cell) else cell

    return Text(text.codes, [plain(cell.strip()) for cell in text.spellings])


def with_shown_mark(field: Field, text: Text, file_mark: str | None) -> Text:
    """The column with plain numbers, if it or its file shows which mark is the decimal one.

    Thousands marks are never inferred, since a wrong guess is off by a factor of 1,000.
    """
    if file_mark == "." and not any("," in cell for cell in text.spellings):
        return text
    cells = [cell.strip() for cell in text.spellings]
    marked = [cell for cell in cells if _DECIMAL.fullmatch(cell)]
    used = {"," if "," in cell else "." for cell in marked}
    if len(used) == 1 and used != {file_mark} and not marks_shown(marked):
        field.refuse(
            text.spread([bool(_EITHER.fullmatch(cell)) for cell in cells]),
            "is ambiguous: its mark may be a decimal mark or a thousands separator",
            ADVICE,
        )
    if used == {","}:
        cells = [cell.replace(",", ".") if _DECIMAL.fullmatch(cell) else cell for cell in cells]
    return Text(text.codes, cells)
