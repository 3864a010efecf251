"""How a model does on unseen rows, beside two simple ones, and which inputs matter."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbpbench.data.tables.schema.fields import Field
from pbpbench.models import Array
from pbpbench.tabular.encoding import Encoding
from pbpbench.tabular.predictor import Predictor, Rows
from pbpbench.tabular.questions import Question
from pbpbench.tabular.scoring import Classes, Numbers, Predicted, joined, standard_error

_FEWEST_ROWS = 5
_SHUFFLED_ROWS, _ALL_SHUFFLED_ROWS = 600, 20_000
"""The predictions that measure one input's importance, and the most for all inputs together."""


@dataclass(frozen=True)
class Answer:
    question: Question
    rows: Array
    """Those that were held out, fold by fold."""
    predictions: dict[str, Predicted]
    """The model's, the linear baseline's and the constant one's."""
    predictors: list[Predictor]
    untried: Array
    """The rows of the folds that left too little to learn from."""

    @property
    def own(self) -> Any:
        return next(iter(self.predictions.values()))

    @property
    def units(self) -> Array:
        return self.question.units[self.rows]


class Importance(NamedTuple):
    """How far the error rises when an input is shuffled."""

    input: int
    rise: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.rise > 2 * self.error


@dataclass(frozen=True)
class Assessment:
    target: Field
    inputs: tuple[Field, ...]
    predictor: Predictor
    """That of all rows."""
    rows: Rows
    answers: list[Answer]
    """The first is for rows like the old ones."""
    importances: list[Importance]
    """From the most to the least."""
    wild_rows: Array
    """The file's numbers of those that the model left out."""
    warnings: list[str] = field(default_factory=list)

    @property
    def measure(self) -> str:
        """That of the importances. On the log scale, the largest rows would drown all others."""
        if self.target.kind == "category":
            return "log loss"
        return "RMSE of the log" if self.predictor.is_log else "RMSE"

    @property
    def model(self) -> str:
        return type(self.predictor.estimator).__name__


def answer(
    question: Question,
    estimator: Any,
    fields: tuple[Field, ...],
    rows: Rows,
    whole: Encoding,
    after_fit: Callable[[], Any],
) -> Answer | None:
    """Fit without each of the question's folds, and predict it. None if no fold can be."""
    predictors, by_fold, splits, untried = [], [], [], [np.empty(0, int)]
    for split in question.splits:
        y = rows.y[split[0]]
        # Only the harder question is ever passed over. The first is answered, or else refused.
        if question.suffix and (len(y) < _FEWEST_ROWS or len(set(y)) < 2):
            untried.append(split[1])
        else:
            splits.append(split)
    if not splits:
        return None
    for known, unseen in ((rows.where(a), rows.where(b)) for a, b in splits):
        predictors.append(predictor := Predictor.fit(estimator, fields, known, whole))
        encoding, X = Encoding.fit(fields, known.values, known.y, known.replicates(fields), whole)
        baselines = X, known.y, encoding.encode(unseen.values)
        if rows.y.dtype.kind == "f":
            by_fold.append(_numbers(predictor, unseen, *baselines))
        else:
            by_fold.append(_classes(predictor, unseen, np.unique(rows.y), *baselines))
        after_fit()
    predictions = {name: joined([fold[name] for fold in by_fold]) for name in by_fold[0]}
    held_out, asked = np.concatenate([b for _, b in splits]), question._replace(splits=splits)
    return Answer(asked, held_out, predictions, predictors, np.concatenate(untried))


def _numbers(predictor: Predictor, unseen: Rows, X: Array, y: Array, new: Array) -> dict[str, Any]:
    ridge = RidgeCV(alphas=np.logspace(-4, 4, 17))
    linear = make_pipeline(StandardScaler(), ridge).fit(X, y).predict(new)

    def around(mean: Any, deviation: float) -> Numbers:
        errors = Numbers.of(stats.t(len(y) - 1, 0, max(deviation, 1e-300)), 0 * unseen.y)
        return Numbers(unseen.y, mean + 0 * unseen.y, errors.quantiles + np.reshape(mean, (-1, 1)))

    return {
        type(predictor.estimator).__name__: Numbers.of(
            predictor.predict_distribution(unseen.values), unseen.y
        ),
        # Ridge's noise is its leave-one-out error on the training rows.
        "ridge regression": around(linear, np.sqrt(-ridge.best_score_)),
        "the mean": around(y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / len(y))),
    }


def _classes(
    predictor: Predictor, unseen: Rows, classes: Array, X: Array, y: Array, new: Array
) -> dict[str, Any]:
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    probabilities = {
        type(predictor.estimator).__name__: predictor.predict_proba(unseen.values),
        "logistic regression": linear.fit(X, y).predict_proba(new),
        "the classes' shares": DummyClassifier().fit(X, y).predict_proba(new),
    }
    to_all = np.unique(y)[:, None] == classes  # A fold may have taken a whole class away.
    return {
        name: Classes(np.searchsorted(classes, unseen.y), own @ to_all)
        for name, own in probabilities.items()
    }


def importances(
    answer: Answer, rows: Rows, is_log: bool, random: np.random.Generator
) -> list[Importance]:
    """By shuffling an input among the held-out rows, each predicted by the model that lacked it.

    scikit-learn's function would shuffle only within a fold, which in a small table has few rows.
    """
    values, inputs = rows.values[answer.rows], rows.values.shape[1]
    size = int(np.clip(_ALL_SHUFFLED_ROWS / inputs, 50, _SHUFFLED_ROWS))
    chosen = np.resize(random.permutation(len(values)), size)
    donors = random.integers(len(values), size=size)  # The same for each input, to compare fairly.
    sizes = [len(held_out) for _, held_out in answer.question.splits]
    owners, actual = np.repeat(range(len(sizes)), sizes)[chosen], answer.own.actual[chosen]
    has_numbers = isinstance(answer.own, Numbers)

    def losses(table: Array) -> Array:
        each = np.empty(size)
        for owner in np.unique(owners):
            own, predictor = owners == owner, answer.predictors[owner]
            if has_numbers:
                mean, y = (
                    predictor.typical(table[own]) if is_log else predictor.predict(table[own]),
                    actual[own],
                )
                each[own] = (np.log(np.maximum(mean / y, 1e-300)) if is_log else mean - y) ** 2
            else:
                each[own] = Classes(actual[own], predictor.predict_proba(table[own])).losses
        return each

    before, found = losses(values[chosen]), []
    for at in range(inputs):
        after = losses(np.where(np.arange(inputs) == at, values[donors], values[chosen]))
        # The difference of two RMSEs is that of their squares, over their sum.
        unit = (np.sqrt(before.mean()) + np.sqrt(after.mean()) or 1) if has_numbers else 1
        rises = (after - before) / unit
        found.append(Importance(at, rises.mean(), standard_error(rises, answer.units[chosen])))
    return sorted(found, key=lambda each: -each.rise)
