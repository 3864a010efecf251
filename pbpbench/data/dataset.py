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
    """Inputs and targets, unscaled and in the source's row order."""

    name: str
    X: NDArray[np.float64]
    """(rows, inputs). Only a user's table can hold NaN, where an input is missing."""
    y: NDArray[Any]
    """(rows,): float64 for regression, the labels for classification."""
    task: Task
    feature_names: tuple[str, ...]
    target_name: str
    unit: str = ""
    """The target's unit, where it is known."""
    in_catalogue: bool = False
    """False for a user's table or made-up data, to which no published figure applies."""
    donor_train_rows: int | None = None
    """Where the donor prescribes a split, the number of leading rows that train."""
    indicators: tuple[int, ...] = ()
    """The columns of X that stand for the categories of a text column."""
    notes: tuple[str, ...] = ()
    """What reading a user's table found and did, a sentence each."""

    @cached_property
    def digest(self) -> str:
        """A hash of the parsed arrays, the same whichever file they came from."""
        digest = hashlib.sha256()
        for array in (self.X, self.y):
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
