"""Early stopping, mini-batches and lock-free workers together: Figure 3 of the PBP paper."""

from dataclasses import replace

import pandas as pd

from pbpbench.data import Dataset, standard_split
from pbpbench.protocols.base import Protocol
from pbpbench.protocols.claims import Claim, Finding, Verdict
from pbpbench.protocols.pbp_runs import (
    LARGE_SETS,
    PAPER,
    PBP_SETTINGS,
    STOPPING_SETTINGS,
    check_pbp_settings,
    check_stopping_settings,
    pbp_settings,
    run_regressor,
    stopping_parameters,
)
from pbpbench.protocols.settings import require_counts
from pbpbench.protocols.statistics import STANDARD_OVERLAP, compare, show_p, speed_ups
from pbpbench.protocols.table import (
    DATASET,
    LOG_LIKELIHOOD,
    METHOD,
    RMSE,
    RUNS,
    Column,
    Table,
    summary_rows,
)
from pbpbench.runner.environment import count_cores
from pbpbench.runner.experiment import Outcome, Run, Scope, Settings
from pbpbench.runner.results import Results

WORKERS = {f"workers-{count}": count for count in (1, 2, 4)}
METHODS = ("baseline", *WORKERS)
SETTINGS = PBP_SETTINGS | STOPPING_SETTINGS | {"batch_size": 16}
CROWDED = "more workers than cores"


class Combined(Protocol):
    name = "combined"
    title = "Combined methods"
    description = "GL stopping and mini-batches on 1, 2 and 4 workers, against plain PBP (timed)"
    paper = PAPER
    timed = True
    full = Scope(LARGE_SETS, METHODS, 5, SETTINGS)
    quick = Scope(("wine",), METHODS, 2, SETTINGS | {"max_epochs": 40})

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        check_stopping_settings(settings)
        require_counts(settings, "batch_size")

    def run_settings(self, dataset: Dataset, method: str, settings: Settings) -> Settings:
        if method == "baseline":
            return pbp_settings(dataset, settings)
        threads = {"batch_size": settings["batch_size"], "n_workers": WORKERS[method]}
        own = pbp_settings(dataset, settings, **threads, **stopping_parameters("gl", settings))
        # A time measured with too few cores must not be served to a machine that has enough.
        return {**own, "cores": min(WORKERS[method], count_cores())}

    def execute(self, run: Run, dataset: Dataset) -> Outcome:
        model, outcome = run_regressor(run, standard_split(dataset, run.repeat), timed=self.timed)
        cores = count_cores()
        threads = {
            "workers": model.n_workers,
            "cores": cores,
            "oversubscribed": model.n_workers > cores,
        }
        return replace(outcome, scores={**outcome.scores, **threads})

    def tables(self, results: Results) -> list[Table]:
        return [
            Table(
                "combined",
                "Scores and speed of the combined methods",
                "Mean ± standard error over the repeats. The baseline is plain PBP for a fixed "
                "number of epochs; the others stop by GL and learn from mini-batches. A speed-up "
                "is the baseline's mean wall time over the method's.",
                combined_rows(results),
                [
                    DATASET,
                    METHOD,
                    RUNS,
                    RMSE,
                    LOG_LIKELIHOOD,
                    Column("epochs", "Epochs", 0),
                    Column("train_seconds", "Seconds"),
                    Column("speed_up", "Speed-up", 2),
                    Column("cores", "Cores", 0),
                    Column("note", "Note"),
                ],
            )
        ]

    def claims(self) -> list[Claim]:
        statement = (
            "GL, batches of 16 and four workers train over 11 times as fast (compiled engine)"
        )
        return [Claim(statement, LARGE_SETS, ("baseline", "workers-4"), _judge_speed)]


def combined_rows(results: Results) -> pd.DataFrame:
    """Scores and speed-ups by data set and method."""
    scores = ("rmse", "log_likelihood", "epochs", "train_seconds")
    rows = summary_rows(results.summary, *scores, plain=("workers", "cores", "oversubscribed"))
    rows = rows.merge(speed_ups(results.runs, "train_seconds", "baseline", "speed_up"))
    crowded = rows["oversubscribed"] > 0
    return rows.assign(oversubscribed=crowded, note=crowded.map({True: CROWDED}))


def _judge_speed(results: Results) -> Finding:
    rows = combined_rows(results).query("method == 'workers-4'")
    parts = []
    for row in rows.to_dict("records"):
        dataset = row["dataset"]
        change = compare(
            results.runs,
            dataset,
            "log_likelihood",
            "workers-4",
            "baseline",
            overlap=STANDARD_OVERLAP,
        )
        parts.append(
            f"{dataset} {row['speed_up']:.1f}× after {row['epochs']:.0f} epochs on average, with "
            f"log-likelihood {change.difference:+z.3f} ({show_p(change.p_value)})"
        )
    evidence = f"Against the baseline: {'; '.join(parts)}."
    reasons = results.runs.query("method == 'workers-4'")["stop_reason"]
    if unstopped := (reasons != "gl").sum():
        evidence += f" GL never fired in {unstopped} of {len(reasons)} runs."
    if rows["oversubscribed"].any():
        evidence += f" There were {CROWDED}: four on {rows['cores'].min():g}."
    return Finding(Verdict.REPRODUCED if (rows["speed_up"] > 11).all() else Verdict.WORSE, evidence)
