"""The committee as a scikit-learn estimator."""

from dataclasses import asdict
from typing import Any

from numpy.typing import ArrayLike

from pbpbench.models import Array
from pbpbench.models.checks import check_count, check_number, check_seed
from pbpbench.models.committee.blend import Blend
from pbpbench.models.committee.calibration import Calibration
from pbpbench.models.committee.ensemble import Ensemble, train_ensemble
from pbpbench.models.committee.recipe import choose_recipe
from pbpbench.models.distributions import Scalable, StudentT
from pbpbench.models.progress import progress_bar
from pbpbench.models.regression import Regressor
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.saving import State
from pbpbench.models.validation import check_rows


class CommitteeRegressor(Regressor):
    """Networks, trees and a Gaussian process, weighted and calibrated on rows each did not see.

    Parameters
    ----------
    effort : scales the number of members, and with it the time.
    min_rows_averaged : the fewest rows, or groups, behind a stored point or leaf. With 1, the model
        holds its training rows.
    bounds : (low, high), beyond which no prediction lies, with None for an open end. "auto" is a
        lower bound of 0 if the targets press against it.
    target_scale : "linear" or "log". "auto" learns the log of a positive, skewed target, if
        held-out rows prefer that.
    n_jobs : threads that train members, as in scikit-learn. The result does not depend on it.
    verbose : show a progress bar.
    random_state : seeds the held-out rows and the members.

    Attributes
    ----------
    weights_ : the weight of each kind of member in the mean.
    degrees_of_freedom_ : of the Student's t in the predictive distribution.
    n_members_, n_dropped_ : the members kept, and those that diverged.
    bounds_, target_scale_ : those that were given or found.
    wild_rows_ : the rows that were left out, for a value wildly far from all others.
    estimators_ : with several targets, the committee of each, which has the attributes above.
    """

    safeguard = True
    _fewest_rows = 5

    def __init__(
        self,
        *,
        effort: float = 1.0,
        min_rows_averaged: int = 3,
        bounds: Any = "auto",
        target_scale: str = "auto",
        n_jobs: int | None = None,
        verbose: int = False,
        random_state: Any = None,
    ) -> None:
        self.effort = effort
        self.min_rows_averaged = min_rows_averaged
        self.bounds = bounds
        self.target_scale = target_scale
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The log of the predictive density at each row's target, with no mass on a bound."""
        distribution = self.predict_distribution(X).unbounded()
        targets = check_rows(self, X, y, reset=False)[1]
        return distribution.logpdf(targets.reshape(distribution.shape))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("effort", self.effort, 0)
        check_count("min_rows_averaged", self.min_rows_averaged)

    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        rows, inputs = specimens.X.shape
        recipe = choose_recipe(rows, inputs, self.effort, specimens.groups.count)
        random, least = check_seed(self.random_state), self.min_rows_averaged
        if least > (most := max(3, int(0.6 * specimens.groups.count))):
            raise ValueError(
                f"min_rows_averaged={least} is too many for {specimens.groups.count} distinct rows "
                f"or groups, some of which are held out. It can be {most} at most."
            )
        with progress_bar(self.verbose, "Committee", "member", len(recipe.plans)) as tick:
            ensemble, held_out = train_ensemble(recipe, specimens, least, random, self.n_jobs, tick)
        calibration = Calibration.fit(held_out, ensemble.is_network)
        self._keep(ensemble, calibration, Blend.fit(held_out, calibration))
        return []

    def _keep(self, ensemble: Ensemble, calibration: Calibration, blend: Blend | None) -> None:
        self._ensemble, self._calibration, self._blend = ensemble, calibration, blend
        self.weights_ = dict(zip(ensemble.seats, calibration.weights.tolist(), strict=True))
        self.degrees_of_freedom_ = calibration.degrees_of_freedom
        self.n_members_ = sum(int(seat.is_sound.sum()) for seat in ensemble.seats.values())
        self.n_dropped_ = ensemble.n_dropped

    def _scaled_distribution(self, X: Array) -> StudentT:
        return self._calibration.distribution(self._ensemble.predict(X)[0])

    def _guarded_distribution(self, X: Array) -> Scalable:
        averages, centres = self._ensemble.predict(self._scaled_inputs(X))
        t = self._widened(self._calibration.distribution(averages), X)
        return t if self._blend is None or centres is None else self._blend.distribution(t, centres)

    def _model_state(self) -> State:
        return {
            "ensemble": self._ensemble.to_state(),
            "calibration": asdict(self._calibration),
            "blend": asdict(self._blend) if self._blend else None,
        }

    def _restore_model_state(self, state: State) -> None:
        blend = Blend(**state["blend"]) if state["blend"] else None
        self._keep(
            Ensemble.from_state(state["ensemble"]), Calibration(**state["calibration"]), blend
        )
