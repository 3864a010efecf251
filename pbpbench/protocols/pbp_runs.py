"""What the protocols that fit PBP share: its settings, and one scored regression run."""

import time
from typing import Any

from pbpbench.data import Dataset, Split
from pbpbench.models import ALGORITHM_VERSIONS
from pbpbench.protocols.fitting import model_parameters, seconds_to_fit, warm_up
from pbpbench.protocols.scores import gaussian_log_density, regression_scores
from pbpbench.protocols.settings import require_between, require_choice, require_counts
from pbpbench.runner.experiment import Outcome, Run, Settings

PAPER = "Benatan and Pyzer-Knapp"
LARGE_SETS = ("protein", "year")
"""The literature gives these `large_units` hidden units."""
PBP_SETTINGS = {"units": 50, "large_units": 100, "epochs": 40, "dtype": "float64"}
STOPPING_SETTINGS = {
    "max_epochs": 500,
    "gl_threshold": 1.0,
    "window": 10,
    "validation_fraction": 0.1,
}


def hidden_units(dataset: Dataset, settings: Settings) -> int:
    is_large = dataset.in_catalogue and dataset.name in LARGE_SETS
    return settings["large_units" if is_large else "units"]


def check_pbp_settings(settings: Settings) -> None:
    require_counts(
        settings, *(key for key in ("units", "large_units", "epochs") if key in settings)
    )
    require_choice(settings, "dtype", "float64", "float32")


def pbp_settings(
    dataset: Dataset, settings: Settings, *, layers: int = 1, **extra: Any
) -> Settings:
    """A run's settings; under "model" are the estimator's own parameters."""
    model = {
        "hidden_layer_sizes": [hidden_units(dataset, settings)] * layers,
        "max_epochs": settings["epochs"],
        "dtype": settings["dtype"],
    }
    return {"model": model | extra, "version": ALGORITHM_VERSIONS["pbp"]}


def stopping_parameters(rule: str, settings: Settings) -> dict[str, Any]:
    return {
        "stopping": rule,
        "stopping_threshold": settings.get(f"{rule}_threshold"),
        "stopping_window": settings["window"],
        "validation_fraction": settings["validation_fraction"],
        "max_epochs": settings["max_epochs"],
    }


def check_stopping_settings(settings: Settings) -> None:
    require_counts(settings, "max_epochs", "window")
    require_between(settings, *(key for key in settings if key.endswith("_threshold")))
    require_between(settings, "validation_fraction", high=1)


def run_regressor(run: Run, split: Split, *, timed: bool) -> tuple[Any, Outcome]:
    """Fit and score a PBPRegressor. The clock is the wall's if `timed`, and otherwise the CPU's."""
    from pbpbench import PBPRegressor

    model = PBPRegressor(**model_parameters(run))
    warm_up(model, split.X_train, split.y_train)
    clock = time.perf_counter if timed else time.process_time
    seconds = seconds_to_fit(model, split.X_train, split.y_train, clock)
    mean, std = model.predict(split.X_test, return_std=True)
    scores = regression_scores(split.y_test, mean, gaussian_log_density(split.y_test, mean, std))
    training: dict[str, Any] = {
        "epochs": model.n_epochs_,
        "best_epoch": model.best_epoch_,
        "stop_reason": model.stop_reason_,
        "train_seconds": seconds,
    }
    arrays = {"y": split.y_test, "mean": mean, "std": std}
    curves = {f"history_{name}": curve for name, curve in model.history_.items()}
    return model, Outcome({**scores, **training}, arrays | curves)
