"""The layers after the first: each a ReLU, then weights whose inputs have moments (z, u)."""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import broadcast, load, store, store_totals
from pbpbench.models.kernels.vectors import Pair, Vector, lanes, zeros
from pbpbench.models.pbp.compiled.batch_rule import absorb, absorb_batch, load_sums, store_sums
from pbpbench.models.pbp.compiled.guard import is_gentle, rows_cleared, store_update, strain
from pbpbench.models.pbp.compiled.layout import (
    CDF,
    D_MEAN,
    D_VARIANCE,
    DENSITY,
    INVERSE_S,
    MEAN,
    S_DENSITY,
    TAIL,
    TILE,
    VARIANCE,
    Network,
    S,
    Scratch,
    T,
    U,
    Z,
    load_weights,
)
from pbpbench.models.pbp.compiled.relu import density_and_tail, rectify, rectify_backward, scales

_EXACT, _EXACT_AND_CLEARED, _BATCH = 0, 1, 2  # What a backward pass does with its gradients.


@inlined
def forward(net: Network, scratch: Scratch, start: int, stop: int) -> None:
    """Carry the rows `start` to `stop` from the first layer's moments to the outputs'."""
    for layer in range(1, len(net.scales)):
        for row in range(start, stop):
            _rectify_row(net, scratch.units[layer - 1, row], net.sizes[layer])
        for row in range(start, stop):
            _weigh_row(net, layer, scratch.units[layer - 1, row], scratch.units[layer, row])


@inlined
def _blocks(net: Network, layer: int) -> int:
    """The vectors that hold a layer's inputs and its bias."""
    return net.sizes[layer] // lanes(net.inner) + 1


@inlined
def _rectify_row(net: Network, units: Array, count: int) -> None:
    """The ReLUs of `count` units and the bias.

    Each is one long chain of operations. For the processor to overlap several, the chain is cut in
    three loops.
    """
    vectors = range(0, count + 1, lanes(units))
    for i in vectors:
        s, inverse_s, t = scales(load(units, (MEAN, i)), load(units, (VARIANCE, i)))
        store(units, (S, i), s)
        store(units, (INVERSE_S, i), inverse_s)
        store(units, (T, i), t)
    for i in vectors:
        inverse_s = load(units, (INVERSE_S, i))
        alpha = load(units, (MEAN, i)) * inverse_s
        density, tail = density_and_tail(alpha, load(units, (T, i)), net.relu_table)
        store(units, (S_DENSITY, i), load(units, (S, i)) * density)
        store(units, (DENSITY, i), density * inverse_s)
        store(units, (TAIL, i), tail)
    for i in vectors:
        mean, variance = load(units, (MEAN, i)), load(units, (VARIANCE, i))
        z, u, cdf = rectify(mean, variance, load(units, (S_DENSITY, i)), load(units, (TAIL, i)))
        store(units, (Z, i), z)
        store(units, (U, i), u)
        store(units, (CDF, i), cdf)


@inlined
def _weigh_row(net: Network, layer: int, below: Array, above: Array) -> None:
    weights, scale, blocks = net.inner[layer - 1], net.scales[layer], _blocks(net, layer)
    nothing = zeros(weights), zeros(weights)
    if net.sizes[layer + 1] == 1 and layer == len(net.scales) - 1:
        sums = nothing
        for b in range(blocks):
            # Added last, a block's terms do not wait for those of the block before.
            terms = _add(nothing, weights[b], 0, _inputs(below, b))
            sums = sums[0] + terms[0], sums[1] + terms[1]
        store_totals(above, (MEAN, 0), (sums[0],), scale)
        store_totals(above, (VARIANCE, 0), (sums[1],), scale * scale)
        return
    # Four units share each load of inputs, and the shuffles that add up their lanes.
    for unit in range(0, net.sizes[layer + 1] + 1, TILE):
        s0 = s1 = s2 = s3 = nothing
        for b in range(blocks):
            block, inputs = weights[b], _inputs(below, b)
            s0, s1 = _add(s0, block, unit, inputs), _add(s1, block, unit + 1, inputs)
            s2, s3 = _add(s2, block, unit + 2, inputs), _add(s3, block, unit + 3, inputs)
        store_totals(above, (MEAN, unit), (s0[0], s1[0], s2[0], s3[0]), scale)
        store_totals(above, (VARIANCE, unit), (s0[1], s1[1], s2[1], s3[1]), scale * scale)


@inlined
def _inputs(below: Array, b: int) -> Pair:
    return load(below, (Z, b * lanes(below))), load(below, (U, b * lanes(below)))


@inlined
def _add(sums: Pair, block: Array, unit: int, inputs: Pair) -> Pair:
    """One vector's share of a unit's mean and variance."""
    (m, v), (z, u) = load_weights(block, unit), inputs
    return sums[0] + m * z, sums[1] + v * (z * z + u) + m * m * u


@inlined
def update_exactly(net: Network, scratch: Scratch, row: int) -> bool:
    """Update the inner layers by one row, passing its gradients down to the first layer's units.

    Returns whether it is gentle on all of those.
    """
    sums = scratch.sums
    all_gentle = False  # The output layer is so small that it is always guarded.
    for layer in range(len(net.scales) - 1, 0, -1):
        cleared = rows_cleared(net.inner[layer - 1], all_gentle, scratch.cleared[layer])
        scratch.cleared[layer], all_gentle = cleared, True
        count = net.sizes[layer + 1]
        if count == 1:  # With the count a constant, this copy compiles without a loop over units.
            for b in range(_blocks(net, layer)):
                all_gentle &= is_gentle(_backward(net, scratch, layer, b, row, 1, _EXACT, sums))
        elif cleared:
            for b in range(_blocks(net, layer)):
                strains = _backward(net, scratch, layer, b, row, count, _EXACT_AND_CLEARED, sums)
                all_gentle &= is_gentle(strains)
        else:
            for b in range(_blocks(net, layer)):
                all_gentle &= is_gentle(_backward(net, scratch, layer, b, row, count, _EXACT, sums))
    return all_gentle


@inlined
def update_batch(net: Network, scratch: Scratch, rows: int) -> bool:
    """The same for the first `rows` rows together."""
    all_gentle = False
    for layer in range(len(net.scales) - 1, 0, -1):
        cleared = rows_cleared(net.inner[layer - 1], all_gentle, scratch.cleared[layer])
        scratch.cleared[layer], all_gentle = cleared, True
        count = net.sizes[layer + 1]
        if count == 1:
            for b in range(_blocks(net, layer)):
                all_gentle &= _sum_rows(net, scratch, layer, b, rows, 1, scratch.sums[b:])
            # Afterwards, so that the divisions overlap.
            for b in range(_blocks(net, layer)):
                absorb(net.inner[layer - 1, b], 0, load_sums(scratch.sums, b))
        else:
            for b in range(_blocks(net, layer)):
                all_gentle &= _sum_rows(net, scratch, layer, b, rows, count, scratch.sums)
                absorb_batch(net.inner[layer - 1, b], scratch.sums, count, cleared > 0)
    return all_gentle


@inlined
def _sum_rows(
    net: Network, scratch: Scratch, layer: int, b: int, rows: int, count: int, sums: Array
) -> bool:
    """Fill `sums` with a block's Σg and Σc. Is the batch gentle on the units below?"""
    strains = zeros(sums)
    for unit in range(count):
        store_sums(sums, unit, (strains, strains))
    for row in range(rows):
        strains += _backward(net, scratch, layer, b, row, count, _BATCH, sums)
    return is_gentle(0.5 * strains)


@inlined
def _backward(
    net: Network, scratch: Scratch, layer: int, b: int, row: int, count: int, mode: int, sums: Array
) -> Vector:
    """One row's gradients for a block's weights of `count` units, and for the units below it.

    Returns the strains of those.
    """
    below, above = scratch.units[layer - 1, row], scratch.units[layer, row]
    block, i = net.inner[layer - 1, b], b * lanes(net.inner)
    z, u = _inputs(below, b)
    square = z * z + u

    through_m = through_v = through_m2 = zeros(block)
    for unit in range(count):
        d_mean, twice_dv = broadcast(above, (D_MEAN, unit)), broadcast(above, (D_VARIANCE, unit))
        m, v = load_weights(block, unit)
        m_dv = m * twice_dv
        through_m += m * d_mean
        through_v += v * twice_dv
        through_m2 += m * m_dv
        g = z * d_mean + u * m_dv
        if mode == _BATCH:
            sum_g, sum_c = load_sums(sums, unit)
            store_sums(sums, unit, (sum_g + g, sum_c - square * twice_dv + g * g))
        else:
            c = g * g - square * twice_dv
            store_update(block, unit, m, v, m + v * g, v - v * v * c, mode == _EXACT_AND_CLEARED)

    dz, twice_du = through_m + z * through_v, through_v + through_m2
    d_mean, twice_dv = rectify_backward(
        dz, twice_du, z, load(below, (CDF, i)), load(below, (DENSITY, i))
    )
    scale = net.scales[layer - 1]
    store(below, (D_MEAN, i), d_mean * scale)
    store(below, (D_VARIANCE, i), twice_dv * (scale * scale))
    return strain(load(below, (VARIANCE, i)), d_mean, twice_dv)
