"""Error bars on small tables: our regressors, beside ridge and a Gaussian process."""

import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.small_problems import REPLICATES, Problem, problems
from benchmarks.timing import print_table
from pbpbench import BayesianLMRegressor, CommitteeRegressor, PBPRegressor
from pbpbench.models import Array

SEED = 0  # The models were developed on seed 100.
LEVEL = 0.95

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
    def cells(rows: pd.DataFrame) -> list[str]:
        by_method = (rows[rows["method"] == method] for method in results["method"].unique())
        return [f"{own['coverage'].mean():.1%}, {gmean(own['ratio']):.2f}" for own in by_method]

    table = [[family, *cells(own)] for family, own in results.groupby("family", sort=False)]
    table += [
        ["all", *cells(results)],
        ["those of 10 rows", *cells(results[results["rows"] == 10])],
    ]
    seconds = results.groupby("method", sort=False)["seconds"].median()
    table.append(["median seconds", *seconds.map("{:.2f}".format)])
    print_table("Coverage, and RMSE over ridge's", ["Family", *seconds.index], table)


def main() -> None:
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        print_results(measure(tqdm(list(problems(SEED)), unit="table")))
