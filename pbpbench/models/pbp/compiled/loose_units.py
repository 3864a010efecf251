"""The first layer's last few units, where they would leave most of a block's lanes empty.

Their vectors run along the inputs instead: 50 units in vectors of 16 then cost little more than
three blocks, not four. The formulas are those of `first_layer.py`.
"""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import broadcast, load, store_totals
from pbpbench.models.kernels.vectors import Pair, lanes, zeros
from pbpbench.models.pbp.compiled.batch_rule import absorb_batch, store_sums
from pbpbench.models.pbp.compiled.first_layer import factors_of, update_weights
from pbpbench.models.pbp.compiled.first_layer_batches import panel_size
from pbpbench.models.pbp.compiled.layout import (
    C_FACTOR,
    D_MEAN,
    D_VARIANCE,
    G_FACTOR,
    MEAN,
    PANEL,
    SQUARE,
    VALUE,
    VARIANCE,
    Network,
    Scratch,
    load_weights,
)


@inlined
def _place(net: Network) -> tuple[Array, int, int]:
    """The block that holds the loose units end to end, the first, and the vectors of each."""
    width = lanes(net.first)
    return net.first[len(net.first) - 1], net.blocks * width, net.sizes[0] // width + 1


@inlined
def _add(sums: Pair, inputs: Array, i: int, factors: Pair) -> Pair:
    x, square = load(inputs, (VALUE, i)), load(inputs, (SQUARE, i))
    return sums[0] + x * factors[0], sums[1] + square * factors[1]


@inlined
def _store_moments(units: Array, unit: int, sums: Pair, scale: float) -> None:
    store_totals(units, (MEAN, unit), (sums[0],), scale)
    store_totals(units, (VARIANCE, unit), (sums[1],), scale * scale)


@inlined
def update_and_forward(net: Network, scratch: Scratch, turn: int, is_cleared: bool) -> None:
    last, following, units = scratch.pair[1 - turn], scratch.pair[turn], scratch.units[0, 0]
    (block, first, vectors), width = _place(net), lanes(units)
    for unit in range(first, net.sizes[1]):
        factors = factors_of(broadcast(units, (D_MEAN, unit)), broadcast(units, (D_VARIANCE, unit)))
        sums, start = (zeros(units), zeros(units)), (unit - first) * vectors
        for j in range(vectors):
            x = load(last, (VALUE, j * width))
            weights = update_weights(block, start + j, x, factors, is_cleared)
            sums = _add(sums, following, j * width, weights)
        _store_moments(units, unit, sums, net.scales[0])


@inlined
def forward(net: Network, scratch: Scratch, start: int, stop: int) -> None:
    (block, first, vectors), width = _place(net), lanes(net.first)
    for row in range(start, stop):
        for unit in range(first, net.sizes[1]):
            sums, at = (zeros(block), zeros(block)), (unit - first) * vectors
            for p in range(len(scratch.panels)):
                for i in range(0, panel_size(net, p), width):
                    sums, at = (
                        _add(sums, scratch.panels[p, row], i, load_weights(block, at)),
                        at + 1,
                    )
            _store_moments(scratch.units[0, row], unit, sums, net.scales[0])


@inlined
def update_batch(net: Network, scratch: Scratch, rows: int, is_cleared: bool) -> None:
    """Follows `first_layer_batches.update`, which leaves every unit's factors in the scratch."""
    (block, first, vectors), units, at = _place(net), scratch.units[0], 0
    for unit in range(first, net.sizes[1]):
        for j in range(vectors):
            p, i = divmod(j * lanes(block), PANEL)
            sums = zeros(block), zeros(block)
            for row in range(rows):
                g, c = (
                    broadcast(units, (row, G_FACTOR, unit)),
                    broadcast(units, (row, C_FACTOR, unit)),
                )
                sums = _add(sums, scratch.panels[p, row], i, (g, c))
            store_sums(scratch.sums, at, sums)
            at += 1
    absorb_batch(block, scratch.sums, at, is_cleared)
