"""From an order and its data sets to the runs, each with its seed and key."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbpbench.data import Dataset
from pbpbench.runner.environment import cpu_model
from pbpbench.runner.experiment import Run
from pbpbench.runner.job import Job
from pbpbench.runner.manifest import DatasetInfo, Entry, Manifest, Series
from pbpbench.runner.request import Order


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    """Of these jobs alone."""
    jobs: Sequence[Job]
    """By data set and then by repeat, so that methods are interleaved."""
    datasets: Mapping[str, Dataset]


def repeat_seed(seed: int, repeat: int) -> int:
    """A seed of 31 bits, which every library accepts."""
    return int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0] >> 1)


def make_plan(order: Order, datasets: Sequence[Dataset], missing: Mapping[str, str]) -> Plan:
    entries, jobs = {}, []
    for dataset in datasets:
        entry, own_jobs = _plan_dataset(order, dataset)
        if own_jobs:
            entries[dataset.name] = entry
            jobs += sorted(own_jobs, key=lambda job: job.run.repeat)
    manifest = Manifest(
        protocol=order.experiment.name,
        seed=order.request.seed,
        quick=order.request.quick,
        overrides=_plain(order.overrides),
        datasets=entries,
        missing=missing,
        code={method: code.digest for method, code in order.user_code.items()},
    )
    return Plan(manifest, jobs, {dataset.name: dataset for dataset in datasets})


def _plan_dataset(order: Order, dataset: Dataset) -> tuple[Entry, list[Job]]:
    experiment, request, scope = order.experiment, order.request, order.scope
    cpu = cpu_model() if experiment.timed else None
    # The catalogue records this much of a digest, so a dry run finds the keys without the data.
    digest = _hash(dataset.digest[:16], dataset.donor_train_rows, cpu)
    methods, jobs = {}, []
    for method in scope.methods:
        planned = experiment.count_repeats(dataset, method, scope.repeats, request.repeats)
        if not planned:
            continue
        settings = _plain(dict(experiment.run_settings(dataset, method, scope.settings)))
        if code := order.user_code.get(method):
            settings["code"] = code.digest
        key = _hash(experiment.name, dataset.name, digest, method, settings, request.seed)
        methods[method] = series = Series(key, planned)
        for repeat, run_key in enumerate(series.run_keys()):
            seed = repeat_seed(request.seed, repeat)
            run = Run(experiment.name, dataset.name, method, repeat, seed, settings)
            jobs.append(Job(run_key, run, experiment, code))
    rows, inputs = dataset.X.shape
    info = DatasetInfo(rows, inputs, dataset.target_name, dataset.unit, dataset.in_catalogue)
    return Entry(info, digest, methods), jobs


def _plain(value: Any) -> Any:
    """`value` as it will be read back from the store, so that both give the same run."""
    return json.loads(json.dumps(value))


def _hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
