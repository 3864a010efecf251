"""Piecewise-linear inputs (Gorishniy et al. 2022), with which a network can learn sharp bends."""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.committee.members.neighbours import nearest_groups

_SHORTEST_RAMP = 1e-6  # In standard deviations. Values nearer than this are the same in float32.
_CELLS_AT_ONCE = 1 << 16


class Ramps(NamedTuple):
    """Each ramp rises from −1 to 1 while one input goes from one of its quantiles to the next."""

    inputs: Array
    starts: Array
    ends: Array

    @classmethod
    def fit(cls, X: Array, groups: Array, most_an_input: int, least_averaged: int) -> "Ramps":
        """An input gets fewer ramps where its quantiles coincide, and none if it has two values."""
        ranks = np.linspace(0, len(X) - 1, most_an_input + 1).round().astype(int)
        edges = np.array([_edges(column, groups, ranks, least_averaged) for column in X.T])
        rises = np.diff(edges) > _SHORTEST_RAMP
        inputs, steps = np.nonzero(rises & (rises.sum(axis=1, keepdims=True) > 1))
        return cls(inputs, edges[inputs, steps], edges[inputs, steps + 1])

    def beside(self, X: Array) -> Array:
        """The inputs and then the ramps, in float32. Only the inputs go on beyond the data."""
        wide = np.empty((len(X), X.shape[1] + len(self.inputs)), np.float32)
        wide[:, : X.shape[1]] = X
        for rows in blocks(len(X), 1 + _CELLS_AT_ONCE // wide.shape[1]):
            progress = (X[rows, self.inputs] - self.starts) / (self.ends - self.starts)
            wide[rows, X.shape[1] :] = np.clip(2 * progress - 1, -1, 1)
        return wide


def _edges(column: Array, groups: Array, ranks: Array, least: int) -> Array:
    """The column's value at each rank, averaged over the `least` nearest groups to hide the row."""
    values = np.sort(column)[ranks]
    return np.sort(
        [column[nearest_groups(abs(column - each), groups, least)].mean() for each in values]
    )
