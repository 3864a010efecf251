"""The committee as a scikit-learn estimator."""

import warnings
from dataclasses import asdict
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from pbpbench.models import Array
from pbpbench.models.checks import check_number
from pbpbench.models.committee.members import Member, has_diverged, member_from_state, train_member
from pbpbench.models.committee.pooling import Pool
from pbpbench.models.committee.recipe import FOLDS, choose_recipe
from pbpbench.models.saving import SavableEstimator, State
from pbpbench.models.scaling import Scaling


class CommitteeRegressor(RegressorMixin, SavableEstimator):
    """Deep PBP networks and LM networks, weighted and calibrated on rows that each did not see.

    Parameters
    ----------
    effort : scales the number of members, and with it the time.
    n_jobs : threads that train members, as in scikit-learn. The result does not depend on it.
    random_state : seeds the held-out rows and the members.

    Attributes
    ----------
    weights_ : the weight of each kind of member in the mean.
    degrees_of_freedom_ : of the predictive Student's t.
    n_members_, n_dropped_ : the members kept, and those that diverged.
    """

    def __init__(
        self, *, effort: float = 1.0, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X (rows, inputs) and y (rows,)."""
        check_number("effort", self.effort, 0)
        inputs, targets = validate_data(
            self, X, y, dtype=[np.float64, np.float32], y_numeric=True, ensure_min_samples=5
        )
        self._input_scaling, self._target_scaling = Scaling.fit(inputs), Scaling.fit(targets)
        scaled = self._input_scaling.apply(inputs), self._target_scaling.apply(targets)
        with threadpool_limits(1):  # Members are the parallel part.
            self._pool = Pool.fit(*self._train_members(*scaled))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean; with `return_std`, also the standard deviation, noise included."""
        check_is_fitted(self, "_pool")
        mean, variance = self._pool.moments(self._opinions(validate_data(self, X, reset=False)))
        prediction = self._target_scaling.restore(mean)
        std = np.sqrt(variance) * self._target_scaling.scale
        return (prediction, std) if return_std else prediction

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The log of the predictive density, a Student's t, at each row's target."""
        check_is_fitted(self, "_pool")
        inputs, targets = validate_data(self, X, y, y_numeric=True, reset=False)
        scaled = self._pool.log_density(self._opinions(inputs), self._target_scaling.apply(targets))
        return scaled - np.log(self._target_scaling.scale)

    @property
    def weights_(self) -> dict[str, float]:
        return dict(zip(self._members, self._pool.weights.tolist(), strict=True))

    @property
    def degrees_of_freedom_(self) -> float:
        return self._pool.degrees_of_freedom

    @property
    def n_members_(self) -> int:
        return sum(map(len, self._members.values()))

    def _train_members(self, X: Array, y: Array) -> tuple[Array, Array]:
        """Returns the opinions on held-out rows, by kind, and those rows' targets."""
        recipe = choose_recipe(len(X), X.shape[1], self.effort)
        random = check_random_state(self.random_state)
        folds: list[Array] = []
        while len(folds) < recipe.panels:
            folds += np.array_split(random.permutation(len(y)), min(FOLDS, len(y)))
        seats = list(product(recipe.kinds, folds[: recipe.panels]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Held-out rows judge a collapse.
            trained = Parallel(self.n_jobs, prefer="threads")(
                delayed(train_member)(recipe.kinds[kind], X, y, fold, seed)
                for (kind, fold), seed in zip(
                    seats, random.randint(2**31 - 1, size=len(seats)), strict=True
                )
            )

        self._members: dict[str, list[Member]] = {}
        heard: dict[str, list[Array]] = {kind: [] for kind in recipe.kinds}
        for (kind, fold), member in zip(seats, trained, strict=True):
            opinion = member.opinion(X[fold])
            if has_diverged(opinion, y[fold]):
                heard[kind].append(np.full(np.shape(opinion), np.nan))
            else:
                heard[kind].append(np.array(opinion))
                self._members.setdefault(kind, []).append(member)
        self.n_dropped_ = len(trained) - self.n_members_
        if not self._members:
            raise ValueError("Every member diverged. Look for extreme values in X and y.")
        opinions = np.array([np.hstack(heard[kind]) for kind in self._members])
        return _without_gaps(opinions, y[np.concatenate(folds[: recipe.panels])])

    def _opinions(self, X: Array) -> Array:
        """Each kind's opinion: the mean of its members'."""
        X = self._input_scaling.apply(X)
        with np.errstate(over="ignore", invalid="ignore"):
            opinions = np.array(
                [
                    np.mean([member.opinion(X) for member in kind], axis=0)
                    for kind in self._members.values()
                ]
            )
        if not np.isfinite(opinions).all():
            raise ValueError("X lies so far from the training rows that a member overflows.")
        return opinions

    def _fitted_state(self) -> State:
        return {
            "members": {
                k: [member.to_state() for member in kind] for k, kind in self._members.items()
            },
            "dropped": self.n_dropped_,
            "pool": asdict(self._pool),
            "input_scaling": asdict(self._input_scaling),
            "target_scaling": asdict(self._target_scaling),
        }

    def _restore_fitted_state(self, state: State) -> None:
        self._members = {
            k: list(map(member_from_state, kind)) for k, kind in state["members"].items()
        }
        self.n_dropped_, self._pool = state["dropped"], Pool(**state["pool"])
        self._input_scaling = Scaling(**state["input_scaling"])
        self._target_scaling = Scaling(**state["target_scaling"])


def _without_gaps(opinions: Array, y: Array) -> tuple[Array, Array]:
    """Where a member was dropped, the rest of its panel speak for it; where all were, no one."""
    answered = ~np.isnan(opinions[:, 0]).all(axis=0)
    opinions = opinions[:, :, answered]
    stand_in = np.nanmean(opinions, axis=0, keepdims=True).repeat(len(opinions), axis=0)
    stand_in[:, 2] = np.nanmedian(opinions[:, 2], axis=1, keepdims=True)  # Noise is a kind's own.
    return np.where(np.isnan(opinions), stand_in, opinions), y[answered]
