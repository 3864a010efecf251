"""A table in memory, ready for a model."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Task = Literal["regression", "classification"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and targets, unscaled and in the source's row order, as `load_dataset` gives them.

    Attributes
    ----------
    name : str
        The name in the catalogue, a file's name without its extension, or ``"openml-ID"``.
    X : ndarray of shape (n_rows, n_inputs)
        The inputs, as float64. A date is in days since 1970. Only a user's table can hold NaN,
        where an input is missing; the estimators need those filled.
    y : ndarray of shape (n_rows,)
        The targets: float64 for regression, and the labels for classification.
    task : {"regression", "classification"}
        Which of the two the target calls for.
    feature_names : tuple of str
        The name of each column of `X`. That of a category is ``"column=category"``.
    target_name : str
        The name of the target.
    unit : str, default=""
        The target's unit, where it is known.
    in_catalogue : bool, default=False
        False for a user's table or made-up data, to which no published figure applies.
    donor_train_rows : int or None, default=None
        Where the donor prescribes a split, the number of leading rows that train.
    indicators : tuple of int, default=()
        The columns of `X` that stand for the categories in a user's table.
    notes : tuple of str, default=()
        What reading a user's table found and did, a sentence each.
    digest : str
        The SHA-256 of `X` and `y`, which is the same whichever file they came from.

    Examples
    --------
    >>> from pbpbench import load_dataset
    >>> digits = load_dataset("digits")
    >>> digits.task, digits.X.shape, digits.y[:4].tolist()
    ('classification', (1797, 64), [0, 1, 2, 3])
    """

    name: str
    X: NDArray[np.float64]
    y: NDArray[Any]
    task: Task
    feature_names: tuple[str, ...]
    target_name: str
    unit: str = ""
    in_catalogue: bool = False
    donor_train_rows: int | None = None
    indicators: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (self.X, self.y):
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
