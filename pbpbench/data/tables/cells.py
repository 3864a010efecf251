"""What one cell is, whatever the spelling of its column: a gap, a number or a word."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

NUMBER_TYPES = (float, int, Decimal)
SPACERS = " \u00a0\u2009\u202f'’"

_MISSING = frozenset(
    ["", "?", ".", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "<null>", "none"]
)


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}{SPACERS}]\d{{3}})+"
    return rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?"


NUMBER_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_NUMBER = re.compile("|".join(NUMBER_PATTERNS.values()))


def cell_text(cell: Any) -> str:
    """A stored value as a text file would have it."""
    if type(cell) is str:
        return cell
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return "" if cell is None else str(cell)


def is_missing(text: str) -> bool:
    """Whether the cell is a gap in a column of numbers or dates."""
    return text.lower() in _MISSING


def is_missing_label(text: str) -> bool:
    """Whether the cell is a gap among words, where `none`, `-` and sodium are categories."""
    return is_missing(text) and text.lower() not in ("none", "-", ".") and text not in ("Na", "Nan")


def is_number(text: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(text))


def is_word(text: str) -> bool:
    return not (is_missing(text) or is_number(text))


def tidy(text: str) -> str:
    """One spelling for accents and for white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Equal for two spellings of one name. A # or ' before it may or may not be part of it."""
    key = unicodedata.normalize("NFKC", tidy(name)).casefold()
    return key.lstrip("#' ") or key


def label_key(label: str) -> str | Decimal:
    """Equal for a category as different programs write it: TRUE and True, or 7 and 7.0."""
    key = name_key(label)
    return Decimal(key.replace(",", ".")) if re.fullmatch(r"-?\d+(?:[.,]\d+)?", key) else key
