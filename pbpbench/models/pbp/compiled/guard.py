"""No unsound weight is ever stored: one that is not finite, or whose variance is not positive.

Testing each new weight costs half as much as computing it, so most rows are cleared a layer at a
time instead. A unit whose input has variance S, and whose derivatives of log Z are dm and dv, has
the *strain* S (dm² + 2 |dv|). Each of its weights adds v (z² + u) + m² u to S, and from that
follows |v c| ≤ 2 strain. So under a strain of 1/4, a row changes no variance by more than half,
and moves no mean by more than its standard deviation. If all weights start far from the limits
of float32, 32 such rows cannot take one there.

A batch is gentle if its rows' strains add up to under 1/2. Its divisor 1 + v Σc then lies between
1/2 and 2, and it counts as one of those rows.
"""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.vectors import (
    Vector,
    absolute,
    all_below,
    at_least,
    at_most,
    by_precision,
    if_above,
    opaque,
    zeros,
)
from pbpbench.models.pbp.compiled.layout import load_weights, store_weights

_GENTLE_STRAIN = 0.25
_ROWS_CLEARED = 32
_LEAST_CLEARED_VARIANCE, _MOST_CLEARED_SQUARE = 1e-12, 1e6


@inlined
def strain(variance: Vector, d_mean: Vector, twice_d_variance: Vector) -> Vector:
    return variance * (d_mean * d_mean + absolute(twice_d_variance))


@inlined
def is_gentle(strains: Vector) -> bool:
    """Whether each of these units has a strain under the bound. One with a NaN has not."""
    return all_below(strains, _GENTLE_STRAIN)


@inlined
def rows_cleared(weights: Array, all_gentle: bool, cleared_before: int) -> int:
    """For how many gentle rows, this one first, a layer needs no guard, given the last answer."""
    if not all_gentle:
        return 0
    if cleared_before > 1:
        return cleared_before - 1
    return _ROWS_CLEARED if _is_far_from_limits(weights) else 0


@inlined
def _is_far_from_limits(weights: Array) -> bool:
    for b in range(len(weights)):
        least, most = zeros(weights) + 1.0, zeros(weights)
        for i in range(weights.shape[1]):
            m, v = load_weights(weights[b], i)
            least = at_most(least, if_above(v, 0.0, v, 1.0))  # Padding stays at 0.
            most = at_least(most, m * m + v)
        if not (
            all_below(_LEAST_CLEARED_VARIANCE - least, 0.0)
            and all_below(most, _MOST_CLEARED_SQUARE)
        ):
            return False
    return True


@inlined
def store_update(
    block: Array, i: int, m: Vector, v: Vector, new_m: Vector, new_v: Vector, is_cleared: bool
) -> tuple[Vector, Vector]:
    """Store the new values where they are sound, else the old ones; return what was stored."""
    if not is_cleared:
        # 0 · x is NaN unless x is finite, which folds three tests into one comparison.
        probe, smallest = new_m * new_v * 0.0 + new_v, by_precision(v, 1e-100, 1e-30)
        # Without `opaque`, these choices would become masked stores, which are very slow on AMD.
        new_m = opaque(if_above(probe, smallest, new_m, m))
        new_v = opaque(if_above(probe, smallest, new_v, v))
    store_weights(block, i, new_m, new_v)
    return new_m, new_v
