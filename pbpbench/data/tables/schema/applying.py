"""Applying a schema to new rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.cells import label_key, name_key
from pbpbench.data.tables.parsing import readings
from pbpbench.data.tables.parsing.readings import GAP, SPELLINGS
from pbpbench.data.tables.parsing.spelling import Evidence, gather_proofs, settle_for_prediction
from pbpbench.data.tables.schema.fields import Field, Schema
from pbpbench.data.tables.table import Chunks, Expected, Floats, Mask, RawColumn, RawTable
from pbpbench.data.wording import counted, listed, shown
from pbpbench.errors import DataError

_FAR = 0.25
"""A value is far outside the training range if it passes an end by this share of that range."""
_FARTHEST = 1e6
"""Values are held within this many ranges, so that one wild row cannot overflow a whole chunk."""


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
    targets: Floats
    """(rows, targets), with NaN where the table has none."""
    remarks: list[str]
    """For each row, what makes its prediction less sure. It is empty for most."""
    own_columns: list[OutputColumn]


def expect(schema: Schema) -> Expected:
    widths = () if schema.has_names else tuple(_layouts(schema))
    names = tuple(field.name for field in schema.inputs)
    is_one_number = 1 in widths and schema.inputs[0].spelling == "," != schema.separator
    return Expected(names, True, widths, is_one_number, schema.is_transposed)


def apply_schema(
    schema: Schema,
    chunks: Chunks,
    options: TableOptions,
    messages: list[str],
    reads_targets: bool = True,
) -> Iterator[NewRows]:
    """A table as the model's inputs, a chunk at a time. `messages` gains what reading found."""
    survey = chunks()
    first = next(survey)  # It settles which column is which.
    names = _names(first, schema)
    first = first.renamed(names)
    may_lack = set(map(name_key, schema.columns))  # Options may name columns of training.
    na = list(first.gap_marks(options.na, may_lack).values())
    chosen = set(first.choose_all(options.inputs or options.drop, may_lack))
    first.choose_all(options.categorical, may_lack)  # Only checked: the schema has the kinds.
    found = zip(_find_inputs(first, schema), schema.inputs, strict=True)
    fields = {at: replace(field, na=field.na + na[at]) for at, field in found}

    targets = _find_targets(first, schema, na) if reads_targets else {}

    # The whole file settles each spelling before any row is read, so that chunks play no part.
    evidence = {
        at: Evidence(f.kind, f.spelling)
        for at, f in (fields | targets).items()
        if f.kind in SPELLINGS
    }
    blank = {at for at, name in enumerate(names) if not name}
    for table in chain([first], (chunk.renamed(names) for chunk in survey)):
        blank = {at for at in blank if table.columns[at].is_empty}
        for at, own in evidence.items():
            cells = readings.without_marks(table.columns[at], (fields | targets)[at].na)
            own.add(table, cells, readings.read_values(cells, own.kind))
    proofs = gather_proofs(own for at, own in evidence.items() if at in fields)
    for at, own in evidence.items():
        settled = fields if at in fields else targets
        try:
            spelling = settle_for_prediction(own, proofs, first, options, schema.separator)
            settled[at] = replace(settled[at], spelling=spelling)
        except DataError as error:
            if at in fields:
                raise
            messages.append(f"{shown(targets.pop(at).name)} is not scored: {error}")
    messages += [*first.notes, *(f"Warning: {warning}" for warning in first.warnings)]

    kept = [at for at, c in enumerate(first.columns) if (c in chosen) == bool(options.inputs)]
    kept = [at for at in kept if at not in blank]
    unread: dict[str, tuple[int, str]] = {}
    for chunk in chunks():
        for table in chunk.renamed(names).in_chunks():
            yield _new_rows(table, fields, kept, _actual(table, schema, targets, unread))
    messages += [
        f"Warning: the scores of {shown(name)} leave out {counted(count, 'row')} whose value is "
        f"no number or known class. The first is {first_one}."
        for name, (count, first_one) in unread.items()
    ]


def _find_targets(table: RawTable, schema: Schema, na: list[tuple[str, ...]]) -> dict[int, Field]:
    """Those that the table has, by their columns' indices."""
    inputs, found = {field.name for field in schema.inputs}, {}
    for field in schema.targets:
        if len(columns := [c for c in table.named(field.name) if c.name not in inputs]) == 1:
            at = columns[0].position - 1
            found[at] = replace(field, na=field.na + na[at])
    return found


def _actual(
    table: RawTable, schema: Schema, targets: dict[int, Field], unread: dict[str, tuple[int, str]]
) -> Floats:
    """The targets' values. A bad cell is counted in `unread`, since only the scores need it."""
    actual = np.full((len(table.row_numbers), len(schema.targets)), np.nan)
    for at, field in targets.items():
        own = actual[:, [each.name for each in schema.targets].index(field.name)]
        column = table.columns[at]
        if field.kind == "category":
            own[:] = _match_categories(field, column, defaultdict(list))
            is_unread = np.isnan(own) & np.not_equal(readings.read_labels(column, field.na), GAP)
        else:
            own[:], is_unread = _read(column, field)
        if is_unread.any():
            row = int(is_unread.argmax())
            first = f"{shown(column.texts()[row])}, in row {table.row_numbers[row]}"
            count, first = unread.get(field.name, (0, first))
            unread[field.name] = count + int(is_unread.sum()), first
    return np.where(np.isfinite(actual), actual, np.nan)


def _new_rows(
    table: RawTable, fields: dict[int, Field], kept: list[int], targets: Floats
) -> NewRows:
    """`fields` are the inputs by their columns' indices, each with its spelling in this file."""
    remarks: dict[int, list[str]] = defaultdict(list)
    own = [OutputColumn(column, separator=table.separator) for column in table.columns]
    values = []
    for at, field in fields.items():
        column = table.columns[at]
        if field.kind == "category":
            own[at] = OutputColumn(column)
            values.append(_match_categories(field, column, remarks))
        else:
            read, faults = _read(column, field)
            readings.refuse_faults(table, column, field.kind, faults, _spelling(field))
            is_date = field.kind == "date"
            own[at] = OutputColumn(column, days=read) if is_date else OutputColumn(column, read)
            values.append(_check_range(field, read, remarks))
    return NewRows(
        values=np.column_stack(values),
        targets=targets,
        remarks=["; ".join(remarks.get(row, ())) for row in range(len(table.row_numbers))],
        own_columns=[own[at] for at in kept],
    )


def _read(column: RawColumn, field: Field) -> tuple[Floats, Mask]:
    """The values, and which cells are neither one nor a gap."""
    column, spelling = readings.without_marks(column, field.na), _spelling(field)
    values = readings.read_values(column, field.kind, [spelling])[spelling]
    faults = readings.find_faults(column, values)
    return readings.without_codes(values, field.kind, spelling, field.na), faults


def _spelling(field: Field) -> str:
    return field.spelling or SPELLINGS[field.kind][0]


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


def _find_inputs(table: RawTable, schema: Schema) -> list[int]:
    """The index of each input's column."""
    found, missing = [], []
    known = set(schema.columns)
    for field in schema.inputs:
        # Where the training table had both t and T, neither stands in for the other.
        matches = [
            c for c in table.named(field.name) if c.name == field.name or c.name not in known
        ]
        if len(matches) > 1:
            raise DataError(
                f"the input {shown(field.name)} could be {' or '.join(map(str, matches))}. "
                "Rename one of them."
            )
        found += [column.position - 1 for column in matches]
        missing += [] if matches else [shown(field.name)]
    if missing:
        has = f"Its columns are {table.listing()}" if table.has_names else "It has no header"
        is_ascii = "".join(missing).isascii() or table.listing().isascii()
        raise DataError(
            f"it lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listed(missing, most=40)}. {has}"
            f"{'' if is_ascii else '; if they are garbled, use --encoding'}."
        )
    return found


def _match_categories(field: Field, column: RawColumn, remarks: dict[int, list[str]]) -> Floats:
    labels = readings.read_labels(column, field.na, field.categories)
    positions = {category: at for at, category in enumerate(field.categories)}
    alike = defaultdict(list)
    for category, at in positions.items():
        alike[label_key(category)].append(at)
    if set(alike) - {GAP} == {"false", "true"}:  # MATLAB writes them as 0 and 1.
        alike.update({label_key("0"): alike["false"], label_key("1"): alike["true"]})
    for label in set(labels) - set(positions):
        if len(matches := alike.get(label_key(label), [])) == 1:
            positions[label] = matches[0]
    values = np.array([positions.get(label, np.nan) for label in labels], dtype=float)
    for row, label in enumerate(labels):
        if label == GAP:
            known = ", a category of its own" if GAP in positions else ""
            remarks[row].append(f"{field.name}: missing{known}")
        elif label not in positions:
            remarks[row].append(f"{field.name}: new category {shown(label)}")
    return values


def _check_range(field: Field, values: Floats, remarks: dict[int, list[str]]) -> Floats:
    for row in np.flatnonzero(np.isnan(values)).tolist():
        remarks[row].append(f"{field.name}: missing")
    span = field.high - field.low
    margin = _FAR * span + 1e-9 * abs(field.high)
    is_far = (values < field.low - margin) | (values > field.high + margin)
    for row in np.flatnonzero(is_far).tolist():
        remarks[row].append(
            f"{field.name}: {field.show(values[row])} is far outside the training range, "
            f"{field.extent}"
        )
    if field.kind == "date":
        for row in np.flatnonzero(~is_far & (values > field.high)).tolist():
            remarks[row].append(
                f"{field.name}: after the last training date, {field.show(field.high)}"
            )
    elif field.low >= 0:
        for row in np.flatnonzero(~is_far & (values < 0)).tolist():
            remarks[row].append(
                f"{field.name}: {field.show(values[row])} is negative, as no training row is"
            )
    reach = _FARTHEST * (span or max(1.0, abs(field.high)))
    return np.clip(values, field.low - reach, field.high + reach)
