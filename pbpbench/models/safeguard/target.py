"""The scale on which a target is learnt, and the bounds within which it is predicted."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.bounded import Bounded, Link, LogLink
from pbpbench.models.checks import check_choice
from pbpbench.models.distributions import Distribution, Scalable

_FEWEST_IN_A_PILE, _PILE_SHARE, _PILE_HEIGHT = 3, 0.05, 3
_LEAST_RATIO = 2  # Over a smaller range, the log is almost a straight line.
_MOST_NOT_POSITIVE = 0.02  # The share of a target that can lie on the log's linear continuation.
_ROUGHLY = 1.25
# A Student's t on the log scale has no mean, so the scale turns linear at a knee: the largest
# target, or so many deviations above a row's centre if that is less.
_KNEE_DEVIATIONS = 4
# Beyond the largest target, it extrapolates exponentially up to a cap, and then linearly. Few rows
# cannot prove exponential growth, so the cap is that target once for each 20 rows, up to 100 times.
_ROWS_A_MULTIPLE, _FARTHEST_KNEE = 20, 100
_FARTHEST_BELOW = 1000  # No row's centre lies below the least target divided by this.
_SECANT_STEPS = 3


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
    shift: float = 0.0
    """Added on the learnt scale, so that the means add up to the targets' total."""

    @classmethod
    def of(cls, y: Array, is_log: bool) -> Self:
        """With no bounds yet."""
        if not is_log:
            return cls()
        least, largest = _rough_range(y[y > 0])
        reach = math.log(np.clip(len(y) / _ROWS_A_MULTIPLE, 1, _FARTHEST_KNEE))
        return cls(is_log=True, least=least, largest=largest, reach=reach).extended(y)

    def bounded(self, y: Array, bounds: Any, may_infer: bool) -> Self:
        """With the bounds that the user gives, or else those that the targets pile up on."""
        low, high = given_bounds(bounds)
        if may_infer and is_auto(bounds) and np.ptp(y) > 0:
            values, counts = np.unique(y, return_counts=True)
            low = float(values[0]) if _is_a_pile(values, counts) else low
            high = float(values[-1]) if _is_a_pile(values[::-1], counts[::-1]) else high
        return replace(self, low=low, high=high)

    def as_far_as_shown(self, learnt: Scalable) -> Self:
        """With no more exponential extrapolation than the held-out rows' signal is over noise."""
        ratio = learnt.mean().var() / learnt.var().mean()
        return replace(self, reach=min(self.reach, math.log(max(ratio, 1))))

    def adding_up(self, learnt: Scalable, y: Array, weights: Array, all_y: Array) -> Self:
        """With the `shift` under which the means of held-out rows add up to their targets.

        A robust model leans toward the mode, and a log or a bound makes the mean rest on a shape.
        Where only some rows were held out, `all_y` steadies their total, as a control variate.
        The shift is shrunk toward 0 as far as sampling error explains it, as by James and Stein.
        """
        unit, weights = np.abs(all_y).max() or 1.0, weights / weights.sum()

        def errors(shift: float) -> Array:
            return (y - replace(self, shift=shift).distribution(learnt).mean()) / unit

        first, centred = errors(0.0), (y - weights @ y) / unit
        slope = weights @ (first * centred) / (weights @ centred**2 or 1)
        luck = slope * (y.mean() - all_y.mean()) / unit
        bias, rest = weights @ first - luck, first - weights @ first - slope * centred
        chance = weights**2 @ (rest**2 + (slope * centred) ** 2 * len(y) / len(all_y))
        if bias**2 <= chance:
            return self
        left, shift, step = chance / bias, 0.0, 0.1 * math.copysign(learnt.std().mean(), bias)
        for _ in range(_SECANT_STEPS):
            before, bias = bias, weights @ errors(shift := shift + step) - luck
            step *= np.clip((bias - left) / (before - bias or math.inf), -10, 10)
        return replace(self, shift=float(shift + step))

    def under(self, bounds: Any, target_scale: str) -> Self:
        """With the parameters as they now stand, which may have changed since the first rows."""
        if target_scale == ("linear" if self.is_log else "log"):
            raise ValueError(f"Only fit can change the scale to target_scale={target_scale!r}.")
        low, high = (self.low, self.high) if is_auto(bounds) else given_bounds(bounds)
        return self if (low, high) == (self.low, self.high) else replace(self, low=low, high=high)

    def extended(self, y: Array) -> Self:
        """After further targets, which disprove any inferred bound that they pass."""
        target = replace(self, low=-math.inf) if y.min() < self.low else self
        target = replace(target, high=math.inf) if y.max() > self.high else target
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

    @property
    def link(self) -> Link:
        return self._link(self._top)

    def to_learn(self, y: Array) -> Array:
        return self.link.forward(y)

    def distribution(self, learnt: Scalable) -> Distribution:
        """From the distribution on the scale that was learnt to that of the target."""
        if self.is_plain:
            return learnt.rescaled(self.shift, 1.0) if self.shift else learnt
        lowest = math.log(self.least / _FARTHEST_BELOW) if self.is_positive else -math.inf
        centre = np.maximum((own := learnt.mean()) + self.shift, lowest)
        knee = np.clip(centre, self._top, self._top + self.reach)
        link = self._link(np.minimum(knee, centre + _KNEE_DEVIATIONS * learnt.std()))
        return Bounded.keeping_mean(learnt, link, self.low, self.high, lift=centre - own)

    def restore(self, learnt: Array) -> Array:
        """Values on the scale that was learnt, as targets."""
        link = self._link(self._top + self.reach)
        return np.clip(link.inverse(learnt + self.shift), self.low, self.high)

    @property
    def _top(self) -> float:
        return math.log(self.largest) if self.is_log else math.inf

    def _link(self, knee: Any) -> Link:
        if not self.is_log:
            return Link()
        floor = 0.0 if self.is_positive else self.least
        return LogLink(floor, self.step or 1.0, np.maximum(knee, math.log(floor or 1e-300)))


def may_be_log(y: Array) -> bool:
    """Whether the log is worth trying: for a target that is skewed, and nearly always positive."""
    if np.sum(y <= 0) > max(1, _MOST_NOT_POSITIVE * len(y)):
        return False
    positive = y[y > 0] / y.max()
    return bool(_LEAST_RATIO * positive.min() < 1 and positive.mean() > np.median(positive))


def _is_a_pile(values: Array, counts: Array) -> bool:
    """Whether the first of the values is a bound. A few rows on 0 show one, and many elsewhere."""
    stands_out = counts[0] >= max(_PILE_SHARE * counts.sum(), _PILE_HEIGHT * counts[1:4].max())
    return bool(counts[0] >= _FEWEST_IN_A_PILE and (values[0] == 0 or stands_out))


def _rough_range(positive: Any) -> tuple[float, float]:
    """The powers of 1.25 just outside the values."""
    powers = np.log(positive, dtype=float) / math.log(_ROUGHLY)
    return _ROUGHLY ** math.floor(powers.min()), _ROUGHLY ** math.ceil(powers.max())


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
