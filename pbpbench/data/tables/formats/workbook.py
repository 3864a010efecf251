"""The rows of one sheet of a workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from pbpbench.data.splits import MIN_ROWS
from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.cells import cell_text, name_key
from pbpbench.data.tables.limits import check_size, check_unpacked
from pbpbench.data.tables.table import Expected, Row
from pbpbench.data.wording import listed, shown
from pbpbench.errors import DataError, UsageError

ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_rows(
    content: bytes, options: TableOptions, expected: Expected, notes: list[str]
) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        file = _prepared_xlsx(content) if content.startswith(ZIP) else io.BytesIO(content)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet, expected, notes)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"it cannot be read as a workbook ({error}). It may be damaged, have a password, "
            "or be a zip file that should be unpacked first."
        ) from error
    if sheet is None or sheet.end is None:
        return iter([])
    check_size(sheet.end[0] + 1, sheet.end[1] + 1)
    grid = sheet.to_python(skip_empty_area=False)
    if content.startswith(XLS):
        _restore_xls_errors(grid, content, sheet.name, notes)
    _fill_merged(grid, sheet.merged_cell_ranges or [])
    return (
        Row(number, [value.strip() if type(value) is str else value for value in values])
        for number, values in enumerate(grid, 1)
        if number > options.skip_rows
    )


def _choose_sheet(book: Any, wanted: str | None, expected: Expected, notes: list[str]) -> Any:
    """The sheet of that name or number, or else the first visible one that looks like the table."""
    from python_calamine import SheetVisibleEnum

    if wanted is not None:
        matches = [name for name in book.sheet_names if name_key(name) == name_key(wanted)] or [
            name for number, name in enumerate(book.sheet_names, 1) if str(number) == wanted
        ]
        if not matches:
            names = listed(map(shown, book.sheet_names))
            raise UsageError(f"there is no sheet {shown(wanted)}. Give --sheet one of {names}.")
        return book.get_sheet_by_name(matches[0])

    def promise(sheet: Any) -> tuple[bool, int]:
        is_more_than_a_cover = expected.to_predict or (sheet.height >= MIN_ROWS and sheet.width > 1)
        top = (cell_text(cell) for row in sheet.to_python(nrows=20) for cell in row)
        return is_more_than_a_cover, expected.count_names(top)

    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = (sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.end)
    sheet = max(sheets, key=promise, default=None)
    if sheet is not None and len(visible) > 1:
        notes.append(
            f"Of the workbook's {len(visible)} sheets, read only {shown(sheet.name)}. "
            "--sheet chooses another."
        )
    return sheet


def _prepared_xlsx(content: bytes) -> io.BytesIO:
    """The workbook, checked for size, and with errors such as #DIV/0! declared as text.

    calamine would give an error as an empty cell. It also allocates the rectangle around all
    values, and a shared text once for each of its cells, so a small file could fill the memory.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        members = {name: archive.read(name) for name in archive.namelist()}
    shared = members.get("xl/sharedStrings.xml", b"").partition(b"<si>")[2].split(b"<si>")
    for name, xml in [each for each in members.items() if each[0].startswith("xl/worksheets/")]:
        if re.search(rb'c r="[A-Z](?:[A-Z]|\d{6})', xml):  # Up to Z99999, any sheet fits.
            check_size(*_extent(xml), "a sheet spans")
        uses = map(int, re.findall(rb't="s"[^>]*><v>(\d+)', xml))
        check_unpacked(sum(len(shared[use]) for use in uses if use < len(shared)))
        if b' t="e"' in xml:
            members[name] = re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', xml)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        while members:
            archive.writestr(*members.popitem())
    file.seek(0)
    return file


def _extent(xml: bytes) -> tuple[int, int]:
    """The last row and column with a value. The size that a sheet states is often wrong."""
    last_row, letters = 0, {b"A"}
    for cell in re.finditer(rb'c r="([A-Z]+)(\d+)"[^>]*+(?<!/)>', xml):
        letters.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last = max(letters, key=lambda name: (len(name), name))
    return last_row, sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1]))


def _restore_xls_errors(grid: list[list[Any]], content: bytes, name: str, notes: list[str]) -> None:
    """Only xlrd tells an error from an empty cell in the old format."""
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=content, on_demand=True, logfile=io.StringIO())
        sheet = book.sheet_by_name(name)
        for row, cells in zip(range(sheet.nrows), grid, strict=False):
            for at, kind in enumerate(sheet.row_types(row)[: len(cells)]):
                if kind == xlrd.XL_CELL_ERROR:
                    cells[at] = xlrd.error_text_from_code[sheet.cell_value(row, at)]
    except Exception:  # It is stricter than calamine, and raises errors of many kinds.
        notes.append("Could not look for cells such as #DIV/0!, so any of those count as gaps.")


def _fill_merged(grid: list[list[Any]], ranges: list[Any]) -> None:
    """Repeat a merged cell's value in each of its rows, unless that row is otherwise empty."""
    is_filled = [any(value != "" for value in row) for row in grid] if ranges else []
    for (top, left), (bottom, _) in ranges:
        for row in range(top + 1, min(bottom + 1, len(grid))):
            if is_filled[row] and left < len(grid[row]):
                grid[row][left] = grid[top][left]
