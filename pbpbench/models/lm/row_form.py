"""H's algebra through J Jᵀ, which is rows x rows, for more weights than rows.

Woodbury's identity turns H + μ I into A = β J Jᵀ + λ I, where λ = α + μ. No cycle forms J:
a layer's part of a row of J is the outer product of the layer's slopes δ and the signal s that it
reads. So J Jᵀ is the sum over the layers of δᵀδ ∘ sᵀs, and the first layer's sᵀs never changes.

A free output bias takes α off one entry of H. That is a correction of rank one, in which b is the
bias's column of J.
"""

import math

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm.covariance import Covariance, LowRankCovariance, is_low_rank
from pbpbench.models.lm.linalg import GramAdder, ShiftedGram
from pbpbench.models.lm.network import input_block
from pbpbench.models.lm.objective import Objective, check_squares
from pbpbench.models.lm.weight_form import WeightForm


class RowForm(Objective):
    def __post_init__(self, X: Array) -> None:
        super().__post_init__(X)
        network, y, counts = self.network, self.y, self.counts
        self._inputs = input_block(X)
        # With counts, each row of r and J is multiplied by its entry of b.
        self._b = np.ones(len(y)) if counts is None else np.sqrt(counts)
        self._by_biases = [np.empty((units, 1, len(y))) for units, _ in network.shapes]
        self._by_biases[-1][:] = self._b
        self._slopes = [each[:, 0] for each in self._by_biases[:-1]]
        self._by_weight = np.empty(network.n_weights)
        self._by_layer = network.layers(self._by_weight)
        self._input_products = (self._inputs.T @ self._inputs).T

        self.gram = np.zeros((len(y), len(y)), order="F")
        """The lower triangle of J Jᵀ, as of the last `expand`."""
        self._A = ShiftedGram(self.gram, len(y))
        self._term = np.zeros_like(self.gram)
        self._add_slopes = [GramAdder(self._term, each) for each in self._slopes]
        self._output_jacobian = np.empty((network.shapes[-1][1], len(y)))
        self._add_output = GramAdder(self.gram, self._output_jacobian)

    def evaluate(self, weights: Array) -> float:
        layers = self.network.layers(weights)
        outputs, signals = self.network.forward(layers, self._inputs)
        residuals = (outputs - self.y) * self._b
        self._evaluated = layers, signals, residuals
        return float(residuals.dot(residuals)) / 2

    def expand(self) -> None:
        layers, self._signals, self._r = self._evaluated
        self.network.backward(layers, self._signals, out=self._by_biases)
        self.gram.fill(0.0)
        for add_slopes, signal in zip(self._add_slopes, self._signals, strict=False):
            self._term.fill(0.0)
            add_slopes()
            self._term *= self._input_products if signal is self._inputs else (signal.T @ signal).T
            self.gram += self._term
        # The output layer's δ is b, so its part of J is no larger than its signal.
        np.multiply(self._signals[-1], self._b, out=self._output_jacobian)
        self._add_output()
        check_squares(self.gram.trace() + self._r.dot(self._r))
        self._Jw = self._times_jacobian(layers)

    def newton_step(self, weights: Array, mu: float) -> Array | None:
        """The step is (α / λ) w + Jᵀc, where A c = β (r − (α / λ) J w)."""
        if not self._A.factorise(self.beta, self.alpha + mu):
            return None
        share = self.alpha / (self.alpha + mu)
        c = self._A.solve(self.beta * (self._r - share * self._Jw))
        if not self.free_output_bias:
            return share * weights + self._times_transposed_jacobian(c)
        # The same formula holds once the bias in w is replaced by the bias's own step.
        by_bias = share * self.beta * self._A.solve(self._b)
        c += weights[-1] * by_bias
        bias_step = self._b.dot(c) / (mu / (self.alpha + mu) + self._b.dot(by_bias))
        step = share * weights + self._times_transposed_jacobian(c - bias_step * by_bias)
        step[-1] = bias_step
        return step

    def covariance(self, weights: Array) -> Covariance:
        network = self.network
        if not is_low_rank(network.n_weights, len(self.y)):
            return self.covariance_on(WeightForm, self._inputs[:-1].T, self.counts, weights)
        transposed = np.empty((network.n_weights, len(self.y)))
        network.jacobian(network.layers(weights), self._signals, network.layers(transposed))
        transposed *= self._b
        return LowRankCovariance.of(transposed.T, self.alpha, self.beta, self.free_output_bias)

    def _trace_and_log_determinant(self) -> tuple[float, float]:
        # H has the eigenvalues of A, and α for each weight beyond the number of rows.
        n_beyond = self.network.n_weights - len(self.y)
        inverse_factor, log_determinant = self._A.invert(self.beta, self.alpha)
        trace = np.vdot(inverse_factor.T, inverse_factor.T) + n_beyond / self.alpha
        log_determinant += n_beyond * math.log(self.alpha)
        if self.free_output_bias:
            half = inverse_factor @ self._b
            whole = half @ inverse_factor  # A⁻¹ b.
            trace -= whole.dot(whole) / half.dot(half)
            log_determinant += math.log(self.beta * half.dot(half))
        return float(trace), log_determinant

    def _times_jacobian(self, layers: list[Array]) -> Array:
        product: Array = layers[-1][0].dot(self._output_jacobian)
        for layer, slopes, signal in zip(layers, self._slopes, self._signals, strict=False):
            product += np.vecdot(slopes.T, layer.dot(signal).T)
        return product

    def _times_transposed_jacobian(self, by_row: Array) -> Array:
        """The next call overwrites the result."""
        for slopes, signal, out in zip(self._slopes, self._signals, self._by_layer, strict=False):
            (slopes * by_row).dot(signal.T, out=out)
        self._output_jacobian.dot(by_row, out=self._by_layer[-1][0])
        return self._by_weight
