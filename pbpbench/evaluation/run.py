"""One fit, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Settings = Mapping[str, Any]
"""Plain JSON values, by name."""


@dataclass(frozen=True)
class Run:
    """One method on one data set, once. With the data, it holds all that decides the result."""

    protocol: str
    dataset: str
    method: str
    repeat: int
    seed: int
    """From `--seed` and the repeat alone, so that the methods of a repeat are paired."""
    settings: Settings
    key: str = ""
    """Its name in the store."""


@dataclass(frozen=True)
class Outcome:
    scores: Mapping[str, Any]
    """The run's cells in runs.csv: numbers, truth values or words."""
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Curves and test predictions, which only the store keeps."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """Where the run was made. The worker process fills this in, and the next two too."""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    """The wall time of the whole run, or 0 where a release did not store it."""

    def __or__(self, other: "Outcome") -> "Outcome":
        """The scores and arrays of both."""
        scores, arrays = {**self.scores, **other.scores}, {**self.arrays, **other.arrays}
        return replace(self, scores=scores, arrays=arrays)


def repeat_seed(seed: int, repeat: int) -> int:
    """A seed of 31 bits, which every library accepts."""
    return int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0] >> 1)
