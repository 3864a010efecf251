"""`load_dataset`: a name, a path or an OpenML id in, a Dataset out."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pbpbench.data.catalogue import cache, recipes
from pbpbench.data.catalogue.entries import Entry, catalogue, find_entry
from pbpbench.data.catalogue.sources import checked_file, is_offline
from pbpbench.data.dataset import Dataset, Task
from pbpbench.data.table_options import TableOptions
from pbpbench.errors import DataError, UsageError

log = logging.getLogger(__name__)


def load_dataset(
    name_or_path: str | os.PathLike[str],
    *,
    target: str | int | None = None,
    task: Task | None = None,
    offline: bool | None = None,
    inputs: str | Iterable[str | int] | None = None,
    drop: str | Iterable[str | int] | None = None,
    decimal: str | None = None,
    na: str | float | Iterable[str | float] | Mapping[Any, Any] | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    dates: str | None = None,
    categorical: str | Iterable[str | int] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """A set of the catalogue, a table in a file, or `openml:ID`.

    `target` is a table's column, by name or by position from 1; the default is the last. A set of
    the catalogue keeps its own target. `task` defaults to regression for a target of numbers, and
    to classification for one of text. `offline` defaults to the variable PBPBENCH_OFFLINE.

    The other arguments settle doubts about a table. `inputs` are the only columns to use as inputs,
    and `drop` those to leave out. `decimal` is "." or ",". `dates` is "dmy" or "mdy". `na` are
    values that mark a gap: in all columns, or in one, as "depth=0" or {"depth": 0}. `categorical`
    are columns of categories or classes, however they are written. `sheet` is a workbook's sheet
    or a MATLAB variable. `skip_rows` is the number of rows to pass over at the top. `encoding` is
    that of a text file, such as "cp850".

    Raises DataError if the data cannot be had or read, and UsageError if the request is wrong.
    """
    if task not in (None, "regression", "classification"):
        raise UsageError(f"The task must be 'regression' or 'classification', not {task!r}.")
    column = None if target is None else str(target)
    options = TableOptions.checked(
        inputs=inputs,
        drop=drop,
        decimal=decimal,
        dates=dates,
        na=na,
        sheet=sheet,
        skip_rows=skip_rows,
        categorical=categorical,
        encoding=encoding,
    )
    if isinstance(name_or_path, str) and name_or_path.lower().startswith("openml:"):
        from pbpbench.data.tables import load_openml

        return load_openml(name_or_path, column, task, options, offline=is_offline(offline))
    if str(name_or_path).startswith(("http://", "https://")):
        raise UsageError(f"{name_or_path} is an address. Download the table and give its path.")
    if not isinstance(name_or_path, str) or _is_path(name_or_path):
        from pbpbench.data.tables import load_table

        return load_table(Path(name_or_path).expanduser(), column, task, options)
    entry = find_entry(name_or_path)
    if task not in (None, entry.task):
        raise UsageError(f"{entry.name} is a data set for {entry.task}, not for {task}.")
    if options != TableOptions():
        raise UsageError(f"{entry.name} is in the catalogue, so the table options do not apply.")
    return load_entry(entry, offline=is_offline(offline))


def load_entry(entry: Entry, *, offline: bool) -> Dataset:
    """A set of the catalogue, parsed once and then served from the cache."""
    if entry.scikit_learn:
        return _checked(entry, recipes.from_scikit_learn(entry.scikit_learn))
    stored = cache.arrays_path(entry)
    if cache.exists(stored):
        try:
            return _checked(entry, cache.read_arrays(stored))
        except (ValueError, DataError) as error:
            log.warning("%s; parsing %s again.", error, entry.name)
    with checked_file(entry, offline=offline) as (path, place):
        arrays = recipes.parse(entry, path, place.source.reader)
    dataset = _checked(entry, arrays)
    cache.write_arrays(stored, arrays)
    return dataset


def _is_path(text: str) -> bool:
    """A catalogue name wins over a file of that name, which `./` reaches."""
    if text.lower() in catalogue():
        return False
    return any(mark in text for mark in "./\\") or (
        cache.exists(Path(text)) and Path(text).is_file()
    )


def _checked(entry: Entry, arrays: recipes.Arrays) -> Dataset:
    dataset = Dataset(
        name=entry.name,
        X=arrays.X,
        y=arrays.y,
        task=entry.task,
        feature_names=arrays.feature_names,
        target_name=entry.target_name or entry.target,
        unit=entry.unit,
        in_catalogue=True,
        donor_train_rows=entry.donor_train_rows,
    )
    if arrays.X.shape != (entry.rows, entry.inputs):
        rows, inputs = arrays.X.shape
        raise DataError(f"{entry.name} is {rows} x {inputs}, not {entry.rows} x {entry.inputs}")
    if entry.digest and not dataset.digest.startswith(entry.digest):
        raise DataError(
            f"{entry.name} has other values than the catalogue records: "
            f"its digest is {dataset.digest[:16]}, not {entry.digest}"
        )
    return dataset
