"""Drawing in the long tails of inputs, which would otherwise leave most rows in a narrow band."""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array

_LONG = 1.5  # The deviation over that of a normal distribution with the same middle 80%.
_SKEWED = 1.0


class Warp(NamedTuple):
    """Each of some standardised inputs becomes asinh((x − centre) / width), standardised again."""

    inputs: Array
    centres: Array
    widths: Array
    means: Array
    deviations: Array

    @classmethod
    def fit(cls, X: Array) -> "Warp":
        low, middle, high = np.quantile(X, [0.1, 0.5, 0.9], axis=0)
        skew, spread = np.mean(X**3, axis=0), (high - low) / 2.56
        is_long = (abs(skew) > _SKEWED) | (_LONG * spread < 1)
        (inputs,) = np.nonzero(is_long & [len(np.unique(column)) > 2 for column in X.T])
        # A one-sided tail is measured from the short end, which makes this nearly a logarithm.
        centres = np.select([skew > _SKEWED, skew < -_SKEWED], [low, high], middle)
        widths = np.maximum(np.where(abs(skew) > _SKEWED, abs(middle - centres), spread), 0.05)
        # Rounded, so that a saved model holds no row's value.
        centres, widths = centres[inputs].round(2), widths[inputs].round(2)
        bent = np.arcsinh((X[:, inputs] - centres) / widths)
        return cls(inputs, centres, widths, bent.mean(axis=0), bent.std(axis=0))

    def apply(self, X: Array) -> Array:
        if not len(self.inputs):
            return X
        warped, bent = X.copy(), np.arcsinh((X[:, self.inputs] - self.centres) / self.widths)
        warped[:, self.inputs] = (bent - self.means) / self.deviations
        return warped
