"""The first layer for many rows at once: two matrix products each way, in register tiles.

Means go with x, and variances with x². Call one field of one block a *strand*. Going forward, a
tile holds the sums of two strands for four rows. The two are of the same field where possible,
since they then share each input, and putting an input into all lanes is the dearest step.
"""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import broadcast, load, store
from pbpbench.models.kernels.vectors import Pair, lanes, zeros
from pbpbench.models.pbp.compiled.batch_rule import absorb_two
from pbpbench.models.pbp.compiled.first_layer import load_factors, stage
from pbpbench.models.pbp.compiled.layout import (
    C_FACTOR,
    G_FACTOR,
    MEAN,
    PANEL,
    SQUARE,
    TILE,
    VALUE,
    VARIANCE,
    Network,
    Scratch,
)

Strands = tuple[tuple[int, int], tuple[int, int]]
"""Two blocks, and the field of each."""
Place = tuple[int, int]
"""A block, and an input of a panel."""


@inlined
def stage_in_panels(X: Array, source: int, scratch: Scratch, row: int) -> None:
    for p in range(len(scratch.panels)):
        stage(X, source, p * PANEL, scratch.panels[p, row])


@inlined
def panel_size(net: Network, p: int) -> int:
    return min(PANEL, net.sizes[0] + 1 - p * PANEL)


@inlined
def _add(sums: Pair, inputs: Array, i: int, fields: tuple[int, int], factors: Pair) -> Pair:
    left, right = broadcast(inputs, (fields[0], i)), broadcast(inputs, (fields[1], i))
    return sums[0] + left * factors[0], sums[1] + right * factors[1]


@inlined
def forward(net: Network, scratch: Scratch, start: int, stop: int) -> None:
    """The units' input moments for rows `start` (a multiple of TILE) to `stop` of the panels."""
    last = net.blocks - 1
    for p in range(len(scratch.panels)):
        for b in range(0, last, 2):
            for field in range(2):
                _forward_strands(net, scratch, p, ((b, b + 1), (field, field)), start, stop)
        if net.blocks % 2:
            _forward_strands(net, scratch, p, ((last, last), (MEAN, VARIANCE)), start, stop)


@inlined
def _forward_strands(
    net: Network, scratch: Scratch, p: int, strands: Strands, start: int, stop: int
) -> None:
    (left, right), fields = strands
    panel, units, first = scratch.panels[p], scratch.units[0], net.first
    for row in range(start, stop, TILE):
        s0 = s1 = s2 = s3 = zeros(first), zeros(first)
        x0, x1, x2, x3 = panel[row], panel[row + 1], panel[row + 2], panel[row + 3]
        for i in range(panel_size(net, p)):
            at = p * PANEL + i
            weights = load(first, (left, at, fields[0])), load(first, (right, at, fields[1]))
            s0, s1 = _add(s0, x0, i, fields, weights), _add(s1, x1, i, fields, weights)
            s2, s3 = _add(s2, x2, i, fields, weights), _add(s3, x3, i, fields, weights)
        _store_moments(units, row, strands, s0, net.scales[0], p > 0)
        _store_moments(units, row + 1, strands, s1, net.scales[0], p > 0)
        _store_moments(units, row + 2, strands, s2, net.scales[0], p > 0)
        _store_moments(units, row + 3, strands, s3, net.scales[0], p > 0)


@inlined
def _store_moments(
    units: Array, row: int, strands: Strands, sums: Pair, scale: float, add: bool
) -> None:
    blocks, fields = strands
    for k in range(2):
        at = row, fields[k], blocks[k] * lanes(units)
        moment = sums[k] * (scale * scale if fields[k] == VARIANCE else scale)
        store(units, at, moment + load(units, at) if add else moment)


@inlined
def update(net: Network, scratch: Scratch, rows: int, is_cleared: bool) -> None:
    """The mini-batch update for the first `rows` rows of the panels."""
    for row in range(rows):
        units = scratch.units[0, row]
        for unit in range(0, net.sizes[1], lanes(units)):
            store(units, (C_FACTOR, unit), load_factors(units, unit)[1])
    for p in range(len(scratch.panels)):
        for b in range(0, net.blocks - 1, 2):
            for i in range(0, panel_size(net, p), 2):
                _update_tile(net, scratch, p, (b, i), (b + 1, i), rows, is_cleared)
        if net.blocks % 2:
            b = net.blocks - 1
            for i in range(0, panel_size(net, p), TILE):
                _update_tile(net, scratch, p, (b, i), (b, i + 2), rows, is_cleared)


@inlined
def _update_tile(
    net: Network, scratch: Scratch, p: int, left: Place, right: Place, rows: int, is_cleared: bool
) -> None:
    """The weights at two places and the next after each, whose Σg and Σc stay in registers."""
    (b, i), (c, j), start = left, right, p * PANEL
    s0 = s1 = s2 = s3 = zeros(net.first), zeros(net.first)
    for row in range(rows):
        x, units = scratch.panels[p, row], scratch.units[0, row]
        s0, s1 = _add_row(s0, x, units, b, i), _add_row(s1, x, units, b, i + 1)
        s2, s3 = _add_row(s2, x, units, c, j), _add_row(s3, x, units, c, j + 1)
    if is_cleared:  # With the flag a constant, each copy compiles without a branch.
        absorb_two(net.first[b], start + i, s0, s1, True)
        absorb_two(net.first[c], start + j, s2, s3, True)
    else:
        absorb_two(net.first[b], start + i, s0, s1, False)
        absorb_two(net.first[c], start + j, s2, s3, False)


@inlined
def _add_row(sums: Pair, inputs: Array, units: Array, b: int, i: int) -> Pair:
    """A row's g and c."""
    unit = b * lanes(units)
    factors = load(units, (G_FACTOR, unit)), load(units, (C_FACTOR, unit))
    return _add(sums, inputs, i, (VALUE, SQUARE), factors)
