"""Which form of H's algebra trains a network on a table, and whether it fits in memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from pbpbench.models.lm.covariance import is_low_rank
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.row_form import RowForm
from pbpbench.models.lm.weight_form import WeightForm
from pbpbench.models.safeguard.groups import FEWEST_GROUPS

# The row form makes more calls for each hidden layer. They cost as much as this many entries
# of the matrix, as measured on nets of 20 to 300 weights.
_ENTRIES_A_LAYER = 4_500
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def quicker_form(network: TanhNetwork, n_rows: int) -> type[RowForm | WeightForm]:
    overhead = _ENTRIES_A_LAYER * max(len(network.hidden_sizes), 1)
    return RowForm if n_rows**2 + overhead < network.n_weights**2 else WeightForm


def check_memory(
    network: TanhNetwork, n_rows: int, *, with_folds: bool, with_stand_ins: bool
) -> None:
    needed = needed_bytes(network, n_rows, with_folds, with_stand_ins)
    if needed > (present := _memory_bytes()):
        raise ValueError(
            f"A network of {network.n_weights:,} weights needs {needed / 1e9:,.1f} GB for "
            f"Levenberg-Marquardt's matrices on {n_rows:,} rows, and this machine has "
            f"{present / 1e9:,.1f} GB. Use fewer units or inputs, or PBPRegressor, whose memory "
            "is linear in the weights."
        )


def needed_bytes(network: TanhNetwork, n_rows: int, with_folds: bool, with_stand_ins: bool) -> int:
    """About the most that a fit holds at once, beside its copies of the data."""
    W = network.n_weights
    entries = (1 + with_stand_ins) * _training_entries(network, n_rows)
    if with_folds:
        entries += FEWEST_GROUPS * _training_entries(network, n_rows - n_rows // FEWEST_GROUPS)
    if quicker_form(network, n_rows) is WeightForm:
        entries += W * W  # The covariance's copy of the factor.
    elif is_low_rank(W, n_rows):
        entries += 3 * W * (n_rows + 1)  # J, an orthonormal basis for it, and the directions.
    else:
        entries += W * (3 * W + n_rows)  # The weight form, for the covariance alone.
    return 8 * entries


def _training_entries(network: TanhNetwork, n_rows: int) -> int:
    W = network.n_weights
    if quicker_form(network, n_rows) is WeightForm:
        return W * (2 * W + min(network.block_rows, n_rows))  # JᵀJ, its factor, and a block of J.
    # J Jᵀ, its factor and two of its terms; and the weights with a few vectors of their size.
    return 4 * n_rows**2 + 6 * W


def _memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):  # No such file, or the word "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)
