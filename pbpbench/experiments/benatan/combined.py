"""Early stopping, mini-batches and lock-free workers together: Figure 3 of the PBP paper."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from pbpbench.data import Dataset, standard_split
from pbpbench.data.info import DatasetInfo
from pbpbench.evaluation.evaluate import evaluate
from pbpbench.evaluation.methods import Method, by_name, our_method
from pbpbench.evaluation.pbp import LARGE_SETS, PBP_SETTINGS, check_pbp_settings, pbp_parameters
from pbpbench.evaluation.run import Outcome, Run, Settings
from pbpbench.evaluation.settings import require_choice, require_counts
from pbpbench.evaluation.statistics import speed_ups
from pbpbench.experiments.benatan.common import (
    PAPER,
    READINGS,
    STOPPING_SETTINGS,
    check_stopping_settings,
    numpy_seconds_per_row,
    score_pbp,
    stopping_parameters,
)
from pbpbench.experiments.benatan.epochs import Epochs, epoch_rows
from pbpbench.report.claims import Claim, Finding, Verdict, listed, overall
from pbpbench.report.figures import Plot
from pbpbench.report.table import (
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
from pbpbench.runner.experiment import Experiment, Scope
from pbpbench.runner.store.results import Results

WORKERS = {f"workers-{count}": count for count in (1, 2, 4)}
SETTINGS = PBP_SETTINGS | STOPPING_SETTINGS | {"batch_size": 16, "stopping_likelihood": "joint"}
CROWDED = "more workers than cores"
PAPER_SPEED_UP = 11


def _with_workers(count: int, dataset: DatasetInfo, settings: Settings) -> dict[str, Any]:
    threads = {"batch_size": settings["batch_size"], "n_workers": count}
    rule = stopping_parameters("gl", settings["stopping_likelihood"], settings)
    return pbp_parameters(dataset, settings, **threads, **rule)


METHODS = by_name(
    our_method("baseline", "PBPRegressor", pbp_parameters),
    *(
        our_method(name, "PBPRegressor", partial(_with_workers, count), repeatable=count == 1)
        for name, count in WORKERS.items()
    ),
)


class Combined(Experiment):
    name = "combined"
    title = "Combined methods"
    topic = "Speed"
    description = "GL stopping and mini-batches on 1, 2 and 4 workers, against plain PBP (timed)"
    paper = PAPER
    timed = True
    machine_scores = ("cores", "oversubscribed")
    methods = METHODS
    full = Scope(LARGE_SETS, tuple(METHODS), 5, SETTINGS)
    quick = Scope(("wine",), tuple(METHODS), 2, SETTINGS | {"max_epochs": 40})

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        check_stopping_settings(settings)
        require_counts(settings, "batch_size")
        require_choice(settings, "stopping_likelihood", *READINGS)

    def run_settings(self, dataset: DatasetInfo, method: Method, settings: Settings) -> Settings:
        # A time measured with too few cores must not be served to a machine that has enough.
        cores = min(WORKERS.get(method.name, 1), count_cores())
        return method.settings(dataset, settings) | {"cores": cores}

    def execute(self, run: Run, method: Method, dataset: Dataset) -> Outcome:
        split = standard_split(dataset, run.repeat)
        model, outcome = evaluate(method, run, split, score_pbp, wall_time=True)
        workers, cores = int(model.history_["workers"].max()), count_cores()
        threads = {"workers": workers, "cores": cores, "oversubscribed": workers > cores}
        outcome |= Outcome(threads)
        if model.n_workers > 1:  # The NumPy engine has one worker only.
            return outcome
        held_out = model.validation_fraction if model.stopping else 0
        rows_learnt = model.n_epochs_ * (1 - held_out) * len(split.y_train)
        seconds_per_row = numpy_seconds_per_row(model, split)
        return outcome | Outcome(
            {
                "numpy_row_microseconds": 1e6 * seconds_per_row,
                "implied_numpy_seconds": rows_learnt * seconds_per_row,
            }
        )

    def tables(self, results: Results) -> list[Table]:
        return [
            Table(
                "combined",
                "Scores and speed of the combined methods",
                "Mean ± standard error over the repeats. Epochs are medians, with the share of "
                "runs at the cap if there are any. The baseline is plain PBP "
                "for a fixed number of epochs. The others learn from mini-batches and stop by "
                f"GL, under the {reading_of(results)} of the likelihood. A speed-up is the "
                "baseline's mean wall time over the method's. NumPy's is implied, not measured: "
                "it is that engine's time for a row, from a few batches, times the rows learnt, "
                "and leaves out validation. That engine has one worker only.",
                combined_rows(results),
                [
                    DATASET,
                    METHOD,
                    RUNS,
                    RMSE,
                    LOG_LIKELIHOOD,
                    Epochs("median_epochs", "Epochs"),
                    Column("train_seconds", "Seconds"),
                    Column("speed_up", "Measured", 2, "Speed-up"),
                    Column("implied_numpy_speed_up", "NumPy, implied", 1, "Speed-up"),
                    Column("workers", "Workers", 0),
                    Column("cores", "Cores", 0),
                ],
            )
        ]

    def claims(self) -> list[Claim]:
        statement = (
            f"GL, batches of 16 and four workers train over {PAPER_SPEED_UP} times as fast "
            "(compiled engine)"
        )
        methods = ("baseline", "workers-1", "workers-4")
        return [Claim(statement, LARGE_SETS, methods, _judge_speed, "combined")]

    def headline(self, results: Results) -> str:
        rows = combined_rows(results).query("method == 'workers-4'")
        return (
            f"With GL and four workers on {rows['cores'].min():g} cores, compiled code gains "
            f"{_on_each_set(rows, 'speed_up')}, where the paper has over {PAPER_SPEED_UP}×."
        )

    def figures(self) -> Sequence[Plot]:
        from pbpbench.experiments.benatan.figures.combined import FIGURES

        return FIGURES


def reading_of(results: Results) -> str:
    """The runs of release 1.0, which lack this score, knew only the per-row reading."""
    is_first = "numpy_row_microseconds" not in results.runs
    return READINGS["per-row" if is_first else results.settings["stopping_likelihood"]]


def combined_rows(results: Results) -> pd.DataFrame:
    """Scores and speed-ups by data set and method."""
    scores = ("rmse", "log_likelihood", "epochs", "train_seconds")
    rows = summary_rows(results.summary, *scores, plain=("workers", "cores", "oversubscribed"))
    rows = rows.merge(speed_ups(results.runs, "train_seconds", "baseline", "speed_up"))
    crowded = rows["oversubscribed"] > 0
    rows = rows.assign(oversubscribed=crowded, note=crowded.map({True: CROWDED}))
    runs = results.runs.assign(seconds=results.runs.get("implied_numpy_seconds"))
    implied = speed_ups(runs, "seconds", "baseline", "implied_numpy_speed_up")
    return rows.merge(epoch_rows(results.runs)).merge(implied)


def _on_each_set(rows: pd.DataFrame, column: str) -> str:
    return listed(f"{row[column]:.1f}× on {row['dataset']}" for row in rows.to_dict("records"))


def _judge_speed(results: Results) -> Finding:
    rows = combined_rows(results)
    one, four = (rows[rows["method"] == method] for method in ("workers-1", "workers-4"))
    notes = [f"This leans on the {reading_of(results)} of the likelihood."]
    if (at_cap := four["at_cap_percent"].mean()) > 0:
        notes.append(f"GL never fired in {at_cap:.0f}% of the runs.")
    if four["oversubscribed"].any():
        notes.append(f"There were {CROWDED}: four on {four['cores'].min():g}.")
    if one["implied_numpy_speed_up"].notna().all():
        implied = _on_each_set(one, "implied_numpy_speed_up")
        notes.append(f"With one worker, the NumPy engine's time for a row implies {implied}.")
    fast_enough = four["speed_up"] > PAPER_SPEED_UP
    return Finding(
        overall(Verdict.REPRODUCED if is_fast else Verdict.WORSE for is_fast in fast_enough),
        f"The speed-up is {_on_each_set(four, 'speed_up')}.",
        " ".join(notes),
    )
