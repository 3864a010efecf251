"""Which rows each of a member's models is trained without.

The committee predicts with averages of models, so it must be calibrated on averages too. The
folds therefore overlap in a ring. Every held-out row is unseen by two models, and their mean and
spread on it are honest.
"""

import math

import numpy as np

from pbpbench.models import Array

_LONGEST_RING = 10
# A fold is two blocks. A model gives up a tenth of the rows, and up to a fifth of a small table,
# where the calibration needs every row.
_SMALLEST_BLOCK_SHARE, _LARGEST_BLOCK_SHARE, _WANTED_BLOCK_ROWS = 0.05, 0.1, 15


def overlapping_folds(rows: int, models: int, random: np.random.RandomState) -> list[Array]:
    """The held-out rows, or groups, of each model. It shares half with each neighbour."""
    share = np.clip(_WANTED_BLOCK_ROWS / rows, _SMALLEST_BLOCK_SHARE, _LARGEST_BLOCK_SHARE)
    folds = []
    for ring in np.array_split(range(models), math.ceil(models / min(_LONGEST_RING, rows))):
        count = max(2, len(ring))
        chosen = random.permutation(rows)[: max(count, round(share * rows * count))]
        blocks = np.array_split(chosen, count)
        folds += [np.concatenate([blocks[k - 1], blocks[k]]) for k in range(len(ring))]
    return folds
