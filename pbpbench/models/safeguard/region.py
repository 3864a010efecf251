"""Where a model's rows lay: a summary that holds no row, and how far new rows are from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.safeguard.clusters import cluster, nearest

_MOST_CENTRES, _MOST_CENTRES_LATER = 128, 1024
_EDGE_PERCENTILE, _ROWS_WITH_AN_EDGE = 97, 100
_SAMPLED_ROWS = 1024
_LEAST_RADIUS = 0.4  # In standard deviations. Few functions change much over less.
_APART = 1.5  # In radii.
_THINNEST = 1e-3  # Added to the variance in each direction before it is whitened.
_GROUPS_TO_WHITEN, _MOST_WHITENED = 5, 256  # For each input; and inputs.
_NARROWEST_CELL, _GROUPS_IN_A_DEVIATION = 0.05, 24
_TAIL_SHARE = 0.03
_CELLS = 1 << 32  # For each input. So one sorted array holds the cells of all.


@dataclass(frozen=True, eq=False)
class Region:
    """Balls around the centres of clusters, and the stretches of each input that have rows.

    All of it is for standardised inputs. The balls are seen twice: as they are, and whitened,
    where a new combination of inputs that have always moved together is far away.
    """

    centres: Array
    radii: Array
    """(views, centres)"""
    whitening: Array | None
    tails: Array
    """(4, inputs): where the lower one ends and begins, and where the upper one begins and ends."""
    cell_width: float
    cells: Array
    """Each input is cut into cells. These have `least` groups in or beside them."""
    least: int
    """The fewest groups behind a centre, a cell or a tail."""

    @classmethod
    def of(cls, X: Array, groups: Array, least: int) -> Self:
        count, inputs, whitening = len(np.unique(groups)), X.shape[1], None
        if 1 < inputs <= min(_MOST_WHITENED, count / _GROUPS_TO_WHITEN):
            variances, directions = np.linalg.eigh(np.cov(X, rowvar=False))
            whitening = directions / np.sqrt(np.maximum(variances, 0) + _THINNEST)
        width = max(_NARROWEST_CELL, _GROUPS_IN_A_DEVIATION / count)
        tails = _tails(X, width, least)
        empty = cls(X[:0], np.empty((0, 0)), whitening, tails, width, np.empty(0), least)
        sample = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS]
        centres, distances = empty._clusters(X[sample], groups[sample])
        # The rows that the whitening was fitted to lie closer together in it than new ones will.
        distances[1:] *= count / max(1, count - inputs)
        radii = np.maximum(np.percentile(distances, _EDGE_PERCENTILE, axis=1), _LEAST_RADIUS)
        centres = np.vstack([centres, _islands(X, groups, centres, radii[0], least)])
        radii = np.tile(radii[:, None], len(centres))
        return replace(empty, centres=centres, radii=radii, cells=empty._filled_cells(X, groups))

    @classmethod
    def ball(cls, inputs: int) -> Self:
        """A region that holds nearly all rows of the usual scale, with no gaps."""
        radii, tails = np.array([[inputs**0.5 + 2]]), np.zeros((4, inputs))
        return cls(np.zeros((1, inputs)), radii, None, tails, 1.0, np.empty(0), least=0)

    def novelty(self, X: Array) -> Array:
        """The distance to the nearest ball's centre in its radii, in the view where it is more."""
        views = zip(self._views(X), self._views(self.centres), self.radii, strict=True)
        return np.max([nearest(*view)[1] for view in views], axis=0)

    def gaps(self, X: Array) -> Array:
        """How far each value is from the stretches of its input that have rows: (rows, inputs)."""
        positions = self._positions(X)
        edges = np.r_[-np.inf, self.cells, np.inf]
        after = np.searchsorted(edges, positions)
        cells = np.minimum(positions - edges[after - 1] - 1, edges[after] - positions)
        # An input with no filled cell has no stretch to be far from.
        return np.where(cells < _CELLS / 2, np.maximum(cells, 0), 0) * self.cell_width

    def extended(self, X: Array, is_ample: bool) -> Self:
        """With balls around further rows. Unless they are ample, only close clusters get one."""
        groups = np.arange(len(X))
        region = replace(self, cells=np.union1d(self.cells, self._filled_cells(X, groups)))
        if len(X := X[self.novelty(X) > 1]) < self.least:
            return region
        centres, distances = self._clusters(X, groups[: len(X)])
        usual = self.radii.min(axis=1)
        # A few rows are the scattered ends of a stream, and their edge would lie far too far out.
        edge = _EDGE_PERCENTILE if len(X) >= _ROWS_WITH_AN_EDGE else 50
        radii = np.maximum(np.percentile(distances, edge, axis=1), usual)
        # A ball around a few scattered rows would vouch for all that lies between them.
        centres = centres[is_ample | (self.novelty(centres) > np.max(radii / usual))]
        return replace(
            region,
            centres=np.vstack([self.centres, centres]),
            radii=np.hstack([self.radii, np.tile(radii[:, None], len(centres))]),
        )._thinned()

    def _thinned(self) -> Self:
        """Fewer and larger balls, once a stream has brought too many."""
        if len(self.centres) <= _MOST_CENTRES_LATER:
            return self
        count = len(self.centres)
        centres, labels = cluster(self.centres, np.arange(count), count // 3)
        moves = np.linalg.norm(self._views(self.centres - centres[labels]), axis=2)
        radii = np.zeros((len(centres), len(moves)))
        np.maximum.at(radii, labels, (self.radii + moves).T)
        return replace(self, centres=centres, radii=radii.T)

    def _views(self, X: Array) -> list[Array]:
        return [X] if self.whitening is None else [X, X @ self.whitening]

    def _clusters(self, X: Array, groups: Array) -> tuple[Array, Array]:
        """The clusters' centres, and each row's distance (views, rows) as if it were a new row."""
        count = np.clip(len(np.unique(groups)) // (2 * self.least), 1, _MOST_CENTRES)
        centres, own = cluster(X, groups, count, self.least)
        sizes = np.bincount(own, 1 / np.bincount(groups)[groups])
        distances = []
        without_own_pull = np.maximum(sizes, 2)[own] / np.maximum(sizes - 1, 1)[own]
        for rows, points in zip(self._views(X), self._views(centres), strict=True):
            to_own = without_own_pull * np.linalg.norm(rows - points[own], axis=1)
            distances.append(np.minimum(to_own, nearest(rows, points, barred=own)[1]))
        return centres, np.array(distances)

    def _positions(self, X: Array) -> Array:
        """Each value's place in cells. A tail is one point, as new rows may lie all along it."""
        lowest, low, high, highest = self.tails
        folded = X - np.clip(X, lowest, low) + low - np.clip(X, high, highest) + high
        cells = np.clip(folded / self.cell_width, -_CELLS / 4, _CELLS / 4)
        return cells + _CELLS * np.arange(X.shape[1])

    def _filled_cells(self, X: Array, groups: Array) -> Array:
        cells, beside = np.floor(self._positions(X)), np.array([[-1], [0], [1]])
        if len(np.unique(groups)) < len(groups):
            # A group counts once in a cell. Complex numbers make pairs that `unique` can sort.
            pairs = np.unique((cells + 1j * groups[:, None]).ravel() + beside)
            near, counts = np.unique(pairs.real, return_counts=True)
        else:
            cells, counts = np.unique(cells, return_counts=True)
            near, index = np.unique((cells + beside).ravel(), return_inverse=True)
            counts = np.bincount(index, np.tile(counts, len(beside)))
        return near[counts >= self.least]


def _islands(X: Array, groups: Array, centres: Array, radius: float, least: int) -> Array:
    """Further centres, for small clusters that lie apart, like the rows of a rare category."""
    is_apart = nearest(X, centres, radius)[1] > _APART
    X, groups = X[is_apart], groups[is_apart]
    if not (count := min(len(np.unique(groups)) // least, _MOST_CENTRES)):
        return centres[:0]
    islands, own = cluster(X, groups, count, least)
    # The mean of scattered rows is near none of them.
    return islands[np.unique(own[np.linalg.norm(X - islands[own], axis=1) < radius])]


def _tails(X: Array, width: float, few: int) -> Array:
    """`Region.tails`. A tail reaches twice as far as its `few` outermost rows do on average."""
    ordered = np.sort(X.T)
    inner = min(int(_TAIL_SHARE * len(X)) + 1, max(0, len(X) // 2 - few))
    lowest, low = (ordered[:, start:][:, :few].mean(axis=1) for start in (0, inner))
    highest, high = (ordered[:, ::-1][:, start:][:, :few].mean(axis=1) for start in (0, inner))
    return np.round(np.array([2 * lowest - low, low, high, 2 * highest - high]) / width) * width
