"""Passes over rows: the kernels that Python calls.

X is (rows, inputs) in the network's precision, y is (rows,) in float64, `order` holds the indices
of the rows to visit, and `noise` is the Gamma's (a, b), updated in place. Those that learn return
the number of updates made and the rows' total leverage.
"""

import math

from pbpbench.models import Array
from pbpbench.models.pbp.compiled import first_layer, inner_layers
from pbpbench.models.pbp.compiled.gamma import update_gamma
from pbpbench.models.pbp.compiled.heads import observe
from pbpbench.models.pbp.compiled.jit import inlined, kernel
from pbpbench.models.pbp.compiled.layout import (
    MEAN,
    TILE,
    VARIANCE,
    Network,
    Scratch,
    with_constant_strides,
)
from pbpbench.models.pbp.compiled.simd import flush_denormals
from pbpbench.models.pbp.likelihoods import LEVERAGE_LIMIT

CHUNK = 16
"""Rows that go through the first layer together, while a block of weights is in the cache."""


@inlined
def _observe_row(
    net: Network, scratch: Scratch, row: int, likelihood: int, target: float, noise_variance: float
) -> tuple[float, float, float]:
    inner_layers.forward(net, scratch, row)
    last = len(net.scales) - 1
    outputs, count, scale = scratch.units[last, row], net.sizes[last + 1], net.scales[last]
    return observe(likelihood, outputs, count, scale, target, noise_variance)


@kernel
def learn_rows(
    net: Network, scratch: Scratch, noise: Array, likelihood: int, X: Array, y: Array, order: Array
) -> tuple[int, float]:
    """Take in the rows one at a time, by the exact update."""
    net, scratch = with_constant_strides(net, scratch)
    was_flushing = flush_denormals(True)
    a, b = noise[0], noise[1]
    total_leverage = 0.0
    first_layer.clear_gradients(net, scratch, 1)
    for position in range(len(order) + 1):
        row = position & 1  # This row and the last take turns in two places of the scratch.
        first_layer.look_ahead(X, y, order, position + 2)
        source = order[min(position, len(order) - 1)]
        first_layer.stage(X, source, scratch, row)
        # The last row's update of the first layer; at the start, one with no gradient.
        first_layer.update_and_forward(net, scratch, 1 - row)
        if position < len(order):
            share, loss, variance = _observe_row(
                net, scratch, row, likelihood, y[source], b / (a - 1)
            )
            total_leverage += share
            if not math.isnan(loss):
                a, b = update_gamma(a, b, loss, variance)
            inner_layers.backward(net, scratch, row, row + 1, True)
    noise[0], noise[1] = a, b
    flush_denormals(was_flushing)
    return len(order), total_leverage


@kernel
def learn_batches(
    net: Network,
    scratch: Scratch,
    noise: Array,
    likelihood: int,
    X: Array,
    y: Array,
    order: Array,
    batch_size: int,
) -> tuple[int, float]:
    """Take in the rows by mini-batches, each ended early at the limit on leverage."""
    net, scratch = with_constant_strides(net, scratch)
    was_flushing = flush_denormals(True)
    a, b = noise[0], noise[1]
    done = batches = 0
    expected, total_leverage = batch_size, 0.0
    while done < len(order):
        size, noise_variance = min(batch_size, len(order) - done), b / (a - 1)
        rows, forwarded, leverage = 0, 0, 0.0
        while rows < size and leverage < LEVERAGE_LIMIT:
            if rows == forwarded:
                # Rows forwarded beyond an early end are wasted, so expect the last batch's length.
                tiles = max(1, (min(CHUNK, expected - rows) + TILE - 1) // TILE)
                forwarded = min(rows + tiles * TILE, size)
                for row in range(rows, forwarded):
                    first_layer.stage(X, order[done + row], scratch, row)
                first_layer.forward(net, scratch, rows, forwarded)
            first_layer.look_ahead(X, y, order, done + rows + min(CHUNK, size))
            target = y[order[done + rows]]
            share, loss, variance = _observe_row(
                net, scratch, rows, likelihood, target, noise_variance
            )
            if not math.isnan(loss):
                a, b = update_gamma(a, b, loss, variance)
            rows, leverage = rows + 1, leverage + share
        inner_layers.backward(net, scratch, 0, rows, False)
        first_layer.update_batch(net, scratch, rows)
        done, batches, total_leverage = done + rows, batches + 1, total_leverage + leverage
        expected = rows
    noise[0], noise[1] = a, b
    flush_denormals(was_flushing)
    return batches, total_leverage


@kernel
def predict(net: Network, scratch: Scratch, X: Array, mean: Array, variance: Array) -> None:
    """Fill `mean` and `variance`, both (rows, outputs), with the outputs' moments."""
    net, scratch = with_constant_strides(net, scratch)
    was_flushing = flush_denormals(True)
    last = len(net.scales) - 1
    for start in range(0, len(X), CHUNK):
        rows = min(CHUNK, len(X) - start)
        for row in range(rows):
            first_layer.stage(X, start + row, scratch, row)
        first_layer.forward(net, scratch, 0, rows)
        for row in range(rows):
            inner_layers.forward(net, scratch, row)
            for k in range(mean.shape[1]):
                mean[start + row, k] = scratch.units[last, row, MEAN, k]
                variance[start + row, k] = scratch.units[last, row, VARIANCE, k]
    flush_denormals(was_flushing)
