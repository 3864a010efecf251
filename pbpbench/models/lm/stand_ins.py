"""Made-up rows, at which H is taken so that a model does not hold the real ones.

H − α I sums a matrix for each row, and a search for rows with the same sum finds the real ones.
Leaving out some of its directions does not prevent that.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import polar

from pbpbench.models import Array
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.safeguard.clusters import cluster, weighted_means
from pbpbench.models.safeguard.groups import Specimens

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
    def of(cls, specimens: Specimens, chosen: Array | slice, least: int) -> Self:
        """As many as the chosen rows, made from clusters of `least` groups or more.

        Each cluster keeps its mean, and its rows are scattered anew with the covariance that all
        clusters have together. So the table's mean and covariance stay, and a linear model's H.
        """
        X, groups = specimens.X[chosen], specimens.groups.of_specimen[chosen]
        counts = np.ones(len(X)) if specimens.counts is None else specimens.counts[chosen]
        wanted = np.clip(len(np.unique(groups)) // least, 1, _MOST_CENTRES)
        centres, own = weighted_means(X, counts, cluster(X, groups, wanted, least)[1])
        deviations = np.sqrt(counts)[:, None] * (X - centres[own])
        counts = (np.bincount(own, counts) / np.bincount(own))[own]
        return cls(centres[own] + _rotated(deviations, own) / np.sqrt(counts)[:, None], counts)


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
