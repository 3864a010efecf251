"""The members of all kinds: training them, and averaging the members of each kind."""

import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from pbpbench.models import Array
from pbpbench.models.committee.folds import overlapping_folds
from pbpbench.models.committee.members import Member, Network, has_diverged, train_member
from pbpbench.models.committee.members.trees import ForestMember
from pbpbench.models.committee.recipe import Recipe
from pbpbench.models.progress import Tick
from pbpbench.models.safeguard.groups import Specimens

_MOST_CENTRES = 200  # More trees than these would cost a prediction memory, and add nothing.
_OWN_SPREAD_SHARE = 0.2  # Of a held-out row's spread, which rests on two members only.


class Averages(NamedTuple):
    """The predictions of each kind, averaged over its members. Every field is (kinds, rows)."""

    mean: Array
    epistemic_variance: Array
    log_noise: Array
    spread: Array
    """The variance among the members' means."""
    excess: Array
    """The share of `spread` by which `mean` varies more than the average of all members would."""


class HeldOut(NamedTuple):
    """What the members predict for rows that they did not see."""

    averages: Averages
    centres: Array | None
    """As `Ensemble.centres`, from two members for each row."""
    y: Array
    weights: Array
    """Those of a group add up to 1."""


@dataclass(frozen=True)
class Ensemble:
    members: dict[str, list[Member]]
    n_dropped: int
    """The members that diverged."""

    def predict(self, X: Array) -> Averages:
        every_row = np.arange(len(X))
        kinds = [_average(X, [(m, every_row) for m in kind]) for kind in self.members.values()]
        return Averages(*np.stack(kinds, axis=1))

    def centres(self, X: Array) -> Array:
        """What single trees predict, as many from each member of the forest: (rows, trees)."""
        forests = [each for each in self.members["forest"] if isinstance(each, ForestMember)]
        trees = max(1, _MOST_CENTRES // len(forests))
        return np.hstack([np.ascontiguousarray(each.by_tree(X)[:, :trees]) for each in forests])

    @property
    def is_network(self) -> Array:
        """For each kind."""
        return np.array([isinstance(kind[0], Network) for kind in self.members.values()])


def train_ensemble(
    recipe: Recipe,
    specimens: Specimens,
    random: np.random.RandomState,
    n_jobs: int | None = None,
    after_member: Tick = lambda: None,
) -> tuple[Ensemble, HeldOut]:
    X, y, groups = specimens.X, specimens.y, specimens.groups
    folds = overlapping_folds(groups.count, recipe.members_a_kind, random)
    jobs = list(product(recipe.kinds, map(groups.specimens_in, folds)))
    seeds = random.randint(2**31 - 1, size=len(jobs))
    sound: dict[str, list[tuple[Member, Array]]] = {}
    with threadpool_limits(1), warnings.catch_warnings():  # Members are the parallel part.
        warnings.simplefilter("ignore", ConvergenceWarning)  # Held-out rows judge a collapse.
        trained = Parallel(n_jobs, prefer="threads", return_as="generator")(
            delayed(train_member)(recipe.kinds[kind], specimens, fold, seed)
            for (kind, fold), seed in zip(jobs, seeds, strict=True)
        )
        for member, (kind, fold) in zip(trained, jobs, strict=True):
            after_member()
            if not has_diverged(member.predict(X[fold]), y[fold]):
                sound.setdefault(kind, []).append((member, fold))
    if not sound:
        raise ValueError("Every member diverged. Look for extreme values in X and y.")

    members = {kind: [member for member, _ in pairs] for kind, pairs in sound.items()}
    ensemble = Ensemble(members, n_dropped=len(jobs) - sum(map(len, members.values())))
    held_out = np.stack([_average(X, pairs) for pairs in sound.values()], axis=1)
    is_predicted = ~np.isnan(held_out[0]).all(axis=0)
    averages = _with_steadier_spread(_without_gaps(held_out[:, :, is_predicted]))
    forests = sound.get("forest", [])
    centres = _held_out_centres(X, forests) if len(forests) == recipe.members_a_kind else None
    # The members learnt the means of replicates, and are judged on single measurements.
    rows = np.flatnonzero(is_predicted[groups.specimen_of_row])
    own = (np.cumsum(is_predicted) - 1)[groups.specimen_of_row[rows]]
    return ensemble, HeldOut(
        Averages(*(field[:, own] for field in averages)),
        None if centres is None else centres[own],
        specimens.measured[rows],
        groups.row_shares[rows],
    )


def _held_out_centres(X: Array, forests: list[tuple[Any, Array]]) -> Array:
    """From the first and the last member that did not see the row, in the order of the rows."""
    rows = np.concatenate([fold for _, fold in forests])
    by_tree = np.vstack([forest.by_tree(X[fold]) for forest, fold in forests])
    first, from_the_end = (np.unique(each, return_index=True)[1] for each in (rows, rows[::-1]))
    return np.hstack([by_tree[first], by_tree[::-1][from_the_end]])


def _average(X: Array, members: list[tuple[Member, Array]]) -> Array:
    """The fields of `Averages` for one kind, each member predicting only its own rows.

    A row that no member predicts gets NaN. The sums run one member at a time, to save memory.
    """
    counts, squares, sums = np.zeros(len(X)), np.zeros(len(X)), np.zeros((3, len(X)))
    for member, rows in members:
        prediction = np.array(member.predict(X[rows]))
        # Welford's update, which does not cancel where the members agree to many digits.
        earlier = counts[rows]
        offset = prediction[0] - sums[0, rows] / np.maximum(earlier, 1)
        squares[rows] += offset**2 * earlier / (earlier + 1)
        sums[:, rows] += prediction
        counts[rows] += 1
    spread = squares / np.maximum(counts - 1, 1)
    counts[counts == 0] = np.nan
    return np.vstack([sums / counts, spread, 1 / counts - 1 / len(members)])


def _without_gaps(fields: Array) -> Averages:
    """Where a kind's members for a row were dropped, the other kinds' average takes their place."""
    stand_in = np.nanmean(fields, axis=1, keepdims=True).repeat(fields.shape[1], axis=1)
    # Only some PBP members predict the noise, so that field cannot come from another kind.
    Averages(*stand_in).log_noise[:] = np.nanmedian(Averages(*fields).log_noise, 1, keepdims=True)
    return Averages(*np.where(np.isnan(fields), stand_in, fields))


def _with_steadier_spread(held_out: Averages) -> Averages:
    """Shrink each spread toward the members' own variance, scaled to the same total.

    The spread of two members is mostly chance, and the calibration would make up for it with noise.
    """
    shape, spread = held_out.epistemic_variance, held_out.spread
    totals = shape.sum(axis=1, keepdims=True)
    # A kind with no variance of its own keeps its spread.
    expected = np.divide(
        shape * spread.sum(axis=1, keepdims=True), totals, out=spread.copy(), where=totals > 0
    )
    return held_out._replace(spread=expected + _OWN_SPREAD_SHARE * (spread - expected))
