"""`BayesianLMRegressor`: the scikit-learn face of the LM core."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pbpbench.models import Array
from pbpbench.models.checks import check_choice, check_count, check_number, hidden_sizes
from pbpbench.models.lm import linalg
from pbpbench.models.lm.least_squares import LeastSquares
from pbpbench.models.lm.memory import check_memory
from pbpbench.models.lm.network import Network, input_block
from pbpbench.models.lm.training import Trainer
from pbpbench.models.saving import SavableEstimator, State
from pbpbench.models.scaling import Scaling

_LARGE = 100
_STARTS = {"gaussian": Network.gaussian_weights, "nguyen-widrow": Network.nguyen_widrow_weights}
_REMEDIES = {
    "common": 'Use alpha_update="em", or delay the updates with update_from=10.',
    "em": "Unless the inputs say nothing of the target, use scaling=True and update_from=10.",
}
_SAVED = ("weights", "alpha", "beta", "gamma", "log_evidence", "history", "stop_reason")


class BayesianLMRegressor(RegressorMixin, SavableEstimator):
    """A tanh network trained by Levenberg-Marquardt, which finds its own weight decay.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int
        The units of each hidden layer. With none, the model is Bayesian linear regression.
    alpha_update : "em" or "common"
        The rule for the weights' precision α. "common", which Poland found in MATLAB's toolbox,
        can collapse to a constant on few rows.
    max_cycles : int
        A cycle is one step of the weights, then one update of α and β.
    update_from : int
        The first cycle, counting from 1, that updates α and β.
    tol : float
        Training has converged when, three cycles running, the objective falls by less than this
        share of itself and α and β move by less than 1%. With 0 it runs all cycles.
    shortcuts : bool
        Also connect the inputs straight to the output.
    free_output_bias : bool
        Leave the output's bias out of the weight decay.
    init : "gaussian" or "nguyen-widrow"
        How the starting weights are drawn.
    init_scale : float
        The standard deviation of Gaussian starting weights.
    scaling : bool
        Standardise inputs and targets by the training rows.
    random_state : int, RandomState or None
        Seeds the starting weights.

    Attributes
    ----------
    alpha_, beta_ : float
        The precisions of the weights and of the noise, on the scale that the network trains on.
    gamma_ : float
        The effective number of weights.
    log_evidence_ : float
        The Laplace approximation to ln p(y | X, α, β), in the units of y.
    noise_variance_ : float
        1 / β, in the units of y.
    weights_ : array of shape (weights,)
        Layer by layer and unit by unit, each unit's bias last.
    n_cycles_ : int
    stop_reason_ : "converged", "max_cycles" or "collapsed"
    history_ : dict of arrays of shape (n_cycles_,)
        alpha, beta, gamma, log_evidence, sse, ssw and mu.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (10,),
        *,
        alpha_update: str = "em",
        max_cycles: int = 500,
        update_from: int = 1,
        tol: float = 1e-4,
        shortcuts: bool = False,
        free_output_bias: bool = False,
        init: str = "gaussian",
        init_scale: float = 0.1,
        scaling: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha_update = alpha_update
        self.max_cycles = max_cycles
        self.update_from = update_from
        self.tol = tol
        self.shortcuts = shortcuts
        self.free_output_bias = free_output_bias
        self.init = init
        self.init_scale = init_scale
        self.scaling = scaling
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X (rows, inputs) and y (rows,). Warns if the network collapses."""
        self._check_parameters()
        sizes = hidden_sizes(self.hidden_layer_sizes)
        inputs, targets = validate_data(
            self, X, y, dtype=[np.float64, np.float32], y_numeric=True, ensure_min_samples=2
        )
        network = Network(inputs.shape[1], sizes, bool(self.shortcuts))
        check_memory(network)

        targets = targets.astype(np.float64)
        make_scaling = Scaling.fit if self.scaling else Scaling.identity
        x_scaling, y_scaling = make_scaling(inputs), make_scaling(targets)
        targets = y_scaling.apply(targets)
        start = _STARTS[self.init](network, self.init_scale, check_random_state(self.random_state))
        with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected.
            problem = LeastSquares(network, x_scaling.apply(inputs), targets)
            fit = Trainer(problem, start, free_output_bias=self.free_output_bias).train(
                rule=self.alpha_update,
                update_from=self.update_from,
                max_cycles=self.max_cycles,
                tol=self.tol,
                max_beta=_max_beta(targets),
            )

        self._network, self._inverse_factor = network, fit.inverse_factor
        self._x_scaling, self._y_scaling = x_scaling, y_scaling
        self.weights_, self.stop_reason_ = fit.weights, fit.stop_reason
        self.alpha_, self.beta_ = fit.evidence.alpha, fit.evidence.beta
        self.gamma_ = fit.evidence.gamma
        log_scale = len(targets) * float(np.log(y_scaling.scale))
        self.log_evidence_ = fit.evidence.log_evidence - log_scale
        self.history_ = fit.history | {"log_evidence": fit.history["log_evidence"] - log_scale}
        if fit.stop_reason == "collapsed" and np.ptp(targets) > 0:
            _warn(
                f"The network collapsed to a constant in cycle {self.n_cycles_}: α grew without "
                f"bound and drove the weights to zero. {_REMEDIES[self.alpha_update]}"
            )
        elif sizes and not self.scaling and max(abs(inputs).max(), abs(targets).max()) > _LARGE:
            _warn(
                f"The data has values beyond ±{_LARGE}, where tanh units under one α fit poorly. "
                "Use scaling=True."
            )
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The means (rows,); with `return_std` also their Laplace error bars, noise included."""
        check_is_fitted(self, "weights_")
        inputs = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        network, layers = self._network, self._network.layers(self.weights_)
        means, variances = np.empty(len(inputs)), np.full(len(inputs), 1 / self.beta_)
        for rows in network.blocks(len(inputs)):
            block = input_block(self._x_scaling.apply(inputs[rows]))
            means[rows], signals = network.forward(layers, block)
            if return_std:
                variances[rows] += self._output_variances(layers, signals)
        means = self._y_scaling.restore(means)
        return (means, np.sqrt(variances) * self._y_scaling.scale) if return_std else means

    @property
    def n_cycles_(self) -> int:
        return len(self.history_["alpha"])

    @property
    def noise_variance_(self) -> float:
        return float(self._y_scaling.scale**2 / self.beta_)

    def _output_variances(self, layers: list[Array], signals: list[Array]) -> Array:
        """gᵀ H⁻¹ g for each row's gradient g, as the squared length of L⁻¹ g."""
        gradients = np.empty((self._network.n_weights, signals[0].shape[1]))
        self._network.jacobian(layers, signals, out=self._network.layers(gradients))
        linalg.times_transposed_triangle(gradients.T, self._inverse_factor)
        return np.einsum("wr,wr->r", gradients, gradients)

    def _check_parameters(self) -> None:
        check_choice("alpha_update", self.alpha_update, ("em", "common"))
        check_choice("init", self.init, tuple(_STARTS))
        for name in "shortcuts", "free_output_bias", "scaling":
            check_choice(name, getattr(self, name), (False, True))
        check_count("max_cycles", self.max_cycles)
        check_count("update_from", self.update_from)
        check_number("tol", self.tol, 0, allow_low=True)
        check_number("init_scale", self.init_scale, 0)

    def _fitted_state(self) -> State:
        return {name: getattr(self, f"{name}_") for name in _SAVED} | {
            "network": asdict(self._network),
            "inverse_factor": self._inverse_factor,
            "x_scaling": asdict(self._x_scaling),
            "y_scaling": asdict(self._y_scaling),
        }

    def _restore_fitted_state(self, state: State) -> None:
        for name in _SAVED:
            setattr(self, f"{name}_", state[name])
        self._network = Network(**state["network"])
        self._inverse_factor = np.asfortranarray(state["inverse_factor"], dtype=np.float64)
        self._x_scaling = Scaling(**state["x_scaling"])
        self._y_scaling = Scaling(**state["y_scaling"])
        # BLAS trusts the shapes that it is given.
        n_weights = self._network.n_weights
        if (self.weights_.shape, self._inverse_factor.shape) != ((n_weights,), (n_weights,) * 2):
            raise ValueError("The saved arrays do not match the saved network.")


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _max_beta(targets: Array) -> float:
    """Data without noise would drive β to infinity; stop at 1e-10 of the targets' variance."""
    variance = float(targets.var()) if np.ptp(targets) > 0 else 1.0
    return 1e10 / max(variance, 1e-30)
