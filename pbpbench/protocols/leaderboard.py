"""The standard UCI regression benchmark, for our models and anyone's."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import pbpbench
from pbpbench.data import Dataset, Split, donor_split, standard_split
from pbpbench.errors import PbpbenchError
from pbpbench.models import ALGORITHM_VERSIONS, Array
from pbpbench.protocols.base import Protocol
from pbpbench.protocols.estimators import own_log_density, predict_gaussian, seed_estimator
from pbpbench.protocols.fitting import model_parameters, seconds_to_fit, warm_up
from pbpbench.protocols.leaderboard_tables import leaderboard_tables
from pbpbench.protocols.pbp_runs import PBP_SETTINGS, check_pbp_settings, pbp_settings
from pbpbench.protocols.scores import (
    LEVELS,
    coverage,
    gaussian_log_density,
    interval_scores,
    regression_scores,
)
from pbpbench.protocols.settings import require_between, require_counts
from pbpbench.protocols.table import Table
from pbpbench.runner.experiment import Outcome, Run, Scope, Settings
from pbpbench.runner.results import Results
from pbpbench.runner.user_models import make_user_model

DATASETS = (
    "boston",
    "concrete",
    "energy",
    "kin8nm",
    "naval",
    "power",
    "protein",
    "wine",
    "yacht",
    "year",
)
PBP_LAYERS = {"pbp": 1, "pbp-2": 2}
METHODS = (*PBP_LAYERS, "lm", "bayesian-ridge", "committee")
SETTINGS = PBP_SETTINGS | {"lm_units": 10, "lm_cycles": 500, "effort": 1.0}
QUICK_SETTINGS = SETTINGS | {"epochs": 10, "lm_cycles": 20, "effort": 0.1}
WARM_UP_ROWS = 100
FEWER_REPEATS = {"protein": 5, "year": 1}
COVERAGE_COLUMNS = [f"coverage_{100 * level:.0f}" for level in LEVELS]


class Leaderboard(Protocol):
    name = "leaderboard"
    title = "Leaderboard"
    description = (
        "The standard UCI regression table, beside published results; takes your own models"
    )
    takes_user_models = True
    full = Scope(DATASETS, METHODS, 20, SETTINGS)
    quick = Scope(("boston", "yacht"), METHODS, 2, QUICK_SETTINGS)

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        require_counts(settings, "lm_units", "lm_cycles")
        require_between(settings, "effort")

    def count_repeats(self, dataset: Dataset, method: str, default: int, asked: int | None) -> int:
        if dataset.donor_train_rows is not None:  # Year: one split, and too large for LM.
            return 0 if method == "lm" else 1
        if asked is not None:
            return asked
        return min(default, self.usual_repeats(dataset.name)) if dataset.in_catalogue else default

    def usual_repeats(self, dataset: str) -> int:
        return FEWER_REPEATS.get(dataset, self.full.repeats)

    def run_settings(self, dataset: Dataset, method: str, settings: Settings) -> Settings:
        if method in PBP_LAYERS:
            return pbp_settings(dataset, settings, layers=PBP_LAYERS[method])
        if method == "lm":
            model = {
                "hidden_layer_sizes": [settings["lm_units"]],
                "max_cycles": settings["lm_cycles"],
            }
            return {"model": model, "version": ALGORITHM_VERSIONS["lm"]}
        if method == "committee":  # Its members are the other models, so their versions count.
            model = {"effort": settings["effort"], "n_jobs": 1}
            return {"model": model, "version": ALGORITHM_VERSIONS}
        return {"version": version("scikit-learn")} if method == "bayesian-ridge" else {}

    def execute(self, run: Run, dataset: Dataset) -> Outcome:
        is_donated = dataset.donor_train_rows is not None
        split = donor_split(dataset) if is_donated else standard_split(dataset, run.repeat)
        model = _ready_model(run, split)
        seconds = seconds_to_fit(model, split.X_train, split.y_train)

        y = split.y_test
        mean, std = predict_gaussian(model, split.X_test)
        own = own_log_density(model, split.X_test, y)
        with np.errstate(over="ignore"):
            log_density = gaussian_log_density(y, mean, std) if own is None else own
            scores = regression_scores(y, mean, log_density) | interval_scores(y, mean, std)
        if overflowed := [name for name, score in scores.items() if not math.isfinite(score)]:
            raise PbpbenchError(f"The predictions are so far off that {overflowed[0]} overflows.")
        return Outcome(
            {**scores, "train_seconds": seconds, "density": "gaussian" if own is None else "own"},
            {"y": y, "mean": mean, "std": std, "log_density": log_density},
        )

    def export(self, finished: Sequence[tuple[Run, Outcome]]) -> Mapping[str, pd.DataFrame]:
        rows = []
        for run, outcome in finished:
            covered = coverage(*(outcome.arrays[name] for name in ("y", "mean", "std")))
            rows.append([run.dataset, run.method, run.repeat, *covered.round(4)])
        columns = ["dataset", "method", "repeat", *COVERAGE_COLUMNS]
        return {"calibration": pd.DataFrame(rows, columns=columns)}

    def tables(self, results: Results) -> list[Table]:
        return leaderboard_tables(results)


def _ready_model(run: Run, split: Split) -> Any:
    """The run's estimator: seeded, unfitted, and with our kernels already compiled."""
    model: Any
    few_rows = split.X_train[:WARM_UP_ROWS], split.y_train[:WARM_UP_ROWS]
    if run.method in PBP_LAYERS:
        model = pbpbench.PBPRegressor(**model_parameters(run))
        warm_up(model, *few_rows)
    elif run.method == "lm":
        model = pbpbench.BayesianLMRegressor(**model_parameters(run))
        _rehearse(pbpbench.BayesianLMRegressor((1,), max_cycles=1), *few_rows)
    elif run.method == "committee":
        model = pbpbench.CommitteeRegressor(**model_parameters(run))
        _rehearse(pbpbench.CommitteeRegressor(effort=0.02, random_state=0), *few_rows)
    elif run.method == "bayesian-ridge":
        model = _bayesian_ridge(float(split.y_train.var()))
    else:
        model = make_user_model(run)
        seed_estimator(model, run.seed)
    return model


def _rehearse(model: Any, X: Array, y: Array) -> None:
    """A fit that only compiles. If it goes badly on these few rows, the real one need not."""
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        model.fit(X, y)


def _bayesian_ridge(target_variance: float) -> Any:
    """With its vague priors set in the target's own units, so that those do not matter."""
    from sklearn.linear_model import BayesianRidge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scale = target_variance or 1.0
    ridge = BayesianRidge(
        alpha_2=1e-6 * scale,
        lambda_2=1e-6 * scale,
        alpha_init=1 / scale,
        lambda_init=1 / scale,
        tol=1e-6 * math.sqrt(scale),
    )
    return make_pipeline(StandardScaler(), ridge)
