"""The moments of a rectified Gaussian, with no branch and no call to libm."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.kernels.memory import polynomial
from pbpbench.models.kernels.vectors import (
    Vector,
    absolute,
    at_least,
    at_most,
    by_precision,
    if_above,
    split_power_of_two,
    sqrt,
)

# Each polynomial's rows in the table: the fewest that give the moments to 1e-13, or to 2e-6.
_DENSITY_64, _MILLS_64 = tuple(range(10)), tuple(range(10, 23))
_DENSITY_32, _MILLS_32 = tuple(range(6)), tuple(range(6, 13))
_HALF_LOG2_E = 0.5 / math.log(2)


def coefficients(dtype: np.dtype) -> Array:
    """Those of the two polynomials of `density_and_tail`, end to end."""
    density, mills = (_DENSITY_64, _MILLS_64) if dtype == np.float64 else (_DENSITY_32, _MILLS_32)
    return np.concatenate([_fit_density(len(density)), _fit_mills_ratio(len(mills))])


def _fit_density(terms: int) -> Array:
    """2**r / sqrt(2π) on [−1/2, 1/2]."""
    fit = Chebyshev.interpolate(lambda r: 2**r / math.sqrt(2 * math.pi), terms - 1, (-0.5, 0.5))
    return fit.convert(kind=Polynomial).coef


def _fit_mills_ratio(terms: int) -> Array:
    """Φ(−a) / (t φ(a)) in powers of t = 4 / (4 + a), which maps all a ≥ 0 into (0, 1]."""
    t = 0.6 + 0.4 * np.polynomial.chebyshev.chebpts1(200)  # Beyond a = 16, φ is under 1e-55.
    a = 4 / t - 4
    ratio = math.sqrt(math.pi / 2) * erfcx(a / math.sqrt(2)) / t
    # An error counts by its effect on the moments. The floor keeps the far tail's sign right.
    effect = np.maximum((1 + a * a) * np.exp(-a * a / 2), 10 ** (-0.7 * terms))
    return Chebyshev.fit(t, ratio, terms - 1, w=t * effect).convert(kind=Polynomial).coef


@inlined
def scales(mean: Vector, variance: Vector) -> tuple[Vector, Vector, Vector]:
    """The standard deviation s, then 1 / s, and t = 4 / (4 + |α|), where α = mean / s."""
    variance = at_least(variance, by_precision(mean, 1e-200, 1e-30))  # Padding has none.
    s = sqrt(variance)
    # Division is the slowest operation, so one reciprocal gives both 1 / s and t.
    spread = 4.0 * s + absolute(mean)
    reciprocal = 1.0 / (s * spread)
    return s, reciprocal * spread, reciprocal * (4.0 * variance)


@inlined
def density_and_tail(alpha: Vector, t: Vector, table: Array) -> tuple[Vector, Vector]:
    """φ(α) and Φ(−|α|)."""
    power, remainder = split_power_of_two(alpha * alpha * -_HALF_LOG2_E)
    density = power * polynomial(remainder, table, by_precision(t, _DENSITY_64, _DENSITY_32))
    return density, density * (t * polynomial(t, table, by_precision(t, _MILLS_64, _MILLS_32)))


@inlined
def rectify(
    mean: Vector, variance: Vector, s_density: Vector, tail: Vector
) -> tuple[Vector, Vector, Vector]:
    """The mean z and variance u of max(0, N(mean, variance)), and Φ(α)."""
    cdf = if_above(mean, 0.0, 1.0 - tail, tail)
    # With z as max(mean, 0) + excess, mean − z does not cancel when α is large.
    excess = s_density - absolute(mean) * tail
    z = at_least(mean, 0.0) + excess
    u = at_least(variance * cdf + z * (at_most(mean, 0.0) - excess), 0.0)
    return z, u, cdf


@inlined
def rectify_backward(
    dz: Vector, twice_du: Vector, z: Vector, cdf: Vector, density: Vector
) -> tuple[Vector, Vector]:
    """The derivative by the ReLU's input mean, and twice that by its variance."""
    through_u = twice_du * z
    rest = dz - through_u
    return through_u + rest * cdf, rest * density + twice_du * cdf
