"""The literature's splits, index for index: the random 90/10 ones, and those with a gap."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbpbench.data.dataset import Dataset
from pbpbench.errors import UsageError

Rows = NDArray[np.intp]

MIN_ROWS = 6
"""With fewer, a tenth of the rows rounds to none."""


class Split(NamedTuple):
    """Training and test rows, unscaled and with no missing value."""

    X_train: NDArray[np.float64]
    y_train: NDArray[Any]
    X_test: NDArray[np.float64]
    y_test: NDArray[Any]


def standard_splits(n_rows: int, repeats: int = 20) -> list[tuple[Rows, Rows]]:
    """The random 90/10 splits of Hernández-Lobato and Adams, index for index.

    One ``numpy.random.RandomState(1)`` gives a permutation of the rows for each repeat, and its
    first ``round(0.9 * n_rows)`` rows train.

    Parameters
    ----------
    n_rows : int
        The number of rows in the data set, which is at least 6.
    repeats : int, default=20
        How many splits to make. Fewer repeats give the first splits of more.

    Returns
    -------
    list of (ndarray, ndarray)
        For each repeat, the numbers from 0 of the training rows and of the test rows.
        scikit-learn takes this list as ``cv``.

    Examples
    --------
    >>> from pbpbench import load_dataset, standard_splits
    >>> boston = load_dataset("boston")
    >>> splits = standard_splits(len(boston.y))
    >>> train, test = splits[0]
    >>> len(splits), boston.X[train].shape, boston.X[test].shape
    (20, (455, 13), (51, 13))
    >>> train[:4].tolist()
    [307, 343, 47, 67]
    """
    if repeats < 0:
        raise UsageError(f"The number of repeats cannot be negative, but is {repeats}.")
    return list(islice(_endless_splits(n_rows), repeats))


def standard_split(dataset: Dataset, repeat: int) -> Split:
    """One standard split, counted from 0."""
    return take_split(dataset, *standard_rows(dataset, repeat))


def standard_rows(dataset: Dataset, repeat: int) -> tuple[Rows, Rows]:
    if repeat < 0:
        raise UsageError(f"Repeats count from 0, so there is no repeat {repeat}.")
    return next(islice(_endless_splits(len(dataset.y)), repeat, None))


def donor_rows(dataset: Dataset) -> tuple[Rows, Rows]:
    if dataset.donor_train_rows is None:
        raise UsageError(f"{dataset.name} has no donor's split; use the standard splits.")
    train, test = np.split(np.arange(len(dataset.y)), [dataset.donor_train_rows])
    return train, test


def leaderboard_rows(dataset: Dataset, repeat: int) -> tuple[Rows, Rows]:
    """The donor's split where there is one, and else a standard split."""
    if dataset.donor_train_rows is None:
        return standard_rows(dataset, repeat)
    return donor_rows(dataset)


def gap_rows(dataset: Dataset, repeat: int) -> tuple[Rows, Rows]:
    """Foong et al.'s split: the rows in the middle third of one input test, and the rest train.

    The repeats go through the numeric inputs, since a category has no middle.
    """
    column = np.setdiff1d(np.arange(dataset.X.shape[1]), dataset.indicators)[repeat]
    values = np.where(np.isnan(dataset.X[:, column]), np.inf, dataset.X[:, column])
    # Ties fall as in the index files of Antorán et al. only under NumPy's quicksort for objects.
    order = np.argsort(values.astype(object), kind="quicksort")
    start = round(len(order) / 3)
    end = len(order) - start
    if dataset.in_catalogue and dataset.name == "wine":  # Those files have one test row fewer.
        end -= 1
    return np.concatenate([order[:start], order[end:]]), order[start:end]


def _endless_splits(n_rows: int) -> Iterator[tuple[Rows, Rows]]:
    if n_rows < MIN_ROWS:
        raise UsageError(f"A 90/10 split needs at least {MIN_ROWS} rows, not {n_rows}.")
    # The legacy generator defines these splits, and NumPy guarantees its stream.
    random = np.random.RandomState(1)
    n_train = round(0.9 * n_rows)
    while True:
        order = random.permutation(n_rows)
        yield order[:n_train], order[n_train:]


def take_split(dataset: Dataset, train: Rows, test: Rows) -> Split:
    """Copy the rows out; a missing input becomes its column's median over the training rows."""
    X_train, X_test = dataset.X[train], dataset.X[test]
    for column in np.flatnonzero(np.isnan(dataset.X).any(axis=0)):
        known = X_train[~np.isnan(X_train[:, column]), column]
        median = np.median(known) if known.size else 0.0
        for X in (X_train, X_test):
            X[np.isnan(X[:, column]), column] = median
    return Split(X_train, dataset.y[train], X_test, dataset.y[test])
