"""PBP as a classifier, beside an MLP and a forest: Table 2 and Figure 4 of the PBP paper."""

import warnings
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from pbpbench.data import Dataset, standard_split
from pbpbench.protocols.base import Protocol
from pbpbench.protocols.cells import PaperTable
from pbpbench.protocols.claims import Claim, Finding, Verdict, overall
from pbpbench.protocols.fitting import model_parameters, seconds_to_fit, warm_up
from pbpbench.protocols.pbp_runs import PAPER, check_pbp_settings, pbp_settings
from pbpbench.protocols.scores import classification_scores
from pbpbench.protocols.settings import require_counts
from pbpbench.protocols.statistics import STANDARD_OVERLAP, PairedTest, compare, show_p
from pbpbench.protocols.table import DATASET, METHOD, RUNS, Column, Table, summary_rows
from pbpbench.runner.experiment import Outcome, Run, Scope, Settings
from pbpbench.runner.results import Results

DATASETS = ("digits", "breast-cancer", "tictactoe", "phishing")
HEADS = {"pbp": "paper", "pbp-moderated": "moderated"}
MLP_BATCHES = {"mlp-200": 200, "mlp-32": 32}
RIVALS = (*MLP_BATCHES, "forest")
METHODS = (*HEADS, *RIVALS)
SETTINGS = {"units": 20, "epochs": 40, "dtype": "float64", "trees": 10, "tree_depth": 10}

ACCURACY = Column("accuracy", "Accuracy", 3)
F_SCORE = Column("f_score", "F-score", 3)
TABLE_2 = PaperTable(
    "Table 2",
    (ACCURACY, Column("precision", "Precision", 3), Column("recall", "Recall", 3), F_SCORE),
    {
        ("digits", "pbp"): (0.921, 0.921, 0.916, 0.915),
        ("breast-cancer", "pbp"): (0.977, 0.974, 0.978, 0.975),
        ("tictactoe", "pbp"): (0.879, 0.833, 0.910, 0.853),
        ("phishing", "pbp"): (0.951, 0.950, 0.952, 0.951),
    },
    decimals=3,
)
UNCERTAINTY = (
    Column("log_loss", "Log loss", 3),
    Column("brier", "Brier score", 3),
    Column("calibration_error", "Calibration error", 3),
)


class Classification(Protocol):
    name = "classification"
    title = "Classification"
    description = "PBP's two classification heads, against an MLP and a random forest"
    paper = PAPER
    task = "classification"
    full = Scope(DATASETS, METHODS, 20, SETTINGS)
    quick = Scope(("digits", "breast-cancer"), METHODS, 2, SETTINGS | {"epochs": 5})

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        require_counts(settings, "trees", "tree_depth")

    def run_settings(self, dataset: Dataset, method: str, settings: Settings) -> Settings:
        if method in HEADS:
            return pbp_settings(dataset, settings, head=HEADS[method])
        model = {"n_estimators": settings["trees"], "max_depth": settings["tree_depth"]}
        if method in MLP_BATCHES:
            model = {
                "hidden_layer_sizes": [settings["units"]],
                "solver": "adam",
                "batch_size": MLP_BATCHES[method],
                "max_iter": settings["epochs"],
                "n_iter_no_change": settings["epochs"],  # Or it would stop sooner than PBP.
            }
        return {"model": model, "version": version("scikit-learn")}

    def execute(self, run: Run, dataset: Dataset) -> Outcome:
        from sklearn.exceptions import ConvergenceWarning

        split, classes = standard_split(dataset, run.repeat), np.unique(dataset.y)
        y_train, y_test = (np.searchsorted(classes, y) for y in (split.y_train, split.y_test))
        model = _make_model(run, len(y_train))
        if run.method in HEADS:
            warm_up(model, split.X_train, y_train)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The epochs are fixed on purpose.
            seconds = seconds_to_fit(model, split.X_train, y_train)
        # A rare class may have no training row, and so no column of the model's.
        probabilities = np.zeros((len(y_test), len(classes)))
        probabilities[:, model.classes_] = model.predict_proba(split.X_test)
        return Outcome(
            classification_scores(y_test, probabilities) | {"train_seconds": seconds},
            {"y": y_test, "probabilities": probabilities, "classes": classes.astype(str)},
        )

    def tables(self, results: Results) -> list[Table]:
        beside = TABLE_2.beside(self, results)
        shown = (ACCURACY, F_SCORE, *UNCERTAINTY, Column("train_seconds", "CPU seconds"))
        return [
            Table(
                "table2",
                "Table 2: classification",
                "Test scores as mean ± standard error over the standard splits. Precision, recall "
                "and F-score are macro averages. The paper's head is the method pbp.",
                beside,
                [DATASET, METHOD, RUNS, *TABLE_2.columns(verdicts=False)],
            ),
            Table(
                "classification",
                "Classification: the quality of the probabilities",
                "Mean ± standard error. Log loss, Brier score (summed over the classes) and "
                "calibration error (the gap between confidence and accuracy, in ten bins) are not "
                "in the paper; lower is better. Log loss counts a probability of 0, which the "
                "forest can give, as 2e-16. pbp-moderated lets the outputs' variances into the "
                "probabilities; the number after mlp is its batch size.",
                summary_rows(results.summary, *(column.key for column in shown)),
                [DATASET, METHOD, RUNS, *shown],
            ),
        ]

    def claims(self) -> list[Claim]:
        def against(rival: str, statement: str, *, level: bool) -> Claim:
            return Claim(
                statement, DATASETS, ("pbp", rival), partial(_judge_accuracy, rival, level)
            )

        return [
            *TABLE_2.claims(self),
            *(
                against(mlp, f"PBP is more accurate than the MLP (batches of {size})", level=False)
                for mlp, size in MLP_BATCHES.items()
            ),
            against("forest", "PBP is level with the random forest", level=True),
            Claim(
                "PBP's uncertainty is of high quality", DATASETS, ("pbp", *RIVALS), _judge_log_loss
            ),
        ]


def _make_model(run: Run, rows: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from pbpbench import PBPClassifier

    parameters = model_parameters(run)
    if run.method in HEADS:
        return PBPClassifier(**parameters)
    if run.method in MLP_BATCHES:
        parameters["batch_size"] = min(parameters["batch_size"], rows)
        return make_pipeline(StandardScaler(), MLPClassifier(**parameters))
    return RandomForestClassifier(**parameters)


def _test(results: Results, dataset: str, score: str, rival: str) -> PairedTest:
    return compare(results.runs, dataset, score, "pbp", rival, overlap=STANDARD_OVERLAP)


def _judge_accuracy(rival: str, level: bool, results: Results) -> Finding:
    """The paper says that PBP is `level` with the rival, or else that it is ahead."""
    ahead, tied = (
        (Verdict.BETTER, Verdict.REPRODUCED) if level else (Verdict.REPRODUCED, Verdict.DIFFERS)
    )
    tests = {dataset: _test(results, dataset, "accuracy", rival) for dataset in results.datasets}
    verdicts = [
        tied if not test.significant else ahead if test.difference > 0 else Verdict.WORSE
        for test in tests.values()
    ]
    each = ", ".join(f"{s} {t.difference:+z.3f} ({show_p(t.p_value)})" for s, t in tests.items())
    return Finding(
        overall(verdicts),
        f"Significantly ahead on {verdicts.count(ahead)} of {len(tests)} sets, and behind on "
        f"{verdicts.count(Verdict.WORSE)}. Difference in accuracy: {each}.",
    )


def _judge_log_loss(results: Results) -> Finding:
    losses, parts = 0, []
    for dataset, rows in results.summary.groupby("dataset", sort=False):
        rival = rows.set_index("method")["log_loss"].drop("pbp").idxmin()
        test = _test(results, dataset, "log_loss", rival)
        losses += test.significant and test.difference > 0
        parts.append(f"{dataset} {test.difference:+z.3f} ({rival}, {show_p(test.p_value)})")
    return Finding(
        Verdict.WORSE if losses else Verdict.REPRODUCED,
        "The paper gives no measure; ours is a log loss not significantly above that of the best "
        f"MLP or forest. It is above on {losses} of {len(parts)} sets: {'; '.join(parts)}.",
    )
