"""Choosing an estimator for each target, assessing it on held-out rows, and fitting it to all."""

import ast
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from pbpbench.data.tables.cells import name_key
from pbpbench.data.tables.schema.fields import Field, Schema, typed_classes
from pbpbench.data.tables.schema.fitting import TrainingTable
from pbpbench.data.wording import shown
from pbpbench.errors import DataError, PbpbenchError, UsageError
from pbpbench.models import Array
from pbpbench.models.base import WildRowsWarning
from pbpbench.models.committee.estimator import CommitteeRegressor
from pbpbench.models.lm.estimator import BayesianLMRegressor
from pbpbench.models.pbp.classifier import PBPClassifier
from pbpbench.models.pbp.regressor import PBPRegressor
from pbpbench.models.safeguard.groups import Groups
from pbpbench.tabular.assessment import Assessment, assess, choose_folds
from pbpbench.tabular.model import TableModel

_REGRESSORS = {"committee": CommitteeRegressor, "lm": BayesianLMRegressor, "pbp": PBPRegressor}
_CONSTANTS = {"true": True, "false": False, "none": None}
_LARGEST = 1e150
_MANY_ROWS = 5_000
"""Above this, a fit is long enough for a progress bar of its own."""


def make_estimators(
    table: TrainingTable, model: str, settings: Mapping[str, str], seed: int
) -> list[Any]:
    """An unfitted estimator for each target. A setting goes to each that has such a parameter."""
    schema = table.schema
    _check_schema(schema)
    estimators = [
        PBPClassifier() if field.kind == "category" else _REGRESSORS[model]()
        for field in schema.targets
    ]
    known = {key for estimator in estimators for key in estimator.get_params()} - {"random_state"}
    if unknown := sorted(set(settings) - known):
        names = " or ".join(dict.fromkeys(type(estimator).__name__ for estimator in estimators))
        raise UsageError(
            f"--set {unknown[0]} is no setting of {names}. Give one of {', '.join(sorted(known))}."
        )
    verbose = sys.stderr.isatty() and len(table.inputs) > _MANY_ROWS
    chosen = {"random_state": seed, "n_jobs": -1, "verbose": verbose}
    chosen |= {key: _parse_setting(text) for key, text in settings.items()}
    return [
        estimator.set_params(**{k: v for k, v in chosen.items() if k in estimator.get_params()})
        for estimator in estimators
    ]


def train(
    table: TrainingTable, estimators: list[Any], seed: int
) -> tuple[TableModel, list[Assessment]]:
    """The model of all rows, and how models like it did on rows that they had not seen."""
    schema, random = table.schema, np.random.default_rng(seed)
    # Each target learns from the rows that have it, whatever the other targets lack.
    rows = [~np.isnan(values) for values in table.targets.T]
    outcomes = [
        _outcomes(field, values[has])
        for field, values, has in zip(schema.targets, table.targets.T, rows, strict=True)
    ]
    fitted, assessments = [], []
    with tqdm(desc="Training", unit=" fits", disable=None, leave=False) as bar:
        for field, estimator, has, y in zip(
            schema.targets, estimators, rows, outcomes, strict=True
        ):
            inputs = table.inputs[has]
            X = schema.fill(schema.encode(inputs))
            try:
                with warnings.catch_warnings(record=True, action="always") as caught:
                    warnings.simplefilter("ignore", WildRowsWarning)  # They get the file's numbers.
                    fitted.append(model := clone(estimator).fit(X, y))
                bar.update()
                X, inputs, y = (
                    np.delete(each, model.wild_rows_, axis=0) for each in (X, inputs, y)
                )
                folds = choose_folds(y, Groups.find(X), random)
                with warnings.catch_warnings(action="ignore"):  # The first fit speaks for all.
                    assessment = assess(
                        estimator, schema, field, inputs, y, folds, random, bar.update
                    )
            except (ValueError, TypeError, MemoryError) as error:
                raise PbpbenchError(f"{shown(field.name)} cannot be learnt: {error}") from error
            assessment.warnings.extend(_wild_rows(table.row_numbers[has][model.wild_rows_]))
            assessment.warnings.extend(dict.fromkeys(str(warning.message) for warning in caught))
            assessment.notes.extend(_findings(model))
            assessments.append(assessment)
    return TableModel(schema, fitted), assessments


def _wild_rows(numbers: Array) -> Iterator[str]:
    for number in numbers:
        yield (
            f"Row {number} has a value that lies wildly far from all others, so the model and "
            "these scores leave it out. Look for a mistake there."
        )


def _findings(model: Any) -> Iterator[str]:
    """What the model has settled about a target of numbers."""
    if getattr(model, "target_scale_", "") == "log":
        yield "The target is learnt on the log scale."
    elif getattr(model, "bounds", None) == "auto" and model.bounds_[0] == 0:
        yield "The target presses against 0, so no prediction is negative."


def _outcomes(field: Field, values: Array) -> Array:
    """A target's numbers, or its classes."""
    if field.kind != "category":
        return values
    if 2 * len(field.categories) > len(values):
        raise DataError(
            f"The target {shown(field.name)} has {len(field.categories)} classes in {len(values)} "
            "rows, so too few recur to be learnt. Name another with --target."
        )
    return typed_classes(field.categories)[values.astype(int)]


def _check_schema(schema: Schema) -> None:
    fields = (*schema.inputs, *schema.targets)
    for field in fields:
        size = max(abs(field.low), abs(field.high))
        if size and not 1 / _LARGEST < size < _LARGEST:
            raise DataError(
                f"The values of {shown(field.name)}, {field.extent}, are too extreme to be "
                "squared. Write them in another unit, or mark a code for a gap with --na."
            )
    counts = Counter(field.name for field in fields)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise DataError(
            f"Several columns are named {shown(repeated[0])}, so new rows could not be matched to "
            "them. Rename them, or give --drop the numbers of all but one."
        )


def _parse_setting(text: str) -> Any:
    """A number, a list such as 50,50, true, false or none; anything else stays text."""
    if name_key(text) in _CONSTANTS:
        return _CONSTANTS[name_key(text)]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
