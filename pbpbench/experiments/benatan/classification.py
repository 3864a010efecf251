"""PBP as a classifier, beside an MLP and a forest: Table 2 and Figure 4 of the PBP paper."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.data import Dataset, Split, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.data.splits import take_split
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import Method, by_name, our_method
from pbpbench.evaluation.pbp import check_pbp_settings, pbp_parameters
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.evaluation.scores import classification_scores
from pbpbench.experiments.benatan.common import PAPER, over_the_splits
from pbpbench.models import Array
from pbpbench.models.checks import check_counts
from pbpbench.report.claims import HOLDING, Claim, Finding, Gist, Verdict, across_readings, overall
from pbpbench.report.comparisons import Comparison, tests_table
from pbpbench.report.figures import Plot
from pbpbench.report.paper_table import PaperTable, beside_the_paper, count_cells
from pbpbench.report.table import DATASET, METHOD, RUNS, Column, Table, summary_rows
from pbpbench.runner.experiment import Experiment, Scope
from pbpbench.runner.store.results import Results

DATASETS = ("digits", "breast-cancer", "tictactoe", "phishing")
HEADS = {"pbp": "paper", "pbp-moderated": "moderated"}
MLP_BATCHES = {"mlp-200": 200, "mlp-32": 32}
RIVALS = (*MLP_BATCHES, "forest")
SETTINGS = {"units": 20, "epochs": 40, "dtype": "float64", "trees": 10, "tree_depth": 10}

VARIANTS = {"tictactoe": "pbp-recoded", "digits": "pbp-last-rows"}
"""PBP under another reading of what the paper leaves unsaid about one data set."""
TOPIC = "Classification (Table 2, Figure 4)"

ACCURACY = Column("accuracy", "Accuracy", 3)
F_SCORE = Column("f_score", "F-score", 3)
TABLE_2 = PaperTable(
    title="Table 2",
    topic=TOPIC,
    table="table2",
    scores=(ACCURACY, Column("precision", "Precision", 3), Column("recall", "Recall", 3), F_SCORE),
    values={
        ("digits", "pbp"): (0.921, 0.921, 0.916, 0.915),
        ("breast-cancer", "pbp"): (0.977, 0.974, 0.978, 0.975),
        ("tictactoe", "pbp"): (0.879, 0.833, 0.910, 0.853),
        ("phishing", "pbp"): (0.951, 0.950, 0.952, 0.951),
    },
    decimals=3,
    repeats=1,
    notes={
        "digits": "Our splits are random; the other reading tests on the last tenth of the rows.",
        "tictactoe": "We code x, o and blank as 1, −1 and 0; the other reading as 2, 1 and 0.",
    },
    reasons=dict.fromkeys(
        VARIANTS,
        "The paper omits how it split digits, encoded tictactoe and set up the other models.",
    ),
)
UNCERTAINTY = (
    Column("log_loss", "Log loss", 3),
    Column("brier", "Brier score", 3),
    Column("calibration_error", "Calibration error", 3),
)
ACCURACY_TESTS = {
    rival: Comparison(f"Accuracy against {rival}", DATASETS, (("pbp", rival),), (ACCURACY,))
    for rival in RIVALS
}
LOG_LOSS_TESTS = Comparison(
    "Uncertainty", DATASETS, tuple(("pbp", rival) for rival in RIVALS), UNCERTAINTY[:1]
)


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


class Classification(Experiment):
    name = "classification"
    title = "Classification"
    description = "PBP's two classification heads, against an MLP, a random forest and your own"
    paper = PAPER
    task = "classification"
    takes_user_methods = True
    methods = METHODS
    full = Scope(DATASETS, tuple(METHODS), 20, SETTINGS)
    quick = Scope(("digits", "breast-cancer"), tuple(METHODS), 2, SETTINGS | {"epochs": 5})

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        check_counts(settings, "trees", "tree_depth")

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        classes, positions = np.unique(dataset.y, return_inverse=True)
        dataset = replace(dataset, y=positions)
        if method.only_on == "tictactoe":
            dataset = replace(dataset, X=np.select([dataset.X > 0, dataset.X < 0], [2.0, 1.0]))
        split = standard_split(dataset, run.repeat)
        if method.only_on == "digits":  # The repeats then differ in their seeds alone.
            split = take_split(dataset, *np.split(np.arange(len(positions)), [len(split.y_train)]))
        _, outcome = evaluate(method, run, split, partial(_score, classes))
        return outcome

    def tables(self, results: Results) -> list[Table]:
        shown = (ACCURACY, F_SCORE, *UNCERTAINTY, Column("train_seconds", "CPU seconds"))
        comparisons = [*ACCURACY_TESTS.values(), LOG_LOSS_TESTS]
        for own in filter(results.manifest.estimators.__contains__, results.methods):
            pairs = tuple((own, other) for other in results.methods if other != own)
            comparisons.append(Comparison(own, DATASETS, pairs, (ACCURACY, UNCERTAINTY[0])))
        return [
            _table_2(results),
            Table(
                "classification",
                "Classification: all methods, and the quality of their probabilities",
                "Mean ± standard error. Log loss, Brier score (summed over the classes) and "
                "calibration error (the gap between confidence and accuracy, in ten bins) are not "
                "in the paper; lower is better. Log loss counts a probability of 0, which the "
                "forest can give, as 2e-16. pbp-moderated lets the outputs' variances into the "
                "probabilities; the number after mlp is its batch size. Table 2 explains the other "
                "variants of pbp.",
                summary_rows(results.summary, *(column.key for column in shown)),
                [DATASET, METHOD, RUNS, *shown],
            ),
            tests_table(
                "classification-tests", "Classification: paired tests", results, comparisons
            ),
        ]

    def claims(self) -> list[Claim]:
        def against(statement: str, words: str, judge: Any, *rivals: str) -> Claim:
            gist = Gist(TOPIC, words, TABLE_2.reasons["digits"])
            return Claim(statement, DATASETS, ("pbp", *rivals), judge, "classification-tests", gist)

        return [
            *map(_under_both_readings, TABLE_2.claims()),
            against(
                "PBP significantly outperforms the MLP",
                "PBP beats a plain network",
                _judge_against_mlp,
                *MLP_BATCHES,
            ),
            against(
                "PBP performs similarly to the random forest",
                "PBP ties with a random forest",
                partial(_judge_accuracy, "forest"),
                "forest",
            ),
            Claim(
                "PBP's uncertainty is of high quality",
                DATASETS,
                LOG_LOSS_TESTS.methods,
                _describe_log_loss,
                "classification-tests",
            ),
        ]

    def paper_tables(self) -> list[PaperTable]:
        return [TABLE_2]

    def figures(self) -> Sequence[Plot]:
        from pbpbench.experiments.benatan.figures.classification import FIGURES

        return FIGURES


_BOTH_READINGS = replace(
    TABLE_2,
    values={
        **TABLE_2.values,
        **{pair: TABLE_2.values[pair[0], "pbp"] for pair in VARIANTS.items()},
    },
)


def _under_both_readings(claim: Claim) -> Claim:
    (dataset,) = claim.datasets
    if not (variant := VARIANTS.get(dataset)):
        return claim

    def judge(results: Results) -> Finding:
        ours = claim.judge(results.only([dataset], ["pbp"]))
        cells = _BOTH_READINGS.verdicts(results.only([dataset], [variant]))
        ours = replace(ours, note=f"{ours.note} That gives {count_cells(cells)}.")
        return across_readings(
            ours, [ours.verdict in HOLDING, overall(cells.elements()) in HOLDING]
        )

    return replace(claim, methods=("pbp", variant), judge=judge)


def _table_2(results: Results) -> Table:
    """As in the paper, it shows PBP alone; the CSV file has every method."""
    data = _BOTH_READINGS.beside(results)
    rows = []
    for name, info in results.datasets.items():
        own = data[data["dataset"] == name]
        ours = (own[own["method"] == "pbp"] if "pbp" in set(own["method"]) else own).iloc[0]
        shape = {"size": info.rows, "classes": info.classes, "d": info.inputs}
        rows.append({**ours, **shape, "source": ours["method"]})
        for variant in own[own["method"].isin(VARIANTS.values())].to_dict("records"):
            if variant["method"] != ours["method"]:
                rows.append(variant | {"dataset": None, "source": variant["method"]})
        printed = {score.key: ours[f"paper_{score.key}"] for score in TABLE_2.scores}
        if pd.notna(printed["accuracy"]):
            rows.append({"source": "paper", **printed})
    table = Table(
        "table2",
        "Classification (the paper's Table 2)",
        f"Test scores as mean ± standard error {over_the_splits(results)}; d counts the inputs. "
        "Precision, recall and F-score are macro averages. pbp-last-rows tests on the last tenth "
        "of digits' rows, and pbp-recoded codes x, o and blank as 2, 1 and 0, not as 1, −1 and 0.",
        data,
        [
            DATASET,
            Column("size", "Size", 0),
            Column("classes", "Classes", 0),
            Column("d", "d", 0),
            Column("source", "Source"),
            *TABLE_2.scores,
        ],
        view=pd.DataFrame(rows),
    )
    return beside_the_paper(table)


def _leads(comparison: Comparison, results: Results) -> tuple[int, int]:
    """In how many of the tests PBP's score is significantly higher, and in how many lower."""
    intervals = [test.interval for test in comparison.tests(results).values()]
    return sum(low > 0 for low, _ in intervals), sum(high < 0 for _, high in intervals)


def _judge_accuracy(rival: str, results: Results) -> Finding:
    """The paper says that PBP is ahead of the MLP, and level with the forest."""
    tests = ACCURACY_TESTS[rival].tests(results).values()
    ahead, behind = _leads(ACCURACY_TESTS[rival], results)
    level = len(tests) - ahead - behind
    evidence = (
        f"It is significantly more accurate on {ahead} of {len(tests)} sets, and less on {behind}"
    )
    if level:
        widest = max(max(map(abs, test.interval)) for test in tests if not test.significant)
        evidence += f"; elsewhere the gap is within ±{widest:.3f}"
    if rival in MLP_BATCHES:
        verdicts = [Verdict.REPRODUCED] * ahead + [Verdict.DIFFERS] * level
    else:
        verdicts = [Verdict.BETTER] * ahead + [Verdict.REPRODUCED] * level
    return Finding(overall(verdicts + [Verdict.WORSE] * behind), f"{evidence}.")


def _judge_against_mlp(results: Results) -> Finding:
    """The paper does not give the MLP's batch size. The first is scikit-learn's default."""
    first, second = (_judge_accuracy(mlp, results) for mlp in MLP_BATCHES)
    sizes = list(MLP_BATCHES.values())
    note = f"That is with batches of {sizes[0]}. With {sizes[1]}: {second.evidence}"
    holds = [each.verdict in HOLDING for each in (first, second)]
    return across_readings(replace(first, note=note), holds)


def _describe_log_loss(results: Results) -> Finding:
    higher, lower = _leads(LOG_LOSS_TESTS, results)
    return Finding(
        Verdict.NOT_TESTABLE,
        "The paper gives no number for it.",
        f"By a measure of ours, log loss, PBP is significantly better than an MLP or the forest in "
        f"{lower} of {len(LOG_LOSS_TESTS.tests(results))} comparisons, and worse in {higher}.",
    )
