"""The likelihoods on top of the layers. `likelihoods.py` has the formulas, in NumPy."""

import math

from pbpbench.models import Array
from pbpbench.models.kernels.jit import inlined
from pbpbench.models.pbp.compiled.layout import D_MEAN, D_VARIANCE, MEAN, VARIANCE
from pbpbench.models.pbp.likelihoods import (
    GAUSSIAN,
    MODERATED_SOFTMAX,
    NOISE_NODES,
    NOISE_WEIGHTS,
    VARYING_NOISE,
)


@inlined
def observe(
    likelihood: int, outputs: Array, count: int, scale: float, target: float, noise: float
) -> tuple[float, float, float]:
    """Write d log Z into `outputs` (field, unit), whose layer has `count` units and `scale`.

    Returns the row's leverage, then the loss and variance from which the noise learns.
    """
    if likelihood == GAUSSIAN:
        error, variance = target - outputs[MEAN, 0], float(outputs[VARIANCE, 0])
        precision = 1 / (variance + noise)
        pull = error * precision
        outputs[D_MEAN, 0] = pull * scale
        outputs[D_VARIANCE, 0] = (pull * pull - precision) * (scale * scale)
        return variance * precision, error * error, variance
    if likelihood == VARYING_NOISE:
        return _varying_noise(outputs, scale, target), math.nan, math.nan
    return _softmax(likelihood == MODERATED_SOFTMAX, outputs, count, scale, int(target), noise)


@inlined
def _varying_noise(outputs: Array, scale: float, target: float) -> float:
    error, variance = target - outputs[MEAN, 0], float(outputs[VARIANCE, 0])
    spread = math.sqrt(outputs[VARIANCE, 1])
    Z = pull = bend = leverage = first = second = 0.0
    for k in range(len(NOISE_NODES)):
        node = NOISE_NODES[k]
        precision = 1 / (variance + math.exp(outputs[MEAN, 1] + spread * node))
        squared = error * error * precision
        part = NOISE_WEIGHTS[k] * math.sqrt(precision) * (math.exp(-0.5 * squared) + 1e-300)
        Z += part
        pull += part * error * precision
        bend += part * (squared - 1) * precision
        leverage += part * variance * precision
        first += part * node
        second += part * (node * node - 1)
    outputs[D_MEAN, 0] = pull / Z * scale
    outputs[D_VARIANCE, 0] = bend / Z * (scale * scale)
    outputs[D_MEAN, 1] = first / (Z * spread) * scale
    outputs[D_VARIANCE, 1] = second / (Z * spread * spread) * (scale * scale)
    return leverage / Z


@inlined
def _softmax(
    moderated: bool, outputs: Array, count: int, scale: float, label: int, noise: float
) -> tuple[float, float, float]:
    # Until the last loop, D_MEAN holds a class's logit, then its odds; D_VARIANCE, its damping.
    top, variance = -math.inf, 0.0
    for k in range(count):
        damping = 1 / math.sqrt(1 + math.pi / 8 * outputs[VARIANCE, k]) if moderated else 1.0
        outputs[D_MEAN, k], outputs[D_VARIANCE, k] = outputs[MEAN, k] * damping, damping
        top = max(top, outputs[D_MEAN, k])
        variance += outputs[VARIANCE, k] / count
    loss, odds = top - outputs[D_MEAN, label], 0.0
    for k in range(count):
        outputs[D_MEAN, k] = math.exp(outputs[D_MEAN, k] - top)
        odds += outputs[D_MEAN, k]
    loss += math.log(odds)

    precision = 1 / (variance + noise)
    weight, leverage = 1.0 if moderated else 0.5 * precision, 0.0
    for k in range(count):
        p, damping = outputs[D_MEAN, k] / odds, outputs[D_VARIANCE, k]
        d_mean = weight * damping * ((k == label) - p)
        if moderated:
            twice_dv = -math.pi / 8 * d_mean * outputs[MEAN, k] * damping * damping
        else:
            twice_dv = (loss * precision - 1) * precision / count
        outputs[D_MEAN, k], outputs[D_VARIANCE, k] = d_mean * scale, twice_dv * (scale * scale)
        leverage += weight * damping * damping * outputs[VARIANCE, k] * p * (1 - p)
    return leverage, math.nan if moderated else loss, variance
