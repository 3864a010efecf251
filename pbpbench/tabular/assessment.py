"""How a model does on unseen rows, beside two simple ones, and which inputs matter."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbpbench.data.tables.schema.fields import Field, Schema
from pbpbench.models import Array
from pbpbench.models.safeguard.groups import Groups

LEVEL = 0.95

_FOLDS = 5
_ENOUGH_ROWS = 200
"""Folds are held out in turn until this many rows have been, so a large table needs only one."""
_SHUFFLED_ROWS = 2_000
"""The predictions that measure one input's importance."""
_ALL_SHUFFLED_ROWS = 100_000
"""The same for all inputs together, which keeps a wide table quick."""
_SMALLEST_PROBABILITY = 1e-6
"""It keeps the log loss finite where a model is certain and wrong."""


@dataclass(frozen=True)
class Forecast:
    """One model's predictions of held-out numbers."""

    mean: Array
    lower: Array
    upper: Array
    quantile: Array
    """Where each actual value fell in its predictive distribution, from 0 to 1."""

    @classmethod
    def of(cls, distribution: Any, actual: Array) -> "Forecast":
        lower, upper = distribution.interval(LEVEL)
        return cls(distribution.mean(), lower, upper, distribution.cdf(actual))


@dataclass(frozen=True)
class Assessment:
    target: Field
    model: str
    n_rows: int
    n_folds: int
    actual: Array
    """The held-out rows' numbers, or the positions of their classes."""
    predictions: dict[str, Any]
    """The model, the linear baseline and the constant one: a Forecast or class probabilities."""
    importances: dict[str, float]
    """How far the error rises when an input is shuffled, from the most to the least."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def losses(self, name: str) -> Array:
        """Each held-out row's squared error or log loss."""
        predicted = self.predictions[name]
        return _losses(
            predicted.mean if isinstance(predicted, Forecast) else predicted, self.actual
        )

    def error(self, name: str) -> float:
        """The RMSE, or the mean log loss."""
        return _error(self.losses(name), self.target)

    def hits(self, name: str) -> Array:
        """Whether each row lies in its interval, or is of its most probable class."""
        predicted = self.predictions[name]
        if isinstance(predicted, Forecast):
            return (predicted.lower <= self.actual) & (self.actual <= predicted.upper)
        return predicted.argmax(axis=1) == self.actual


def choose_folds(y: Array, groups: Groups, random: np.random.Generator) -> list[Array]:
    """The rows to hold out, fold by fold. Replicates stay together."""
    dealt, y = random.permutation(groups.count), groups.distinct(y)
    if y.dtype.kind != "f":
        # Dealt out class by class, so that each fold leaves some of every class to learn from.
        _, classes, counts = np.unique(y[dealt], return_inverse=True, return_counts=True)
        order = np.argsort(classes, kind="stable")
        dealt = dealt[order][counts[classes[order]] > 1]
    count = len(dealt) if len(dealt) < 2 * _FOLDS else _FOLDS
    needed = int(np.ceil(_ENOUGH_ROWS * count / len(dealt)))
    folds = (dealt[start::count] for start in range(min(count, needed)))
    return [np.flatnonzero(np.isin(groups.of_row, fold)) for fold in folds]


def assess(
    estimator: Any,
    schema: Schema,
    target: Field,
    inputs: Array,
    y: Array,
    folds: list[Array],
    random: np.random.Generator,
    after_fit: Callable[[], Any],
) -> Assessment:
    """Fit without each fold and predict it. `inputs` are the schema's values, not yet encoded."""
    X, name = schema.encode(inputs), type(estimator).__name__
    models = []
    by_fold: list[dict[str, Any]] = []
    for fold in folds:
        train = np.setdiff1d(np.arange(len(y)), fold)
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        known, unseen = imputer.fit_transform(X[train]), imputer.transform(X[fold])
        model = clone(estimator).fit(known, y[train])
        models.append(make_pipeline(imputer, model))
        if target.kind == "category":
            by_fold.append(_classify(model, known, y[train], unseen))
        else:
            by_fold.append(_forecast(model, known, y[train], unseen, y[fold]))
        after_fit()

    predictions = {key: _joined([fold[key] for fold in by_fold]) for key in by_fold[0]}
    held_out = np.concatenate(folds)
    actual = np.unique(y, return_inverse=True)[1] if target.kind == "category" else y
    owners = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    importances = _importances(
        models, owners, schema, target, X[held_out], actual[held_out], random
    )
    return Assessment(target, name, len(y), len(folds), actual[held_out], predictions, importances)


def _forecast(model: Any, X: Array, y: Array, unseen: Array, actual: Array) -> dict[str, Forecast]:
    ridge = RidgeCV(alphas=np.logspace(-4, 4, 17))
    linear = make_pipeline(StandardScaler(), ridge).fit(X, y).predict(unseen)

    def around(mean: Array, deviation: float) -> Any:
        return stats.t(len(y) - 1, mean, max(deviation, np.finfo(float).tiny))

    distributions = {
        type(model).__name__: model.predict_distribution(unseen),
        # Ridge's noise is its leave-one-out error on the training rows.
        "ridge regression": around(linear, np.sqrt(-ridge.best_score_)),
        "the mean": around(np.full(len(unseen), y.mean()), y.std(ddof=1) * np.sqrt(1 + 1 / len(y))),
    }
    return {name: Forecast.of(each, actual) for name, each in distributions.items()}


def _classify(model: Any, X: Array, y: Array, unseen: Array) -> dict[str, Array]:
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    models = {
        type(model).__name__: model,
        "logistic regression": linear.fit(X, y),
        "the classes' shares": DummyClassifier().fit(X, y),
    }
    return {name: each.predict_proba(unseen) for name, each in models.items()}


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], Forecast):
        return Forecast(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    return np.concatenate(parts)


def _importances(
    models: list[Any],
    owners: Array,
    schema: Schema,
    target: Field,
    X: Array,
    actual: Array,
    random: np.random.Generator,
) -> dict[str, float]:
    """Permutation importances. `owners` says which of the models has not seen each row.

    scikit-learn's function would shuffle a text column's indicators one by one, and only within a
    fold, which in a small table has a row or two.
    """
    size = int(np.clip(_ALL_SHUFFLED_ROWS / len(schema.inputs), 50, _SHUFFLED_ROWS))
    rows = np.resize(random.permutation(len(X)), size)
    donors = random.integers(len(X), size=size)  # The same for each input, to compare them fairly.

    def error(inputs: Array) -> float:
        losses = []
        for owner in np.unique(owners[rows]):
            own, model = owners[rows] == owner, models[owner]
            predict = model.predict_proba if target.kind == "category" else model.predict
            losses.append(_losses(predict(inputs[own]), actual[rows][own]))
        return _error(np.concatenate(losses), target)

    unshuffled, rises, start = error(X[rows]), {}, 0
    for each in schema.inputs:
        columns = slice(start, start := start + len(each.feature_names))
        shuffled = X[rows]
        shuffled[:, columns] = X[donors, columns]
        rises[each.name] = error(shuffled) - unshuffled
    return dict(sorted(rises.items(), key=lambda item: -item[1]))


def _losses(predicted: Array, actual: Array) -> Array:
    if predicted.ndim == 1:
        return (predicted - actual) ** 2
    return -np.log(np.maximum(predicted[np.arange(len(actual)), actual], _SMALLEST_PROBABILITY))


def _error(losses: Array, target: Field) -> float:
    return float(losses.mean() if target.kind == "category" else np.sqrt(losses.mean()))
