"""The one place that settles a column's spelling: its decimal mark, or its order of day and month.

Most cells mean the same in both spellings, or are possible in only one, which they then prove. Only
those like 1,200 and 01/02/2024 are open.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pbpbench.data.table_options import TableOptions
from pbpbench.data.tables.parsing.dates import date_text, looks_like_date
from pbpbench.data.tables.parsing.numbers import suggests_thousands
from pbpbench.data.tables.parsing.readings import SPELLINGS, Kind, Readings
from pbpbench.data.tables.table import RawColumn, RawTable
from pbpbench.data.wording import shown
from pbpbench.errors import DataError

_POINTED = re.compile(r"\d+\.").match
_POINTED_MDY = "m.d.y"
"""Saved for the rare file that writes 01.31.2024, since points otherwise put the day first."""


class _Cell(NamedTuple):
    place: str
    text: str
    values: dict[str, float]
    is_month: bool


@dataclass(eq=False)
class Evidence:
    """What a column's cells show of their spelling. It adds up over the chunks of a file."""

    kind: Kind
    saved: str | None = None
    """The column's spelling in the training file, if this is a table to predict."""
    n_values: int = 0
    n_proofs: Counter[str] = field(default_factory=Counter)
    proofs: dict[str, _Cell] = field(default_factory=dict)
    """For each spelling, the first cell that is possible in no other."""
    open: dict[bool, _Cell] = field(default_factory=dict)
    """Under True, the first open cell that is written with a point; under False, without."""
    jumps: Counter[str] = field(default_factory=Counter)
    """Rows tend to be in order of time, which a wrong reading turns into jumps back and forth."""
    suggests_thousands: bool = False

    def add(self, table: RawTable, column: RawColumn, readings: Readings) -> "Evidence":
        def cell(row: int) -> _Cell:
            values = {spelling: float(read[row]) for spelling, read in readings.items()}
            (text,) = column.texts([row])
            return _Cell(table.place(column, row), text, values, looks_like_date(text))

        first, second = readings.values()
        self.n_values += int(np.sum(~np.isnan(np.fmax(first, second))))
        for (spelling, own), other in zip(readings.items(), (second, first), strict=True):
            if len(rows := np.flatnonzero(~np.isnan(own) & np.isnan(other))):
                self.n_proofs[spelling] += len(rows)
                self.proofs.setdefault(spelling, cell(rows[0]))
        if not len(rows := np.flatnonzero((first < second) | (first > second))):
            return self
        if self.kind == "number":
            is_pointed = np.abs(first[rows]) < np.abs(second[rows])
            if is_pointed.all():
                self.suggests_thousands |= suggests_thousands(first[rows], first[first == second])
        else:
            is_pointed = np.array([bool(_POINTED(text)) for text in column.cells[rows]])
            for spelling, read in readings.items():
                steps = np.diff(read[~np.isnan(read)])
                self.jumps[spelling] += min((steps < 0).sum(), (steps > 0).sum())
        for at in sorted(np.unique(is_pointed, return_index=True)[1]):
            self.open.setdefault(bool(is_pointed[at]), cell(rows[at]))
        return self

    @property
    def proven(self) -> str | None:
        return max(self.n_proofs, key=self.n_proofs.__getitem__, default=None)

    def to_save(self, spelling: str | None) -> str | None:
        cells = *self.open.values(), *self.proofs.values()
        is_pointed = spelling == "mdy" and any(_POINTED(cell.text) for cell in cells)
        return _POINTED_MDY if is_pointed else spelling


Proofs = dict[tuple[Kind, str | None], dict[str, _Cell]]
"""A file's first proof of each spelling, among the columns of one kind and saved spelling."""


def gather_proofs(every: Iterable[Evidence]) -> Proofs:
    found: Proofs = defaultdict(dict)
    for own in every:
        for spelling, cell in own.proofs.items():
            if own.kind == "date" or not cell.is_month:  # 10.2024 may be a month, not a decimal.
                found[own.kind, own.saved].setdefault(spelling, cell)
    return found


def settle_for_training(
    own: Evidence, in_file: Proofs, table: RawTable, options: TableOptions
) -> str | None:
    """The spelling by an option, the column's cells, other columns or custom, in that order."""
    if given := _given(own, options):
        return given
    if own.proven:
        if own.open and own.n_proofs.total() == 1:
            _tell(own, table, own.proven, f", only because of {shown(own.proofs[own.proven].text)}")
        return own.proven
    elsewhere = in_file[own.kind, own.saved]
    if not own.open:
        return _only(elsewhere)
    if own.kind == "date":
        if not (order := _usual(own, table) or _only(elsewhere)):
            _tell(own, table, order := min(SPELLINGS["date"], key=own.jumps.__getitem__))
        return order
    if not (mark := _only(elsewhere) if elsewhere else _usual(own, table)):
        raise _refusal(own)
    if mark == "." and (own.suggests_thousands or (table.separator == "\t" and not elsewhere)):
        _tell(own, table, mark)
    return mark


def settle_for_prediction(
    own: Evidence, in_file: Proofs, table: RawTable, options: TableOptions, old_separator: str
) -> str | None:
    """The saved spelling leads, and it takes most of a column's cells to turn it.

    So no single cell changes how another is read: at worst, it has the file refused.
    """
    if (given := _given(own, options)) or not own.open:
        return given or own.proven
    saved = "mdy" if own.saved == _POINTED_MDY else own.saved
    # Another separator suggests another program, which may spell numbers differently.
    usual = _usual(own, table, saved, table.separator in ("", old_separator))
    proofs = in_file[own.kind, own.saved] | own.proofs
    if lead := usual or saved:
        other = next(spelling for spelling in SPELLINGS[own.kind] if spelling != lead)
        if 2 * own.n_proofs[other] > own.n_values:
            return other
        if other in (proofs := own.proofs or proofs):
            raise _refusal(own, proofs[other])
    if not (spelling := usual or (_only(proofs) if len(own.open) == 1 else None)):
        raise _refusal(own)
    is_customary = list(own.open) == [True] and spelling in (".", "dmy")
    if not proofs and (not is_customary or table.separator == "\t" != old_separator):
        _tell(own, table, spelling, ", as in the training table" if spelling == saved else "")
    return spelling


def _given(own: Evidence, options: TableOptions) -> str | None:
    if own.kind == "date":
        return options.dates
    # A column of cells like 3.5 keeps its own mark, since the option is meant for the others.
    return options.decimal if own.open or not own.proven else None


def _usual(
    own: Evidence, table: RawTable, saved: str | None = None, holds: bool = True
) -> str | None:
    """What the open cells mean by custom, or by a saved spelling that `holds` for this file."""
    if own.kind == "date":
        by_form = {True: "mdy" if own.saved == _POINTED_MDY else "dmy", False: saved}
        return _only({by_form[is_pointed] for is_pointed in own.open})
    if saved and holds:
        return saved
    # Only spreadsheets that write semicolons or tabs put points between thousands.
    is_doubtful = False in own.open or table.separator == ";" or own.suggests_thousands
    return None if is_doubtful or saved == "," else "."


def _tell(own: Evidence, table: RawTable, spelling: str, why: str = "") -> None:
    """Warn that the spelling is a guess."""
    cell = next(iter(own.open.values()))
    if own.kind == "date":
        read = date_text(cell.values[spelling])
        doubt, cure = "Day and month could be swapped", "--dates dmy or --dates mdy"
    else:
        read = f"{cell.values[spelling]:.15g}"
        doubt = "The mark could set off decimals or thousands"
        cure = f"--decimal {',' if spelling == '.' else '.'}"
    table.warnings.append(
        f"{doubt} in {cell.place}: {shown(cell.text)} was read as {read}{why}. "
        f"If that is wrong, use {cure}"
    )


def _refusal(own: Evidence, stranger: _Cell | None = None) -> DataError:
    cell = next(iter(own.open.values()))
    if own.kind == "date":
        doubt = f"day and month could be swapped in {shown(cell.text)}"
        cure = "Give their order with --dates dmy or --dates mdy."
    else:
        doubt = f"the mark in {shown(cell.text)} could set off decimals or thousands"
        values = ", and ".join(f"--decimal {m} reads {v:.15g}" for m, v in cell.values.items())
        cure = f"Say which is the decimal mark: {values}."
    if stranger is None:
        return DataError(f"{cell.place}: {doubt}. {cure}")
    return DataError(
        f"{stranger.place}: {shown(stranger.text)} is not written as the model expects, so "
        f"{doubt} ({cell.place}). Correct it, if it is a mistake. {cure}"
    )


def _only(choices: Iterable[str | None]) -> str | None:
    """The choice, if there is exactly one."""
    first, *others = [*choices] or [None]
    return None if others else first
