"""The scale on which a target is learnt, and the bounds within which it is predicted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from pbpbench.models import Array
from pbpbench.models.bounded import Bounded, Link, LogLink
from pbpbench.models.checks import check_choice
from pbpbench.models.distributions import Distribution, Scalable
from pbpbench.models.safeguard.groups import Groups
from pbpbench.models.safeguard.pilot import Pilot

_PRESSING = 0.25  # Rows press against zero if the least is within so many deviations of it.
_LEAST_SKEW, _LEAST_RANGE = 0.5, 3  # Over a smaller ratio, the log is almost a straight line.
_LEAST_GAIN = 2.0  # In held-out log-likelihood, over all groups.
_CLEAR_GAIN, _CLEARLY_WORSE = 1.5, 1.15  # In log-likelihood for each row; and as a ratio of CRPS.
_MEAN_TOLERANCE = 0.05  # The share of the mean that the log may lose, beyond three standard errors.
_ROUGHLY = 1.25
_SKEWED_INPUT = 1.0
# A Student's t on the log scale has no mean, so the scale turns linear at a knee: the largest
# target, or so many deviations above a row's centre if that is less.
_KNEE_DEVIATIONS = 4
# A centre beyond the largest target is itself the knee, up to a multiple of that target. Few rows
# cannot prove exponential growth, so the multiple is one for each 20 rows, and at most 100.
_ROWS_A_MULTIPLE, _FARTHEST_KNEE = 20, 100
_FARTHEST_BELOW = 1000  # No row's centre lies below the least target divided by this.


@dataclass(frozen=True, eq=False)
class Target:
    """The map between a target and what a model learns. `low` and `high` are its bounds."""

    low: float = -math.inf
    high: float = math.inf
    is_log: bool = False
    least: float = 0.0
    largest: float = 0.0
    """On the log scale, the targets' range, rounded outward so as to hold no row's value."""
    step: float = 0.0
    """Above 0 once a target was not positive. The scale is then linear below `least`."""
    reach: float = 0.0
    """How far beyond the log of the largest target the knee can lie."""
    input_knees: Array | None = None
    """On the log scale, the size from which a skewed input counts by its log; 0 for the others."""

    @classmethod
    def of(cls, X: Array, y: Array, bounds: Any, is_log: bool, may_infer: bool) -> Self:
        low, high = given_bounds(bounds)
        if is_log:
            reach = math.log(np.clip(len(y) / _ROWS_A_MULTIPLE, 1, _FARTHEST_KNEE))
            knees = _knees(X) if may_infer else None
            return cls(low, high, True, *_rough_range(y), 0.0, reach, knees)
        if may_infer and is_auto(bounds) and 0 <= y.min() < y.max():
            low = 0.0 if y.min() / y.max() <= _PRESSING * np.std(y / y.max()) else low
        return cls(low, high)

    def under(self, bounds: Any, target_scale: str) -> Self:
        """With the parameters as they now stand, which may have changed since the first rows."""
        if target_scale == ("linear" if self.is_log else "log"):
            raise ValueError(f"Only fit can change the scale to target_scale={target_scale!r}.")
        low, high = (self.low, self.high) if is_auto(bounds) else given_bounds(bounds)
        return self if (low, high) == (self.low, self.high) else replace(self, low=low, high=high)

    def extended(self, y: Array) -> Self:
        """After further targets, which disprove any inferred bound that they pass."""
        target = replace(self, low=-math.inf) if y.min() < self.low else self
        if not self.is_log:
            return target
        if not self.step and y.min() <= 0:
            target = replace(target, step=max(self.least, -float(y.min())))
        if y.max() <= 0:
            return target
        least, largest = _rough_range(y[y > 0])
        least = self.least if target.step else min(self.least, least)
        return replace(target, least=least, largest=max(self.largest, largest))

    @property
    def is_plain(self) -> bool:
        return not self.is_log and self.low == -math.inf and self.high == math.inf

    @property
    def is_positive(self) -> bool:
        return self.is_log and not self.step

    def to_learn(self, y: Array) -> Array:
        return self._link(self._top).forward(y)

    def inputs_to_learn(self, X: Array) -> Array:
        """With skewed inputs on a log scale too, so that a proportional law stays a line."""
        if self.input_knees is None:
            return X
        is_skewed, bent = self.input_knees > 0, X.astype(float)
        bent[:, is_skewed] = np.arcsinh(bent[:, is_skewed] / self.input_knees[is_skewed])
        return bent

    def distribution(self, learnt: Scalable) -> Distribution:
        """From the distribution on the scale that was learnt to that of the target."""
        if self.is_plain:
            return learnt
        lowest = math.log(self.least / _FARTHEST_BELOW) if self.is_positive else -math.inf
        centre = np.maximum(own := learnt.mean(), lowest)
        knee = np.clip(centre, self._top, self._top + self.reach)
        link = self._link(np.minimum(knee, centre + _KNEE_DEVIATIONS * learnt.std()))
        return Bounded.keeping_mean(learnt, link, self.low, self.high, lift=centre - own)

    def restore(self, learnt: Array) -> Array:
        """Values on the scale that was learnt, as targets."""
        link = self._link(self._top + self.reach)
        return np.clip(link.inverse(learnt), self.low, self.high)

    @property
    def _top(self) -> float:
        return math.log(self.largest) if self.is_log else math.inf

    def _link(self, knee: Any) -> Link:
        if not self.is_log:
            return Link()
        floor = 0.0 if self.is_positive else self.least
        return LogLink(floor, self.step or 1.0, np.maximum(knee, math.log(floor or 1e-300)))


def _knees(X: Array) -> Array | None:
    knees = np.zeros(X.shape[1])
    for at, column in enumerate(X.T):
        if column.min() >= 0 and column.max() > 0 and _skew(column) > _SKEWED_INPUT:
            knees[at] = _rough_range(np.median(column[column > 0]))[0] / 2
    return knees if knees.any() else None


def _rough_range(positive: Any) -> tuple[float, float]:
    """The powers of 1.25 just outside the values."""
    powers = np.log(positive, dtype=float) / math.log(_ROUGHLY)
    return _ROUGHLY ** math.floor(powers.min()), _ROUGHLY ** math.ceil(powers.max())


def _skew(values: Array) -> float:
    deviations = values / values.max() - np.mean(values / values.max())
    return float(np.mean(deviations**3) / (deviations.std() ** 3 or 1))


def is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"


def given_bounds(bounds: Any) -> tuple[float, float]:
    """The parameter `bounds` as two numbers, which are infinite where it sets none."""
    if bounds is None or is_auto(bounds):
        return -math.inf, math.inf
    ends = list(bounds) if isinstance(bounds, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -math.inf if ends[0] is None else float(ends[0])
        high = math.inf if ends[1] is None else float(ends[1])
        if low < high:
            return low, high
    raise ValueError(
        "bounds must be 'auto', or (low, high) with low below high and None for an open end; "
        f"got {bounds!r}."
    )


def check_target_parameters(bounds: Any, target_scale: Any) -> None:
    given_bounds(bounds)
    check_choice("target_scale", target_scale, ("auto", "linear", "log"))


def check_targets(y: Array, bounds: Any, target_scale: str) -> None:
    """Refuse targets that contradict what the user has said of them."""
    low, high = np.array(given_bounds(bounds), y.dtype)
    if len(beyond := y[(y < low) | (y > high)]):
        raise ValueError(
            f"y has {len(beyond)} of {y.size} values beyond bounds=({low:g}, {high:g}). "
            f"The first is {beyond[0]:g}. Correct them, or widen the bounds."
        )
    if target_scale == "log" and y.min() <= 0:
        raise ValueError(f"target_scale='log' needs positive targets, and y has {y.min():g}.")


class LogEvidence(NamedTuple):
    """What held-out rows say of the log of a positive, skewed target."""

    is_likelier: bool = False
    is_better: bool = False
    """It also has the better CRPS, and loses no heavy tail from the mean."""


def weigh_log(pilot: Pilot, y: Array, groups: Groups) -> LogEvidence:
    if y.min() <= 0 or y.max() < _LEAST_RANGE * y.min() or _skew(y) < _LEAST_SKEW:
        return LogEvidence()
    y = y / y.max()
    gain, crps_ratio, loses_tail = _compare(lambda values: pilot.predict(values)[0], y, groups)
    if gain * groups.count < _LEAST_GAIN:
        return LogEvidence()
    is_better = crps_ratio < 1 and not loses_tail
    if is_better and (net := pilot.net):
        # The log also helps ridge regression where only the curve is steep, and the noise is even.
        gain, crps_ratio, _ = _compare(partial(pilot.predict_by, net), y, groups)
        is_better = gain > _CLEAR_GAIN or (gain > 0 and crps_ratio < _CLEARLY_WORSE)
    return LogEvidence(True, is_better)


def _compare(
    predict: Callable[[Array], Array], y: Array, groups: Groups
) -> tuple[float, float, bool]:
    """The log's gain in likelihood a row, its ratio of CRPS, and whether it loses a tail."""
    weights, logs = groups.row_shares / groups.count, np.log(y)

    def held_out(values: Array) -> tuple[Array, float]:
        mean = predict(groups.means(values))[groups.specimen_of_row]
        mean = np.clip(mean, values.min(), values.max())
        return mean, max(math.sqrt(weights @ (values - mean) ** 2), 1e-12)

    (mean, std), (log_mean, log_std) = held_out(y), held_out(logs)
    gain, log_std = math.log(std / log_std) - weights @ logs, min(log_std, 10.0)
    log_crps = weights @ _log_normal_crps(y, log_mean, log_std)
    ratio = log_crps / (weights @ _normal_crps(y, mean, std))
    share_of_mean = weights @ np.exp(logs - log_mean - log_std**2 / 2)
    tolerance = _MEAN_TOLERANCE + 3 * math.sqrt(math.expm1(log_std**2) / groups.count)
    return float(gain), float(ratio), bool(share_of_mean > 1 + tolerance)


def _normal_crps(y: Array, mean: Array, std: float) -> Array:
    z = (y - mean) / std
    return std * (z * (2 * ndtr(z) - 1) + (math.sqrt(2) * np.exp(-(z**2) / 2) - 1) / np.sqrt(np.pi))


def _log_normal_crps(y: Array, log_mean: Array, log_std: float) -> Array:
    z, mean = (np.log(y) - log_mean) / log_std, np.exp(log_mean + log_std**2 / 2)
    return y * (2 * ndtr(z) - 1) - 2 * mean * (ndtr(z - log_std) - ndtr(-log_std / math.sqrt(2)))
