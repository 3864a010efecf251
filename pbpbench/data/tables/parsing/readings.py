"""A column's cells as numbers, dates or labels. Stored values pass through as they are."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from pbpbench.data.tables.cells import (
    NUMBER_TYPES,
    is_missing,
    is_missing_label,
    is_number,
    label_key,
    tidy,
)
from pbpbench.data.tables.parsing.dates import ORDERS, count_days, read_dates
from pbpbench.data.tables.parsing.numbers import MARKS, read_numbers
from pbpbench.data.tables.table import Floats, Mask, RawColumn, RawTable
from pbpbench.data.wording import shown
from pbpbench.errors import DataError

Kind = Literal["number", "date", "category"]

Readings = dict[str, Floats]
"""A column's values under each spelling: a decimal mark, or an order of day and month."""

SPELLINGS = {"number": MARKS, "date": ORDERS}

GAP = ""
"""The label of the rows that have none."""


def without_marks(column: RawColumn, na: Sequence[str]) -> RawColumn:
    """The column with the cells emptied that are written as one of the user's marks for a gap."""
    if not na or column.cells.dtype != object:
        return column
    marks = {text.casefold() for text in na}
    is_marked = [text.casefold() in marks for text in column.texts()]
    return replace(column, cells=np.where(is_marked, "", column.cells))


def read_values(column: RawColumn, kind: Kind, spellings: Sequence[str] = ()) -> Readings:
    """The numbers or the days under those spellings, or all. NaN is where a cell gives none."""
    cells, spellings = column.cells, spellings or SPELLINGS[kind]
    is_stored, is_text = _by_type(cells, kind)
    values = np.full(len(cells), np.nan)
    if len(stored := cells[is_stored]):
        values[is_stored] = stored.astype(float) if kind == "number" else count_days(stored)
    if not is_text.any():
        return dict.fromkeys(spellings, values)
    read_texts = read_numbers if kind == "number" else read_dates
    readings = {spelling: values.copy() for spelling in spellings}
    for spelling, read in read_texts(cells[is_text], spellings).items():
        readings[spelling][is_text] = read
    return readings


def _by_type(cells: NDArray[Any], kind: Kind) -> tuple[Mask, Mask]:
    """Which cells hold a stored value of that kind, and which hold text."""
    none = np.zeros(len(cells), bool)
    if cells.dtype != object:
        return ~none if (cells.dtype.kind == "M") == (kind == "date") else none, none
    if infer_dtype(cells) == "string":
        return none, ~none
    types = NUMBER_TYPES if kind == "number" else date
    is_stored = np.array([isinstance(cell, types) and type(cell) is not bool for cell in cells])
    return is_stored, np.array([type(cell) is str for cell in cells])


def find_faults(column: RawColumn, values: Floats) -> Mask:
    """The cells that gave no usable value, and are no gaps either."""
    faults = ~np.isfinite(values)
    faults[faults] = [not is_missing(text) for text in column.texts(faults)]
    return faults


def without_codes(values: Floats, kind: Kind, spelling: str, na: Sequence[str]) -> Floats:
    """NaN for the values that mark a gap, however they are written: -200 also covers -200.0."""
    if not na:
        return values
    codes = read_values(RawColumn("", 0, np.array(na, dtype=object)), kind)
    either = np.where(np.isnan(codes[spelling]), np.fmax(*codes.values()), codes[spelling])
    return np.where(np.isin(values, either), np.nan, values)


def read_labels(
    column: RawColumn, na: Sequence[str] = (), known: Collection[str] = ()
) -> list[str]:
    """The cells as tidy texts, with GAP for each kind of gap. A `known` label, as NA, stays."""
    texts, marks = column.texts(), set(map(label_key, na))
    labels = {text: tidy(text) for text in set(texts)}
    for text, label in labels.items():
        if (is_missing_label(text) and label not in known) or (marks and label_key(text) in marks):
            labels[text] = GAP
    return [labels[text] for text in texts]


def refuse_faults(
    table: RawTable, column: RawColumn, kind: Kind, faults: Mask, spelling: str, advice: str = ""
) -> None:
    """Name the first cell that could not be read, and the ways past it."""
    if not faults.any():
        return
    row = int(faults.argmax())
    (text,) = column.texts([row])
    if kind == "date":
        fault = "is not a date like the others"
        cure = "Write it as 2024-01-31, give the order of day and month with --dates"
    elif not is_number(text):
        fault, cure = "is not a number", "Write a plain number"
    elif np.isinf(read_values(column, kind, [spelling])[spelling][row]):
        fault, cure = "is too large a number", "Correct it"
    else:
        fault = f"does not use {spelling!r} as its decimal mark, as the column does"
        cure = "Correct it, give the mark with --decimal"
    others = f" ({faults.sum():,} cells there cannot be read)" if faults.sum() > 1 else ""
    raise DataError(
        f"{table.place(column, row)}: {shown(text)} {fault}{others}. "
        f"{cure}, or mark it as a gap with --na {shown(text)}.{advice}"
    )
