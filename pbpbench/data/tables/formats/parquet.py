"""Parquet files."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pbpbench.data.tables.cells import tidy
from pbpbench.data.tables.formats.frames import frame_table
from pbpbench.data.tables.limits import check_size, check_unpacked
from pbpbench.data.tables.table import RawTable
from pbpbench.data.wording import listed, shown
from pbpbench.errors import DataError

SIGNATURE = b"PAR1\x15"
"""The format's mark and the first byte of a page, so that a column named PAR1 is still text."""


def read_parquet(content: bytes, notes: list[str]) -> RawTable:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        fields = file.schema_arrow
        flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
        check_size(file.metadata.num_rows, len(flat))
        _check_unpacked(content, file, flat)
        frame = file.read(list(dict.fromkeys(flat))).to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = tidy(str(error))
        raise DataError(f"the Parquet file is damaged or cut short ({reason}).") from error
    if nested := [shown(name) for name in fields.names if name not in flat]:
        notes.append(f"Left out {listed(nested)}, for holding lists or records.")
    if frame.empty:
        raise DataError("it has no rows of data.")
    # pandas also stores its index, which is a column only if it has a name.
    if named := [name for name in frame.index.names if name is not None]:
        frame = frame.reset_index(named, allow_duplicates=True)
    table = frame_table(frame, notes)
    # Categories that are not text are declared only in what pandas adds to the file.
    described = (fields.pandas_metadata or {}).get("columns", [])
    declared = {tidy(str(c["name"])) for c in described if c["pandas_type"] == "categorical"}
    for column in table.columns:
        column.is_declared |= column.name in declared
    return table


def _check_unpacked(content: bytes, file: Any, names: list[str]) -> None:
    """Measure the texts too: the stated sizes count each once, however many cells repeat it."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    parts = [group.column(at) for group in groups for at in range(group.num_columns)]
    check_unpacked(sum(p.total_uncompressed_size for p in parts if p.path_in_schema in names))
    columns = [column for column in file.schema if column.path in names]
    size = file.metadata.num_rows * sum(max(column.length, 0) for column in columns)
    by_prefix = {p.path_in_schema for p in parts if any("DELTA" in e for e in p.encodings)}
    for name in (column.path for column in columns if column.physical_type == "BYTE_ARRAY"):
        if name in by_prefix:  # Arrow cannot keep these packed, so it gets a few rows at a time.
            for batch in file.iter_batches(256, columns=[name]):
                check_unpacked(size := size + batch.nbytes)
            continue
        packed = type(file)(pa.BufferReader(content), read_dictionary=[name]).read([name])
        for chunk in packed.column(0).chunks:
            if pa.types.is_dictionary(chunk.type):
                size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
    check_unpacked(size)
