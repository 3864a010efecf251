"""Poland's three experiments: on a few points of a sine, on a surface, and on real problems."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.data import Dataset, Split, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import Method, Parameters
from pbpbench.evaluation.predictions import score_regressor
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.models import Array
from pbpbench.models.checks import check_counts, check_number
from pbpbench.runner.protocol import Paper, Protocol, Scope

RULES = ("common", "delayed", "em")
"""`delayed` is the common rule, with no update before a set cycle."""
FIRST_ALPHA, FIRST_BETA, ALPHA_CAP = 1e-3, 1.0, 1e10
"""The paper's starting values, and the α at which we call a net collapsed and stop."""
_CYCLES = {"delay": 10, "max_cycles": 500}
_EXPORTED_DIGITS = 5

DELVE = ("boston", "abalone", "kin8nm", "puma8nh", "puma32h", "bank8fm", "cpu-act", "house-8l")
SURFACE, BASE = "surface", "sine"
EXPORTED_REPEATS = 10
"""The figures of the sine choose among so many repeats of its base setting."""
FREE_BIAS, UNCAPPED = "sine-free-bias", "sine-free-bias-uncapped"
LIFTED_CAP = 1e30
"""On α: far beyond where a Hessian could be singular, and short of where weights underflow."""
# Each variant's description, its points, and what it changes in the model.
VARIANTS: dict[str, tuple[str, int, dict[str, Any]]] = {
    BASE: ("13 points", 13, {}),
    "sine-26": ("26 points", 26, {}),
    FREE_BIAS: ("output bias free", 13, {"free_output_bias": True}),
    UNCAPPED: (
        "bias free, cap on α lifted",
        13,
        {"free_output_bias": True, "max_alpha": LIFTED_CAP},
    ),
    "sine-small-start": ("starting weights 0.01", 13, {"init_scale": 0.01}),
    "sine-large-start": ("starting weights 0.5", 13, {"init_scale": 0.5}),
    "sine-standardised": ("standardised", 13, {"scaling": True}),
}
COLLAPSED_SPREAD, GOOD_RMSE = 0.05, 0.1
_GRID = np.linspace(0, 1, 101)


def _methods(rules: Sequence[str], further: Parameters | None = None) -> dict[str, Method]:
    """A method for each rule. `further` gives the parameters that a protocol adds."""

    def parameters(rule: str, dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
        return {
            "hidden_layer_sizes": [settings["units"]],
            "max_cycles": settings["max_cycles"],
            "alpha_update": "em" if rule == "em" else "common",
            "update_from": settings["delay"] if rule == "delayed" else 1,
            **(further(dataset, settings) if further else {}),
        }

    return {
        rule: Method(
            rule,
            _make_network,
            partial(parameters, rule),
            warm_up={"hidden_layer_sizes": (1,), "max_cycles": 1},
            may_not_converge=True,  # Here a collapse is a result.
        )
        for rule in rules
    }


def _make_network(parameters: dict[str, Any], X: Array, y: Array) -> Any:
    from pbpbench import BayesianLMRegressor

    return BayesianLMRegressor(**parameters, safeguard=False)  # The paper's method alone.


class _Alpha(Protocol):
    paper = Paper(
        "Poland",
        "On the Robustness of Update Strategies for the Bayesian Hyperparameter α",
        "A network can tune its own penalty on large weights, α. Jan Poland says that the common "
        "rule for this fails on scant data, and that another, the “em” rule, does not.",
    )

    def check_settings(self, settings: Settings) -> None:
        check_counts(settings, "units", "max_cycles", "delay")
        if "noise" in settings:
            check_number("noise", settings["noise"], 0)

    def run_settings(self, dataset: DatasetInfo, method: Method, settings: Settings) -> Settings:
        noise = {"noise": settings["noise"]} if "noise" in settings else {}
        return method.settings(dataset, settings) | noise


class AlphaSine(_Alpha):
    """The common rule's collapse: Figures 1 to 4."""

    name = "alpha-sine"
    title = "Updating α on few points"
    description = "How often the common, delayed and em rules for α collapse on a noisy sine"
    methods = _methods(RULES, lambda dataset, _: {"scaling": False} | VARIANTS[dataset.name][2])
    full = Scope(tuple(VARIANTS), RULES, 200, {"units": 3, "noise": 0.05} | _CYCLES)
    quick = Scope((BASE, "sine-26"), RULES, 5, full.settings)
    takes_datasets = False

    def make_dataset(self, name: str) -> Dataset:
        _, points, _ = VARIANTS[name]
        x = np.linspace(0, 1, points)
        return Dataset(name, x[:, None], sine(x), "regression", ("x",), "sin(2πx)")

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = Split(dataset.X, _noisy_targets(run, dataset), _GRID[:, None], sine(_GRID))
        return evaluate(method, run, split, _score_on_sine)[1]

    def export(self, finished: Sequence[tuple[Run, Outcome]]) -> dict[str, pd.DataFrame]:
        shown = [
            (run, outcome)
            for run, outcome in finished
            if run.dataset == BASE and run.repeat < EXPORTED_REPEATS
        ]
        return {
            "curves": _export_arrays(shown, "cycle", "alpha", "beta", "gamma"),
            "points": _export_arrays(shown, "x", "y"),
            "outputs": _export_arrays(shown, "grid", "output"),
        }


class AlphaSurface(_Alpha):
    """The path of α on 441 noisy points: Figure 5."""

    name = "alpha-surface"
    title = "Updating α on a surface"
    description = "The path of α and the cycles to converge, under three rules, on a noisy surface"
    methods = _methods(RULES, lambda _, chosen: {"shortcuts": True, "scaling": chosen["scaling"]})
    full = Scope((SURFACE,), RULES, 200, {"units": 6, "noise": 0.1, **_CYCLES, "scaling": False})
    quick = Scope((SURFACE,), RULES, 3, full.settings)
    takes_datasets = False

    def make_dataset(self, name: str) -> Dataset:
        axis = np.linspace(-1, 1, 21)
        x1, x2 = (grid.ravel() for grid in np.meshgrid(axis, axis))
        y = np.sin(np.pi * x1) + x2**2 + x1 * x2 / 2
        return Dataset(name, np.column_stack([x1, x2]), y, "regression", ("x1", "x2"), "height")

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = Split(dataset.X, _noisy_targets(run, dataset), dataset.X, dataset.y)
        return evaluate(method, run, split, _score_on_surface)[1]

    def export(self, finished: Sequence[tuple[Run, Outcome]]) -> dict[str, pd.DataFrame]:
        cycles = [(run.method, run.repeat, outcome.scores["cycles"]) for run, outcome in finished]
        typical = typical_first(pd.DataFrame(cycles, columns=["method", "repeat", "cycles"]))[:1]
        shown = [(run, outcome) for run, outcome in finished if run.repeat in (0, *typical)]
        return {"curves": _export_arrays(shown, "cycle", "alpha")}


class AlphaDelve(_Alpha):
    """Figures 6 and 7."""

    name = "alpha-delve"
    title = "Updating α on the DELVE problems"
    description = "Cycles and errors of the common and em rules for α, on eight real problems"
    methods = _methods(("common", "em"))
    full = Scope(DELVE, tuple(methods), 30, {"units": 10, "max_cycles": 500})
    quick = Scope(("boston",), tuple(methods), 3, {"units": 5, "max_cycles": 500})

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = standard_split(dataset, 0)  # As in the paper, only the starting weights vary.
        return evaluate(method, run, split, _score_on_delve)[1]


def sine(x: Array) -> Array:
    return np.sin(2 * np.pi * x)


def _score_on_sine(model: Any, split: Split) -> Outcome:
    """The test rows are the true function on a fine grid."""
    output, truth = model.predict(split.X_test), split.y_test
    error = _rmse(output, truth)
    scores = {
        "collapsed": bool(output.std() < COLLAPSED_SPREAD * truth.std()),
        "good": error < GOOD_RMSE,
        "rmse": error,
    }
    fit = {"x": split.X_train[:, 0], "y": split.y_train, "grid": _GRID, "output": output}
    measured = _measure(model, split.X_train)
    return Outcome(scores, fit) | _training_record(model) | Outcome(measured)


def _measure(model: Any, X: Array) -> dict[str, float]:
    """Further scores of a fitted net of one hidden layer, without shortcuts."""
    history = model.history_
    # Cycle i starts from entry i of these two, measures γ and SSW, and leaves entry i + 1.
    alpha, beta = np.r_[FIRST_ALPHA, history["alpha"]], np.r_[FIRST_BETA, history["beta"]]
    first = min(model.update_from, model.n_cycles_)
    scores = {
        "updates": max(model.n_cycles_ - model.update_from + 1, 0),
        "first_alpha": alpha[first],
    }
    if model.alpha_update == "em":
        by_common_rule = history["gamma"] / (2 * history["ssw"]) - alpha[:-1]
        share_of_its_move = np.diff(alpha) / by_common_rule
        scores["milder_updates"] = np.sum((share_of_its_move > 0) & (share_of_its_move < 1))
    if model.stop_reason_ == "collapsed" and model.n_cycles_ > 2 and not model.scaling:
        # The last α is the cap, so the growth is that of the cycle before.
        scores["alpha_growth"] = alpha[-2] / alpha[-3]
        if not model.free_output_bias:  # A free bias keeps γ at 1.
            scores["gamma_ratio"] = history["gamma"][-1] * alpha[-2] / (len(X) * beta[-2])
        scores["condition"] = np.linalg.cond(hessian(model, X))
    return scores


def hessian(model: Any, X: Array) -> Array:
    """H = β JᵀJ + αI at the fitted weights. A free output bias has no α."""
    (units,) = model.hidden_layer_sizes
    inputs = np.column_stack([X, np.ones(len(X))])
    first, output = np.split(model.weights_, [-units - 1])
    hidden = np.tanh(inputs @ first.reshape(units, -1).T)
    by_first = (output[:-1] * (1 - hidden**2))[:, :, None] * inputs[:, None, :]
    J = np.column_stack([by_first.reshape(len(X), -1), hidden, np.ones(len(X))])
    decay = np.full(len(model.weights_), model.alpha_)
    decay[-1] *= not model.free_output_bias
    return model.beta_ * J.T @ J + np.diag(decay)


def _score_on_surface(model: Any, split: Split) -> Outcome:
    """The test rows are the true function at the training points."""
    first_update = min(model.update_from, model.n_cycles_) - 1
    scores = {
        "rmse": _rmse(model.predict(split.X_test), split.y_test),
        "alpha": model.alpha_,
        "overshoot": model.history_["alpha"][first_update] / model.alpha_,
        "gamma": model.gamma_,
    }
    return Outcome(scores) | _training_record(model)


def _score_on_delve(model: Any, split: Split) -> Outcome:
    fit = {"train_rmse": _rmse(model.predict(split.X_train), split.y_train), "gamma": model.gamma_}
    return score_regressor(model, split) | Outcome(fit) | _training_record(model)


def _noisy_targets(run: Run, dataset: Dataset) -> Array:
    """A made-up set holds the true function; each repeat adds noise of its own."""
    random = np.random.default_rng(run.seed)
    return dataset.y + random.normal(0.0, run.settings["noise"], len(dataset.y))


def _training_record(model: Any) -> Outcome:
    """How a fit ended, and α, β and γ after each of its cycles."""
    curves = {name: model.history_[name] for name in ("alpha", "beta", "gamma")}
    return Outcome(
        {"cycles": model.n_cycles_, "stop_reason": model.stop_reason_},
        curves | {"cycle": np.arange(1, model.n_cycles_ + 1)},
    )


def _rmse(predicted: Array, true: Array) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - true))))


def _export_arrays(finished: Sequence[tuple[Run, Outcome]], *names: str) -> pd.DataFrame:
    """The runs' arrays of these names, which have one length, one run below the other."""
    rows = [
        (run.dataset, run.method, run.repeat, *(float(f"{v:.{_EXPORTED_DIGITS}g}") for v in values))
        for run, outcome in finished
        for values in zip(*(outcome.arrays[name] for name in names), strict=True)
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "repeat", *names])


def typical_first(runs: pd.DataFrame) -> list[int]:
    """The repeats, by how near each rule's cycles lie to that rule's median, on a log scale."""
    cycles = np.log(runs.pivot(index="repeat", columns="method", values="cycles").astype(float))
    distances = ((cycles - cycles.median()) ** 2).sum(axis=1, skipna=False)
    return distances.sort_values(kind="stable").index.tolist()
