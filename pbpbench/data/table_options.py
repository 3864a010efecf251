"""What the user can tell the reader about a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pbpbench.errors import UsageError


@dataclass(frozen=True)
class TableOptions:
    """The options that settle a doubt about a table. `load_dataset` describes each."""

    inputs: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    decimal: str | None = None
    dates: str | None = None
    na: tuple[str, ...] = ()
    sheet: str | None = None
    skip_rows: int = 0
    categorical: tuple[str, ...] = ()
    encoding: str | None = None

    @classmethod
    def checked(
        cls,
        *,
        inputs: Any = None,
        drop: Any = None,
        decimal: str | None = None,
        dates: str | None = None,
        na: Any = None,
        sheet: str | int | None = None,
        skip_rows: int | None = None,
        categorical: Any = None,
        encoding: str | None = None,
    ) -> "TableOptions":
        """The options as users give them, where one value may stand for a list of one."""
        inputs, drop, skip_rows = _texts(inputs), _texts(drop), skip_rows or 0
        if inputs and drop:
            raise UsageError("Give either --inputs or --drop, not both.")
        if decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be '.' or ',', not {decimal!r}.")
        if dates not in (None, "dmy", "mdy"):
            raise UsageError(f"--dates must be 'dmy' or 'mdy', not {dates!r}.")
        if not isinstance(skip_rows, Integral) or skip_rows < 0:
            raise UsageError(f"--skip-rows must be a whole number from 0, not {skip_rows!r}.")
        try:
            "".encode("utf-8" if encoding is None else encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(
                f"--encoding must name an encoding, such as utf-8 or cp850, not {encoding!r}."
            ) from None
        if isinstance(na, Mapping):
            na = [f"{column}={mark}" for column, marks in na.items() for mark in _texts(marks)]
        sheet, na, categorical = (
            None if sheet is None else str(sheet),
            _texts(na),
            _texts(categorical),
        )
        return cls(inputs, drop, decimal, dates, na, sheet, int(skip_rows), categorical, encoding)


def _texts(values: Any) -> tuple[str, ...]:
    if values is None:
        return ()
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(str(value).strip() for value in (values if is_list else [values]))
