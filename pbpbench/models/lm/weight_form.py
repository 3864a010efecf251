"""H's algebra through JᵀJ, which is weights x weights. J exists only a block of rows at a time."""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm.covariance import DenseCovariance
from pbpbench.models.lm.linalg import GramAdder, ShiftedGram
from pbpbench.models.lm.network import input_block
from pbpbench.models.lm.objective import Objective, check_squares

# Activations are kept for `expand` up to this many, and computed again beyond.
_KEPT_ACTIVATIONS = 2**22


class WeightForm(Objective):
    def __post_init__(self, X: Array) -> None:
        super().__post_init__(X)
        network, y, counts = self.network, self.y, self.counts
        self._is_regularised = np.zeros(network.n_weights)
        self._is_regularised[self._regularised] = 1.0
        self._root_counts = (
            [] if counts is None else [np.sqrt(counts[rows]) for rows in network.blocks(len(y))]
        )
        self._blocks = [(input_block(X[rows]), y[rows]) for rows in network.blocks(len(y))]
        activations = network.block_rows * sum(fan_in for _, fan_in in network.shapes[1:])
        self._n_kept_blocks = _KEPT_ACTIVATIONS // max(activations, 1)
        self._kept: list[tuple[Array, list[Array]]] = []
        self._layers: list[Array] = []

        # The residuals r ride along as a last column of J, so one syrk gives JᵀJ and Jᵀr.
        columns = network.n_weights + 1
        self.gram = np.zeros((columns, columns), order="F")
        """The lower triangle of [J r]ᵀ [J r], as of the last `expand`."""
        self._hessian = ShiftedGram(self.gram, network.n_weights)

        # Views and arguments are made once: after a syrk, Python runs from a cold cache.
        lengths = {len(targets) for _, targets in self._blocks}
        buffer = np.empty(columns * max(lengths))
        self._workspaces = {}
        for rows in lengths:
            block = buffer[: columns * rows].reshape(columns, rows)
            add_to_gram = GramAdder(self.gram, block.T)
            self._workspaces[rows] = network.layers(block[:-1]), block, add_to_gram

    def evaluate(self, weights: Array) -> float:
        self._layers = self.network.layers(weights)
        self._kept.clear()
        squares = 0.0
        for index in range(len(self._blocks)):
            residuals, signals = self._forward(index)
            squares += residuals.dot(residuals)
            if index < self._n_kept_blocks:
                self._kept.append((residuals, signals))
        return squares / 2

    def expand(self) -> None:
        self.gram.fill(0.0)
        for index in range(len(self._blocks)):
            kept = index < len(self._kept)
            residuals, signals = self._kept[index] if kept else self._forward(index)
            jacobian, block, add_to_gram = self._workspaces[len(residuals)]
            self.network.jacobian(self._layers, signals, out=jacobian)
            if self._root_counts:
                block[:-1] *= self._root_counts[index]
            block[-1] = residuals
            add_to_gram()
        check_squares(self.gram.trace())

    def newton_step(self, weights: Array, mu: float) -> Array | None:
        decay = self.alpha * self._is_regularised
        if not self._hessian.factorise(self.beta, decay + mu):
            return None
        return self._hessian.solve(self.beta * self.gram[-1, :-1] + decay * weights)

    def covariance(self, weights: Array) -> DenseCovariance:
        inverse_factor, _ = self._hessian.invert(self.beta, self.alpha * self._is_regularised)
        return DenseCovariance(inverse_factor.copy(order="F"))

    def _trace_and_log_determinant(self) -> tuple[float, float]:
        decay = self.alpha * self._is_regularised
        inverse_factor, log_determinant = self._hessian.invert(self.beta, decay)
        variances = np.vecdot(inverse_factor.T, inverse_factor.T)
        return float(variances @ self._is_regularised), log_determinant

    def _forward(self, index: int) -> tuple[Array, list[Array]]:
        inputs, targets = self._blocks[index]
        outputs, signals = self.network.forward(self._layers, inputs)
        outputs -= targets
        if self._root_counts:
            outputs *= self._root_counts[index]
        return outputs, signals
