"""Finding the header among a file's first rows."""

from collections import Counter
from itertools import compress, pairwise, zip_longest
from statistics import mode
from typing import NamedTuple

from pbpbench.data.tables.cells import is_missing, is_number, is_word, name_key
from pbpbench.data.tables.parsing.numbers import rough_value
from pbpbench.data.tables.table import Expected, Row
from pbpbench.data.wording import counted
from pbpbench.errors import DataError


class HeaderSigns(NamedTuple):
    """A row's numbers and words in numeric columns, and whether one of its other cells recurs."""

    numbers: list[str]
    words: list[str]
    recurs: bool


def is_sample_full(n_rows: int, last: Row) -> bool:
    """Whether so many rows show what is usual. A wide table shows it sooner."""
    return n_rows >= 200 or (n_rows >= 20 and n_rows * len(last.cells) > 20_000)


def reach(row: Row) -> int:
    """The row's length without its trailing empty cells."""
    return next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1] != ""), 0)


class Sample:
    """The first rows that are not empty, and what is usual in them."""

    def __init__(self, rows: list[Row], expected: Expected, separator: str) -> None:
        self.expected = expected
        plain = [row for row in rows if not row.is_comment] or rows
        # Reversed, so that a tie goes to the data and not to a title.
        self.length = mode(len(row.cells) for row in reversed(plain))
        self.reach = mode(reach(row) for row in reversed(plain))
        full = [row.cells for row in plain if reach(row) >= self.reach]
        self.values = [
            Counter(cell for cell in cells if not is_missing(cell))
            for cells in zip_longest(*full, fillvalue="")
        ]
        self.n_used = sum(map(bool, self.values[: self.length]))
        self.numeric = [
            2 * sum(n for cell, n in seen.items() if is_number(cell)) >= max(seen.total() - 1, 1)
            for seen in self.values
        ]
        self.rows = rows
        # Names can stand only above the first row that is surely data.
        n_above = next((n for n, row in enumerate(rows) if self._is_data(row)), len(rows))
        self.rows = [
            self._aligned(row, rows[index + 1 :], separator) if index < n_above else row
            for index, row in enumerate(rows)
        ]

    def find_header(self) -> tuple[Row | None, int]:
        """The header, if any, and the index of the first row of data."""
        if self.expected.to_predict:
            return self._header_by_names() or self._header_by_looks()
        return self._header_by_looks()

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
            if is_from_r and len(set(labels)) == len(labels) and not self._is_header(below[0]):
                return row._replace(cells=["", *row.cells])
        return row

    def _header_by_names(self) -> tuple[Row, int] | None:
        """The row with most of a model's inputs. Of two alike, one is a title or a comment."""
        scores = [
            (self.expected.count_names(row.cells), self._spans_table(row)) for row in self.rows
        ]
        index = scores.index(max(scores))
        return (self.rows[index], index + 1) if scores[index][0] else None

    def _header_by_looks(self) -> tuple[Row | None, int]:
        header, start = None, 0
        for index, row in enumerate(self.rows):
            adjoins_header = (
                header is not None
                and index == start
                and row.number == header.number + 1
                and not header.is_comment
            )
            if self._is_header(row) and not adjoins_header and not self._is_remark(row, header):
                header, start = row, index + 1
            elif row.is_comment:
                continue
            elif adjoins_header or not self._is_title(row):
                break
        else:
            index = len(self.rows)
        if header:
            return header, start
        if 0 < index < len(self.rows):
            above, first = self.rows[index - 1], self.rows[index]
            n_names = sum(map(bool, above.cells))
            if above.number + 1 == first.number and n_names > 1 and not above.is_comment:
                raise DataError(
                    f"row {above.number} has {counted(n_names, 'name')} and row {first.number} "
                    f"has {counted(reach(first), 'cell')}. Give each column a name; or, if that "
                    f"row is a title, use --skip-rows {above.number}."
                )
        return None, index

    def _is_remark(self, row: Row, header: Row | None) -> bool:
        """Whether a row that could be a header must give way to the one already found."""
        if header is None or self._has_target(row):
            return False
        if row.is_comment:
            is_right_below = row.number == header.number + 1 and not header.is_comment
            return is_right_below or self._has_target(header)
        # In a table of words, the first row of data looks like a header too.
        return header.is_comment and (self._has_target(header) or not any(self.numeric))

    def _is_data(self, row: Row) -> bool:
        return len(row.cells) == self.length and any(map(is_number, row.cells[1:]))

    def _is_header(self, row: Row) -> bool:
        if not self._spans_table(row):
            return False
        if self._has_target(row):
            return True
        numbers, words, recurs = self.evidence(row)
        if numbers:
            # pandas names columns 0, 1, 2 where it was given no names.
            counts_up = numbers == [str(n) for n in range(len(numbers))]
            if counts_up and len(numbers) + len(words) > 2:
                return not recurs
            return not recurs and self._is_scale(row)
        # One word in a column of numbers is a stray if the rest of its row looks like data.
        return len(words) > 1 or (not recurs and bool(words or not any(self.numeric)))

    def _is_scale(self, row: Row) -> bool:
        """Whether the row's numbers name their columns, as years and wavelengths do.

        They rise in even steps, and are unlike the numbers below them.
        """
        own = {at: rough_value(cell) for at, cell in enumerate(row.cells) if is_number(cell)}
        steps = {round(high - low, 6) for low, high in pairwise(own.values())}
        if len(steps) != 1 or min(steps) <= 0:
            return False
        below = [other.cells for other in self.rows if other.number > row.number]
        columns = {
            at: [rough_value(cells[at]) for cells in below if cells[at:] and is_number(cells[at])]
            for at in own
        }
        if min(map(len, columns.values())) < 3:
            return False
        if all(map(_is_year, own.values())) and max(steps) <= 10:
            return not any(all(map(_is_year, column)) for column in columns.values())
        return len(own) > 2 and all(
            not 2 * min(column) - max(column) <= own[at] <= 2 * max(column) - min(column)
            for at, column in columns.items()
        )

    def _is_title(self, row: Row) -> bool:
        """Words that do not fill the table's width, in a place where data would have none."""
        if self._spans_table(row) or not is_word(next(filter(None, row.cells))):
            return False
        numbers, words, recurs = self.evidence(row)
        return bool(words) or not (numbers or recurs)

    def evidence(self, row: Row) -> HeaderSigns:
        amounts = list(compress(row.cells, self.numeric))
        cells = zip(row.cells, self.values, self.numeric, strict=False)
        recurs = any(seen[cell] > 1 for cell, seen, numeric in cells if not numeric)
        return HeaderSigns(list(filter(is_number, amounts)), list(filter(is_word, amounts)), recurs)

    def _has_target(self, row: Row) -> bool:
        names = (n for n in self.expected.names if not (n.isdecimal() and int(n) <= self.length))
        return not set(map(name_key, names)).isdisjoint(map(name_key, row.cells))

    def _spans_table(self, row: Row) -> bool:
        fits = len(row.cells) >= self.reach and reach(row) <= self.length
        return fits and 2 * sum(map(bool, row.cells)) > self.n_used


def _is_year(value: float) -> bool:
    return 1800 <= value <= 2200 and value.is_integer()
