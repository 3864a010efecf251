"""Finding the header and the data among a file's rows."""

from collections import Counter
from itertools import compress, zip_longest
from statistics import mode

from pbpbench.data.tables.numbers import is_missing, is_number
from pbpbench.data.tables.table import Column, Row, Table, counted, name_key, shown, tidy
from pbpbench.errors import DataError

_SAMPLE_ROWS = 200
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def find_table(rows: list[Row], target: str | None) -> Table:
    """The columns under the header, or from the first row of data where there is none."""
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise DataError("it is empty.")
    header, start = _Sample(rows[:_SAMPLE_ROWS], target).find_header()
    body = rows[start:]
    if not body:
        raise DataError("it has no rows of data.")
    _refuse_summary(body)
    table = Table(_columns(header, body), [row.number for row in body])
    if above := [row for row in rows[:start] if row is not header]:
        title = shown(" ".join(filter(None, above[0].cells)))
        table.notes.append(f"Skipped {counted(len(above), 'row')} above the table, from {title}.")
    if header is None:
        table.notes.append("Found no header, so the columns are named x1, x2 and so on.")
    elif any(map(is_number, header.cells)):
        table.notes.append(f"Took row {header.number} for the header, though it holds numbers.")
    return table


class _Sample:
    """The first rows, and what is usual in them."""

    def __init__(self, rows: list[Row], target: str | None) -> None:
        self.rows, self.target = rows, target
        # Reversed, so that a tie goes to the data and not to a title.
        self.length = mode(len(row.cells) for row in reversed(rows))
        self.reach = mode(_reach(row) for row in reversed(rows))
        full = [row.cells for row in rows if _reach(row) >= self.reach]
        self.values = [
            Counter(cell for cell in cells if not is_missing(cell))
            for cells in zip_longest(*full, fillvalue="")
        ]
        self.n_used = sum(map(bool, self.values))
        self.numeric = [
            2 * sum(n for cell, n in seen.items() if is_number(cell)) >= max(seen.total() - 1, 1)
            for seen in self.values
        ]

    def find_header(self) -> tuple[Row | None, int]:
        """The header, if any, and the index of the first row of data."""
        header, start = None, 0
        for index, row in enumerate(self.rows):
            adjoins_header = (
                header is not None and index == start and row.number == header.number + 1
            )
            if self._is_header(row) and not adjoins_header:
                header, start = row, index + 1
            elif adjoins_header or not self._is_title(row):
                break
        else:
            index = len(self.rows)
        if header:
            return header, start
        if 0 < index < len(self.rows):
            above, first = self.rows[index - 1], self.rows[index]
            if above.number + 1 == first.number and sum(map(bool, above.cells)) > 1:
                raise DataError(
                    f"row {above.number} has {counted(sum(map(bool, above.cells)), 'name')} and "
                    f"row {first.number} has {counted(_reach(first), 'cell')}. Give each column "
                    "a name; or, if that row is a title, put an empty row below it."
                )
        return None, index

    def _is_header(self, row: Row) -> bool:
        if not self._spans_table(row):
            return False
        if self._has_target(row):
            return True
        numbers, words, recurs = self._evidence(row)
        if numbers:
            # pandas names columns 0, 1, 2 where it was given no names.
            counts_up = numbers == [str(n) for n in range(len(numbers))]
            return counts_up and not recurs and len(numbers) + len(words) > 2
        # One word in a column of numbers is a stray if the rest of its row looks like data.
        return len(words) > 1 or (not recurs and bool(words or not any(self.numeric)))

    def _is_title(self, row: Row) -> bool:
        """Words that do not fill the table's width, in a place where data would have none."""
        if self._spans_table(row) or not _is_word(next(filter(None, row.cells))):
            return False
        numbers, words, recurs = self._evidence(row)
        return bool(words) or not (numbers or recurs)

    def _evidence(self, row: Row) -> tuple[list[str], list[str], bool]:
        """The row's numbers and words in numeric columns, and whether another cell recurs."""
        amounts = list(compress(row.cells, self.numeric))
        cells = zip(row.cells, self.values, self.numeric, strict=False)
        recurs = any(seen[cell] > 1 for cell, seen, numeric in cells if not numeric)
        return list(filter(is_number, amounts)), list(filter(_is_word, amounts)), recurs

    def _has_target(self, row: Row) -> bool:
        positions = map(str, range(1, self.length + 1))
        if not self.target or self.target in positions:
            return False
        return name_key(self.target) in map(name_key, row.cells)

    def _spans_table(self, row: Row) -> bool:
        fits = len(row.cells) >= self.reach and _reach(row) <= self.length
        return fits and 2 * sum(map(bool, row.cells)) > self.n_used


def _refuse_summary(body: list[Row]) -> None:
    """A last row of totals would pass for one more row of data."""
    label = body[-1].cells[0]
    if name_key(label).rstrip(":") in _SUMMARIES and all(r.cells[0] != label for r in body[:-1]):
        raise DataError(f"row {body[-1].number}, {shown(label)}, sums up the others. Delete it.")


def _columns(header: Row | None, body: list[Row]) -> list[Column]:
    model = header or body[0]
    width, least = len(model.cells), _reach(model)
    for row in body:
        if len(row.cells) < least or any(row.cells[width:]):
            raise DataError(
                f"row {row.number} has {counted(len(row.cells), 'cell')}, but row {model.number} "
                f"has {width}. Look for a missing cell, a separator inside a value, or a footnote."
            )
    names = map(tidy, header.cells) if header else (f"x{n}" for n in range(1, width + 1))
    cells = zip_longest(*(row.cells for row in body), fillvalue="")
    return [
        Column(name, position, values)
        for position, (name, values) in enumerate(zip(names, cells, strict=False), 1)
        if any(values) or (header and name)
    ]


def _reach(row: Row) -> int:
    """The row's length without its trailing empty cells."""
    return next(n for n in range(len(row.cells), 0, -1) if row.cells[n - 1])


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))
