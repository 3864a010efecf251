"""How unlike the training rows a new row is, and how much less sure that makes its prediction."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.blocks import blocks
from pbpbench.models.safeguard.clusters import FEWEST_BEHIND_A_POINT
from pbpbench.models.safeguard.groups import Groups
from pbpbench.models.safeguard.region import Region
from pbpbench.models.safeguard.screening import FEWEST_TO_JUDGE
from pbpbench.models.safeguard.wild import most_wild
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling

UNFAMILIAR = 2.0
"""The novelty from which a row deserves a note."""
_UNKNOWN = 4.0  # At this novelty, the model knows no more of a target than its variance.
# Across a gap in an input, the target wanders like a random walk. In one deviation of that input,
# it gains this many times the variance that the input usually brings.
_GAP_RATE = 1.5
_WIDEST_GAP = 3.0  # In deviations. A wider gap adds no more variance.
_WILD_GAP = 50.0  # A stream's input that is so many deviations from all earlier ones is wild.
_FARTHEST = 1e100  # Its square is still a float.
_MOST_ROWS, _CELLS_AT_ONCE = 20_000, 1 << 18
_PROBES, _MOST_PROBED_INPUTS = 512, 128
_LEAST_EFFECT = 0.1  # Of an even share of the target's variance.
_FIRST_ROWS = 64  # Of a stream. Once it has so many, a summary replaces the provisional one.
_AMPLE_ROWS = 32  # So many unfamiliar rows all join the summary, however scattered they are.

Predict = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Novelty:
    """A summary of the training rows. Calling it on unscaled rows gives their novelty."""

    scaling: Scaling
    region: Region
    effects: Array
    """The variance of the standardised target that comes from each input."""
    variance: float
    """The whole variance of the standardised target."""
    waiting: Array
    """Rows of a stream that are too few to be summarised yet. `save` leaves them out."""
    is_provisional: bool = False
    """Whether the region is a mere guess, from the scale of a stream's first few rows."""
    centre: float = 0.0
    """The mean of the standardised target, which is 0 unless the model does no scaling."""

    @classmethod
    def of(
        cls, X: Array, groups: Groups, predict: Predict | None, variance: float, least: int = 0
    ) -> Self:
        """X has a row for each specimen. `predict` gives the standardised mean of such rows."""
        random, labels = np.random.default_rng(0), groups.of_specimen
        scaling = Scaling.fit(X)
        if len(X) > _MOST_ROWS:
            sample = random.choice(len(X), _MOST_ROWS, replace=False)
            X, labels = X[sample], labels[sample]
        effects = np.full(X.shape[1], variance / X.shape[1])
        if predict and X.shape[1] <= _MOST_PROBED_INPUTS:
            effects = np.clip(_effects(X, predict, random), _LEAST_EFFECT * effects, variance)
        region = Region.of(scaling.apply(X), labels, max(least, FEWEST_BEHIND_A_POINT))
        return cls(scaling, region, effects, variance, X[:0].copy())

    @classmethod
    def of_stream(cls, X: Array, predict: Predict | None) -> Self:
        """From a stream's first rows. Until they are enough, all within their scale is familiar."""
        groups, inputs = Groups.find(X), X.shape[1]
        if groups.count >= FEWEST_TO_JUDGE:
            return cls.of(groups.distinct(X), groups, predict, 1.0)
        return cls(Scaling.fit(X), Region.ball(inputs), np.zeros(inputs), 1.0, X.copy(), True)

    def extended(self, X: Array, predict: Predict | None) -> Self:
        """After further rows have been learnt."""
        if self.is_provisional and len(self.waiting) + len(X) >= _FIRST_ROWS:
            summary = self.of_stream(np.vstack([self.waiting, X]), predict)
            return replace(summary, waiting=X[:0].copy())
        if (scaling := self.scaling.extended(X)) is not self.scaling:
            self = replace(self, scaling=scaling)  # An input has begun to vary.
        if self.is_provisional:
            return replace(self, waiting=np.vstack([self.waiting, X]))
        unfamiliar = self._unfamiliar(X[:: 1 + len(X) // _MOST_ROWS])
        if not len(unfamiliar):
            return self
        rows = np.vstack([self.waiting, unfamiliar])
        rows = Groups.find(rows).distinct(rows)
        is_ample = len(rows) >= _AMPLE_ROWS
        novelty = replace(self, region=self.region.extended(self._scaled(rows), is_ample))
        return replace(novelty, waiting=rows[:0] if is_ample else novelty._unfamiliar(rows))

    def __call__(self, X: Array) -> Array:
        return self._in_blocks(X, self.region.novelty)

    def ignorance(self, X: Array) -> Array:
        """From 0 among the training rows to 1 where they say nothing."""
        return _ignorance(self(X))

    def added_variance(self, X: Array, mean: Array, variance: Array) -> Array:
        """What the rows' novelty adds to a model's own `variance` of the standardised target.

        The variance moves toward the target's own by equal factors, not by equal steps. So a row
        at the edge of a table with hardly any noise is not given error bars a hundred times wider.
        A `mean` that has run away from the targets' own may be off by that distance as well.
        """

        def across_gaps(scaled: Array) -> Array:
            return np.minimum(self.region.gaps(scaled), _WIDEST_GAP) @ self.effects

        novelty = self(X)
        runaway = np.minimum((mean - self.centre) ** 2, _FARTHEST)
        far = self.variance * np.maximum(novelty / _UNKNOWN, 1) + runaway
        growth = np.expm1(_ignorance(novelty) * np.log1p(far / variance))
        return variance * growth + _GAP_RATE * self._in_blocks(X, across_gaps)

    def wild_rows(self, X: Array) -> Array:
        """Whether each of a stream's rows is one of a few with an input far beyond all others."""
        if self.is_provisional or np.abs(self._scaled(X)).max() < _WILD_GAP:
            return np.zeros(len(X), bool)
        is_far = self._in_blocks(X, lambda scaled: self.region.gaps(scaled).max(axis=1)) > _WILD_GAP
        return is_far & (is_far.sum() <= most_wild(len(X)))

    def to_state(self) -> State:
        return {name: value for name, value in asdict(self).items() if name != "waiting"}

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts: State = {"scaling": Scaling(**state["scaling"]), "region": Region(**state["region"])}
        return cls(**state | parts, waiting=parts["region"].centres[:0])

    def _scaled(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip(self.scaling.apply(X), -_FARTHEST, _FARTHEST)

    def _in_blocks(self, X: Array, measure: Callable[[Array], Array]) -> Array:
        parts = blocks(len(X), 1 + _CELLS_AT_ONCE // X.shape[1])
        return np.concatenate([measure(self._scaled(X[rows])) for rows in parts])

    def _unfamiliar(self, X: Array) -> Array:
        scaled = self._scaled(X)
        return X[(self.region.novelty(scaled) > 1) | self.region.gaps(scaled).any(axis=1)]


def _ignorance(novelty: Array) -> Array:
    return np.clip((novelty - 1) / (_UNKNOWN - 1), 0, 1)


def _effects(X: Array, predict: Predict, random: np.random.Generator) -> Array:
    """Half the mean squared change in a prediction, when one input comes from another row."""
    inputs = X.shape[1]
    rows, donors = X[random.integers(len(X), size=(2, min(64, _PROBES // inputs)))]
    changed = np.where(np.eye(inputs + 1, inputs, dtype=bool)[:, None], donors, rows)
    means = predict(changed.reshape(-1, inputs)).reshape(inputs + 1, -1)
    return np.mean((means[:-1] - means[-1]) ** 2, axis=1) / 2
