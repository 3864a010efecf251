"""Gathering the data sets of an order, each under a name of its own."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pbpbench.data import Dataset, load_dataset
from pbpbench.errors import DataError, UsageError
from pbpbench.runner import Say
from pbpbench.runner.request import Order, is_catalogued


def load_source(source: str, order: Order) -> Dataset:
    request = order.request
    if is_catalogued(source):
        return load_dataset(source, offline=request.offline)
    task = order.experiment.task
    return load_dataset(source, target=request.target, task=task, offline=request.offline)


def gather_datasets(
    order: Order, say: Say, load: Callable[[str, Order], Dataset] = load_source
) -> tuple[list[Dataset], list[str]]:
    """The data sets that can be had, and the names or paths of those that cannot."""
    experiment = order.experiment
    if not experiment.takes_datasets:
        return [experiment.make_dataset(name) for name in order.scope.datasets], []
    found, missing = {}, []
    for source in _distinct(order.scope.datasets):
        try:
            dataset = load(source, order)
        except DataError as error:
            say(f"{experiment.name}: leaving out {source}.\n{error}")
            missing.append(source)
            continue
        if dataset.task == experiment.task:
            found[source] = dataset
            continue
        mismatch = f"{source} is for {dataset.task}, and {experiment.name} needs {experiment.task}"
        if not order.shared:
            raise UsageError(f"{mismatch}.")
        say(f"{mismatch}: left out.")
    datasets = _tell_apart(found)
    for dataset in datasets:
        for note in dataset.notes:
            say(f"{dataset.name}: {note}")
    return datasets, missing


def _real_path(source: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(source)))  # noqa: PTH111 (pathlib's can raise)


def _distinct(sources: tuple[str, ...]) -> list[str]:
    """Drop second spellings of a name or a file."""
    spellings: dict[str | Path, str] = {}
    for source in sources:
        if is_catalogued(source):
            spellings[source.lower()] = source.lower()
        else:
            spellings.setdefault(_real_path(source), source)
    return list(spellings.values())


def _tell_apart(found: Mapping[str, Dataset]) -> list[Dataset]:
    """Name a table that clashes with the catalogue or another table by more of its path."""
    names = {source: dataset.name for source, dataset in found.items()}
    paths = {s: _real_path(s).parts[1:] for s in found if not found[s].in_catalogue}
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        uses = Counter(names.values())
        for source, parts in paths.items():
            if is_catalogued(names[source]) or uses[names[source]] > 1:
                names[source] = "/".join(parts[-depth:])
    return [
        dataset if dataset.name == names[source] else replace(dataset, name=names[source])
        for source, dataset in found.items()
    ]
