"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pbpbench.data.tables.table import Column, Table, shown
from pbpbench.errors import DataError

_MISSING = frozenset(
    ["", "?", ".", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
)
_SPACERS = " \u00a0\u2009\u202f'’"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(_PATTERNS["."].fullmatch(cell) or _PATTERNS[","].fullmatch(cell))


def plain_numbers(column: Column) -> NDArray[np.float64] | None:
    """The quick way, for the usual column: all numbers that Python reads as they stand."""
    if re.search(r"[^-+.0-9eE]", "".join(column.cells)):
        return None
    try:
        return np.fromiter(map(float, column.cells), np.float64, len(column.cells))
    except ValueError:
        return None


def parse_numbers(
    column: Column, plain: NDArray[np.float64] | None, table: Table, numeric: Sequence[Column]
) -> NDArray[np.float64]:
    """The column's values, NaN where missing. `numeric` are the table's columns of numbers."""
    mark = _own_mark(column) or _borrowed_mark(column, table, numeric)
    if mark == "." and plain is not None:
        values = plain
    else:
        values = np.full(len(column.cells), np.nan)
        for index, cell in enumerate(column.cells):
            if _PATTERNS[mark].fullmatch(cell):
                values[index] = float(cell.translate(_TO_PYTHON[mark]))
            elif not is_missing(cell):
                raise DataError(
                    f"row {table.row_numbers[index]}, {column}: {shown(cell)} does not use "
                    f"{mark!r} as its decimal mark, as other cells of the column do."
                )
    if (huge := np.flatnonzero(np.isinf(values))).size:
        row, cell = table.row_numbers[huge[0]], column.cells[huge[0]]
        raise DataError(f"row {row}, {column}: {shown(cell)} is too large a number.")
    return values


def _own_mark(column: Column) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    for cell in column.cells:
        if "." in cell or "," in cell:
            marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
    return None


def _borrowed_mark(column: Column, table: Table, numeric: Sequence[Column]) -> str:
    """For a column of whole numbers and cells like 1,234: what the other columns show."""
    open_cells = [c for c in column.cells if ("." in c or "," in c) and not is_missing(c)]
    if not open_cells:
        return "."
    marks = set(map(_own_mark, numeric))
    if len(known := [mark for mark in marks if mark]) == 1:
        return known[0]
    if not known and table.point_is_decimal and not any("," in cell for cell in open_cells):
        return "."
    cell = open_cells[0]
    raise DataError(
        f"row {table.row_numbers[column.cells.index(cell)]}, {column}: the mark in {shown(cell)} "
        "could set off decimals or thousands. Save the numbers without thousands marks, or, if "
        f"these are decimals, write one of them with a further digit, as {cell}0."
    )
