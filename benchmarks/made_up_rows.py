"""What LM pays on the small tables for taking its error bars from made-up rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.small_problems import Problem, problems
from benchmarks.small_tables import LEVEL, SEED
from benchmarks.timing import print_table
from pbpbench import BayesianLMRegressor
from pbpbench.evaluation.scores import QUANTILE_LEVELS, quantile_crps


def scores(problem: Problem, **parameters: Any) -> tuple[float, float]:
    """The CRPS and the coverage."""
    model = BayesianLMRegressor(random_state=SEED, **parameters).fit(problem.X, problem.y)
    distribution, y = model.predict_distribution(problem.X_test), problem.y_test
    low, high = distribution.interval(LEVEL)
    crps = quantile_crps(y, distribution.ppf(QUANTILE_LEVELS[:, None])).mean()
    return crps, float(np.mean((low <= y) & (y <= high)))


def study() -> Iterator[tuple[str, float, float, float]]:
    for problem in tqdm(list(problems(SEED)), unit="table"):
        (crps, coverage), exact = scores(problem), scores(problem, min_rows_averaged=1)
        yield problem.family, crps / exact[0], coverage, exact[1]


def main() -> None:
    with threadpool_limits(1):
        tables = pd.DataFrame(study(), columns=["family", "ratio", "default", "exact"])
    rows = [
        [family, f"{gmean(own.ratio):.3f}", f"{own.default.mean():.1%}", f"{own.exact.mean():.1%}"]
        for family, own in [*tables.groupby("family", sort=False), ("all", tables)]
    ]
    print_table(
        "LM by default, beside its exact covariance",
        ["Family", "CRPS over the exact one's", "Coverage", "The exact one's"],
        rows,
    )
