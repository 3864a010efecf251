"""The first step: from a file to typed columns. The format is told by content, not by name."""

import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables import limits
from pbpbench.data.tables.formats import arff, delimited, layout, matlab, parquet, text, workbook
from pbpbench.data.tables.table import Chunks, Expected, RawTable
from pbpbench.data.wording import counted
from pbpbench.errors import DataError

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (workbook.ZIP, workbook.XLS)
_TYPED = (*_WORKBOOKS, parquet.SIGNATURE, *matlab.SIGNATURES)


def read_table(path: Path, options: TableOptions, targets: tuple[str, ...]) -> RawTable:
    """The whole table in a file, within the limits on size."""
    parts, n_rows = [], 0
    with open_table(path, options, Expected(targets)) as chunks:
        for part in chunks():
            parts.append(part)
            n_rows += len(part.row_numbers)
            limits.check_size(n_rows, len(part.columns), "it has at least")
    table = replace(parts[0], row_numbers=np.concatenate([part.row_numbers for part in parts]))
    for at, column in enumerate(table.columns):
        column.cells = np.concatenate([part.columns[at].cells for part in parts])
    table.columns = [c for c in table.columns if (table.has_names and c.name) or not c.is_empty]
    return table


@contextmanager
def open_table(path: Path, options: TableOptions, expected: Expected) -> Iterator[Chunks]:
    """The table in a file. Of a text file, only a chunk is in memory at a time."""
    with _unpacked(path) as file:
        if not (start := file.read(32)):
            raise DataError("it is empty.")
        if start.startswith(_TYPED) or not expected.to_predict:
            file.seek(limits.MAX_BYTES)
            if file.read(1):
                raise DataError(
                    f"it is over the limit of {limits.MAX_BYTES / 1e6:g} MB, counted unpacked."
                )
        notes = list(_describe_options(start, options))
        if start.startswith(_TYPED):
            file.seek(0)
            tables = _read_typed(file.read(), options, expected, notes)
            yield lambda: iter(tables)
        else:
            lines = text.Lines(file, options.encoding, options.skip_rows)
            read = arff.read_arff if arff.is_arff(lines.head) else delimited.read_delimited
            yield lambda: read(lines, expected, notes.copy())


def _read_typed(
    content: bytes, options: TableOptions, expected: Expected, notes: list[str]
) -> list[RawTable]:
    if content.startswith(_WORKBOOKS):
        rows = workbook.read_rows(content, options, expected, notes)
        return list(layout.find_table(rows, expected, notes))
    if content.startswith(parquet.SIGNATURE):
        return [parquet.read_parquet(content, notes)]
    return [matlab.read_matlab(content, options.sheet, expected, notes)]


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if not file.seekable():  # A pipe can be read only once.
            shutil.copyfileobj(file, file := stack.enter_context(TemporaryFile()))
            file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=file, mode="rb") if file.peek(2)[:2] == _GZIP else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"the gzip file is damaged or cut short ({error}).") from error


def _describe_options(start: bytes, options: TableOptions) -> Iterator[str]:
    if options.sheet and not start.startswith((*_WORKBOOKS, *matlab.SIGNATURES)):
        yield "Ignored --sheet, because the file has no sheets."
    if options.encoding and start.startswith(_TYPED):
        yield "Ignored --encoding, because this format states its own."
    if options.skip_rows and start.startswith((parquet.SIGNATURE, *matlab.SIGNATURES)):
        yield "Ignored --skip-rows, because this format has nothing above its table."
    elif options.skip_rows:
        yield f"Skipped the first {counted(options.skip_rows, 'row')}, as asked."
