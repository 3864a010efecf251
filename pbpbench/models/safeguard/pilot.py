"""A Gaussian process on a sample of the rows, for what must be known before the real fit.

Its evidence compares scales, and its held-out errors, of one row or of a whole region, have closed
forms (Rasmussen and Williams 2006, section 5.4.2). It is never saved.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from pbpbench.models import Array, matern
from pbpbench.models.blocks import blocks
from pbpbench.models.scaling import Scaling

_SAMPLED_ROWS, _EVALUATIONS = 200, 20
_PRIOR_DEVIATIONS = 2.0, 1.5, 3.0  # Of the logs of the signal, each length scale and the noise.
_ROWS_AT_ONCE = 256


class Pilot:
    """Errors and variances are in the units of the y that it was given."""

    def __init__(self, X: Array, y: Array, left_out: Sequence[int] = ()) -> None:
        self.X, self.y = X, y
        order = np.random.default_rng(0).permutation(len(y))
        order = order[~np.isin(order, left_out)]
        self.sample = order[:_SAMPLED_ROWS]
        self._input_scaling, self._target_scaling = Scaling.fit(X), Scaling.fit(y[order])
        self.scale = float(self._target_scaling.scale)
        inputs, targets = self._input_scaling.apply(X[self.sample]), self._targets(self.sample)
        theta, loss = _most_probable(inputs, targets)
        self.log_evidence = -loss - len(targets) * math.log(self.scale)
        self._signal, self._noise = np.exp(theta[[0, -1]])
        self._lengths = np.exp(theta[1:-1])
        self._points = inputs / self._lengths
        self._precision = self._precision_of(self._points)
        self._coefficients = self._precision @ targets

    @property
    def noise(self) -> float:
        return float(self._noise * self.scale**2)

    @property
    def relevances(self) -> Array:
        """How much each input matters: the inverse length scales, as a unit vector."""
        inverses = 1 / self._lengths
        return inverses / np.linalg.norm(inverses)

    def predict(self, X: Array) -> Array:
        return self._means(X, self._points, self._coefficients)

    def errors(self) -> Array:
        """Each row's target, less what the other rows of the sample predict for it."""
        errors = self.y - self.predict(self.X)
        errors[self.sample] = self.scale * self._coefficients / self._precision.diagonal()
        return errors

    def deviations(self, rows: Array) -> Array:
        """The predictive deviations that go with those errors."""
        covariances = self._covariances(self.X[rows], self._points)
        explained = np.sum(covariances @ self._precision * covariances, axis=1)
        variances = np.zeros(len(self.y))
        variances[rows] = np.maximum(self._signal - explained, 0) + self._noise
        variances[self.sample] = 1 / self._precision.diagonal()
        return self.scale * np.sqrt(variances[rows])

    def errors_across(self, is_first: Array) -> Array:
        """Each row's error, when each of two parts of the table is predicted from the other."""
        errors = np.empty(len(self.y))
        for part in is_first, ~is_first:
            points = self._points[is_known := ~part[self.sample]]
            coefficients = self._precision_of(points) @ self._targets(self.sample[is_known])
            errors[part] = self.y[part] - self._means(self.X[part], points, coefficients)
        return errors

    def shifts_without(self, region: Array) -> Array:
        """How far its predictions for some of the sample move, once it has none of those rows.

        This is what leaving out the region adds to the error of leaving out one row. It holds
        hardly any of the noise.
        """
        block, own = self._precision[np.ix_(region, region)], self._coefficients[region]
        return self.scale * (np.linalg.solve(block, own) - own / block.diagonal())

    def _targets(self, rows: Array) -> Array:
        return self._target_scaling.apply(self.y[rows])

    def _covariances(self, X: Array, points: Array) -> Array:
        inputs = self._input_scaling.apply(X) / self._lengths
        return self._signal * matern.correlation(inputs, points)

    def _precision_of(self, points: Array) -> Array:
        covariances = self._signal * matern.correlation(points, points)
        return np.linalg.inv(covariances + self._noise * np.eye(len(points)))

    def _means(self, X: Array, points: Array, coefficients: Array) -> Array:
        means = np.empty(len(X))
        for rows in blocks(len(X), _ROWS_AT_ONCE):
            means[rows] = self._covariances(X[rows], points) @ coefficients
        return self._target_scaling.restore(means)


def _most_probable(X: Array, y: Array) -> tuple[Array, float]:
    """The kernel's `theta`, under a prior that keeps few rows from choosing inputs by chance."""
    inputs = X.shape[1]
    centre = np.log([1.0, *[2 * math.sqrt(inputs)] * inputs, 0.1])
    deviations = np.repeat(_PRIOR_DEVIATIONS, [1, inputs, 1])

    def loss(theta: Array) -> tuple[float, Array]:
        value, gradient = matern.negative_log_evidence(theta, X, y)
        z = (theta - centre) / deviations
        return value + z @ z / 2, gradient + z / deviations

    limits = {"maxfun": _EVALUATIONS, "ftol": 1e-4}
    best = minimize(loss, centre, jac=True, bounds=matern.bounds(inputs), options=limits)
    return best.x, float(best.fun)
