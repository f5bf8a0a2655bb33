"""What a column's cells mean, given its role. Every source is typed and checked here."""

import re
from collections.abc import Sequence

import numpy as np

from foglamp.arrays import Bools, Floats, Ints
from foglamp.errors import listing
from foglamp.logs.episodes import Column
from foglamp.logs.labels import MISSING, NUMBER, Label, Labels, cell_key, label_key, tidy
from foglamp.logs.limits import MOST_ACTIONS, MOST_CATEGORIES
from foglamp.readers.cells import Cells, Field, Text, as_text, stray_row_advice
from foglamp.readers.notation import ADVICE, PUNCTUATED

# These stand for an empty cell among numbers, but among words they are labels.
_MISSING_NUMBER = MISSING | {"none", "missing", "n.a", "-", "--", "–", "—", ".", "?"}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)")
_QUANTITY = re.compile(rf"[$€£¥<>]? ?{PUNCTUATED.pattern}(%|[$€£¥]| ?[^\W\d]+)?")
_BOOLEANS = {"false": False, "true": True}
_TRUE = {"1", "true", "t", "yes", "y", "x", "on"}
_FALSE = {"0", "false", "f", "no", "n", "off"}
_FORMULA_ERRORS = frozenset(
    {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
)


def check_formulas(field: Field) -> None:
    """Among words, a spreadsheet's error would pass for one more label."""
    if isinstance(text := field.cells, Text) and not _FORMULA_ERRORS.isdisjoint(text.spellings):
        failed = text.spread([spelling in _FORMULA_ERRORS for spelling in text.spellings])
        field.refuse(failed, "is a spreadsheet's error", "Correct the formula that gave it.")


def parse_numbers(cells: Cells) -> tuple[Floats, Bools]:
    """Each row's number or NaN, and whether the row holds a word instead."""
    if not isinstance(cells, Text) and cells.dtype.kind in "biuf":
        # Adding zero turns −0.0 into 0.0, so that rows which sort as equal are identical.
        return np.add(cells, 0.0, dtype=np.float64), np.zeros(len(cells), bool)
    text = as_text(cells)
    keys = [cell if NUMBER.fullmatch(cell) else label_key(cell) for cell in text.spellings]
    if set(keys) - _MISSING_NUMBER <= _BOOLEANS.keys():
        keys = [str(int(_BOOLEANS[key])) if key in _BOOLEANS else key for key in keys]
    parsed = np.array(
        [
            float(key) if NUMBER.fullmatch(key) else np.inf if _INFINITY.fullmatch(key) else np.nan
            for key in keys
        ]
    )
    words = np.isnan(parsed) & [key not in _MISSING_NUMBER for key in keys]
    return text.spread(parsed + 0.0), text.spread(words)


def check_numbers(field: Field, numbers: Floats, words: Bools, advice: str) -> None:
    if words.any():
        text = as_text(field.cells)
        if PUNCTUATED.fullmatch(text.spellings[text.codes[words.argmax()]].strip()):
            field.refuse(words, "has a thousands separator or an unexpected decimal mark", ADVICE)
        field.refuse(words, "is not a number", advice)
    field.refuse(np.isinf(numbers), "is infinite", "Give it a finite value.")


def required_numbers(field: Field, role: str) -> Floats:
    numbers, words = parse_numbers(field.cells)
    advice = f"A {role} is a plain number in every row.{stray_row_advice(words)}"
    check_numbers(field, numbers, words, advice)
    field.require(np.isnan(numbers), role, "Fill it in, or remove its whole episode.")
    return numbers


def observation(field: Field, *, categorical: bool) -> Column:
    """Numbers, or else categories. A column that is mostly numbers must be all numbers."""
    if categorical:
        return _within_limit(field, categories(field.cells))
    numbers, words = parse_numbers(field.cells)
    if words.any():
        present = numbers[~np.isnan(numbers)]
        if len(present) < words.sum() and len(np.unique(present)) <= 20:
            return _within_limit(field, _plausible(field, categories(field.cells)))
    advice = (
        "Correct it, leave it empty if it is unknown, or, if the column holds categories, "
        f"pass categorical=[{field.name!r}]."
    )
    check_numbers(field, numbers, words, advice)
    return Column(numbers)


def _plausible(field: Field, column: Column) -> Column:
    """Refuse text that only looks like categories."""
    labels = [str(label) for label in column.labels or ()]
    override = f"If these are categories, pass categorical=[{field.name!r}]."
    # A few labels such as "10 mg" are levels, but many are measurements.
    numeric = _QUANTITY if len(labels) > 12 else PUNCTUATED
    if all(map(numeric.fullmatch, labels)):
        raise field.error(
            f"it holds numbers with units or separators, such as {labels[-1]!r}. "
            f"Save plain numbers such as 1234.5. {override}"
        )
    if len(labels) >= max(30, 0.9 * (~column.missing).sum()):
        raise field.error(
            f"nearly every row has its own text ({listing(labels, most=3)}), like an identifier, "
            "so nothing can be learned from it. Take it out of the roles."
        )
    return column


def _within_limit(field: Field, column: Column) -> Column:
    if len(labels := column.labels or ()) > MOST_CATEGORIES:
        raise field.error(
            f"it has {len(labels):,} categories ({listing(labels, most=3)}), and the limit is "
            f"{MOST_CATEGORIES}. Group the rare ones or, if it is an identifier, a date or free "
            "text, take it out of the roles."
        )
    return column


def categories(cells: Cells) -> Column:
    """Sorted labels, each in its commonest spelling, and typed alike."""
    text = as_text(cells)
    counts = np.bincount(text.codes, minlength=len(text.spellings))
    keys = [cell_key(spelling) for spelling in text.spellings]
    uses: dict[str, dict[str, int]] = {}
    for key, spelling, count in zip(keys, map(tidy, text.spellings), counts.tolist(), strict=True):
        if key:
            spellings = uses.setdefault(key, {})
            spellings[spelling] = spellings.get(spelling, 0) + count

    labels: dict[str, Label]
    if all(NUMBER.fullmatch(key) for key in uses):
        kind = int if all(key.lstrip("-").isdigit() for key in uses) else float
        labels = {key: kind(key) for key in sorted(uses, key=float)}
    elif uses.keys() <= _BOOLEANS.keys():
        labels = {key: _BOOLEANS[key] for key in sorted(uses)}
    else:
        labels = {key: max(sorted(uses[key]), key=uses[key].__getitem__) for key in sorted(uses)}
    index = {key: at for at, key in enumerate(labels)}
    return Column(text.spread([index.get(key, -1) for key in keys]), tuple(labels.values()))


def actions(field: Field) -> tuple[Labels, Ints]:
    """The labels, and each row's index into them."""
    if not isinstance(field.cells, Text) and field.cells.dtype.kind in "iuf":
        # A million different numbers are refused before a label is made for each.
        _check_few(field, np.unique(field.cells[np.isfinite(field.cells)]).tolist())
    column = categories(field.cells)
    labels = column.labels or ()
    field.require(column.missing, "action", 'If nothing was done, name that, as in "none".')
    infinite = np.array([bool(_INFINITY.fullmatch(label_key(label))) for label in labels])
    field.refuse(infinite[column.data], "is infinite", "Name the action that was taken.")
    _check_few(field, labels)
    return labels, column.data


def _check_few(field: Field, labels: Sequence[Label]) -> None:
    rows = len(field.cells)
    fractions = any(isinstance(label, float) and not label.is_integer() for label in labels)
    if len(labels) > MOST_ACTIONS or (fractions and len(labels) > max(12, rows / 2)):
        advice = (
            "Group them into fewer."
            if isinstance(labels[0], str)
            else "It looks continuous: give its range, as action_bounds=(low, high)."
        )
        raise field.error(
            f"it has {len(labels):,} different actions in {rows:,} rows, such as "
            f"{listing(labels[:3])}. {advice} The limit is {MOST_ACTIONS}."
        )


def action_indices(cells: Cells, labels: Labels) -> Ints | None:
    """Each row's index into `labels`, if every cell is one of them."""
    text = as_text(cells)
    index = {label_key(label): at for at, label in enumerate(labels)}
    found = []
    for spelling in text.spellings:
        if (at := index.get(cell_key(spelling))) is None:
            return None
        found.append(at)
    return text.spread(found)


def flags(field: Field) -> Bools:
    """True or false. A column that marks only the true rows may leave the others empty."""
    text = as_text(field.cells)
    keys = [label_key(spelling) for spelling in text.spellings]
    false = _FALSE if _FALSE.intersection(keys) else MISSING
    field.refuse(
        text.spread([key not in _TRUE and key not in false for key in keys]),
        "is neither true nor false",
        "Write true or false, yes or no, or 1 or 0.",
    )
    return text.spread([key in _TRUE for key in keys])
