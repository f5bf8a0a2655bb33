"""The time column: numbers, or dates and timestamps in their common spellings."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from foglamp.arrays import Values
from foglamp.logs.labels import MISSING, NUMBER, label_key
from foglamp.readers.cells import Field, Text, as_text
from foglamp.readers.values import check_numbers, parse_numbers

_ADVICE = "A time is a number, or a date such as 2026-03-04 or 2026-03-04 15:30."
_CLOCK = re.compile(
    r"(?P<date>.+?)[ t,]+(?P<hour>\d{1,2})(?P<rest>:\d\d(:\d\d([.,]\d+)?)?)"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[+-]\d\d(:?\d\d)?)?"
)
_DATES = (
    *("%Y %m %d", "%Y %m", "%Y %b %d", "%d%b%Y", "%d %b %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y"),
)
_DAY_AND_MONTH = re.compile(r"\d\d?([/.-])\d\d?\1(\d\d|\d{4})\b")


def times(field: Field, *, day_first: bool | None) -> Values:
    """Each row's time, as a number or a NumPy datetime or timedelta."""
    cells = field.cells
    if not isinstance(cells, Text) and cells.dtype.kind in "mM":
        _require(field, np.isnat(cells))
        return cells
    if isinstance(cells, Text) and _holds_dates(cells):
        return _dates(field, cells, day_first)
    numbers, words = parse_numbers(cells)
    check_numbers(field, numbers, words, _ADVICE)
    _require(field, np.isnan(numbers))
    if numbers.min() >= 19000101 and numbers.max() <= 21001231:
        with suppress(ValueError):  # Dates written as 20260304 would seem to jump between months.
            text = as_text(numbers)
            days = [datetime.fromisoformat(day) for day in text.spellings]
            return text.spread(np.array(days, "datetime64[us]"))
    return numbers


def _require(field: Field, empty: Values) -> None:
    field.require(empty, "time", "Fill it in, since it puts the steps in order.")


def _holds_dates(text: Text) -> bool:
    """A few cells decide. Any cell of the other kind is then refused, whichever kind it is."""
    words = (cell.strip() for cell in text.spellings[:10] if not NUMBER.fullmatch(cell.strip()))
    return any(_moment(word, True) or _moment(word, False) for word in words)


def _dates(field: Field, text: Text, day_first: bool | None) -> Values:
    cells = [cell.strip() for cell in text.spellings]
    _require(field, text.spread([cell.casefold() in MISSING for cell in cells]))
    two_way = [_DAY_AND_MONTH.match(cell) for cell in cells]
    # Nobody writes the month first with points.
    undecided = day_first is None and any(match and match[1] != "." for match in two_way)
    orders = (True, False) if undecided else (day_first is not False,)
    readings = [[_moment(cell, order) for cell in cells] for order in orders]
    moments = min(readings, key=lambda reading: reading.count(None))
    field.refuse(text.spread([moment is None for moment in moments]), "is not a date", _ADVICE)
    if all(None not in reading for reading in readings):
        field.refuse(
            text.spread([a != b for a, b in zip(readings[0], readings[-1], strict=True)]),
            "is ambiguous: no date in the column shows whether the day or the month comes first",
            "Pass day_first=True or day_first=False, or write dates as 2026-03-04.",
        )

    known = [moment for moment in moments if moment]
    zoned = text.spread([moment.tzinfo is not None for moment in known])
    if zoned.any():
        field.refuse(~zoned, "has no time zone, though other rows do", "Give all or none a zone.")
    epoch = datetime(1970, 1, 1, tzinfo=UTC if zoned.any() else None)
    ticks = np.array([(moment - epoch) // datetime.resolution for moment in known])
    return text.spread(ticks.astype("datetime64[us]"))


def _moment(cell: str, day_first: bool) -> datetime | None:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        cell = label_key(cell)
    clock = _CLOCK.fullmatch(cell)
    day = _day(clock["date"] if clock else cell, day_first)
    if not (day and clock):
        return day
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    zone = "Z" if (clock["zone"] or "").isalpha() else clock["zone"] or ""
    try:
        return datetime.fromisoformat(f"{day.date()}T{hour:02}{clock['rest']}{zone}")
    except ValueError:
        return None


@lru_cache(maxsize=2**15)
def _day(cell: str, day_first: bool) -> datetime | None:
    order = "%d %m" if day_first else "%m %d"
    formats = (f"{order} %Y", f"{order} %y") if _DAY_AND_MONTH.fullmatch(cell) else _DATES
    for layout in formats:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[/.,\s-]+", " ", cell), layout)
    return None
