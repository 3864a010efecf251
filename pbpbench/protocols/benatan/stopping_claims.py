"""Table 1's cells and the paper's words on stopping, judged under each reading of its rules."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from pbpbench.models.pbp.stopping import RULES
from pbpbench.protocols.benatan.gamma_bounds import gamma_table
from pbpbench.protocols.benatan.stopping import (
    DATASETS,
    OURS,
    READINGS,
    TEST_SCORES,
    Reading,
    Readings,
)
from pbpbench.protocols.benatan.table1 import HEADINGS, TABLE_1, epochs_table, table_1
from pbpbench.report.claims import (
    HOLDING,
    OFTEN_NOTE,
    OFTEN_SHARE,
    Claim,
    Finding,
    Subject,
    Verdict,
    across_readings,
    listed,
    overall,
    verdict,
)
from pbpbench.report.comparisons import Comparison, tests_table
from pbpbench.report.table import LOG_LIKELIHOOD, RMSE, Column, Table
from pbpbench.runner.store.results import Results

STOPPING = "the stopping rules"
"""The open point, which Figure 3 shares."""
_BASELINE_EPOCHS = 40
_HIGHER_IS_BETTER = {"rmse": -1, "log_likelihood": 1}

AGAINST_GL = {
    rule: Comparison(
        f"{HEADINGS[rule]} against GL", DATASETS, ((rule, "gl"),), (RMSE, LOG_LIKELIHOOD)
    )
    for rule in ("pq", "patience")
}
_RULES = Subject(
    "Its three stopping rules, named GL, PQ and patience",
    "table1-epochs",
    DATASETS,
    RULES,
    reason="The rules can be read in 18 ways.",
)


def share_early(runs: pd.DataFrame) -> pd.Series:
    """By method, of the runs that stop before the paper's baseline does."""
    return (runs["epochs"] < _BASELINE_EPOCHS).groupby(runs["method"].to_numpy()).mean()


def share_typical(runs: pd.DataFrame) -> float:
    """Of GL's runs that stop where the paper says that they typically do."""
    return float(runs["epochs"][runs["method"] == "gl"].between(10, 20).mean())


def share_later(runs: pd.DataFrame, rule: str) -> float:
    """Of the splits on which the rule stops later than GL."""
    epochs = runs.pivot(index=["dataset", "repeat"], columns="method", values="epochs")
    return float((epochs[rule] > epochs["gl"])[epochs["gl"].notna()].mean())


@_RULES.claim(
    "Among the rules, patience often gives the best results",
    "patience is often the best",
    table="table1",
)
def _patience_best(results: Results) -> Finding:
    """Chance alone would make it the best of three in a third of the cells, so ask for half."""
    best = []
    for score, sign in _HIGHER_IS_BETTER.items():
        means = sign * results.runs.pivot_table(score, "dataset", "method")
        best += list(means["patience"] > means.drop(columns="patience").max(axis=1))
    return Finding(
        verdict(sum(best) >= len(best) / 2),
        f"Its mean is the best of the three for {sum(best)} of {len(best)} scores.",
        "We ask for half of them, and compare means without a test, as the paper does.",
    )


@_RULES.claim("All rules frequently stop before epoch 40", "all often stop before epoch 40")
def _all_early(results: Results) -> Finding:
    shares = share_early(results.runs)[list(RULES)]
    parts = (f"{share:.0%} for {HEADINGS[rule]}" for rule, share in shares.items())
    means = results.runs.groupby("method")["epochs"].mean()[list(RULES)]
    epochs = f"{listed(f'{mean:.0f}' for mean in means)} epochs, against {_BASELINE_EPOCHS}"
    return Finding(
        overall(verdict(share >= OFTEN_SHARE) for share in shares),
        f"The share of such runs is {listed(parts)}. On average they train for {epochs}.",
        OFTEN_NOTE,
        f"on average they take {epochs}",
    )


@_RULES.claim(
    "GL typically stops after 10 to 20 epochs", "GL stops after 10 to 20 epochs", methods=("gl",)
)
def _gl_typical(results: Results) -> Finding:
    share = share_typical(results.runs)
    return Finding(
        verdict(share > 0.5),
        f"It does so in {share:.0%} of the runs.",
        "Our reading lets no rule fire before epoch 10.",
    )


def _judge_against_gl(rule: str, results: Results) -> Finding:
    """It often stops later than GL, and is significantly ahead somewhere and nowhere behind."""
    later, tests = share_later(results.runs, rule), AGAINST_GL[rule].tests(results)
    gains = [
        _HIGHER_IS_BETTER[contrast.score] * test.difference
        for contrast, test in tests.items()
        if test.significant
    ]
    ahead, behind = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    return Finding(
        verdict(later >= OFTEN_SHARE and ahead > 0 and behind == 0),
        f"It stops later in {later:.0%} of the runs, and is significantly ahead in {ahead} of "
        f"{len(tests)} scores and behind in {behind}.",
    )


def _beats_gl(rule: str, name: str) -> Claim:
    statement = f"{HEADINGS[rule]} often takes longer than GL, and scores better"
    words = f"{name} stops later and errs less than GL"
    claim = _RULES.claim(statement, words, methods=(rule, "gl"), table="table1-tests")
    return claim(partial(_judge_against_gl, rule))


WORDS = {
    "patience_best": _patience_best,
    "all_early": _all_early,
    "gl_typical": _gl_typical,
    "pq_beats_gl": _beats_gl("pq", "PQ"),
    "patience_beats_gl": _beats_gl("patience", "patience"),
}
"""By their columns in the table of readings."""


def under(reading: Reading, results: Results) -> Results:
    """The results of `readings`, with the runs that `early-stopping` would have given."""
    runs, scores = results.runs, ["epochs", *TEST_SCORES]
    parts = [
        runs[runs["method"] == "baseline"].reindex(columns=["dataset", "method", "repeat", *scores])
    ]
    records = runs[runs["method"] == "record"]
    for rule in RULES:
        replayed = {score: records[reading.column(rule, score)] for score in scores}
        parts.append(records[["dataset", "repeat"]].assign(method=rule, **replayed))
    return replace(results, runs=pd.concat([part for part in parts if len(part)]))


@lru_cache(maxsize=1)  # Ten claims, a table and a figure all ask for it.
def reading_rows(results: Results) -> pd.DataFrame:
    """A row a reading. The cells, and whether each claim holds, are there only for full runs."""
    if "record" not in set(results.runs["method"]):
        return pd.DataFrame()
    full = [s for s in DATASETS if all(results.is_complete(s, m) for m in ("baseline", "record"))]
    is_whole = bool(full) and set(DATASETS) <= {*full, *results.manifest.missing}
    rows = []
    for reading in READINGS:
        replayed = under(reading, results)
        runs = replayed.runs
        row: dict[str, Any] = reading._asdict() | {"cells": None, "of_cells": None, "claims": None}
        row |= {
            "gl_typical_percent": 100 * share_typical(runs),
            "pq_later_percent": 100 * share_later(runs, "pq"),
            "pq_early_percent": 100 * share_early(runs)["pq"],
        }
        cells = {name: _cells(runs[runs["dataset"] == name], name) for name in full}
        if verdicts := [each for own in cells.values() for each in own]:
            row |= {"cells": verdicts.count(Verdict.REPRODUCED), "of_cells": len(verdicts)}
            row |= {name: overall(own) in HOLDING for name, own in cells.items()}
        if is_whole:
            own = replayed.only(full, RULES)
            holds = {key: claim.judge(own).verdict in HOLDING for key, claim in WORDS.items()}
            row |= holds | {"claims": sum(holds.values())}
        rows.append(row | {"quick": results.manifest.quick})
    return pd.DataFrame(rows)


def _cells(runs: pd.DataFrame, dataset: str) -> list[Verdict]:
    return [
        TABLE_1.judge_cell(score, own[score].mean(), own[score].sem(), len(own), printed)
        for method, own in runs.groupby("method")
        for score, printed in zip(TEST_SCORES, TABLE_1.values[dataset, method], strict=True)
    ]


def _under_each_reading(key: str, claim: Claim, results: Results) -> Finding:
    """It is judged under our reading, and says what `readings` found of the others."""
    ours, others = claim.judge(results), results.sibling(Readings())
    if others and others.manifest.matches(results.manifest):
        sets = [each.manifest.missing.keys() for each in (results, others)]
        if key in (rows := reading_rows(others)) and (key not in WORDS or sets[0] == sets[1]):
            holds = dict(zip(map(str, READINGS), rows[key].tolist(), strict=True))
            return across_readings(ours, STOPPING, holds)
    # Table 1's marks can be read as those of our reading. The words say more than that.
    verdict = Verdict.WITHHELD if key in WORDS else ours.verdict
    note = "That is under our reading alone: a full `pbpbench run readings` tries the other 17."
    return replace(ours, verdict=verdict, note=f"{ours.note} {note}".strip())


STOPPING_CLAIMS = [
    replace(claim, judge=partial(_under_each_reading, key, claim))
    for key, claim in ({each.datasets[0]: each for each in TABLE_1.claims()} | WORDS).items()
]


def readings_table(results: Results) -> Table:
    data = reading_rows(results)
    view = data.copy()
    for key in WORDS.keys() & set(data):
        view[key] = data[key].map({True: "yes", False: "no"})
    total = data["of_cells"].max() if len(data) else None
    numbered = [
        f"Claim {number}: {claim.statement}. It holds under {data[key].sum()} of {len(data)}."
        for number, (key, claim) in enumerate(WORDS.items(), 1)
        if key in data
    ]
    return Table(
        "readings",
        "Table 1 and the claims on stopping, under each reading",
        "The paper does not say how the rows' likelihoods combine, in which epochs GL and PQ are "
        "tested, or which epoch's model is kept. All readings are replayed from one record of each "
        f"split's epochs. Ours is the first ({OURS}). Counting cells cannot choose a "
        "reading, since the counts move as much with the splits.",
        data,
        [
            Column("likelihood", "Likelihood"),
            Column("tested", "Tested"),
            Column("kept", "Kept"),
            Column("cells", f"Cells of {total}", 0),
            *(Column(key, str(n), group="Claim holds") for n, key in enumerate(WORDS, 1)),
            Column("gl_typical_percent", "GL 10-20", 0, "Epochs (% of runs)"),
            Column("pq_later_percent", "PQ > GL", 0, "Epochs (% of runs)"),
            Column("pq_early_percent", "PQ < 40", 0, "Epochs (% of runs)"),
        ],
        view=view,
        notes=numbered,
    )


def stopping_tables(results: Results) -> list[Table]:
    comparisons = list(AGAINST_GL.values())
    return [
        table_1(results),
        epochs_table(results, results.settings["epochs"]),
        tests_table("table1-tests", "Early stopping: paired tests", results, comparisons),
        gamma_table(),
    ]
