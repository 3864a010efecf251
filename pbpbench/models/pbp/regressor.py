"""Regression by probabilistic backpropagation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pbpbench.models import Array
from pbpbench.models.base import Concern, warn
from pbpbench.models.checks import check_number, float_name
from pbpbench.models.pbp.estimator import BasePBP, left_out
from pbpbench.models.pbp.held_out import Outputs
from pbpbench.models.pbp.likelihoods import GAUSSIAN
from pbpbench.models.pbp.posterior import Gamma
from pbpbench.models.pbp.training import Schedule
from pbpbench.models.regression import NetworkRegressor
from pbpbench.models.safeguard.calibration import Calibration
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.novelty import Novelty
from pbpbench.models.safeguard.target import check_targets
from pbpbench.models.safeguard.warp import warped
from pbpbench.models.scaling import Scaling
from pbpbench.models.validation import check_rows

_KEPT_AT_A_CHANGE = 0.1  # Of what the weights have learnt.


@dataclass(eq=False, repr=False, kw_only=True)
class PBPRegressor(NetworkRegressor, BasePBP):
    """A Bayesian ReLU network, trained by probabilistic backpropagation.

    It standardises inputs and targets itself, and can go on learning with `partial_fit`.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or int, default=(50,)
        The ReLU units in each hidden layer.
    max_epochs : int, default=40
        Passes over the rows, unless a stopping rule or the safeguard chooses fewer. Benatan and
        Pyzer-Knapp allow 500 under a rule.
    stopping : {"gl", "pq", "patience"} or None, default=None
        A stopping rule, which holds rows out and keeps the epoch that does best on them.
    stopping_threshold : float or None, default=None
        The bound on GL or PQ. None takes the paper's, 1.0 and 0.01.
    stopping_window : int, default=10
        The patience, PQ's strip, and the first epoch at which a rule can fire.
    stopping_likelihood : {"per-row", "joint"}, default="per-row"
        What GL and PQ compare: the geometric mean of the rows' likelihoods, or their product.
    validation_fraction : float, default=0.1
        The share of the rows, or groups, that a rule holds out.
    batch_size : int, default=1
        Rows per update. A batch that would overshoot ends early.
    full_batches : bool, default=False
        Never end a batch early, as Benatan and Pyzer-Knapp mention no such guard. Large batches
        can then overshoot, above all on few rows.
    n_workers : int, default=1
        Workers that share the posterior with no lock, at most one for each 500 rows. With more
        than one, a fit does not repeat to the bit.
    refine_prior_from : int or None, default=1
        The first epoch after which the prior is refined, or None for never. On under 500 rows or
        groups, the safeguard turns refinement off.
    safeguard : bool, default=True
        Keep the error bars honest on few rows, replicates, outliers and unfamiliar rows. False
        is the published algorithm and nothing else, and refuses `groups` and `novelty`.
    dtype : {"float64", "float32"} or NumPy dtype, default="float64"
        The precision of the weights. float32 is nearly twice as fast.
    engine : {"numba", "numpy"}, default="numba"
        "numpy" is the slow, readable reference. It has only float64, and its workers are processes.
    verbose : bool, default=False
        Show a progress bar on standard error.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starting weights, the held-out rows and the order of the rows.
    forgetting : float, default=0.0
        Before each later epoch, a weight's precision moves this share of the way back to the
        prior's, and the noise's count is cut to a tenth. 0.1 often helps a deep network. Use it
        with a stopping rule, as it can diverge unwatched.
    bounds : "auto", None or (low, high), default="auto"
        No mean or quantile lies beyond them, and a training target that does is refused. None sets
        no bound, or leaves one end open. "auto" takes the least or the greatest target for a
        bound, if rows pile up on it.
    target_scale : {"auto", "linear", "log"}, default="auto"
        The scale on which the target is learnt. "auto" takes the log of a skewed target whose noise
        clearly follows it. Neither "auto" infers anything from under ten rows, or without
        the safeguard.

    Attributes
    ----------
    n_epochs_ : int
        The epochs that were run.
    best_epoch_ : int
        The epoch whose posterior was kept, counted from 1.
    stop_reason_ : str
        The rule's name, "safeguard" or "max_epochs"; "partial_fit" if `fit` was never called.
    history_ : dict of ndarrays of shape (n_epochs_,)
        "noise_variance", "prior_variance", "rows_per_update" and "workers"; under a rule also
        "validation_log_likelihood", and under PQ "training_log_likelihood". The noise and the
        likelihoods are in the units of y, or of its log. The safeguard may then resize the noise,
        so `noise_variance_` need not be the last here.
    posterior_ : Posterior
        For standardised data. `means` and `variances` are lists with an array (units, inputs + 1)
        for each layer, the bias last. `noise` and `prior` are the Gammas (a, b) of two precisions.
        Reading it makes the next call rebuild the model's compiled state.
    noise_variance_ : float
        A typical row's, in y's units, squared. Without the safeguard, it is every row's.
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
        then keeps `noise_variance_`, `bounds_` and `target_scale_`, with an entry a target.

    Examples
    --------
    >>> import numpy as np
    >>> from pbpbench import PBPRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-2, 2, (500, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(0, 0.1, 500)
    >>> model = PBPRegressor(random_state=0).fit(X, y)
    >>> mean, std = model.predict([[1.5]], return_std=True)
    >>> print(f"{mean[0]:.1f} ± {std[0]:.1f}")
    1.0 ± 0.1
    """

    forgetting: float = 0.0
    bounds: Any = "auto"
    target_scale: str = "auto"

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn more rows, once each and in their order.

        There is no stopping, forgetting or refinement, and no search for replicates. The first
        rows seen fix the scaling, though a column's scale stays open until it has varied in ten
        rows. A target beyond an inferred bound removes that bound.

        The safeguard begins again with all rows so far until three of them differ. It leaves out
        a lone row that would wreck the fit, and warns. After several surprises in a row, it
        follows the change. Where later rows have undone what earlier ones taught, it widens the
        error bars.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As for `fit`. Calls are quickest with plain NumPy arrays of floats.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The same targets as in earlier calls.

        Returns
        -------
        self : object
            The updated model.
        """
        if not self._stream_has_begun:
            with self._beginning_stream(X, y) as (X, y):
                check_targets(y, self.bounds, self.target_scale)
                self._make_target_models(y)
                for model, column, label in self._with_targets(y):
                    warn(model._learn_first_rows(X, column), label)
            return self
        self._check_parameters()
        X, y = check_rows(self, X, y, reset=False)
        check_targets(y, self.bounds, self.target_scale)
        for model, column, label in self._with_targets(y):
            warn(model._learn_later_rows(X, column), label)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("forgetting", self.forgetting, 0, 1, allow_low=True)

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), forgetting=self.forgetting)

    def _learn_first_rows(self, X: Array, y: Array) -> list[Concern]:
        screening = self._screen(X, y, None)
        order = np.argsort(screening.rows)
        X, y = screening.X[order], self._target.to_learn(screening.y[order])
        self._input_scaling = Scaling.fit(warped(X, self._warp))
        self._target_scaling, self._calibration = Scaling.fit(y), Calibration(1.0)
        self._start_from_prior(1, GAUSSIAN)
        self._learn_more(self._scaled_inputs(X), y := self._target_scaling.apply(y))
        self._novelty = None
        if self.safeguard:
            errors = y - self._learnt_mean(X)
            self._novelty = Novelty.of_stream(screening).anchored(X, errors, self._learnt_mean)
        return self._note_outliers(screening.outliers)

    def _learn_later_rows(self, X: Array, y: Array) -> list[Concern]:
        self._target = self._target.under(self.bounds, self.target_scale)
        if (novelty := self._novelty) is None or not self.safeguard:
            self._learn_in_order(X, y)
            return []
        if novelty.anchors is None:
            novelty = novelty.anchored(X[:0], y[:0], self._learnt_mean)
        errors, surprises = np.zeros(len(y)), novelty.largest_gaps(X)
        if self._target_scaling.is_settled:
            expected = self._scaled_distribution(self._scaled_inputs(X))
            errors = self._target_scaling.apply(self._target.extended(y).to_learn(y))
            errors -= expected.location
            surprises = np.maximum(surprises, abs(errors) / expected.std())
        is_outlier, change = self._judge(surprises)
        if is_outlier.all():
            return left_out(is_outlier)
        X, y = X[~is_outlier], y[~is_outlier]
        if change is not None:
            self._learn_in_order(X[:change], y[:change])
            self._reopen(errors[change])
        self._learn_in_order(X[change:], y[change:])
        errors = self._target_scaling.apply(self._target.to_learn(y)) - self._learnt_mean(X)
        self._novelty = novelty.extended(X).anchored(X, errors, self._learnt_mean)
        return left_out(is_outlier)

    def _learn_in_order(self, X: Array, y: Array) -> None:
        if len(y):
            self._target = self._target.extended(y)
            y = self._target.to_learn(y)
            self._input_scaling = self._input_scaling.extended(warped(X, self._warp))
            self._target_scaling = self._target_scaling.extended(y)
            self._learn_more(self._scaled_inputs(X), self._target_scaling.apply(y))

    def _reopen(self, error: float) -> None:
        """Make the posterior unsure again, as a Kalman filter resets its covariance at a change."""
        engine = self._cache.engine_to_train(self.engine, float_name(self.dtype))
        engine.forget(1 - _KEPT_AT_A_CHANGE)
        last = self._cache.posterior_to_edit().variances[-1]
        last[0, -1] += last.shape[1] * error**2  # The output's bias, which a layer scales down.
        self._calibration = Calibration(1.0)

    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        self._calibration = Calibration(1.0)  # Its noise is the posterior's, which can move on.
        concerns, scale = self._train(specimens, 1, GAUSSIAN), self._target_scaling.scale
        with np.errstate(over="ignore"):
            self.history_["noise_variance"] *= scale**2
        for name in self.history_.keys() & {"validation_log_likelihood", "training_log_likelihood"}:
            self.history_[name] -= np.log(scale)
        return concerns

    def _calibrate_outputs(self, specimens: Specimens, held_out: Outputs | None) -> None:
        moments = np.array([self._engine().predict(specimens.X[judged := specimens.sample])])
        (seen,) = Outputs.by_epoch(moments, specimens, judged)
        mean, variance, y, weights = held_out or seen
        if np.ptp(y) == 0 or not np.isfinite([mean, variance]).all():
            return
        self._calibrate(specimens, mean[:, 0], variance[:, 0], y, weights)
        # The last rows of an epoch leave the net a small bias, which is taken out.
        posterior = self._cache.posterior().with_outputs_moved(-seen.bias)
        noise = Gamma(posterior.noise.a, self._calibration.noise * (posterior.noise.a - 1))
        self.posterior_ = replace(posterior, noise=noise)

    def _scaled_moments(self, X: Array) -> tuple[Array, Array]:
        mean, variance = self._engine().predict(X)
        return mean[:, 0], variance[:, 0]

    def _scaled_samples(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        return self._sample_outputs(X, n_samples, random)[:, 0]

    def _scaled_noise_variance(self) -> float:
        return self._engine().noise.variance
