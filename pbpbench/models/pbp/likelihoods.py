"""What the outputs' moments say of a target: log Z, its derivatives, and predictions.

Moments are (rows, outputs); targets are (rows,), and class numbers where there are classes.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_softmax, logsumexp

from pbpbench.models import Array

GAUSSIAN = 0
"""N(y | mean, variance + noise)."""
PAPER_SOFTMAX = 1
"""As GAUSSIAN, with the cross-entropy of softmax(means) in the place of the squared error."""
MODERATED_SOFTMAX = 2
"""softmax(mean / sqrt(1 + π variance / 8)), with no noise to learn."""
VARYING_NOISE = 3
"""As GAUSSIAN, with the log of the noise's variance as a second output."""

# Gauss-Hermite quadrature over that second output.
NOISE_NODES, _weights = hermegauss(5)
NOISE_WEIGHTS = _weights / _weights.sum()

LEVERAGE_LIMIT = 2.0
"""A batch ends early once its rows' leverages add up to this.

Rows that say the same thing each correct the same error. Their total leverage bounds how many
times over they do so, and up to twice an overshoot is smaller than the error was.
"""


class Observation(NamedTuple):
    d_mean: Array
    d_variance: Array
    leverage: Array
    """The share of its own error that each row's update removes."""
    noise_evidence: tuple[Array, Array] | None
    """The loss and the variance from which the noise's Gamma learns."""


def observe(likelihood: int, mean: Array, variance: Array, y: Array, noise: float) -> Observation:
    """The derivatives of log Z by the outputs' moments."""
    if likelihood == GAUSSIAN:
        error, total = y[:, None] - mean, variance + noise
        d_variance = (error**2 / total - 1) / (2 * total)
        evidence = error[:, 0] ** 2, variance[:, 0]
        return Observation(error / total, d_variance, (variance / total)[:, 0], evidence)
    if likelihood == VARYING_NOISE:
        return _observe_varying_noise(mean, variance, y)

    log_p = log_probabilities(likelihood, mean, variance)
    p, is_label = np.exp(log_p), np.arange(mean.shape[1]) == y[:, None]
    if likelihood == MODERATED_SOFTMAX:
        damping = _damping(variance)
        d_mean = (is_label - p) * damping
        leverage = np.sum(variance * damping**2 * p * (1 - p), axis=1)
        return Observation(d_mean, -np.pi / 16 * d_mean * mean * damping**2, leverage, None)
    loss, total = -log_p[is_label], variance.mean(axis=1, keepdims=True) + noise
    d_variance = np.ones_like(variance) * (loss[:, None] / total - 1) / (2 * total * mean.shape[1])
    leverage = np.sum(variance * p * (1 - p) / (2 * total), axis=1)
    evidence = loss, variance.mean(axis=1)
    return Observation((is_label - p) / (2 * total), d_variance, leverage, evidence)


def log_density(likelihood: int, mean: Array, variance: Array, y: Array, noise: float) -> Array:
    """The predictive log density, or log probability, of each target."""
    if likelihood == GAUSSIAN:
        return log_normal(y - mean[:, 0], variance[:, 0] + noise)
    if likelihood == VARYING_NOISE:
        parts = log_normal(y[:, None] - mean[:, :1], _variances_at_nodes(mean, variance))
        return logsumexp(parts, axis=1, b=NOISE_WEIGHTS)
    return log_probabilities(likelihood, mean, variance)[np.arange(len(y)), y.astype(int)]


def log_probabilities(likelihood: int, mean: Array, variance: Array) -> Array:
    logits = mean * _damping(variance) if likelihood == MODERATED_SOFTMAX else mean
    return log_softmax(logits, axis=1)


def log_normal(error: Array, variance: Array) -> Array:
    return -0.5 * (np.log(2 * np.pi * variance) + error**2 / variance)


def _damping(variance: Array) -> Array:
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


def _variances_at_nodes(mean: Array, variance: Array) -> Array:
    return variance[:, :1] + np.exp(mean[:, 1:] + np.sqrt(variance[:, 1:]) * NOISE_NODES)


def _observe_varying_noise(mean: Array, variance: Array, y: Array) -> Observation:
    error, total = y[:, None] - mean[:, :1], _variances_at_nodes(mean, variance)
    share = NOISE_WEIGHTS * (np.exp(-0.5 * error**2 / total) + 1e-300) / np.sqrt(total)
    share /= share.sum(axis=1, keepdims=True)
    # By Stein's lemma, the second output's derivatives are moments of the nodes.
    d_mean = [np.sum(share * error / total, axis=1), share @ NOISE_NODES / np.sqrt(variance[:, 1])]
    d_variance = [
        np.sum(share * (error**2 / total - 1) / (2 * total), axis=1),
        share @ (NOISE_NODES**2 - 1) / (2 * variance[:, 1]),
    ]
    leverage = np.sum(share * variance[:, :1] / total, axis=1)
    return Observation(np.column_stack(d_mean), np.column_stack(d_variance), leverage, None)
