"""The tables of the leaderboard and the gap splits, most of which have a row for each method."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd

from pbpbench.evaluation.statistics import STANDARD_OVERLAP, compare
from pbpbench.experiments.uci.published import cite, published_for, shortfall
from pbpbench.experiments.uci.score_tables import (
    MAIN_SCORES,
    SCORES,
    interval_notes,
    log_likelihood_notes,
    rank_methods,
    score_table,
)
from pbpbench.report.claims import listed
from pbpbench.report.table import (
    DATASET,
    LOG_LIKELIHOOD,
    METHOD,
    RMSE,
    RUNS,
    Column,
    Table,
    p_value_column,
    summary_rows,
)
from pbpbench.runner.store.results import Results

FURTHER_SCORES = [score.column for score in list(SCORES.values())[2:]]
TESTED = [SCORES[key].column for key in MAIN_SCORES]
MEASURED = "measured"


def leaderboard_tables(results: Results) -> list[Table]:
    return [
        *(score_table(results, score, STANDARD_OVERLAP) for score in SCORES.values()),
        beside_published(results, "standard"),
        Table(
            "leaderboard-scores",
            "Leaderboard: intervals and time",
            "Mean ± standard error. Coverage should be near 0.95; for the others, lower is better.",
            _measured(results),
            [DATASET, METHOD, RUNS, *FURTHER_SCORES],
            notes=interval_notes(results),
        ),
        _without_twins(results),
        _ranks(results),
        _paired_tests(results, _measured(results)),
    ]


def gap_tables(results: Results) -> list[Table]:
    return [score_table(results, score, 0.5) for score in SCORES.values()]


def _measured(results: Results) -> pd.DataFrame:
    further = (column.key for column in FURTHER_SCORES)
    return _best_first(summary_rows(results.summary, "rmse", "log_likelihood", *further))


def _best_first(rows: pd.DataFrame, *before: str) -> pd.DataFrame:
    """Data sets keep their order. Within each, `before` sorts, then the highest log-likelihood."""
    keys = rows.assign(place=pd.factorize(rows["dataset"])[0], loss=-rows["log_likelihood"])
    return rows.loc[keys.sort_values(["place", *before, "loss"]).index].reset_index(drop=True)


class _Score(Column):
    """Shows a published figure with its source's own digits and kind of spread."""

    def show(self, row: Mapping[Any, Any]) -> str:
        printed = row.get(f"{self.key}_printed")
        return printed if isinstance(printed, str) else super().show(row)


def beside_published(results: Results, splits: str) -> Table:
    """`splits` is the published files' word for the splits that were run."""
    ours, published = _measured(results), published_for(results)
    alone = Table(
        results.experiment.name,
        f"{results.experiment.title}: RMSE and log-likelihood",
        "Test scores, best log-likelihood first; ours are mean ± standard error.",
        ours,
        [DATASET, METHOD, RUNS, RMSE, LOG_LIKELIHOOD],
        notes=log_likelihood_notes(results),
    )
    if published.empty:
        return alone

    marks, sources = cite(published)
    measured = ours.assign(spread="se", splits=splits, source=MEASURED, reference=MEASURED)
    partial = [
        shortfall(results, dataset, runs) if results.is_paper_data(dataset) else ""
        for dataset, runs in zip(ours["dataset"], ours["runs"], strict=True)
    ]
    both = [measured.assign(partial=partial), published.assign(reference=marks, partial="")]
    rows = _best_first(pd.concat(both, ignore_index=True), "partial")
    rows = rows.astype({"runs": "Int64", "planned": "Int64"})
    is_indicative = rows["splits"] != splits
    caption = (
        f"{alone.caption} Rows with a numbered source are published figures, not run here; their "
        "± is a standard error (se), a standard deviation (sd) or unstated."
    )
    if is_indicative.any():
        caption += " † marks those not known to come from our splits, which are only indicative."
    if any(partial):
        caption += " Partial runs stand apart, since they cannot be compared with those figures."
    return replace(
        alone,
        caption=caption,
        data=rows.drop(columns=["rmse_printed", "log_likelihood_printed"]),
        view=rows.assign(
            dataset=rows["dataset"] + (", " + rows["partial"]).replace(", ", ""),
            method=rows["method"].mask(is_indicative, rows["method"] + " †"),
        ),
        columns=[
            DATASET,
            METHOD,
            RUNS,
            *(_Score(score.key, score.heading, score.decimals) for score in (RMSE, LOG_LIKELIHOOD)),
            Column("spread", "±"),
            Column("splits", "Splits"),
            Column("reference", "Source"),
        ],
        quoted_rows=set(rows.index[rows["source"] != MEASURED]),
        notes=[*alone.notes, *sources],
    )


def _without_twins(results: Results) -> Table:
    columns = [replace(column, key=f"{column.key}_no_twin") for column in TESTED]
    rows = summary_rows(results.summary, *(each.key for each in columns), plain=["twin_share"])
    return Table(
        "leaderboard-no-twin",
        "Leaderboard: test rows with no twin",
        "Mean ± standard error on the test rows whose inputs equal no training row's. A model that "
        "remembers rows gains nothing here. Twins are the share of test rows that are left out.",
        rows.dropna(subset="twin_share"),
        [DATASET, METHOD, RUNS, Column("twin_share", "Twins", 3), *columns],
        appendix=True,
    )


def _ranks(results: Results) -> Table:
    ranked = [score for score in SCORES.values() if score.sign]
    ranks = {f"{score.key}_rank": rank_methods(results.runs, score) for score in ranked}
    datasets = list(ranks["rmse_rank"])
    means = pd.DataFrame({key: each.mean(axis="columns") for key, each in ranks.items()})
    return Table(
        "leaderboard-ranks",
        "Leaderboard: mean ranks",
        "Each method's rank by its mean score, 1 being best, averaged over the data sets that all "
        f"of them ran: {listed(datasets or ['none'])}.",
        means.dropna(how="all")
        .sort_values("log_likelihood_rank")
        .reset_index(names="method")
        .assign(datasets=len(datasets)),
        [METHOD, *(Column(f"{score.key}_rank", score.column.heading, 2) for score in ranked)],
    )


def _paired_tests(results: Results, ours: pd.DataFrame) -> Table:
    rows = []
    for dataset, methods in ours.groupby("dataset", sort=False)["method"]:
        for first, second in combinations(methods, 2):
            row = {"dataset": dataset, "method": first, "against": second}
            for key in (score.key for score in TESTED):
                test = compare(results.runs, dataset, key, first, second, overlap=STANDARD_OVERLAP)
                row |= {
                    "pairs": test.pairs,
                    f"{key}_difference": test.difference,
                    f"{key}_difference_se": test.standard_error,
                    f"{key}_p": test.p_value,
                }
            rows.append(row)
    columns = [DATASET, METHOD, Column("against", "Against"), Column("pairs", "Pairs", 0)]
    for score in TESTED:
        difference = Column(f"{score.key}_difference", score.heading, score.decimals)
        columns += [difference, p_value_column(f"{score.key}_p")]
    return Table(
        "leaderboard-tests",
        "Leaderboard: paired tests",
        "The first method's score minus the second's on the same splits, ± its standard error, "
        "and the two-sided p of a paired t-test. Both carry Nadeau and Bengio's correction for "
        "overlapping splits; neither is adjusted for the number of comparisons.",
        pd.DataFrame(rows),
        columns,
        appendix=True,
    )
