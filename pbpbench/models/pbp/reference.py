"""PBP in plain NumPy, as in the papers. The compiled engine is tested against it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pbpbench.models import Array
from pbpbench.models.pbp.engine import Batching, Engine
from pbpbench.models.pbp.likelihoods import LEVERAGE_LIMIT, observe
from pbpbench.models.pbp.posterior import Gamma, Posterior, initial_sites


class _Trace(NamedTuple):
    """A layer's input moments with the bias, and Φ and φ / s of the ReLU that made them."""

    z: Array
    u: Array
    cdf: Array | None
    density: Array | None


class NumpyEngine(Engine):
    def __init__(self, posterior: Posterior, likelihood: int) -> None:
        super().__init__(posterior, likelihood)
        self.means = [layer.copy() for layer in posterior.means]
        self.variances = [layer.copy() for layer in posterior.variances]
        self.sites = initial_sites(sum(layer.size for layer in self.means))

    def posterior(self) -> Posterior:
        means, variances = [m.copy() for m in self.means], [v.copy() for v in self.variances]
        return Posterior(means, variances, self.noise, self.prior)

    def predict(self, X: Array) -> tuple[Array, Array]:
        return self._forward(X)[:2]

    def learn(self, X: Array, y: Array, order: Array, batching: Batching) -> int:
        done = updates = 0
        limit = math.inf if batching.is_full else LEVERAGE_LIMIT
        with np.errstate(all="ignore"):  # The guards deal with what overflows.
            while done < len(order):
                rows = order[done : done + batching.size]
                done += self._learn_batch(X[rows], y[rows], limit, exact=batching.size == 1)
                updates += 1
        return updates

    def loosen_weights(self, kept: float) -> None:
        self.variances = [self._loosened(v, kept) for v in self.variances]

    def _swept_arrays(self) -> list[Array]:
        return [*self.means, *self.variances, self.sites]

    def sweep_prior(self) -> None:
        sites = iter(self.sites)
        for M, V in zip(self.means, self.variances, strict=True):
            for index, site in zip(np.ndindex(M.shape), sites, strict=False):
                natural = np.array([1 / V[index], M[index] / V[index], *self.prior])
                precision, shift, a, b = cavity = natural - site
                if precision > 1e-6 and a > 1 and b > 0:
                    m, v = shift / precision, 1 / precision
                    total = v + b / (a - 1)  # Z = N(0 | m, total)
                    M[index], V[index] = m - v * m / total, v - v**2 / total
                    self.prior = update_gamma(Gamma(a, b), m**2, v)
                    site[:] = np.array([1 / V[index], M[index] / V[index], *self.prior]) - cavity

    def _forward(self, X: Array) -> tuple[Array, Array, list[_Trace]]:
        traces: list[_Trace] = []
        mean, variance, bias = X, np.zeros_like(X), np.ones((len(X), 1))
        for M, V in zip(self.means, self.variances, strict=True):
            z, u, cdf, density = rectify(mean, variance) if traces else (mean, variance, None, None)
            z, u, n = np.hstack([z, bias]), np.hstack([u, 0 * bias]), M.shape[1]
            traces.append(_Trace(z, u, cdf, density))
            mean, variance = z @ M.T / math.sqrt(n), ((z**2 + u) @ V.T + u @ (M**2).T) / n
        return mean, variance, traces

    def _learn_batch(self, X: Array, y: Array, limit: float, exact: bool) -> int:
        """Take in the leading rows, up to the `limit` on leverage; return how many."""
        mean, variance, traces = self._forward(X)
        seen = observe(self.likelihood, mean, variance, y, self.noise.variance)
        rows = 1 + np.count_nonzero(np.cumsum(seen.leverage[:-1]) < limit)
        if seen.noise_evidence:
            for loss, spread in np.column_stack(seen.noise_evidence)[:rows]:
                self.noise = update_gamma(self.noise, loss, spread)

        d_mean, d_variance = seen.d_mean[:rows], seen.d_variance[:rows]
        for M, V, trace in reversed(list(zip(self.means, self.variances, traces, strict=True))):
            z, u, n = trace.z[:rows], trace.u[:rows], M.shape[1]
            dm, dv = d_mean / math.sqrt(n), d_variance / n
            # A row's g is dm z + 2 dv M u, and its h is dv (z² + u). These sum g and g² − 2h.
            g, c = dm.T @ z, (dm**2 - 2 * dv).T @ z**2
            if trace.cdf is not None and trace.density is not None:
                g += 2 * M * (dv.T @ u)
                c += 4 * M * ((dm * dv).T @ (z * u) + M * ((dv**2).T @ u**2)) - 2 * dv.T @ u
                dz, du = (dm @ M + 2 * z * (dv @ V))[:, :-1], (dv @ (V + M**2))[:, :-1]
                z, cdf, density = z[:, :-1], trace.cdf[:rows], trace.density[:rows]
                d_mean = dz * cdf + du * 2 * z * (1 - cdf)
                d_variance = dz * density / 2 + du * (cdf - z * density)
            _update_weights(M, V, g, c, exact)
        return int(rows)


def _update_weights(M: Array, V: Array, g: Array, c: Array, exact: bool) -> None:
    if exact:
        new_M, new_V = M + V * g, V - V**2 * c
    else:
        divisor = 1 + V * c
        new_V = np.where(divisor < 0.5, np.nan, V / divisor)
        new_M = M + new_V * g
    sound = (new_V > 1e-100) & np.isfinite(new_V) & np.isfinite(new_M)
    np.copyto(M, new_M, where=sound)
    np.copyto(V, new_V, where=sound)


def rectify(mean: Array, variance: Array) -> tuple[Array, Array, Array, Array]:
    """The mean z and variance u of max(0, N(mean, variance)), then Φ(α) and φ(α) / s."""
    s = np.sqrt(variance)
    alpha = mean / s
    cdf, pdf = ndtr(alpha), np.exp(-(alpha**2) / 2) / math.sqrt(2 * math.pi)
    with np.errstate(all="ignore"):  # Each branch is also evaluated where it is not taken.
        # The paper's series for γ holds only far below 0; far above, γ tends to φ.
        series = -alpha - 1 / alpha + 2 / alpha**3
        gamma = np.where(alpha <= -33, series, np.where(alpha >= 8, pdf, pdf / cdf))
    positive_mean = mean + s * gamma
    z = cdf * positive_mean
    u = z * positive_mean * ndtr(-alpha) + cdf * variance * (1 - gamma * (gamma + alpha))
    return z, np.maximum(u, 0), cdf, pdf / s


def update_gamma(gamma: Gamma, loss: float, variance: float) -> Gamma:
    """Match the moments of a precision after one observation with that squared error.

    The paper's ratios of Z cancel once a is large, so this works with d = log(Z1 / Z) and
    D = log(Z Z2 / Z1²), each expanded so that nothing does.
    """
    a, b = gamma
    s0, s1, s2 = variance + b / (a - 1), variance + b / a, variance + b / (a + 1)
    p, q, e = b / (a * (a - 1)), b / (a * (a + 1)), 2 * b / (a * (a**2 - 1))
    with np.errstate(all="ignore"):
        d = np.log1p(p / s1) / 2 - loss * p / (2 * s0 * s1)
        D = (
            loss * (e * s1 - 2 * p * q) / (2 * s0 * s1 * s2)
            - np.log1p((e * s1 - p * q) / s1**2) / 2
        )
        new_a = 1 / np.expm1(D + np.log1p(1 / a))
        new_b = b * (new_a / a) * np.exp(-d)
    sound = 1 < new_a < math.inf and 0 < new_b < math.inf
    return Gamma(float(new_a), float(new_b)) if sound else gamma
