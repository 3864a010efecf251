"""Regression by probabilistic backpropagation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pbpbench.models import Array
from pbpbench.models.base import Concern, warn
from pbpbench.models.distributions import Normal
from pbpbench.models.pbp.diagnosis import wild_rows
from pbpbench.models.pbp.estimator import BasePBP, left_out
from pbpbench.models.pbp.likelihoods import GAUSSIAN
from pbpbench.models.regression import NetworkRegressor
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.novelty import Novelty
from pbpbench.models.safeguard.target import check_targets
from pbpbench.models.scaling import Scaling
from pbpbench.models.validation import check_rows


class PBPRegressor(NetworkRegressor, BasePBP):
    """A Bayesian ReLU network with Gaussian noise. It scales inputs and targets itself.

    Parameters
    ----------
    hidden_layer_sizes : units in each hidden layer.
    max_epochs : passes over the training rows, unless a rule or the safeguard stops sooner.
    stopping : None, "gl", "pq" or "patience". A rule holds rows out, and keeps the best epoch.
    stopping_threshold : the bound on GL or PQ; None for the paper's, 1.0 and 0.01.
    stopping_window : the patience, PQ's strip, and the first epoch at which a rule can fire.
    stopping_likelihood : what GL and PQ compare: "per-row", the geometric mean of the rows'
        likelihoods, or "joint", their product.
    validation_fraction : the share of the rows that a rule holds out.
    batch_size : rows per update. A batch that would overshoot ends early.
    n_workers : workers that share the posterior with no lock; such fits do not repeat to the bit.
    refine_prior_from : the first epoch after which the prior is refined; None for never.
    forgetting : the share of the weights' learnt precision that is dropped between epochs.
    safeguard : keep the error bars honest on few rows, replicates, wild cells and unfamiliar rows.
        With False, the model is the published algorithm and nothing else.
    bounds : (low, high), beyond which no prediction lies, with None for an open end. "auto" is a
        lower bound of 0 if the targets press against it.
    target_scale : "linear" or "log". "auto" learns the log of a positive, skewed target, if
        held-out rows prefer that.
    dtype : "float64" or "float32".
    engine : "numba", or "numpy", the slow and readable reference.
    verbose : show a progress bar.
    random_state : seeds the starting weights, the held-out rows and the order of the rows.

    Attributes
    ----------
    n_epochs_, best_epoch_ : the epochs run, and the one whose posterior was kept.
    stop_reason_ : the rule's name, "safeguard" or "max_epochs"; "partial_fit" without `fit`.
    history_ : arrays by name, an entry an epoch. Noise and likelihoods are in the target's units,
        or those of its log.
    bounds_, target_scale_ : those that were given or found.
    wild_rows_ : the rows that `fit` left out, for a value wildly far from all others.
    noise_variance_ : in the target's units, squared.
    posterior_ : `means`, `variances`, and the Gammas `noise` and `prior`, for standardised data.
    estimators_ : with several targets, the model of each, which has the attributes above.
    """

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] = (50,),
        *,
        max_epochs: int = 40,
        stopping: str | None = None,
        stopping_threshold: float | None = None,
        stopping_window: int = 10,
        stopping_likelihood: str = "per-row",
        validation_fraction: float = 0.1,
        batch_size: int = 1,
        n_workers: int = 1,
        refine_prior_from: int | None = 1,
        forgetting: float = 0.0,
        safeguard: bool = True,
        bounds: Any = "auto",
        target_scale: str = "auto",
        dtype: Any = "float64",
        engine: str = "numba",
        verbose: int = False,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.max_epochs = max_epochs
        self.stopping = stopping
        self.stopping_threshold = stopping_threshold
        self.stopping_window = stopping_window
        self.stopping_likelihood = stopping_likelihood
        self.validation_fraction = validation_fraction
        self.batch_size = batch_size
        self.n_workers = n_workers
        self.refine_prior_from = refine_prior_from
        self.forgetting = forgetting
        self.safeguard = safeguard
        self.bounds = bounds
        self.target_scale = target_scale
        self.dtype = dtype
        self.engine = engine
        self.verbose = verbose
        self.random_state = random_state

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Take in more rows, once each and in their order. The first rows seen fix the scaling.

        A row with a value so far off that it would wreck the fit is left out, with a warning.
        """
        if not self._is_fitted:
            with self._fitting_afresh():
                X, y = check_rows(self, X, y, reset=True)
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

    def _learn_first_rows(self, X: Array, y: Array) -> list[Concern]:
        screening = self._screen(X, y, self._find_groups(X, None))
        X, y = screening.rows_of(X), self._target.to_learn(screening.rows_of(y))
        self._input_scaling = Scaling.fit(self._target.inputs_to_learn(X))
        self._target_scaling = Scaling.fit(y)
        self._start_from_prior(1, GAUSSIAN)
        self._learn_more(self._scaled_inputs(X), self._target_scaling.apply(y))
        self._novelty = Novelty.of_stream(X, self._learnt_mean) if self.safeguard else None
        return self._note_wild_rows(np.flatnonzero(~screening.kept))

    def _learn_later_rows(self, X: Array, y: Array) -> list[Concern]:
        self._target = self._target.under(self.bounds, self.target_scale)
        is_wild = self._wild_inputs(X)
        if self.safeguard and self._target_scaling.is_settled:
            targets = self._target_scaling.apply(self._target.extended(y).to_learn(y))
            is_wild[wild_rows(self._engine(), self._scaled_inputs(X), targets)] = True
        if not is_wild.all():
            X, y = (X[~is_wild], y[~is_wild]) if is_wild.any() else (X, y)
            self._target = self._target.extended(y)
            y = self._target.to_learn(y)
            self._input_scaling = self._input_scaling.extended(self._target.inputs_to_learn(X))
            self._target_scaling = self._target_scaling.extended(y)
            self._learn_more(self._scaled_inputs(X), self._target_scaling.apply(y))
            self._novelty = self._novelty and self._novelty.extended(X, self._learnt_mean)
        return left_out(is_wild)

    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        concerns, scale = self._train(specimens, 1, GAUSSIAN), self._target_scaling.scale
        with np.errstate(over="ignore"):
            self.history_["noise_variance"] *= scale**2
        for name in self.history_.keys() & {"validation_log_likelihood", "training_log_likelihood"}:
            self.history_[name] -= np.log(scale)
        return concerns

    def _scaled_distribution(self, X: Array) -> Normal:
        engine = self._engine()
        mean, variance = engine.predict(X)
        return Normal(mean[:, 0], np.sqrt(variance[:, 0]), np.sqrt(engine.noise.variance))

    def _scaled_samples(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        return self._sample_outputs(X, n_samples, random)[:, 0]

    def _scaled_noise_variance(self) -> float:
        return self._cache.posterior().noise.variance
