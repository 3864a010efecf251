"""The first layer, a row at a time.

Its inputs x are exact, so a weight's g and c are x and x² times two factors of its unit.
"""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import broadcast, load, prefetch, store
from pbpbench.models.kernels.processor import LINE_BYTES, VECTOR_BYTES
from pbpbench.models.kernels.vectors import Pair, Vector, lanes, zeros
from pbpbench.models.pbp.compiled.guard import store_update
from pbpbench.models.pbp.compiled.layout import (
    D_MEAN,
    D_VARIANCE,
    MEAN,
    SQUARE,
    VALUE,
    VARIANCE,
    Network,
    Scratch,
    load_weights,
)


@inlined
def stage(X: Array, source: int, start: int, inputs: Array) -> None:
    """Fill `inputs` (VALUE | SQUARE, input) from X[source, start:], as far as both reach."""
    count, width = min(inputs.shape[1], X.shape[1] - start), lanes(X)
    if count < width:
        for i in range(count):
            value = X[source, start + i]
            inputs[VALUE, i], inputs[SQUARE, i] = value, value * value
        return
    for whole in range(0, count, width):
        i = min(whole, count - width)  # The last vector overlaps the one before it.
        x = load(X, (source, start + i))
        store(inputs, (VALUE, i), x)
        store(inputs, (SQUARE, i), x * x)


@inlined
def look_ahead(X: Array, y: Array, order: Array, position: int) -> None:
    """Prefetch the row at `position`: in a shuffled order the hardware cannot guess it."""
    source = order[min(position, len(order) - 1)]
    prefetch(y, (source,))
    # Unlike `itemsize`, `lanes` is a constant, which spares two divisions a row.
    for i in range(0, X.shape[1], lanes(X) * (LINE_BYTES // VECTOR_BYTES)):
        prefetch(X, (source, i))
    prefetch(X, (source, X.shape[1] - 1))


@inlined
def _add(sums: Pair, inputs: Array, i: int, weights: Pair) -> Pair:
    x, square = broadcast(inputs, (VALUE, i)), broadcast(inputs, (SQUARE, i))
    return sums[0] + x * weights[0], sums[1] + square * weights[1]


@inlined
def _store_moments(units: Array, unit: int, sums: Pair, scale: float) -> None:
    store(units, (MEAN, unit), sums[0] * scale)
    store(units, (VARIANCE, unit), sums[1] * (scale * scale))


@inlined
def factors_of(d_mean: Vector, twice_d_variance: Vector) -> Pair:
    """A unit's g / x and c / x²."""
    return d_mean, d_mean * d_mean - twice_d_variance


@inlined
def load_factors(units: Array, unit: int) -> Pair:
    return factors_of(load(units, (D_MEAN, unit)), load(units, (D_VARIANCE, unit)))


@inlined
def clear_gradients(net: Network, scratch: Scratch) -> None:
    for unit in range(0, scratch.units.shape[3], lanes(net.first)):
        store(scratch.units, (0, 0, D_MEAN, unit), zeros(net.first))
        store(scratch.units, (0, 0, D_VARIANCE, unit), zeros(net.first))


@inlined
def update_and_forward(net: Network, scratch: Scratch, turn: int, is_cleared: bool) -> None:
    """The exact update for the last row and the forward pass of the next, in one sweep.

    The next row is staged in `scratch.pair[turn]`, and the last in the other place.
    """
    last, following = scratch.pair[1 - turn], scratch.pair[turn]
    units, scale, inputs = scratch.units[0, 0], net.scales[0], net.sizes[0] + 1
    width, pairs = lanes(units), net.blocks // 2 if is_cleared else 0
    nothing = zeros(units), zeros(units)
    # Two blocks share each load of an input, and four sums hide the adder's latency.
    for step in range(pairs):
        b = 2 * (step if turn else pairs - 1 - step)  # Reversed on every other row, for the cache.
        left, right, s0, s1 = net.first[b], net.first[b + 1], nothing, nothing
        g0, g1 = load_factors(units, b * width), load_factors(units, (b + 1) * width)
        for i in range(inputs):
            x = broadcast(last, (VALUE, i))
            w0, w1 = update_weights(left, i, x, g0, True), update_weights(right, i, x, g1, True)
            s0, s1 = _add(s0, following, i, w0), _add(s1, following, i, w1)
        _store_moments(units, b * width, s0, scale)
        _store_moments(units, (b + 1) * width, s1, scale)
    for b in range(2 * pairs, net.blocks):
        block, sums, factors = net.first[b], nothing, load_factors(units, b * width)
        for i in range(inputs):
            weights = update_weights(block, i, broadcast(last, (VALUE, i)), factors, is_cleared)
            sums = _add(sums, following, i, weights)
        _store_moments(units, b * width, sums, scale)


@inlined
def update_weights(block: Array, i: int, x: Vector, factors: Pair, is_cleared: bool) -> Pair:
    (m, v), (g, c) = load_weights(block, i), factors
    vx = v * x
    return store_update(block, i, m, v, m + vx * g, v - vx * (vx * c), is_cleared)
