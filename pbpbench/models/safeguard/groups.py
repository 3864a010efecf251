"""Rows that belong together: replicates, whose inputs are equal, and groups that the user names.

A *specimen* is a set of replicates, and a *group* a set of specimens. In an ordinary table, each
row is both.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pbpbench.models import Array

FEWEST_GROUPS = 5
"""One for each fold."""
_FEW_VALUES = 12  # Or the root of the number of rows, if that is more.
_FEW_IRREGULAR_VALUES = 7
_FILLED_SHARE = 0.25  # Of all combinations of the levels. A sparser design leaves new rows new.


@dataclass(frozen=True, eq=False)
class Groups:
    """Specimens and groups are numbered from 0, in the order in which they first appear."""

    specimen_of_row: Array
    of_specimen: Array

    @classmethod
    def singletons(cls, rows: int) -> Self:
        return cls(np.arange(rows), np.arange(rows))

    @classmethod
    def find(cls, X: Array, given: Array | None = None) -> Self:
        """`given` has a whole number for each row, the same for the rows of a group."""
        rows, equal = np.arange(len(X)), _equal_rows(X)
        if equal.max() + 1 < len(X) and _are_levels(X[_firsts(equal)], len(X)):
            equal = rows
        if given is None:
            return cls(equal, np.arange(equal.max() + 1))
        joined = _joined(equal, given)
        sizes = np.bincount(joined)
        # Inputs that recur across the groups, like the times of a study, will recur in new ones.
        if len(sizes) < FEWEST_GROUPS or sizes.max() > len(X) / 2:
            return cls.numbered(equal * (given.max() + 1) + given, given)
        return cls.numbered(equal, joined)

    @classmethod
    def numbered(cls, specimen_of_row: Array, group_of_row: Array) -> Self:
        specimens = _renumbered(specimen_of_row)
        return cls(specimens, _renumbered(group_of_row[_firsts(specimens)]))

    def of_rows(self, kept: Array) -> Self:
        return self.numbered(self.specimen_of_row[kept], self.of_row[kept])

    @property
    def of_row(self) -> Array:
        return self.of_specimen[self.specimen_of_row]

    @cached_property
    def count(self) -> int:
        return int(self.of_specimen.max()) + 1

    @property
    def has_replicates(self) -> bool:
        return len(self.of_specimen) < len(self.specimen_of_row)

    @cached_property
    def replicates(self) -> Array:
        """How many rows each specimen has."""
        return np.bincount(self.specimen_of_row)

    @property
    def shares(self) -> Array:
        """Each specimen's weight, if a group counts as one."""
        return 1 / np.bincount(self.of_specimen)[self.of_specimen]

    @property
    def row_shares(self) -> Array:
        return (self.shares / self.replicates)[self.specimen_of_row]

    def distinct(self, X: Array) -> Array:
        """Each specimen's inputs."""
        return X[_firsts(self.specimen_of_row)] if self.has_replicates else X

    def means(self, values: Array, weights: Array | None = None) -> Array:
        """Each specimen's mean of the rows' values."""
        if not self.has_replicates:
            return values
        weights = np.ones(len(values)) if weights is None else weights
        totals = np.bincount(self.specimen_of_row, weights * values)
        return totals / np.bincount(self.specimen_of_row, weights)

    def draw(self, random: np.random.Generator) -> Array:
        """The index of one row of each specimen."""
        starts = np.cumsum(self.replicates) - self.replicates
        return self._rows_by_specimen[starts + random.integers(self.replicates)]

    @cached_property
    def _rows_by_specimen(self) -> Array:
        return np.argsort(self.specimen_of_row, kind="stable")

    def folds(self, count: int, random: np.random.Generator | np.random.RandomState) -> list[Array]:
        """For each fold, whether each specimen is in it."""
        fold_of_specimen = (random.permutation(self.count) % count)[self.of_specimen]
        return [fold_of_specimen == fold for fold in range(min(count, self.count))]

    def specimens_in(self, groups: Array) -> Array:
        """The indices of the specimens of those groups."""
        if self.count == len(self.of_specimen):
            return groups
        return np.flatnonzero(np.isin(self.of_specimen, groups))


@dataclass(frozen=True, eq=False)
class Specimens:
    """The standardised table that a model learns from, with replicates averaged."""

    X: Array
    y: Array
    weights: Array | None
    """The user's sample weights."""
    groups: Groups
    measured: Array
    """The target of each row, before any averaging."""

    @property
    def counts(self) -> Array | None:
        """For how many rows each specimen counts as evidence; None if each does for one."""
        if self.groups.count == len(self.y):
            return self.weights
        return self.groups.shares * (1 if self.weights is None else self.weights)

    @property
    def averaged_out(self) -> float:
        """By how much one measurement varies more than a specimen's mean does."""
        deviations = self.measured - self.y[self.groups.specimen_of_row]
        return float(np.average(deviations**2, weights=self.groups.row_shares))


def _equal_rows(X: Array) -> Array:
    """A number for each row, which rows share if they are equal."""
    with np.errstate(over="ignore", invalid="ignore"):
        _, by_sum, counts = np.unique(X.sum(axis=1), return_inverse=True, return_counts=True)
    labels, tied = np.arange(len(X)), np.flatnonzero(counts[by_sum] > 1)
    if not len(tied):  # This spares most tables a sorted copy.
        return labels
    cells = np.ascontiguousarray(X[tied] + 0.0)  # The sum turns -0 into 0.
    whole_rows = cells.view(f"V{cells[0].nbytes}").ravel()
    labels[tied] = len(X) + np.unique(whole_rows, return_inverse=True)[1]
    return _renumbered(labels)


def _are_levels(distinct: Array, rows: int) -> bool:
    """Whether the inputs take so few values, and fill their grid so well, that rows will recur."""
    if np.count_nonzero(np.ptp(distinct, axis=0)) == 1 and len(distinct) > _FEW_IRREGULAR_VALUES:
        # One input fills its own grid whatever it holds, so its values must lie on a regular one.
        steps = np.diff(np.sort(distinct.sum(axis=1)))
        if not np.allclose(steps / steps.min(), np.round(steps / steps.min()), rtol=0, atol=0.01):
            return False
    combinations = 1.0
    for levels in _factors(distinct, few=max(_FEW_VALUES, math.isqrt(rows))):
        combinations *= levels
        if combinations * _FILLED_SHARE > len(distinct):
            return len(distinct) < FEWEST_GROUPS
    return True


def _factors(distinct: Array, few: int) -> Iterator[float]:
    """Each factor's number of levels. Neighbouring indicators of one category are one factor."""
    taken, indicators = np.zeros(len(distinct), bool), 0
    for column in distinct.T:
        values = len(np.unique(column))
        is_on = column > column.min()
        if values > 2:
            yield values if values <= few else math.inf
        elif (taken & is_on).any():
            yield indicators + (not taken.all())
            taken, indicators = is_on, 1
        else:
            taken, indicators = taken | is_on, indicators + (values == 2)
    yield indicators + (not taken.all())


def _joined(first: Array, second: Array) -> Array:
    """The finest labels that keep together all rows that either of these does."""
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, size - 1 - second)), shape=(size, size))
    return _renumbered(connected_components(links, directed=False)[1][first])


def _firsts(labels: Array) -> Array:
    return np.unique(labels, return_index=True)[1]


def _renumbered(labels: Array) -> Array:
    _, firsts, index = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[index]
