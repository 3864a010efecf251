"""From a file's rows to the columns of its table, without titles, comments and footnotes."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice

import numpy as np

from pbpbench.data.tables.cells import cell_text, is_number, is_word, tidy
from pbpbench.data.tables.formats.header import Sample, is_sample_full, reach
from pbpbench.data.tables.limits import check_size, chunk_rows
from pbpbench.data.tables.table import Expected, RawColumn, RawTable, Row
from pbpbench.data.wording import counted, shown
from pbpbench.errors import DataError

_MOST_FOOTNOTES = 1_000
_LABEL = re.compile(r"[^\W\d]+:(?: |$)")
"""The start of a footnote, such as "Source: "."""

ONE_COLUMN = (
    "it needs a target and at least one input, but only one column was found. Cells can be "
    "separated by commas, semicolons, tabs, bars or spaces, and --skip-rows passes over a preface."
)


def find_table(
    rows: Iterable[Row], expected: Expected, notes: list[str], separator: str = ""
) -> Iterator[RawTable]:
    """The columns under the header, or from the first row of data where there is none."""
    rows, top, n_plain = _without_padding(rows, expected.to_predict), [], 0
    for row in rows:
        top.append(row)
        if is_sample_full(n_plain := n_plain + (not row.is_comment and reach(row) > 0), row):
            break
    filled = [_as_text(row) for row in top if reach(row)]
    if not filled:
        raise DataError("it is empty.")
    sample = Sample(filled, expected, separator)
    header, start = sample.find_header()
    if start == len(filled):
        raise DataError("it has no rows of data.")
    if not expected.to_predict and all(len(row.cells) == 1 for row in filled[start:]):
        raise DataError(ONE_COLUMN)
    model = header or filled[start]
    width = len(model.cells)
    check_size(0, width)
    names = list(map(tidy, header.cells)) if header else [f"x{n + 1}" for n in range(width)]
    if header and header.is_comment and separator != " " and not filled[0].is_comment:
        # The title above has no comment mark, so this # is part of the first name.
        names[0] = f"# {names[0]}"
    notes += _describe_top(header, [row for row in filled[:start] if row.number != model.number])

    first = header.number + 1 if header else model.number
    below = chain((row for row in top if row.number >= first), rows)
    body, grid = _data_rows(below, model, sample, notes), None
    while chunk := list(islice(body, chunk_rows(width))):
        grid = np.array([row.cells for row in chunk], dtype=object)
        yield RawTable(
            [RawColumn(name, at + 1, grid[:, at]) for at, name in enumerate(names)],
            np.array([row.number for row in chunk]),
            notes,
            separator=separator if width > 1 else "",
            has_names=header is not None,
        )
    if grid is None:
        raise DataError("it has no rows of data.")


def _without_padding(rows: Iterable[Row], keep_gaps: bool) -> Iterator[Row]:
    """The rows that hold something and, with `keep_gaps`, the empty ones between two such rows."""
    empty: list[tuple[range, int]] = []  # As runs, since a spreadsheet may pad with a million.
    has_begun = False
    for row in rows:
        if row.cells.count("") < len(row.cells):
            for numbers, length in empty:
                yield from (Row(number, [""] * length) for number in numbers)
            yield row
            empty, has_begun = [], True
        elif keep_gaps and has_begun and not row.is_comment:
            joins = empty and (empty[-1][0].stop, empty[-1][1]) == (row.number, len(row.cells))
            first = empty.pop()[0].start if joins else row.number
            empty.append((range(first, row.number + 1), len(row.cells)))


def _describe_top(header: Row | None, above: list[Row]) -> Iterator[str]:
    if above:
        yield f"Skipped {counted(len(above), 'row')} above the table, from {_quoted(above[0])}."
    if header is None:
        yield "Found no header, so the columns are named x1, x2 and so on."
    elif any(map(is_number, header.cells)):
        yield f"Took row {header.number} for the header, though it holds numbers."


def _data_rows(rows: Iterable[Row], model: Row, sample: Sample, notes: list[str]) -> Iterator[Row]:
    """The rows of data, each as wide as `model`. Footnotes are known only once the rows end."""
    width, least = len(model.cells), reach(model)
    held: list[Row] = []
    n_comments, first_comment, last_number = 0, 0, model.number
    for row in rows:
        n_filled = len(row.cells) - row.cells.count("")
        if row.is_comment:
            n_comments, first_comment = n_comments + 1, first_comment or row.number
        elif not n_filled and len(row.cells) < width > 1:
            continue  # A blank line. A row of gaps has its separators, unless there is one column.
        elif (
            len(held) < _MOST_FOOTNOTES
            and (len(row.cells) != width or n_filled < 2 or _LABEL.match(str(row.cells[0])))
            and _could_be_footnote(text := _as_text(row), model, row.number > last_number + 1)
            and not sample.evidence(text).recurs  # It shares a category with the table's rows.
        ):
            held.append(row)
        else:
            if held:
                yield from (_fitted(each, model, least) for each in held)
            yield row if len(row.cells) == width else _fitted(row, model, least)
            held, last_number = [], row.number

    footnotes = []
    for row in filter(reach, held):
        # One word right below the table may be a row whose other cells are gaps.
        cells = _as_text(row).cells
        adjoins = _fits(row, width, least) and row.number == last_number + 1
        is_in_text_column = not any(compress(cells, sample.numeric))
        is_only_row = last_number == model.number
        if adjoins and not _LABEL.match(cells[0]) and (is_in_text_column or is_only_row):
            yield _fitted(row, model, least)
            last_number = row.number
        else:
            footnotes.append(_as_text(row))
    if n_comments:
        notes.append(f"Skipped {counted(n_comments, 'comment')}, from row {first_comment}.")
    if footnotes:
        count = counted(len(footnotes), "row")
        notes.append(f"Skipped {count} below the table, from {_quoted(footnotes[0])}.")


def _could_be_footnote(row: Row, model: Row, is_set_apart: bool) -> bool:
    if not (filled := list(filter(None, row.cells))):
        return True
    if len(model.cells) == 1:
        return False
    is_labelled, is_prose = bool(_LABEL.match(row.cells[0])), all(map(is_word, filled))
    if _fits(row, len(model.cells), reach(model)):
        return is_prose and (len(filled) == 1 or is_labelled)
    return is_word(filled[0]) and (is_set_apart or is_labelled or is_prose)


def _fits(row: Row, width: int, least: int) -> bool:
    return len(row.cells) >= least and reach(row) <= width


def _fitted(row: Row, model: Row, least: int) -> Row:
    width = len(model.cells)
    if not _fits(row, width, least) and reach(row):
        raise DataError(
            f"row {row.number} has {counted(len(row.cells), 'cell')}, but row {model.number} "
            f"has {width}. Look for a missing cell, a separator inside a value, or a footnote. "
            "If the table starts further down, use --skip-rows."
        )
    return Row(row.number, (row.cells + [""] * width)[:width])


def _as_text(row: Row) -> Row:
    return row._replace(cells=list(map(cell_text, row.cells)))


def _quoted(row: Row) -> str:
    return shown(" ".join(filter(None, row.cells)))
