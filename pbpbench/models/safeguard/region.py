"""Where a model's rows lay: a summary that holds no row, and how far new rows are from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.safeguard.clusters import cluster, nearest
from pbpbench.models.scaling import Scaling

FRINGE = 1.5
"""In radii. Ordinary rows lie so far out too, and the calibration has tested those."""
_MOST_CENTRES, _MOST_CENTRES_LATER = 128, 1024
_EDGE_PERCENTILE, _ROWS_WITH_AN_EDGE = 97, 100
_SAMPLED_ROWS = 1024
_LEAST_RADIUS = 0.4  # In standard deviations. Few functions change much over less.
_APART = 1.5, 3.0  # In radii. The second search is for rows that the first mixed with strays.
_THINNEST = 1e-3  # Added to the variance in each direction before it is whitened.
_GROUPS_TO_WHITEN, _MOST_WHITENED = 5, 256  # For each input; and inputs.
_NARROWEST_CELL, _GROUPS_IN_A_DEVIATION = 0.05, 24
_LONE_LEVERAGE = 0.45  # Where only one or two rows vary, their leverage is a half or more.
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
    """Symmetric, so that each whitened column is still mostly its own input."""
    cell_width: float
    cells: Array
    """Each input is cut into cells. These have `least` groups in or beside them."""
    least: int
    """The fewest groups behind a centre or a cell."""

    @classmethod
    def of(cls, X: Array, groups: Array, least: int) -> Self:
        count, inputs, whitening = len(np.unique(groups)), X.shape[1], None
        if 1 < inputs <= min(_MOST_WHITENED, count / _GROUPS_TO_WHITEN):
            variances, directions = np.linalg.eigh(shared_correlation(X))
            whitening = directions / np.sqrt(np.maximum(variances, 0) + _THINNEST) @ directions.T
        width = max(_NARROWEST_CELL, _GROUPS_IN_A_DEVIATION / count)
        empty = cls(X[:0], np.empty((0, 0)), whitening, width, np.empty(0), least)
        sample = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS]
        centres, distances = empty._clusters(X[sample], groups[sample])
        radii = np.maximum(np.percentile(distances, _EDGE_PERCENTILE, axis=1), _LEAST_RADIUS)
        for apart in _APART:
            centres = np.vstack([centres, _islands(X, groups, centres, apart * radii[0], least)])
        radii = np.tile(radii[:, None], len(centres))
        return replace(empty, centres=centres, radii=radii, cells=empty._filled_cells(X, groups))

    @classmethod
    def ball(cls, inputs: int) -> Self:
        """A region that holds nearly all rows of the usual scale, with no gaps."""
        radii = np.array([[inputs**0.5 + 2]])
        return cls(np.zeros((1, inputs)), radii, None, 1.0, np.empty(0), least=0)

    def novelty(self, X: Array) -> Array:
        """The distance to the nearest ball's centre in its radii, in the view where it is more."""
        views = zip(self._views(X), self._views(self.centres), self.radii, strict=True)
        return np.max([nearest(*view)[1] for view in views], axis=0)

    def distance(self, X: Array, relevances: Array) -> Array:
        """How far each row is outside the region, with each input weighed by its relevance."""
        across_gaps = np.linalg.norm(self.gaps(X) * relevances, axis=1)
        return np.maximum(self.beyond_balls(X, relevances), across_gaps)

    def beyond_balls(self, X: Array, relevances: Array) -> Array:
        """The weighted length of the way to the nearest ball, in the view where it is more."""
        lengths = []
        views = zip(self._views(X), self._views(self.centres), self.radii, strict=True)
        for rows, centres, radii in views:
            own, in_radii = nearest(rows, centres, radii)
            outside = 1 - FRINGE / np.maximum(in_radii, FRINGE)
            lengths.append(outside * np.linalg.norm((rows - centres[own]) * relevances, axis=1))
        return np.max(lengths, axis=0)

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
        cells = self._filled_cells(X, groups) if len(self.cells) else self.cells
        region = replace(self, cells=np.union1d(self.cells, cells))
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
        """Each value's place in cells."""
        cells = np.clip(X / self.cell_width, -_CELLS / 4, _CELLS / 4)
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


def _islands(X: Array, groups: Array, centres: Array, apart: float, least: int) -> Array:
    """Further centres, for small clusters that lie apart, like the rows of a rare category."""
    is_apart = nearest(X, centres)[1] > apart
    X, groups = X[is_apart], groups[is_apart]
    count = min(len(np.unique(groups)) // least, _MOST_CENTRES)
    return cluster(X, groups, count, least)[0] if count else centres[:0]


def lone_rows(X: Array) -> Array:
    """Whether each row is one of under three that vary in some direction, like a sole director.

    A covariance that included such a row would give its other inputs away.
    """
    if len(X) < _GROUPS_TO_WHITEN * X.shape[1]:  # In so wide a table, every row is like that.
        return np.zeros(len(X), bool)
    centred = X - X.mean(axis=0)
    precision = np.linalg.pinv(centred.T @ centred, rtol=1e-10, hermitian=True)
    return np.einsum("ri,ri->r", centred @ precision, centred) > _LONE_LEVERAGE - 1 / len(X)


def shared_correlation(X: Array) -> Array:
    """The inputs' correlations, over all but the lone rows."""
    is_lone = lone_rows(X)
    X = X if is_lone.all() else X[~is_lone]
    scaled = Scaling.fit(X).apply(X)
    correlation = scaled.T @ scaled / len(X)
    np.fill_diagonal(correlation, 1)
    return correlation
