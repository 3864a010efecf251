"""A table whose cells are still text, and the limits on its size."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pbpbench.errors import DataError

MAX_BYTES = 100_000_000
MAX_CELLS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CATEGORIES = 100


class Row(NamedTuple):
    number: int
    """As an editor or a spreadsheet shows it."""
    cells: list[str]


@dataclass(eq=False)
class Column:
    name: str
    position: int
    """In the file, from 1."""
    cells: Sequence[str]
    nominal: bool = False
    """Declared as categories by the file, which only ARFF can do."""

    def __str__(self) -> str:
        return f"column {self.position} ({shown(self.name)})"


@dataclass
class Table:
    columns: list[Column]
    row_numbers: Sequence[int]
    notes: list[str] = field(default_factory=list)
    point_is_decimal: bool = True
    """Whether 1.234 is taken to be below 2 where no other cell settles it."""

    def leave_out(self, columns: Sequence[Column], why: str) -> None:
        if columns:
            self.notes.append(f"Left out {listed(map(str, columns))}, {why}.")
            self.columns = [column for column in self.columns if column not in columns]


def check_size(n_rows: int, n_columns: int, what: str = "it has") -> None:
    """Refuse a table beyond the limits."""
    if n_columns > MAX_COLUMNS:
        raise DataError(f"{what} {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if n_rows * n_columns > MAX_CELLS:
        raise DataError(
            f"{what} {n_rows:,} rows of {n_columns:,} columns; the limit is {MAX_CELLS:,} cells."
        )


def tidy(text: str) -> str:
    """One spelling for accents and for white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Equal for two spellings of one name."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def shown(text: str) -> str:
    """A cell, made short and safe for a terminal."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Iterable[str], most: int = 12) -> str:
    """Items for a sentence, with a count in the place of a long tail."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
