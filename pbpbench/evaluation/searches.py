"""Searches for parameters, such as scikit-learn's GridSearchCV, once they are fitted."""

import inspect
from typing import Any

import numpy as np

from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.predictions import DISTRIBUTION_METHODS


def winner(model: Any) -> tuple[Any, dict[str, Any]]:
    """The model to score, and what was chosen for it. A search passes on no error bars."""
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        last, chosen = winner(last)
        model.steps[-1] = name, last
        return model, chosen
    chosen = dict(getattr(model, "best_params_", None) or {})
    if getattr(model, "refit", None) is False and hasattr(model, "cv_results_"):
        raise PbpbenchError("The search has refit=False, so it keeps no model to score.")
    if not hasattr(model, "best_estimator_") or _has_error_bars(model):
        return model, chosen
    best, further = winner(model.best_estimator_)
    return best, chosen | further


def show_choices(chosen: dict[str, Any]) -> str:
    """As in: depth=3, kernel='rbf'."""
    with np.printoptions(legacy="1.25"):  # NumPy's numbers then show without their types.
        text = ", ".join(f"{name}={value!r}" for name, value in chosen.items())
    return " ".join(text.split())


def _has_error_bars(model: Any) -> bool:
    return any(hasattr(model, name) for name in DISTRIBUTION_METHODS) or (
        hasattr(model, "predict") and "return_std" in inspect.signature(model.predict).parameters
    )
