"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pbpbench.data.tables.cells import NUMBER_PATTERNS, SPACERS
from pbpbench.data.tables.table import Floats

MARKS = (".", ",")

_THOUSANDS = {".": ",", ",": "."}
_TO_ASCII = str.maketrans("−" + SPACERS, "-" + " " * len(SPACERS))


def read_numbers(texts: NDArray[Any], marks: Iterable[str]) -> dict[str, Floats]:
    """The texts' values under each decimal mark, with NaN for those that are no numbers."""
    if not (characters := "".join(texts)).isascii():
        texts = np.array([text if text.isascii() else _ascii(text) for text in texts], object)
        characters = "".join(texts)
    cells, readings = pa.array(texts, pa.large_string()), {}
    for mark in marks:
        is_number = pc.match_substring_regex(cells, f"^(?:{NUMBER_PATTERNS[mark]})$")
        readings[mark] = np.full(len(cells), np.nan)
        if is_number.true_count:
            digits = cells.filter(is_number)
            for old, new in (_THOUSANDS[mark], ""), (" ", ""), ("'", ""), (mark, "."):
                if old != new and old in characters:
                    digits = pc.replace_substring(digits, old, new)
            readings[mark][np.asarray(is_number)] = digits.cast(pa.float64())
    return readings


def rough_value(text: str) -> float:
    """A number's size, near enough while the file's decimal mark is still unknown."""
    mark = "." if re.fullmatch(NUMBER_PATTERNS["."], text) else ","
    return float(_digits(text, mark))


def last_place(text: str, mark: str) -> float:
    """The worth of a number's last digit: 0.01 for 3.25."""
    digits, _, exponent = _digits(text, mark).lower().partition("e")
    return float(f"1e{exponent or 0}") * 0.1 ** len(digits.partition(".")[2])


def suggests_thousands(pointed: Floats, others: Floats) -> bool:
    """Whether values like 1.040 stand among whole numbers as they would if the point meant 1000.

    A program that writes 880 without decimals does not pad 1.04 with a zero, and a column rarely
    holds both whole hundreds and fractions near one.
    """
    whole = np.abs(others[(others != 0) & (others == np.round(others))])
    if not len(whole) or whole.max() >= 1000:
        return False
    is_padded = np.any(np.round(pointed * 1000) % 10 == 0)
    return bool(is_padded or np.median(whole) > 10 * np.median(np.abs(pointed)))


def _digits(text: str, mark: str) -> str:
    return _ascii(text).replace(" ", "").replace(_THOUSANDS[mark], "").replace(mark, ".")


def _ascii(text: str) -> str:
    return re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text.translate(_TO_ASCII))
