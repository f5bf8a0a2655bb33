"""Matching a label as someone typed it to a label in the logs."""

import re
import unicodedata

Label = str | int | float | bool
Labels = tuple[Label, ...]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
"""The spellings of an empty cell, as label keys."""

# Narrower than float(), which would read the age band "18_25" as 1825.
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?[0-9]{1,100}")


def tidy(text: str) -> str:
    """The text without stray spaces and padding, and with its accents in one form."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.replace("\0", "").split())


def label_key(label: object) -> str:
    """Equal for two spellings of one label: " Treat" and "treat"; 1, np.float32(1) and "1.0".

    True matches "true", and not 1. A period after a word does not count.
    """
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    key = tidy(unicodedata.normalize("NFKC", text)).casefold().replace("−", "-")
    if _WHOLE.fullmatch(key):
        return str(int(key))
    if NUMBER.fullmatch(key):
        number = float(key)
        return str(int(number) if number.is_integer() else number)
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def cell_key(spelling: str) -> str:
    """A cell's label key, or "" if it is missing. Sodium and two first names are not."""
    key = label_key(spelling)
    return "" if key in MISSING and spelling.strip() not in ("Na", "Nan", "Nat") else key


def name_key(name: str) -> str:
    """Equal for "Heart Rate" and "heart_rate"."""
    return re.sub(r"[ _]+", "_", label_key(name))
