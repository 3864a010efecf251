"""From a file to typed columns. The format is told by content, not by name."""

import gzip
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables import limits
from pbpbench.data.tables.formats import arff, delimited, frames, matlab, text, workbook
from pbpbench.data.tables.table import Expected, RawTable
from pbpbench.data.wording import counted
from pbpbench.errors import DataError


class _Format(NamedTuple):
    signatures: tuple[bytes, ...]
    """How its files begin."""
    read: Callable[[bytes, TableOptions, Expected, list[str]], Iterable[RawTable]]
    options: tuple[str, ...] = ()
    """Those of `sheet`, `skip_rows` and `encoding` that apply."""


_BINARY_FORMATS = (
    _Format((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), workbook.read_workbook, ("sheet", "skip_rows")),
    # With the first byte of a page, so that a column named PAR1 is still text.
    _Format((b"PAR1\x15",), frames.read_parquet),
    _Format((b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"), matlab.read_matlab, ("sheet",)),
)


def read_table(path: Path, options: TableOptions, targets: tuple[str, ...]) -> RawTable:
    """The whole table in a file, within the limits on size."""
    parts, n_rows = [], 0
    for part in read_chunks(path, options, Expected(targets)):
        parts.append(part)
        n_rows += len(part.row_numbers)
        limits.check_size(n_rows, len(part.columns), "it has at least")
    table = replace(parts[0], row_numbers=np.concatenate([part.row_numbers for part in parts]))
    for at, column in enumerate(table.columns):
        column.cells = np.concatenate([part.columns[at].cells for part in parts])
    table.columns = [c for c in table.columns if (table.has_names and c.name) or not c.is_empty]
    return table


def read_chunks(path: Path, options: TableOptions, expected: Expected) -> Iterator[RawTable]:
    """The table in a file, as tables of consecutive rows. Text is read only as they are taken."""
    with _unpacked(path) as file:
        if not (start := file.read(32)):
            raise DataError("it is empty.")
        binary = next((each for each in _BINARY_FORMATS if start.startswith(each.signatures)), None)
        if binary or not expected.to_predict:
            file.seek(limits.MAX_BYTES)
            if file.read(1):
                raise DataError(
                    f"it is over the limit of {limits.MAX_BYTES / 1e6:g} MB, counted unpacked."
                )
        notes = list(_describe(options, binary.options if binary else ("skip_rows", "encoding")))
        if binary:
            file.seek(0)
            tables = binary.read(file.read(), options, expected, notes)
        else:
            head, lines = text.read_lines(file, options.encoding, options.skip_rows)
            if arff.is_arff(head):
                tables = arff.read_arff(lines, notes)
            else:
                tables = delimited.read_delimited(head, lines, expected, notes)
        table = None
        for table in tables:
            yield table
        if table is None:
            raise DataError("it has no rows of data.")


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        if not file.seekable():  # A pipe can be read only once.
            shutil.copyfileobj(file, file := stack.enter_context(TemporaryFile()))
            file.seek(0)
        try:
            yield (
                gzip.GzipFile(fileobj=file, mode="rb") if file.peek(2)[:2] == b"\x1f\x8b" else file
            )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"the gzip file is damaged or cut short ({error}).") from error


def _describe(options: TableOptions, applying: tuple[str, ...]) -> Iterator[str]:
    for name in "sheet", "skip_rows", "encoding":
        if getattr(options, name) and name not in applying:
            yield f"Ignored --{name.replace('_', '-')}, which does not apply to this format."
    if options.skip_rows and "skip_rows" in applying:
        yield f"Skipped the first {counted(options.skip_rows, 'row')}, as asked."
