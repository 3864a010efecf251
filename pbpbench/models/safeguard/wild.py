"""Telling a wild cell, such as a lost decimal point, from the end of a heavy tail.

In a tail, the largest values thin out step by step. A wild one lies beyond a gap that is far wider,
on the log scale, than the steps before it.
"""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.safeguard.groups import Groups
from pbpbench.models.safeguard.pilot import Pilot

_LEAST_GAP = np.log(4)
# A Pareto tail of any weight leaves a gap of so many typical steps in 3 tables of 1,000.
_STEPS_IN_A_GAP, _STEPS_MEASURED = 8, 10
_HARMLESS = 0.5  # A target's error of less than this, in the others' deviations, is never wild.
_STEPS_TO_ZERO = 3  # A count, or a rounded target, that comes within so many steps of 0 can be 0.
_ROWS_FOR_A_MEDIAN, _CELLS_AT_ONCE = 500, 1 << 20


def most_wild(rows: int) -> int:
    """More far values than these are a feature of the data: 1 of 40 rows, 2 of 200, 6 of 10,000."""
    return 1 + int(np.cbrt(rows) / 4)


def wild_cells(X: Array) -> Array:
    """Whether each row has a value that lies wildly far from the rest of its column."""
    medians = np.median(X[:: 1 + len(X) // _ROWS_FOR_A_MEDIAN], axis=0)
    excess = np.zeros(len(X))
    for columns in blocks(X.shape[1], 1 + _CELLS_AT_ONCE // len(X)):
        sizes = np.abs(np.subtract(X[:, columns].T, medians[columns, None], order="C"))
        limits = _end_of_tail(sizes)
        for column in np.flatnonzero(np.isfinite(limits)):
            excess = np.maximum(excess, sizes[column] / limits[column])
    # Among many columns, many rows may stand out in one. Only the farthest go.
    return excess > max(1.0, np.sort(excess)[-1 - most_wild(len(X))])


def stray_zeros(y: Array) -> Array:
    """Whether each target is one of a very few that are not positive, such as a 0 or a -999."""
    strays = y <= 0
    if not 0 < strays.sum() <= most_wild(len(y)):
        return np.zeros(len(y), bool)
    positive = np.unique(y[~strays])
    return strays & (positive[0] > _STEPS_TO_ZERO * np.diff(positive).min(initial=np.inf))


def wild_targets(pilot: Pilot, y: Array, groups: Groups) -> Array:
    """Whether each row's target lies wildly far from what the other groups predict for it."""
    specimen, tamed = groups.specimen_of_row, groups.means(y)
    most, ordered = most_wild(len(tamed)), np.sort(tamed)
    tamed = np.clip(tamed, ordered[most], ordered[-1 - most])
    least = _HARMLESS * tamed.std()
    for _ in range(2):  # The second time, the suspects no longer pull at the predictions.
        predicted, widths = pilot.predict(tamed)
        errors, worst = np.abs(y - predicted[specimen]) / widths[specimen], np.zeros(len(tamed))
        np.maximum.at(worst, specimen, errors)
        suspects = np.argpartition(worst, -most)[-most:]
        tamed = groups.means(y).copy()
        tamed[suspects] = predicted[suspects]
    return errors > max(least, _end_of_tail(worst[None])[0]) if least else np.zeros(len(y), bool)


def _end_of_tail(sizes: Array) -> Array:
    """For each row of sizes, a value in the gap before its wild ones, or else infinity."""
    most, steps = most_wild(sizes.shape[1]), min(_STEPS_MEASURED, sizes.shape[1] // 3)
    largest = np.sort(np.partition(sizes, -most - steps - 1)[:, -most - steps - 1 :])[:, ::-1]
    limits = np.full(len(sizes), np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(largest)
        for count in range(1, most + 1):
            tail = logs[:, count : count + steps + 1]
            is_measured = np.isfinite(tail)  # In a sparse column, the tail ends at the zeros.
            above_last = tail - tail.min(axis=1, where=is_measured, initial=np.inf, keepdims=True)
            measured = is_measured.sum(axis=1) - 1
            step = above_last.sum(axis=1, where=is_measured) / measured  # Hill's estimate.
            # Fewer steps say less of the tail, so it takes a wider gap.
            least = np.maximum(_LEAST_GAP, _STEPS_IN_A_GAP * step) * np.sqrt(steps / measured)
            is_wild = (measured >= 2) & (logs[:, count - 1] - logs[:, count] > least)
            limits[is_wild] = 2 * largest[is_wild, count]
    return limits
