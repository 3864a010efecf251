"""Growing extremely randomised trees (Geurts et al. 2006), whose leaves average several groups.

At a node, every input gets one random threshold, and all are tried at once, an input in each lane.
"""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined, kernel
from pbpbench.models.kernels.memory import load, store
from pbpbench.models.kernels.vectors import at_least, at_most, if_above, lanes, zeros

_DRAWS = 1 << 12  # Random numbers are read from a table, starting at a random place in it.
_ATTEMPTS = 3  # To find thresholds that leave enough groups on both sides.
_WIDEST_VECTOR = 16


class PaddedTable(NamedTuple):
    """The training rows as the kernel reads them."""

    X: Array
    """In float32, and padded with zeros to whole vectors."""
    y: Array
    groups: Array
    least: int
    """The fewest groups in a leaf."""

    @classmethod
    def of(cls, X: Array, y: Array, groups: Array, least: int) -> "PaddedTable":
        padded = np.zeros((len(X), -(-X.shape[1] // _WIDEST_VECTOR) * _WIDEST_VECTOR), np.float32)
        padded[:, : X.shape[1]] = X
        return cls(padded, y.astype(float), groups.astype(np.intp), int(least))


class Nodes(NamedTuple):
    """Depth first, so that a node's left child comes next after it."""

    inputs: Array
    """The input that each node tests."""
    values: Array
    """A node's threshold, or a leaf's mean target."""
    jumps: Array
    """How many nodes further on the right child lies; 0 for a leaf."""


class _Scratch(NamedTuple):
    draws: Array
    cuts: Array
    gains: Array
    pending: Array
    """Nodes yet to grow: their span in the rows, their depth, and a right child's parent or −1."""
    seen: Array
    """For each group, whether it has been counted."""


class Grower:
    """Grows trees on some rows of a table. With a `rate`, each fits what the earlier ones leave."""

    def __init__(
        self,
        table: PaddedTable,
        inputs: int,
        seed: int,
        *,
        depth: int,
        tried: float,
        rate: float = 0.0,
    ) -> None:
        """`tried` is the share of the first `inputs` columns that a node may split on."""
        self.random, width = np.random.default_rng(seed), table.X.shape[1]
        self._table = table._replace(y=table.y.copy())
        self._options = int(inputs), int(depth), float(tried), float(rate)
        # No threshold comes close to the value of the row at either end.
        draws = self.random.uniform(0.02, 0.98, _DRAWS + width).astype(np.float32)
        cuts, gains = np.zeros((2, width), np.float32)
        pending, seen = np.zeros((depth + 2, 4), np.intp), np.zeros(table.groups.max() + 1, bool)
        self._scratch = _Scratch(draws, cuts, gains, pending, seen)

    def grow(self, rows: Array) -> Nodes:
        most = min(2 * len(rows), 2 ** min(self._options[1] + 1, 40))
        nodes = Nodes(
            np.empty(most, np.int32), np.empty(most, np.float32), np.empty(most, np.int32)
        )
        seed = int(self.random.integers(2**31))
        count = _grow(self._table, rows.astype(np.intp), self._scratch, nodes, seed, *self._options)
        return Nodes(*(each[:count].copy() for each in nodes))


@kernel
def _grow(
    table: PaddedTable,
    rows: Array,
    scratch: _Scratch,
    nodes: Nodes,
    seed: int,
    inputs: int,
    most_depth: int,
    tried: float,
    rate: float,
) -> int:
    """Returns the number of nodes."""
    pending, waiting, count = scratch.pending, 1, 0
    _note(pending, 0, 0, len(rows), 0, -1)
    while waiting:
        waiting -= 1
        own, depth = rows[pending[waiting, 0] : pending[waiting, 1]], pending[waiting, 2]
        start, parent = pending[waiting, 0], pending[waiting, 3]
        if parent >= 0:
            nodes.jumps[parent] = count - parent
        mean, best = 0.0, -1
        for row in own:
            mean += table.y[row]
        mean /= len(own)
        for attempt in range(
            _ATTEMPTS if depth < most_depth and len(own) >= 2 * table.least else 0
        ):
            seed = (seed * 1103515245 + 12345) % 2**31
            _try_thresholds(table, own, mean, scratch, inputs, (seed >> 7) % _DRAWS)
            best = _best_input(table, own, scratch, inputs, 1.0 if attempt else tried, seed >> 19)
            if best >= 0:
                break
        if best < 0:
            nodes.inputs[count], nodes.values[count], nodes.jumps[count] = 0, mean, 0
            for row in own:
                table.y[row] -= rate * mean
        else:
            nodes.inputs[count], nodes.values[count] = best, scratch.cuts[best]
            middle = start + _partition(table.X, own, best, scratch.cuts[best])
            _note(pending, waiting, middle, start + len(own), depth + 1, count)
            _note(pending, waiting + 1, start, middle, depth + 1, -1)
            waiting += 2
        count += 1
    return count


@inlined
def _note(pending: Array, at: int, start: int, end: int, depth: int, parent: int) -> None:
    pending[at, 0], pending[at, 1], pending[at, 2], pending[at, 3] = start, end, depth, parent


@inlined
def _try_thresholds(
    table: PaddedTable, rows: Array, mean: float, scratch: _Scratch, inputs: int, draw: int
) -> None:
    """Draw each input's threshold, and find by how much it would lower the squared error."""
    X = table.X
    for first in range(0, inputs, lanes(X)):
        low = high = load(X, (rows[0], first))
        for row in rows:
            low, high = at_most(low, load(X, (row, first))), at_least(high, load(X, (row, first)))
        cut = low + load(scratch.draws, (draw + first,)) * (high - low)
        above, excess = zeros(X), zeros(X)
        for row in rows:
            is_above = if_above(load(X, (row, first)), cut, 1.0, 0.0)
            above += is_above
            excess += is_above * (table.y[row] - mean)
        below = len(rows) - above
        gain = excess * excess / (above * below)
        store(scratch.cuts, (first,), cut)
        store(
            scratch.gains, (first,), if_above(at_most(above, below), table.least - 0.5, gain, 0.0)
        )


@inlined
def _best_input(
    table: PaddedTable, rows: Array, scratch: _Scratch, inputs: int, tried: float, draw: int
) -> int:
    """The input whose threshold gains most and leaves enough groups on both sides, or −1."""
    while True:
        best, most = -1, 0.0
        for each in range(inputs):
            if scratch.gains[each] > most and scratch.draws[draw + each] < tried:
                best, most = each, scratch.gains[each]
        # If each row is a group, `_try_thresholds` has already counted the groups.
        if best < 0 or len(scratch.seen) == len(table.y):
            return best
        if (
            min(
                _groups(table, rows, scratch, best, True),
                _groups(table, rows, scratch, best, False),
            )
            >= table.least
        ):
            return best
        scratch.gains[best] = 0.0


@inlined
def _groups(table: PaddedTable, rows: Array, scratch: _Scratch, column: int, above: bool) -> int:
    """How many groups are on that side of the column's threshold."""
    count = 0
    for row in rows:
        if (table.X[row, column] > scratch.cuts[column]) == above:
            count += not scratch.seen[table.groups[row]]
            scratch.seen[table.groups[row]] = True
    for row in rows:
        scratch.seen[table.groups[row]] = False
    return count


@inlined
def _partition(X: Array, rows: Array, column: int, cut: float) -> int:
    """Move the rows at or below the threshold to the front, without a branch, and count them."""
    middle = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += X[row, column] <= cut
    return middle
