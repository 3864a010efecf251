"""Telling an outlier, such as a lost decimal point, from the end of a heavy tail.

In a tail, the largest values thin out step by step. An outlier lies beyond a step that is too long
for a Pareto tail fitted to the steps before it. This is the trimmed Hill test (Bhattacharya,
Kallitsis and Stoev 2019). Values that agree with each other leave no such step.
"""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.safeguard.pilot import Pilot
from pbpbench.models.scaling import Scaling

_STEPS = 10
_LIGHTEST_TAIL = 0.2  # The index that a normal sample shows. Tied values would show 0.
_NO_WEIGHT, _FULL_WEIGHT = 0.01, 0.03  # As p-values.
_SUSPECT = 8  # Times the median error.
_NEIGHBOURS = 3
_CELLS_AT_ONCE = 1 << 20


def most_outliers(rows: int) -> int:
    """More far values than these are a feature of the data."""
    return min(2 + rows // 1000, _STEPS)


def input_outliers(X: Array) -> Array:
    """Whether each row has a value that is an outlier in its column."""
    found, most = np.zeros(len(X), bool), most_outliers(len(X))
    medians = np.median(X[:: 1 + len(X) // 500], axis=0)
    for columns in blocks(X.shape[1], 1 + _CELLS_AT_ONCE // len(X)):
        sizes = np.abs(np.subtract(X[:, columns].T, medians[columns, None], order="C"))
        stands_out = sizes.max(axis=1) > 2 * np.partition(sizes, -1 - most)[:, -1 - most]
        for column in sizes[stands_out]:
            found |= _weights(column, tests=X.shape[1]) == 0
    return found


def target_weights(pilot: Pilot) -> tuple[Array, Array]:
    """Each row's weight, from 0 for an outlier to 1, and the error that it was judged by."""
    most, ordered, errors = most_outliers(len(pilot.y)), np.sort(pilot.y), pilot.errors()
    sizes, is_flat = abs(errors - np.median(errors)), ordered[most] == ordered[-1 - most]
    if is_flat or sizes.max() < _SUSPECT * np.median(sizes):
        return np.ones(len(errors)), errors
    # The suspects bend the pilot toward themselves, so one that has not seen them is the judge.
    pilot = Pilot(pilot.X, pilot.y, left_out=np.argsort(-sizes)[:most].tolist())
    sizes = abs(errors := pilot.errors())
    if len(suspects := np.flatnonzero((weights := _weights(sizes)) < 1)):
        # A large error is no disagreement where the pilot is unsure, or a row nearby has it too.
        scaled, usual = (
            Scaling.fit(pilot.X).apply(pilot.X),
            np.median(pilot.deviations(pilot.sample)),
        )
        for row, deviation in zip(suspects, pilot.deviations(suspects), strict=True):
            distances = np.square(scaled - scaled[row]).sum(axis=1)
            distances[row] = np.inf
            nearby = errors[np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]]
            sizes[row] = min(sizes[row] * usual / deviation, *abs(errors[row] - nearby))
    return np.maximum(weights, _weights(sizes)), errors


def _weights(sizes: Array, tests: int = 1) -> Array:
    """They fall from 1 to 0 with the log of the p-value, corrected for so many tests."""
    most, weights = most_outliers(len(sizes)), np.ones(len(sizes))
    count = min(most + _STEPS + 1, len(sizes) // 2 + 1, int(np.count_nonzero(sizes)))
    largest = np.argsort(-sizes, kind="stable")[:count]
    steps = -np.diff(np.log(sizes[largest]))
    # In a Pareto tail, each step times its rank is exponential, with the tail's index as its mean.
    scaled = steps * np.arange(1, count)
    for rank in range(1, min(most, count - 3) + 1):
        later = scaled[rank:]
        index = max(later.mean(), _LIGHTEST_TAIL)
        log_p = np.log(tests) - len(later) * np.log1p(steps[rank - 1] / (index * len(later)))
        weight = np.interp(log_p, np.log([_NO_WEIGHT, _FULL_WEIGHT]), [0, 1])
        weights[largest[:rank]] = np.minimum(weights[largest[:rank]], weight)
    return weights
