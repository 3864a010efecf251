"""Predictive distributions, with the methods of SciPy's frozen distributions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import beta, ndtr, ndtri, stdtr, stdtrit

from pbpbench.models import Array
from pbpbench.models.checks import new_generator


class Distribution(ABC):
    """What a model believes of each row's target, in its units and with the noise.

    A regressor's `predict_distribution` makes it. PBP's and LM's are normal, and the committee's
    is a mixture. Each may be on the log scale, or cut at a bound. Arguments broadcast against
    `shape`, as in SciPy's frozen distributions, so `cdf(grid[:, None])` gives (grid, rows).

    Attributes
    ----------
    shape : tuple of int
        (n_samples,) or (n_samples, n_targets). Each entry has a distribution of its own.

    Examples
    --------
    >>> import numpy as np
    >>> from pbpbench import BayesianLMRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-2, 2, (200, 1))
    >>> y = X[:, 0] + random.normal(0, 0.1, 200)
    >>> model = BayesianLMRegressor((), random_state=0).fit(X, y)
    >>> distribution = model.predict_distribution([[-1.0], [1.0]])
    >>> low, high = distribution.interval(0.95)
    >>> low.round(1).tolist(), high.round(1).tolist()
    ([-1.2, 0.8], [-0.8, 1.2])
    >>> distribution.rvs((1000, 2), random_state=0).shape
    (1000, 2)
    """

    @abstractmethod
    def mean(self) -> Array:
        """The expected value.

        Returns
        -------
        mean : ndarray of shape `shape`
            What `predict` gives.
        """

    @abstractmethod
    def epistemic_std(self) -> Array:
        """The uncertainty about the function, which more rows would reduce.

        Returns
        -------
        std : ndarray of shape `shape`
            Its square and that of `aleatoric_std` add up to the variance.
        """

    @abstractmethod
    def aleatoric_std(self) -> Array:
        """The noise around the function, which more rows would not reduce.

        Returns
        -------
        std : ndarray of shape `shape`
            Its square and that of `epistemic_std` add up to the variance.
        """

    @abstractmethod
    def logpdf(self, y: ArrayLike) -> Array:
        """The log of the density.

        Parameters
        ----------
        y : array-like
            Values of the target, which broadcast against `shape`.

        Returns
        -------
        log_density : ndarray
            On a bound, the log of the probability of exactly that value.
        """

    @abstractmethod
    def cdf(self, y: ArrayLike) -> Array:
        """The distribution function.

        Parameters
        ----------
        y : array-like
            Values of the target, which broadcast against `shape`.

        Returns
        -------
        probability : ndarray
            That of a value of at most y.
        """

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array:
        """The quantile function.

        Parameters
        ----------
        q : array-like
            Probabilities, which broadcast against `shape`.

        Returns
        -------
        quantile : ndarray
            The value at which `cdf` reaches q.
        """

    def unbounded(self) -> Self:
        """Spread the probability that lies on a bound beyond it again.

        Returns
        -------
        distribution : Distribution
            One whose `pdf` is a density everywhere.
        """
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """(n_samples,) or (n_samples, n_targets)."""
        return self.mean().shape

    def std(self) -> Array:
        """The standard deviation, noise included.

        Returns
        -------
        std : ndarray of shape `shape`
            What `predict` gives with `return_std`.
        """
        return np.hypot(self.epistemic_std(), self.aleatoric_std())

    def var(self) -> Array:
        """The variance, noise included.

        Returns
        -------
        variance : ndarray of shape `shape`
            The square of `std`.
        """
        return self.std() ** 2

    def median(self) -> Array:
        """The median.

        Returns
        -------
        median : ndarray of shape `shape`
            The quantile at 0.5.
        """
        return self.ppf(0.5)

    def pdf(self, y: ArrayLike) -> Array:
        """The density.

        Parameters
        ----------
        y : array-like
            Values of the target, which broadcast against `shape`.

        Returns
        -------
        density : ndarray
            On a bound, the probability of exactly that value.
        """
        return np.exp(self.logpdf(y))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """The central interval.

        Parameters
        ----------
        confidence : float or array-like
            The probability inside it, from 0 to 1. It broadcasts against `shape`.

        Returns
        -------
        low, high : ndarray
            Its ends, each with the same probability beyond it.
        """
        level = np.asarray(confidence, dtype=float)
        if not np.all((level >= 0) & (level <= 1)):
            raise ValueError(f"confidence must lie between 0 and 1; got {confidence!r}.")
        level = np.broadcast_to(level, np.broadcast_shapes(level.shape, (1,) * len(self.shape)))
        low, high = self.ppf(np.stack([1 - level, 1 + level]) / 2)
        return low, high

    def rvs(self, size: int | Sequence[int] | None = None, random_state: Any = None) -> Array:
        """Draw targets, independently from row to row. For whole functions, see `sample_y`.

        Parameters
        ----------
        size : int or tuple of int, default=None
            As in SciPy, the whole shape of the result, such as (n_draws, n_samples). None gives
            one draw for each entry.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the draws.

        Returns
        -------
        draws : ndarray of shape `size`
            Noise included.
        """
        shape = self.shape if size is None else tuple(np.atleast_1d(size).tolist())
        ends = zip(self.shape[::-1], shape[::-1], strict=False)
        if any(own not in (1, asked) for own, asked in ends):
            raise ValueError(
                f"size must end with the distribution's shape, {self.shape}; got {size!r}. "
                f"For 100 draws of each row, pass size={(100, *self.shape)}."
            )
        return self._draw(np.broadcast_shapes(shape, self.shape), new_generator(random_state))

    @abstractmethod
    def _draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Array: ...


class Scalable(Distribution):
    """What a model gives for its standardised target."""

    @abstractmethod
    def rescaled(self, centre: float | Array, scale: float | Array) -> Self:
        """The distribution of `centre + scale * y`, for one number each and a positive scale."""

    @abstractmethod
    def shortfall(self, limit: Array) -> Array:
        """E max(limit − y, 0), which is the integral of `cdf` up to the limit."""


@dataclass(frozen=True, eq=False)
class LocationScale(Scalable):
    """A symmetric family of SciPy's, given by its mean and the two parts of its deviation."""

    location: Array
    epistemic: Array
    aleatoric: Array

    @abstractmethod
    def _call(self, method: str, *values: Any, **options: Any) -> Array:
        """That method of the SciPy family, with this distribution's parameters."""

    def mean(self) -> Array:
        return self.location.copy()

    def epistemic_std(self) -> Array:
        return np.full(self.location.shape, self.epistemic)

    def aleatoric_std(self) -> Array:
        return np.full(self.location.shape, self.aleatoric)

    def logpdf(self, y: ArrayLike) -> Array:
        return self._call("logpdf", y)

    def rescaled(self, centre: float | Array, scale: float | Array) -> Self:
        return replace(
            self,
            location=self.location * scale + centre,
            epistemic=self.epistemic * scale,
            aleatoric=self.aleatoric * scale,
        )

    def _draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Array:
        return self._call("rvs", size=shape, random_state=random)


@dataclass(frozen=True, eq=False)
class Normal(LocationScale):
    def _call(self, method: str, *values: Any, **options: Any) -> Array:
        return getattr(stats.norm, method)(*values, loc=self.location, scale=self.std(), **options)

    def cdf(self, y: ArrayLike) -> Array:
        return ndtr(np.subtract(y, self.location) / self.std())

    def ppf(self, q: ArrayLike) -> Array:
        return self.location + self.std() * ndtri(np.asarray(q, dtype=float))

    def shortfall(self, limit: Array) -> Array:
        z = np.clip((limit - self.location) / self.std(), -40, 40)
        return (limit - self.location) * ndtr(z) + self.std() * np.exp(-z * z / 2) / np.sqrt(
            2 * np.pi
        )


@dataclass(frozen=True, eq=False)
class StudentT(LocationScale):
    degrees_of_freedom: float | Array
    """Above 2, so that there is a variance."""

    def scale(self) -> Array:
        """SciPy's parameter of that name, which is less than the standard deviation."""
        return self.std() * np.sqrt(1 - 2 / self.degrees_of_freedom)

    def _call(self, method: str, *values: Any, **options: Any) -> Array:
        df, scale = self.degrees_of_freedom, self.scale()
        return getattr(stats.t, method)(*values, df=df, loc=self.location, scale=scale, **options)

    def cdf(self, y: ArrayLike) -> Array:
        return stdtr(self.degrees_of_freedom, np.subtract(y, self.location) / self.scale())

    def ppf(self, q: ArrayLike) -> Array:
        levels = np.asarray(q, dtype=float)
        z = np.where(levels == 0, -np.inf, stdtrit(self.degrees_of_freedom, levels))
        return self.location + self.scale() * np.where(levels == 1, np.inf, z)

    def shortfall(self, limit: Array) -> Array:
        df, z = (
            self.degrees_of_freedom,
            np.clip((limit - self.location) / self.scale(), -1e100, 1e100),
        )
        tail = np.sqrt(df) * (1 + z * z / df) ** ((1 - df) / 2) / ((df - 1) * beta(0.5, df / 2))
        return (limit - self.location) * stdtr(df, z) + self.scale() * tail


@dataclass(frozen=True, eq=False)
class SeveralTargets(Distribution):
    """Independent targets side by side: (rows, targets). Each entry has its own density."""

    targets: Sequence[Distribution]

    def mean(self) -> Array:
        return _side_by_side([target.mean() for target in self.targets])

    def epistemic_std(self) -> Array:
        return _side_by_side([target.epistemic_std() for target in self.targets])

    def aleatoric_std(self) -> Array:
        return _side_by_side([target.aleatoric_std() for target in self.targets])

    def logpdf(self, y: ArrayLike) -> Array:
        return _side_by_side([target.logpdf(column) for target, column in self._paired(y)])

    def cdf(self, y: ArrayLike) -> Array:
        return _side_by_side([target.cdf(column) for target, column in self._paired(y)])

    def ppf(self, q: ArrayLike) -> Array:
        return _side_by_side([target.ppf(column) for target, column in self._paired(q)])

    def unbounded(self) -> Self:
        return replace(self, targets=[target.unbounded() for target in self.targets])

    def _draw(self, shape: tuple[int, ...], random: np.random.Generator) -> Array:
        return _side_by_side([target._draw(shape[:-1], random) for target in self.targets])

    def _paired(self, values: ArrayLike) -> list[tuple[Distribution, Array]]:
        whole = np.broadcast_to(values, np.broadcast_shapes(np.shape(values), self.shape))
        return list(zip(self.targets, np.moveaxis(whole, -1, 0), strict=True))


def _side_by_side(columns: list[Array]) -> Array:
    return np.stack(columns, axis=-1)
