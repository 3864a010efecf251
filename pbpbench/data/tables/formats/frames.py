"""A pandas frame as a table, and Parquet files, which are read as one."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.cells import NUMBER_TYPES, cell_text, tidy
from pbpbench.data.tables.limits import MAX_UNPACKED_BYTES, check_size, check_unpacked
from pbpbench.data.tables.table import Expected, RawColumn, RawTable
from pbpbench.data.wording import listed, shown
from pbpbench.errors import DataError


def frame_table(frame: pd.DataFrame, notes: list[str]) -> RawTable:
    """The frame's columns with their types, and its rows numbered from 1."""
    # An array's columns are numbered from 0 by pandas, and have no names of their own.
    has_names = not isinstance(frame.columns, pd.RangeIndex)
    # The index is a column if it has a name of its own, or holds dates.
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named) if has_names else frame
    elif has_names and isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.reset_index(names="", allow_duplicates=True)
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
    return cell if isinstance(cell, (*NUMBER_TYPES, date)) else cell_text(cell).strip()


def read_parquet(
    content: bytes, options: TableOptions, expected: Expected, notes: list[str]
) -> list[RawTable]:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        fields = file.schema_arrow
        flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
        check_size(file.metadata.num_rows, len(flat))
        _check_unpacked(file, flat)
        frame = file.read(list(dict.fromkeys(flat))).to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = tidy(str(error))
        raise DataError(f"the Parquet file is damaged or cut short ({reason}).") from error
    if nested := [shown(name) for name in fields.names if name not in flat]:
        notes.append(f"Left out {listed(nested)}, for holding lists or records.")
    table = frame_table(frame, notes)
    # Categories that are not text are declared only in what pandas adds to the file.
    described = (fields.pandas_metadata or {}).get("columns", [])
    declared = {tidy(str(c["name"])) for c in described if c["pandas_type"] == "categorical"}
    for column in table.columns:
        column.is_declared |= column.name in declared
    return [] if frame.empty else [table]


def _check_unpacked(file: Any, names: list[str]) -> None:
    """Measure the texts too: the stated sizes count each once, however many cells repeat it."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    parts = [group.column(at) for group in groups for at in range(group.num_columns)]
    check_unpacked(sum(p.total_uncompressed_size for p in parts if p.path_in_schema in names))
    size = 0
    for name in {p.path_in_schema for p in parts if "BYTE_ARRAY" in p.physical_type} & set(names):
        # No text is longer than its part of the file, so such a batch stays within the limit.
        longest = max(p.total_uncompressed_size for p in parts if p.path_in_schema == name)
        for batch in file.iter_batches(1 + MAX_UNPACKED_BYTES // (1 + longest), columns=[name]):
            check_unpacked(size := size + batch.nbytes)
