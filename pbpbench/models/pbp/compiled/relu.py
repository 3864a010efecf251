"""The moments of a rectified Gaussian, with no branch and no call to libm."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from pbpbench.models.pbp.compiled.jit import inlined
from pbpbench.models.pbp.compiled.simd import (
    Vector,
    absolute,
    at_least,
    at_most,
    by_precision,
    if_above,
    nearest_integer,
    polynomial,
    power_of_two,
    sqrt,
)


def _fit_density(degree: int) -> tuple[float, ...]:
    """2**r / sqrt(2π) on [−1/2, 1/2]."""
    fit = Chebyshev.interpolate(lambda r: 2**r / math.sqrt(2 * math.pi), degree, (-0.5, 0.5))
    return tuple(fit.convert(kind=Polynomial).coef.astype(float).tolist())


def _fit_mills_ratio(degree: int) -> tuple[float, ...]:
    """Φ(−a) / (t φ(a)) in powers of t − 1/2, where t = 4 / (4 + a) maps all a ≥ 0 into (0, 1]."""

    def ratio(shifted: np.ndarray) -> np.ndarray:
        t = shifted + 0.5
        return math.sqrt(math.pi / 2) * erfcx((4 / t - 4) / math.sqrt(2)) / t

    fit = Chebyshev.interpolate(ratio, degree, (-0.3, 0.5))  # Beyond a = 16, φ is under 1e-55.
    return tuple(fit.convert(kind=Polynomial).coef.astype(float).tolist())


_DENSITY_64, _DENSITY_32 = _fit_density(10), _fit_density(5)
_MILLS_64, _MILLS_32 = _fit_mills_ratio(17), _fit_mills_ratio(8)
_HALF_LOG2_E = 0.5 / math.log(2)


Prepared = tuple[Vector, Vector, Vector, Vector, Vector]


@inlined
def prepare(mean: Vector, variance: Vector) -> Prepared:
    """The root and the division, apart, so that one vector's overlap another's polynomials."""
    variance = at_least(variance, by_precision(mean, 1e-200, 1e-30))  # Padding has none.
    s = sqrt(variance)
    # Division is the slowest operation, so one reciprocal gives both 1 / s and t.
    spread = 4.0 * s + absolute(mean)
    reciprocal = 1.0 / (s * spread)
    inverse_s, t = reciprocal * spread, reciprocal * (4.0 * variance)
    return mean, variance, s, inverse_s, t


@inlined
def rectify(prepared: Prepared) -> tuple[Vector, Vector, Vector, Vector]:
    """The mean z and variance u of max(0, N(mean, variance)), then Φ(α) and φ(α) / s."""
    mean, variance, s, inverse_s, t = prepared
    alpha = mean * inverse_s
    lowest = by_precision(mean, -1000.0, -120.0)
    exponent = at_least(alpha * alpha * -_HALF_LOG2_E, lowest)
    whole = nearest_integer(exponent)
    scale = if_above(exponent, lowest, power_of_two(whole), 0.0)
    density = scale * polynomial(exponent - whole, by_precision(mean, _DENSITY_64, _DENSITY_32))
    tail = density * (t * polynomial(t - 0.5, by_precision(mean, _MILLS_64, _MILLS_32)))
    cdf = if_above(mean, 0.0, 1.0 - tail, tail)

    # With z as max(mean, 0) + excess, mean − z does not cancel when α is large.
    excess = s * density - absolute(mean) * tail
    z = at_least(mean, 0.0) + excess
    u = at_least(variance * cdf + z * (at_most(mean, 0.0) - excess), 0.0)
    return z, u, cdf, density * inverse_s


@inlined
def rectify_backward(
    dz: Vector, du: Vector, z: Vector, cdf: Vector, density: Vector
) -> tuple[Vector, Vector]:
    """Derivatives by the ReLU's input mean and variance, from those by z and u."""
    du_z = du * z
    return dz * cdf + 2.0 * du_z * (1.0 - cdf), (0.5 * dz - du_z) * density + du * cdf
