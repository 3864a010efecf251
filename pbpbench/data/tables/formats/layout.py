"""From a file's rows to the columns of its table.

The header is the block of lines above the first row of data, and one of them names the columns.
The others, like titles and units, are skipped, as are comments and footnotes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from pbpbench.data.splits import MIN_ROWS
from pbpbench.data.tables.cells import (
    cell_text,
    is_missing,
    is_number,
    is_word,
    read_numbers,
    split_notation,
    tidy,
)
from pbpbench.data.tables.dates import looks_like_date
from pbpbench.data.tables.limits import check_size, chunk_rows
from pbpbench.data.tables.table import Expected, RawColumn, RawTable, Row
from pbpbench.data.wording import counted, shown
from pbpbench.errors import DataError

ONE_COLUMN = (
    "it needs a target and at least one input, but only one column was found. Cells can be "
    "separated by commas, semicolons, tabs, bars or spaces, and --skip-rows passes over a preface."
)

_MOST_FOOTNOTES = 1_000
_LABEL = re.compile(r"[^\W\d]+:(?: |$)")
"""The start of a footnote, such as "Source: "."""
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°].?|\w{1,3}/\w{1,3}|[cmµkMG]?(?:[msgN]|Pa)|sec|min|in|lbf|[kp]si"
)


def find_table(
    rows: Iterable[Row], expected: Expected, notes: list[str], separator: str = ""
) -> Iterator[RawTable]:
    """The columns under the header, or from the first row of data where there is none."""
    rows, top, n_plain = _without_padding(rows, expected.to_predict), [], 0
    for row in rows:
        top.append(row)
        if is_sample_full(n_plain := n_plain + (not row.is_comment and reach(row) > 0), row):
            break
    if not (filled := [_as_text(row) for row in top if reach(row)]):
        raise DataError("it is empty.")
    sample = _Sample(filled, expected, separator)
    header, start = sample.find_header()
    if start == len(filled):
        return
    if not expected.to_predict and all(len(row.cells) == 1 for row in filled[start:]):
        raise DataError(ONE_COLUMN)
    model = header or filled[start]
    check_size(0, width := len(model.cells))
    names = list(map(tidy, header.cells)) if header else [f"x{n + 1}" for n in range(width)]
    if header and header.is_comment and separator != " " and not filled[0].is_comment:
        # The title above has no comment mark, so this # is part of the first name.
        names[0] = f"# {names[0]}"
    _note_skipped([row for row in filled[:start] if row.number != model.number], "above", notes)
    if header is None:
        notes.append("Found no header, so the columns are named x1, x2 and so on.")
    elif sample.signs(header).values:
        notes.append(f"Took row {header.number} for the header, though it holds numbers.")

    last = filled[start - 1].number if header else model.number - 1
    below = chain((row for row in top if row.number > last), rows)
    block = {tuple(row.cells) for row in filled[:start] if not sample.signs(row).values}
    body = _data_rows(_without_repeats(below, block, notes), model, last, sample, notes)
    while chunk := list(islice(body, chunk_rows(width))):
        cells = chain.from_iterable(row.cells for row in chunk)
        grid = np.fromiter(cells, object, len(chunk) * width).reshape(-1, width)
        columns = [RawColumn(name, at + 1, grid[:, at]) for at, name in enumerate(names)]
        numbers = np.array([row.number for row in chunk])
        yield RawTable(columns, numbers, notes, separator if width > 1 else "", header is not None)


def is_sample_full(n_rows: int, last: Row) -> bool:
    """Whether so many rows show what is usual. A wide table shows it sooner."""
    return n_rows >= 200 or (n_rows >= 20 and n_rows * len(last.cells) > 20_000)


def reach(row: Row) -> int:
    """The row's length without its trailing empty cells."""
    return next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1] != ""), 0)


class _Signs(NamedTuple):
    """What tells a row of data from a line of text."""

    values: list[str]
    """Its numbers and dates, in columns of those."""
    words: list[str]
    """Its other cells in such columns."""
    labels: list[str]
    """Its cells in columns of text that no other row has."""
    recurring: list[str]
    """And those that others have too."""


class _Sample:
    """The first rows that are not empty, and what is usual in them."""

    def __init__(self, rows: list[Row], expected: Expected, separator: str) -> None:
        # A target may be given by its column's number.
        width = max(len(row.cells) for row in rows)
        names = (n for n in expected.names if not (n.isdecimal() and int(n) <= width))
        self.expected = expected if expected.to_predict else Expected(tuple(names))
        self.named = self._find_names(rows)
        plain = [row for row in rows[self.named or 0 :] if not row.is_comment] or rows
        # Reversed, so that a tie goes to the data and not to a title.
        self.length = mode(len(row.cells) for row in reversed(plain))
        self.reach = mode(reach(row) for row in reversed(plain))
        full = [row.cells for row in plain if reach(row) >= self.reach]
        body = [cells for cells in full if any(map(is_number, cells))]
        self.seen = [
            Counter(cell for cell in cells if not is_missing(cell))
            for cells in zip_longest(*body or full, fillvalue="")
        ]
        self.forms = list(map(_usual_form, self.seen))
        self.is_all_text = set(self.forms) == {None}
        self.n_used = sum(map(any, islice(zip_longest(*full, fillvalue=""), self.length)))
        self.rows = rows
        n_above = next((n for n, row in enumerate(rows) if self._has_data(row)), len(rows))
        aligned = [self._aligned(rows[n], rows[n + 1 :], separator) for n in range(n_above)]
        self.rows = aligned + rows[n_above:]

    def signs(self, row: Row) -> _Signs:
        signs = _Signs([], [], [], [])
        for cell, form, seen in zip(row.cells, self.forms, self.seen, strict=False):
            if is_missing(cell):
                continue
            if form is not None:
                (signs.values if _form(cell) in (form, "") else signs.words).append(cell)
            else:
                (signs.recurring if seen[cell] > 1 else signs.labels).append(cell)
        return signs

    def find_header(self) -> tuple[Row | None, int]:
        """The row that names the columns, if any, and the index of the first row of data."""
        header, offset, preface = None, 0, self._preface()
        for index, row in enumerate(self.rows):
            is_final = header is not None and self._is_final(header)
            is_text = self._continues(header, row) if is_final else self._is_above_data(row)
            if not (is_text or row.is_comment or index < preface):
                break
            # Of two lines alike, the first is a title if an empty line follows, or else the names.
            is_apart = not is_final or row.number - index > offset
            is_better = (*self._rank(row), is_apart) > (*self._rank(header), False)
            if is_better and self._could_name(row):
                header, offset = row, row.number - index
        else:
            return header, len(self.rows)
        if header is None and index:
            above = self.rows[index - 1]
            n_names = sum(map(bool, above.cells))
            if above.number + 1 == row.number and n_names > 1 and not above.is_comment:
                raise DataError(
                    f"row {above.number} has {counted(n_names, 'name')} and row {row.number} "
                    f"has {counted(reach(row), 'cell')}. Give each column a name; or, if that "
                    f"row is a title, use --skip-rows {above.number}."
                )
        return header, index

    def is_footnote(self, row: Row, model: Row, last: int) -> bool:
        """Whether it would be one, or an empty row, at the table's end. Data end at row `last`."""
        filled = list(filter(None, (row := _as_text(row)).cells))
        if not filled or len(model.cells) == 1:
            return not filled
        _, words, _, recurs = self.signs(row)
        is_apart, is_prose = row.number > last + 1, all(map(is_word, filled))
        is_labelled = bool(_LABEL.match(row.cells[0]))
        if not _fits(row, len(model.cells), reach(model)):
            return not recurs and is_word(filled[0]) and (is_apart or is_labelled or is_prose)
        # One label right below the table may be a row whose other values are missing.
        is_lone = len(filled) == 1 and (is_apart or bool(words))
        return not recurs and is_prose and (is_labelled or is_lone)

    def _find_names(self, rows: list[Row]) -> int | None:
        """The index of the first row with most of the expected names, if one has any."""
        counts = [self.expected.count_names(row.cells) for row in rows]
        first = counts.index(max(counts))
        # A target's name among numbers, or in a table of words, could be a mere category.
        has_numbers = [any(map(is_number, row.cells)) for row in rows[first:]]
        is_sure = self.expected.to_predict or (any(has_numbers) and not has_numbers[0])
        return first if counts[first] and is_sure else None

    def _preface(self) -> int:
        """How many rows are surely no data, whatever they hold, since the names come after them.

        An instrument writes its settings and results there, and then an empty line.
        """
        preface, n_data = 0 if self.named is None else self.named + 1, 0
        for at in range(max(preface, 1), len(self.rows) - MIN_ROWS):
            row, above = self.rows[at], self.rows[:at]
            is_new = row.number > above[-1].number + 1 and all(r.cells != row.cells for r in above)
            words = self.signs(row).words
            is_clear = not n_data or (len(words) > 1 and self.named is None)
            if is_new and is_clear and self._could_name(row):
                preface = at + 1
            elif (n_data := n_data + (self._spans(row) and not words)) >= MIN_ROWS:
                break
        return preface

    def _rank(self, row: Row | None) -> tuple[int, ...]:
        """What speaks for a line as the names, the weightiest first."""
        if row is None:
            return (-1,)
        cells = list(filter(None, row.cells))
        are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
        return self.expected.count_names(cells), self._spans(row), len(set(cells)), not are_units

    def _is_final(self, header: Row) -> bool:
        """Whether data may follow. After a mere comment, the real names may still come."""
        is_named = bool(self.expected.count_names(header.cells))
        return not header.is_comment or is_named or self.is_all_text

    def _continues(self, header: Any, row: Row) -> bool:
        """Whether a row below the header is more of it, and not data with a stray word."""
        values, words, labels, recurs = self.signs(row)
        has_more_names = self._rank(row)[0] > self._rank(header)[0]
        is_text = len(words) > 1 or bool(words and not labels)
        return not values and not recurs and (is_text or has_more_names)

    def _is_above_data(self, row: Row) -> bool:
        """Whether it could name the columns, or is a title: words where data would have none."""
        if self._spans(row) or not is_word(next(filter(None, row.cells))):
            return self._could_name(row)
        values, words, _, recurs = self.signs(row)
        return bool(words) or not (values or recurs)

    def _could_name(self, row: Row) -> bool:
        if self.expected.count_names(row.cells):
            return self.expected.to_predict or self._spans(row)
        if not self._spans(row):
            return False
        values, words, _, recurs = self.signs(row)
        if values:
            # pandas names columns 0, 1, 2 where it was given no names.
            counts_up = values == list(map(str, range(len(values)))) and len(values + words) > 2
            return not recurs and (counts_up or self._is_scale(row))
        # One word in a column of numbers is a stray if the rest of its row looks like data.
        return len(words) > 1 or (not recurs and bool(words or self.is_all_text))

    def _is_scale(self, row: Row) -> bool:
        """Whether the row's numbers name their columns, as years and wavelengths do.

        They rise in even steps, and are unlike the numbers below them.
        """
        rows = [
            r.cells for r in self.rows if r.number >= row.number and len(r.cells) == len(row.cells)
        ]
        grid = np.fmin(*read_numbers(list(chain(*rows)), ".,").values()).reshape(len(rows), -1)
        grid = grid[:, np.isfinite(grid[0])]
        own, below, steps = grid[0], grid[1:], np.unique(np.diff(grid[0]).round(6))
        if len(steps) != 1 or steps[0] <= 0 or np.isfinite(below).sum(axis=0).min() < 3:
            return False
        is_year = np.isin(grid, range(1800, 2201)) | np.isnan(grid)
        if is_year[0].all() and steps[0] <= 10:
            return not is_year.all(axis=0).any()
        low, high = np.nanmin(below, axis=0), np.nanmax(below, axis=0)
        return len(own) > 2 and bool(np.all((own < 2 * low - high) | (own > 2 * high - low)))

    def _aligned(self, row: Row, below: list[Row], separator: str) -> Row:
        """The row, fitted to the data if it is a header with one name too many or too few."""
        if not below or len(below[0].cells) != self.length or not all(map(is_word, row.cells)):
            return row
        if len(row.cells) == self.length + 1 and row.cells[0].endswith(":"):
            return row._replace(cells=row.cells[1:])  # "Data: y x"
        if len(row.cells) == self.length - 1 and below[0].number == row.number + 1:
            # R names every column but the first, which holds the rows' own names.
            labels = [other.cells[0] for other in below]
            counts = labels == [str(n) for n in range(1, len(labels) + 1)]
            # Among commas, a cell too many is likelier to come from a decimal comma.
            unquoted = separator != "," and len(row.cells) > 1
            is_from_r = (row.is_quoted and below[0].is_quoted) or (
                unquoted and (counts or all(map(is_word, labels)))
            )
            if is_from_r and len(set(labels)) == len(labels) and not self._could_name(below[0]):
                return row._replace(cells=["", *row.cells])
        return row

    def _has_data(self, row: Row) -> bool:
        return len(row.cells) == self.length and any(map(is_number, row.cells[1:]))

    def _spans(self, row: Row) -> bool:
        return _fits(row, self.length, self.reach) and 2 * sum(map(bool, row.cells)) > self.n_used


def _form(cell: str) -> str | None:
    """A number's notation, or "date". None for a word."""
    return split_notation(cell)[1] if is_number(cell) else "date" if looks_like_date(cell) else None


def _usual_form(seen: Counter[str]) -> str | None:
    """That of a column's numbers or dates, if half of its cells are those."""
    forms = [
        form for cell, n in seen.items() if (form := _form(cell)) is not None for _ in range(n)
    ]
    return mode(reversed(forms)) if 2 * len(forms) >= max(seen.total(), 1) else None


def _without_padding(rows: Iterable[Row], keep_empty: bool) -> Iterator[Row]:
    """The rows that hold something and, with `keep_empty`, the empty ones between two such rows."""
    empty: list[tuple[range, int]] = []  # As runs, since a spreadsheet may pad with a million.
    has_begun = False
    for row in rows:
        if row.cells.count("") < len(row.cells):
            for numbers, length in empty:
                yield from (Row(number, [""] * length) for number in numbers)
            yield row
            empty, has_begun = [], True
        elif keep_empty and has_begun and not row.is_comment:
            joins = empty and (empty[-1][0].stop, empty[-1][1]) == (row.number, len(row.cells))
            first = empty.pop()[0].start if joins else row.number
            empty.append((range(first, row.number + 1), len(row.cells)))


def _without_repeats(rows: Iterable[Row], block: set[Any], notes: list[str]) -> Iterator[Row]:
    """The rows, but for comments, and for lines of the header that recur, as in joined files."""
    count = first = 0
    for row in rows:
        if row.is_comment or tuple(row.cells) in block:
            count, first = count + 1, first or row.number
        else:
            yield row
    if count:
        notes.append(
            f"Skipped {counted(count, 'row')} of comments or of the header again, from row {first}."
        )


def _data_rows(
    rows: Iterable[Row], model: Row, last: int, sample: _Sample, notes: list[str]
) -> Iterator[Row]:
    """The rows of data, each as wide as `model`. Footnotes are known only once the rows end."""
    width = len(model.cells)
    held: list[Row] = []
    for row in rows:
        n_filled = len(row.cells) - row.cells.count("")
        if not n_filled and len(row.cells) < width > 1:
            continue  # A blank line. A row of missing values has its separators, if it has several.
        is_odd = len(row.cells) != width or n_filled < 2 or _LABEL.match(str(row.cells[0]))
        if is_odd and len(held) < _MOST_FOOTNOTES and sample.is_footnote(row, model, last):
            held.append(row)
        else:
            if held:
                yield from (_fitted(each, model) for each in held)
            yield row if len(row.cells) == width else _fitted(row, model)
            held, last = [], row.number
    _note_skipped(list(map(_as_text, filter(reach, held))), "below", notes)


def _fits(row: Row, width: int, least: int) -> bool:
    return len(row.cells) >= least and reach(row) <= width


def _fitted(row: Row, model: Row) -> Row:
    width = len(model.cells)
    if not _fits(row, width, reach(model)) and reach(row):
        raise DataError(
            f"row {row.number} has {counted(len(row.cells), 'cell')}, but row {model.number} "
            f"has {width}. Look for a missing cell, a separator inside a value, or a footnote. "
            "If the table starts further down, use --skip-rows."
        )
    return Row(row.number, (row.cells + [""] * width)[:width])


def _as_text(row: Row) -> Row:
    return row._replace(cells=list(map(cell_text, row.cells)))


def _note_skipped(rows: list[Row], side: str, notes: list[str]) -> None:
    if rows:
        first = shown(" ".join(filter(None, rows[0].cells)))
        notes.append(f"Skipped {counted(len(rows), 'row')} {side} the data, from {first}.")
