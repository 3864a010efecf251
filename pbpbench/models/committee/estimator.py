"""The committee as a scikit-learn estimator."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbpbench.models import Array
from pbpbench.models.checks import check_count, check_number, check_seed
from pbpbench.models.committee.blend import Blend
from pbpbench.models.committee.ensemble import Ensemble, train_ensemble
from pbpbench.models.committee.recipe import choose_recipe
from pbpbench.models.committee.stacking import PRIORS, Stacking
from pbpbench.models.distributions import LocationScale, Scalable
from pbpbench.models.progress import progress_bar
from pbpbench.models.regression import Regressor
from pbpbench.models.safeguard.calibration import Calibration
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.screening import Screening
from pbpbench.models.saving import State
from pbpbench.models.validation import check_rows


@dataclass(eq=False, repr=False, kw_only=True)
class CommitteeRegressor(Regressor):
    """Networks, trees and a Gaussian process, weighted and calibrated on rows each did not see.

    Folds test the networks and the trees. The Gaussian process learns all rows by the evidence, and
    leads where they are few. The predictive distribution is a skewed t, mixed with kernels where
    held-out rows show another shape. There is nothing to tune, and the safeguard is always on.

    Parameters
    ----------
    effort : float, default=1.0
        Scales the number of folds, and with it the time.
    min_rows_averaged : int, default=3
        The fewest rows, or groups, behind a stored point or leaf. Raise it to blur what a saved
        model reveals. With 1, the model holds its training rows.
    bounds : "auto", None or (low, high), default="auto"
        No mean or quantile lies beyond them, and a training target that does is refused. None sets
        no bound, or leaves one end open. "auto" takes the least or the greatest target for a
        bound, if rows pile up on it.
    target_scale : {"auto", "linear", "log"}, default="auto"
        The scale on which the target is learnt. "auto" takes the log of a skewed target whose noise
        clearly follows it. Neither "auto" infers anything from under ten rows.
    n_jobs : int or None, default=None
        The threads that train the folds: None for one, and -1 for one on each core. The result
        does not depend on it.
    verbose : bool, default=False
        Show a progress bar on standard error.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds and the members.

    Attributes
    ----------
    weights_ : dict of str to float
        Each member's weight in the mean, by name. They add up to 1.
    degrees_of_freedom_ : float
        Those of the Student's t, which are more than 3. Infinite where targets pile up on a bound.
    n_members_ : int
        The models that were kept, over all members and folds.
    n_dropped_ : int
        The models that diverged.
    bounds_ : (float, float)
        The bounds that were given or found, infinite at an open end.
    target_scale_ : {"linear", "log"}
        The scale that was given or found.
    wild_rows_ : ndarray of int
        The training rows that were left out, as outliers that no other row supports.
    n_features_in_ : int
        The number of inputs.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all text.
    estimators_ : list
        With several targets only: the model of each, which has the attributes above. This model
        then keeps `bounds_` and `target_scale_`, with an entry a target.

    Examples
    --------
    >>> import numpy as np
    >>> from pbpbench import CommitteeRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-2, 2, (200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(0, 0.1, 200)
    >>> model = CommitteeRegressor(effort=0.2, random_state=0).fit(X, y)
    >>> mean, std = model.predict([[-1.0], [1.0]], return_std=True)
    >>> bool(np.all(abs(mean - np.sin([-1, 1])) < std))
    True
    >>> sorted(model.weights_)
    ['boosting', 'forest', 'gp', 'lm', 'pbp', 'pbp-ramps']
    """

    safeguard = True
    _fewest_rows = 5

    effort: float = 1.0
    min_rows_averaged: int = 3
    bounds: Any = "auto"
    target_scale: str = "auto"
    n_jobs: int | None = None
    verbose: int = False
    random_state: Any = None

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Array:
        """Score targets by the log of their predictive density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.

        Returns
        -------
        log_density : ndarray of shape (n_samples,) or (n_samples, n_targets)
            That of `predict_distribution(X).unbounded()`, which has no mass on a bound.
        """
        distribution = self.predict_distribution(X).unbounded()
        targets = check_rows(self, X, y, reset=False)[1]
        return distribution.logpdf(targets.reshape(distribution.shape))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("effort", self.effort, 0)
        check_count("min_rows_averaged", self.min_rows_averaged)

    def _screen(self, X: Array, y: Array, labels: Array | None) -> Screening:
        screening = super()._screen(X, y, labels)
        if not self._target.is_log:  # Some members then warp the inputs, and the others do not.
            self._warp = None
        return screening

    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        recipe = choose_recipe(
            len(specimens.X), specimens.X.shape[1], self.effort, specimens.groups.count
        )
        random, least = check_seed(self.random_state), self.min_rows_averaged
        if least > (most := max(3, int(0.6 * specimens.groups.count))):
            raise ValueError(
                f"min_rows_averaged={least} is too many for {specimens.groups.count} distinct rows "
                f"or groups, some of which are held out. It can be {most} at most."
            )
        with progress_bar(self.verbose, "Committee", "member", len(recipe.plans)) as tick:
            ensemble, rows = train_ensemble(recipe, specimens, least, random, self.n_jobs, tick)
        is_censored = self._is_censored(specimens)
        stacking = Stacking.fit(rows, ensemble.prior_rows, is_censored)
        held_out = stacking.held_out(rows)
        self._calibration = Calibration.fit(held_out, PRIORS, is_censored)
        t = self._calibration.distribution(held_out.moments)
        self._keep(ensemble, stacking, Blend.fit(rows, t, least))
        self._match_totals(self._blended(t, rows.centres), held_out, specimens)
        return []

    def _keep(self, ensemble: Ensemble, stacking: Stacking, blend: Blend | None) -> None:
        self._ensemble, self._stacking, self._blend = ensemble, stacking, blend
        self.weights_ = dict(zip(ensemble.members, stacking.weights.tolist(), strict=True))
        self.degrees_of_freedom_ = self._calibration.degrees_of_freedom
        self.n_members_ = sum(int(each.is_sound.sum()) for each in ensemble.members.values())
        self.n_dropped_ = ensemble.n_dropped

    def _scaled_distribution(self, X: Array) -> LocationScale:
        return self._calibration.distribution(self._stacking.moments(self._ensemble.predict(X)[0]))

    def _guarded_distribution(self, X: Array, widening: Array | float) -> Scalable:
        averages, centres = self._ensemble.predict(self._scaled_inputs(X))
        familiar = self._calibration.distribution(self._stacking.moments(averages))
        t = self._widened(familiar, X, widening)
        return self._blended(t, centres, np.minimum(familiar.var() / t.var(), 1))

    def _blended(
        self, t: LocationScale, centres: Array | None, kept: Array | float = 1.0
    ) -> Scalable:
        return t if self._blend is None else self._blend.distribution(t, centres, kept)

    def _model_state(self) -> State:
        return {
            "ensemble": self._ensemble.to_state(),
            "stacking": self._stacking.to_state(),
            "blend": asdict(self._blend) if self._blend else None,
        }

    def _restore_model_state(self, state: State) -> None:
        blend = Blend(**state["blend"]) if state["blend"] else None
        self._keep(
            Ensemble.from_state(state["ensemble"]), Stacking.from_state(state["stacking"]), blend
        )
