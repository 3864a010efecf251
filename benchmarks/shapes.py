"""The benchmarks' networks and made-up data."""

import numpy as np

from pbpbench.models import Array

SHAPES = ((13, 50), (9, 100), (90, 100), (512, 50), (13, 50, 50))
"""The inputs, then the units of each hidden layer."""


def label(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def made_up(rows: int, inputs: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, inputs))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.5 * random.standard_normal(rows)
