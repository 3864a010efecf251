"""Getting predictions from a fitted regressor that anyone may have written, and checking them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pbpbench.data import Split
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.densities import check_density
from pbpbench.evaluation.run import Outcome
from pbpbench.evaluation.scores import (
    QUANTILE_LEVELS,
    average_over_levels,
    gaussian_crps,
    gaussian_log_density,
    gaussian_quantiles,
    quantile_crps,
    regression_scores,
)
from pbpbench.models import Array

DISTRIBUTION_METHODS = ("predict_distribution", "pred_dist")
"""Ours and NGBoost's. Each gives an object like a frozen distribution of SciPy's."""
_QUANTILES_AT_ONCE = 50_000
_SINGLE_PRECISION = 1e-6


@dataclass(frozen=True)
class Prediction:
    """What a model says of the test rows, and how it fares on each."""

    mean: Array
    std: Array
    quantiles: Array
    """(QUANTILE_LEVELS, rows)."""
    crps: Array
    log_density: Array
    """NaN for a model that has no density."""
    density: str
    """Where the log density comes from: "own", "gaussian" or "none"."""
    intervals: str
    """Where the quantiles come from: "own" or "gaussian"."""


def score_regressor(model: Any, split: Split) -> Outcome:
    """RMSE and log-likelihood on the test rows, of the Gaussians that the model predicts."""
    y = split.y_test
    mean, std = predict_gaussian(model, split.X_test)
    scores = regression_scores(y, mean, gaussian_log_density(y, mean, std))
    return Outcome(scores, {"y": y, "mean": mean, "std": std})


def predict_gaussian(model: Any, X: Array) -> tuple[Array, Array]:
    """The predictive mean and standard deviation, checked."""
    answer = model.predict(X.copy(), return_std=True)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise PbpbenchError(
            "predict(X, return_std=True) must give a pair (mean, std), "
            f"but gave a {type(answer).__name__}."
        )
    mean, std = _checked(answer[0], "mean", len(X)), _checked(answer[1], "std", len(X))
    if (std <= 0).any():
        raise PbpbenchError(
            f"The model's std is not positive on {(std <= 0).sum()} of {len(X)} test rows. "
            "It must include the noise."
        )
    return mean, std


def predict_rows(model: Any, X: Array, y: Array) -> Prediction:
    """From the model's own distribution and density where it has them, and else as a Gaussian."""
    last, inputs = _last_step(model, X)
    if predict_distribution := _distribution_method(last):
        distribution = predict_distribution(inputs.copy())
        quantiles = _quantiles(distribution, len(y))
        mean, std = _moments(last, inputs, distribution, quantiles)
        crps, intervals = quantile_crps(y, quantiles), "own"
        log_density, density = np.full(len(y), np.nan), "none"
        has_density = hasattr(distribution, "logpdf") or hasattr(distribution, "pdf")
    else:
        mean, std = predict_gaussian(model, X)
        quantiles = gaussian_quantiles(mean, std)
        crps, intervals = gaussian_crps(y, mean, std), "gaussian"
        log_density, density = gaussian_log_density(y, mean, std), "gaussian"
        has_density = False

    if has_density or hasattr(model, "log_density") or hasattr(last, "log_density"):
        own = partial(_own_log_density, model)
        log_density, density = _checked(own(X, y), "log_density", len(y)), "own"
        check_density(own, X, quantiles)
    return Prediction(mean, std, quantiles, crps, log_density, density, intervals)


def _last_step(model: Any, X: Array) -> tuple[Any, Array]:
    """The estimator that predicts, and its inputs. A pipeline passes on few of its methods."""
    from sklearn.pipeline import Pipeline

    if not isinstance(model, Pipeline):
        return model, X
    return _last_step(model[-1], model[:-1].transform(X.copy()) if len(model) > 1 else X)


def _distribution_method(model: Any) -> Callable[[Array], Any] | None:
    name = next((name for name in DISTRIBUTION_METHODS if hasattr(model, name)), None)
    if name is None:
        return None
    # A subclass that gives error bars of its own is not scored by its parent's distribution.
    owner = next((each for each in type(model).__mro__ if name in vars(each)), type(model))
    predict = getattr(type(model), "predict", None)
    is_overridden = predict is not getattr(owner, "predict", predict)
    if is_overridden and "return_std" in inspect.signature(model.predict).parameters:
        return None
    return getattr(model, name)


def _quantiles(distribution: Any, rows: int) -> Array:
    from pbpbench.models.distributions import Distribution

    if not hasattr(distribution, "ppf"):
        raise PbpbenchError(
            f"The model's distribution, a {type(distribution).__name__}, has no ppf(q), "
            "which gives each row's quantile at the level q."
        )
    answers: list[Array] = []
    if isinstance(distribution, Distribution):  # Ours take many levels at once, which is quicker.
        step = max(1, _QUANTILES_AT_ONCE // rows)
        for start in range(0, len(QUANTILE_LEVELS), step):
            answers += list(distribution.ppf(QUANTILE_LEVELS[start : start + step, None]))
    else:
        answers += [np.array(distribution.ppf(float(level))) for level in QUANTILE_LEVELS]
    pairs = zip(QUANTILE_LEVELS, answers, strict=True)
    quantiles = np.array([_checked(answer, f"ppf({level:g})", rows) for level, answer in pairs])
    falls = np.diff(quantiles, axis=0) < -_SINGLE_PRECISION * np.abs(quantiles).max(axis=0)
    if crossed := np.count_nonzero(falls.any(axis=0)):
        raise PbpbenchError(
            f"The model's quantiles cross on {crossed} of {rows} test rows: ppf(q) falls as q "
            "rises. Sort each row's quantiles."
        )
    return quantiles


def _moments(model: Any, X: Array, distribution: Any, quantiles: Array) -> tuple[Array, Array]:
    """The model's point prediction, and the standard deviation of its distribution."""
    centre = average_over_levels(quantiles)
    if hasattr(model, "predict"):
        mean = model.predict(X.copy())
    else:
        mean = distribution.mean() if callable(getattr(distribution, "mean", None)) else centre
    if callable(getattr(distribution, "std", None)):  # It is only stored, and may be infinite.
        std = np.array(distribution.std(), dtype=float)
    else:
        std = np.sqrt(average_over_levels((quantiles - centre) ** 2))
    return _checked(mean, "mean", len(X)), std


def _own_log_density(model: Any, X: Array, y: Array) -> Any:
    if not hasattr(model, "log_density"):
        model, X = _last_step(model, X)
    if hasattr(model, "log_density"):
        return model.log_density(X.copy(), y.copy())
    name = next(name for name in DISTRIBUTION_METHODS if hasattr(model, name))
    distribution = getattr(model, name)(X.copy())
    if hasattr(distribution, "unbounded"):  # The mass on a bound must not count as a density.
        distribution = distribution.unbounded()
    if hasattr(distribution, "logpdf"):
        return distribution.logpdf(y.copy())
    with np.errstate(divide="ignore"):
        return np.log(distribution.pdf(y.copy()))


def _checked(answer: Any, name: str, rows: int) -> Array:
    values = np.array(answer, dtype=float)
    if values.shape != (rows,):
        raise PbpbenchError(f"The model's {name} has shape {values.shape}; it must be ({rows},).")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise PbpbenchError(f"The model's {name} is NaN or infinite on {bad} of {rows} test rows.")
    return values
