"""What float32 costs in accuracy: the same fits in both precisions."""

from collections.abc import Iterable

import numpy as np
from scipy.stats import norm

from benchmarks.shapes import made_up
from benchmarks.timing import print_table
from pbpbench import PBPRegressor, load_dataset
from pbpbench.data import standard_split
from pbpbench.models import Array

Split = tuple[Array, Array, Array, Array]


def main() -> None:
    table = []
    for name in "boston", "energy", "concrete", "wine", "yacht":
        dataset = load_dataset(name)
        table.append(_compare(name, (standard_split(dataset, repeat) for repeat in range(20))))
    X, y = made_up(550_000, 13)
    long = X[:500_000], y[:500_000], X[500_000:], y[500_000:]
    table.append(_compare("made-up, 2e7 updates", [long]))
    print_table(
        "float32 against float64, 50 units and 40 epochs",
        ["data", "log-likelihood", "change", "largest change of a mean, in σ", "variances, ratio"],
        table,
    )


def _compare(name: str, splits: Iterable[Split]) -> list[str]:
    scores, shifts, ratios = [], [], []
    for seed, (X, y, X_test, y_test) in enumerate(splits):
        models = [
            PBPRegressor(dtype=d, safeguard=False, random_state=seed).fit(X, y)
            for d in ("float64", "float32")
        ]
        double, single = (model.predict(X_test, return_std=True) for model in models)
        scores.append([norm.logpdf(y_test, *prediction).mean() for prediction in (double, single)])
        shifts.append(np.max(abs(single[0] - double[0]) / double[1]))
        v64, v32 = (np.concatenate(model.posterior_.variances, axis=None) for model in models)
        ratios.append(np.median(v32 / v64))
    score, score32 = np.mean(scores, axis=0)
    return [
        name,
        f"{score:.4f}",
        f"{score32 - score:+.0e}",
        f"{max(shifts):.0e}",
        f"{np.mean(ratios):.3f}",
    ]
