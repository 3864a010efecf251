"""What the epoch loop asks of an engine, and what both engines share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pbpbench.models import Array
from pbpbench.models.pbp.posterior import Gamma, Posterior

_FEWEST_ROWS_A_WORKER = 500  # Fewer are learnt before a worker has started.
_WIDEST_GROWTH = 5.0  # Of the prior's variance in one sweep. The paper's regressions stay under 3.


class Batching(NamedTuple):
    """How an epoch's rows are divided among updates and workers."""

    size: int = 1
    workers: int = 1
    is_full: bool = False
    """No batch ends early at the limit on leverage."""


class Engine(ABC):
    """Holds a posterior and updates it. X is standardised and has the engine's precision."""

    def __init__(self, posterior: Posterior, likelihood: int) -> None:
        self.likelihood = likelihood
        self.noise, self.prior = posterior.noise, posterior.prior

    @abstractmethod
    def learn(self, X: Array, y: Array, order: Array, batching: Batching) -> int:
        """Take in the rows `order`; return the number of updates that made."""

    def count_workers(self, rows: int, n_workers: int) -> int:
        """How many of `n_workers` would really share so many rows."""
        return max(1, min(n_workers, rows // _FEWEST_ROWS_A_WORKER))

    def close(self) -> None:  # noqa: B027
        """End any workers that `learn` has left waiting. It can still be called again."""

    @abstractmethod
    def sweep_prior(self) -> None:
        """One sweep of expectation propagation over the weights' prior."""

    @abstractmethod
    def _swept_arrays(self) -> list[Array]:
        """All that `sweep_prior` changes in place."""

    @abstractmethod
    def predict(self, X: Array) -> tuple[Array, Array]:
        """The outputs' means and variances, (rows, outputs), without the noise."""

    @abstractmethod
    def posterior(self) -> Posterior:
        """A copy of the posterior as it stands."""

    @abstractmethod
    def loosen_weights(self, kept: float) -> None:
        """Keep that share of the precision that each weight has gained over the prior."""

    def refine_prior(self) -> None:
        """Sweep the prior, and undo that if it ran away.

        A weight that the rows have hardly touched has a nearly flat cavity with a huge mean. That
        widens the prior, which throws the next weight further: on a few dozen rows, to 1e6.
        """
        prior, saved = self.prior, [array.copy() for array in self._swept_arrays()]
        self.sweep_prior()
        if self.prior.variance > _WIDEST_GROWTH * prior.variance:
            self.prior = prior
            for array, before in zip(self._swept_arrays(), saved, strict=True):
                array[:] = before

    def forget(self, share: float) -> None:
        """Discount what was learnt, since the next epoch will count the same rows again."""
        self.loosen_weights(1 - share)
        count = max(self.noise.a / 10, min(self.noise.a, Gamma().a))
        self.noise = Gamma(count, self.noise.variance * (count - 1))

    def _loosened(self, variances: Array, kept: float) -> Array:
        return 1 / (kept / variances + (1 - kept) / self.prior.variance)
