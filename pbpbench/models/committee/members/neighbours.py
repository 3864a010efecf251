"""Finding the rows that something stored is averaged over."""

import numpy as np

from pbpbench.models import Array


def nearest_groups(distances: Array, groups: Array, count: int) -> Array:
    """The nearest row of each of the `count` nearest groups."""
    looked_at = count
    while True:
        rows = np.argpartition(distances, min(looked_at, len(distances) - 1))[:looked_at]
        rows = rows[np.argsort(distances[rows])]
        firsts = np.sort(np.unique(groups[rows], return_index=True)[1])
        if len(firsts) >= count or looked_at >= len(distances):
            return rows[firsts[:count]]
        looked_at *= 8
