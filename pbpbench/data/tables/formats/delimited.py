"""Splitting text into cells, by the separator that makes a table of it."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from statistics import mode

from pbpbench.data.tables.cells import is_number
from pbpbench.data.tables.dates import looks_like_date
from pbpbench.data.tables.formats.layout import find_table, is_sample_full, reach
from pbpbench.data.tables.formats.text import Line
from pbpbench.data.tables.table import Expected, RawTable, Row
from pbpbench.errors import DataError

_SEPARATORS = "\t;|, "
"""In order of preference: a comma or a space is likelier than the others to be part of a cell."""

_RULE = re.compile(r"(?=[-=#*_+|:\s]+$).*?[-=#*_]{3}")
# A # means "number", and starts no comment, in "# of rooms" and in "# rooms,# baths".
_COMMENT_MARK = re.compile(r"(?i)#[ \t]*$|# (?!of\s|.*[,;|\t]\s*# )")
_LONE_DIGITS = re.compile(r"(?<![^\s,;|\"])[-+−.]*\d[\d.]*(?:[eE][-+]?\d+)?(?![^\s,;|\"])")


def read_delimited(
    head: list[Line], lines: Iterable[Line], expected: Expected, notes: list[str]
) -> Iterator[RawTable]:
    if declared := head and re.fullmatch(r'(?i)"?sep=(.)"?', head[0][1]):
        separator, lines = declared[1], islice(lines, 1, None)
    else:
        samples = {separator: _sample(head, separator) for separator in _SEPARATORS}
        if any(_holds_phrases(samples[separator]) for separator in "\t;|"):
            del samples[" "]
        # csv.Sniffer is thrown by titles and by decimal commas.
        separator = max(samples, key=lambda s: _merit(samples[s], s, expected))
    return find_table(_rows(lines, separator), expected, notes, separator)


def _merit(rows: list[Row], separator: str, expected: Expected) -> tuple[int, ...]:
    """What speaks for a separator, the weightiest first.

    It reveals a model's inputs; it splits the header as it does the data; it leaves no numbers
    joined in a cell; and it gives rows of one length.
    """
    if not (data := _data(rows)):
        return ()
    found = max(expected.count_names(row.cells) for row in rows) if expected.to_predict else 0
    if (width := _width(rows)) < 2 and not found and not expected.is_one_number:
        return (0,)
    first = next((row for row in data if len(row.cells) == width), data[0])
    above = rows[max(rows.index(first) - 1, 0)]
    is_headed = above != first and reach(above) <= len(first.cells)
    is_headed &= len(above.cells) >= max(reach(first), min(width, 2))
    is_headed &= not any(cell.count('"') % 2 for cell in above.cells)  # It cut a quoted name.
    is_split = 2 * sum(any(map(_joins_numbers, row.cells)) for row in data) <= len(data)
    if separator == " " and not is_split:
        return (found,)
    is_even = all(len(row.cells) == width for row in data if row.number >= first.number)
    return found, is_headed, is_split, is_even


def _holds_phrases(rows: list[Row]) -> bool:
    """Whether these rows are a table whose spaces lie inside text, as in Mix 1."""
    data = [cells for row in _data(rows) if len(cells := list(filter(None, row.cells))) > 1]
    spaced = [list(map(is_number, c.split())) for cells in data for c in cells if " " in c]
    n_runs = sum(all(numbers) or sum(numbers) > 2 for numbers in spaced)
    return _width(rows) > 1 and bool(spaced) and 2 * n_runs < len(data)


def _joins_numbers(cell: str) -> bool:
    if is_number(cell) or looks_like_date(cell):
        return False
    words, parts = cell.split(), map(str.strip, re.split(r"[\t;|,]", cell))
    return 2 * sum(map(is_number, words)) > len(words) or any(map(is_number, parts))


def _width(rows: list[Row]) -> int:
    return mode([len(row.cells) for row in reversed(rows) if not row.is_comment] or [1])


def _data(rows: list[Row]) -> list[Row]:
    """The rows with a number, by any separator; or in a table of words, all but the first."""
    rows = [row for row in rows if not row.is_comment] or rows
    return [row for row in rows if _LONE_DIGITS.search(" ".join(row.cells))] or rows[1:] or rows


def _sample(head: list[Line], separator: str) -> list[Row]:
    """The first rows that hold something. Of a run of comments, the last may be the header."""
    rows: list[Row] = []
    try:
        for row in filter(reach, _rows(head, separator, strict=False)):
            if row.is_comment and rows and rows[-1].is_comment:
                rows.pop()
            rows.append(row)
            if is_sample_full(len(rows), row):
                break
    except DataError:
        return []
    return rows


def _rows(lines: Iterable[Line], separator: str, strict: bool = True) -> Iterator[Row]:
    start: tuple[int, bool, bool] | None = None  # The open row: number, is_comment, is_quoted.
    number = 0

    def prepared() -> Iterator[str]:
        nonlocal start, number
        for number, line in lines:
            if start is None:  # Other lines continue a quoted cell.
                is_comment = False
                if not line[-1:].isalnum() or line[0] in "#%":
                    line, is_comment = _without_markup(line, separator)
                start = number, is_comment, line[:1] == '"'
            yield (line.replace("\t", " ").strip(" ") if separator == " " else line) + "\n"

    try:
        for cells in csv.reader(prepared(), delimiter=separator, skipinitialspace=True):
            assert start
            cells = list(map(str.strip, cells))
            if strict and number > start[0] and _swallows_rows(cells, separator):
                raise csv.Error("a quoted cell runs on over other rows")
            yield Row(start[0], cells, start[1], start[2])
            start = None
    except csv.Error as error:
        row = start[0] if start else number
        raise DataError(f"row {row}: {error}. Is a quotation mark left open?") from error


def _without_markup(line: str, separator: str) -> tuple[str, bool]:
    """The line without its comment mark, and whether it had one. A rule leaves an empty line."""
    if _RULE.match(line):
        return "", False
    # MATLAB's comments, in the files of numbers that its `load` reads.
    if not (_COMMENT_MARK.match(line) or (separator == " " and line[:2] in ("% ", "%"))):
        return line, False
    line = line[1:].lstrip(" ")
    # A quotation mark that a comment leaves open would swallow the rows below.
    return line.replace('"', "") if line.count('"') % 2 else line, True


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """A line break in a cell is fine, unless a whole row's separators come with it."""
    return any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells)
