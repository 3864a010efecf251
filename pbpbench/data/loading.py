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
    """Load a data set of the catalogue, a table in a file, or a table from OpenML.

    The parameters from `inputs` on settle doubts about a table, as the command line's options of
    the same names do. A set of the catalogue takes none of them. A column is given by its name, in
    any letter case, or by its number from 1.

    Parameters
    ----------
    name_or_path : str or path-like
        A name that ``pbpbench datasets list`` shows, ``"openml:ID"``, or the path of a table:
        delimited text, a workbook, ARFF, Parquet or a MATLAB file, gzipped or not. A name of the
        catalogue wins over a file of that name, which ``"./name"`` reaches.
    target : str or int, default=None
        The column to predict. None takes the last that holds neither names nor dates, or the one
        that OpenML names. A set of the catalogue keeps its own target.
    task : {"regression", "classification"}, default=None
        None means regression for a target of numbers, and classification for any other.
    offline : bool, default=None
        Whether to use only the cache, a mirror folder and installed packages. None leaves the
        choice to the environment variable PBPBENCH_OFFLINE.
    inputs : str or iterable of str or int, default=None
        The only columns to use as inputs. None takes all but the target.
    drop : str or iterable of str or int, default=None
        Columns to leave out. It cannot be combined with `inputs`.
    decimal : {".", ","}, default=None
        The mark that sets off the decimals in a number like 1.200. None goes by the other cells.
    na : str, float, iterable of those or mapping, default=None
        Further values that mean missing: in all columns, or in one, as ``"depth=0"`` or
        ``{"depth": 0}``. -200 also covers -200.0.
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1, or one variable of a MATLAB file. None
        takes the first visible sheet that looks like the table, or all variables that fit together.
    skip_rows : int, default=None
        How many rows, empty ones included, to pass over before looking for the header.
    dates : {"dmy", "mdy"}, default=None
        The order of day and month in a date like 01/02/2024. None goes by the other cells.
    categorical : str or iterable of str or int, default=None
        Columns that hold categories, or a target that holds classes, even if they look like
        numbers.
    encoding : str, default=None
        A text file's encoding, such as ``"cp850"``. None recognises UTF-8, Windows-1252, and UTF-16
        or UTF-32 with a byte-order mark.

    Returns
    -------
    Dataset
        The inputs `X` and the targets `y`, unscaled and in the source's row order. For a table,
        its `notes` say how it was read.

    Raises
    ------
    pbpbench.errors.DataError
        If the data cannot be had or cannot be read.
    ValueError
        If the request is wrong, as when it names an unknown data set or column.

    Examples
    --------
    >>> from pbpbench import load_dataset
    >>> yacht = load_dataset("yacht")
    >>> yacht.X.shape, yacht.target_name
    ((308, 6), 'resistance')

    A table of your own, in which -1 means missing:

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> rows = ["girth;kind;height", "1,5;oak;12", "2,25;elm;13", "-1;oak;9"]
    >>> rows += ["4,1;elm;21", "6;oak;24", "3,2;elm;17"]
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "trees.csv")
    ...     _ = path.write_text("\\n".join(rows))
    ...     trees = load_dataset(path, target="height", na={"girth": -1})
    >>> trees.feature_names
    ('girth', 'kind=elm', 'kind=oak')
    >>> trees.X[:3].tolist()
    [[1.5, 0.0, 1.0], [2.25, 1.0, 0.0], [nan, 0.0, 1.0]]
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

        path = os.path.expanduser(name_or_path)  # noqa: PTH111 (pathlib's raises for ~trees.csv)
        return load_table(Path(path), column, task, options)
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
