"""Many trees in a few arrays, and their predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.committee.members.growing import Nodes
from pbpbench.models.kernels.jit import kernel

_AT_ONCE = 8  # Each step down a tree waits for the last, so several trees take theirs in turn.


class Forest(NamedTuple):
    """The trees' `Nodes`, end to end."""

    roots: Array
    inputs: Array
    values: Array
    jumps: Array

    @classmethod
    def of(cls, trees: Sequence[Nodes]) -> "Forest":
        inputs, values, jumps = map(np.concatenate, zip(*trees, strict=True))
        roots = np.cumsum([0, *(len(tree.jumps) for tree in trees[:-1])])
        return cls(roots, inputs.astype(np.min_scalar_type(inputs.max())), values, jumps)

    def leaf_values(self, X: Array) -> Array:
        """Each tree's prediction for each row: (rows, trees)."""
        return self.sums(X, np.arange(len(self.roots)), np.float32)

    def sums(self, X: Array, owners: Array, dtype: type = np.float64) -> Array:
        """The sum of each owner's trees' predictions: (rows, owners)."""
        sums: Array = np.zeros((len(X), owners[-1] + 1), dtype)
        _add_leaves(
            self, owners, np.ascontiguousarray(X, np.float32), np.empty(_AT_ONCE, np.intp), sums
        )
        return sums


@kernel
def _add_leaves(forest: Forest, owners: Array, X: Array, nodes: Array, sums: Array) -> None:
    roots, inputs, values, jumps = forest
    for first in range(0, len(roots), _AT_ONCE):
        for row in range(len(X)):
            x, moving = X[row], 1
            for k in range(_AT_ONCE):
                nodes[k] = roots[min(first + k, len(roots) - 1)]
            while moving:
                moving = 0
                for k in range(_AT_ONCE):
                    node = np.uintp(nodes[k])
                    jump = jumps[node]
                    # With no branch: 1 to the left, the jump to the right, and 0 from a leaf.
                    nodes[k] += max(jump * (x[inputs[node]] > values[node]), min(jump, 1))
                    moving |= jump
            for k in range(min(_AT_ONCE, len(roots) - first)):
                sums[row, owners[first + k]] += values[nodes[k]]
