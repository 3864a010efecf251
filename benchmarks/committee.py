"""What each part of the committee adds, on the problems that it was developed on.

None of them is on the leaderboard. Members are trained once a problem, then pooled again with one
part left out. Scores are test log-likelihoods of standardised targets.
"""

import time

import numpy as np
from scipy.stats import norm

from benchmarks.timing import print_table
from pbpbench import CommitteeRegressor, PBPRegressor, load_dataset
from pbpbench.models import Array
from pbpbench.models.committee.pooling import Pool
from pbpbench.models.scaling import Scaling

TEST_ROWS = 2000
DELVE = {
    "abalone": 1000,
    "puma8nh": 500,
    "puma32h": 1500,
    "bank8fm": 400,
    "cpu-act": 700,
    "house-8l": 1000,
}
MADE_UP = {"friedman": 700, "steep": 280, "kinks": 500, "arm": 900, "exact": 8000}

# What is left out: kinds of member, and terms of the pool that are held fixed.
ABLATIONS: dict[str, tuple[tuple[str, ...], dict[str, float]]] = {
    "LM members": (("lm", "lm-deep"), {}),
    "the deep LM members": (("lm-deep",), {}),
    "PBP members": (("pbp",), {}),
    "noise that depends on the inputs": ((), {"power": 0.0, "slope": 0.0}),
    "members' variances and dissent": ((), {"doubt": -50.0, "dissent": -50.0}),
    "heavy tails": ((), {"tail": 10.0}),
}


def made_up(name: str, rows: int, random: np.random.Generator) -> tuple[Array, Array]:
    noise = random.normal(size=rows)
    match name:
        case "friedman":
            X = random.random((rows, 8))
            a, b, c, d, e = X.T[:5]
            return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + noise / 2
        case "steep":  # Noise in proportion to the target.
            X = random.random((rows, 5))
            clean = np.exp(4 * X[:, 0]) * (1 + 0.2 * X[:, 1] * X[:, 2] - 0.1 * X[:, 3])
            return X, clean * (1 + 0.015 * noise) + 0.03 * random.normal(size=rows)
        case "kinks":  # A step, corners and heavy tails.
            X = random.normal(size=(rows, 7))
            X[:, 5] = X[:, 5] > 0
            clean = (
                2 * abs(X[:, 0]) + np.maximum(X[:, 1] * X[:, 2], 0) + 2 * X[:, 5] * (X[:, 3] > 0)
            )
            return X, clean + 0.3 * random.standard_t(4, rows)
        case "arm":  # The reach of six noisy joints.
            X = random.uniform(-1.5, 1.5, (rows, 6))
            angles = np.cumsum(X + 0.06 * random.normal(size=X.shape), axis=1)
            return X, np.hypot(np.cos(angles).sum(axis=1) - 1, np.sin(angles).sum(axis=1) - 1)
    hidden = random.uniform(-1, 1, (rows, 3))  # "exact": a faint cause, seen almost without noise.
    mixing = random.normal(size=(3, 10)) * [[1], [0.1], [0.1]]
    return np.tanh(hidden @ mixing + 0.3) + 1e-5 * random.normal(size=(rows, 10)), hidden[:, 1]


def problem(name: str, rows: int) -> tuple[Array, Array, Array, Array]:
    random = np.random.default_rng(1)
    if name in MADE_UP:
        X, y = made_up(name, rows + TEST_ROWS, random)
    else:
        dataset = load_dataset(name)
        chosen = random.permutation(len(dataset.y))[: rows + TEST_ROWS]
        X, y = dataset.X[chosen], dataset.y[chosen]
    X, y = Scaling.fit(X[:rows]).apply(X), Scaling.fit(y[:rows]).apply(y)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def main() -> None:
    overview, losses = [], []
    CommitteeRegressor(effort=0.02).fit(*problem("friedman", 50)[:2])  # Compiles.
    for name, rows in (DELVE | MADE_UP).items():
        X, y, X_test, y_test = problem(name, rows)
        model, start = CommitteeRegressor(random_state=0), time.process_time()
        held_out, targets = model._train_members(X, y)
        pool, seconds = Pool.fit(held_out, targets), time.process_time() - start
        model._input_scaling = Scaling.identity(X)
        test = model._opinions(X_test)
        score, (mean, variance) = pool.log_density(test, y_test).mean(), pool.moments(test)

        scores = []
        for absent, fixed in ABLATIONS.values():
            kept = [kind not in absent for kind in model._members]
            scores.append(
                Pool.fit(held_out[kept], targets, fixed).log_density(test[kept], y_test).mean()
            )
        losses.append(score - np.array(scores))
        plain = norm.logpdf(y_test, *PBPRegressor(random_state=0).fit(X, y).predict(X_test, True))
        covered = np.mean((y_test - mean) ** 2 < 1.96**2 * variance)
        label = name if name in DELVE else f"{name} (made up)"
        overview.append(
            [label, rows, f"{plain.mean():.2f}", f"{score:.2f}", f"{covered:.1%}", f"{seconds:.0f}"]
        )

    header = ["problem", "rows", "plain PBP", "committee", "95% coverage", "CPU seconds"]
    print_table("Test log-likelihood", header, overview)
    columns = zip(
        ABLATIONS,
        np.mean(losses, axis=0),
        np.median(losses, axis=0),
        np.max(losses, axis=0),
        strict=True,
    )
    print_table(
        "Log-likelihood lost by leaving a part out",
        ["without", "mean", "median", "most"],
        [[name, *(f"{loss:.3f}" for loss in figures)] for name, *figures in columns],
    )
