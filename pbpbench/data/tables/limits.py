"""The limits on a table's size."""

from pbpbench.data.wording import counted
from pbpbench.errors import DataError

MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
"""For the formats that pack their content, and spend more bytes on a cell than text does."""
MAX_LINE = 10_000_000
MAX_CELLS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CATEGORIES = 100
MAX_CATEGORIES_IN_FIT = 20_000
"""For an input of `fit`, which can encode categories without an indicator for each."""
CHUNK_CELLS = 250_000


def check_size(n_rows: int, n_columns: int, what: str = "it has", option: str = "") -> None:
    """Refuse a table beyond the limits, naming the option that makes it smaller, if one does."""
    advice = f" {option} leaves columns out." if option else ""
    if n_columns > MAX_COLUMNS:
        raise DataError(f"{what} {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.{advice}")
    if n_rows * n_columns > MAX_CELLS:
        raise DataError(
            f"{what} {n_rows:,} rows of {counted(n_columns, 'column')}; "
            f"the limit is {MAX_CELLS:,} cells.{advice}"
        )


def check_unpacked(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise DataError(f"it is over the limit of {MAX_UNPACKED_BYTES / 1e6:g} MB unpacked.")


def chunk_rows(n_columns: int) -> int:
    return max(1, CHUNK_CELLS // n_columns)
