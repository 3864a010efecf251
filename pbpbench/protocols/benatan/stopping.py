"""Three stopping rules against a fixed 40 epochs: Table 1 and Figure 1 of the PBP paper.

Each other reading of those rules is replayed on one record of a fit that never stops.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pbpbench.data import Dataset, Split, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import PBP_SETTINGS, Method, by_name, our_method, pbp_parameters
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.models import Array
from pbpbench.models.pbp.stopping import RULES, StoppingRule
from pbpbench.protocols.benatan.common import (
    GL_SETTINGS,
    PBPProtocol,
    score_pbp,
    stopping_parameters,
)
from pbpbench.runner.protocol import Scope

DATASETS = ("boston", "energy", "concrete", "wine", "yacht")
SETTINGS = PBP_SETTINGS | GL_SETTINGS | {"pq_threshold": 0.01}
LIKELIHOODS = ("per-row", "joint", "arithmetic")
"""Of several rows: the geometric mean of theirs, the product, or the arithmetic mean."""
TESTED = ("from the tenth", "always", "every tenth")
"""In which epochs GL and PQ are tested. PQ always needs its ten first."""
KEPT = ("best", "last")
TEST_SCORES = ("rmse", "log_likelihood")


class Reading(NamedTuple):
    likelihood: str
    tested: str
    kept: str

    def __str__(self) -> str:
        return ", ".join(self)

    def column(self, rule: str, score: str) -> str:
        """Where runs.csv has a rule's `epochs` or test score. Patience has one way to stop."""
        words = [rule] if rule == "patience" else [rule, self.likelihood, self.tested]
        words += [score] if score == "epochs" else [self.kept, score]
        return "_".join(words).replace(" ", "-")


READINGS = [Reading(*each) for each in product(LIKELIHOODS, TESTED, KEPT)]
OURS = READINGS[0]
"""That of the estimators' defaults, and of Table 1."""


def replay(record: Mapping[str, Array], settings: Settings) -> dict[str, float]:
    """Each rule's epochs and test scores under each reading. No rule sees the test scores."""
    scores: dict[str, float] = {}
    for reading, rule in product(READINGS, RULES):
        last, best = _stop(record, rule, reading, settings)
        scores[reading.column(rule, "epochs")] = last
        for name in TEST_SCORES:
            kept = best if reading.kept == "best" else last
            scores[reading.column(rule, name)] = record[f"test_{name}"][kept - 1]
    return scores


def _stop(
    record: Mapping[str, Array], name: str, reading: Reading, settings: Settings
) -> tuple[int, int]:
    """The epoch in which the rule stops, and the best until then by its own measure."""
    likelihood, tested, _ = OURS if name == "patience" else reading
    mean = "arithmetic" if likelihood == "arithmetic" else "geometric"
    validation, training = (
        record[f"{rows}_{mean}"].tolist() for rows in ("validation", "training")
    )
    window = settings["window"]
    rule = StoppingRule(
        name,
        settings.get(f"{name}_threshold"),
        1 if (name, tested) == ("gl", "always") else window,  # For GL it is only the floor.
        "joint" if likelihood == "joint" else "per-row",
    )
    step = window if tested == "every tenth" else 1
    firing = (
        epoch
        for epoch in range(step, len(validation) + 1, step)
        if rule.fires(validation[:epoch], training[:epoch], *record["rows"].tolist())
    )
    last = next(firing, len(validation))
    return last, int(np.argmax(validation[:last])) + 1


def _under(rule: str, reading: str, dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
    return pbp_parameters(dataset, settings, **stopping_parameters(rule, reading, settings))


def _recorder(parameters: dict[str, Any], X: Array, y: Array) -> Any:
    from pbpbench.protocols.benatan.recorder import Recorder

    return Recorder(**parameters, safeguard=False)


class EarlyStopping(PBPProtocol):
    name = "early-stopping"
    title = "Early stopping"
    description = "PBP under the GL, PQ and patience rules, against a fixed number of epochs"
    methods = by_name(
        our_method("baseline", "PBPRegressor", pbp_parameters),
        *(our_method(rule, "PBPRegressor", partial(_under, rule, "per-row")) for rule in RULES),
        our_method("gl-joint", "PBPRegressor", partial(_under, "gl", "joint")),
        our_method("pq-joint", "PBPRegressor", partial(_under, "pq", "joint")),
    )
    full = Scope(DATASETS, ("baseline", *RULES), 20, SETTINGS)
    quick = Scope(("boston", "yacht"), full.methods, 2, SETTINGS | {"max_epochs": 60})

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        return evaluate(method, run, standard_split(dataset, run.repeat), score_pbp)[1]


class Readings(PBPProtocol):
    name = "readings"
    title = "Readings of the stopping rules"
    description = "Table 1 and the claims on stopping, under all 18 ways to read the paper's rules"
    methods = by_name(
        EarlyStopping.methods["baseline"],
        # Any rule would do: it only makes the fit hold rows out.
        Method(
            "record", _recorder, partial(_under, "patience", "per-row"), warm_up={"max_epochs": 1}
        ),
    )
    full = replace(EarlyStopping.full, methods=tuple(methods))
    quick = replace(EarlyStopping.quick, methods=tuple(methods))

    def run_settings(self, dataset: DatasetInfo, method: Method, settings: Settings) -> Settings:
        rules = ("window", "gl_threshold", "pq_threshold") if method.name == "record" else ()
        return method.settings(dataset, settings) | {key: settings[key] for key in rules}

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = standard_split(dataset, run.repeat)
        if method.name == "baseline":
            return evaluate(method, run, split, score_pbp)[1]

        def make(parameters: dict[str, Any], X: Array, y: Array) -> Any:
            recorder = method.make(parameters, X, y)
            recorder.test_rows = split.X_test, split.y_test
            return recorder

        def score(recorder: Any, split: Split) -> Outcome:
            return Outcome(replay(recorder.record_, run.settings), recorder.record_)

        return evaluate(replace(method, make=make), run, split, score)[1]
