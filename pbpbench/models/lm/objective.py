"""The objective S = β SSE + α SSW, whose Hessian is H = β JᵀJ + α I."""

from abc import ABC, abstractmethod

from pbpbench.models import Array
from pbpbench.models.lm.covariance import Covariance
from pbpbench.models.lm.evidence import LaplaceEvidence
from pbpbench.models.lm.network import TanhNetwork

FIRST_ALPHA, FIRST_BETA = 1e-3, 1.0  # Almost no weight decay, as in the paper.
_MAX_SQUARES = 1e250  # Leaves room to multiply by β.


class Objective(ABC):
    """The data's squared error under a prior. A subclass is one form of H's algebra.

    The residuals r and their Jacobian J are those of the last `expand`. So `newton_step`,
    `evidence` and `covariance` must be given the weights at which that was called.
    """

    def __init__(
        self, network: TanhNetwork, y: Array, counts: Array | None, free_output_bias: bool
    ) -> None:
        """`counts` says how many times each row counts; with None, once."""
        self.network, self.free_output_bias = network, free_output_bias
        self.n_rows = len(y) if counts is None else float(counts.sum())
        self.alpha, self.beta = FIRST_ALPHA, FIRST_BETA
        self._regularised = slice(network.n_weights - int(free_output_bias))

    @abstractmethod
    def evaluate(self, weights: Array) -> float:
        """SSE: half the sum of squared residuals."""

    @abstractmethod
    def expand(self) -> None:
        """Take r and J at the weights last evaluated."""

    @abstractmethod
    def newton_step(self, weights: Array, mu: float) -> Array | None:
        """(H + μ I)⁻¹ (β Jᵀr + α w), or None if rounding leaves that matrix singular."""

    @abstractmethod
    def covariance(self, weights: Array) -> Covariance:
        """H⁻¹."""

    @abstractmethod
    def _trace_and_log_determinant(self) -> tuple[float, float]:
        """The trace of H⁻¹ over the regularised weights, and ln det H."""

    def value(self, weights: Array, sse: float) -> float:
        return self.beta * sse + self.alpha * self._ssw(weights)

    def evidence(self, weights: Array, sse: float) -> LaplaceEvidence:
        """The evidence for the present α and β."""
        trace, log_determinant = self._trace_and_log_determinant()
        return LaplaceEvidence(
            alpha=self.alpha,
            beta=self.beta,
            sse=float(sse),
            ssw=self._ssw(weights),
            trace=trace,
            log_determinant=log_determinant,
            n_rows=self.n_rows,
            n_weights=len(weights),
            n_free=int(self.free_output_bias),
        )

    def _ssw(self, weights: Array) -> float:
        regularised = weights[self._regularised]
        return float(regularised.dot(regularised)) / 2


def check_squares(total: float) -> None:
    """Refuse an r and a J whose squares add up to more than the algebra can hold."""
    if not total < _MAX_SQUARES:
        raise ValueError("The values are too large to train on; rescale them, or use scaling.")
