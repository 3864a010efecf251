"""What the regressors share: several targets, and the safeguard around each target's model.

A subclass works on standardised arrays and one target, and never sees the user's units.
"""

from abc import abstractmethod
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pbpbench.models import Array
from pbpbench.models.base import Concern, Estimator, check_no_overflow, warn
from pbpbench.models.checks import check_count, new_generator
from pbpbench.models.distributions import Distribution, LocationScale, Scalable, SeveralTargets
from pbpbench.models.safeguard.calibration import NETWORK_PRIORS, Calibration, HeldOut, Moments
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.novelty import Novelty
from pbpbench.models.safeguard.screening import FEWEST_TO_JUDGE, Screening, screen_targets
from pbpbench.models.safeguard.target import Target, check_target_parameters, check_targets
from pbpbench.models.safeguard.warp import warped
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling
from pbpbench.models.validation import check_rows, check_sample_weight, check_target_count

_CENSORED_SHARE = 0.05


class Regressor(RegressorMixin, Estimator):
    """A regressor with error bars. Several targets get a model each, in `estimators_`."""

    bounds: Any
    target_scale: str
    estimators_: list[Self]
    _target: Target
    _target_scaling: Scaling
    _calibration: Calibration
    _fewest_rows = 1

    @abstractmethod
    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        """Learn one target, and set `_calibration`. Returns what the user should be warned of."""

    @abstractmethod
    def _scaled_distribution(self, X: Array) -> LocationScale:
        """The predictive distribution of the standardised target, were the rows familiar."""

    def _scaled_mean(self, X: Array) -> Array:
        """For a subclass to override, where the mean alone costs less."""
        distribution = self._scaled_distribution(X)
        check_no_overflow(distribution.std())
        return distribution.mean()

    def _fit_scaling(self, values: Array, weights: Array | None = None) -> Scaling:
        return Scaling.fit(values, weights)

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Learn from the rows, in place of any earlier fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with nothing missing. Dates and durations are refused, since they have no
            fixed unit. A sparse matrix is made dense, up to 100 million cells. An input that is
            constant, to within rounding, has no effect whatever it holds later.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Several targets get a model each. A single column counts as one target.
        groups : array-like of shape (n_samples,), default=None
            Labels for rows that belong together, such as a batch's. A group is held out together,
            and its rows count for less as far as they share their errors. So the error bars are
            those of a new group. It takes five groups or more, and the safeguard.

        Returns
        -------
        self : object
            The fitted model. A fit that fails or is interrupted leaves the model as it was.
        """
        return self._fit(X, y, groups)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the mean of each row's target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.
        return_std : bool, default=False
            Also return the standard deviation.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The mean of `predict_distribution(X)`.
        std : ndarray of the same shape
            Its standard deviation, noise included. Only with `return_std`.
        """
        if return_std:
            distribution = self.predict_distribution(X)
            return distribution.mean(), distribution.std()
        inputs = self._checked_inputs(X)
        return self._by_target([model._mean(inputs) for model in self._target_models])

    def predict_distribution(self, X: ArrayLike, *, widening: ArrayLike = 1.0) -> Distribution:
        """Predict the whole distribution of each row's target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.
        widening : float or array-like of shape (n_samples,), default=1.0
            A factor of 1 or more on each row's standard deviation, on the scale that was learnt,
            for a doubt that the inputs do not show, such as drift. What it adds is epistemic.

        Returns
        -------
        distribution : Distribution of shape (n_samples,) or (n_samples, n_targets)
            In y's units and with the noise. It has the methods of SciPy's frozen distributions.
        """
        inputs = self._checked_inputs(X)
        factors = np.asarray(widening, dtype=float)
        if factors.shape not in ((), (len(inputs),)) or not np.all(factors >= 1):
            raise ValueError("widening must be 1 or more: one number, or one for each row.")
        targets = [model._distribution(inputs, factors) for model in self._target_models]
        return SeveralTargets(targets) if len(targets) > 1 else targets[0]

    @property
    def bounds_(self) -> Any:
        """(low, high), infinite at an open end. With several targets, a list of them."""
        return self._of_each_target(
            lambda target: (max(target.low, 0.0) if target.is_positive else target.low, target.high)
        )

    @property
    def target_scale_(self) -> Any:
        """Either "linear" or "log". With several targets, a list of them."""
        return self._of_each_target(lambda target: "log" if target.is_log else "linear")

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, as in scikit-learn, here and in each of `estimators_`.

        Parameters
        ----------
        **parameters : dict
            The new values, by name.

        Returns
        -------
        self : object
            This model.
        """
        for model in getattr(self, "estimators_", ()):
            model.set_params(**parameters)
        return super().set_params(**parameters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_target_parameters(self.bounds, self.target_scale)

    def _of_each_target(self, read: Any) -> Any:
        check_is_fitted(self)
        values = [read(model._target) for model in self._target_models]
        return values if len(values) > 1 else values[0]

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: ArrayLike | None = None) -> Self:
        with self._fitting_afresh():
            X, y = check_rows(self, X, y, reset=True, fewest_rows=self._fewest_rows)
            check_targets(y, self.bounds, self.target_scale)
            weights, rows = None, np.arange(len(y))
            if sample_weight is not None:
                weights = check_sample_weight(sample_weight, len(y))
                rows = np.flatnonzero(weights)
            labels = self._checked_groups(groups, len(y), rows)
            if weights is not None:
                X, y, weights = X[rows], y[rows], weights[rows]
            self._make_target_models(y)
            for model, column, label in self._with_targets(y):
                screening = model._screen(X, column, labels)
                left_out = model._note_outliers(rows[screening.outliers])
                concerns = model._fit_target(screening, weights)
                warn([*left_out, *concerns], label, stacklevel=4)
        return self

    def _make_target_models(self, y: Array) -> None:
        if y.ndim == 2:
            self.estimators_ = [type(self)(**self.get_params(deep=False)) for _ in y.T]
            for model in self.estimators_:
                model.__dict__.update(self._columns())

    def _with_targets(self, y: Array) -> list[tuple[Self, Array, str]]:
        """Each target's model, its column of y, and the words that begin a warning about it."""
        models, columns = self._target_models, y.reshape(len(y), -1).T
        check_target_count(y, len(models))
        if len(models) == 1:
            return [(self, y, "")]
        return [(model, columns[k], f"Target {k}: ") for k, model in enumerate(models)]

    def _screen(self, X: Array, y: Array, labels: Array | None) -> Screening:
        """Settle which rows to learn, the scales, and the target's bounds."""
        if self.safeguard:
            screening = screen_targets(X, y, labels, self.target_scale)
        else:
            screening = Screening.of_all(X, y, self.target_scale == "log")
        self._take_scales(screening)
        return screening

    def _take_scales(self, screening: Screening) -> None:
        may_infer = self.safeguard and len(screening.y) >= FEWEST_TO_JUDGE
        self._target = screening.target.bounded(screening.y, self.bounds, may_infer)
        self._warp = screening.warp

    def _fit_target(self, screening: Screening, weights: Array | None) -> list[Concern]:
        least = getattr(self, "min_rows_averaged", 0)
        novelty = Novelty.of(screening, least) if self.safeguard else None
        groups, measured = screening.groups, self._target.to_learn(screening.y)
        weights = None if weights is None else weights[screening.rows]
        X, means = groups.distinct(screening.X), groups.means(measured, weights)
        weights = None if weights is None else groups.means(weights)
        self._input_scaling = self._fit_scaling(warped(X, self._warp), weights)
        self._target_scaling = scaling = self._fit_scaling(means, weights)
        if groups.has_replicates and not scaling.rows:  # Equal means of unequal replicates.
            self._target_scaling = scaling = self._fit_scaling(measured)
        specimens = Specimens(
            self._scaled_inputs(X), scaling.apply(means), weights, groups, scaling.apply(measured)
        )
        concerns = self._fit_scaled(specimens)
        self._novelty = novelty and novelty.of_regressor(
            screening, specimens.measured, scaling, self._learnt_mean
        )
        if not specimens.measured.var():
            return [
                f"The target is {screening.y[0]:g} in every training row. The model "
                "predicts that constant, and its error bars say nothing."
            ]
        return [*concerns]

    def _is_censored(self, specimens: Specimens) -> bool:
        """Whether more than a few targets lie on a bound."""
        ends = self._target.to_learn(np.array([self._target.low, self._target.high]))
        is_on = np.isclose(specimens.measured[:, None], self._target_scaling.apply(ends), rtol=1e-6)
        return bool(is_on.sum() > _CENSORED_SHARE * len(is_on))

    def _match_totals(self, scaled: Scalable, held_out: HeldOut, specimens: Specimens) -> None:
        """Make the means add up, given the distribution of the held-out rows."""
        scaling = self._target_scaling
        learnt = scaled.rescaled(scaling.centre, scaling.scale)
        y, all_y = (
            self._target.restore(scaling.restore(each)) for each in (held_out.y, specimens.measured)
        )
        self._target = self._target.as_far_as_shown(learnt).adding_up(
            learnt, y, held_out.weights, all_y
        )

    def _learnt_mean(self, X: Array) -> Array:
        """Standardised, and on the scale that was learnt."""
        return self._scaled_mean(self._scaled_inputs(X))

    def _mean(self, X: Array) -> Array:
        if not self._target.is_plain:
            return self._distribution(X).mean()
        with np.errstate(over="ignore", invalid="ignore"):
            mean = self._target_scaling.restore(self._learnt_mean(X)) + self._target.shift
        check_no_overflow(mean)
        return mean

    def _distribution(self, X: Array, widening: Array | float = 1.0) -> Distribution:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self._guarded_distribution(X, widening)
            check_no_overflow(scaled.mean() + scaled.std())
        learnt = scaled.rescaled(self._target_scaling.centre, self._target_scaling.scale)
        return self._target.distribution(learnt)

    def _guarded_distribution(self, X: Array, widening: Array | float) -> Scalable:
        """The standardised target's, widened by novelty, for rows in the user's units."""
        return self._widened(self._scaled_distribution(self._scaled_inputs(X)), X, widening)

    def _widened(
        self, scaled: LocationScale, X: Array, widening: Array | float = 1.0
    ) -> LocationScale:
        if self._novelty is not None:
            variance = self._novelty.epistemic_variance(X, scaled)
            variance += np.maximum(self._novelty.drift(X, self._learnt_mean) ** 2 - scaled.var(), 0)
            scaled = replace(scaled, epistemic=np.sqrt(variance))
        added = np.sqrt(np.square(widening) - 1) * scaled.std()
        return replace(scaled, epistemic=np.hypot(scaled.epistemic, added))

    @staticmethod
    def _by_target(results: list[Array]) -> Array:
        """The targets along the second axis, if there are several."""
        return np.stack(results, axis=1) if len(results) > 1 else results[0]

    def _fitted_state(self) -> State:
        if hasattr(self, "estimators_"):
            return {"targets": [model._to_state() for model in self.estimators_]}
        return super()._fitted_state() | {
            "target": asdict(self._target),
            "target_scaling": asdict(self._target_scaling),
            "calibration": asdict(self._calibration),
        }

    def _restore_fitted_state(self, state: State) -> None:
        if "targets" in state:
            self.estimators_ = [self._from_state(target) for target in state["targets"]]
        else:
            self._target = Target(**state["target"])
            self._target_scaling = Scaling(**state["target_scaling"])
            self._calibration = Calibration(**state["calibration"])
            super()._restore_fitted_state(state)


class NetworkRegressor(Regressor):
    """A regressor that is one Bayesian network."""

    @abstractmethod
    def _scaled_moments(self, X: Array) -> tuple[Array, Array]:
        """The mean of the network's output, and its variance without the noise."""

    @abstractmethod
    def _scaled_noise_variance(self) -> float:
        """The noise of the standardised target."""

    @abstractmethod
    def _scaled_samples(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        """Functions drawn from the posterior: (rows, n_samples)."""

    @property
    def noise_variance_(self) -> Any:
        """In y's units, squared: a number, or an array with an entry for each target.

        Under the safeguard the noise can vary with the prediction, and this is a typical row's.
        """
        check_is_fitted(self)
        variances = []
        for model in self._target_models:
            scaling = model._target_scaling
            unit = scaling.scale * (np.exp(scaling.centre) if model._target.is_log else 1)
            variances.append(float(model._scaled_noise_variance() * unit**2))
        return np.array(variances) if len(variances) > 1 else variances[0]

    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw whole functions from the posterior, without noise.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Where to evaluate them.
        n_samples : int, default=1
            How many to draw.
        random_state : int, RandomState, Generator or None, default=None
            The same seed gives the same functions, whatever X is.

        Returns
        -------
        samples : ndarray of shape (n_rows, n_samples) or (n_rows, n_targets, n_samples)
            Away from the training rows, they fan out as the error bars do.
        """
        check_count("n_samples", n_samples)
        inputs, random = self._checked_inputs(X), new_generator(random_state)
        return self._by_target(
            [model._samples(inputs, n_samples, random) for model in self._target_models]
        )

    def _calibrate(
        self, specimens: Specimens, mean: Array, variance: Array, y: Array, weights: Array
    ) -> None:
        """Size the error bars by the network's moments for held-out rows.

        Their mean error belongs to the nets that lacked them, and not to the one that is kept.
        """
        mean = mean - np.average(mean - y, weights=weights)
        held_out = HeldOut(Moments.of_network(mean, variance), y, weights)
        self._calibration = Calibration.fit(held_out, NETWORK_PRIORS, self._is_censored(specimens))
        self._match_totals(self._calibration.distribution(held_out.moments), held_out, specimens)

    def _scaled_distribution(self, X: Array) -> LocationScale:
        calibration = replace(self._calibration, noise=self._scaled_noise_variance())
        return calibration.distribution(Moments.of_network(*self._scaled_moments(X)))

    def _samples(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        inputs = self._scaled_inputs(X)
        samples = self._scaled_samples(inputs, n_samples, random)
        if self._novelty is not None:  # They fan out as the error bars do.
            mean, variance = self._scaled_moments(inputs)
            wanted = self._widened(self._scaled_distribution(inputs), X).epistemic
            stretch = wanted / np.maximum(np.sqrt(variance), 1e-12)
            samples = samples + (stretch - 1)[:, None] * (samples - mean[:, None])
        return self._target.restore(self._target_scaling.restore(samples))
