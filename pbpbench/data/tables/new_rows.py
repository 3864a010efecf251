"""Applying a schema to new rows."""

import pickle
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, Self

import numpy as np

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.cells import label_key, name_key
from pbpbench.data.tables.schema import MISSING, Field, Schema
from pbpbench.data.tables.spelling import Evidence, gather_proofs
from pbpbench.data.tables.table import Expected, Floats, RawColumn, RawTable
from pbpbench.data.tables.values import Readings, read_labels, read_values, refuse_faults
from pbpbench.data.wording import counted, listed, shown
from pbpbench.errors import DataError

_FAR = 0.25
"""A value is far outside the training range if it passes an end by this share of that range."""
_FARTHEST = 1e6
"""Values are held within this many ranges, so that one outlier cannot overflow a whole chunk."""
_BYTES_IN_MEMORY = 1 << 20


class OutputColumn(NamedTuple):
    """A column of the file of predictions."""

    column: RawColumn
    numbers: Floats | None = None
    """Its values, if they are the model's input or answer."""
    days: Floats | None = None
    separator: str = ""
    """The text file's separator, for a column that is only copied and may hold numbers."""


@dataclass(frozen=True)
class NewRows:
    """A chunk of a table to predict."""

    values: Floats
    """(rows, inputs), as the schema's values."""
    targets: dict[str, Floats]
    """Those that the table has, by name. A cell that cannot be read is NaN too."""
    remarks: list[str]
    """For each row, what makes its prediction less sure. It is empty for most."""
    own_columns: list[OutputColumn]

    @classmethod
    def joined(cls, chunks: Iterable[Self], rows: Any = slice(None)) -> Self:
        """The chunks as one, or some rows of that."""

        def join(parts: Any) -> Any:
            return None if parts[0] is None else np.concatenate(parts)[rows]

        values, targets, remarks, columns = zip(*(vars(c).values() for c in chunks), strict=True)
        own = []
        for parts in zip(*columns, strict=True):
            raw, numbers, days, separators = zip(*parts, strict=True)
            column = replace(raw[0], cells=join([each.cells for each in raw]))
            own.append(OutputColumn(column, join(numbers), join(days), separators[0]))
        actual = {name: join([each[name] for each in targets]) for name in targets[0]}
        return cls(join(values), actual, join(remarks).tolist(), own)


def expect(schema: Schema) -> Expected:
    widths = () if schema.has_names else tuple(_layouts(schema))
    names = tuple(field.name for field in schema.inputs)
    is_one_number = 1 in widths and schema.inputs[0].spelling == "," != schema.separator
    return Expected(names, True, widths, is_one_number, schema.is_transposed)


def apply_schema(
    schema: Schema,
    chunks: Iterable[RawTable],
    options: TableOptions,
    messages: list[str],
    scratch: Path | None = None,
) -> Iterator[NewRows]:
    """A table as the model's inputs, a chunk at a time. `messages` gains what reading found.

    The whole table settles each spelling before any row is given, so that chunks play no part.
    Meanwhile those of a long table wait in a temporary file, in the folder `scratch`.
    """
    chunks = (part for chunk in chunks for part in chunk.in_chunks())
    first = next(chunks)  # It settles which column is which.
    first = first.renamed(names := _names(first, schema))
    may_lack = set(map(name_key, schema.columns))  # Options may name columns of training.
    na = list(first.missing_marks(options.na, may_lack).values())
    chosen = set(first.choose_all(options.inputs or options.drop, may_lack))
    first.choose_all(options.categorical, may_lack)  # Only checked: the schema has the kinds.
    inputs, targets = _find_columns(first, schema)
    fields = {at: replace(field, na=field.na + na[at]) for at, field in (inputs | targets).items()}

    evidence = {at: Evidence(field) for at, field in fields.items() if field.kind != "category"}
    blank = {at for at, name in enumerate(names) if not name}

    def surveyed(table: RawTable) -> tuple[RawTable, dict[int, Readings]]:
        def read(at: int) -> Readings:
            return read_values(table.columns[at], fields[at].kind, fields[at].na)

        table = table.renamed(names)
        blank.difference_update([at for at in blank if not table.columns[at].is_empty])
        readings = {}
        with ThreadPoolExecutor() as threads:  # Arrow parses outside the interpreter.
            for at, own in zip(evidence, threads.map(read, evidence), strict=True):
                evidence[at].add(table, table.columns[at], own)
                readings[at] = own
        return table, readings

    unread: dict[str, tuple[int, str]] = {}
    with _spooled(map(surveyed, chain([first], chunks)), scratch) as waiting:
        proofs = gather_proofs(own for at, own in evidence.items() if at in inputs)
        for at, own in evidence.items():
            try:
                spelling = own.for_prediction(proofs, first, options, schema.separator)
                fields[at] = replace(own.field, spelling=spelling)
            except DataError as error:
                if at in inputs:
                    raise
                messages.append(f"{shown(fields.pop(at).name)} is not scored: {error}")
        messages += first.notes

        copied = [at for at, c in enumerate(first.columns) if (c in chosen) == bool(options.inputs)]
        copied = [at for at in copied if at not in blank]
        for table, readings in waiting:
            yield _new_rows(table, fields, inputs, readings, copied, unread)
    messages += [
        f"Warning: the scores of {shown(name)} leave out {counted(count, 'row')} whose value is "
        f"no number or known class. The first is {first_one}."
        for name, (count, first_one) in unread.items()
    ]


@contextmanager
def _spooled(items: Iterable[Any], folder: Path | None) -> Iterator[Iterator[Any]]:
    """Make all the items on entering, and keep them in a file until each is taken."""
    count = 0
    with SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder) if folder else None) as file:
        for item in items:
            pickle.dump(item, file)
            count += 1
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))


def _layouts(schema: Schema) -> dict[int, list[str]]:
    """The columns that a table without a header can have, by their number."""
    targets = {field.name for field in schema.targets}
    inputs = [field.name for field in schema.inputs]
    without_targets = [name for name in schema.columns if name not in targets]
    return {len(names): names for names in (inputs, without_targets, list(schema.columns))}


def _names(table: RawTable, schema: Schema) -> list[str]:
    """Where neither table names its columns, their number shows whether the targets are there."""
    # Several MATLAB variables are told apart by their names.
    if table.has_names or schema.has_names or len({c.matrix for c in table.columns}) > 1:
        return [column.name for column in table.columns]
    layouts = _layouts(schema)
    filled = [at for at, column in enumerate(table.columns) if not column.is_empty] or [0]
    for columns in table.columns, table.columns[filled[0] : filled[-1] + 1]:
        if names := layouts.get(len(columns)):
            table.notes.append(f"Took the columns, in order, for {listed(map(shown, names), 40)}.")
            by_column = dict(zip(columns, names, strict=True))
            return [by_column.get(column, "") for column in table.columns]
    raise DataError(
        f"it has {counted(len(table.columns), 'column')} and no header. Give the model's "
        f"{counted(len(schema.inputs), 'input')}, or all {len(schema.columns)} columns of the "
        "training table, in their order."
    )


def _find_columns(table: RawTable, schema: Schema) -> tuple[dict[int, Field], dict[int, Field]]:
    """The inputs, and those targets that the table has, by their columns' indices."""
    known = set(schema.columns)

    def matches(field: Field) -> list[RawColumn]:
        # Where the training table had both t and T, neither stands in for the other.
        return [c for c in table.named(field.name) if c.name == field.name or c.name not in known]

    for field in schema.inputs:
        if len(columns := matches(field)) > 1:
            raise DataError(
                f"the input {shown(field.name)} could be {' or '.join(map(str, columns))}. "
                "Rename one of them."
            )
    if missing := [shown(field.name) for field in schema.inputs if not matches(field)]:
        has = f"Its columns are {table.listing()}" if table.has_names else "It has no header"
        is_ascii = "".join(missing).isascii() or table.listing().isascii()
        raise DataError(
            f"it lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing, most=40)}. {has}"
            f"{'' if is_ascii else '; if they are garbled, use --encoding'}."
        )
    inputs = {matches(field)[0].position - 1: field for field in schema.inputs}
    return inputs, {matches(f)[0].position - 1: f for f in schema.targets if len(matches(f)) == 1}


def _new_rows(
    table: RawTable,
    fields: dict[int, Field],
    inputs: Container[int],
    readings: dict[int, Readings],
    copied: list[int],
    unread: dict[str, tuple[int, str]],
) -> NewRows:
    remarks = [""] * len(table.row_numbers)
    own = [OutputColumn(column, separator=table.separator) for column in table.columns]
    values, targets = [], {}
    for at, field in fields.items():
        column = table.columns[at]
        read = readings[at][field.usual_spelling] if at in readings else _codes(column, field)
        if at not in inputs:
            targets[field.name] = _scorable(table, at, field, read, unread)
            continue
        if field.kind == "category":
            own[at] = OutputColumn(column)
            values.append(np.where(np.isinf(read), np.nan, read))
        else:
            refuse_faults(table, column, field, np.isinf(read))
            is_date = field.kind == "date"
            own[at] = OutputColumn(column, days=read) if is_date else OutputColumn(column, read)
            reach = _FARTHEST * (field.high - field.low or max(1.0, abs(field.high)))
            values.append(np.clip(read, field.low - reach, field.high + reach))
        for row, remark in _remarks(column, field, read):
            remarks[row] += f"{'; ' if remarks[row] else ''}{field.name}: {remark}"
    return NewRows(np.column_stack(values), targets, remarks, [own[at] for at in copied])


def _scorable(
    table: RawTable, at: int, field: Field, values: Floats, unread: dict[str, tuple[int, str]]
) -> Floats:
    """A target's bad cell is only counted in `unread`, since only the scores need it."""
    if len(rows := np.flatnonzero(np.isinf(values))):
        first = f"{shown(table.columns[at].texts(rows)[0])}, in row {table.row_numbers[rows[0]]}"
        count, first = unread.get(field.name, (0, first))
        unread[field.name], values[rows] = (count + len(rows), first), np.nan
    return values


def _codes(column: RawColumn, field: Field) -> Floats:
    """The positions of the cells' categories, with infinity for a new one."""
    labels = read_labels(column, field.na, set(field.categories))
    positions = {category: at for at, category in enumerate(field.categories)}
    alike = defaultdict(list)
    for category, at in positions.items():
        alike[label_key(category)].append(at)
    if set(alike) - {MISSING} == {"false", "true"}:  # MATLAB writes them as 0 and 1.
        alike.update({label_key("0"): alike["false"], label_key("1"): alike["true"]})
    for label in set(labels) - set(positions):
        if len(matches := alike.get(label_key(label), [])) == 1:
            positions[label] = matches[0]
    return np.array([positions.get(label, np.inf if label else np.nan) for label in labels], float)


def _remarks(column: RawColumn, field: Field, values: Floats) -> Iterator[tuple[int, str]]:
    """The rows whose value makes the prediction less sure, each with the reason."""
    for row in np.flatnonzero(np.isnan(values) | field.is_missing(values)).tolist():
        yield row, "missing" if np.isnan(values[row]) else "missing, a category of its own"
    if field.kind == "category":
        for row in np.flatnonzero(np.isinf(values)).tolist():
            yield row, f"new category {shown(column.texts([row])[0])}"
        return
    margin = _FAR * (field.high - field.low) + 1e-9 * abs(field.high)
    is_date = field.kind == "date"
    is_far = (values < field.low - margin) | (values > field.high + margin)
    is_beyond = values > field.high if is_date else (values < 0) & (field.low >= 0)
    for row in np.flatnonzero(is_far | is_beyond).tolist():
        if is_far[row]:
            yield (
                row,
                f"{field.show(values[row])} is far outside the training range, {field.extent}",
            )
        elif is_date:
            yield row, f"after the last training date, {field.show(field.high)}"
        else:
            yield row, f"{field.show(values[row])} is negative, as no training row is"
