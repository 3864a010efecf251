"""The training loop: a Levenberg-Marquardt step, then an update of α and β, in each cycle."""

import math
from dataclasses import dataclass

import numpy as np

from pbpbench.models import Array
from pbpbench.models.lm import linalg
from pbpbench.models.lm.evidence import COLLAPSED_ALPHA, Evidence
from pbpbench.models.lm.least_squares import LeastSquares

FIRST_ALPHA, FIRST_BETA, FIRST_MU = 1e-3, 1.0, 0.005
_MIN_MU, _MAX_MU, _MU_FACTOR = 1e-20, 1e10, 10.0
_CALM_CYCLES = 3
_CALM_LOG_CHANGE = 1e-2
_HISTORY = ("alpha", "beta", "gamma", "log_evidence", "sse", "ssw", "mu")


@dataclass(frozen=True)
class Fit:
    weights: Array
    inverse_factor: Array
    """L⁻¹, where L Lᵀ = H: the posterior's covariance is L⁻ᵀ L⁻¹."""
    evidence: Evidence
    history: dict[str, Array]
    stop_reason: str


class Trainer:
    """The state of one fit."""

    def __init__(self, problem: LeastSquares, weights: Array, *, free_output_bias: bool) -> None:
        self.problem = problem
        self.weights = weights
        self.alpha, self.beta, self.mu = FIRST_ALPHA, FIRST_BETA, FIRST_MU
        self._n_free = int(free_output_bias)
        self._regularised = np.ones(len(weights))
        self._regularised[len(weights) - self._n_free :] = 0.0
        # Of the gram's own shape, because NumPy is several times slower to scale a strided part.
        self._scaled_gram = np.empty_like(problem.gram)
        self._factor = self._scaled_gram[:-1, :-1]
        self._diagonal = np.einsum("ii->i", self._factor)
        self.sse = problem.evaluate(weights)
        problem.expand()

    def train(
        self, *, rule: str, update_from: int, max_cycles: int, tol: float, max_beta: float
    ) -> Fit:
        records = []
        calm_cycles, stop_reason = 0, "max_cycles"
        for cycle in range(1, max_cycles + 1):
            fall = self.step()
            now = self.measure()
            if cycle >= update_from:
                self.alpha, self.beta = now.next_alpha(rule), now.next_beta(max_beta)
                ratios = self.alpha / now.alpha, self.beta / now.beta
                calm = fall < tol and all(abs(math.log(r)) < _CALM_LOG_CHANGE for r in ratios)
                calm_cycles = calm_cycles + 1 if calm else 0
            records.append(
                (self.alpha, self.beta, now.gamma, now.log_evidence, now.sse, now.ssw, self.mu)
            )
            if self.alpha >= COLLAPSED_ALPHA:
                stop_reason = "collapsed"
                break
            if calm_cycles == _CALM_CYCLES:
                stop_reason = "converged"
                break
        evidence = self.measure()  # The error bars belong to the last α and β.
        history = dict(zip(_HISTORY, np.array(records).T.copy(), strict=True))
        return Fit(self.weights, np.asfortranarray(self._factor), evidence, history, stop_reason)

    def step(self) -> float:
        """Raise the damping μ until a step lowers S. Returns the share of S by which it fell."""
        before = self._objective(self.sse, self.weights)
        sse_gradient = self.problem.gram[-1, :-1]
        gradient = self.beta * sse_gradient + self.alpha * self._regularised * self.weights
        mu = self.mu
        while mu <= _MAX_MU:
            if self._factorise(damping=mu):
                weights = self.weights - linalg.solve(self._factor, gradient)
                sse = self.problem.evaluate(weights)
                after = self._objective(sse, weights)
                if after < before:  # False for NaN too.
                    self.weights, self.sse = weights, sse
                    self.mu = max(mu / _MU_FACTOR, _MIN_MU)
                    self.problem.expand()
                    return 1 - after / before
            mu *= _MU_FACTOR
        return 0.0

    def measure(self) -> Evidence:
        """The evidence at the present weights, α and β. Leaves L⁻¹ in `_factor`."""
        # Where rounding in β JᵀJ swamps α, take the nearest H that is positive definite.
        jitter = 0.0
        while not self._factorise(damping=jitter):
            rounding = np.finfo(float).eps * self.beta * self.problem.gram.diagonal()[:-1].max()
            jitter = max(10 * jitter, rounding)
        log_determinant = 2 * np.log(self._diagonal).sum()
        linalg.invert_triangle(self._factor)
        variances = np.einsum("ij,ij->j", self._factor, self._factor)
        return Evidence(
            alpha=self.alpha,
            beta=self.beta,
            sse=float(self.sse),
            ssw=self._ssw(self.weights),
            trace=float(variances @ self._regularised),
            log_determinant=float(log_determinant),
            n_rows=self.problem.n_rows,
            n_weights=len(self.weights),
            n_free=self._n_free,
        )

    def _factorise(self, damping: float) -> bool:
        """Put the Cholesky factor of H + damping I into `_factor`, if there is one."""
        np.multiply(self.problem.gram, self.beta, out=self._scaled_gram)
        self._diagonal += self.alpha * self._regularised + damping
        return linalg.cholesky(self._factor)

    def _ssw(self, weights: Array) -> float:
        return float(weights @ (self._regularised * weights)) / 2

    def _objective(self, sse: float, weights: Array) -> float:
        return self.beta * sse + self.alpha * self._ssw(weights)
