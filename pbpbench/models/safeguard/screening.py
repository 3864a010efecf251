"""What is settled before a fit: the rows' order, the outliers, the scales and the groups."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pbpbench.models import Array
from pbpbench.models.safeguard.groups import (
    FEWEST_GROUPS,
    Groups,
    equal_rows,
    firsts,
    pure_error,
    recurrence,
    renumbered,
)
from pbpbench.models.safeguard.outliers import input_outliers, target_weights
from pbpbench.models.safeguard.pilot import Pilot
from pbpbench.models.safeguard.target import Target, may_be_log
from pbpbench.models.safeguard.warp import Warp, warped

FEWEST_TO_JUDGE = 10
"""On fewer rows, none is an outlier, and no scale or bound is inferred."""
_CLEAR_GAIN, _CLEAR_GAIN_A_ROW = 2.0, 0.02  # In log evidence, for the log scale.
_GAIN_FOR_AN_ERROR = 6.0  # A row, for each unit in the log of the absolute error.


@dataclass(frozen=True, eq=False)
class Screening:
    """The rows to learn, in the order in which they are learnt."""

    rows: Array
    """Their indices in the user's table."""
    X: Array
    y: Array
    groups: Groups
    outliers: Array
    """The indices of the rows that have no weight."""
    target: Target = Target()  # noqa: RUF009
    warp: Warp | None = None
    pilot: Pilot | None = None

    @classmethod
    def of_all(cls, X: Array, y: Array, is_log: bool = False) -> Self:
        """Every row as it comes, as in the published algorithms."""
        rows, target = np.arange(len(y)), Target.of(y, is_log)
        return cls(rows, X, y, Groups.singletons(len(y)), rows[:0], target)

    def on_linear_scale(self) -> Self:
        return replace(self, target=Target(), pilot=Pilot(warped(self.X, self.warp), self.y))


class _Scales(NamedTuple):
    target: Target
    warp: Warp | None
    pilot: Pilot

    @classmethod
    def tried(cls, X: Array, y: Array, is_log: bool, warp: Warp | None) -> "_Scales":
        target = Target.of(y, is_log)
        return cls(target, warp, Pilot(warped(X, warp), target.to_learn(y)))

    @property
    def log_evidence(self) -> float:
        """Of the targets in their own units, so that scales can be compared."""
        learnt = self.pilot.y[self.pilot.sample]
        return self.pilot.log_evidence - float(self.target.link.log_slope(learnt).sum())

    @property
    def absolute_error(self) -> float:
        """That of the held-out predictions, in the targets' own units."""
        inverse, y = self.target.link.inverse, self.pilot.y
        return float(np.mean(abs(inverse(y) - inverse(y - self.pilot.errors()))))


def screen_targets(X: Array, y: Array, labels: Array | None, target_scale: str) -> Screening:
    """For a regressor. `labels` are the user's groups."""
    order, y = _canonical_order(X, y), y.astype(float)
    equal = equal_rows(X := X[order])
    # A table has copies where the targets of equal inputs never differ.
    has_copies = np.array_equal(y[order], y[order][firsts(equal)][equal])
    if has_copies and FEWEST_GROUPS <= equal.max() + 1 < len(y):
        rows, X, original = order[firsts(equal)], X[firsts(equal)], order[firsts(equal)][equal]
    else:
        rows = original = order
    y, everything = y[rows], rows
    if len(y) < FEWEST_TO_JUDGE or np.ptp(y) == 0:
        found = replace(Screening.of_all(X, y, target_scale == "log"), rows=rows)
        return _grouped(found, labels)

    # A far input with a far target is information. With an ordinary one, it is likely a slip.
    if (is_far := input_outliers(X)).any():
        is_kept = ~is_far | (y < y[~is_far].min()) | (y > y[~is_far].max())
        rows, X, y, is_far = rows[is_kept], X[is_kept], y[is_kept], is_far[is_kept]
    scales = _best_scales(X, y, target_scale)
    weights, errors = target_weights(scales.pilot)
    weights[is_far] = 1  # No row is like them, so none disagrees.
    if weights.min() < 1:
        if scales.target.is_log:  # Drawing in a 0 or a -999 would silently make it impossible.
            weights[(y <= 0) & (weights < 1)] = 0
        # Winsorising a row's error has the effect of a weight, for a model that takes none.
        drawn_in = scales.target.link.inverse(scales.pilot.y - (1 - weights) * errors)
        y, is_kept = np.where(weights < 1, np.clip(drawn_in, y.min(), y.max()), y), weights > 0
        rows, X, y = rows[is_kept], X[is_kept], y[is_kept]
        scales = _best_scales(X, y, target_scale)
    outliers = np.sort(order[np.isin(original, np.setdiff1d(everything, rows))])
    return _grouped(Screening(rows, X, y, Groups.singletons(len(y)), outliers, *scales), labels)


def screen_classes(X: Array, classes: Array, labels: Array | None) -> Screening:
    """For a classifier. The pilot learns whether a row is of the commonest class."""
    rows = _canonical_order(X, classes)
    found = replace(Screening.of_all(X[rows], classes[rows]), rows=rows)
    if len(rows) < FEWEST_TO_JUDGE:
        return _grouped(found, labels)
    is_far, numbers = input_outliers(found.X), found.y.astype(int)
    # If most of a class is far away, that is what tells it apart.
    is_far &= (2 * np.bincount(numbers, is_far) <= np.bincount(numbers))[numbers]
    X, y = found.X[~is_far], found.y[~is_far]
    pilot = Pilot(X, 1.0 * (y == np.bincount(numbers).argmax()))
    groups, outliers = Groups.singletons(len(y)), np.sort(rows[is_far])
    return _grouped(Screening(rows[~is_far], X, y, groups, outliers, pilot=pilot), labels)


def _canonical_order(X: Array, y: Array) -> Array:
    """One that depends on the rows' values alone, so that their order in the table is nothing."""
    order = np.argsort(X[:, 0])
    return order if np.diff(X[order, 0]).all() else np.lexsort((y, *X.T[::-1]))


def _best_scales(X: Array, y: Array, target_scale: str) -> _Scales:
    """Warped inputs, and a linear target unless the evidence is clearly for its log."""
    warp = Warp.fit(X)
    usual = _Scales.tried(X, y, target_scale == "log", warp)
    if target_scale != "auto" or not may_be_log(y):
        return usual
    by_log = _Scales.tried(X, y, True, warp)
    # The log gains by fitting small targets closely, which must outweigh any loss on large.
    loss = _GAIN_FOR_AN_ERROR * math.log(max(by_log.absolute_error / usual.absolute_error, 1))
    margin = _CLEAR_GAIN + (_CLEAR_GAIN_A_ROW + loss) * len(by_log.pilot.sample)
    return by_log if by_log.log_evidence > usual.log_evidence + margin else usual


def _grouped(found: Screening, labels: Array | None) -> Screening:
    """With its replicates and the user's groups, each with their intraclass correlation."""
    equal, pilot = equal_rows(found.X), found.pilot
    if labels is not None:
        labels = renumbered(labels[found.rows])
        equal = renumbered(equal * (labels.max() + 1) + labels)
    groups = found.groups
    if pilot is not None and FEWEST_GROUPS <= equal.max() + 1 < len(equal):
        shared = _among_replicates(warped(found.X, found.warp), pilot.y, equal)
        groups = Groups.of_replicates(equal, shared)
    if labels is None:
        return replace(found, groups=groups)
    labels, shared = groups.distinct(labels), 1.0
    if pilot is not None:
        errors = groups.means(pilot.errors_across(labels[groups.specimen_of_row] % 2 == 0))
        shared = max(0.0, 1 - pure_error(errors, labels) / (errors.var() or 1))
    return replace(found, groups=Groups(groups.specimen_of_row, labels, shared))


def _among_replicates(X: Array, y: Array, equal: Array) -> float:
    """ρ, from the lack of fit that the replicates' means show beyond their pure error.

    What they share is signal, and no error, as far as new rows will have the same inputs. A few
    sets, like the centre runs of a design, cannot show that it is not.
    """
    X, sizes = X[firsts(equal)], np.bincount(equal)
    if np.sum(sizes > 1) < FEWEST_GROUPS or not (chance_of_new := 1 - recurrence(X)):
        return 0.0
    if not (within := pure_error(y, equal)):
        return chance_of_new
    between = max(0.0, Pilot(X, np.bincount(equal, y) / sizes).noise - within * np.mean(1 / sizes))
    return chance_of_new * between / (between + within)
