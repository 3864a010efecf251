"""From a file to a table of text cells. The format is told by the content, not by the name."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import arff

from pbpbench.data.splits import MIN_ROWS
from pbpbench.data.tables.delimited import split_rows
from pbpbench.data.tables.layout import find_table
from pbpbench.data.tables.table import (
    MAX_BYTES,
    Column,
    Row,
    Table,
    check_size,
    name_key,
    shown,
    tidy,
)
from pbpbench.errors import DataError

_GZIP, _XLSX, _XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_XML_OVERHEAD = 5
"""How many times longer a sheet's XML may be than the longest text file."""


def read_table(path: Path, target: str | None) -> Table:
    """The table in the file. `target` helps to tell a header from data."""
    content = _read_bytes(path)
    if content.startswith((_XLSX, _XLS)):
        rows, notes = _workbook_rows(content, target)
        table = find_table(rows, target)
        table.notes[:0] = notes
        return table
    text = _decode(content)
    if re.match(r"(?i)(?:\s*+%.*+)*+\s*+@relation\s", text):
        return _arff_table(text)
    rows, separator = split_rows(text)
    table = find_table(rows, target)
    # Semicolons are what spreadsheets write where 1.234 means more than a thousand.
    table.point_is_decimal = separator != ";"
    return table


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if content.startswith(_GZIP) and len(content) <= MAX_BYTES:
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"the gzip file is damaged or cut short ({error}).") from error
    if len(content) > MAX_BYTES:
        raise DataError(f"it is over the limit of {MAX_BYTES / 1e6:g} MB, counted unpacked.")
    return content


def _decode(content: bytes) -> str:
    # Statistical detectors misread tables, which have too few words: even sound UTF-8 ones.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="backslashreplace")
    # Fixed-width exports pad with NUL, and DOS programs end a file with Ctrl-Z.
    text = text.replace("\0", "").rstrip("\x1a")
    if re.search(r"[\x01-\x08]", text[:10_000]):
        raise DataError("it is not text, ARFF or a workbook. Save the table as CSV in UTF-8.")
    if re.match(r"(?i)\s*(<!doctype|<html|<\?xml|[\[{]\s*[\[{\"])", text):
        raise DataError("it holds HTML, XML or JSON, not a table. Save the table as CSV.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _workbook_rows(content: bytes, target: str | None) -> tuple[list[Row], list[str]]:
    """The rows of the first visible sheet that looks like the table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if content.startswith(_XLSX):
            _check_extent(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (sheet for sheet in map(book.get_sheet_by_name, names) if sheet.end)
        sheet = max(sheets, key=lambda sheet: _promise(sheet, target), default=None)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"it cannot be read as a workbook ({error}). It may be damaged, have a password, "
            "or be a zip file that should be unpacked first."
        ) from error
    if sheet is None or sheet.end is None:
        return [], []
    check_size(sheet.end[0] + 1, sheet.end[1] + 1)
    values = sheet.to_python(skip_empty_area=False)
    rows = [Row(number, list(map(_as_text, row))) for number, row in enumerate(values, 1)]
    note = f"Of the workbook's {len(names)} sheets, read only {shown(sheet.name)}."
    return rows, [note] if len(names) > 1 else []


def _promise(sheet: Any, target: str | None) -> tuple[bool, bool]:
    """Whether the sheet is large enough to be more than a cover, and whether it has the target."""
    top = (name_key(str(cell)) for row in sheet.to_python(nrows=20) for cell in row)
    return sheet.height >= MIN_ROWS and sheet.width > 1, bool(target and name_key(target) in top)


def _check_extent(content: bytes) -> None:
    """calamine allocates the rectangle around all values, so one far-off cell could fill memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limit = _XML_OVERHEAD * MAX_BYTES
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise DataError(f"the workbook is over the limit of {limit / 1e6:g} MB unpacked.")
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            last_row, letters = 0, {b"A"}
            for cell in re.finditer(rb'c r="([A-Z]+)(\d+)"[^>]*+(?<!/)>', archive.read(name)):
                letters.add(cell[1])
                last_row = max(last_row, int(cell[2]))
            check_size(last_row, max(map(_column_number, letters)), "a sheet spans")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from ever being taken for a thousand and more.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value).removesuffix(".0"))
    return "" if value is None else str(value).strip()


def _arff_table(text: str) -> Table:
    # Read as strings, a stray word is reported with its column, and `integer` cuts nothing off.
    declaration = (
        r"""(?im)^([ \t]*@attribute)\s+('.*?'|".*?"|\S+)\s+(?:numeric|real|integer|date)\b.*"""
    )
    text = re.sub(declaration, r"\1 \2 string", text)
    text = re.sub(r"(?im)^[ \t]*(@attribute|@relation)\t", r"\1 ", text)
    lines = [line.strip() for line in text.split("\n")]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), None)
    if start is None:
        raise DataError("the ARFF file has no @data line.")
    numbers = [n for n, line in enumerate(lines[start:], start + 1) if line and line[0] != "%"]
    check_size(len(numbers), sum(line.lower().startswith("@attribute") for line in lines[:start]))
    try:
        parsed = arff.load(lines)
    except (arff.ArffException, ValueError) as error:
        line = getattr(error, "line", -1)
        raise DataError(
            f"row {line} is not valid ARFF ({type(error).__name__}): {shown(lines[line - 1])}."
            if line > 0
            else f"it is not valid ARFF ({type(error).__name__})."
        ) from error
    columns = [
        Column(tidy(name), at + 1, [_as_text(row[at]) for row in parsed["data"]], kind != "STRING")
        for at, (name, kind) in enumerate(parsed["attributes"])
    ]
    return Table(columns, numbers)
