"""Standardising columns by their training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from pbpbench.models import Array

_BLOCK_VALUES = 1 << 14  # Temporaries of this size stay in cache, whatever the size of the data.


@dataclass(frozen=True)
class Scaling:
    """The map `(values - centre) / scale`, for a table (rows, columns) or one column (rows,)."""

    centre: Array
    scale: Array

    @classmethod
    def fit(cls, values: Array) -> Self:
        """Mean 0 and variance 1; a constant column is only centred."""
        low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
        # Not `std == 0`: rounding gives a constant column a deviation such as 2e-13.
        constant = low == high
        with np.errstate(over="ignore", invalid="ignore"):
            centre = np.where(constant, low, values.mean(axis=0, dtype=float))
            span = np.where(constant, 1.0, high - low)  # Keeps the squares within range.
            squares = sum(
                np.square((values[rows] - centre) / span).sum(axis=0) for rows in _blocks(values)
            )
            scale = np.where(constant, 1.0, span * np.sqrt(squares / len(values)))
        if not np.isfinite(scale).all():
            raise ValueError("The values are too large to standardise; rescale them first.")
        return cls(centre, scale)

    @classmethod
    def identity(cls, values: Array) -> Self:
        """The scaling that leaves `values` as they are."""
        return cls(np.zeros(values.shape[1:]), np.ones(values.shape[1:]))

    def apply(self, values: Array, dtype: DTypeLike = np.float64) -> Array:
        """A standardised, C-ordered copy."""
        scaled = np.empty(values.shape, dtype)
        for rows in _blocks(values):
            scaled[rows] = (values[rows] - self.centre) / self.scale
        return scaled

    def restore(self, scaled: Array) -> Array:
        """Back to the user's units."""
        return scaled * self.scale + self.centre


def _blocks(values: Array) -> list[slice]:
    rows = max(1, _BLOCK_VALUES // max(1, values[:1].size))
    return [slice(start, start + rows) for start in range(0, len(values), rows)]
