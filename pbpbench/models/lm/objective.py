"""The objective, and the updates of its α and β by the evidence, in the paper's notation.

S = β SSE + α SSW is the objective, where SSE and SSW include the factor 1/2; H = β JᵀJ + α I is its
Gauss-Newton Hessian; N counts the rows and W the weights.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import InitVar, dataclass

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm.covariance import Covariance
from pbpbench.models.lm.network import TanhNetwork

COLLAPSED_ALPHA = 1e10  # Beyond it, γ is lost to cancellation.
FIRST_ALPHA, FIRST_BETA = 1e-3, 1.0  # Almost no weight decay, as in the paper.
_MAX_SQUARES = 1e250  # Leaves room to multiply by β.


@dataclass(frozen=True)
class LaplaceEvidence:
    """The Gaussian approximation to the posterior at some weights, reduced to a few numbers."""

    alpha: float
    beta: float
    sse: float
    ssw: float
    trace: float
    """Of H⁻¹. Like SSW, it runs over the regularised weights only."""
    log_determinant: float
    """Of H."""
    n_rows: float
    n_weights: int
    n_free: int
    """The weights that α leaves alone. W counts them too."""

    @property
    def gamma(self) -> float:
        """The number of weights that the data determine."""
        return max(self.n_weights - self.alpha * self.trace, 0.0)

    @property
    def log_evidence(self) -> float:
        """ln p(targets | α, β), with a flat prior of density 1 on a free weight."""
        return (
            -self.beta * self.sse
            - self.alpha * self.ssw
            - self.log_determinant / 2
            + (self.n_weights - self.n_free) * math.log(self.alpha) / 2
            + self.n_rows * math.log(self.beta) / 2
            - (self.n_rows - self.n_free) * math.log(2 * math.pi) / 2
        )

    def next_alpha(self, rule: str, cap: float = COLLAPSED_ALPHA) -> float:
        if rule == "em":
            return _capped_ratio(self.n_weights, 2 * self.ssw + self.trace, cap)
        return _capped_ratio(self.gamma, 2 * self.ssw, cap)

    def next_beta(self, cap: float) -> float:
        if self.n_rows > self.gamma:
            return _capped_ratio(self.n_rows - self.gamma, 2 * self.sse, cap)
        # With more weights than rows, γ can round up to N. This form has the same fixed point.
        return _capped_ratio(self.n_rows, 2 * self.sse + self.gamma / self.beta, cap)


def _capped_ratio(count: float, squares: float, cap: float) -> float:
    """count / squares; the cap also stands for the 0 / 0 of weights or errors that are gone."""
    return count / squares if 0 < count < cap * squares else cap


@dataclass(eq=False)
class Objective(ABC):
    """The data's squared error under a prior. A subclass is one form of H's algebra.

    The residuals r and their Jacobian J are those of the last `expand`. So `newton_step`,
    `evidence` and `covariance` must be given the weights at which that was called.
    """

    network: TanhNetwork
    X: InitVar[Array]
    y: Array
    counts: Array | None = None
    """How many times each row counts; with None, once."""
    free_output_bias: bool = False
    alpha: float = FIRST_ALPHA
    beta: float = FIRST_BETA

    def __post_init__(self, X: Array) -> None:
        self.n_rows = len(self.y) if self.counts is None else float(self.counts.sum())
        self._regularised = slice(self.network.n_weights - int(self.free_output_bias))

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

    def covariance_on(
        self, form: type["Objective"], X: Array, counts: Array | None, weights: Array
    ) -> Covariance:
        """H⁻¹ under this α and β, taken by that form at those rows. H needs no targets."""
        y = np.zeros(len(X))
        other = form(self.network, X, y, counts, self.free_output_bias, self.alpha, self.beta)
        other.evaluate(weights)
        other.expand()
        return other.covariance(weights)

    def _ssw(self, weights: Array) -> float:
        regularised = weights[self._regularised]
        return float(regularised.dot(regularised)) / 2


def check_squares(total: float) -> None:
    """Refuse an r and a J whose squares add up to more than the algebra can hold."""
    if not total < _MAX_SQUARES:
        raise ValueError("The values are too large to train on; rescale them, or use scaling.")
