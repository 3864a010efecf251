"""Error bars on small tables: our regressors, beside ridge and a Gaussian process."""

import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.small_problems import REPLICATES, Problem, made_up, problems
from benchmarks.timing import best_seconds, print_table
from pbpbench import BayesianLMRegressor, CommitteeRegressor, PBPRegressor
from pbpbench.models import Array

SEED = 0  # The models were developed on seed 100.
LEVEL = 0.95
FEWEST_JUDGED_ROWS = 20

Prediction = tuple[Array, Array, Array]
"""The test rows' means, and the lower and upper ends of their intervals."""


def ours(estimator: Any, problem: Problem) -> Prediction:
    model = estimator(random_state=SEED).fit(problem.X, problem.y)
    distribution = model.predict_distribution(problem.X_test)
    return distribution.mean(), *distribution.interval(LEVEL)


def ridge(problem: Problem) -> Prediction:
    """The penalty and the intervals both come from leave-one-out errors."""
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 29)))
    mean = model.fit(problem.X, problem.y).predict(problem.X_test)
    return mean, *norm.interval(LEVEL, mean, np.sqrt(-model[-1].best_score_))


def gaussian_process(problem: Problem) -> Prediction:
    """One length scale for all inputs, fitted with the noise by the marginal likelihood."""
    kernel = 1.0 * RBF(np.sqrt(problem.X.shape[1])) + WhiteKernel(0.1, (1e-8, 10))
    model = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
    mean, std = model.fit(problem.X, problem.y).predict(problem.X_test, return_std=True)
    return mean, *norm.interval(LEVEL, mean, std)


METHODS: dict[str, Callable[[Problem], Prediction]] = {
    "PBP": partial(ours, PBPRegressor),
    "LM": partial(ours, BayesianLMRegressor),
    "committee": partial(ours, CommitteeRegressor),
    "ridge": ridge,
    "Gaussian process": gaussian_process,
}


def measure(tables: Iterable[Problem], methods: Iterable[str] = tuple(METHODS)) -> pd.DataFrame:
    """A row for each table and method: its RMSE over ridge's, its coverage and its CPU time."""
    records = []
    for problem in tables:
        y, ridge_mean = problem.y_test, ridge(problem)[0]
        for method in methods:
            start = time.process_time()
            mean, low, high = METHODS[method](problem)
            records.append(
                {
                    "family": problem.family,
                    "name": problem.name,
                    "rows": len(problem.y) // (REPLICATES if problem.family == "replicates" else 1),
                    "method": method,
                    "ratio": np.linalg.norm(mean - y) / np.linalg.norm(ridge_mean - y),
                    "coverage": np.mean((low <= y) & (y <= high)),
                    "seconds": time.process_time() - start,
                }
            )
    return pd.DataFrame(records)


def print_results(results: pd.DataFrame) -> None:
    scores, judged = ["ratio", "coverage"], results[results["rows"] >= FEWEST_JUDGED_ROWS]
    summary = []
    for method, own in judged.groupby("method", sort=False):
        cells = own.groupby(["family", "rows"])[scores].mean()
        coverages = f"{own['coverage'].mean():.1%}", f"{cells['coverage'].min():.1%}"
        ratios = f"{own['ratio'].mean():.2f}", f"{cells['ratio'].max():.2f}"
        summary.append([method, *coverages, *ratios, f"{own['seconds'].median():.2f}"])
    print_table(
        f"From {FEWEST_JUDGED_ROWS} rows up. The worst is the mean of one family at one size.",
        ["Method", "Coverage", "Worst", "RMSE / ridge's", "Worst", "Median seconds"],
        summary,
    )

    cells = results.groupby(["family", "rows", "method"], sort=False)[scores].mean()
    texts = cells["ratio"].map("{:.2f}".format) + cells["coverage"].map(" / {:.0%}".format)
    table = texts.unstack("method")[results["method"].unique()].sort_index().reset_index()
    print_table(
        "RMSE over ridge's / coverage, by family and size.",
        ["Family", "Rows", *table.columns[2:]],
        list(table.itertuples(index=False)),
    )


def print_lm_seconds() -> None:
    X, y = made_up("smooth", 100, 10, np.random.default_rng(SEED))
    fit = partial(BayesianLMRegressor(random_state=SEED).fit, X, y)
    seconds = best_seconds({"fit": fit}, rounds=2)["fit"]
    print(f"\nA default LM fit on 100 rows x 10 inputs: {seconds:.2f} s")


def main() -> None:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        print_results(measure(tqdm(list(problems(SEED)), unit="table")))
        print_lm_seconds()
