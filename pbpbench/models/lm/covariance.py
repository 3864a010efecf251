"""The weights' covariance H⁻¹, whole or as the prior's less a term of low rank.

Each kind has a square root R, with RᵀR = H⁻¹, and `whiten` multiplies gradients by it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from pbpbench.models import Array
from pbpbench.models.lm import linalg
from pbpbench.models.saving import State


def is_low_rank(n_weights: int, n_rows: int) -> bool:
    """Whether that kind predicts faster: it takes 4 N W operations a row, and the dense one W²."""
    return n_weights > 4 * n_rows


@dataclass(frozen=True, eq=False)
class DenseCovariance:
    inverse_factor: Array
    """L⁻¹ in Fortran order, where L Lᵀ = H."""

    @property
    def rank(self) -> int:
        return len(self.inverse_factor)

    def fits(self, n_weights: int) -> bool:
        return self.inverse_factor.shape == (n_weights, n_weights)

    def whiten(self, gradients: Array) -> None:
        """In place, on a C-ordered array (weights, rows)."""
        linalg.times_transposed_triangle(gradients.T, self.inverse_factor)


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """H by its eigenvectors. Along all but a few, the precision is the prior's."""

    directions: Array
    """Orthonormal rows (rank, weights), the best determined first."""
    precisions: Array
    """H's eigenvalue for each."""
    prior_precision: float

    @classmethod
    def of(cls, J: Array, alpha: float, beta: float, free_output_bias: bool) -> Self:
        # H − α I = β JᵀJ − α e eᵀ, where e picks a free bias. With [Jᵀ e] = Q T, it is Q (…) Qᵀ.
        columns = np.zeros((J.shape[1], len(J) + 1), order="F")
        columns[:, :-1], columns[-1, -1] = J.T, free_output_bias
        Q, T = scipy.linalg.qr(columns, overwrite_a=True, mode="economic", check_finite=False)
        inner = (T * np.append(np.full(len(J), beta), -alpha)) @ T.T
        excess, rotation = np.linalg.eigh(inner)
        rounding = np.finfo(float).eps * abs(excess).max()
        precisions = np.maximum(alpha + excess, rounding)
        return cls(rotation.T[::-1] @ Q.T, precisions[::-1].copy(), alpha)

    @property
    def rank(self) -> int:
        return len(self.precisions)

    def fits(self, n_weights: int) -> bool:
        return (self.directions.shape, self.precisions.ndim) == ((self.rank, n_weights), 1)

    def whiten(self, gradients: Array) -> None:
        """In place, on an array (weights, rows)."""
        prior_spread = self.prior_precision**-0.5
        narrowing = prior_spread - self.precisions**-0.5
        along = self.directions @ gradients
        gradients *= prior_spread
        gradients -= self.directions.T @ (narrowing[:, None] * along)


Covariance = DenseCovariance | LowRankCovariance


def covariance_from_state(state: State) -> Covariance:
    """From a state that holds the fields of either kind."""
    if "inverse_factor" in state:
        return DenseCovariance(np.asfortranarray(state["inverse_factor"], dtype=np.float64))
    return LowRankCovariance(state["directions"], state["precisions"], state["prior_precision"])
