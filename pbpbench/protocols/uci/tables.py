"""The tables of the three protocols, beside those that `score_tables` makes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from pbpbench.evaluation.statistics import (
    FEWEST_SETS,
    STANDARD_OVERLAP,
    by_repeat,
    paired_test,
    show_p,
)
from pbpbench.protocols.uci.active_learning import WAYS, model_and_way
from pbpbench.protocols.uci.published import cite, published_for, shortfall
from pbpbench.protocols.uci.score_tables import marks, score_notes, score_tables
from pbpbench.protocols.uci.standings import MAIN_SCORES, SCORES, has_few_values, rank_methods
from pbpbench.report.comparisons import Comparison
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

FURTHER_SCORES = [s.column for s in SCORES.values() if s.column not in (RMSE, LOG_LIKELIHOOD)]
TESTED = [SCORES[key].column for key in MAIN_SCORES]
MEASURED = "measured"


def leaderboard_tables(results: Results) -> list[Table]:
    return [
        *score_tables(results, "standard"),
        _beside_published(results, "standard"),
        _side_by_side(results),
        _without_twins(results),
        _ranks(results),
        _paired_tests(results, _measured(results)),
    ]


def gap_tables(results: Results) -> list[Table]:
    return [*score_tables(results, "gap"), _beside_published(results, "gap"), _ranks(results)]


def _side_by_side(results: Results) -> Table:
    rows = _measured(results)
    view, notes = rows.copy(), []
    for key in (column.key for column in FURTHER_SCORES):
        sign, marked, mark_notes = marks(results, key)
        pairs = zip(rows["dataset"], rows["method"], strict=True)
        view[f"{key}_mark"] = [sign if pair in marked else "" for pair in pairs]
        notes += [*mark_notes, *score_notes(results, key)]
    return Table(
        "leaderboard-scores",
        "Leaderboard: intervals and time",
        "Mean ± standard error. Coverage should be near 0.95; for the others, lower is better.",
        rows,
        [DATASET, METHOD, RUNS, *FURTHER_SCORES],
        view=view,
        appendix=True,
        notes=list(dict.fromkeys(notes)),
    )


def _measured(results: Results) -> pd.DataFrame:
    further = (column.key for column in FURTHER_SCORES)
    return _best_first(results, summary_rows(results.summary, "rmse", "log_likelihood", *further))


def _best_first(results: Results, rows: pd.DataFrame, *before: str) -> pd.DataFrame:
    """Data sets keep their order. Within each, `before` sorts, and then the log-likelihood.

    Where that is not ranked, the RMSE takes its place.
    """
    is_unranked = rows["dataset"].map(lambda name: has_few_values(results.datasets[name]))
    loss = rows["rmse"].where(is_unranked, -rows["log_likelihood"])
    keys = rows.assign(place=pd.factorize(rows["dataset"])[0], loss=loss)
    return rows.loc[keys.sort_values(["place", *before, "loss"]).index].reset_index(drop=True)


class _Score(Column):
    """Shows a published figure with its source's own digits and kind of spread."""

    def show(self, row: Mapping[Any, Any]) -> str:
        printed = row.get(f"{self.key}_printed")
        return printed if isinstance(printed, str) else super().show(row)


def _beside_published(results: Results, splits: str) -> Table:
    """`splits` is the published files' word for the splits that were run."""
    ours, published = _measured(results), published_for(results)
    alone = Table(
        results.protocol.name,
        f"{results.protocol.title}: RMSE and log-likelihood",
        "Test scores, best first. Ours are mean ± standard error.",
        ours,
        [DATASET, METHOD, RUNS, RMSE, LOG_LIKELIHOOD],
        notes=[
            "The order is by log-likelihood where that is ranked, and else by RMSE.",
            *score_notes(results, "log_likelihood"),
        ],
    )
    if published.empty:
        return alone

    numbers, sources = cite(published)
    measured = ours.assign(spread="se", splits=splits, source=MEASURED, reference=MEASURED)
    partial = [
        shortfall(results, dataset, runs) if results.is_paper_data(dataset) else ""
        for dataset, runs in zip(ours["dataset"], ours["runs"], strict=True)
    ]
    both = [measured.assign(partial=partial), published.assign(reference=numbers, partial="")]
    rows = _best_first(results, pd.concat(both, ignore_index=True), "partial")
    rows = rows.astype({"runs": "Int64", "planned": "Int64"})
    is_indicative = rows["splits"] != splits
    note = (
        "Rows with a numbered source are published figures, not run here. Their ± is a standard "
        "error (se), a standard deviation (sd) or unstated."
    )
    if is_indicative.any():
        note += " † marks those not known to come from our splits, which are only indicative."
    if any(partial):
        note += " Partial runs stand apart, since they cannot be compared with those figures."
    return replace(
        alone,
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
        notes=[note, *alone.notes, *sources],
    )


def _without_twins(results: Results) -> Table:
    columns = [replace(column, key=f"{column.key}_no_twin") for column in TESTED]
    rows = summary_rows(results.summary, *(each.key for each in columns), plain=["twin_share"])
    return Table(
        "leaderboard-no-twin",
        "Leaderboard: test rows with no twin",
        "Mean ± standard error on the test rows whose inputs equal no training row's.",
        rows.dropna(subset="twin_share"),
        [DATASET, METHOD, RUNS, Column("twin_share", "Twins", 3), *columns],
        appendix=True,
        notes=[
            "A model that remembers rows gains nothing here. Twins are the share of test rows that "
            "are left out."
        ],
    )


def _ranks(results: Results) -> Table:
    """Its last rows are the number of sets and, from five of them, the test of the ranks."""
    ranked = [score for score in SCORES.values() if score.sign]
    rankings = {f"{score.key}_rank": rank_methods(results, score) for score in ranked}
    means = pd.DataFrame({key: each.ranks.mean(axis="columns") for key, each in rankings.items()})
    rows = means.dropna(how="all").sort_values("crps_rank").reset_index(names="method")
    about: dict[str, dict[str, str]] = defaultdict(dict)
    in_order = dict.fromkeys(["method", *(f"{key}_rank" for key in MAIN_SCORES), *rows])
    data = rows[list(in_order)].assign(datasets=len(rankings["crps_rank"].ranks.columns))
    for key, each in rankings.items():
        about["Data sets"][key] = str(len(each.ranks.columns) or "")
        data[f"{key}_datasets"] = len(each.ranks.columns)
        if test := each.test:
            about["Friedman's p"][key] = show_p(test.p_value).removeprefix("p ").removeprefix("= ")
            about["Critical difference"][key] = f"{test.critical_difference:.2f}"
            data[f"{key}_p"], data[f"{key}_critical_difference"] = test
    last = pd.DataFrame({"method": name, **cells} for name, cells in about.items())
    return Table(
        f"{results.protocol.name}-ranks",
        f"{results.protocol.title}: mean ranks",
        "Each method's rank by its mean score, 1 being best, averaged over data sets.",
        data,
        [METHOD, *(Column(f"{score.key}_rank", score.column.heading, 2) for score in ranked)],
        view=pd.concat([rows.astype(object), last], ignore_index=True),
        notes=[
            "All the methods of a column are ranked on the same sets, and one that has too few is "
            f"left out. From {FEWEST_SETS} sets up, Friedman's test asks whether they rank alike, "
            "and two that are further apart than Nemenyi's critical difference differ at 5%."
        ],
    )


def _paired_tests(results: Results, ours: pd.DataFrame) -> Table:
    rows = []
    for dataset, methods in ours.groupby("dataset", sort=False)["method"]:
        scores = {key: by_repeat(results.runs, dataset, key).to_dict("list") for key in MAIN_SCORES}
        if has_few_values(results.datasets[dataset]):
            del scores["log_likelihood"]
        for first, second in combinations(methods, 2):
            row = {"dataset": dataset, "method": first, "against": second}
            for key, splits in scores.items():
                differences = np.subtract(splits[first], splits[second])
                test = paired_test(differences[~np.isnan(differences)], overlap=STANDARD_OVERLAP)
                row |= {
                    "pairs": row.get("pairs", test.pairs),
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
        "The first method's score minus the second's on the same splits, ± its standard error.",
        pd.DataFrame(rows),
        columns,
        appendix=True,
        notes=[
            "p is that of a two-sided paired t-test. It and the error carry Nadeau and Bengio's "
            "correction for overlapping splits; neither is adjusted for the number of comparisons."
        ],
    )


def final_errors(results: Results) -> Table:
    """Data sets by methods. Its CSV file has a row for each cell."""
    ours, published = summary_rows(results.summary, "rmse"), published_for(results)
    models = dict.fromkeys(model_and_way(method)[0] for method in results.methods)
    pairs = tuple((f"{model}-active", f"{model}-random") for model in models)
    tests = Comparison("", (), pairs, (RMSE,), overlap=0).tests_on(list(results.datasets), results)
    winners = {
        (dataset, active if test.difference < 0 else random)
        for (dataset, _, active, random), test in tests.items()
        if test.significant
    }
    view: dict[str, dict[str, Any]] = {name: {"dataset": name} for name in results.datasets}
    for row in ours.to_dict("records"):
        method, line = row["method"], view[row["dataset"]]
        line |= {method: row["rmse"], f"{method}_se": row["rmse_se"]}
        line[f"{method}_bold"] = (row["dataset"], method) in winners
        line["runs"] = min(row["runs"], line.get("runs", row["runs"]))
    for row in published.to_dict("records"):
        view[row["dataset"]][row["method"]] = row["rmse_printed"]

    columns = [DATASET, RUNS]
    for model in models:
        columns += [Column(f"{model}-{way}", way.title(), group=model) for way in WAYS]
    for model, way in product(("PBP", "HMC"), WAYS):
        key, group = f"{model}-{way[0].upper()}", f"{model} [1]"
        columns.append(Column(key, way.title(), group=group, is_number=True, is_quoted=True))
    theirs = published.rename(columns={"rmse_spread": "rmse_se"})
    theirs = theirs[["dataset", "method", "rmse", "rmse_se", "source"]]
    return Table(
        "active-learning",
        "Active learning: final RMSE",
        "Test RMSE after the last addition, mean ± standard error.",
        pd.concat([ours.assign(source="measured"), theirs], ignore_index=True).convert_dtypes(),
        columns,
        view=pd.DataFrame(view.values()),
        notes=[
            "Bold marks the way of adding rows that is significantly better for a model (paired "
            "t-tests that share 5%). Columns in italics are published figures.",
            *cite(published)[1],
        ],
    )
