"""What the user can tell the reader about a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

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
    def checked(cls, **arguments: Any) -> Self:
        """The options as users give them, where one value may stand for a list of one."""
        given = cls(**arguments)
        inputs, drop, skip_rows = _texts(given.inputs), _texts(given.drop), given.skip_rows or 0
        if inputs and drop:
            raise UsageError("Give either --inputs or --drop, not both.")
        if given.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be '.' or ',', not {given.decimal!r}.")
        if given.dates not in (None, "dmy", "mdy"):
            raise UsageError(f"--dates must be 'dmy' or 'mdy', not {given.dates!r}.")
        if not isinstance(skip_rows, Integral) or skip_rows < 0:
            raise UsageError(f"--skip-rows must be a whole number from 0, not {skip_rows!r}.")
        try:
            "".encode("utf-8" if given.encoding is None else given.encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(
                f"--encoding must name an encoding, such as utf-8 or cp850, not {given.encoding!r}."
            ) from None
        if isinstance(na := arguments.get("na"), Mapping):
            na = [f"{column}={mark}" for column, marks in na.items() for mark in _texts(marks)]
        return replace(
            given,
            inputs=inputs,
            drop=drop,
            na=_texts(na),
            sheet=None if given.sheet is None else str(given.sheet),
            skip_rows=int(skip_rows),
            categorical=_texts(given.categorical),
        )


def _texts(values: Any) -> tuple[str, ...]:
    if values is None:
        return ()
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(str(value).strip() for value in (values if is_list else [values]))
