"""Where the kernels keep the weights and the numbers that flow between layers.

Vectors run along hidden units. In the first layer those are its outputs; in each later
("inner") layer they are its inputs, so that a single output unit wastes no lanes. A block is the
weights of one vector of hidden units, contiguous, so that its sums stay in registers. Padding has
mean and variance 0, and therefore never learns. `loose_units.py` has the one exception.
"""

import math
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import load, store, with_shape_ending
from pbpbench.models.kernels.processor import LINE_BYTES, VECTOR_BYTES
from pbpbench.models.kernels.vectors import Pair, Vector, lanes
from pbpbench.models.pbp.compiled import relu

TILE = 4
"""Rows, inputs or units whose sums a kernel holds in registers together."""
PANEL = 48
"""Inputs that are staged together. A batch's share of one panel fits in the first-level cache."""

# Fields of `Scratch.units`. Each pass overwrites what it has used, to keep a batch in the cache.
MEAN, VARIANCE = 0, 1  # Of a unit's input. Also the two fields of a weight.
S, INVERSE_S, T = 2, 3, 4  # The `relu.scales` of that input.
S_DENSITY, TAIL = 2, 4  # s φ(α) and Φ(−|α|).
Z, U = 0, 4  # The mean and variance of its ReLU.
CDF, DENSITY = 2, 3  # Φ(α) and φ(α) / s, on the way forward.
D_MEAN, D_VARIANCE = 2, 3  # d log Z by the unit's input sums; the second is kept doubled.
G_FACTOR, C_FACTOR = 2, 3  # In the first layer of a batch, g / x and c / x².
_FIELDS = 5
# Fields of staged inputs.
VALUE, SQUARE = 0, 1
# Fields of `Scratch.sums`.
SUM_G, SUM_C = 0, 1


class Network(NamedTuple):
    first: Array
    """(block of units, input, MEAN | VARIANCE, lane)"""
    blocks: int
    """How many blocks of `first` are of that kind. One more may hold the loose units."""
    inner: Array
    """(layer − 1, block of inputs, unit, MEAN | VARIANCE, lane)"""
    sizes: Array
    """(layers + 1,): the inputs, then the units of each layer, without biases"""
    scales: Array
    """(layers,): 1 / sqrt(inputs + 1)"""
    relu_table: Array
    """(coefficient, lane)"""


class Scratch(NamedTuple):
    pair: Array
    """(2, VALUE | SQUARE, input): two single rows, with the bias's 1 after the last input"""
    panels: Array
    """(panel, row, VALUE | SQUARE, input): the rows of a batch, likewise"""
    units: Array
    """(layer, row, field, unit)"""
    sums: Array
    """(weight vector, SUM_G | SUM_C, lane): a batch's sums for the weights at hand"""
    cleared: Array
    """(layers,): the last answers of `guard.rows_cleared`"""


@inlined
def load_weights(block: Array, i: int) -> Pair:
    """The means and variances at `i` of a block (i, MEAN | VARIANCE, lane)."""
    return load(block, (i, MEAN)), load(block, (i, VARIANCE))


@inlined
def store_weights(block: Array, i: int, m: Vector, v: Vector) -> None:
    store(block, (i, MEAN), m)
    store(block, (i, VARIANCE), v)


@inlined
def with_constant_strides(net: Network, scratch: Scratch) -> tuple[Network, Scratch]:
    """The same arrays. Known strides save an instruction on most memory accesses."""
    width = lanes(net.first)
    first, inner = (
        with_shape_ending(net.first, (2, width)),
        with_shape_ending(net.inner, (2, width)),
    )
    table = with_shape_ending(net.relu_table, (width,))
    panels = with_shape_ending(scratch.panels, (2, PANEL))
    sums = with_shape_ending(scratch.sums, (2, width))
    return (
        Network(first, net.blocks, inner, net.sizes, net.scales, table),
        Scratch(scratch.pair, panels, scratch.units, sums, scratch.cleared),
    )


class Layout:
    """The arrays for one shape of network."""

    def __init__(self, sizes: tuple[int, ...], dtype: str) -> None:
        self.sizes, self.dtype = sizes, np.dtype(dtype)
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        blocks = [size // self.lanes + 1 for size in sizes[1:]]  # Room for the bias too.
        self._first = (blocks[0], _round_up(sizes[0] + 1, TILE), 2, self.lanes)
        # A loose unit costs its vectors, and as much as three more to add up their lanes.
        self._loose_vectors = sizes[0] // self.lanes + 1
        is_loose = sizes[1] % self.lanes * (self._loose_vectors + 3) <= sizes[0]
        self._blocks = blocks[0] - is_loose
        self._inner = (
            len(sizes) - 2,
            max(blocks[:-1], default=0),
            _round_up(max(sizes[2:], default=0) + 1, TILE),
            2,
            self.lanes,
        )
        self._width = _round_up(max(sizes[1:]) + 1, LINE_BYTES // self.dtype.itemsize)

        shapes = [(units, inputs + 1) for inputs, units in pairwise(sizes)]
        ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
        self.layers = [(slice(*part), shape) for part, shape in zip(ends, shapes, strict=True)]
        """Each layer's part of the positions below, and its shape: units, inputs and bias."""
        positions = [self._position(n, *np.indices(shape)) for n, shape in enumerate(shapes)]
        self.mean_positions = np.concatenate(positions, axis=None)
        """Where in the flat buffer each weight's mean lies, by layer, unit and input."""
        self.variance_positions = self.mean_positions + self.lanes

    def new_weights(self) -> Array:
        """The flat buffer behind a `Network`."""
        weights = _aligned_zeros(self.dtype, math.prod(self._first) + math.prod(self._inner))
        # The next layer's bias is one more unit, fixed at mean 1 and variance 0: a ReLU keeps that.
        for layer, inputs in enumerate(self.sizes[:-2]):
            bias = self.sizes[layer + 1]
            if layer or bias < self._blocks * self.lanes:  # Else `new_scratch` sets it.
                weights[self._position(layer, bias, inputs)] = math.sqrt(inputs + 1)
        return weights

    def network(self, weights: Array) -> Network:
        split, sizes = math.prod(self._first), np.array(self.sizes)
        first, inner = weights[:split].reshape(self._first), weights[split:].reshape(self._inner)
        scales = (1 / np.sqrt(sizes[:-1] + 1)).astype(self.dtype)
        return Network(first, self._blocks, inner, sizes, scales, _relu_table(self.dtype))

    def new_scratch(self, rows: int) -> Scratch:
        rows, inputs, layers = _round_up(rows, TILE), self.sizes[0], len(self.sizes) - 1
        pair = _aligned_zeros(self.dtype, 2, 2, _round_up(inputs + 1, self.lanes))
        pair[:, :, inputs] = 1
        panels = _aligned_zeros(self.dtype, inputs // PANEL + 1, rows, 2, PANEL)
        panels[-1, :, :, inputs % PANEL] = 1
        units = _aligned_zeros(self.dtype, layers, rows, _FIELDS, self._width)
        units[0, :, MEAN, self.sizes[1]] = 1
        return Scratch(
            pair,
            panels,
            units,
            sums=_aligned_zeros(
                self.dtype, max(self._width, self._first[1], 2 * PANEL), 2, self.lanes
            ),
            cleared=np.zeros(layers, np.intp),
        )

    def _position(self, layer: int, unit: Array | int, source: Array | int) -> Array:
        if layer == 0:
            block, lane = np.divmod(unit, self.lanes)
            is_loose = block == self._blocks
            vector = np.where(is_loose, lane * self._loose_vectors + source // self.lanes, source)
            index = (block, vector, MEAN, np.where(is_loose, source % self.lanes, lane))
            return np.ravel_multi_index(index, self._first)
        inner_index = (layer - 1, source // self.lanes, unit, MEAN, source % self.lanes)
        return math.prod(self._first) + np.ravel_multi_index(inner_index, self._inner)


@cache
def _relu_table(dtype: np.dtype) -> Array:
    coefficients = relu.coefficients(dtype)
    table = _aligned_zeros(dtype, len(coefficients), VECTOR_BYTES // dtype.itemsize)
    table[:] = coefficients[:, None]
    return table


def _aligned_zeros(dtype: np.dtype, *shape: int) -> Array:
    """Aligned, since a vector that straddles two cache lines costs two accesses."""
    count = math.prod(shape)
    room = np.zeros(count + LINE_BYTES // dtype.itemsize, dtype)
    start = -room.ctypes.data % LINE_BYTES // dtype.itemsize
    return room[start : start + count].reshape(shape)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
