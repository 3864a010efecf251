"""The matrix that both forms factorise: β G + a diagonal, where G is JᵀJ or J Jᵀ."""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm import linalg


class ShiftedGram:
    def __init__(self, gram: Array, size: int) -> None:
        """G is the first `size` rows and columns of whatever lower triangle `gram` holds."""
        self._gram = gram
        # Of the gram's own shape, because NumPy is several times slower to scale a strided part.
        self._scaled_gram = np.empty_like(gram)
        self._factor = self._scaled_gram[:size, :size]
        self._diagonal = np.einsum("ii->i", self._factor)
        self._cholesky = linalg.Cholesky(self._factor)
        self.solve = self._cholesky.solve
        """Multiplies a vector by the inverse of the matrix, after `factorise`."""

    def factorise(self, beta: float, shift: Array | float) -> bool:
        """False if rounding leaves β G + diag(shift) singular."""
        np.multiply(self._gram, beta, out=self._scaled_gram)
        self._diagonal += shift
        return self._cholesky.factorise()

    def invert(self, beta: float, shift: Array | float) -> tuple[Array, float]:
        """L⁻¹ and ln det L Lᵀ, where L Lᵀ = β G + diag(shift). The next call overwrites L⁻¹."""
        # Where rounding in β G swamps the shift, take the nearest matrix that is positive definite.
        jitter = 0.0
        while not self.factorise(beta, shift + jitter):
            largest = self._gram.diagonal()[: len(self._factor)].max()
            jitter = max(10 * jitter, np.finfo(float).eps * beta * largest)
        log_determinant = 2 * np.log(self._diagonal).sum()
        self._cholesky.invert()
        return self._factor, float(log_determinant)
