"""`BayesianLMRegressor`: the scikit-learn face of the LM core."""

from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pbpbench.models import Array
from pbpbench.models.base import Concern
from pbpbench.models.checks import check_choice, check_count, check_number, check_seed, hidden_sizes
from pbpbench.models.lm.covariance import covariance_from_state
from pbpbench.models.lm.cross_validation import (
    CrossValidation,
    evidence_is_trusted,
    left_out_in_turn,
)
from pbpbench.models.lm.forms import check_memory, quicker_form
from pbpbench.models.lm.network import TanhNetwork
from pbpbench.models.lm.posterior import LaplacePosterior
from pbpbench.models.lm.stand_ins import StandIns, hessian_gives_rows_away
from pbpbench.models.lm.training import Descent, LMSchedule, train
from pbpbench.models.progress import progress_bar
from pbpbench.models.regression import NetworkRegressor
from pbpbench.models.safeguard.calibration import Calibration
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.safeguard.screening import Screening
from pbpbench.models.saving import State
from pbpbench.models.scaling import Scaling

_LARGE = 100  # Unscaled values beyond it get a warning.
_LEAST_EXPLAINED = 0.05  # A net that explains less of the target's variance is almost a constant.
_STARTS = {
    "gaussian": TanhNetwork.gaussian_weights,
    "nguyen-widrow": TanhNetwork.nguyen_widrow_weights,
}
_REMEDIES = {
    "common": 'Use alpha_update="em", or delay the updates with update_from=10.',
    "em": "Unless the inputs say nothing of the target, use scaling=True and update_from=10.",
}
_SAVED = (
    "weights",
    "alpha",
    "beta",
    "gamma",
    "log_evidence",
    "history",
    "stop_reason",
    "regularisation",
)


@dataclass(eq=False, repr=False)
class BayesianLMRegressor(NetworkRegressor):
    """A tanh network trained by Levenberg-Marquardt, which finds its own weight decay.

    This is the method of MATLAB's trainbr. It suits smooth problems and a few thousand weights.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or int, default=(10,)
        The tanh units in each hidden layer. With (), the model is Bayesian linear regression.
    alpha_update : {"em", "common"}, default="em"
        The rule for the weights' precision α. "common", which Poland found in MATLAB's toolbox,
        can collapse to a constant on few rows.
    max_cycles : int, default=500
        A cycle is one step of the weights, then one update of α and β.
    update_from : int, default=1
        The first cycle, counted from 1, that updates α and β.
    tol : float, default=1e-4
        Training has converged when, three cycles running, the objective falls by less than this
        share of itself and α and β move by less than 1%. With 0 it runs all cycles.
    max_alpha : float, default=1e10
        Where α reaches it, the net has collapsed and training stops. Raise it only to study a
        collapse, since beyond the default γ is lost to rounding.
    shortcuts : bool, default=False
        Also connect the inputs straight to the output.
    free_output_bias : bool, default=False
        Leave the output's bias out of the weight decay.
    init : {"gaussian", "nguyen-widrow"}, default="gaussian"
        How the hidden layers' starting weights are drawn. The output's are always Gaussian.
    init_scale : float, default=0.1
        The standard deviation of Gaussian starting weights.
    scaling : bool, default=True
        Standardise inputs and targets. Without it, values beyond ±100 get a warning.
    safeguard : bool, default=True
        Keep the error bars honest on few rows, replicates, outliers and unfamiliar rows. Where
        the rows are too few for the evidence, cross-validation sets α and β. False is the
        published algorithm and nothing else, and refuses `groups` and `novelty`.
    bounds : "auto", None or (low, high), default="auto"
        No mean or quantile lies beyond them, and a training target that does is refused. None sets
        no bound, or leaves one end open. "auto" takes the least or the greatest target for a
        bound, if rows pile up on it.
    target_scale : {"auto", "linear", "log"}, default="auto"
        The scale on which the target is learnt. "auto" takes the log of a skewed target whose noise
        clearly follows it. Neither "auto" infers anything from under ten rows, or without
        the safeguard.
    min_rows_averaged : int, default=3
        The safeguard takes the weights' covariance at made-up rows, from averages of so many rows
        or groups, where it would give the real ones away. 1 keeps the exact covariance.
    verbose : bool, default=False
        Show a progress bar on standard error.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starting weights and the safeguard's folds.

    Attributes
    ----------
    alpha_, beta_ : float
        The precisions of the weights and of the noise, on the scale that the network trains on.
    regularisation_ : {"evidence", "calibrated evidence", "cross-validation"}
        What set α and β. With the last two, both were scaled to the errors on folds; with the
        last, the folds also chose their ratio, the weight decay.
    gamma_ : float
        γ, the number of weights that the data determine.
    log_evidence_ : float
        The Laplace approximation to ln p(y | X, α, β), in y's units. It leaves out the symmetries
        among hidden units, and tends to favour too few units on small sets.
    weights_ : ndarray of shape (n_weights,)
        Layer by layer and unit by unit, each unit's bias last. Shortcuts come just before the
        output's bias. `sample_y` draws from the network linearised around these weights.
    n_cycles_ : int
        The cycles of the training by the evidence, which comes before any cross-validation.
    stop_reason_ : {"converged", "max_cycles", "collapsed"}
        Why that training ended.
    history_ : dict of ndarrays of shape (n_cycles_,)
        Of that training. "alpha", "beta" and "mu" are as each cycle left them, but the last α and
        β are those that the model keeps. "gamma", "log_evidence", "sse" and "ssw" were measured
        after the cycle's step and before its update.
    noise_variance_ : float
        A typical row's, in y's units, squared. Without the safeguard, it is 1 / β on every row.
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
    >>> from pbpbench import BayesianLMRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-2, 2, (200, 1))
    >>> y = np.sin(X[:, 0]) + random.normal(0, 0.1, 200)
    >>> model = BayesianLMRegressor(3, random_state=0).fit(X, y)
    >>> mean, std = model.predict([[1.5]], return_std=True)
    >>> print(f"{mean[0]:.1f} ± {std[0]:.1f}, by the {model.regularisation_}")
    1.0 ± 0.1, by the evidence
    """

    _fewest_rows = 2

    hidden_layer_sizes: Sequence[int] | int = (10,)
    _: KW_ONLY
    alpha_update: str = "em"
    max_cycles: int = 500
    update_from: int = 1
    tol: float = 1e-4
    max_alpha: float = 1e10
    shortcuts: bool = False
    free_output_bias: bool = False
    init: str = "gaussian"
    init_scale: float = 0.1
    scaling: bool = True
    safeguard: bool = True
    bounds: Any = "auto"
    target_scale: str = "auto"
    min_rows_averaged: int = 3
    verbose: int = False
    random_state: Any = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows, in place of any earlier fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with nothing missing. Dates and durations are refused, since they have no
            fixed unit. A sparse matrix is made dense, up to 100 million cells. An input that is
            constant, to within rounding, has no effect whatever it holds later.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Several targets get a model each. A single column counts as one target.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights count rows: 2 is as good as two independent rows, and 0 leaves the row out. The
            evidence grows with their sum, so divide relative weights by their mean. The
            safeguard ignores copies of a row, and sizes the error bars by the rows' own errors.
        groups : array-like of shape (n_samples,), default=None
            Labels for rows that belong together, such as a batch's. A group is held out together,
            and its rows count for less as far as they share their errors. So the error bars are
            those of a new group. It takes five groups or more, and the safeguard.

        Returns
        -------
        self : object
            The fitted model. A fit that fails or is interrupted leaves the model as it was.
        """
        return self._fit(X, y, groups, sample_weight)

    @property
    def n_cycles_(self) -> int:
        return len(self.history_["alpha"])

    def _fit_scaling(self, values: Array, weights: Array | None = None) -> Scaling:
        return Scaling.fit(values, weights) if self.scaling else Scaling.identity(values)

    def _fit_target(self, screening: Screening, weights: Array | None) -> list[Concern]:
        """The pilot only nominates the log, which can bend a curve in a way that tanh units resist.

        The net keeps it, unless its held-out errors are significantly less without.
        """
        rival, concerns = copy(self), super()._fit_target(screening, weights)
        by_log = self.__dict__.pop("_held_out_errors", None)
        if by_log is None or not (self.target_scale == "auto" and self._target.is_log):
            return concerns
        rival._take_scales(linear := screening.on_linear_scale())
        its_concerns = NetworkRegressor._fit_target(rival, linear, weights)
        gains = by_log - rival.__dict__.pop("_held_out_errors", by_log)
        if gains.mean() <= 2 * gains.std() / np.sqrt(len(gains)):
            return concerns
        self.__dict__.update(vars(rival))
        return its_concerns

    def _fit_scaled(self, specimens: Specimens) -> list[str]:
        X, y, counts = specimens.X, specimens.y, specimens.counts
        sizes = hidden_sizes(self.hidden_layer_sizes)
        network = TanhNetwork(X.shape[1], sizes, bool(self.shortcuts))
        # Large sample weights do not make the rows many.
        n_rows = min(specimens.groups.count, len(y) if counts is None else counts.sum())
        always_trusted = evidence_is_trusted(network, network.n_weights, n_rows)
        check_memory(
            network,
            len(y),
            with_folds=self.safeguard and not always_trusted,
            with_stand_ins=self._hides_rows(network, len(y)),
        )
        random = check_seed(self.random_state)
        start = _STARTS[self.init](network, self.init_scale, random)
        schedule = self._schedule(y)
        with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected.
            form = quicker_form(network, len(y))
            objective = form(network, X, y, counts, free_output_bias=self.free_output_bias)
            descent = Descent(objective, start)
            with progress_bar(self.verbose, "LM", "cycle", self.max_cycles) as tick:
                self.history_, self.stop_reason_ = train(descent, schedule, tick)
            self.regularisation_ = "evidence"
            self._calibration = Calibration(1 / objective.beta)
            held_out = None
            if self.safeguard and self.stop_reason_ != "collapsed" and np.ptp(y) > 0:
                descent, held_out = self._validated(descent, start, specimens, n_rows, random)
            self._keep(descent, specimens)
        if held_out is not None:
            self._calibrate_posterior(specimens, *held_out)
        return self._concerns(specimens, descent.sse)

    def _schedule(self, y: Array) -> LMSchedule:
        return LMSchedule(
            rule=self.alpha_update,
            update_from=self.update_from,
            max_cycles=self.max_cycles,
            tol=self.tol,
            max_beta=_max_beta(y),
            max_alpha=self.max_alpha,
        )

    def _validated(
        self,
        by_evidence: Descent,
        start: Array,
        specimens: Specimens,
        n_rows: float,
        random: np.random.RandomState,
    ) -> tuple[Descent, Array]:
        """The net to keep, and its held-out moments. On few rows, folds choose its weight decay."""
        network, judged = by_evidence.objective.network, specimens.sample
        if evidence_is_trusted(network, self.history_["gamma"][-1], n_rows):
            return by_evidence, left_out_in_turn(by_evidence, specimens, judged)
        with progress_bar(self.verbose, "LM on held-out rows", "step", None) as tick:
            chosen, moments = CrossValidation(
                network=network,
                start=start,
                free_output_bias=self.free_output_bias,
                schedule=self._schedule(specimens.y),
                specimens=specimens,
                after_step=tick,
            ).choose(by_evidence, random)
        self.regularisation_ = (
            "calibrated evidence" if chosen is by_evidence else "cross-validation"
        )
        return chosen, moments[:, judged]

    def _calibrate_posterior(self, specimens: Specimens, mean: Array, variance: Array) -> None:
        own, y, weights = specimens.measurements(judged := specimens.sample)
        # Stand-ins leave the net less sure of the real rows than the folds' nets were of theirs.
        kept = self._posterior.moments(specimens.X[judged])[1]
        excess = max(1.0, np.median(kept) / np.median(variance))
        self._calibrate(specimens, mean[own], variance[own], y, weights)
        learnt = self._target_scaling.restore(np.array([mean[own], y]))
        predicted, actual = self._target.restore(learnt)
        self._held_out_errors = weights * abs(predicted - actual)
        factor = float(self._calibration.factors["epistemic"] / excess)
        self._calibration = replace(self._calibration, factors={"epistemic": factor})

    def _hides_rows(self, network: TanhNetwork, n_rows: int) -> bool:
        wanted = self.safeguard and self.min_rows_averaged > 1
        return wanted and hessian_gives_rows_away(network, n_rows)

    def _keep(self, descent: Descent, specimens: Specimens) -> None:
        """Set the fitted attributes from where the descent ended."""
        if self._hides_rows(descent.objective.network, len(specimens.y)):
            self._posterior = StandIns.of(specimens, self.min_rows_averaged).posterior(descent)
        else:
            self._posterior = LaplacePosterior.at(descent)
        evidence = descent.evidence()
        self.weights_, self.gamma_ = descent.weights, evidence.gamma
        self.alpha_ = self.history_["alpha"][-1] = evidence.alpha
        self.beta_ = evidence.beta
        self.history_["beta"][-1], scaling = self.beta_, self._target_scaling
        # The evidence is a density of y, so each row pays the log of the slope of y by its scaled
        # value. On the log scale that slope has a factor y, whose mean log is the centre.
        log_unit = np.log(scaling.scale) + (scaling.centre if self._target.is_log else 0)
        log_scale = evidence.n_rows * float(log_unit)
        self.log_evidence_ = evidence.log_evidence - log_scale
        self.history_["log_evidence"] -= log_scale

    def _concerns(self, specimens: Specimens, sse: float) -> list[str]:
        """The one warning that best names what is wrong with the fit, if anything is."""
        X, y, weights = specimens.X, specimens.y, specimens.weights
        counts = np.ones(len(y)) if specimens.counts is None else specimens.counts
        is_nonlinear = bool(self._posterior.network.hidden_sizes)
        if weights is not None and weights.mean() < 0.5:
            return [
                f"sample_weight counts rows, so these {len(y)} rows count as only "
                f"{weights.sum():.3g}. If the weights are relative, divide them by their mean."
            ]
        if self.stop_reason_ == "collapsed":
            return [
                f"The network collapsed to a constant in cycle {self.n_cycles_}: α grew without "
                f"bound and drove the weights to zero. {_REMEDIES[self.alpha_update]}"
            ]
        if is_nonlinear and not self.scaling and max(abs(X).max(), abs(y).max()) > _LARGE:
            return [
                f"The data has values beyond ±{_LARGE}, where tanh units under one α fit poorly. "
                "Use scaling=True."
            ]
        squares = counts @ (y - np.average(y, weights=counts)) ** 2
        if is_nonlinear and 2 * sse > (1 - _LEAST_EXPLAINED) * squares:
            if self.regularisation_ == "cross-validation":
                return [
                    "The network is almost a constant, since nothing else did better on held-out "
                    "rows. To fit the training rows anyway, use safeguard=False."
                ]
            return [
                f"The network is almost a constant: it explains under {_LEAST_EXPLAINED:.0%} of "
                "the target's variance. Either the inputs say little of the target, or the "
                "pattern is too fine for this net. For a cycle, add its sine and cosine as inputs."
            ]
        return []

    def _scaled_mean(self, X: Array) -> Array:
        return self._posterior.mean(X)

    def _scaled_moments(self, X: Array) -> tuple[Array, Array]:
        return self._posterior.moments(X)

    def _scaled_samples(self, X: Array, n_samples: int, random: np.random.Generator) -> Array:
        return self._posterior.sample(X, n_samples, random)

    def _scaled_noise_variance(self) -> float:
        return self._calibration.noise

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("alpha_update", self.alpha_update, ("em", "common"))
        check_choice("init", self.init, tuple(_STARTS))
        for name in "shortcuts", "free_output_bias", "scaling":
            check_choice(name, getattr(self, name), (False, True))
        for name in "max_cycles", "update_from", "min_rows_averaged":
            check_count(name, getattr(self, name))
        check_number("tol", self.tol, 0, allow_low=True)
        check_number("max_alpha", self.max_alpha, 0)
        check_number("init_scale", self.init_scale, 0)

    def _model_state(self) -> State:
        return {name: getattr(self, f"{name}_") for name in _SAVED} | {
            "network": asdict(self._posterior.network),
            **vars(self._posterior.covariance),
        }

    def _restore_model_state(self, state: State) -> None:
        for name in _SAVED:
            setattr(self, f"{name}_", state[name])
        network = TanhNetwork(**state["network"])
        self._posterior = LaplacePosterior(network, self.weights_, covariance_from_state(state))


def _max_beta(targets: Array) -> float:
    """Data without noise would drive β to infinity; stop at 1e-10 of the targets' variance."""
    variance = float(targets.var()) if np.ptp(targets) > 0 else 1.0
    return 1e10 / max(variance, 1e-30)
