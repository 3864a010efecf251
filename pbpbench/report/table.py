"""A table of results: numbers for programs, and how to show them to people."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype


@dataclass(frozen=True)
class Column:
    """Shows the column `key`, followed by ± `<key>_se` where the data has that."""

    key: str
    heading: str
    decimals: int | None = None
    """None gives three significant digits, or four if the error would show as zero."""
    group: str = ""
    """A heading above this column and its neighbours of the same group."""
    compact: bool = False
    """No spaces around the ±, for a table of many columns."""
    is_number: bool = False
    """Aligned as numbers are, even where its cells are text."""
    is_quoted: bool = False
    """It holds other people's figures, which are set apart."""

    def show(self, row: Mapping[Any, Any]) -> str:
        value = row[self.key]
        if pd.isna(value):
            return ""
        if isinstance(value, str):
            return value
        text = show_number(value, self.decimals, row.get(f"{self.key}_se"))
        return text.replace(" ", "") if self.compact else text


class Cell(NamedTuple):
    text: str
    bold: bool = False
    verdict: str = ""
    """A key of MARKS, for a cell that is judged against a paper's."""
    mark: str = ""
    """The sign of a verdict, or of a note."""
    is_quoted: bool = False

    @property
    def marked(self) -> str:
        return f"{self.text} {self.mark}" if self.mark else self.text


MARKS = {"reproduced": "✓", "better": "△", "worse": "▽", "cannot tell": "?"}


@dataclass(frozen=True)
class Table:
    """Beside a shown column `<key>`, the rows may have `<key>_se`, `<key>_bold` (true or false),
    `<key>_verdict` (a key of MARKS) and `<key>_mark` (the sign of a note)."""

    name: str
    """The stem of its files."""
    title: str
    caption: str
    data: pd.DataFrame
    """Written in full to the CSV file."""
    columns: Sequence[Column]
    """What the other formats show. A column that is absent or empty is left out."""
    view: pd.DataFrame | None = None
    """The rows that those formats show, where people need another layout than programs do."""
    appendix: bool = False
    """Too long to read through: it is not printed, and the page folds it away."""
    is_main: bool = False
    """If one of a protocol's tables is, `run` prints no other."""
    quoted_rows: Collection[int] = ()
    """The positions of the shown rows that hold other people's figures, which are set apart."""
    notes: Sequence[str] = ()
    """A list that goes below the table, such as its sources."""
    citations: Mapping[str, str] = field(default_factory=dict)
    """For each of those notes that cites a source, its key in the next."""
    bibliography: str = ""
    """BibTeX, which all tables share."""

    @property
    def shown(self) -> pd.DataFrame:
        return self.data if self.view is None else self.view

    @cached_property
    def shown_columns(self) -> list[Column]:
        """Each with `is_number` set, if it holds numbers."""
        return [
            replace(each, is_number=True)
            if each.decimals is not None or is_numeric_dtype(self.shown[each.key])
            else each
            for each in self.columns
            if each.key in self.shown and self.shown[each.key].notna().any()
        ]

    def groups(self) -> list[tuple[str, int]]:
        """Each upper heading with the number of columns under it; none if no column has one."""
        names = [column.group for column in self.shown_columns]
        return [(name, len(list(run))) for name, run in groupby(names)] if any(names) else []

    def cells(self) -> list[list[Cell]]:
        columns = self.shown_columns
        return [
            [
                _cell(column, row, column.is_quoted or place in self.quoted_rows)
                for column in columns
            ]
            for place, row in enumerate(self.shown.to_dict("records"))
        ]

    def block_starts(self) -> set[int]:
        """The rows at which the first column changes, if it holds some value for several rows."""
        labels = self.shown[self.shown_columns[0].key].ffill().tolist()
        starts = {row for row in range(1, len(labels)) if labels[row] != labels[row - 1]}
        return starts if len(starts) < len(labels) - 1 else set()


def _cell(column: Column, row: Mapping[Any, Any], is_quoted: bool) -> Cell:
    text, verdict = column.show(row), row.get(f"{column.key}_verdict")
    is_bold = bool(text) and row.get(f"{column.key}_bold") is True
    if verdict in MARKS:
        return Cell(text, is_bold, verdict, MARKS[verdict], is_quoted)
    mark = row.get(f"{column.key}_mark")
    return Cell(text, is_bold, "", mark if isinstance(mark, str) else "", is_quoted)


def show_number(value: float, decimals: int | None = None, error: float | None = None) -> str:
    """`value`, or `value ± error` with both to the same decimal place."""
    numbers = [value] if error is None or pd.isna(error) else [value, error]
    size = abs(value)
    if not size < 1e6 or (decimals is None and 0 < size < 1e-6):
        form = ".2e"
    elif decimals is None:
        places = max(0, 2 - math.floor(math.log10(size or 1)))
        hides_error = 0 < numbers[-1] < 0.5 * 10.0**-places
        form = f".{places + hides_error}f"
    else:
        form = f".{decimals}f"
    return " ± ".join(format(number, f"z{form}") for number in numbers)


def summary_rows(summary: pd.DataFrame, *scores: str, plain: Sequence[str] = ()) -> pd.DataFrame:
    """What a table starts from: `scores` with their standard errors, and `plain` without."""
    keys = [key for score in scores for key in (score, f"{score}_se")]
    rows = summary[summary["runs"] > 0].reset_index(drop=True)
    return rows.reindex(columns=["dataset", "method", "runs", "planned", "quick", *keys, *plain])


DATASET = Column("dataset", "Data set")
METHOD = Column("method", "Method")
RUNS = Column("runs", "Runs", 0)
RMSE = Column("rmse", "RMSE")
LOG_LIKELIHOOD = Column("log_likelihood", "Log-likelihood", 3)


def p_value_column(key: str, heading: str = "p", group: str = "") -> Column:
    return _PValue(key, heading, 3, group)


class _PValue(Column):
    def show(self, row: Mapping[Any, Any]) -> str:
        return "< 0.001" if row[self.key] < 0.001 else super().show(row)
