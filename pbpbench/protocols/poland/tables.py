"""The tables of Poland's three protocols, and the tests behind them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from pbpbench.evaluation.statistics import PairedTest, compare
from pbpbench.protocols.poland.runs import (
    ALPHA_CAP,
    COLLAPSED_SPREAD,
    DELVE,
    GOOD_RMSE,
    LIFTED_CAP,
    VARIANTS,
)
from pbpbench.report.comparisons import Comparison, tests_table
from pbpbench.report.table import DATASET, RUNS, Column, Table, summary_rows
from pbpbench.runner.store.results import Results

RULE = Column("method", "Rule")
PAPER_CYCLES = {"common": 59, "em": 47}
"""Of one run, on a function that the paper does not give."""
SCORES = {"cycles": "cycles", "train_rmse": "training RMSE", "rmse": "test RMSE"}
_ERRORS = (Column("train_rmse", "Training RMSE"), Column("rmse", "Test RMSE"))
# The repeats differ in their starting weights and share one split, so nothing overlaps by chance.
_em_minus_common = partial(Comparison, pairs=(("em", "common"),), overlap=0.0)
CYCLES = _em_minus_common("Cycles", DELVE, scores=(Column("cycles", "Cycles"),))
ERRORS = _em_minus_common("Errors", DELVE[1:], scores=_ERRORS)
BOSTON_ERRORS = _em_minus_common("Errors on boston", DELVE[:1], scores=_ERRORS)


def sine_tables(results: Results) -> list[Table]:
    rows = summary_rows(results.summary, "collapsed", "good")
    for share in "collapsed", "good":
        rows[f"{share}_percent"] = 100 * rows.pop(share)
        rows[f"{share}_percent_se"] = 100 * rows.pop(f"{share}_se")
    rows.insert(1, "setting", [VARIANTS[name][0] for name in rows["dataset"]])
    medians = {"rmse": "median_rmse", "cycles": "median_cycles"}
    return [
        Table(
            "alpha-sine",
            "Collapse rates on the sine",
            "Made-up data; each run has its own noise and starting weights. A fit has "
            f"collapsed if its output's standard deviation is under {COLLAPSED_SPREAD:.0%} of "
            f"the true function's, and is good if its RMSE to it is under {GOOD_RMSE}. Shares "
            "are ± their standard error. Each setting names what it changes in the first. The "
            "paper shows one run and gives no rates.",
            with_medians(rows, results.runs, medians),
            [
                Column("setting", "Setting"),
                RULE,
                RUNS,
                Column("collapsed_percent", "Collapsed (%)", 1),
                Column("good_percent", "Good (%)", 1),
                Column("median_rmse", "Median RMSE", 3),
                Column("median_cycles", "Median cycles", 1),
            ],
        ),
        _collapse_table(results),
    ]


def _collapse_table(results: Results) -> Table:
    names = ["first_alpha", "updates", "milder_updates", "alpha_growth", "gamma_ratio", "condition"]
    runs = results.runs.reindex(columns=["dataset", "method", *names]).dropna(subset="updates")
    groups = runs[runs["method"] != "delayed"].groupby(["dataset", "method"], sort=False)
    rows = groups[["first_alpha", "alpha_growth", "gamma_ratio", "condition"]].median()
    rows = rows.join(groups[["updates", "milder_updates"]].sum(min_count=1)).reset_index()
    rows.insert(1, "setting", [VARIANTS[name][0] for name in rows["dataset"]])
    return Table(
        "alpha-collapse",
        "How α moves on the sine",
        "Medians over the runs, and counts of all their updates. An update by em is milder if it "
        "moves α the same way as the common rule would from the same state, and less far. Of a "
        "collapse we give the factor by which α grew in its last cycle below the cap, γα / Nβ in "
        "its last cycle, and the condition number of the Hessian at the cap, which is α = "
        f"{ALPHA_CAP:.0e}, or {LIFTED_CAP:.0e} where lifted. These three are not measured on "
        "standardised data.",
        rows.assign(quick=results.manifest.quick),
        [
            Column("setting", "Setting"),
            RULE,
            Column("first_alpha", "First α"),
            Column("updates", "All", 0, "Updates"),
            Column("milder_updates", "Milder", 0, "Updates"),
            Column("alpha_growth", "Growth", 0, "In a collapse"),
            Column("gamma_ratio", "γα / Nβ", 3, "In a collapse"),
            Column("condition", "Condition", group="In a collapse"),
        ],
        appendix=True,
    )


def surface_tables(results: Results) -> list[Table]:
    rows = summary_rows(results.summary, "cycles", "rmse", "gamma")
    medians = {"cycles": "median_cycles", "overshoot": "median_overshoot"}
    rows = with_medians(rows, results.runs, medians)
    rows["paper_cycles"] = rows["method"].map(PAPER_CYCLES)
    rows["failed"] = rows["method"].map(count_failures(results))
    return [
        Table(
            "alpha-surface",
            "Cycles and fit on the surface",
            "Made-up data; each run has its own noise and starting weights. Means ± standard "
            "errors, and medians. The RMSE is to the true function, and a run has failed if "
            "that is above the noise's standard deviation. The paper's cycles are "
            "those of one run, on a function that it does not give.",
            rows,
            [
                RULE,
                RUNS,
                Column("failed", "Failed", 0),
                Column("cycles", "Mean", 1, "Cycles"),
                Column("median_cycles", "Median", 1, "Cycles"),
                Column("paper_cycles", "Paper", 0, "Cycles"),
                Column("rmse", "RMSE", 4),
                Column("gamma", "γ", 2),
                Column("median_overshoot", "Median first α / last"),
            ],
        )
    ]


def has_failed(results: Results) -> pd.Series:
    """For each run: whether the net lies further from the true function than the noisy data do."""
    return results.runs["rmse"] > results.settings["noise"]


def count_failures(results: Results) -> pd.Series:
    return has_failed(results).groupby(results.runs["method"]).sum()


def delve_tables(results: Results) -> list[Table]:
    return [_spread_table(results), _paired_table(results)]


def _spread_table(results: Results) -> Table:
    parts = [spread(results.runs, key).assign(score=name) for key, name in SCORES.items()]
    order = results.runs["dataset"].unique()
    rows = pd.concat(parts).reset_index().set_index("dataset").loc[order].reset_index()
    headings = {
        "mean": "Mean",
        "sd": "SD",
        "low": "95% from",
        "high": "95% to",
        "min": "Min",
        "max": "Max",
    }
    return Table(
        "alpha-delve",
        "Cycles and errors on the DELVE problems",
        "The numbers behind Poland's Figures 6 and 7: nets from different starting weights, all on "
        "the first standard split. The interval is that of the mean. Errors are in each target's "
        "units.",
        rows[["dataset", "score", "method", "runs", *headings]].assign(
            quick=results.manifest.quick
        ),
        [DATASET, Column("score", "Score"), RULE, RUNS, *map(Column, headings, headings.values())],
        appendix=True,
    )


def _paired_table(results: Results) -> Table:
    """People see a row a test, and the CSV file has a row a data set."""
    comparisons = [CYCLES, ERRORS, BOSTON_ERRORS]
    table = tests_table(
        "alpha-delve-tests", "The em rule minus the common rule", results, comparisons
    )
    further = {tuple(row[["dataset", "score"]]): row for _, row in table.data.iterrows()}
    rows = []
    for dataset in results.datasets:
        row = {"dataset": dataset, "quick": results.manifest.quick}
        for score in SCORES:
            test = compare_rules(results, dataset, score, "em", "common")
            row |= {"pairs": test.pairs, score: test.difference}
            row |= {f"{score}_se": test.standard_error, f"{score}_p": test.p_value}
            shared = further.get((dataset, score), {})
            row |= {f"{score}_{name}": shared.get(name) for name in ("adjusted_p", "low", "high")}
        rows.append(row)
    note = "The nets of a pair start from the same weights, and all train on one split."
    return replace(
        table, caption=f"{table.caption} {note}", data=pd.DataFrame(rows), appendix=False
    )


def compare_rules(
    results: Results, dataset: str, score: str, first: str, second: str
) -> PairedTest:
    """Repeats differ in their seeds and share no sampled rows, so no overlap is corrected for."""
    return compare(results.runs, dataset, score, first, second, overlap=0.0)


def with_medians(rows: pd.DataFrame, runs: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """`rows`, with the medians of the scores in `names` under the names that it gives them."""
    pair = ["dataset", "method"]
    return rows.join(runs.groupby(pair)[list(names)].median().rename(columns=names), on=pair)


def spread(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """By data set and method: runs, mean, sd, the mean's 95% interval (low, high), min and max."""
    from scipy.special import stdtrit

    scores = runs.groupby(["dataset", "method"], sort=False)[score]
    rows = scores.agg(runs="count", mean="mean", sd="std", min="min", max="max")
    margin = stdtrit(rows["runs"] - 1, 0.975) * scores.sem()
    return rows.assign(low=rows["mean"] - margin, high=rows["mean"] + margin)
