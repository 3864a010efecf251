"""The tables for a paper: data sets by methods, one for each score, with the leaders in bold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pbpbench.evaluation.statistics import by_repeat, paired_test, together
from pbpbench.report.claims import listed
from pbpbench.report.table import DATASET, LOG_LIKELIHOOD, RMSE, Column, Table
from pbpbench.runner.store.results import Results


@dataclass(frozen=True)
class Score:
    column: Column
    sign: int
    """1 where higher is better, -1 where lower is, and 0 where neither is."""
    advice: str

    @property
    def key(self) -> str:
        return self.column.key


_LOWER = "Lower is better."
SCORES = {
    score.key: score
    for score in (
        Score(LOG_LIKELIHOOD, 1, "In nats; higher is better."),
        Score(RMSE, -1, _LOWER),
        Score(Column("crps", "CRPS"), -1, _LOWER),
        Score(Column("coverage_95", "95% coverage", 3), 0, "It should be near 0.95."),
        Score(Column("width_95", "95% width"), 0, "Lower is better only at equal coverage."),
        Score(Column("calibration_error", "Calibration error", 3), -1, _LOWER),
        Score(Column("train_seconds", "CPU seconds"), -1, _LOWER),
    )
}
MAIN_SCORES = ("log_likelihood", "rmse", "crps")
WINE_NOTE = (
    "Wine's target has six values, so its log-likelihood can be gamed: narrow peaks on them score "
    "without limit. Judge that set by RMSE and CRPS."
)


def shared_splits(runs: pd.DataFrame, key: str) -> dict[str, pd.DataFrame]:
    """By data set, the splits that all its methods ran: a row a split and a column a method."""
    scored = runs.dropna(subset=key)
    frames = {name: by_repeat(scored, name, key).dropna() for name in scored["dataset"].unique()}
    return {name: frame for name, frame in frames.items() if len(frame)}


def rank_methods(runs: pd.DataFrame, score: Score) -> pd.DataFrame:
    """A row a method with this score, and a column a data set that all of those ran.

    So no method gains by skipping a hard set.
    """
    means = {name: each.mean() for name, each in shared_splits(runs, score.key).items()}
    methods = runs.dropna(subset=score.key)["method"].unique()
    complete = pd.DataFrame(means, index=methods).dropna(axis="columns")
    return complete.rank(ascending=score.sign < 0) if len(methods) > 1 else pd.DataFrame()


def leaders(splits: pd.DataFrame, sign: int, overlap: float) -> set[str]:
    """The best method and those not significantly behind it. One split allows no test."""
    if not sign or len(splits.columns) < 2:
        return set()
    means = sign * splits.mean()
    if len(splits) < 2:
        return set(means.index[means == means.max()])
    best = means.idxmax()
    differences = {method: splits[best] - splits[method] for method in splits if method != best}
    tests = together({m: paired_test(each, overlap=overlap) for m, each in differences.items()})
    return {best, *(method for method, test in tests.items() if not test.significant)}


def score_table(results: Results, score: Score, overlap: float) -> Table:
    """Its CSV file has a row for each cell."""
    experiment, key = results.experiment, score.key
    ran = set(results.runs["method"])
    methods = [
        name
        for name in dict.fromkeys([*experiment.methods, *results.runs["method"]])
        if name in ran
    ]
    # A label of the user's could be any column's name, so the view's columns are numbered.
    slots = {method: f"method_{place}" for place, method in enumerate(methods)}
    ranks = rank_methods(results.runs, score).dropna()
    mean_ranks = ranks.mean(axis="columns").dropna()
    cells, view = [], []
    for dataset, splits in shared_splits(results.runs, key).items():
        bold = leaders(splits, score.sign, overlap)
        line = {"dataset": dataset, "splits": len(splits)}
        view.append(dict(line))
        for method in filter(splits.columns.__contains__, methods):
            cell = {"": splits[method].mean(), "_se": splits[method].sem(), "_bold": method in bold}
            view[-1] |= {slots[method] + part: value for part, value in cell.items()}
            cells.append(line | {"method": method} | {key + p: value for p, value in cell.items()})
            if score.sign:
                cells[-1]["mean_rank"] = mean_ranks.get(method)

    caption = (
        f"Mean ± standard error over the splits that all of a row's methods ran. {score.advice}"
    )
    if score.sign and len(mean_ranks):
        view.append({"dataset": "Mean rank", "is_rank": True})
        view[-1] |= {slots[method]: rank for method, rank in mean_ranks.items()}
    if any(cell[f"{key}_bold"] for cell in cells):
        caption += (
            " In bold are the best and those not significantly behind it (paired t-tests at 5%, "
            "corrected for overlapping splits and for the number in a row)."
        )
    return Table(
        f"{experiment.name}-{key.replace('_', '-')}",
        f"{experiment.title}: {score.column.heading}",
        caption,
        pd.DataFrame(cells),
        [
            DATASET,
            Column("splits", "Splits", 0),
            *(_ScoreOrRank(slot, name, score.column.decimals) for name, slot in slots.items()),
        ],
        view=pd.DataFrame(view),
        appendix=key not in MAIN_SCORES,
        notes=_notes(results, score, list(ranks.columns)),
    )


class _ScoreOrRank(Column):
    def show(self, row: Mapping[Any, Any]) -> str:
        return (
            Column(self.key, "", 2).show(row) if row.get("is_rank") is True else super().show(row)
        )


def _notes(results: Results, score: Score, ranked: list[str]) -> list[str]:
    notes = []
    if score.sign and 0 < len(ranked) < len(results.datasets):
        notes.append(f"Mean ranks are over the sets that all methods ran: {listed(ranked)}.")
    if score.key == "log_likelihood":
        notes += log_likelihood_notes(results)
    elif score.key == "train_seconds":
        notes += _processor_notes(results)
    elif score.key != "rmse":
        notes += interval_notes(results)
    return notes


def _processor_notes(results: Results) -> list[str]:
    names = dict.fromkeys(place["cpu"] for place in results.manifest.environments)
    if len(names) < 2:
        return []
    return [f"These times are from different processors, and may not compare: {listed(names)}."]


def log_likelihood_notes(results: Results) -> list[str]:
    notes = [WINE_NOTE] * ("wine" in results.datasets and results.is_paper_data("wine"))
    if lacking := list(results.runs[results.runs["log_likelihood"].isna()]["method"].unique()):
        notes.append(f"With no density, there is no log-likelihood for {listed(lacking)}.")
    return notes


def interval_notes(results: Results) -> list[str]:
    if "intervals" in results.runs and results.runs["intervals"].notna().all():
        return []
    return [
        "In the runs of release 1.0, CRPS and the intervals are those of the Gaussian with the "
        "model's mean and standard deviation."
    ]
