"""Where the kernels keep the weights and the numbers that flow between layers.

Vectors always run along hidden units. In the first layer those are its outputs; in each later
("inner") layer they are its inputs, so that a single output unit wastes no lanes. A block is the
weights of one vector of hidden units, contiguous, so that its sums stay in registers. Padding has
mean and variance 0, and therefore never learns.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.simd import VECTOR_BYTES, as_pairs_of, lanes

TILE = 4
"""Rows, or inputs, whose sums a batch kernel holds in registers together."""
PANEL = 48
"""Inputs that are staged together. A batch's share of one panel fits in the first-level cache."""

# Fields of `Scratch.units`. Each pass overwrites what it has used, to keep a batch in the cache.
MEAN, VARIANCE = 0, 1  # Of a unit's input, then of its ReLU. Also the two fields of a weight.
CDF, DENSITY = 2, 3  # Φ(α) and φ(α) / s, on the way forward.
D_MEAN, D_VARIANCE = 2, 3  # d log Z by the unit's input sums, on the way back.
# Fields of `Scratch.inputs`.
VALUE, SQUARE = 0, 1
# Fields of `Scratch.sums`.
SUM_G, SUM_C = 0, 1


class Network(NamedTuple):
    first: Array
    """(block of units, input, MEAN | VARIANCE, lane)"""
    inner: Array
    """(layer − 1, block of inputs, unit, MEAN | VARIANCE, lane)"""
    sizes: Array
    """(layers + 1,): the inputs, then the units of each layer, without biases"""
    scales: Array
    """(layers,): 1 / sqrt(inputs + 1)"""


class Scratch(NamedTuple):
    inputs: Array
    """(panel, row, VALUE | SQUARE, input), with the bias's 1 after the last input"""
    units: Array
    """(layer, row, field, unit)"""
    sums: Array
    """(weight vector, SUM_G | SUM_C, lane): a batch's sums for the weights at hand"""


@inlined
def with_constant_strides(net: Network, scratch: Scratch) -> tuple[Network, Scratch]:
    """The same arrays. Known strides save an instruction on most memory accesses."""
    width = lanes(net.first)
    first, inner = as_pairs_of(net.first, width), as_pairs_of(net.inner, width)
    inputs, sums = as_pairs_of(scratch.inputs, PANEL), as_pairs_of(scratch.sums, width)
    return Network(first, inner, net.sizes, net.scales), Scratch(inputs, scratch.units, sums)


class Layout:
    """The arrays for one shape of network."""

    def __init__(self, sizes: tuple[int, ...], dtype: str) -> None:
        self.sizes, self.dtype = sizes, np.dtype(dtype)
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        blocks = [size // self.lanes + 1 for size in sizes[1:]]  # Room for the bias too.
        self._first = (blocks[0], _round_up(sizes[0] + 1, TILE), 2, self.lanes)
        self._inner = (
            len(sizes) - 2,
            max(blocks[:-1], default=0),
            _round_up(max(sizes[2:], default=0), TILE),
            2,
            self.lanes,
        )
        self._width = max(blocks) * self.lanes

        self.mean_positions = np.concatenate(
            [self._positions(n).ravel() for n in range(len(blocks))]
        )
        """Where in the flat buffer each weight's mean lies, by layer, unit and input."""
        self.variance_positions = self.mean_positions + self.lanes

    def new_weights(self) -> Array:
        """The flat buffer behind a `Network`."""
        weights = self._zeros(math.prod(self._first) + math.prod(self._inner))
        # The next layer's bias is one more unit, fixed at mean 1 and variance 0: a ReLU keeps that.
        block, lane = divmod(self.sizes[1], self.lanes)
        self.network(weights).first[block, self.sizes[0], MEAN, lane] = math.sqrt(self.sizes[0] + 1)
        return weights

    def network(self, weights: Array) -> Network:
        split, sizes = math.prod(self._first), np.array(self.sizes)
        first, inner = weights[:split].reshape(self._first), weights[split:].reshape(self._inner)
        return Network(first, inner, sizes, (1 / np.sqrt(sizes[:-1] + 1)).astype(self.dtype))

    def new_scratch(self, rows: int) -> Scratch:
        rows = _round_up(rows, TILE)
        last_panel, bias = divmod(self.sizes[0], PANEL)
        inputs = self._zeros(last_panel + 1, rows, 2, PANEL)
        inputs[last_panel, :, :, bias] = 1
        units = self._zeros(len(self.sizes) - 1, rows, 4, self._width)
        for layer, size in enumerate(self.sizes[1:]):
            units[layer, :, MEAN, size] = 1
        return Scratch(inputs, units, self._zeros(max(self._width, PANEL), 2, self.lanes))

    def _positions(self, layer: int) -> Array:
        inputs, units = list(pairwise(self.sizes))[layer]
        unit, source = np.indices((units, inputs + 1))
        if layer == 0:
            index = (unit // self.lanes, source, MEAN, unit % self.lanes)
            return np.ravel_multi_index(index, self._first)
        inner_index = (layer - 1, source // self.lanes, unit, MEAN, source % self.lanes)
        return math.prod(self._first) + np.ravel_multi_index(inner_index, self._inner)

    def _zeros(self, *shape: int) -> Array:
        """Aligned, since a vector that straddles two cache lines costs two accesses."""
        count = math.prod(shape)
        room = np.zeros(count + self.lanes, self.dtype)
        start = -room.ctypes.data % VECTOR_BYTES // self.dtype.itemsize
        return room[start : start + count].reshape(shape)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
