"""A pandas frame as a table."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pbpbench.data.tables.cells import NUMBER_TYPES, tidy
from pbpbench.data.tables.table import RawColumn, RawTable


def frame_table(frame: pd.DataFrame, notes: list[str]) -> RawTable:
    """The frame's columns with their types, and its rows numbered from 1."""
    # An array's columns are numbered from 0 by pandas, and have no names of their own.
    has_names = not isinstance(frame.columns, pd.RangeIndex)
    columns = [
        RawColumn(
            tidy(str(name)) if has_names else f"x{position}",
            position,
            typed_cells(series),
            is_declared=isinstance(series.dtype, pd.CategoricalDtype),
        )
        for position, (name, series) in enumerate(frame.items(), 1)
    ]
    return RawTable(columns, np.arange(1, len(frame) + 1), notes, has_names=has_names)


def typed_cells(values: pd.Series | NDArray[Any]) -> NDArray[Any]:
    """A column's values as `RawColumn` holds them."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        return np.asarray(values, "datetime64[us]" if values.dtype.kind == "M" else None)
    objects = np.where(pd.isna(values), "", np.asarray(pd.Series(values, dtype=object)))
    return np.array([_typed(cell) for cell in objects.tolist()], dtype=object)


def _typed(cell: Any) -> Any:
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    return cell if isinstance(cell, (*NUMBER_TYPES, date)) else str(cell).strip()
