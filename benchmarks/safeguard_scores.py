"""What the safeguard does to the scores on random splits of the development tables."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.committee_problems import problems
from benchmarks.small_problems import Problem
from benchmarks.timing import print_table
from pbpbench import BayesianLMRegressor, PBPRegressor
from pbpbench.evaluation.scores import QUANTILE_LEVELS, quantile_crps

MODELS: dict[str, Any] = {"PBP": PBPRegressor, "LM": BayesianLMRegressor}
SEEDS = range(3)


def study(problem: Problem) -> Iterator[dict[str, Any]]:
    for name, safeguard, seed in product(MODELS, (True, False), SEEDS):
        model = MODELS[name](safeguard=safeguard, random_state=seed).fit(problem.X, problem.y)
        distribution, y = model.predict_distribution(problem.X_test), problem.y_test
        yield {
            "safeguard": safeguard,
            "model": name,
            "table": problem.name,
            "CRPS": quantile_crps(y, distribution.ppf(QUANTILE_LEVELS[:, None])).mean(),
            "RMSE": np.sqrt(np.mean((distribution.mean() - y) ** 2)),
        }


def main() -> None:
    with threadpool_limits(1):
        records = [record for problem in tqdm(list(problems())) for record in study(problem)]
    scores = pd.DataFrame(records).groupby(["safeguard", "model", "table"]).mean()
    ratios = scores.xs(True) / scores.xs(False)
    rows = []
    for name, score in product(MODELS, ratios):
        own = ratios.loc[name][score]
        rows.append([name, score, f"{gmean(own):.2f}", f"{own.max():.2f}, on {own.idxmax()}"])
    print_table(
        "Scores with the safeguard, over those without",
        ["Model", "Score", "Geometric mean", "Worst"],
        rows,
    )
