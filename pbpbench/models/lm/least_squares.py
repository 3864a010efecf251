"""A network's squared error on the training rows, and its Gauss-Newton expansion."""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm import linalg
from pbpbench.models.lm.network import Network, input_block

# Activations are kept for `expand` up to this many, and computed again beyond.
KEPT_ACTIVATIONS = 2**22


class LeastSquares:
    """All that training needs of the data. The Jacobian J exists only a block at a time."""

    def __init__(self, network: Network, X: Array, y: Array) -> None:
        self.network = network
        self.n_rows = len(y)
        self._blocks = [(input_block(X[rows]), y[rows]) for rows in network.blocks(len(y))]
        activations = network.block_rows * sum(fan_in for _, fan_in in network.shapes[1:])
        self._n_kept_blocks = KEPT_ACTIVATIONS // max(activations, 1)
        self._kept: list[tuple[Array, list[Array]]] = []
        self._layers: list[Array] = []

        # The residuals r ride along as a last column of J, so one syrk gives JᵀJ and Jᵀr.
        columns = network.n_weights + 1
        self._buffer = np.empty(columns * min(network.block_rows, len(y)))
        self._gram = np.zeros((columns, columns), order="F")
        self.curvature = self._gram[:-1, :-1]
        """The lower triangle of JᵀJ, as of the last `expand`."""
        self.gradient = self._gram[-1, :-1]
        """Jᵀr, likewise."""

    def evaluate(self, weights: Array) -> float:
        """SSE: half the sum of squared residuals."""
        self._layers = self.network.layers(weights)
        self._kept.clear()
        squares = 0.0
        for index in range(len(self._blocks)):
            residuals, signals = self._forward(index)
            squares += residuals @ residuals
            if index < self._n_kept_blocks:
                self._kept.append((residuals, signals))
        return squares / 2

    def expand(self) -> None:
        """Bring `curvature` and `gradient` to the weights last evaluated."""
        self._gram.fill(0.0)
        columns = len(self._gram)
        for index in range(len(self._blocks)):
            kept = index < len(self._kept)
            residuals, signals = self._kept[index] if kept else self._forward(index)
            block = self._buffer[: columns * len(residuals)].reshape(columns, -1)
            self.network.jacobian(self._layers, signals, out=block[:-1])
            block[-1] = residuals
            linalg.add_gram(self._gram, block.T)
        if not np.isfinite(self._gram.trace()):
            raise ValueError("The values are too large to train on; rescale them, or use scaling.")

    def _forward(self, index: int) -> tuple[Array, list[Array]]:
        inputs, targets = self._blocks[index]
        outputs, signals = self.network.forward(self._layers, inputs)
        outputs -= targets
        return outputs, signals
