"""PBP as a classifier, beside an MLP and a forest: Table 2 and Figure 4 of the PBP paper."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pbpbench.data import Dataset, Split, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.data.splits import take_split
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import Method, by_name, our_method, pbp_parameters
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.evaluation.scores import classification_scores
from pbpbench.models import Array
from pbpbench.protocols.benatan.common import PBPProtocol
from pbpbench.runner.protocol import Scope

DATASETS = ("digits", "breast-cancer", "tictactoe", "phishing")
MLP_BATCHES = {"mlp-200": 200, "mlp-32": 32}
VARIANTS = {"tictactoe": "pbp-recoded", "digits": "pbp-last-rows"}
"""PBP under another reading of what the paper leaves unsaid about one data set."""
HEADS = {"pbp": "paper", "pbp-moderated": "moderated"}
SETTINGS = {"units": 20, "epochs": 40, "dtype": "float64", "trees": 10, "tree_depth": 10}


def _mlp_parameters(batch_size: int, dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": [settings["units"]],
        "solver": "adam",
        "batch_size": batch_size,
        "max_iter": settings["epochs"],
        "n_iter_no_change": settings["epochs"],  # Or it would stop sooner than PBP.
    }


def _make_mlp(parameters: dict[str, Any], X: Array, y: Array) -> Any:
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    batch_size = min(parameters.get("batch_size", len(y)), len(y))
    return make_pipeline(StandardScaler(), MLPClassifier(**parameters | {"batch_size": batch_size}))


def _forest_parameters(dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
    return {"n_estimators": settings["trees"], "max_depth": settings["tree_depth"]}


def _make_forest(parameters: dict[str, Any], X: Array, y: Array) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(**parameters)


METHODS = by_name(
    *(
        our_method(name, "PBPClassifier", partial(pbp_parameters, head=head))
        for name, head in HEADS.items()
    ),
    *(
        Method(name, _make_mlp, partial(_mlp_parameters, size), may_not_converge=True)
        for name, size in MLP_BATCHES.items()
    ),
    Method("forest", _make_forest, _forest_parameters),
    *(
        our_method(name, "PBPClassifier", partial(pbp_parameters, head="paper"), only_on=dataset)
        for dataset, name in VARIANTS.items()
    ),
)


def _score(classes: Array, model: Any, split: Split) -> Outcome:
    """The split's targets are positions in `classes`."""
    if not hasattr(model, "predict_proba"):
        raise PbpbenchError(f"A {type(model).__name__} has no predict_proba(), so no log loss.")
    # A rare class may have no training row, and so no column of the model's.
    seen = np.asarray(getattr(model, "classes_", np.unique(split.y_train)), dtype=int)
    answer = np.asarray(model.predict_proba(split.X_test.copy()), dtype=float)
    if answer.shape != (shape := (len(split.y_test), len(seen))):
        raise PbpbenchError(f"predict_proba gave the shape {answer.shape}; it must be {shape}.")
    if not ((answer >= 0).all() and np.allclose(answer.sum(axis=1), 1, atol=1e-4)):
        raise PbpbenchError("Each row of predict_proba must be probabilities that add up to 1.")
    probabilities = np.zeros((len(split.y_test), len(classes)))
    probabilities[:, seen] = answer
    return Outcome(
        classification_scores(split.y_test, probabilities),
        {"y": split.y_test, "probabilities": probabilities, "classes": classes.astype(str)},
    )


class Classification(PBPProtocol):
    name = "classification"
    title = "Classification"
    description = "PBP's two classification heads, against an MLP, a random forest and your own"
    task = "classification"
    takes_user_methods = True
    methods = METHODS
    full = Scope(DATASETS, tuple(METHODS), 20, SETTINGS)
    quick = Scope(("digits", "breast-cancer"), tuple(METHODS), 2, SETTINGS | {"epochs": 5})

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        classes, positions = np.unique(dataset.y, return_inverse=True)
        dataset = replace(dataset, y=positions)
        if method.only_on == "tictactoe":
            dataset = replace(dataset, X=np.select([dataset.X > 0, dataset.X < 0], [2.0, 1.0]))
        split = standard_split(dataset, run.repeat)
        if method.only_on == "digits":  # The repeats then differ in their seeds alone.
            split = take_split(dataset, *np.split(np.arange(len(positions)), [len(split.y_train)]))
        return evaluate(method, run, split, partial(_score, classes))[1]
