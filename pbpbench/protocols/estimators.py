"""Seeding and questioning a regressor that anyone may have written."""

from typing import Any

import numpy as np

from pbpbench.errors import PbpbenchError
from pbpbench.models import Array


def seed_estimator(model: Any, seed: int) -> None:
    """Set every `random_state`, also inside pipelines. Each differs, or twin parts would agree."""
    names = model.get_params() if hasattr(model, "get_params") else {}
    seeded = [name for name in names if name.split("__")[-1] == "random_state"]
    if seeded and hasattr(model, "set_params"):
        model.set_params(**{name: seed + i for i, name in enumerate(sorted(seeded, key=len))})
    elif hasattr(model, "random_state"):
        model.random_state = seed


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


def own_log_density(model: Any, X: Array, y: Array) -> Array | None:
    """The model's `log_density(X, y)`, checked; None if it has none."""
    from sklearn.pipeline import Pipeline

    if hasattr(model, "log_density"):
        return _checked(model.log_density(X.copy(), y.copy()), "log_density", len(y))
    if isinstance(model, Pipeline):  # It passes on only the methods that scikit-learn knows.
        inputs = model[:-1].transform(X.copy()) if len(model) > 1 else X
        return own_log_density(model[-1], inputs, y)
    return None


def _checked(answer: Any, name: str, rows: int) -> Array:
    values = np.array(answer, dtype=float)
    if values.shape != (rows,):
        raise PbpbenchError(f"The model's {name} has shape {values.shape}; it must be ({rows},).")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise PbpbenchError(f"The model's {name} is NaN or infinite on {bad} of {rows} test rows.")
    return values
