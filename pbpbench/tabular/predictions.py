"""What `pbpbench predict` writes, a chunk of rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pbpbench.atomic import atomic_file
from pbpbench.data.tables.cells import name_key
from pbpbench.data.tables.schema.applying import NewRows, OutputColumn
from pbpbench.data.tables.table import Column
from pbpbench.data.wording import shown
from pbpbench.errors import PbpbenchError
from pbpbench.models import Array
from pbpbench.tabular.model import TableModel
from pbpbench.tabular.sheets import Batches, read_header, write_sheet

_BATCH_ROWS = 5_000
"""A mixture's distribution holds many numbers for each row, so a chunk is predicted in parts."""
_PARTS = ("mean", "std", "lower", "upper")


def write_predictions(
    model: TableModel, chunks: Iterable[NewRows], level: float, path: Path, messages: list[str]
) -> tuple[int, int]:
    """Replace `path` once every row has its answer. Returns the rows, and those with a note."""
    n_rows = n_noted = 0

    def batches(bar: Any) -> Batches:
        nonlocal n_rows, n_noted
        for chunk in chunks:
            answers, remarks = list(_answers(model, chunk.X, level)), model._remarks(chunk)
            answers.append(_output("note", np.array(remarks, object)))
            own = chunk.own_columns if n_rows else _renamed(chunk.own_columns, answers, messages)
            yield [*own, *answers]
            n_rows, n_noted = n_rows + len(chunk.X), n_noted + sum(map(bool, remarks))
            bar.update(len(chunk.X))

    with atomic_file(path) as file, tqdm(unit=" rows", disable=None, leave=False, delay=1) as bar:
        write_sheet(file, batches(bar), path)
    return n_rows, n_noted


def holds_predictions(path: Path) -> bool:
    """Whether the file's header ends as `write_predictions` ends it, with nothing added."""
    *names, last = read_header(path) or [""]
    if last != "note" or not names:
        return False
    if "_probability_" in names[-1] and any(name.endswith("_predicted") for name in names):
        return True
    return all(f"{names[-1].rpartition('_')[0]}_{part}" in names for part in _PARTS)


def _output(name: str, values: Array) -> OutputColumn:
    return OutputColumn(Column(name, 0, values), values if values.dtype == float else None)


def _answers(model: TableModel, X: Array, level: float) -> Iterator[OutputColumn]:
    batches = np.split(X, range(_BATCH_ROWS, len(X), _BATCH_ROWS))
    for field, estimator in zip(model.schema.targets, model.estimators, strict=True):
        try:
            if field.kind == "category":
                classes = estimator.classes_
                columns = np.vstack([estimator.predict_proba(batch) for batch in batches]).T
                yield _output(f"{field.name}_predicted", classes[columns.argmax(axis=0)])
                names = [f"{field.name}_probability_{label}" for label in classes]
            else:
                columns = np.hstack([_summarise(estimator, batch, level) for batch in batches])
                names = [f"{field.name}_{part}" for part in _PARTS]
        except ValueError as error:
            raise PbpbenchError(f"{shown(field.name)} cannot be predicted: {error}") from error
        yield from map(_output, names, columns.astype(float))


def _summarise(estimator: Any, X: Array, level: float) -> Array:
    distribution = estimator.predict_distribution(X)
    return np.stack([distribution.mean(), distribution.std(), *distribution.interval(level)])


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
