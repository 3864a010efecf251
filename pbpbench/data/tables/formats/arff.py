"""ARFF files, the format of Weka and OpenML."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import arff
import numpy as np
import pandas as pd

from pbpbench.data.tables.cells import tidy
from pbpbench.data.tables.formats.frames import typed_cells
from pbpbench.data.tables.formats.text import Line
from pbpbench.data.tables.limits import check_size, chunk_rows
from pbpbench.data.tables.table import RawColumn, RawTable
from pbpbench.data.wording import shown
from pbpbench.errors import DataError

_RELATION = re.compile(r"(?i)\s*@relation(?:\s|$)")
_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""")
_DATE_PARTS = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


def is_arff(head: list[Line]) -> bool:
    lines = (line for _, line in head)
    return any(map(_RELATION.match, lines)) and any(map(_ATTRIBUTE.match, lines))


def read_arff(lines: Iterable[Line], notes: list[str]) -> Iterator[RawTable]:
    rows = ((number, text) for number, line in lines if (text := line.strip())[:1] not in "%")
    attributes = _read_header(rows, notes)
    for chunk in iter(lambda: list(islice(rows, chunk_rows(len(attributes)))), []):
        try:
            columns = _columns(attributes, chunk, numbers_as="real")
        except DataError:
            # Left to our own parser, a stray word can be named by its cell, or taken by --na.
            columns = _columns(attributes, chunk, numbers_as="string")
        yield RawTable(columns, np.array([number for number, _ in chunk]), notes)


def _read_header(lines: Iterable[Line], notes: list[str]) -> list[tuple[int, str, str]]:
    """Each attribute's line, name and type. It takes the lines as far as @data."""
    attributes: list[tuple[int, str, str]] = []
    for number, line in lines:
        if attributes and line.lower().startswith("@data"):
            return attributes
        if match := _ATTRIBUTE.match(line):
            attributes.append((number, match[1], match[2]))
            check_size(0, len(attributes), "it has at least")
        elif not line.startswith("@"):
            notes.append(f"Skipped row {number}, {shown(line)}, in the ARFF header.")
    raise DataError("the ARFF file has no @data line below its attributes.")


def _columns(
    attributes: list[tuple[int, str, str]], rows: list[Line], numbers_as: str
) -> list[RawColumn]:
    lines = [(0, "@relation table")]
    for number, name, kind in attributes:
        # liac-arff would cut the decimals off an integer's values, and cannot read dates.
        kind = re.sub(r"(?i)^(?:numeric|real|integer)\b.*", numbers_as, kind)
        lines.append((number, f"@attribute {name} {re.sub(r'(?i)^date.*', 'string', kind)}"))
    lines += [(0, "@data"), *rows]
    try:
        parsed = arff.load([line for _, line in lines])
    except (arff.ArffException, ValueError) as error:
        cause, at = type(error).__name__, getattr(error, "line", -1)
        if at < 1:
            raise DataError(f"it is not valid ARFF ({cause}).") from error
        number, line = lines[at - 1]
        raise DataError(f"row {number} is not valid ARFF ({cause}): {shown(line)}.") from error
    grid = np.array(parsed["data"], dtype=object)
    columns = []
    for at, (name, kind) in enumerate(parsed["attributes"]):
        cells = _cells(grid[:, at], kind, attributes[at][2])
        columns.append(RawColumn(tidy(name), at + 1, cells, is_declared=type(kind) is list))
    return columns


def _cells(values: Any, kind: str | list[str], declared: str) -> Any:
    # A nominal flag such as {0,1} counts as a number, which needs only one input.
    if kind == "REAL" or (len(kind) <= 2 and set(kind) <= {"-1", "0", "1", "2"}):
        return values.astype(float)
    if date := re.fullmatch(r"""(?i)date\s+["']?(.*dd.*?)["']?""", declared):
        form = re.sub("|".join(_DATE_PARTS), lambda part: _DATE_PARTS[part[0]], date[1])
        with suppress(ValueError):  # Other patterns are left to the reader of text.
            values = pd.to_datetime(values, format=form.replace("'", "")).astype(object)
    return typed_cells(values)
