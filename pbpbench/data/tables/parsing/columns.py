"""Telling whether a training column holds numbers, dates or categories, and reading it so."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbpbench.data.splits import MIN_ROWS
from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.cells import cell_text, is_missing, is_number
from pbpbench.data.tables.limits import MAX_CATEGORIES
from pbpbench.data.tables.parsing.dates import looks_like_date
from pbpbench.data.tables.parsing.readings import (
    GAP,
    SPELLINGS,
    Kind,
    Readings,
    find_faults,
    read_labels,
    read_values,
    without_codes,
    without_marks,
)
from pbpbench.data.tables.parsing.spelling import Evidence, gather_proofs, settle_for_training
from pbpbench.data.tables.table import Mask, RawColumn, RawTable
from pbpbench.data.wording import shown
from pbpbench.errors import DataError

_FIRST_CELLS, _SAMPLE_CELLS = 20, 200

_CURRENCY = r"(?: [A-Z]{0,2}[$€£¥₹₩₽₺] | EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN )"
_AMOUNT = re.compile(
    rf"""[-+−]? (?: {_CURRENCY} \s? [-+]? \d[\d.,'\s]*     # $1,200
                  | [^\W\d]{{1,3}} \.? \s \d+[.,]\d\d      # Fr. 100.50
                  | \d[\d.,\s]* [%$€£¥]                    # 12 %
                  | \d+[.,]\d+ \s? [^\d\s.,:/-]\S*         # 1.5kg
                  | \d+ \s [^\W\d]{{1,3}} )                # 12 kg""",
    re.VERBOSE,
)
_NUMBER_AND_UNIT = re.compile(r"[-+−]?\d[\d.,]*+\s?(?!(?:st|nd|rd|th)$)((?:[^\W\d]|°)\S{0,11})")
_FEW_LEVELS = 8
"""Up to this many amounts that recur, such as 8GB and 16GB, serve well enough as categories."""


@dataclass(frozen=True)
class Parsed:
    kind: Kind
    values: NDArray[Any]
    """Numbers or days with NaN for gaps, or else labels."""
    faults: Mask
    """The cells that could not be read. They matter only in the rows that are kept."""
    spelling: str | None = None

    @property
    def is_filled(self) -> Mask:
        has_value = self.values != GAP if self.kind == "category" else ~np.isnan(self.values)
        return has_value | self.faults


def parse_columns(
    table: RawTable,
    na: Mapping[RawColumn, Sequence[str]],
    targets: Collection[RawColumn],
    given: Mapping[RawColumn, Kind],
    options: TableOptions,
) -> dict[RawColumn, Parsed]:
    """Read the columns in `na`, each with its marks for a gap. Some kinds are `given`."""
    parsed, pending = {}, {}
    for column, marks in na.items():
        cells = without_marks(column, marks)
        kind, readings = _find_kind(cells, table, given.get(column), is_target=column in targets)
        if kind == "category":
            declared = set(cells.texts()) if column.is_declared else ()
            labels = np.array(read_labels(cells, marks, declared), dtype=object)
            parsed[column] = Parsed(kind, labels, np.zeros(len(labels), bool))
        else:
            pending[column] = cells, readings, Evidence(kind).add(table, cells, readings)
    proofs = gather_proofs(evidence for _, _, evidence in pending.values())
    for column, (cells, readings, evidence) in pending.items():
        kind = evidence.kind
        settled = settle_for_training(evidence, proofs, table, options)
        values = readings[spelling := settled or SPELLINGS[kind][0]]
        faults = find_faults(cells, values)
        values = without_codes(values, kind, spelling, na[column])
        parsed[column] = Parsed(kind, values, faults, evidence.to_save(settled))
    return {column: parsed[column] for column in na}


def _find_kind(
    column: RawColumn, table: RawTable, given: Kind | None, *, is_target: bool
) -> tuple[Kind, Readings]:
    """A word among numbers is a fault, and never turns the column into categories."""
    if given == "category" or (not given and column.cells.dtype == bool):
        return "category", {}
    if holds_dates(column):
        return ("category", {}) if is_target else ("date", read_values(column, "date"))
    readings = read_values(column, "number")
    values = np.fmax(*readings.values())
    rows = np.flatnonzero(np.isnan(values))
    texts = column.texts(rows)
    if not (words := Counter(text for text in texts if not is_missing(text))):
        is_empty = len(rows) == len(values)
        return "category" if is_empty and is_target and not given else "number", readings

    word, numbers = next(iter(words)), column.texts(~np.isnan(values))
    instead = other_ways(column, is_target)
    if holds_amounts(words) and words.total() > len(numbers):
        raise DataError(
            f"{table.place(column, rows[texts.index(word)])}: {shown(word)} is not a number. "
            f"Write amounts as plain numbers in one unit.{instead}"
        )
    is_numeric = words.total() <= len(numbers) or len(words) <= len(set(numbers))
    if is_numeric and (is_target or not _holds_codes(words, numbers)):
        return "number", readings
    if _share_a_unit(list(words)) and not is_target:
        table.warnings.append(
            f"Amounts such as {shown(word)} in {column} count as categories, in no order. "
            f"Write them as plain numbers, or use --drop {shown(column.name)}."
        )
    return "category", {}


def other_ways(column: RawColumn, is_target: bool) -> str:
    """What else to do with a column that cannot be read, as a sentence."""
    name = shown(column.name)
    if is_target:
        return f" If these are classes, use --categorical {name}; or choose another --target."
    return (
        f" If these are categories, use --categorical {name}; or leave it out with --drop {name}."
    )


def holds_amounts(words: Counter[str]) -> bool:
    """Whether most of a column's words are numbers with a unit or a currency."""
    if 2 * sum(bool(_AMOUNT.fullmatch(word)) for word in words) > len(words):
        return True
    is_varied = len(words) > _FEW_LEVELS or 2 * len(words) > words.total()
    return is_varied and _share_a_unit(list(words))


def holds_names(labels: Sequence[str]) -> bool:
    """Whether the texts are too many to be categories, as names and ids are."""
    distinct = set(labels) - {GAP}
    n_filled = len(labels) - labels.count(GAP)
    return len(distinct) > MAX_CATEGORIES or len(distinct) >= max(MIN_ROWS, 0.9 * n_filled)


def holds_dates(column: RawColumn) -> bool:
    if column.cells.dtype != object:
        return column.cells.dtype.kind == "M"
    filled = column.cells[column.cells != ""]
    spread = filled[:: len(filled) // _SAMPLE_CELLS + 1]
    first = islice((c for c in dict.fromkeys(spread) if not is_missing(cell_text(c))), _FIRST_CELLS)
    if not any(map(_is_like_date, first)):
        return False
    cells = list(dict.fromkeys(filled))
    cells = [c for c in cells[:: len(cells) // _SAMPLE_CELLS + 1] if not is_missing(cell_text(c))]
    if 2 * len(like := list(filter(_is_like_date, cells))) <= len(cells):
        return False
    texts = list(map(cell_text, like))
    if all(map(is_number, texts)) and not any(re.match(r"0\d", text) for text in texts):
        return False  # 10.2024 may be a number, unless a month like 01.2024 stands beside it.
    # A few impossible dates are typos. If there are many, these are codes, such as 2019-20.
    readings = read_values(RawColumn("", 0, np.array(like, dtype=object)), "date")
    return max(np.isfinite(days).mean() for days in readings.values()) > 0.8


def _is_like_date(cell: Any) -> bool:
    return looks_like_date(cell) if isinstance(cell, str) else isinstance(cell, date)


def _holds_codes(words: Counter[str], numbers: list[str]) -> bool:
    """Whether the column is one of ids, of which some are digits alone and some have letters."""
    with_letters = sum(bool(re.search(r"[A-Z].*\d|\d.*[A-Z]", word)) for word in words)
    return (
        with_letters >= max(3, len(words) / 2)
        and all(map(str.isdecimal, numbers))
        and holds_names([*words.elements(), *numbers])
    )


def _share_a_unit(words: list[str]) -> bool:
    units = Counter(match[1] for match in map(_NUMBER_AND_UNIT.fullmatch, words) if match)
    return 2 * max(units.values(), default=0) > len(words) > 1
