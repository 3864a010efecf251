"""Which form of H's algebra trains a network on a table."""

from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.row_form import RowForm
from pbpbench.models.lm.weight_form import WeightForm

# The row form makes more calls for each hidden layer. They cost as much as this many entries
# of the matrix, as measured on nets of 20 to 300 weights.
_ENTRIES_A_LAYER = 4_500


def quicker_form(network: TanhNetwork, n_rows: int) -> type[RowForm | WeightForm]:
    overhead = _ENTRIES_A_LAYER * max(len(network.hidden_sizes), 1)
    return RowForm if n_rows**2 + overhead < network.n_weights**2 else WeightForm
