"""Writing columns as CSV or as a workbook, so that a spreadsheet runs no text and changes none."""

import csv
import hashlib
import math
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pbpbench.atomic import atomic_file, write_text
from pbpbench.data.catalogue.cache import cache_folder
from pbpbench.data.csv_text import marked
from pbpbench.data.tables.cells import cell_text
from pbpbench.data.tables.new_rows import OutputColumn
from pbpbench.errors import PbpbenchError
from pbpbench.tabular.threads import in_threads

Batches = Iterable[list[OutputColumn]]
"""The same columns each time, with further rows."""

_PLAIN_NUMBER = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,10})(?:\.0|\.[0-9]*[1-9])?)?").fullmatch
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_EXCEL_ROWS, EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15


def write_sheet(batches: Batches, path: Path) -> None:
    """Replace `path` once all rows are there, in the format that its name asks for."""
    with atomic_file(path) as file:
        if _is_workbook(path):
            _write_workbook(file, batches)
        else:
            # Beside the output, because the folder of temporary files may lie in memory.
            with TemporaryFile(dir=path.resolve().parent) as scratch:
                _write_csv(file, batches, scratch)
    remember(path)


def remember(path: Path, kind: str = "") -> None:
    """Note what an output holds, so that one of the same kind may replace it."""
    with suppress(OSError):  # The cache may be read-only.
        write_text(_record(path), kind + _digest(path))


def is_replaceable(
    path: Path, kind: str = "", loses_nothing: Callable[[list[str]], bool] | None = None
) -> bool:
    """Whether the file is as `remember` saw it. If the cache cannot say, its header may decide."""
    try:
        return _record(path).read_text() == kind + _digest(path)
    except OSError:
        return bool(loses_nothing and (header := _read_header(path)) and loses_nothing(header))


def _record(path: Path) -> Path:
    """Where the digest of what was written is kept, since a CSV file has no place for one."""
    return cache_folder("outputs") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_header(path: Path) -> list[str]:
    from openpyxl import load_workbook

    try:
        if not _is_workbook(path):
            with path.open(encoding="utf-8-sig", newline="") as file:
                return next(csv.reader(iter(lambda: file.readline(10_000_000), "")))
        with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, True)) as book:
            (sheet,) = book.worksheets
            return list(map(cell_text, next(sheet.values)))
    except Exception:  # Whatever is wrong with the file, it is not ours.
        return []


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _write_csv(file: BinaryIO, batches: Batches, scratch: Any) -> None:
    """UTF-8. Excel needs a byte-order mark unless it is ASCII, which only the last row settles."""
    is_ascii = True
    for number, columns in enumerate(batches):
        names = [_csv_texts([each.column.name]) for each in columns]
        text = ("" if number else _csv_lines(names)) + _csv_lines(in_threads(_csv_cells, columns))
        is_ascii &= text.isascii()
        scratch.write(text.encode())
    file.write(b"" if is_ascii else "\ufeff".encode())
    scratch.seek(0)
    shutil.copyfileobj(scratch, file)


def _csv_lines(columns: Iterable[pa.Array]) -> str:
    """Arrow's own writer would quote every text, and write 10000000000 as 1e+10."""
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    ended = pc.binary_join_element_wise(lines, "", "\r\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")[0].as_py()


def _csv_cells(output: OutputColumn) -> pa.Array:
    if (numbers := output.numbers) is None:
        return _csv_texts(output.column.texts())
    is_whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 1e16)
    whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=~is_whole)
    return pc.coalesce(*(c.cast(pa.string()) for c in (whole, pa.array(numbers, from_pandas=True))))


def _csv_texts(texts: list[str]) -> pa.Array:
    safe = {text: marked(text) for text in set(texts)}
    cells = pa.array(map(safe.get, texts), pa.string())
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",\r\n]'), quoted, cells)


def _write_workbook(file: BinaryIO, batches: Batches) -> None:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    def cell(value: Any) -> Any:
        if value == "" or value is None or value != value:
            return None
        if _excel_keeps(value):
            return value
        text = cell_text(value)
        return text_cell(sheet, text[1:] if marked(text[1:]) == text else text)

    book, n_rows = Workbook(write_only=True), 1
    sheet = book.create_sheet("Predictions")
    try:
        for columns in batches:
            if n_rows == 1:
                _check_fits(len(columns), EXCEL_COLUMNS, "columns")
                sheet.freeze_panes = "A2"
                for number in range(1, len(columns) + 1):  # A date that does not fit shows as ###.
                    sheet.column_dimensions[get_column_letter(number)].width = 19
                sheet.append([cell(each.column.name) for each in columns])
            _check_fits(n_rows := n_rows + len(columns[0].column.cells), _EXCEL_ROWS, "rows")
            for row in zip(*map(_workbook_cells, columns), strict=True):
                sheet.append(list(map(cell, row)))
    finally:
        sheet.close()
    book.save(file)


def text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    _check_fits(len(text), _EXCEL_CHARACTERS, "characters in a cell")
    written = WriteOnlyCell(sheet, text)
    written.data_type = "s"  # Or =A1 would be a formula, and #N/A an error.
    return written


def _workbook_cells(output: OutputColumn) -> list[Any]:
    if output.numbers is not None:
        return output.numbers.tolist()
    cells = output.column.cells
    if output.days is not None:
        cells = np.round(output.days * 86_400e3).astype("datetime64[ms]")
    if cells.dtype.kind == "M":
        is_whole = (cells == cells.astype("datetime64[D]")) | np.isnat(cells)
        cells = cells.astype("datetime64[D]") if is_whole.all() else cells
    elif cells.dtype == np.float32:
        cells = cells.astype(str).astype(float)
    # Text becomes numbers only where the whole column would look the same, and mean the same.
    elif output.separator and all(map(_PLAIN_NUMBER, cells)):
        could_be_thousands = output.separator != "," and any(c[-4:-3] == "." for c in cells)
        if not could_be_thousands and all(repr(float(c)).startswith(c) for c in cells if c):
            return [float(cell or "nan") for cell in cells]
    return cells.tolist()


def _excel_keeps(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _EXCEL_DIGITS
    is_moment = isinstance(value, time) or (isinstance(value, date) and value.year >= 1900)
    return is_moment and getattr(value, "tzinfo", None) is None


def _check_fits(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise PbpbenchError(f"A workbook holds at most {limit:,} {what}. Give --out a .csv file.")
