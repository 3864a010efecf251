"""Predictions that allow for what an unknown input may hide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from pbpbench.models import Array
from pbpbench.models.distributions import Distribution

_HALVINGS = 40


@dataclass(frozen=True, eq=False)
class Imputed(Distribution):
    """`filled`, but on some `rows` the equal mixture of each one's `alternatives`."""

    filled: Distribution
    rows: Array
    alternatives: Distribution
    """Of all those rows with their first stand-ins, then of all with their second, and so on."""

    def mean(self) -> Array:
        return self._with(self.filled.mean(), self._each(self.alternatives.mean()).mean(axis=-2))

    def epistemic_std(self) -> Array:
        within = np.mean(self._each(self.alternatives.epistemic_std()) ** 2, axis=-2)
        between = self._each(self.alternatives.mean()).var(axis=-2)
        return self._with(self.filled.epistemic_std(), np.sqrt(within + between))

    def aleatoric_std(self) -> Array:
        within = np.mean(self._each(self.alternatives.aleatoric_std()) ** 2, axis=-2)
        return self._with(self.filled.aleatoric_std(), np.sqrt(within))

    def logpdf(self, y: ArrayLike) -> Array:
        each = self._at(self.alternatives.logpdf, self._own(y))
        return self._with(self.filled.logpdf(y), logsumexp(each, axis=-2, b=1 / each.shape[-2]))

    def cdf(self, y: ArrayLike) -> Array:
        return self._with(self.filled.cdf(y), self._mixed_cdf(self._own(y)))

    def ppf(self, q: ArrayLike) -> Array:
        each = self._at(self.alternatives.ppf, levels := self._own(q))
        low, high = each.min(axis=-2), each.max(axis=-2)
        high = np.where(self._mixed_cdf(low) >= levels, low, high)  # A bound can hold mass.
        for _ in range(_HALVINGS):
            is_short = self._mixed_cdf(middle := low / 2 + high / 2) < levels
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return self._with(self.filled.ppf(q), high)

    def unbounded(self) -> Self:
        return replace(
            self, filled=self.filled.unbounded(), alternatives=self.alternatives.unbounded()
        )

    def _draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Array:
        return self.ppf(random.random(shape))

    def _mixed_cdf(self, y: Array) -> Array:
        return self._at(self.alternatives.cdf, y).mean(axis=-2)

    def _own(self, values: ArrayLike) -> Array:
        """The part of an argument that belongs to `rows`."""
        shape = np.broadcast_shapes(np.shape(values), self.filled.shape)
        return np.broadcast_to(np.asarray(values, dtype=float), shape)[..., self.rows]

    def _at(self, method: Callable[[Array], Array], own: Array) -> Array:
        return self._each(method(np.tile(own, self.alternatives.shape[0] // len(self.rows))))

    def _each(self, values: Array) -> Array:
        """The values of `alternatives` as (..., stand-ins, rows)."""
        return values.reshape(*values.shape[:-1], -1, len(self.rows))

    def _with(self, whole: Array, own: Array) -> Array:
        whole[..., self.rows] = own
        return whole
