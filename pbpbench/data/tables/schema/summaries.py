"""Rows of totals and averages, which would pass for observations.

Arithmetic finds them in any language, and a label or an empty row above them confirms it. No row
goes for its label alone: "Average" is also a grade, and "Max" a name.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pbpbench.data.tables.cells import is_word, name_key
from pbpbench.data.tables.parsing.columns import Parsed
from pbpbench.data.tables.parsing.numbers import last_place
from pbpbench.data.tables.table import Floats, Mask, RawColumn, RawTable
from pbpbench.data.wording import counted, listed, shown

_LAST_ROWS = 12
_FEWEST_TERMS = 3

_TOTALS = {"total", "totals", "grand total", "subtotal", "sub-total", "sum"}
_MEANS = {"mean", "average", "avg"}
_STATISTICS = {"median", "min", "minimum", "max", "maximum", "count", "n", "sd", "std"}

# How unlikely it must be that an observation equals the sums or means by chance.
_SURE, _LIKELY = 1e-3, 0.05
# The chance under which a row is left out, and that under which it is named in a warning.
_IF_PLAIN, _IF_SET_APART, _IF_NAMED = (0, _SURE**2), (_SURE, _LIKELY), (_LIKELY, 1)


@dataclass(frozen=True)
class _Numbers:
    column: RawColumn
    values: Floats
    mark: str

    def terms(self, rows: slice) -> Floats:
        return self.values[rows][np.isfinite(self.values[rows])]

    def tolerance(self, row: int) -> float:
        """How far rounding may have moved the row's number."""
        mark = self.mark if isinstance(self.column.cells[row], str) else "."
        return last_place(self.column.texts([row])[0], mark) / 2 + 1e-9 * abs(self.values[row])


@np.errstate(all="ignore")  # The sums of huge numbers overflow, and then match nothing.
def find_observations(table: RawTable, parsed: Mapping[RawColumn, Parsed]) -> Mask:
    """All rows but the summaries at the table's end. Others that may be such rows are named."""
    n_rows = len(table.row_numbers)
    numeric = [
        _Numbers(c, p.values, p.spelling or ".") for c, p in parsed.items() if p.kind == "number"
    ]
    amounts = {each.column for each in numeric}
    with_text = [column for column in table.columns if column.cells.dtype == object]
    counts = {column: Counter(column.cells) for column in with_text if column not in amounts}

    end: int | None = None  # Where the observations end.
    summaries, suspects, labelled = [], [], []
    for row in range(max(_FEWEST_TERMS, n_rows - _LAST_ROWS), n_rows):
        labels, is_set_apart = _labels(table, row, counts)
        above, is_named = slice(end or row), bool(labels & (_TOTALS | _MEANS | _STATISTICS))
        chance = _chance(numeric, row, above, any_statistic=bool(end or labels & _STATISTICS))
        # One sum is enough here, since a total's other cells may be ratios, or out of date.
        has_sum = (is_set_apart or is_named) and any(_is_sum(each, row, above) for each in numeric)
        limit, suspect_limit = (
            _IF_NAMED if is_named else _IF_SET_APART if is_set_apart else _IF_PLAIN
        )
        if chance < (1 if end else limit) or (has_sum and labels & _TOTALS):
            summaries.append(row)
            labelled += [row] if is_named else []
            end = end or row
        elif end:
            suspects += [row] if any(np.isfinite(each.values[row]) for each in numeric) else []
        elif has_sum or labels & (_TOTALS | _MEANS) or chance < suspect_limit:
            suspects.append(row)
    if end and suspects and suspects[-1] > end:
        # Data may go on below the first summary, so only the labelled ones are left out.
        suspects, summaries = suspects + summaries, labelled
    if _chance(numeric, 0, slice(1, end)) < _SURE**2:  # Some tables lead with their total.
        suspects.append(0)
    for column, seen in counts.items():
        for total in (cell for cell in seen if str(cell).lower().rstrip(":.") in _TOTALS):
            suspects += np.flatnonzero(column.cells == total).tolist()

    if suspects := sorted(set(suspects) - set(summaries)):
        table.warnings.append(
            f"Kept {counted(len(suspects), 'row')} that may sum up others: "
            f"{_rows(table, suspects)}. Delete any that is no observation."
        )
    if summaries:
        count = counted(len(summaries), "summary row")
        table.notes.append(f"Left out {count}: {_rows(table, summaries)}.")
    return ~np.isin(np.arange(n_rows), summaries)


def _labels(
    table: RawTable, row: int, counts: dict[RawColumn, Counter[str]]
) -> tuple[set[str], bool]:
    """The words that only this row has, and whether it looks different from the rows above."""
    labels = set()
    is_set_apart = bool(table.row_numbers[row] > table.row_numbers[row - 1] + 1)
    for column in table.columns:
        (text,), seen = column.texts([row]), counts.get(column)
        if _is_word(column.cells[row]) and (seen is None or seen[text] == 1):
            labels.add(name_key(text).rstrip(":."))
            # In a column of names, every row has a word of its own.
            is_set_apart |= seen is None or len(seen) < len(column.cells)
        elif not text and not is_set_apart:
            is_set_apart = all(column.texts(slice(max(0, row - 1_000), row)))
    return labels, is_set_apart


def _chance(
    numeric: list[_Numbers], row: int, others: slice, *, any_statistic: bool = False
) -> float:
    """Roughly how likely an observation is to match the `others` as well as this one.

    It is 1 unless each of the row's numbers is its column's sum or mean, to the last digit shown.
    """
    chance = 1.0
    for each in numeric:
        value, terms = each.values[row], each.terms(others)
        if not np.isfinite(value) or len(terms) < _FEWEST_TERMS:
            continue
        spread, tolerance = terms.std(), each.tolerance(row)
        statistics = [terms.sum(), terms.mean()]
        if any_statistic:
            statistics += [len(terms), spread, terms.std(ddof=1), terms.var(ddof=1)]
            statistics += np.percentile(terms, [0, 25, 50, 75, 100]).tolist()
        if _is_sum(each, row, others):
            chance *= _SURE / 2
        elif np.any(np.abs(value - np.array(statistics)) <= tolerance):
            # A value that other rows have is no rarer than they are.
            by_spread = tolerance / spread if spread > 0 else 1
            chance *= min(0.9, max(by_spread, (np.sum(terms == value) - 1) / len(terms)))
        else:
            return 1.0
    return chance


def _is_sum(numbers: _Numbers, row: int, others: slice) -> bool:
    """Whether the row's number is the sum of the others, and far too large to be one of them."""
    value, terms = numbers.values[row], numbers.terms(others)
    if not np.isfinite(value) or len(terms) < _FEWEST_TERMS:
        return False
    # The terms were rounded too, and their errors add up like a random walk.
    tolerance = numbers.tolerance(row) * len(terms) ** 0.5
    is_far = abs(value) > np.abs(terms).max() + max(terms.std(), 2 * tolerance)
    return bool(is_far and abs(value - terms.sum()) <= tolerance)


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and is_word(cell)


def _rows(table: RawTable, rows: list[int]) -> str:
    def describe(row: int) -> str:
        words = ", ".join(filter(_is_word, (column.cells[row] for column in table.columns)))
        return f"row {table.row_numbers[row]}" + (f" ({shown(words)})" if words else "")

    return listed(map(describe, rows), most=5)
