"""Gathering the data sets of an order, each under a name of its own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pbpbench.data import Dataset, load_dataset
from pbpbench.data.commands import catalogue_names
from pbpbench.errors import DataError, UsageError
from pbpbench.runner.request import Order


def gather_datasets(order: Order) -> tuple[list[Dataset], dict[str, DataError]]:
    """The data sets that can be had, and the error of each that cannot."""
    experiment, request = order.experiment, order.request
    if not experiment.takes_datasets:
        return [experiment.make_dataset(name) for name in order.scope.datasets], {}
    found, errors = {}, {}
    for source in _distinct(order.scope.datasets):
        try:
            if source in catalogue_names():
                dataset = load_dataset(source, offline=request.offline)
            else:
                dataset = load_dataset(
                    source, target=request.target, task=experiment.task, offline=request.offline
                )
        except DataError as error:
            errors[source] = error
            continue
        if dataset.task == experiment.task:
            found[source] = dataset
        elif not order.shared:
            raise UsageError(
                f"{source} is a {dataset.task} set, and {experiment.name} needs {experiment.task}."
            )
    return _tell_apart(found), errors


def _distinct(sources: tuple[str, ...]) -> list[str]:
    """Drop second spellings of a file."""
    spellings: dict[str | Path, str] = {}
    for source in sources:
        place = source if source in catalogue_names() else Path(source).resolve()
        spellings.setdefault(place, source)
    return list(spellings.values())


def _tell_apart(found: Mapping[str, Dataset]) -> list[Dataset]:
    """Name a table that clashes with the catalogue or another table by more of its path."""
    reserved = set(catalogue_names())
    names = {source: dataset.name for source, dataset in found.items()}
    paths = {s: Path(s).resolve().parts[1:] for s in found if not found[s].in_catalogue}
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        uses = Counter(names.values())
        for source, parts in paths.items():
            if names[source] in reserved or uses[names[source]] > 1:
                names[source] = "/".join(parts[-depth:])
    return [
        dataset if dataset.name == names[source] else replace(dataset, name=names[source])
        for source, dataset in found.items()
    ]
