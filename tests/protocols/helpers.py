"""Made-up data and results, for the tests of protocols and of the report."""

import json

import numpy as np
import pandas as pd

from pbpbench.data import Dataset
from pbpbench.protocols import PROTOCOLS
from pbpbench.runner.experiment import Run
from pbpbench.runner.results import DatasetInfo, Results

PLACE = {"cpu": "Test", "cores": 2, "platform": "Any", "python": "3", "libraries": {"numpy": "2"}}
SMALL = {"epochs": 3, "max_epochs": 12, "units": 6, "lm_units": 2, "lm_cycles": 5}


def made_up(name="table", *, task="regression", rows=120, **fields):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    y = X @ [1.0, -2.0, 0.5] + 0.3 * random.normal(size=rows)
    if task == "classification":
        y = np.where(y > 0, "yes", "no")
    return Dataset(name, X, y, task, ("a", "b", "c"), "y", **fields)


def plan(name, dataset, method, repeat=0, **changes):
    """A small run, with its settings as they come back from the store."""
    protocol = PROTOCOLS[name]
    settings = protocol.run_settings(
        dataset, method, {**protocol.full.settings, **SMALL, **changes}
    )
    return Run(name, dataset.name, method, repeat, 7 + repeat, json.loads(json.dumps(settings)))


def execute(name, dataset, method, repeat=0, **changes):
    return PROTOCOLS[name].execute(plan(name, dataset, method, repeat, **changes), dataset)


def results_of(name, rows, *, in_catalogue=True, planned=None, **fields):
    runs = pd.DataFrame(rows).assign(quick=fields.get("quick", False))
    scores = runs.drop(columns="repeat").select_dtypes(["number", "bool"]).drop(columns="quick")
    groups = scores.astype(float).groupby([runs["dataset"], runs["method"]], sort=False)
    summary = groups.mean().join(groups.sem().add_suffix("_se"))
    summary = summary.assign(runs=groups.size(), planned=planned or groups.size(), quick=False)
    info = DatasetInfo(120, 3, "y", "$/m_2", in_catalogue)
    defaults = {"extras": {}, "missing": {}, "seed": 0, "quick": False, "overrides": {}}
    return Results(
        protocol=name,
        runs=runs,
        summary=summary.reset_index(),
        datasets=dict.fromkeys(runs["dataset"], info),
        environments=(PLACE,),
        **defaults | fields,
    )


def invented(name, scores, *, datasets=None, methods=None, repeats=None, **fields):
    """Results in which `scores(dataset, method, repeat)` gives each run's."""
    full = PROTOCOLS[name].full
    rows = [
        {"dataset": dataset, "method": method, "repeat": repeat, **scores(dataset, method, repeat)}
        for dataset in datasets or full.datasets
        for method in methods or full.methods
        for repeat in range(repeats or full.repeats)
    ]
    return results_of(name, rows, **fields)


def finding(results, words):
    """The finding for the one claim whose statement holds `words`."""
    protocol = PROTOCOLS[results.protocol]
    (claim,) = [claim for claim in protocol.claims() if words in claim.statement]
    return protocol.assess(claim, results)


def table(results, name):
    (found,) = [each for each in PROTOCOLS[results.protocol].tables(results) if each.name == name]
    return found
