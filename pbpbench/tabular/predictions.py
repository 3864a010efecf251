"""The files of predictions: that of `predict`, a chunk at a time, and that of `fit --held-out`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pbpbench.data.tables.cells import name_key
from pbpbench.data.tables.new_rows import NewRows, OutputColumn
from pbpbench.data.tables.schema import Field
from pbpbench.data.tables.table import RawColumn
from pbpbench.data.wording import shown
from pbpbench.errors import PbpbenchError
from pbpbench.models import Array
from pbpbench.tabular.assessment import Assessment
from pbpbench.tabular.model import TableModel
from pbpbench.tabular.predictor import Predictor
from pbpbench.tabular.ranges import Range, probability_within
from pbpbench.tabular.scoring import Classes, Numbers, Predicted
from pbpbench.tabular.sheets import Batches, is_replaceable, write_sheet
from pbpbench.tabular.threads import in_threads

_BATCH_ROWS = 5_000
"""A mixture's distribution holds many numbers for each row, so a chunk is predicted in parts."""
_PARTS = ("mean", "std", "lower", "upper", "median", "in_spec")


@dataclass
class Written:
    rows: int = 0
    noted: int = 0
    scored: dict[Field, list[Predicted]] = field(default_factory=lambda: defaultdict(list))
    """For each target, the rows of each chunk that have a value of it."""


def write_predictions(
    model: TableModel,
    chunks: Iterable[NewRows],
    level: float,
    specs: Mapping[str, Range],
    path: Path,
    messages: list[str],
    joins_specs: bool = False,
) -> Written:
    """Replace `path` once every row has its answer. `joins_specs` adds the chance of them all."""
    written = Written()

    def batches(bar: Any) -> Batches:
        for chunk in chunks:
            bar.set_description("Predicting")
            answers, in_spec = [], np.ones(len(chunk.values))
            for predictor, target in zip(model.predictors, model.schema.targets, strict=True):
                try:
                    parts = _answers(predictor, target, chunk.values, level, specs.get(target.name))
                except ValueError as error:
                    raise PbpbenchError(
                        f"{shown(target.name)} cannot be predicted: {error}"
                    ) from error
                answers += [_column(f"{target.name}_{part}", own) for part, own in parts.items()]
                in_spec *= parts.get("in_spec", 1)
                if target.name in chunk.targets:
                    written.scored[target].append(_scored(parts, chunk.targets[target.name]))
            if joins_specs and specs:
                answers.append(_column("in_spec", in_spec))
            remarks = model._remarks(chunk)
            answers.append(_column("note", np.array(remarks, object)))
            own = chunk.own_columns
            yield [*(own if written.rows else _renamed(own, answers, messages)), *answers]
            written.rows += len(remarks)
            written.noted += sum(map(bool, remarks))
            bar.update(len(remarks))

    with tqdm(desc="Reading", unit=" rows", disable=None, leave=False) as bar:
        write_sheet(batches(bar), path)
    return written


def write_held_out(assessments: Sequence[Assessment], path: Path) -> None:
    """Each row's predictions by the models that lacked it."""
    numbers = np.unique(np.concatenate([each.rows.numbers for each in assessments]))
    columns = [_column("row", numbers.astype(float))]

    def add(name: str, own: Array, values: Array) -> None:
        is_number = values.dtype.kind == "f"
        whole = np.full(len(numbers), np.nan) if is_number else np.full(len(numbers), "", object)
        whole[np.searchsorted(numbers, own)] = values if is_number else values.astype(str)
        columns.append(_column(name, whole))

    for each in assessments:
        add(f"{each.target.name}_actual", each.rows.numbers, each.rows.y)
        for result in each.results:
            if isinstance(own := result.own, Classes):
                parts = {
                    "predicted": np.unique(each.rows.y)[own.predicted],
                    "probability": own.confidence,
                }
            else:
                parts = {"mean": own.mean, "lower": own.lower, "upper": own.upper}
            for part, values in parts.items():
                name = f"{each.target.name}_{part}{result.scheme.suffix}"
                add(name, each.rows.numbers[result.rows], values)
    write_sheet([columns], path)


def holds_predictions(path: Path, other_columns: Callable[[], Iterable[str]]) -> bool:
    """Whether the file is an earlier output, and has nothing that a new one would lack."""

    def loses_nothing(header: list[str]) -> bool:
        ends = "_lower", "_predicted"
        targets = "|".join(re.escape(n.rpartition("_")[0]) for n in header if n.endswith(ends))
        parts = "|".join([*_PARTS, "actual", "predicted", "probability(?:_.*)?"])
        is_answer = re.compile(rf"(?:{targets})_(?:{parts})(?:_later|_new_\w+)?").fullmatch
        names = header[:-1] if header[-1] == "note" else header
        others = {name_key(name.removesuffix("_original")) for name in names if not is_answer(name)}
        return bool(targets) and others <= set(map(name_key, other_columns()))

    return is_replaceable(path, loses_nothing=loses_nothing)


def _column(name: str, values: Array) -> OutputColumn:
    return OutputColumn(RawColumn(name, 0, values), values if values.dtype == float else None)


def _answers(
    predictor: Predictor, target: Field, values: Array, level: float, spec: Range | None
) -> dict[str, Array]:
    """One target's columns, by the ends of their names."""
    batches = np.split(values, range(_BATCH_ROWS, len(values), _BATCH_ROWS))
    if target.kind == "category":
        classes = predictor.estimator.classes_
        probabilities = np.vstack(list(map(predictor.predict_proba, batches)))
        by_class = zip((f"probability_{label}" for label in classes), probabilities.T, strict=True)
        return {"predicted": classes[probabilities.argmax(axis=1)], **dict(by_class)}

    def of_batch(batch: Array) -> list[Array]:
        distribution = predictor.predict_distribution(batch)
        quantiles = distribution.ppf([[(1 - level) / 2], [(1 + level) / 2], [0.5]])
        within = [probability_within(distribution, spec, target.is_whole)] if spec else []
        return [distribution.mean(), distribution.std(), *quantiles, *within]

    parts = in_threads(of_batch, batches)
    return dict(zip(_PARTS, np.hstack(parts).astype(float), strict=False))


def _scored(answers: dict[str, Array], actual: Array) -> Predicted:
    known = ~np.isnan(actual)
    if "predicted" in answers:
        return Classes.of(
            np.column_stack(list(answers.values())[1:])[known], actual[known].astype(int)
        )
    mean, lower, upper = (answers[part][known] for part in ("mean", "lower", "upper"))
    return Numbers(actual[known], mean, lower, upper, least_level=np.empty(0))


def _renamed(
    own: list[OutputColumn], answers: list[OutputColumn], messages: list[str]
) -> Iterator[OutputColumn]:
    """The table's own columns, with a new name where a column of answers has the same one."""
    reserved = {name_key(each.column.name) for each in answers}
    taken = reserved | {name_key(each.column.name) for each in own}
    for each in own:
        name = new = each.column.name
        if name_key(name) in reserved:
            while name_key(new) in taken:
                new += "_original"
            taken.add(name_key(new))
            messages.append(f"The table's own column {shown(name)} is written as {shown(new)}.")
        yield each._replace(column=replace(each.column, name=new))
