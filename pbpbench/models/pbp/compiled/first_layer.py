"""The first layer. Its inputs x are exact, so g is x and c is x² times one number a unit."""

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.layout import (
    D_MEAN,
    D_VARIANCE,
    MEAN,
    SQUARE,
    TILE,
    VALUE,
    VARIANCE,
    Network,
    Scratch,
)
from pbpbench.models.pbp.compiled.simd import Vector, lanes, load, prefetch, store, zeros
from pbpbench.models.pbp.compiled.updates import absorb_batch, load_weights, store_if_sound

Pair = tuple[Vector, Vector]


@inlined
def stage(X: Array, source: int, scratch: Scratch, row: int) -> None:
    """Copy X[source] and its squares into `row` of the scratch."""
    inputs, width = scratch.inputs, lanes(X)
    whole = X.shape[1] // width * width
    for i in range(0, whole, width):
        x = load(X, (source, i))
        store(inputs, (row, VALUE, i), x)
        store(inputs, (row, SQUARE, i), x * x)
    for i in range(whole, X.shape[1]):
        inputs[row, VALUE, i] = X[source, i]
        inputs[row, SQUARE, i] = X[source, i] * X[source, i]


@inlined
def look_ahead(X: Array, y: Array, order: Array, position: int) -> None:
    """Prefetch the row at `position`: in a shuffled order the hardware cannot guess it."""
    source = order[min(position, len(order) - 1)]
    prefetch(y, (source,))
    for i in range(0, X.shape[1], lanes(X)):
        prefetch(X, (source, i))
    prefetch(X, (source, X.shape[1] - 1))


@inlined
def _add(sums: Pair, inputs: Array, row: int, i: int, factors: Pair) -> Pair:
    """sums + (x, x²) · factors: the step of both the forward pass and the batch's gradient."""
    return (
        sums[0] + inputs[row, VALUE, i] * factors[0],
        sums[1] + inputs[row, SQUARE, i] * factors[1],
    )


@inlined
def _store_moments(net: Network, scratch: Scratch, row: int, unit: int, sums: Pair) -> None:
    scale = net.scales[0]
    store(scratch.units, (0, row, MEAN, unit), sums[0] * scale)
    store(scratch.units, (0, row, VARIANCE, unit), sums[1] * (scale * scale))


@inlined
def _unit_gradients(scratch: Scratch, row: int, unit: int) -> Pair:
    """g / x and c / x²."""
    d_mean = load(scratch.units, (0, row, D_MEAN, unit))
    return d_mean, d_mean * d_mean - 2.0 * load(scratch.units, (0, row, D_VARIANCE, unit))


@inlined
def forward(net: Network, scratch: Scratch, start: int, stop: int) -> None:
    """The units' input moments for the staged rows `start` to `stop`."""
    inputs = scratch.inputs
    for b in range(len(net.first)):
        block, unit = net.first[b], b * lanes(inputs)
        for row in range(start, stop, TILE):
            # Four rows share each load of weights, and eight sums hide the adder's latency.
            s0 = s1 = s2 = s3 = zeros(block), zeros(block)
            for i in range(net.sizes[0] + 1):
                weights = load_weights(block, i)
                s0 = _add(s0, inputs, row, i, weights)
                s1 = _add(s1, inputs, row + 1, i, weights)
                s2 = _add(s2, inputs, row + 2, i, weights)
                s3 = _add(s3, inputs, row + 3, i, weights)
            _store_moments(net, scratch, row, unit, s0)
            _store_moments(net, scratch, row + 1, unit, s1)
            _store_moments(net, scratch, row + 2, unit, s2)
            _store_moments(net, scratch, row + 3, unit, s3)


@inlined
def update_and_forward(net: Network, scratch: Scratch, row: int, next_row: int) -> None:
    """The exact update for `row` and the forward pass of `next_row`, in one sweep of the weights."""
    inputs = scratch.inputs
    for b in range(len(net.first)):
        block, unit = net.first[b], b * lanes(inputs)
        g, c = _unit_gradients(scratch, row, unit)
        sums = zeros(block), zeros(block)
        for i in range(net.sizes[0] + 1):
            m, v = load_weights(block, i)
            vx = v * inputs[row, VALUE, i]
            weights = store_if_sound(block, i, m, v, m + vx * g, v - vx * vx * c)
            sums = _add(sums, inputs, next_row, i, weights)
        _store_moments(net, scratch, next_row, unit, sums)


@inlined
def update_batch(net: Network, scratch: Scratch, rows: int) -> None:
    """The mini-batch update for the first `rows` rows. Σg and Σc never leave the registers."""
    inputs = scratch.inputs
    for b in range(len(net.first)):
        block, unit = net.first[b], b * lanes(inputs)
        for i in range(0, len(block), TILE):
            s0 = s1 = s2 = s3 = zeros(block), zeros(block)
            for row in range(rows):
                gradients = _unit_gradients(scratch, row, unit)
                s0 = _add(s0, inputs, row, i, gradients)
                s1 = _add(s1, inputs, row, i + 1, gradients)
                s2 = _add(s2, inputs, row, i + 2, gradients)
                s3 = _add(s3, inputs, row, i + 3, gradients)
            absorb_batch(block, i, s0[0], s0[1])
            absorb_batch(block, i + 1, s1[0], s1[1])
            absorb_batch(block, i + 2, s2[0], s2[1])
            absorb_batch(block, i + 3, s3[0], s3[1])
