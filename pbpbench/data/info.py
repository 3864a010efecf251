"""A data set's description: all that is needed to plan its runs and to label its results."""

from dataclasses import dataclass

import numpy as np

from pbpbench.data.catalogue.entries import Entry
from pbpbench.data.dataset import Dataset, Task


@dataclass(frozen=True, kw_only=True)
class DatasetInfo:
    name: str
    rows: int
    inputs: int
    target: str
    unit: str = ""
    in_catalogue: bool = False
    classes: int | None = None
    """How many there are, where the target is a class and the data have been read."""
    target_values: int | None = None
    """How many distinct values a target of numbers has, if the data have been read."""
    indicators: int = 0
    """How many of the inputs stand for categories."""
    task: Task = "regression"
    donor_train_rows: int | None = None
    digest: str = ""
    """The first 16 digits of `Dataset.digest`, which is as much as the catalogue records."""
    source: str = ""
    """Where a table of the user's can be found again."""


def describe_dataset(dataset: Dataset) -> DatasetInfo:
    rows, inputs = dataset.X.shape
    values = len(np.unique(dataset.y))
    return DatasetInfo(
        name=dataset.name,
        rows=rows,
        inputs=inputs,
        target=dataset.target_name,
        unit=dataset.unit,
        in_catalogue=dataset.in_catalogue,
        classes=values if dataset.task == "classification" else None,
        target_values=values if dataset.task == "regression" else None,
        indicators=len(dataset.indicators),
        task=dataset.task,
        donor_train_rows=dataset.donor_train_rows,
        digest=dataset.digest[:16],
    )


def describe_entry(entry: Entry) -> DatasetInfo:
    """What the catalogue says of a set, without fetching it."""
    return DatasetInfo(
        name=entry.name,
        rows=entry.rows,
        inputs=entry.inputs,
        target=entry.target_name or entry.target,
        unit=entry.unit,
        in_catalogue=True,
        task=entry.task,
        donor_train_rows=entry.donor_train_rows,
        digest=entry.digest[:16],
    )
