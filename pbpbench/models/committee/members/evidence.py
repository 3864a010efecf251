"""A Gaussian process with second-order terms, and the posterior of its hyperparameters.

With u = w ∘ x, for relevances w of unit length, the covariance of two standardised rows is

    4 + a² (u·u') + b² (u·u')² + c² Matérn₅/₂(|u − u'| / ℓ) + σ² δ

`theta` holds the logs of a, b, c, ℓ, σ and the relevances, which have normal priors. So the
evidence decides between a plane, a response surface and any smooth function.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cho_solve, lapack
from scipy.optimize import minimize

from pbpbench.models import Array
from pbpbench.models.safeguard.groups import design_effect

_PRIORS = (-0.3, 1.0), (-1.8, 1.5), (-0.8, 1.3), (0.9, 0.9), (-1.3, 1.5)  # Mean and deviation.
_QUADRATIC, _SMOOTH, _LENGTH, _NOISE = 1, 2, 3, 4  # Their places in `theta`.
_RELEVANCE_PRIOR = 0.0, 0.9
_RADIUS = 6  # In the priors' deviations. It keeps the covariance invertible.
_OFFSET = 4.0
_FARTHEST = 56.0  # Here a correlation is lost in rounding, and not yet denormal.
_SAMPLED_ROWS, _BLOCK_ROWS, _MOST_BLOCKS, _POWER_STEPS = 250, 100, 10, 4
_SHORT_LENGTHS = 0.1, 0.2, 0.4
_LEAPS, _FIRST_STEP = 8, 0.3
_LONGER, _SHORTER = 1.08, 0.7  # At these rates, the step settles where four in five are accepted.


class Table(NamedTuple):
    X: Array
    y: Array
    counts: Array
    """What each row is worth, which divides its noise."""
    groups: Array
    shared: float = 0.0
    """The share of their noise that a group's rows have in common. `counts` allows for it."""


class Kernel(NamedTuple):
    """The four amplitudes are variances."""

    linear: float
    quadratic: float
    smooth: float
    length: float
    noise: float
    relevances: Array

    @classmethod
    def at(cls, theta: Array) -> Self:
        a, b, c, length, sigma = np.exp(theta[: len(_PRIORS)]).tolist()
        relevances = np.exp(theta[len(_PRIORS) :])
        return cls(a * a, b * b, c * c, length, sigma**2, relevances / np.linalg.norm(relevances))

    def __call__(self, A: Array, B: Array) -> Array:
        """The covariances between the rows of two tables, without the noise."""
        return self.with_parts(A * self.relevances, B * self.relevances)[0]

    def with_parts(self, U: Array, V: Array) -> tuple[Array, Array, Array, Array]:
        """The covariances, the products u·u', the Matérn term, and c² (1 + r) exp(−r) in that.

        Here r = √5 |u − u'| / ℓ. Each pass over a matrix counts, so most are made in place.
        """
        products, squares = U @ V.T, _squared_distances(U, V, 5 / self.length**2)
        distances = np.sqrt(squares.clip(0, _FARTHEST**2, out=squares))
        decays = np.exp(math.log(self.smooth) - distances)
        bends = np.multiply(1 + distances, decays, out=distances)
        squares *= decays
        squares /= 3
        matern = np.add(squares, bends, out=squares)
        covariances = np.multiply(self.quadratic, products, out=decays)
        covariances += self.linear
        covariances *= products
        covariances += matern
        covariances += _OFFSET
        return covariances, products, matern, bends


@dataclass(frozen=True, eq=False)
class Evidence:
    """The posterior of `theta`, if blocks of rows are taken for independent tables."""

    table: Table
    blocks: Sequence[Array]

    @classmethod
    def partitioned(
        cls, table: Table, judged: Array, evaluations: int, random: np.random.Generator
    ) -> tuple[list[Array], Array]:
        """The blocks that a table can afford, and their mode. A small table is one block.

        A sample shows the trend, but only close neighbours tell fine structure from noise. The
        sample takes the `judged` rows last, as it would flatter them.
        """
        rows = random.permutation(len(table.y))
        sample = rows[np.argsort(np.isin(rows, judged), kind="stable")][:_SAMPLED_ROWS]
        first = cls(table, [sample])
        theta = first.mode(evaluations)
        if len(rows) <= _BLOCK_ROWS:
            # A bump can mimic a design's parabola, so a second search starts from the parabola.
            start = first.prior[0]
            start[[_QUADRATIC, _SMOOTH]] = 0, -2
            theta = min(theta, first.mode(evaluations, start), key=first.value)
        if len(sample) == len(rows):
            return [sample], theta
        near = _neighbourhoods(table.X * Kernel.at(theta).relevances, rows)
        blocks = [sample, *(near[at] for at in random.permutation(len(near))[:_MOST_BLOCKS])]
        evidence = cls(table, blocks)
        return blocks, evidence.mode(evaluations, evidence._finer(theta))

    @property
    def prior(self) -> Array:
        """The means and the deviations."""
        return np.array([*_PRIORS, *[_RELEVANCE_PRIOR] * self.table.X.shape[1]]).T

    def loss(self, theta: Array) -> tuple[float, Array]:
        """The negative log of the posterior, but for a constant, and its gradient."""
        (means, deviations), kernel = self.prior, Kernel.at(theta)
        z = (theta - means) / deviations
        by_block = map(partial(self._of_block, kernel), self.blocks, self._noises)
        values, gradients = zip(*by_block, strict=True)
        return sum(values) + z @ z / 2, sum(gradients) + z / deviations

    def value(self, theta: Array) -> float:
        return self.loss(theta)[0]

    def mode(self, evaluations: int, start: Array | None = None) -> Array:
        """The most probable `theta` that about so many evaluations find."""
        limits = {"bounds": self._bounds.T, "options": {"maxfun": evaluations}}
        return minimize(self.loss, self.prior[0] if start is None else start, jac=True, **limits).x

    def draws(self, theta: Array, count: int, random: np.random.Generator) -> list[Array]:
        """By Hamiltonian Monte Carlo, starting from `theta`."""
        scales, bounds = np.minimum(self.prior[1], 1), self._bounds
        scales[_NOISE] = min(1, 3 / math.sqrt(len(self.table.y)))  # Every row tells the noise.
        (value, gradient), step, draws = self.loss(theta), _FIRST_STEP, []
        for _ in range(count):
            momentum = random.normal(size=len(theta))
            steps = step * random.uniform(0.7, 1.3) * scales
            energy, proposal, slope = value + momentum @ momentum / 2, theta, gradient
            for _ in range(_LEAPS):
                momentum = momentum - steps / 2 * slope
                proposal = np.clip(proposal + steps * momentum, *bounds)
                height, slope = self.loss(proposal)
                momentum = momentum - steps / 2 * slope
            if is_accepted := height + momentum @ momentum / 2 - energy < random.exponential():
                theta, value, gradient = proposal, height, slope
            step *= _LONGER if is_accepted else _SHORTER
            draws.append(theta)
        return draws

    def _finer(self, smooth: Array) -> Array:
        """A start with less noise. From `smooth`, fine structure would go on passing for noise.

        If that noise is more probable as ripples of some short length, it starts from those.
        """
        starts = np.tile(smooth, (1 + len(_SHORT_LENGTHS), 1))
        starts[1:, _SMOOTH], starts[1:, _LENGTH] = smooth[_NOISE], np.log(_SHORT_LENGTHS)
        starts[1:, _NOISE] -= math.log(2)
        starts[1:, len(_PRIORS) :] /= 2  # The trend's inputs need not be the ripples'.
        start = min(starts, key=self.value)
        start[[_LENGTH, _NOISE]] -= np.log([2, 4])
        return start

    @property
    def _bounds(self) -> Array:
        means, deviations = self.prior
        return np.array([means - _RADIUS * deviations, means + _RADIUS * deviations])

    @cached_property
    def _noises(self) -> list[Array]:
        return list(map(self._noise, self.blocks))

    def _noise(self, rows: Array) -> Array:
        """Its covariance, for σ = 1. Without the shared part, a group's luck passes for signal."""
        _, _, counts, groups, shared = self.table
        if not shared:
            return np.diag(1 / counts[rows])
        own = groups[rows]
        deviations = (counts[rows] * design_effect(np.bincount(groups)[own], shared)) ** -0.5
        correlations = shared * (own[:, None] == own) + (1 - shared) * np.eye(len(own))
        return correlations * np.outer(deviations, deviations)

    def _of_block(self, kernel: Kernel, rows: Array, noise: Array) -> tuple[float, Array]:
        U, y = self.table.X[rows] * kernel.relevances, self.table.y[rows]
        covariance, products, matern, bends = kernel.with_parts(U, U)
        covariance += kernel.noise * noise
        # LAPACK works in place on the transpose, which is the same matrix in its own order.
        factor, has_failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if has_failed:  # Rounding has made it singular. A search steps back from here.
            return 1e10, np.zeros(len(_PRIORS) + U.shape[1])
        alpha = cho_solve((factor, True), y, check_finite=False)
        value = y @ alpha / 2 + np.log(factor.diagonal()).sum()

        half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        half = blas.dsyr(-1.0, alpha, lower=True, a=half, overwrite_a=True).T
        slopes = half + half.T  # Twice ∂value/∂K, which is K⁻¹ − ααᵀ.
        np.fill_diagonal(slopes, half.diagonal())
        # A Matérn entry changes with an input's log length by its weight here, times (u − u')².
        weights = np.multiply(slopes, bends, out=bends)
        by_lengths = weights.sum(axis=1) @ U**2 - np.sum(U * (weights @ U), axis=0)
        by_lengths *= 5 / 3 / kernel.length**2
        by_linear = kernel.linear * np.sum(U * (slopes @ U), axis=0)
        by_quadratic = kernel.quadratic * np.sum(U * ((slopes * products) @ U), axis=0)
        by_relevances = by_linear + 2 * by_quadratic - by_lengths
        by_amplitudes = (
            by_linear.sum(),
            by_quadratic.sum(),
            np.vdot(slopes, matern),
            by_lengths.sum(),
            kernel.noise * np.vdot(slopes, noise),
        )
        at_unit_length = by_relevances - kernel.relevances**2 * by_relevances.sum()
        return value, np.concatenate([by_amplitudes, at_unit_length])


def _squared_distances(U: Array, V: Array, factor: float) -> Array:
    """Times the factor. They are linear in u, |u|² and 1, so one product gives them."""
    left = np.column_stack([U, np.square(U).sum(axis=1), np.ones(len(U))])
    right = np.column_stack([-2 * V, np.ones(len(V)), np.square(V).sum(axis=1)])
    return left @ (factor * right).T


def _neighbourhoods(X: Array, rows: Array) -> list[Array]:
    """The rows, halved along their principal direction until the parts are small."""
    if len(rows) <= _BLOCK_ROWS:
        return [rows]
    centred = X[rows] - X[rows].mean(axis=0)
    places = centred[:, centred.var(axis=0).argmax()]
    for _ in range(_POWER_STEPS):
        places = centred @ (places @ centred) / len(rows)
    ordered = rows[np.argsort(places, kind="stable")]
    return [part for half in np.array_split(ordered, 2) for part in _neighbourhoods(X, half)]
