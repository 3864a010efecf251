"""The first layer. Its inputs x are exact, so g is x and c is x² times one number a unit."""

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.layout import (
    D_MEAN,
    D_VARIANCE,
    MEAN,
    PANEL,
    SQUARE,
    SUM_C,
    SUM_G,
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
    for p in range(len(scratch.inputs)):
        panel, count = scratch.inputs[p], min(PANEL, X.shape[1] - p * PANEL)
        whole = count - count % lanes(X)
        for i in range(0, whole, lanes(X)):
            x = load(X, (source, p * PANEL + i))
            store(panel, (row, VALUE, i), x)
            store(panel, (row, SQUARE, i), x * x)
        for i in range(whole, count):
            value = X[source, p * PANEL + i]
            panel[row, VALUE, i], panel[row, SQUARE, i] = value, value * value


@inlined
def look_ahead(X: Array, y: Array, order: Array, position: int) -> None:
    """Prefetch the row at `position`: in a shuffled order the hardware cannot guess it."""
    source = order[min(position, len(order) - 1)]
    prefetch(y, (source,))
    for i in range(0, X.shape[1], lanes(X)):
        prefetch(X, (source, i))
    prefetch(X, (source, X.shape[1] - 1))


@inlined
def _panel_size(net: Network, p: int) -> int:
    return min(PANEL, net.sizes[0] + 1 - p * PANEL)


@inlined
def _add(sums: Pair, panel: Array, row: int, i: int, factors: Pair) -> Pair:
    """sums + (x, x²) · factors: the step of both the forward pass and the batch's gradient."""
    return sums[0] + panel[row, VALUE, i] * factors[0], sums[1] + panel[row, SQUARE, i] * factors[1]


@inlined
def _store_moments(net: Network, units: Array, row: int, unit: int, sums: Pair, add: bool) -> None:
    scale = net.scales[0]
    mean, variance = sums[0] * scale, sums[1] * (scale * scale)
    if add:
        mean += load(units, (row, MEAN, unit))
        variance += load(units, (row, VARIANCE, unit))
    store(units, (row, MEAN, unit), mean)
    store(units, (row, VARIANCE, unit), variance)


@inlined
def _unit_gradients(units: Array, row: int, unit: int) -> Pair:
    """g / x and c / x²."""
    d_mean = load(units, (row, D_MEAN, unit))
    return d_mean, d_mean * d_mean - 2.0 * load(units, (row, D_VARIANCE, unit))


@inlined
def forward(net: Network, scratch: Scratch, start: int, stop: int) -> None:
    """The units' input moments for the staged rows `start` (a multiple of TILE) to `stop`."""
    units = scratch.units[0]
    for p in range(len(scratch.inputs)):
        panel, count = scratch.inputs[p], _panel_size(net, p)
        for b in range(len(net.first)):
            block, unit = net.first[b], b * lanes(units)
            for row in range(start, stop, TILE):
                tile = panel[row:]
                # Four rows share each load of weights, and eight sums hide the adder's latency.
                s0 = s1 = s2 = s3 = zeros(block), zeros(block)
                for i in range(count):
                    weights = load_weights(block, p * PANEL + i)
                    s0 = _add(s0, tile, 0, i, weights)
                    s1 = _add(s1, tile, 1, i, weights)
                    s2 = _add(s2, tile, 2, i, weights)
                    s3 = _add(s3, tile, 3, i, weights)
                _store_moments(net, units, row, unit, s0, p > 0)
                _store_moments(net, units, row + 1, unit, s1, p > 0)
                _store_moments(net, units, row + 2, unit, s2, p > 0)
                _store_moments(net, units, row + 3, unit, s3, p > 0)


@inlined
def clear_gradients(net: Network, scratch: Scratch, row: int) -> None:
    for unit in range(0, scratch.units.shape[3], lanes(net.first)):
        store(scratch.units, (0, row, D_MEAN, unit), zeros(net.first))
        store(scratch.units, (0, row, D_VARIANCE, unit), zeros(net.first))


@inlined
def update_and_forward(net: Network, scratch: Scratch, row: int) -> None:
    """The exact update for `row`, 0 or 1, and the other's forward pass, in one sweep."""
    units, blocks = scratch.units[0], len(net.first)
    for step in range(blocks):
        b = blocks - 1 - step if row else step  # To and fro: the last blocks are still cached.
        block, unit = net.first[b], b * lanes(units)
        g, c = _unit_gradients(units, row, unit)
        sums = zeros(block), zeros(block)
        for p in range(len(scratch.inputs)):
            panel = scratch.inputs[p]
            for i in range(_panel_size(net, p)):
                m, v = load_weights(block, p * PANEL + i)
                vx = v * panel[row, VALUE, i]
                weights = store_if_sound(block, p * PANEL + i, m, v, m + vx * g, v - vx * vx * c)
                sums = _add(sums, panel, 1 - row, i, weights)
        _store_moments(net, units, 1 - row, unit, sums, False)


@inlined
def update_batch(net: Network, scratch: Scratch, rows: int) -> None:
    """The mini-batch update for the first `rows` rows."""
    units = scratch.units[0]
    for p in range(len(scratch.inputs)):
        panel, count = scratch.inputs[p], _panel_size(net, p)
        for b in range(len(net.first)):
            block, unit = net.first[b], b * lanes(units)
            for i in range(0, count, TILE):
                s0 = s1 = s2 = s3 = zeros(block), zeros(block)
                for row in range(rows):
                    gradients = _unit_gradients(units, row, unit)
                    s0 = _add(s0, panel, row, i, gradients)
                    s1 = _add(s1, panel, row, i + 1, gradients)
                    s2 = _add(s2, panel, row, i + 2, gradients)
                    s3 = _add(s3, panel, row, i + 3, gradients)
                _store_sums(scratch.sums, i, s0)
                _store_sums(scratch.sums, i + 1, s1)
                _store_sums(scratch.sums, i + 2, s2)
                _store_sums(scratch.sums, i + 3, s3)
            absorb_batch(block[p * PANEL :], scratch.sums, count)


@inlined
def _store_sums(sums: Array, i: int, pair: Pair) -> None:
    store(sums, (i, SUM_G), pair[0])
    store(sums, (i, SUM_C), pair[1])
