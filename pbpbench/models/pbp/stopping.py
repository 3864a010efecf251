"""Prechelt's stopping rules, as Benatan and Pyzer-Knapp adapt them to likelihoods.

A likelihood here is exp(mean log-likelihood per row); the rules are given the logs, by epoch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RULES = ("gl", "pq", "patience")
_PAPER_THRESHOLDS = {"gl": 1.0, "pq": 0.01}


def generalisation_loss(validation: Sequence[float]) -> float:
    """GL: by how many per cent the reciprocal likelihood exceeds its best value so far."""
    with np.errstate(over="ignore"):
        return float(100 * np.expm1(max(validation) - validation[-1]))


def training_progress(training: Sequence[float]) -> float:
    """P: by how many per mille the mean reciprocal likelihood exceeds its least."""
    with np.errstate(over="ignore"):
        return float(1000 * np.mean(np.expm1(max(training) - np.asarray(training))))


@dataclass(frozen=True)
class StoppingRule:
    name: str
    threshold: float | None = None
    """None for the paper's."""
    window: int = 10
    """The paper's k: the patience, the length of PQ's strip, and the first epoch that can stop."""

    @property
    def needs_training_score(self) -> bool:
        return self.name == "pq"

    def fires(self, validation: Sequence[float], training: Sequence[float]) -> bool:
        if len(validation) < self.window:
            return False
        if self.name == "patience":
            return len(validation) - 1 - int(np.argmax(validation)) >= self.window
        threshold = _PAPER_THRESHOLDS[self.name] if self.threshold is None else self.threshold
        if self.name == "pq":
            threshold *= training_progress(training[-self.window :])
        return generalisation_loss(validation) > threshold
