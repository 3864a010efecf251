"""Table 2 of the PBP paper, and its claims on classification."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from pbpbench.protocols.benatan.classification import DATASETS, MLP_BATCHES, VARIANTS
from pbpbench.protocols.benatan.table1 import over_the_splits
from pbpbench.report.claims import (
    HOLDING,
    Claim,
    Finding,
    Subject,
    Verdict,
    across_readings,
    overall,
)
from pbpbench.report.comparisons import Comparison, tests_table
from pbpbench.report.paper_table import PaperTable, beside_the_paper, count_cells
from pbpbench.report.table import DATASET, METHOD, RUNS, Column, Table, summary_rows
from pbpbench.runner.store.results import Results

RIVALS = (*MLP_BATCHES, "forest")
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
    reasons={
        "digits": "How digits was split is not given.",
        "tictactoe": "The coding of tictactoe is not given.",
    },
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
_AGAINST = Subject(TOPIC, "classification-tests", DATASETS)


def classification_tables(results: Results) -> list[Table]:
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
        tests_table("classification-tests", "Classification: paired tests", results, comparisons),
    ]


_OTHER_READINGS = {"tictactoe": "the coding 2, 1, 0", "digits": "a test on the last rows"}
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
        other = overall(cells.elements())
        holds = {"ours": ours.verdict in HOLDING, _OTHER_READINGS[dataset]: other in HOLDING}
        return across_readings(ours, dataset, holds)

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


def _describe_leads(rival: str, results: Results) -> str:
    ahead, behind = _leads(ACCURACY_TESTS[rival], results)
    sets = len(results.datasets)
    return f"PBP is significantly more accurate on {ahead} of {sets} sets, and less on {behind}"


def _judge_lead(mlp: str, results: Results) -> Finding:
    tests = ACCURACY_TESTS[mlp].tests(results).values()
    ahead, behind = _leads(ACCURACY_TESTS[mlp], results)
    evidence = _describe_leads(mlp, results)
    if level := [max(map(abs, test.interval)) for test in tests if not test.significant]:
        evidence += f"; elsewhere the gap is within ±{max(level):.3f}"
    counts = {Verdict.REPRODUCED: ahead, Verdict.DIFFERS: len(level), Verdict.WORSE: behind}
    return Finding(overall(Counter(counts).elements()), f"{evidence}.")


@_AGAINST.claim(
    "PBP significantly outperforms the MLP",
    "PBP beats a plain network",
    methods=("pbp", *MLP_BATCHES),
    reason="The network's units, optimiser and epochs are given, but not its batch size, "
    "learning rate, activation, weight decay or scaling of inputs.",
)
def _against_mlp(results: Results) -> Finding:
    """The paper does not give the MLP's batch size. The first is scikit-learn's default."""
    found = {mlp: _judge_lead(mlp, results) for mlp in MLP_BATCHES}
    (first, second), sizes = found.values(), list(MLP_BATCHES.values())
    note = f"That is with batches of {sizes[0]}. With {sizes[1]}, {second.evidence}"
    holds = {mlp: each.verdict in HOLDING for mlp, each in found.items()}
    return across_readings(replace(first, note=note), "the MLP's batch size", holds)


@_AGAINST.claim(
    "PBP performs similarly to the random forest",
    "PBP ties with a random forest",
    methods=("pbp", "forest"),
    reason="The forest's trees and depth are given, but not the inputs tried at a split.",
)
def _against_forest(results: Results) -> Finding:
    found = ACCURACY_TESTS["forest"].judge_similar(results)
    evidence = f"{found.evidence} {_describe_leads('forest', results)}."
    return replace(found, evidence=evidence)


@_AGAINST.claim(
    "PBP's uncertainty is of high quality",
    "its uncertainty is good",
    methods=LOG_LOSS_TESTS.methods,
)
def _uncertainty(results: Results) -> Finding:
    higher, lower = _leads(LOG_LOSS_TESTS, results)
    return Finding(
        Verdict.NOT_TESTABLE,
        "The paper gives no number for it.",
        f"By a measure of ours, log loss, PBP is significantly better than an MLP or the forest in "
        f"{lower} of {len(LOG_LOSS_TESTS.tests(results))} comparisons, and worse in {higher}.",
    )


CLAIMS = *map(_under_both_readings, TABLE_2.claims()), _against_mlp, _against_forest, _uncertainty
