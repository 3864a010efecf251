"""PBP's posterior as plain arrays, whichever engine learnt it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from pbpbench.models import Array

INITIAL_VARIANCE = 1.2
_FEWEST_LAYERS_TO_RUN_AWAY = 3  # The papers' nets, with one or two, stay exactly as published.
_RUNAWAY_DEVIATIONS = 10


class Gamma(NamedTuple):
    """The distribution of a precision, by shape and rate."""

    a: float = 6.0
    b: float = 6.0

    @property
    def variance(self) -> float:
        """The expected variance, which is the inverse of that precision."""
        return self.b / (self.a - 1)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Independent Gaussian weights, for standardised data. Layers are (unit, input), bias last."""

    means: list[Array]
    variances: list[Array]
    noise: Gamma = Gamma()  # noqa: RUF009
    prior: Gamma = Gamma()  # noqa: RUF009

    @classmethod
    def initial(cls, sizes: tuple[int, ...], random: np.random.Generator) -> Self:
        means = [random.normal(0, (n + 1) ** -0.5, (units, n + 1)) for n, units in pairwise(sizes)]
        return cls(means, [np.full_like(layer, INITIAL_VARIANCE) for layer in means])

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then of each layer's units."""
        return (self.means[0].shape[1] - 1, *(len(layer) for layer in self.means))

    @property
    def has_run_away(self) -> bool:
        """Whether refining the prior has thrown weights of a deep net far outside that prior.

        Such a net can look sound on its training rows, and be off by millions between them.
        """
        if len(self.means) - 1 < _FEWEST_LAYERS_TO_RUN_AWAY:
            return False
        largest = max(abs(layer).max() for layer in self.means)
        return largest > _RUNAWAY_DEVIATIONS * np.sqrt(self.prior.variance)

    def to_state(self) -> dict[str, Any]:
        gammas = {"noise": list(self.noise), "prior": list(self.prior)}
        return {"means": self.means, "variances": self.variances, **gammas}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            state["means"], state["variances"], Gamma(*state["noise"]), Gamma(*state["prior"])
        )

    def with_outputs_moved(self, offsets: Array | float, scale: float = 1.0) -> Self:
        """The posterior of a network whose outputs are `scale` times these, plus the offsets."""
        last = scale * self.means[-1]
        last[:, -1] += offsets * np.sqrt(last.shape[1])  # A layer scales its weights down by that.
        variances = [*self.variances[:-1], scale**2 * self.variances[-1]]
        return replace(self, means=[*self.means[:-1], last], variances=variances)

    def sample_outputs(self, X: Array, random: np.random.Generator) -> Array:
        """The outputs (rows, units) of one network drawn from the posterior."""
        for depth, (m, v) in enumerate(zip(self.means, self.variances, strict=True)):
            weights = random.normal(m, np.sqrt(v)) / np.sqrt(m.shape[1])
            X = (np.maximum(X, 0) if depth else X) @ weights[:, :-1].T + weights[:, -1]
        return X


def initial_sites(weights: int) -> Array:
    """Each weight's share of the prior: precision, precision times mean, and parts of a and b."""
    return np.tile([1 / INITIAL_VARIANCE, 0.0, 0.0, 0.0], (weights, 1))
