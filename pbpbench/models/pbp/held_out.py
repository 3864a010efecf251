"""PBP on few rows: its epochs, and the size of its error bars, from rows that it did not see.

Each epoch counts every row again, so on a small table PBP ends by learning the noise and calling it
signal. Folds show when that begins, and how large the errors on new rows really are.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pbpbench.models import Array
from pbpbench.models.pbp.diagnosis import rows_needed
from pbpbench.models.pbp.engine import Engine
from pbpbench.models.pbp.likelihoods import GAUSSIAN, log_density
from pbpbench.models.pbp.posterior import Gamma, Posterior
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups, Specimens
from pbpbench.models.safeguard.optimism import LEAST_NOISE_SHARE, optimism

FEWEST_GROUPS_TO_REFINE = 500
"""On fewer, refining the prior can throw the fit off at epochs that the folds do not foretell."""
_MANY_GROUPS = 3000
_ENOUGH_HELD_OUT = 1000  # Folds are held out in turn until so many groups have been.
_AS_GOOD = 1.02  # Of epochs whose losses are this close, the last is the steadiest.
_TEMPERATURES = np.geomspace(1, 8, 13)


def has_few_rows(groups: Groups, inputs: int, epochs: int) -> bool:
    return 2 <= groups.count < max(_MANY_GROUPS, rows_needed(inputs, epochs))


def folds_to_hold_out(groups: Groups, random: np.random.Generator) -> Iterator[Array]:
    count = math.ceil(FEWEST_GROUPS * _ENOUGH_HELD_OUT / groups.count)
    return map(np.flatnonzero, groups.folds(FEWEST_GROUPS, random)[:count])


@dataclass
class HeldOutLosses:
    """For each epoch, sums over the held-out rows, each group counting as one."""

    specimens: Specimens
    likelihood: int
    sums: Array
    """An epoch's squared errors and variances; for classes, its log losses at each temperature."""
    total: float = 0.0

    @classmethod
    def empty(cls, specimens: Specimens, likelihood: int, epochs: int) -> "HeldOutLosses":
        width = 2 if likelihood == GAUSSIAN else len(_TEMPERATURES)
        return cls(specimens, likelihood, np.zeros((epochs, width)))

    def recorder(self, fold: Array, engine: Engine) -> Callable[[], None]:
        """What to call after each epoch of an engine that trains without the specimens `fold`."""
        groups, X, epochs = self.specimens.groups, self.specimens.X[fold], iter(self.sums)
        rows = np.flatnonzero(np.isin(groups.specimen_of_row, fold))
        own = np.searchsorted(fold, groups.specimen_of_row[rows])
        y, weights = self.specimens.measured[rows], groups.row_shares[rows]
        self.total += weights.sum()

        def record() -> None:
            (mean, variance), sums = engine.predict(X), next(epochs)
            with np.errstate(all="ignore"):
                sums += self._losses(mean[own], variance[own], y) @ weights

        return record

    def best_epoch(self) -> int:
        losses = self.sums[:, :1] if self.likelihood == GAUSSIAN else self.sums
        least = np.where(np.isnan(losses), np.inf, losses).min(axis=1)
        return 1 + int(np.flatnonzero(least <= _AS_GOOD * least.min())[-1])

    def calibrated(self, posterior: Posterior, epoch: int) -> Posterior:
        """With the noise, or the softness of the probabilities, that the held-out rows showed."""
        sums = self.sums[epoch - 1]
        if self.likelihood != GAUSSIAN:
            temperature = _TEMPERATURES[sums.argmin()]
            return replace(
                posterior,
                means=[*posterior.means[:-1], posterior.means[-1] / temperature],
                variances=[*posterior.variances[:-1], posterior.variances[-1] / temperature**2],
            )
        squared_error, epistemic = sums / self.total
        squared_error *= optimism(self.total)
        noise = max(squared_error - epistemic, LEAST_NOISE_SHARE * squared_error)
        if not 0 < noise < math.inf:
            return posterior
        shape = posterior.noise.a
        return replace(posterior, noise=Gamma(shape, noise * (shape - 1)))

    def _losses(self, mean: Array, variance: Array, y: Array) -> Array:
        if self.likelihood == GAUSSIAN:
            return np.array([(mean[:, 0] - y) ** 2, variance[:, 0]])
        temperatures = _TEMPERATURES[:, None, None]
        means = (mean / temperatures).reshape(-1, mean.shape[1])
        variances = (variance / temperatures**2).reshape(means.shape)
        logs = log_density(self.likelihood, means, variances, np.tile(y, len(temperatures)), 0.0)
        return -logs.reshape(len(temperatures), -1)
