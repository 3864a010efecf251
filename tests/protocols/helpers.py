"""Made-up data and results, for the tests of protocols."""

import json
from functools import cache

import numpy as np
import pandas as pd

from pbpbench.data import Dataset
from pbpbench.data.info import DatasetInfo, describe_dataset
from pbpbench.evaluation.run import Run
from pbpbench.protocols import PRESENTATIONS, PROTOCOLS
from pbpbench.runner.code import todays_code
from pbpbench.runner.store.manifest import DatasetEntry, Manifest, Series
from pbpbench.runner.store.results import make_results

PLACE = {
    "cpu": "Test",
    "cores": 2,
    "platform": "Any",
    "python": "3",
    "libraries": {"pbpbench": "3.0.0"},
}
SMALL = {"epochs": 3, "max_epochs": 12, "units": 6, "lm_units": 2, "lm_cycles": 5}


def made_up(name="table", *, task="regression", rows=120, **fields):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    y = X @ [1.0, -2.0, 0.5] + 0.3 * random.normal(size=rows)
    if task == "classification":
        y = np.where(y > 0, "yes", "no")
    return Dataset(name, X, y, task, ("a", "b", "c"), "y", **fields)


def _method(name, method):
    """`method` is a name of the protocol's, or a Method."""
    return PROTOCOLS[name].methods[method] if isinstance(method, str) else method


def plan(name, dataset, method, repeat=0, **changes):
    """A small run, with its settings as they come back from the store."""
    protocol = PROTOCOLS[name]
    method = _method(name, method)
    chosen = {**protocol.full.settings, **SMALL, **changes}
    settings = json.loads(
        json.dumps(protocol.run_settings(describe_dataset(dataset), method, chosen))
    )
    return Run(name, dataset.name, method.name, repeat, 7 + repeat, settings)


def execute(name, dataset, method, repeat=0, **changes):
    protocol, run = PROTOCOLS[name], plan(name, dataset, method, repeat, **changes)
    return protocol.execute(run, _method(name, method), dataset)


@cache
def _code(name, method):
    known = PROTOCOLS[name].methods.get(method)
    return todays_code(PROTOCOLS[name], known) if known else ()


def results_of(
    name, rows, *, in_catalogue=True, planned=None, extras=None, target_values=(), **options
):
    """Results with these rows in runs.csv. `options` are the manifest's."""
    options = {"seed": 0, "quick": False, "overrides": {}} | options
    runs = pd.DataFrame(rows).assign(seed=0, quick=options["quick"])
    protocol, datasets, series = PROTOCOLS[name], {}, {}
    for dataset, own in runs.groupby("dataset", sort=False):
        info = DatasetInfo(
            name=dataset,
            rows=120,
            inputs=3,
            target="y",
            classes=2,
            target_values=dict(target_values).get(dataset),
            unit="$/m_2",
            in_catalogue=in_catalogue,
        )
        counts = own.groupby("method", sort=False).size()
        series |= {
            (dataset, method): Series(
                "0", planned or count, *_code(name, method), environments=(PLACE,)
            )
            for method, count in counts.items()
        }
        datasets[dataset] = DatasetEntry(info, "0")
    manifest = Manifest(
        protocol=name,
        datasets=datasets,
        series=series,
        **options,
    )
    return make_results(protocol, manifest, runs, extras or {})


def invented(name, scores, *, datasets=None, methods=None, repeats=None, **fields):
    """Results in which `scores(dataset, method, repeat)` gives each run's."""
    full = PROTOCOLS[name].full
    rows = [
        {"dataset": dataset, "method": method, "repeat": repeat, **scores(dataset, method, repeat)}
        for dataset in datasets or full.datasets
        for method in methods or full.methods
        if getattr(PROTOCOLS[name].methods.get(method), "only_on", "") in ("", dataset)
        for repeat in range(repeats or full.repeats)
    ]
    return results_of(name, rows, **fields)


def shown(results):
    return PRESENTATIONS[results.protocol.name]


def finding(results, *words):
    """The finding for the one claim whose statement holds all the words."""
    claims = shown(results).claims
    (claim,) = [claim for claim in claims if all(word in claim.statement for word in words)]
    return claim.assess(results)


def table(results, name):
    (found,) = [each for each in shown(results).tables(results) if each.name == name]
    return found
