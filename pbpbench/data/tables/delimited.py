"""Splitting text into cells, by the separator that makes most sense of it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from statistics import mode

from pbpbench.data.tables.numbers import is_number
from pbpbench.data.tables.table import Row, check_size
from pbpbench.errors import DataError

_SEPARATORS = "\t;|, "
"""In order of preference: a comma or a space is likelier than the others to be part of a cell."""

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 300_000


def split_rows(text: str) -> tuple[list[Row], str]:
    """The rows that are not blank, and their separator."""
    # Comment marks go, since NumPy writes its header after one; lines keep their numbers.
    text = re.sub(r"(?m)\A(?:# .*\n)+", lambda head: re.sub(r"(?m)^# ", "", head[0]), text)
    if declared := re.match(r'(?i)"?sep=(.)"?\n', text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        # csv.Sniffer is thrown by titles and by decimal commas.
        separator = max(_SEPARATORS, key=lambda candidate: _merit(text, candidate))
    widths = [len(row.cells) for row in _first_rows(text, separator)]
    check_size(text.count("\n"), mode(widths or [0]), "it has about")
    return list(_rows(text, separator)), separator


def _merit(text: str, separator: str) -> tuple[int, float]:
    """How many digits end up in numbers, then how many rows agree on their length."""
    try:
        rows = [row.cells for row in _first_rows(text, separator)]
    except DataError:
        return -1, 0.0
    widths = list(map(len, rows))
    if not rows or (width := mode(reversed(widths))) < 2:
        return -1, 0.0
    cells = [cell for row in rows for cell in row]
    if separator == " ":
        unsplit = sum(not is_number(cell) and any(mark in cell for mark in ",;|") for cell in cells)
        if unsplit > len(rows) / 2:
            return -1, 0.0
    digits = sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))
    return digits, widths.count(width) / len(widths)


def _first_rows(text: str, separator: str) -> Iterator[Row]:
    return islice(_rows(text[:_SAMPLE_CHARACTERS], separator, strict=False), _SAMPLE_ROWS)


def _rows(text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            if strict and reader.line_num > number and _swallows_rows(cells, separator):
                raise csv.Error("a quoted cell runs on over other rows")
            if any(cells):
                yield Row(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"row {number}: {error}. Is a quotation mark left open?") from error


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """A line break in a cell is fine, unless a whole row's separators come with it."""
    return any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells)
