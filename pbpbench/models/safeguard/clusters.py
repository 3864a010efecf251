"""k-means in which every centre stands for several groups.

scikit-learn's has no least size for a cluster, and takes longer to start than PBP does to fit.
"""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks

FEWEST_BEHIND_A_POINT = 3
_ROUNDS = 2
_DISTANCES_AT_ONCE = 1 << 16  # They stay in cache.


def cluster(
    X: Array, groups: Array, count: int, least: int = FEWEST_BEHIND_A_POINT
) -> tuple[Array, Array]:
    """At most `count` centres of `least` groups or more, and the index of each row's own."""
    centres = X[np.random.default_rng(0).choice(len(X), count, replace=False)]
    weights = 1 / np.bincount(groups)[groups]
    for _ in range(_ROUNDS):
        centres, labels = weighted_means(X, weights, nearest(X, centres)[0])
    while len(centres) > 1:
        pairs = np.unique(groups * len(centres) + labels)
        sizes = np.bincount(pairs % len(centres))
        if not (small := np.count_nonzero(sizes < least)):
            break
        # Dissolve the smallest clusters first, since their rows may make others large enough.
        going = min(small, len(centres) // 2)
        staying = np.argsort(sizes, kind="stable")[going:]
        moved = ~np.isin(labels, staying)
        labels[moved] = staying[nearest(X[moved], centres[staying])[0]]
        centres, labels = weighted_means(X, weights, labels)
    return centres, labels


def nearest(
    X: Array, centres: Array, radii: Array | float = 1.0, barred: Array | None = None
) -> tuple[Array, Array]:
    """Each row's nearest centre but the one `barred` to it, and how many radii away that is."""
    # |x − c|² / r² is linear in x, |x|² and 1, so one product gives it.
    ones = np.ones(len(centres))
    terms = np.vstack([-2 * centres.T, ones, np.square(centres).sum(axis=1)]) / np.square(radii)
    rows = np.column_stack([X, np.einsum("ri,ri->r", X, X), np.ones(len(X))])
    indices, squares = np.empty(len(X), np.intp), np.empty(len(X))
    for block in blocks(len(X), 1 + _DISTANCES_AT_ONCE // len(centres)):
        by_centre = rows[block] @ terms
        each = np.arange(len(by_centre))
        if barred is not None:
            by_centre[each, barred[block]] = np.inf
        indices[block] = by_centre.argmin(axis=1)
        squares[block] = by_centre[each, indices[block]]
    return indices, np.sqrt(np.maximum(squares, 0))


def weighted_means(X: Array, weights: Array, labels: Array) -> tuple[Array, Array]:
    """The means of the clusters that are not empty, and the labels renumbered to match."""
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    order, sizes = np.argsort(labels), np.bincount(labels)
    sums = np.add.reduceat((weights[:, None] * X)[order], np.cumsum(sizes) - sizes)
    return sums / np.bincount(labels, weights)[:, None], labels
