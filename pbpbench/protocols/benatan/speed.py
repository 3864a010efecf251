"""The PBP paper's timed runs: by batch size (Figure 2), and with all its methods (Figure 3)."""

import copy
import statistics
import time
from dataclasses import replace
from functools import partial
from typing import Any

from pbpbench.data import Dataset, Split, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import (
    LARGE_SETS,
    PBP_SETTINGS,
    Method,
    by_name,
    our_method,
    pbp_parameters,
)
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.protocols.benatan.common import (
    GL_SETTINGS,
    PBPProtocol,
    score_pbp,
    stopping_parameters,
)
from pbpbench.runner.environment import count_cores
from pbpbench.runner.protocol import Scope

BATCH_SETS = ("kin8nm", "power", "naval", "protein", "malaria", "year")
SIZES = {f"batch-{size}": size for size in (1, 2, 4, 8, 16, 32, 64)}
FULL_SIZES = {f"full-{size}": size for size in (32, 64)}
"""Batches that never end early, for the paper mentions no such guard."""
# The NumPy engine would take days over the whole protocol, so only a sample of it is timed.
_NUMPY_BATCHES, _NUMPY_ROWS, _NUMPY_SECONDS = 48, 512, 0.08
_NUMPY = {"engine": "numpy", "dtype": "float64"}
_COMBINED = PBP_SETTINGS | GL_SETTINGS
_COMBINED |= {"batch_size": 16, "stopping_likelihood": "joint", "timed_epochs": 3}


def _pbp(name: str, **parameters: Any) -> Method:
    return our_method(name, "PBPRegressor", partial(pbp_parameters, **parameters))


class MiniBatch(PBPProtocol):
    name = "mini-batch"
    title = "Mini-batches"
    description = "PBP's speed-up and test log-likelihood at batch sizes 1 to 64 (timed)"
    timed = True
    methods = by_name(
        *(_pbp(name, batch_size=size) for name, size in SIZES.items()),
        *(
            replace(_pbp(name, batch_size=size, full_batches=True), timed=False)
            for name, size in FULL_SIZES.items()
        ),
    )
    full = Scope(BATCH_SETS, tuple(methods), 10, PBP_SETTINGS)
    quick = Scope(("wine",), ("batch-1", "batch-4", "batch-16"), 2, PBP_SETTINGS | {"epochs": 10})

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = standard_split(dataset, run.repeat)
        model, outcome = evaluate(method, run, split, score_pbp, wall_time=method.timed)
        rows_per_update = float(model.history_["rows_per_update"].mean())
        outcome |= Outcome({"batch_size": model.batch_size, "rows_per_update": rows_per_update})
        if not method.timed:
            return _without_time(outcome)
        seconds_per_row = outcome.scores["train_seconds"] / model.n_epochs_ / len(split.y_train)
        speed = {
            "row_microseconds": 1e6 * seconds_per_row,
            "numpy_row_microseconds": 1e6 * _numpy_seconds_per_row(model, split),
        }
        return outcome | Outcome(speed)


def _numpy_seconds_per_row(model: Any, split: Split) -> float:
    """Time the NumPy engine on a few rows, going on from a copy of the fitted model.

    Batches often end early in a fit's first epochs, so a new model would be untypically slow.
    """
    rows = min(_NUMPY_BATCHES * model.batch_size, _NUMPY_ROWS)
    X, y = split.X_train[:rows], split.y_train[:rows]
    model = copy.deepcopy(model).set_params(**_NUMPY)
    passes: list[float] = []
    while sum(passes) < _NUMPY_SECONDS:
        start = time.perf_counter()
        model.partial_fit(X, y)
        passes.append(time.perf_counter() - start)
    return statistics.median(passes) / len(y)


def _with_workers(
    count: int, engine: Settings, dataset: DatasetInfo, settings: Settings
) -> dict[str, Any]:
    sharing = {"batch_size": settings["batch_size"], "n_workers": count}
    rule = stopping_parameters("gl", settings["stopping_likelihood"], settings)
    return pbp_parameters(dataset, settings, **sharing, **rule, **engine)


def _methods(prefix: str, engine: Settings) -> list[Method]:
    return [_pbp(f"{prefix}baseline", **engine)] + [
        our_method(
            f"{prefix}workers-{count}",
            "PBPRegressor",
            partial(_with_workers, count, engine),
            repeatable=count == 1,
        )
        for count in (1, 2, 4)
    ]


def _per_row(dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
    """One worker under our own reading of GL, to count its epochs."""
    return _with_workers(1, {}, dataset, {**settings, "stopping_likelihood": "per-row"})


class Combined(PBPProtocol):
    name = "combined"
    title = "Combined methods"
    description = "GL stopping and mini-batches on 1, 2 and 4 workers, in both engines (timed)"
    timed = True
    machine_scores = ("cores", "oversubscribed")
    methods = by_name(
        *(replace(each, warm_up=None) for each in _methods("numpy-", _NUMPY)),  # Nothing compiles.
        *_methods("", {}),
        our_method("per-row", "PBPRegressor", _per_row, timed=False),
    )
    full = Scope(LARGE_SETS, tuple(methods), 5, _COMBINED)
    quick = Scope(("wine",), tuple(methods), 2, _COMBINED | {"max_epochs": 12, "timed_epochs": 1})

    def run_settings(self, dataset: DatasetInfo, method: Method, settings: Settings) -> Settings:
        own = method.settings(dataset, settings)
        if method.name == "numpy-baseline":
            own["timed_epochs"] = min(settings["timed_epochs"], settings["epochs"])
        # A time measured with too few cores must not be served to a machine that has enough.
        return own | {"cores": min(own["model"].get("n_workers", 1), count_cores())}

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = standard_split(dataset, run.repeat)
        if not method.timed:
            return _without_time(evaluate(method, run, split, score_pbp)[1])
        fit = _scaled_up if "timed_epochs" in run.settings else _timed
        model, outcome = fit(method, run, split)
        workers, cores = int(model.history_["workers"].max()), count_cores()
        timed = run.settings.get("timed_epochs", model.n_epochs_)
        sharing = {"workers": workers, "cores": cores, "oversubscribed": workers > cores}
        return outcome | Outcome(sharing | {"timed_epochs": timed})


def _timed(method: Method, run: Run, split: Split, **changes: Any) -> tuple[Any, Outcome]:
    run = replace(run, settings={"model": run.settings["model"] | changes})
    return evaluate(method, run, split, score_pbp, wall_time=True)


def _scaled_up(method: Method, run: Run, split: Split) -> tuple[Any, Outcome]:
    """Time a few epochs, which all take as long. The compiled engine makes the same fit in full."""
    epochs = run.settings["timed_epochs"]
    seconds = _timed(method, run, split, max_epochs=epochs)[1].scores["train_seconds"]
    model, outcome = _timed(method, run, split, engine="numba")
    return model, outcome | Outcome({"train_seconds": seconds / epochs * model.n_epochs_})


def _without_time(outcome: Outcome) -> Outcome:
    """For a run that is not timed, whose time must not be set beside those that are."""
    scores = {name: score for name, score in outcome.scores.items() if name != "train_seconds"}
    return Outcome(scores, outcome.arrays)
