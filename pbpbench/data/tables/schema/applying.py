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
from pbpbench.data.tables.table import Chunks, Column, Expected, Floats, Table
from pbpbench.data.wording import counted, listed, shown
from pbpbench.errors import DataError

_FAR = 0.25
"""A value is far outside the training range if it passes an end by this share of that range."""
_FARTHEST = 1e6
"""Values are held within this many ranges, so that one wild row cannot overflow a whole chunk."""


class OutputColumn(NamedTuple):
    """A column of the file of predictions."""

    column: Column
    numbers: Floats | None = None
    """Its values, if they are the model's input or answer."""
    days: Floats | None = None
    separator: str = ""
    """That of its text file, if nobody knows what the column holds."""


@dataclass(frozen=True)
class NewRows:
    """A chunk of a table to predict."""

    X: Floats
    """Encoded and filled, as the model takes it."""
    remarks: list[str]
    """For each row, what makes its prediction less sure. It is empty for most."""
    own_columns: list[OutputColumn]


def expect(schema: Schema) -> Expected:
    widths = () if schema.has_names else tuple(_layouts(schema))
    names = tuple(field.name for field in schema.inputs)
    is_one_number = 1 in widths and schema.inputs[0].spelling == "," != schema.separator
    return Expected(names, True, widths, is_one_number, schema.is_transposed)


def apply_schema(
    schema: Schema, chunks: Chunks, options: TableOptions, messages: list[str]
) -> Iterator[NewRows]:
    """A table as the model's inputs, a chunk at a time. `messages` gains what reading found."""
    survey = chunks()
    first = next(survey)  # It settles which column is which.
    names = _names(first, schema)
    first = first.renamed(names)
    may_lack = set(map(name_key, schema.columns))  # So the options given to `fit` serve again.
    na = list(first.gap_marks(options.na, may_lack).values())
    chosen = set(first.choose_all(options.inputs or options.drop, may_lack))
    first.choose_all(options.categorical, may_lack)  # The model knows its categories already.
    found = zip(_find_inputs(first, schema), schema.inputs, strict=True)
    fields = {at: replace(field, na=field.na + na[at]) for at, field in found}

    # The whole file settles each spelling before any row is read, so that chunks play no part.
    evidence = {at: Evidence(f.kind, f.spelling) for at, f in fields.items() if f.kind in SPELLINGS}
    blank = {at for at, name in enumerate(names) if not name}
    for table in chain([first], (chunk.renamed(names) for chunk in survey)):
        blank = {at for at in blank if table.columns[at].is_empty}
        for at, own in evidence.items():
            cells = readings.without_marks(table.columns[at], fields[at].na)
            own.add(table, cells, readings.read_values(cells, own.kind))
    proofs = gather_proofs(evidence.values())
    for at, own in evidence.items():
        spelling = settle_for_prediction(own, proofs, first, options, schema.separator)
        fields[at] = replace(fields[at], spelling=spelling)
    messages += [*first.notes, *(f"Warning: {warning}" for warning in first.warnings)]

    kept = [at for at, c in enumerate(first.columns) if (c in chosen) == bool(options.inputs)]
    kept = [at for at in kept if at not in blank]
    for chunk in chunks():
        for table in chunk.renamed(names).in_chunks():
            yield _new_rows(table, schema, fields, kept)


def _new_rows(table: Table, schema: Schema, fields: dict[int, Field], kept: list[int]) -> NewRows:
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
            read = _read(table, column, field)
            is_date = field.kind == "date"
            own[at] = OutputColumn(column, days=read) if is_date else OutputColumn(column, read)
            values.append(_check_range(field, read, remarks))
    return NewRows(
        X=schema.fill(schema.encode(np.column_stack(values))),
        remarks=["; ".join(remarks.get(row, ())) for row in range(len(table.row_numbers))],
        own_columns=[own[at] for at in kept],
    )


def _read(table: Table, column: Column, field: Field) -> Floats:
    spelling = field.spelling or SPELLINGS[field.kind][0]
    column = readings.without_marks(column, field.na)
    values = readings.read_values(column, field.kind, [spelling])[spelling]
    faults = readings.find_faults(column, values)
    readings.refuse_faults(table, column, field.kind, faults, spelling)
    return readings.without_codes(values, field.kind, spelling, field.na)


def _layouts(schema: Schema) -> dict[int, list[str]]:
    """The columns that a table without a header can have, by their number."""
    targets = {field.name for field in schema.targets}
    inputs = [field.name for field in schema.inputs]
    without_targets = [name for name in schema.columns if name not in targets]
    return {len(names): names for names in (inputs, without_targets, list(schema.columns))}


def _names(table: Table, schema: Schema) -> list[str]:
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


def _find_inputs(table: Table, schema: Schema) -> list[int]:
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


def _match_categories(field: Field, column: Column, remarks: dict[int, list[str]]) -> Floats:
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
            handling = "a category of its own" if GAP in positions else "filled with the average"
            remarks[row].append(f"{field.name}: missing, {handling}")
        elif label not in positions:
            remarks[row].append(f"{field.name}: new category {shown(label)}")
    return values


def _check_range(field: Field, values: Floats, remarks: dict[int, list[str]]) -> Floats:
    for row in np.flatnonzero(np.isnan(values)).tolist():
        remarks[row].append(f"{field.name}: missing, filled with {field.show(field.fill[0])}")
    span = field.high - field.low
    margin = _FAR * span + 1e-9 * abs(field.high)
    is_far = (values < field.low - margin) | (values > field.high + margin)
    for row in np.flatnonzero(is_far).tolist():
        remarks[row].append(
            f"{field.name}: {field.show(values[row])} is far outside the training range, "
            f"{field.extent}"
        )
    reach = _FARTHEST * (span or max(1.0, abs(field.high)))
    return np.clip(values, field.low - reach, field.high + reach)
