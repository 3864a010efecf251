"""Made-up problems, and the two scores that the tests of error bars use."""

import numpy as np

from pbpbench.models.safeguard.groups import Groups, Specimens


def smooth(rows, inputs=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, inputs))
    return X, np.sin(X[:, 0]) + X[:, 1] + X[:, 2] * X[:, 3] / 2 + random.normal(0, 0.3, rows)


def line(rows, inputs, noise, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, inputs))
    return X, X[:, 0] + random.normal(0, noise, rows)


def ungrouped(X, y):
    return Specimens(X, y, None, Groups.singletons(len(y)), y)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def error_ratio(model, X, y):
    """The RMSE over that of a constant."""
    return rmse(model, X, y) / y.std()


def coverage(model, X, y):
    low, high = model.predict_distribution(X).interval(0.95)
    return np.mean((low <= y) & (y <= high))
