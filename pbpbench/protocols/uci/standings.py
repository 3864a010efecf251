"""The benchmark's scores, and which runs may be compared in each."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from pbpbench.data.info import DatasetInfo
from pbpbench.evaluation.statistics import RankTest, by_repeat, comparable_splits, rank_test
from pbpbench.report.table import LOG_LIKELIHOOD, RMSE, Column
from pbpbench.runner.store.manifest import Pair
from pbpbench.runner.store.results import Results

_FEW_VALUES, _ROWS_A_VALUE = 30, 3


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
        Score(Column("crps", "CRPS"), -1, _LOWER),
        Score(LOG_LIKELIHOOD, 1, "In nats; higher is better."),
        Score(RMSE, -1, _LOWER),
        Score(Column("coverage_95", "95% coverage", 3), 0, "It should be near 0.95."),
        Score(Column("width_95", "95% width"), 0, "Lower is better only at equal coverage."),
        Score(Column("calibration_error", "Calibration error", 3), -1, _LOWER),
        Score(Column("train_seconds", "CPU seconds"), -1, _LOWER),
    )
}
MAIN_SCORES = ("log_likelihood", "rmse", "crps")


def has_few_values(dataset: DatasetInfo) -> bool:
    """Narrow peaks on such a target's values would raise a log-likelihood without limit."""
    values = dataset.target_values
    return values is not None and values <= min(_FEW_VALUES, dataset.rows / _ROWS_A_VALUE)


@dataclass(frozen=True)
class Standing:
    """One score on one data set. Each frame has a row a split and a column a method."""

    splits: pd.DataFrame
    """Every run that has the score."""
    shared: pd.DataFrame
    """Without the pilots, which ran fewer splits than the others."""
    ranked: pd.DataFrame
    """Those of the shared that may be ranked."""

    def scores_of(self, method: str) -> pd.Series:
        return (self.shared if method in self.shared else self.splits)[method].dropna()


def timed_alike(results: Results) -> tuple[str, set[Pair]]:
    """The processor that made most of the folder's own series, and those that it alone made.

    Only their times are ranked or drawn.
    """
    timed = results.runs.dropna(subset="train_seconds")
    own = set(zip(timed["dataset"], timed["method"], strict=True)) - results.borrowed.keys()
    processors = {}
    for (dataset, method), series in results.manifest.series.items():
        names = {place["cpu"] for place in series.environments}
        if (dataset, method) in own and len(names) == 1:
            processors[dataset, method] = names.pop()
    counts = Counter(processors.values())
    usual = max(counts, key=counts.__getitem__, default="")
    return usual, {pair for pair, name in processors.items() if name == usual}


@lru_cache(maxsize=1)
def _complete(results: Results) -> dict[str, pd.DataFrame]:
    """For each data set, the methods that are no pilots and the splits that they share."""
    usual = results.protocol.usual_repeats
    return {
        name: comparable_splits(by_repeat(results.runs, name, "rmse"), usual(info))
        for name, info in results.datasets.items()
    }


@lru_cache(maxsize=len(SCORES))  # Several tables, and their ranks, ask for each.
def standings(results: Results, score: Score) -> dict[str, Standing]:
    found = {}
    _, timed = timed_alike(results)
    for name, info in results.datasets.items():
        splits = by_repeat(results.runs, name, score.key).dropna(axis="columns", how="all")
        shared = splits.reindex_like(_complete(results)[name]).dropna(axis="columns")
        ranked = [m for m in shared if score.key != "train_seconds" or (name, m) in timed]
        if not score.sign or (score.key == "log_likelihood" and has_few_values(info)):
            ranked = []
        if len(splits.columns):
            found[name] = Standing(splits, shared, shared[ranked])
    return found


@dataclass(frozen=True)
class Ranking:
    ranks: pd.DataFrame
    """A row a method, and a column a data set on which all of those are ranked."""
    unranked: list[str]
    """The methods that have too few of the data sets."""
    test: RankTest | None


@lru_cache(maxsize=len(SCORES))
def rank_methods(results: Results, score: Score) -> Ranking:
    """All rank on the same sets, so that no method gains by skipping a hard one.

    Those are the sets of the method that leaves the most scores to rank. But the user's own
    methods never give way to shipped ones.
    """
    means = {name: each.ranked.mean() for name, each in standings(results, score).items()}
    table = pd.DataFrame(means, index=results.methods, dtype=float).dropna(how="all")
    choices = [table.loc[:, has].dropna() for _, has in table.notna().iterrows()]
    choices = [each for each in choices if len(each) > 1]
    if not choices:
        return Ranking(pd.DataFrame(), [], None)
    shipped = {method for _, method in results.borrowed}
    own = table.index.difference(list(shipped)) if shipped else []
    chosen = max(choices, key=lambda each: (each.index.isin(own).sum(), each.size, len(each)))
    ranks = chosen.rank(ascending=score.sign < 0)
    return Ranking(ranks, list(table.index.drop(ranks.index)), rank_test(ranks))
