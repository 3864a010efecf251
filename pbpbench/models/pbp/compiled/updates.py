"""How a vector of weights takes in its gradients: g by the mean, h by the variance, c = g² − 2h."""

from pbpbench.models import Array
from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.layout import MEAN, VARIANCE
from pbpbench.models.pbp.compiled.simd import Vector, by_precision, if_above, load, store


@inlined
def load_weights(block: Array, i: int) -> tuple[Vector, Vector]:
    """The means and variances at `i` of a block (i, MEAN | VARIANCE, lane)."""
    return load(block, (i, MEAN)), load(block, (i, VARIANCE))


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
    store(block, (i, MEAN), m)
    store(block, (i, VARIANCE), v)
    return m, v


@inlined
def batch_divisor(block: Array, i: int, sum_c: Vector) -> Vector:
    """1 + v Σc. Where that is under 1/2 it is −1, whose negative variance will not be stored."""
    divisor = 1.0 + load(block, (i, VARIANCE)) * sum_c
    return if_above(divisor, 0.5, divisor, -1.0)


@inlined
def absorb_batch(block: Array, i: int, sum_g: Vector, shrinkage: Vector) -> None:
    """The mini-batch rule, given 1 / `batch_divisor`: the rows' precisions add up."""
    m, v = load_weights(block, i)
    new_v = v * shrinkage
    store_if_sound(block, i, m, v, m + new_v * sum_g, new_v)
