"""One hidden layer's part of the Jacobian. Compiled, it takes a third of NumPy's time."""

from collections.abc import Callable

from numba import njit

from pbpbench.models import Array


def _kernel(function: Callable[..., None]) -> Callable[..., None]:
    try:
        return njit(nogil=True, cache=True)(function)
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return njit(nogil=True)(function)


@_kernel
def differentiate_layer(
    inputs: Array, activations: Array, next_weights: Array, next_out: Array, out: Array
) -> None:
    """Fill `out` (units, fan-in, rows) from the next layer's, `next_out`.

    `inputs` is (fan-in, rows), `activations` (next fan-in, rows) and `next_weights`
    (next units, next fan-in). The derivative by a unit's bias is also that by its weighted sum,
    so the biases' entries carry the backward pass.
    """
    units, fan_in, rows = out.shape
    for unit in range(units):
        by_sum = out[unit, fan_in - 1]
        by_sum[:] = 0.0
        for reader in range(len(next_weights)):
            weight, by_next_sum = next_weights[reader, unit], next_out[reader, -1]
            for row in range(rows):
                by_sum[row] += weight * by_next_sum[row]
        for row in range(rows):
            by_sum[row] *= 1.0 - activations[unit, row] * activations[unit, row]
        for source in range(fan_in - 1):
            for row in range(rows):
                out[unit, source, row] = by_sum[row] * inputs[source, row]
