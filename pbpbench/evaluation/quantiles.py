"""A distribution that is known only at some of its quantiles."""

from dataclasses import dataclass

import numpy as np

from pbpbench.models import Array


@dataclass(frozen=True)
class Quantiles:
    levels: Array
    """Two or more, rising, between 0 and 1."""
    values: Array
    """(levels, rows)."""

    def ppf(self, q: float) -> Array:
        """Between and beyond the levels, it is straight on normal probability paper.

        So two quantiles of a Gaussian give that Gaussian, and few levels cost a method little.
        """
        from scipy.special import ndtri

        upper = np.clip(np.searchsorted(self.levels, q), 1, len(self.levels) - 1)
        below, above, at = ndtri([self.levels[upper - 1], self.levels[upper], q])
        rise = self.values[upper] - self.values[upper - 1]
        return self.values[upper] - rise * ((above - at) / (above - below))
