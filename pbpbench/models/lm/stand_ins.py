"""Made-up rows, at which H is taken so that a model does not hold the real ones.

H − α I sums a matrix for each row, and a search for rows with the same sum finds the real ones.
Leaving out some of its directions does not prevent that.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import polar

from pbpbench.models import Array
from pbpbench.models.lm.forms import quicker_form
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.posterior import LaplacePosterior
from pbpbench.models.lm.training import Descent
from pbpbench.models.safeguard.clusters import cluster, weighted_means
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.region import lone_rows

_MOST_CENTRES = 1024
_SEED = 271_828  # Not a usual one, or the draws could be a made-up table's own rows.
_NO_SPREAD = 1e-9  # As a share of the largest.


def hessian_gives_rows_away(network: TanhNetwork, n_rows: int) -> bool:
    """Not once the table has twice as many cells as H has distinct entries."""
    return n_rows * network.n_inputs <= network.n_weights**2


class StandIns(NamedTuple):
    X: Array
    counts: Array

    @classmethod
    def of(cls, specimens: Specimens, least: int) -> Self:
        """As many as the real rows but for lone ones, made from clusters of `least` groups or more.

        Each cluster keeps its mean, and its rows are scattered anew with the covariance that all
        clusters have together. An input in which they agree keeps its value, since scattering it
        would teach H a slope that no real row shows.
        """
        X, groups = specimens.X, specimens.groups
        counts = np.ones(len(X)) if specimens.counts is None else specimens.counts
        labels, is_shared = groups.of_specimen, ~lone_rows(X)
        if len(np.unique(labels[is_shared])) >= least:
            X, counts, labels = X[is_shared], counts[is_shared], labels[is_shared]
        wanted = np.clip(len(np.unique(labels)) // least, 1, _MOST_CENTRES)
        centres, own = weighted_means(X, counts, cluster(X, labels, wanted, least)[1])
        deviations = X - centres[own]
        varies = weighted_means(abs(deviations), counts, own)[0] > _NO_SPREAD * abs(X).max(axis=0)
        scatter = _rotated(np.sqrt(counts)[:, None] * deviations, own) * varies[own]
        counts = (np.bincount(own, counts) / np.bincount(own))[own]
        return cls(centres[own] + scatter / np.sqrt(counts)[:, None], counts)

    def posterior(self, descent: Descent) -> LaplacePosterior:
        """The descent's, with H from these rows."""
        real, weights = descent.objective, descent.weights
        form = quicker_form(real.network, len(self.X))
        return LaplacePosterior(real.network, weights, real.covariance_on(form, *self, weights))


def _rotated(deviations: Array, clusters: Array) -> Array:
    """Random ones with the same products DᵀD, which sum to 0 in each cluster."""
    _, spreads, directions = np.linalg.svd(deviations, full_matrices=False)
    rank, room = np.sum(spreads > _NO_SPREAD * spreads[0]), len(clusters) - clusters.max() - 1
    if rank >= room:  # On so wide a table, all its directions would show which rows are in it.
        rank = room // 2
    spreads, directions = spreads[:rank], directions[:rank]
    draws = np.random.default_rng(_SEED).standard_normal(deviations.shape) @ directions.T
    draws -= weighted_means(draws, np.ones(len(draws)), clusters)[0][clusters]
    return (polar(draws)[0] * spreads) @ directions
