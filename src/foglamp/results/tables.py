"""Tables and paragraphs, for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 100


def aligned(rows: Iterable[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def wrapped(paragraphs: Iterable[str], indent: str = "") -> str:
    return "\n".join(
        textwrap.fill(each, _WIDTH, initial_indent=indent, subsequent_indent=indent + "  ")
        for each in paragraphs
    )
