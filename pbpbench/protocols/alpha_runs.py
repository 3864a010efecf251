"""What Poland's three experiments share: the rules, one fit, and the curves that are exported."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.data import Dataset
from pbpbench.models import ALGORITHM_VERSIONS, Array
from pbpbench.protocols.claims import Verdict
from pbpbench.protocols.fitting import model_parameters, seconds_to_fit
from pbpbench.protocols.settings import require_between, require_counts
from pbpbench.protocols.statistics import PairedTest, compare
from pbpbench.protocols.table import Column
from pbpbench.runner.experiment import Outcome, Run, Settings
from pbpbench.runner.results import Results

PAPER = "Poland"
RULES = ("common", "delayed", "em")
"""`delayed` is the common rule, with no update before a set cycle."""
RULE = Column("method", "Rule")
_EXPORTED_DIGITS = 5


def check_lm_settings(settings: Settings) -> None:
    require_counts(settings, *(key for key in ("units", "max_cycles", "delay") if key in settings))
    if "noise" in settings:
        require_between(settings, "noise")


def lm_settings(rule: str, settings: Settings, **extra: Any) -> dict[str, Any]:
    """A run's settings; under "model" are the estimator's own parameters."""
    model = {
        "hidden_layer_sizes": [settings["units"]],
        "max_cycles": settings["max_cycles"],
        "alpha_update": "em" if rule == "em" else "common",
        "update_from": settings["delay"] if rule == "delayed" else 1,
    }
    return {"model": model | extra, "version": ALGORITHM_VERSIONS["lm"]}


def noisy_targets(run: Run, dataset: Dataset) -> Array:
    """A made-up set holds the true function; each repeat adds noise of its own."""
    random = np.random.default_rng(run.seed)
    return dataset.y + random.normal(0.0, run.settings["noise"], len(dataset.y))


def fit_network(run: Run, X: Array, y: Array) -> tuple[Any, dict[str, Any], dict[str, Array]]:
    """The fitted model, the scores of its training, and its curves."""
    from sklearn.exceptions import ConvergenceWarning

    from pbpbench import BayesianLMRegressor

    model = BayesianLMRegressor(**model_parameters(run))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Here a collapse is a result.
        BayesianLMRegressor(1, max_cycles=1).fit(X[:2], y[:2])  # So that no compilation is timed.
        seconds = seconds_to_fit(model, X, y)
    scores = {
        "cycles": model.n_cycles_,
        "stop_reason": model.stop_reason_,
        "train_seconds": seconds,
    }
    curves = {name: model.history_[name] for name in ("alpha", "beta", "gamma")}
    return model, scores, curves | {"cycle": np.arange(1, model.n_cycles_ + 1)}


def rmse(predicted: Array, true: Array) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - true))))


def export_arrays(finished: Sequence[tuple[Run, Outcome]], *names: str) -> pd.DataFrame:
    """The runs' arrays of these names, which have one length, one run below the other."""
    rows = [
        (run.dataset, run.method, run.repeat, *(float(f"{v:.{_EXPORTED_DIGITS}g}") for v in values))
        for run, outcome in finished
        for values in zip(*(outcome.arrays[name] for name in names), strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "repeat", *names])


def compare_rules(
    results: Results, dataset: str, score: str, first: str, second: str
) -> PairedTest:
    """Repeats differ in their seeds and share no sampled rows, so no overlap is corrected for."""
    return compare(results.runs, dataset, score, first, second, overlap=0.0)


def with_medians(rows: pd.DataFrame, runs: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """`rows`, with the medians of the scores in `names` under the names that it gives them."""
    pair = ["dataset", "method"]
    return rows.join(runs.groupby(pair)[list(names)].median().rename(columns=names), on=pair)


def verdict(holds: bool) -> Verdict:
    return Verdict.REPRODUCED if holds else Verdict.DIFFERS
