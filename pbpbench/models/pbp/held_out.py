"""PBP on few rows: its epochs, and its errors, from rows that it did not see.

Each epoch counts every row again, so on a small table PBP ends by learning the noise and calling it
signal. Folds show when that begins, and how large the errors on new rows really are.
"""

import math
from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.likelihoods import GAUSSIAN, log_density
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups, Specimens

FEWEST_GROUPS_TO_REFINE = 500
"""On fewer, refining the prior can throw the fit off at epochs that the folds do not foretell."""
_MANY_GROUPS = 3000
_ENOUGH_HELD_OUT = 1000  # Folds are held out in turn until so many groups have been.
_AS_GOOD = 1.02  # Of epochs whose losses are this close, the last is the steadiest.
_TEMPERATURES = np.geomspace(1, 8, 13)


def rows_needed(inputs: int, epochs: int) -> int:
    """The rows below which error bars are too narrow, as each epoch counts every row again.

    The formula follows where 95% intervals fell under 85% on made-up tables of 1 to 200 inputs:
    no rows up to 9 epochs, 15 for each input at 40 epochs, and 87 at 500.
    """
    return max(0, round(4.5 * (math.sqrt(epochs) - 3) * inputs))


def has_few_rows(groups: Groups, inputs: int, epochs: int) -> bool:
    return 2 <= groups.count < max(_MANY_GROUPS, rows_needed(inputs, epochs))


def folds_to_hold_out(groups: Groups, random: np.random.Generator) -> list[Array]:
    count = math.ceil(FEWEST_GROUPS * _ENOUGH_HELD_OUT / groups.count)
    return list(map(np.flatnonzero, groups.folds(FEWEST_GROUPS, random)[:count]))


class Outputs(NamedTuple):
    """A network's outputs for some rows, as (rows, outputs), with their targets and weights."""

    mean: Array
    variance: Array
    y: Array
    weights: Array

    @classmethod
    def by_epoch(cls, moments: Array, specimens: Specimens, chosen: Array) -> list["Outputs"]:
        """From the moments of those specimens: (epochs, 2, specimens, outputs)."""
        own, y, weights = specimens.measurements(chosen)
        return [cls(mean[own], variance[own], y, weights) for mean, variance in moments]

    @property
    def bias(self) -> float:
        """A regressor's mean error."""
        return float(np.average(self.mean[:, 0] - self.y, weights=self.weights))

    def loss(self, likelihood: int) -> float:
        """The squared error, or the log loss at the best temperature."""
        with np.errstate(all="ignore"):
            if likelihood == GAUSSIAN:
                return float(self.weights @ (self.mean[:, 0] - self.y) ** 2)
            return float(self._log_losses(likelihood).min())

    def temperature(self, likelihood: int) -> float:
        """What a classifier's outputs are best divided by."""
        return float(_TEMPERATURES[self._log_losses(likelihood).argmin()])

    def _log_losses(self, likelihood: int) -> Array:
        temperatures = _TEMPERATURES[:, None, None]
        means = (self.mean / temperatures).reshape(-1, self.mean.shape[1])
        variances = (self.variance / temperatures**2).reshape(means.shape)
        logs = log_density(likelihood, means, variances, np.tile(self.y, len(temperatures)), 0.0)
        return -logs.reshape(len(temperatures), -1) @ self.weights


def best_epoch(by_epoch: list[Outputs], likelihood: int) -> int:
    losses = np.nan_to_num([outputs.loss(likelihood) for outputs in by_epoch], nan=np.inf)
    return 1 + int(np.flatnonzero(losses / _AS_GOOD <= losses.min())[-1])
