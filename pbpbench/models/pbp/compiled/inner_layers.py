"""The layers after the first: each a ReLU, then weights whose inputs have moments (z, u)."""

from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.layout import (
    CDF,
    D_MEAN,
    D_VARIANCE,
    DENSITY,
    MEAN,
    SUM_C,
    SUM_G,
    VARIANCE,
    Network,
    Scratch,
)
from pbpbench.models.pbp.compiled.relu import prepare, rectify, rectify_backward
from pbpbench.models.pbp.compiled.simd import lanes, load, store, total, zeros
from pbpbench.models.pbp.compiled.updates import absorb_batch, load_weights, store_if_sound


@inlined
def forward(net: Network, scratch: Scratch, row: int) -> None:
    """Carry `row` from the first layer's sums to the outputs' moments."""
    width = lanes(net.inner)
    for layer in range(1, len(net.scales)):
        below, above = scratch.units[layer - 1, row], scratch.units[layer, row]
        weights, scale = net.inner[layer - 1], net.scales[layer]
        blocks = net.sizes[layer] // width + 1
        following = prepare(load(below, (MEAN, 0)), load(below, (VARIANCE, 0)))
        for b in range(blocks):
            i, ahead, current = b * width, min(b + 1, blocks - 1) * width, following
            following = prepare(load(below, (MEAN, ahead)), load(below, (VARIANCE, ahead)))
            z, u, cdf, density = rectify(current)
            store(below, (MEAN, i), z)
            store(below, (VARIANCE, i), u)
            store(below, (CDF, i), cdf)
            store(below, (DENSITY, i), density)
        for unit in range(net.sizes[layer + 1]):
            mean = variance = zeros(weights)
            for b in range(blocks):
                m, v = load_weights(weights[b], unit)
                z, u = load(below, (MEAN, b * width)), load(below, (VARIANCE, b * width))
                mean += m * z
                variance += v * (z * z + u) + m * m * u
            above[MEAN, unit] = total(mean) * scale
            above[VARIANCE, unit] = total(variance) * (scale * scale)


@inlined
def backward(net: Network, scratch: Scratch, start: int, stop: int, exact: bool) -> None:
    """Update the inner layers from rows `start` to `stop`, and pass their gradients down.

    With `exact`, one row takes the exact update; otherwise the rows make one mini-batch.
    """
    for layer in range(len(net.scales) - 1, 0, -1):
        for b in range(net.sizes[layer] // lanes(net.inner) + 1):
            if not exact:
                for unit in range(len(net.inner[0, 0])):
                    store(scratch.sums, (unit, SUM_G), zeros(net.inner))
                    store(scratch.sums, (unit, SUM_C), zeros(net.inner))
            for row in range(start, stop):
                _backward_block(net, scratch, layer, b, row, exact)
            if not exact:
                absorb_batch(net.inner[layer - 1, b], scratch.sums, net.sizes[layer + 1])


@inlined
def _backward_block(
    net: Network, scratch: Scratch, layer: int, b: int, row: int, exact: bool
) -> None:
    below, above = scratch.units[layer - 1, row], scratch.units[layer, row]
    block, sums, i = net.inner[layer - 1, b], scratch.sums, b * lanes(net.inner)
    z, u = load(below, (MEAN, i)), load(below, (VARIANCE, i))
    twice_u, twice_square = 2.0 * u, 2.0 * (z * z + u)

    through_m = through_v = through_m2 = zeros(block)
    for unit in range(net.sizes[layer + 1]):
        d_mean, d_variance = above[D_MEAN, unit], above[D_VARIANCE, unit]
        m, v = load_weights(block, unit)
        m_dv = m * d_variance
        through_m += m * d_mean
        through_v += v * d_variance
        through_m2 += m * m_dv
        g = z * d_mean + twice_u * m_dv
        c = g * g - twice_square * d_variance
        if exact:
            store_if_sound(block, unit, m, v, m + v * g, v - v * v * c)
        else:
            store(sums, (unit, SUM_G), load(sums, (unit, SUM_G)) + g)
            store(sums, (unit, SUM_C), load(sums, (unit, SUM_C)) + c)

    dz, du = through_m + 2.0 * z * through_v, through_v + through_m2
    d_mean, d_variance = rectify_backward(
        dz, du, z, load(below, (CDF, i)), load(below, (DENSITY, i))
    )
    scale = net.scales[layer - 1]
    store(below, (D_MEAN, i), d_mean * scale)
    store(below, (D_VARIANCE, i), d_variance * (scale * scale))
