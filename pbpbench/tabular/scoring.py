"""Predictions of rows whose targets are known, and their scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import root_mean_squared_error

from pbpbench.evaluation import scores
from pbpbench.models import Array
from pbpbench.models.distributions import Distribution

LEVEL = 0.95
_SMALLEST_PROBABILITY = 1e-6
"""It keeps the log loss finite where a model is certain and wrong."""


@dataclass(frozen=True)
class Numbers:
    actual: Array
    mean: Array
    quantiles: Array
    """(rows, scores.QUANTILE_LEVELS)"""

    @classmethod
    def of(cls, distribution: Distribution, actual: Array) -> Self:
        quantiles = distribution.ppf(scores.QUANTILE_LEVELS[:, None]).T
        return cls(actual, distribution.mean().astype(float), quantiles)

    @property
    def interval(self) -> tuple[Array, Array]:
        lower, upper = scores.central_intervals(self.quantiles.T)
        return lower[-1], upper[-1]

    @property
    def hits(self) -> Array:
        """Whether each row lies in its interval."""
        lower, upper = self.interval
        return (lower <= self.actual) & (self.actual <= upper)

    @property
    def losses(self) -> Array:
        return (self.mean - self.actual) ** 2

    @property
    def error(self) -> float:
        return float(root_mean_squared_error(self.actual, self.mean))

    @property
    def coverage(self) -> Array:
        """At each of the benchmark's levels, of which `LEVEL` is the last."""
        return scores.coverage(self.actual, self.quantiles.T)


@dataclass(frozen=True)
class Classes:
    actual: Array
    """The positions of the rows' classes."""
    probabilities: Array

    @classmethod
    def of(cls, probabilities: Array, learnt: Array, actual: Array, classes: Array) -> Self:
        """From the probabilities of the `learnt` classes, since a fold may lack some `classes`."""
        return cls(np.searchsorted(classes, actual), probabilities @ (learnt[:, None] == classes))

    @property
    def hits(self) -> Array:
        """Whether each row is of its most probable class."""
        return self.probabilities.argmax(axis=1) == self.actual

    @property
    def losses(self) -> Array:
        return -np.log(self._floored[np.arange(len(self.actual)), self.actual])

    @property
    def error(self) -> float:
        return scores.classification_scores(self.actual, self._floored)["log_loss"]

    @property
    def _floored(self) -> Array:
        floored = np.maximum(self.probabilities, _SMALLEST_PROBABILITY)
        return floored / floored.sum(axis=1, keepdims=True)


Predicted = Numbers | Classes


def joined(parts: list[Any]) -> Predicted:
    """The folds' predictions, one after another."""
    by_field = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(np.concatenate, by_field))


def standard_error(values: Array, units: Array) -> float:
    """The mean's standard error, if the rows of a unit are one draw. NaN for a single unit."""
    totals = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    if len(totals) < 2:
        return np.nan
    return float(np.sqrt(np.sum(totals**2) * len(totals) / (len(totals) - 1)) / len(values))


def error_of_error(predicted: Predicted, units: Array) -> float:
    """The standard error of the RMSE, or of the log loss."""
    spread = standard_error(predicted.losses, units)
    return spread / (2 * predicted.error or 1) if isinstance(predicted, Numbers) else spread
