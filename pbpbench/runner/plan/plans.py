"""A protocol's share of a request, and the runs that it comes to on given data sets."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pbpbench import __version__
from pbpbench.data import Dataset
from pbpbench.data.info import DatasetInfo
from pbpbench.errors import UsageError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.prediction_files import OutsidePredictions
from pbpbench.evaluation.run import Run, Settings, repeat_seed
from pbpbench.evaluation.user_methods import make_method
from pbpbench.method_specs import Spec, parse_spec
from pbpbench.runner.code import digest, job_digest, todays_code
from pbpbench.runner.environment import cpu_model, library_version
from pbpbench.runner.plan.request import Request, check_names, made_up_sets, takes_method
from pbpbench.runner.protocol import Protocol
from pbpbench.runner.store.manifest import (
    DatasetEntry,
    Manifest,
    Series,
    read_manifest,
    read_sound_manifest,
)
from pbpbench.runner.store.reference import reference_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    protocol: Protocol
    request: Request
    sources: tuple[str, ...]
    """The names or paths of its data sets."""
    methods: Mapping[str, Method]
    settings: Settings
    overrides: Settings
    """Those of the settings that `--set` changed."""
    shared: bool
    """Other protocols got the same request, so a data set of another task is no mistake."""
    shipped: Manifest | None = None
    """The reference's, if its runs are to be shown and have these settings."""

    def manifest(self, datasets: Sequence[DatasetInfo], missing: Mapping[str, str]) -> Manifest:
        """What it comes to on these data sets, all by today's code."""
        series = {
            (dataset.name, name): self.series(dataset, name, repeats)
            for dataset in datasets
            for name, method in self.methods.items()
            if method.runs_on(dataset)
            and not self._is_shipped(dataset, method)
            and (repeats := self._count_repeats(dataset, method))
        }
        entries = {dataset.name: self._entry(dataset) for dataset in datasets}
        planned = {name: self.methods[name] for _, name in series}
        relabelled = {
            name: method.spec
            for name, method in self.methods.items()
            if any(self._is_shipped(dataset, method) for dataset in datasets)
        }
        for method in planned.values():
            require_library(method)
        return Manifest(
            protocol=self.protocol.name,
            seed=self.request.seed,
            quick=self.request.quick,
            overrides=_as_stored(self.overrides),
            datasets={name: entries[name] for name, _ in series},
            series=series,
            missing=missing,
            estimators={name: each.spec for name, each in planned.items() if each.spec}
            | relabelled,
            labels={name: label for label, name in relabelled.items()},
            reference=self.request.reference if self.protocol.takes_reference else None,
        )

    def check_files(self, infos: Sequence[DatasetInfo], datasets: Mapping[str, Dataset]) -> None:
        """Refuse a file of predictions that does not fit the splits, before anything runs."""
        for method in self.methods.values():
            if isinstance(outside := method.recall, OutsidePredictions):
                outside.check_datasets(list(datasets))
                for info in infos:
                    if repeats := self._count_repeats(info, method):
                        split = partial(self.protocol.split, datasets[info.name])
                        outside.file(info.name).check_rows(info.name, repeats, split)
                    else:
                        log.info(f"{method.name} has no predictions for {info.name}.")

    def method_of(self, run: Run) -> Method:
        """What to send to the run's worker: of a file, only its own predictions."""
        method = self.methods[run.method]
        if isinstance(outside := method.recall, OutsidePredictions):
            return Method(method.name, method.make, recall=outside.of_run(run), spec=method.spec)
        return method

    def repeats(
        self, dataset: DatasetInfo, method: str, repeats: Iterable[int], key: str = ""
    ) -> list[Run]:
        """Runs of the series `key`, which is today's unless it is given."""
        names = self.protocol.name, dataset.name, method
        settings, seed = self._settings(dataset, method), self.request.seed
        key = key or self._key(dataset, method, settings)
        return [Run(*names, n, repeat_seed(seed, n), settings, f"{key}-{n}") for n in repeats]

    def series(self, dataset: DatasetInfo, method: str, planned: int = 0) -> Series:
        """As today's code would make it."""
        settings = self._settings(dataset, method)
        source, libraries = settings["code"]
        key, job = self._key(dataset, method, settings), job_digest(settings)
        return Series(key, planned, source, libraries, __version__, job)

    def is_timed(self, method: str) -> bool:
        return self.protocol.timed and self.methods[method].timed

    def needs_short_runs(self, method: str) -> bool:
        """Whether its runs cannot be made again to confirm them."""
        return self.protocol.timed or not self.methods[method].repeatable

    def _entry(self, dataset: DatasetInfo) -> DatasetEntry:
        table = {"path": dataset.source, "options": vars(self.request.table_options)}
        table = _as_stored(table) if dataset.source else {}
        return DatasetEntry(dataset, self._data_digest(dataset), table)

    def _is_shipped(self, dataset: DatasetInfo, method: Method) -> bool:
        """Whether it is only another label for runs that the reference has, as `GP=gp` is."""
        if not (self.shipped and (dataset.name, method.spec) in self.shipped.series):
            return False
        return self.shipped.datasets[dataset.name].digest == self._data_digest(dataset)

    def _key(self, dataset: DatasetInfo, method: str, settings: Settings) -> str:
        """A hash of all that decides a series' results, which for times includes the processor."""
        processor = [cpu_model()] if self.is_timed(method) else []
        job = dataset.name, self._data_digest(dataset), method, settings, self.request.seed
        return digest(self.protocol.name, *job, *processor)

    def _data_digest(self, dataset: DatasetInfo) -> str:
        # Stored keys depend on these very terms, the None among them.
        splits = self.protocol.splits_depend_on(dataset)
        return digest(dataset.digest, dataset.donor_train_rows, None, *splits)

    def _count_repeats(self, dataset: DatasetInfo, method: Method) -> int:
        request = self.request
        repeats = self.protocol.count_repeats(dataset, request.repeats, quick=request.quick)
        if isinstance(outside := method.recall, OutsidePredictions):
            return min(repeats, outside.count_splits(dataset.name))
        return repeats

    def _settings(self, dataset: DatasetInfo, name: str) -> Settings:
        method = self.methods[name]
        settings = self.protocol.run_settings(dataset, method, self.settings)
        return _as_stored({**settings, "code": todays_code(self.protocol, method)})


def make_plans(
    request: Request, protocols: Sequence[Protocol], out: Path | None = None
) -> list[Plan]:
    """Give each protocol the data sets, methods and settings of the request that it knows.

    The folder `out` remembers whether the reference's runs are shown.
    """
    check_names(request, protocols)
    made_up = {name for each in protocols for name in made_up_sets(each)}
    plans = []
    for protocol in protocols:
        default = protocol.quick if request.quick else protocol.full
        sources = [
            name
            for name in request.datasets
            if name in made_up_sets(protocol) or (protocol.takes_datasets and name not in made_up)
        ]
        names = [name for name in request.methods if takes_method(protocol, name)]
        if (request.datasets and not sources) or (request.methods and not names):
            option = "--datasets" if request.datasets and not sources else "--methods"
            log.info(f"{protocol.name}: left out, since nothing in {option} applies to it.")
            continue
        if foreign := ", ".join(key for key in request.assignments if key not in default.settings):
            log.info(f"{protocol.name}: has no setting {foreign}, and runs without it.")
        overrides = request.overrides(default.settings)
        settings = {**default.settings, **overrides}
        try:
            protocol.check_settings(settings)
        except ValueError as error:
            raise UsageError(f"--set {error}") from None
        specs = map(parse_spec, names or default.methods)
        methods = [method for spec in specs for method in _methods_of(spec, protocol)]
        _check_labels(methods, protocol)
        shipped = None if request.quick or overrides else _shipped(request, protocol, out)
        for method in methods:
            if not (shipped and method.spec in protocol.methods):  # That may not need to run.
                require_library(method)
                _check_parameters(method)
        plans.append(
            Plan(
                protocol,
                request,
                sources=tuple(dict.fromkeys(sources)) or default.datasets,
                methods={method.name: method for method in methods},
                settings=settings,
                overrides=overrides,
                shared=len(protocols) > 1,
                shipped=shipped,
            )
        )
    if not plans:
        raise UsageError("No protocol takes both these data sets and these methods.")
    return plans


def _methods_of(spec: Spec, protocol: Protocol) -> list[Method]:
    method = make_method(spec, protocol.methods)
    if spec.is_plain:
        return [method]
    labels = protocol.labels(method.name, spec.name if spec.name in protocol.methods else "")
    return [replace(method, name=label) for label in labels]


def _shipped(request: Request, protocol: Protocol, out: Path | None) -> Manifest | None:
    is_wanted = request.reference
    if is_wanted is None and out and (earlier := read_sound_manifest(out / protocol.name)):
        is_wanted = earlier.reference
    is_wanted = is_wanted and protocol.takes_reference
    return read_manifest(reference_folder() / protocol.name) if is_wanted else None


def _check_labels(methods: Sequence[Method], protocol: Protocol) -> None:
    names = [*protocol.methods, *(method.name for method in methods if method.spec)]
    if taken := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"The label {taken[0]!r} names another method already.")


def _check_parameters(method: Method) -> None:
    """Catch a mistyped parameter of one of our methods before it fails every run."""
    if method.spec and not (method.code or method.recall):
        given = parse_spec(method.spec).parameters
        try:
            method.make(given, np.eye(2), np.arange(2.0))
        except TypeError as error:
            raise UsageError(f"{method.spec}: {error}.") from None


def require_library(method: Method) -> None:
    if not all(map(library_version, method.libraries)):
        raise UsageError(
            f"The method {method.name} needs the extra `{method.extra}`: run pip install "
            f"'.[{method.extra}]' in pbpbench's folder, or pip install {method.libraries[0]}."
        )


def _as_stored(value: Any) -> Any:
    """`value` as it will be read back from the store, so that both give the same run."""
    return json.loads(json.dumps(value))
