"""Gathering the data sets of a plan, each under a name of its own."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pbpbench.data import Dataset, load_dataset
from pbpbench.data.catalogue.cache import arrays_path
from pbpbench.data.catalogue.entries import find_entry
from pbpbench.data.info import DatasetInfo, describe_dataset, describe_entry
from pbpbench.data.loading import load_entry
from pbpbench.data.wording import listed, shareable_path, shown
from pbpbench.errors import DataError, UsageError
from pbpbench.runner.plan.plans import Plan
from pbpbench.runner.plan.request import is_catalogued
from pbpbench.runner.store.manifest import read_sound_manifest

log = logging.getLogger(__name__)


class Gathered(NamedTuple):
    infos: list[DatasetInfo]
    datasets: dict[str, Dataset]
    """By name. A dry run has only those that it had to read."""
    missing: list[str]
    """The names or paths of those that cannot be had."""


def gather_datasets(plan: Plan, folder: Path, *, dry: bool = False) -> Gathered:
    protocol = plan.protocol
    if not protocol.takes_datasets:
        made = {name: protocol.make_dataset(name) for name in plan.sources}
        return Gathered(list(map(describe_dataset, made.values())), made, [])
    infos, loaded, missing = {}, {}, []
    for source in _distinct(plan.sources):
        try:
            if not (dry and (info := _describe_unread(source))):
                loaded[source] = _load(source, plan)
                info = describe_dataset(loaded[source])
        except DataError as error:
            log.info(f"{protocol.name}: leaving out {source}.\n{error}")
            missing.append(source)
            continue
        if info.task == protocol.task:
            infos[source] = info
            continue
        mismatch = f"{source} is for {info.task}, and {protocol.name} needs {protocol.task}"
        if not plan.shared:
            raise UsageError(f"{mismatch}.")
        log.info(f"{mismatch}: left out.")
    for source, name in _names_of_tables(infos).items():
        name = _apart_by_target(name, infos[source].target, folder)
        path = source if _is_openml(source) else shareable_path(source)
        infos[source] = replace(infos[source], name=name, source=path)
        loaded[source] = replace(loaded[source], name=name)
    datasets = {infos[source].name: each for source, each in loaded.items() if source in infos}
    return Gathered(list(infos.values()), datasets, missing)


def _load(source: str, plan: Plan) -> Dataset:
    request = plan.request
    if is_catalogued(source):
        return load_dataset(source, offline=request.offline)
    dataset = load_dataset(
        source,
        target=request.target,
        task=plan.protocol.task,
        offline=request.offline,
        **vars(request.table_options),
    )
    summary, *others = dataset.notes
    inputs = f"The inputs are {listed(map(shown, dataset.feature_names), most=40)}."
    for note in summary, inputs, *others:
        log.info(f"{dataset.name}: {note}")
    return dataset


def _describe_unread(source: str) -> DatasetInfo | None:
    """A dry run takes the catalogue's word for a set, so nothing is fetched."""
    if _is_openml(source):
        raise DataError("A dry run does not ask OpenML.")
    if not is_catalogued(source):
        return None
    entry = find_entry(source)
    # Where the catalogue records no digest, no stored run can match unless the set is at hand.
    if not entry.digest and (entry.scikit_learn or arrays_path(entry).is_file()):
        return describe_dataset(load_entry(entry, offline=True))
    return describe_entry(entry)


def _is_openml(source: str) -> bool:
    return source.lower().startswith("openml:")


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


def _names_of_tables(infos: Mapping[str, DatasetInfo]) -> dict[str, str]:
    """One that clashes with the catalogue or another table is named by more of its path."""
    names = {source: info.name for source, info in infos.items() if not info.in_catalogue}
    paths = {source: _real_path(source).parts[1:] for source in names}
    for depth in range(1, max(map(len, paths.values()), default=0) + 1):
        uses = Counter(names.values())
        for source, parts in paths.items():
            if is_catalogued(names[source]) or uses[names[source]] > 1:
                names[source] = "/".join(parts[-depth:])
    return names


def _apart_by_target(name: str, target: str, folder: Path) -> str:
    """A table's name, with its target if `folder` has results for another of its columns."""
    stored = manifest.datasets if (manifest := read_sound_manifest(folder)) else {}
    longer = f"{name} ({target})"
    if longer not in stored and (name not in stored or stored[name].info.target == target):
        return name
    log.info(f"{name}: the results for {shown(target)} are kept apart, as {shown(longer)}.")
    return longer
