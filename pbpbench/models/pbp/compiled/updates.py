"""How a vector of weights takes in its gradients: g by the mean, h by the variance, c = g² − 2h."""

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.layout import MEAN, SUM_C, SUM_G, TILE, VARIANCE
from pbpbench.models.pbp.compiled.simd import Vector, by_precision, if_above, load, store


@inlined
def load_weights(block: Array, i: int) -> tuple[Vector, Vector]:
    """The means and variances at `i` of a block (i, MEAN | VARIANCE, lane)."""
    return load(block, (i, MEAN)), load(block, (i, VARIANCE))


@inlined
def store_weights(block: Array, i: int, m: Vector, v: Vector) -> None:
    store(block, (i, MEAN), m)
    store(block, (i, VARIANCE), v)


@inlined
def store_if_sound(
    block: Array, i: int, m: Vector, v: Vector, new_m: Vector, new_v: Vector
) -> tuple[Vector, Vector]:
    """Store the new values where both are finite and the variance positive, else the old ones.

    Nothing unchecked is ever written, so the posterior is sound however threads interleave.
    """
    # 0 · x is NaN unless x is finite, which folds three tests into one comparison.
    probe, smallest = new_m * new_v * 0.0 + new_v, by_precision(v, 1e-100, 1e-30)
    m, v = if_above(probe, smallest, new_m, m), if_above(probe, smallest, new_v, v)
    store_weights(block, i, m, v)
    return m, v


@inlined
def absorb_batch(block: Array, sums: Array, count: int) -> None:
    """The mini-batch rule for `count` vectors of weights, rounded up to a tile, given (Σg, Σc)."""
    for i in range(0, count, TILE):
        weights, tile = block[i:], sums[i:]
        d0, d1 = _divisor(weights, tile, 0), _divisor(weights, tile, 1)
        d2, d3 = _divisor(weights, tile, 2), _divisor(weights, tile, 3)
        # A division costs as much as thirty multiplications, so one serves four reciprocals.
        low, high = d0 * d1, d2 * d3
        reciprocal = 1.0 / (low * high)
        _shrink(weights, tile, 0, reciprocal * high * d1)
        _shrink(weights, tile, 1, reciprocal * high * d0)
        _shrink(weights, tile, 2, reciprocal * low * d3)
        _shrink(weights, tile, 3, reciprocal * low * d2)


@inlined
def _divisor(weights: Array, sums: Array, i: int) -> Vector:
    """1 + v Σc. Where that is under 1/2 it is −1, whose negative variance will not be stored."""
    divisor = 1.0 + load(weights, (i, VARIANCE)) * load(sums, (i, SUM_C))
    return if_above(divisor, 0.5, divisor, -1.0)


@inlined
def _shrink(weights: Array, sums: Array, i: int, factor: Vector) -> None:
    m, v = load_weights(weights, i)
    store_if_sound(weights, i, m, v, m + v * factor * load(sums, (i, SUM_G)), v * factor)
