"""The mini-batch rule: v' = v / (1 + v Σc) and m' = m + v' Σg, where c = g² − 2h.

Here g and h are a row's derivatives of log Z by a weight's mean and variance.
"""

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import load, store
from pbpbench.models.kernels.processor import VECTOR_BYTES
from pbpbench.models.kernels.vectors import Pair, Vector, if_above
from pbpbench.models.pbp.compiled.guard import store_update
from pbpbench.models.pbp.compiled.layout import SUM_C, SUM_G, VARIANCE, load_weights


@inlined
def load_sums(sums: Array, i: int) -> Pair:
    return load(sums, (i, SUM_G)), load(sums, (i, SUM_C))


@inlined
def store_sums(sums: Array, i: int, pair: Pair) -> None:
    store(sums, (i, SUM_G), pair[0])
    store(sums, (i, SUM_C), pair[1])


@inlined
def absorb_batch(block: Array, sums: Array, count: int, is_cleared: bool) -> None:
    """The rule for `count` vectors of weights, given their (Σg, Σc)."""
    for i in range(0, count - 1, 2):
        absorb_two(block, i, load_sums(sums, i), load_sums(sums, i + 1), is_cleared)
    if count % 2:
        absorb(block, count - 1, load_sums(sums, count - 1))


@inlined
def absorb(block: Array, i: int, sums: Pair) -> None:
    _shrink(block, i, sums, 1.0 / _divisor(block, i, sums, False), False)


@inlined
def absorb_two(block: Array, i: int, first: Pair, second: Pair, is_cleared: bool) -> None:
    """The vectors at i and i + 1."""
    d0, d1 = _divisor(block, i, first, is_cleared), _divisor(block, i + 1, second, is_cleared)
    if VECTOR_BYTES > 32:  # Dividing these takes Intel 16 cycles, so one division serves both.
        reciprocal = 1.0 / (d0 * d1)
        f0, f1 = reciprocal * d1, reciprocal * d0
    else:
        f0, f1 = 1.0 / d0, 1.0 / d1
    _shrink(block, i, first, f0, is_cleared)
    _shrink(block, i + 1, second, f1, is_cleared)


@inlined
def _divisor(block: Array, i: int, sums: Pair, is_cleared: bool) -> Vector:
    """1 + v Σc. Where that is under 1/2 it is −1, whose negative variance will not be stored."""
    divisor = 1.0 + load(block, (i, VARIANCE)) * sums[1]
    return divisor if is_cleared else if_above(divisor, 0.5, divisor, -1.0)


@inlined
def _shrink(block: Array, i: int, sums: Pair, factor: Vector, is_cleared: bool) -> None:
    m, v = load_weights(block, i)
    new_v = v * factor
    store_update(block, i, m, v, m + new_v * sums[0], new_v, is_cleared)
