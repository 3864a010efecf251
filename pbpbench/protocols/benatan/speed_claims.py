"""What batches and the combined methods gain and cost, and the PBP paper's claims on that."""

from dataclasses import replace
from functools import partial

import pandas as pd

from pbpbench.evaluation.methods import LARGE_SETS
from pbpbench.evaluation.statistics import speed_ups
from pbpbench.protocols.benatan.speed import BATCH_SETS, FULL_SIZES, SIZES
from pbpbench.protocols.benatan.stopping import KEPT, OURS
from pbpbench.protocols.benatan.stopping_claims import STOPPING
from pbpbench.protocols.benatan.table1 import Epochs, epoch_rows
from pbpbench.report.claims import (
    MARGIN_NATS,
    Claim,
    Finding,
    Subject,
    Verdict,
    across_readings,
    overall,
    rounded_bound,
)
from pbpbench.report.comparisons import Comparison, tests_table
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
from pbpbench.runner.store.results import Results

SPEED = "Speed-ups (Figures 2, 3), if their program was interpreted, which is our guess"
_GUESS = (
    "The paper names no language. We guess that its program was interpreted, as the NumPy engine "
    "is."
)
BATCH_SPEED_UP, BATCH_SPEED_UP_ON_YEAR = 5, 7.5
COMBINED_SPEED_UP = 11
CROWDED = "more workers than cores"
COST = Comparison(
    "Large batches cost",
    BATCH_SETS,
    tuple((name, "batch-1") for name in FULL_SIZES),
    (LOG_LIKELIHOOD,),
)
GUARDED_COST = Comparison(
    "If they end early",
    BATCH_SETS,
    tuple((f"batch-{size}", "batch-1") for size in FULL_SIZES.values()),
    (LOG_LIKELIHOOD,),
)


def batch_tables(results: Results) -> list[Table]:
    return [
        Table(
            "mini-batch",
            "Scores and speed by batch size",
            "Mean ± standard error over the repeats. A speed-up is size 1's mean wall "
            "time over this size's. The compiled engine is timed over whole fits, and "
            "gives the test scores; the NumPy engine is timed on a few batches from the "
            "fitted posterior. A batch that would overshoot ends early, so an update can have "
            "fewer rows than the size. Full batches never do, and are not timed.",
            batch_rows(results),
            [
                DATASET,
                Column("batch_size", "Size", 0),
                Column("batches", "Batches"),
                RUNS,
                RMSE,
                LOG_LIKELIHOOD,
                Column("rows_per_update", "Rows an update", 1),
                Column("row_microseconds", "µs a row", group="Compiled"),
                Column("speed_up", "Speed-up", 2, "Compiled"),
                Column("numpy_row_microseconds", "µs a row", group="NumPy"),
                Column("numpy_speed_up", "Speed-up", 2, "NumPy"),
            ],
        ),
        tests_table(
            "mini-batch-tests", "Mini-batches: paired tests", results, [COST, GUARDED_COST]
        ),
    ]


def batch_rows(results: Results) -> pd.DataFrame:
    """Scores and speed-ups by data set and batch size."""
    plain = ["batch_size", "rows_per_update", "row_microseconds", "numpy_row_microseconds"]
    rows = summary_rows(results.summary, "rmse", "log_likelihood", "train_seconds", plain=plain)
    runs = results.runs.reindex(columns=["dataset", "method", "repeat", "train_seconds", plain[-1]])
    for seconds, name in [("train_seconds", "speed_up"), (plain[-1], "numpy_speed_up")]:
        rows = rows.merge(speed_ups(runs, seconds, "batch-1", name))
    return rows.assign(batches=rows["method"].map(dict.fromkeys(FULL_SIZES, "full")))


def _span(speed_ups: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{each:.1f}×" for each in (speed_ups.min(), speed_ups.max())))


def _judge_batches(threshold: float, results: Results) -> Finding:
    by_dataset = batch_rows(results).groupby("dataset")
    best, compiled = by_dataset["numpy_speed_up"].max(), by_dataset["speed_up"].max()
    least = rounded_bound(best.min(), ".0f", is_upper=False)
    verdicts = [Verdict.REPRODUCED if each > threshold else Verdict.WORSE for each in best]
    return Finding(
        overall(verdicts),
        f"In the NumPy engine the best size gives {_span(best)}, which is over {threshold:g}× on "
        f"{verdicts.count(Verdict.REPRODUCED)} of {len(best)} sets.",
        f"{_GUESS} That is timed on a few batches from the fitted model. The compiled engine, with "
        f"no interpreter to save, gains {_span(compiled)}.",
        f"we get {least}× or more, and {_span(compiled)} compiled",
    )


def _faster(threshold: float, where: str, datasets: tuple[str, ...]) -> Claim:
    statement = f"Mini-batches train over {threshold:g} times as fast {where}"
    words = f"batches of rows are over {threshold:g}× as fast"
    claim = Subject(SPEED, "mini-batch", datasets, tuple(SIZES)).claim(statement, words)
    return claim(partial(_judge_batches, threshold))


def _cost(comparison: Comparison, results: Results) -> Finding:
    """Noise must not refute a cost, so that takes intervals which keep it within the margin."""
    tests = comparison.tests(results)
    losers = {contrast.dataset for contrast, test in tests.items() if test.interval[1] < 0}
    hardest_hit = min(tests, key=lambda contrast: tests[contrast].difference)
    worst = -min(test.interval[0] for test in tests.values())
    otherwise = Verdict.UNCLEAR if worst > MARGIN_NATS else Verdict.DIFFERS
    loss = f"{-tests[hardest_hit].difference:.3f} nats, on {hardest_hit.dataset}"
    return Finding(
        Verdict.REPRODUCED if losers else otherwise,
        f"size 32 or 64 is significantly below size 1 on {len(losers)} of {len(results.datasets)} "
        f"sets. The largest mean loss is {loss}, and the intervals allow up to "
        f"{rounded_bound(worst, '.3f', is_upper=True)}.",
        figure=f"the largest mean loss is {loss}",
    )


@Subject("The cost of batches (Figure 2)", "mini-batch-tests", BATCH_SETS, COST.methods).claim(
    "Large batches cost some sets log-likelihood",
    "large batches cost some sets accuracy",
    beside=("batch-32", "batch-64"),
    reason="The paper does not say how a batch's rows combine.",
)
def _large_batches_cost(results: Results) -> Finding:
    """By full batches, since ending them early is a guard of ours."""
    full = _cost(COST, results)
    note = "The paper does not say how a batch's rows combine, so that rule is ours."
    if GUARDED_COST.tests(results):
        note += f" If batches end early, as is our default, {_cost(GUARDED_COST, results).evidence}"
    return replace(full, evidence=f"With full batches, {full.evidence}", note=note)


BATCH_CLAIMS = (
    _faster(BATCH_SPEED_UP, "on every set", BATCH_SETS),
    _faster(BATCH_SPEED_UP_ON_YEAR, "on year", ("year",)),
    _large_batches_cost,
)


def combined_rows(results: Results) -> pd.DataFrame:
    """By data set and method. `speed_up` is `epoch_gain` times `fewer_epochs_gain`."""
    scores = ("rmse", "log_likelihood", "epochs", "train_seconds")
    plain = ("workers", "cores", "oversubscribed", "timed_epochs")
    rows = summary_rows(results.summary, *scores, plain=plain)
    runs = results.runs.reindex(columns=["dataset", "method", "repeat", *scores])
    for score, name in ("train_seconds", "speed_up"), ("epochs", "fewer_epochs_gain"):
        by_engine = runs.groupby(runs["method"].str.startswith("numpy-"))
        gains = [
            speed_ups(own, score, "numpy-baseline" if is_numpy else "baseline", name)
            for is_numpy, own in by_engine
        ]
        rows = rows.merge(pd.concat(gains))
    crowded = rows["oversubscribed"] > 0
    return rows.assign(
        engine=rows["method"].str.startswith("numpy-").map({True: "NumPy", False: "compiled"}),
        epoch_gain=rows["speed_up"] / rows["fewer_epochs_gain"],
        oversubscribed=crowded,
        note=crowded.map({True: CROWDED}),
    ).merge(epoch_rows(results.runs))


def combined_table(results: Results) -> Table:
    settings = results.settings
    # The runs of release 1.0 have neither score, and knew only the per-row reading.
    can_choose = {"timed_epochs", "numpy_row_microseconds"} & set(results.runs)
    reading = settings["stopping_likelihood"] if can_choose else "per-row"
    notes = {
        "numpy-baseline": f" numpy-baseline's time is that of {settings['timed_epochs']} whole "
        f"epochs, scaled to {settings['epochs']}; its scores are the compiled engine's, which "
        "makes the same updates.",
        "per-row": " per-row is one worker under our own reading, and is not timed.",
    }
    return Table(
        "combined",
        "Scores and speed of the combined methods",
        "Mean ± standard error over the repeats. Epochs are medians, with the share of runs at the "
        "cap if there are any. A baseline is plain PBP for a fixed number of epochs. The others "
        f"learn from mini-batches and stop by GL, under the {reading} reading of the likelihood. A "
        "speed-up is the mean wall time of the same engine's baseline over the method's, and is "
        "the gain for an epoch times the gain by fewer epochs."
        + "".join(note for method, note in notes.items() if method in results.methods),
        combined_rows(results),
        [
            DATASET,
            METHOD,
            RUNS,
            LOG_LIKELIHOOD,
            Epochs("median_epochs", "Epochs"),
            Column("train_seconds", "Seconds"),
            Column("epoch_gain", "An epoch", 2, "Speed-up"),
            Column("fewer_epochs_gain", "Fewer epochs", 2, "Speed-up"),
            Column("speed_up", "In all", 2, "Speed-up"),
            Column("workers", "Workers", 0),
            Column("cores", "Cores", 0),
        ],
    )


def _judge_combined(results: Results) -> Finding:
    """The joint reading is timed. Ours has its own epochs, at the time that an epoch took there."""
    rows = combined_rows(results).set_index("method")
    four, epochs = rows.loc["numpy-workers-4"], rows["epochs"]
    ours = four["epoch_gain"] * epochs["numpy-baseline"] / epochs["per-row"]
    gains = {"per-row": ours, "joint": four["speed_up"]}
    notes = [
        _GUESS,
        "The joint reading was chosen by looking at results. Ours is not timed: it takes one "
        "worker's epochs, at the joint runs' gain for an epoch. Which epoch is kept changes no "
        "time, and the other 14 readings were not run.",
    ]
    if pd.notna(compiled := rows["speed_up"].get("workers-4")):
        notes.append(f"The compiled engine, with no interpreter to save, gains {compiled:.1f}×.")
    if four["oversubscribed"]:
        notes.append(
            f"Four workers on {four['cores']:g} cores can confirm a speed-up, but not refute one."
        )
    finding = Finding(
        Verdict.REPRODUCED if ours > COMBINED_SPEED_UP else Verdict.WORSE,
        f"Under our reading GL trains for {epochs['per-row']:.0f} epochs against "
        f"{epochs['numpy-baseline']:.0f}, so the NumPy engine's gain is about {ours:.2f}×"
        f"{', if anything a slow-down' if ours < 1 else ''}. Under the joint reading it gains "
        f"{four['speed_up']:.1f}× ± {four['speed_up_se']:.1f}: {four['epoch_gain']:.1f}× for an "
        f"epoch, and {four['fewer_epochs_gain']:.1f}× by fewer epochs.",
        " ".join(notes),
        f"{four['speed_up']:.0f}× under the joint reading, and {ours:.2f}× under ours",
    )
    holds = {
        str(OURS._replace(likelihood=likelihood, kept=kept)): bool(gain > COMBINED_SPEED_UP)
        for likelihood, gain in gains.items()
        for kept in KEPT
    }
    if four["oversubscribed"] and not any(holds.values()):
        return replace(finding, verdict=Verdict.WITHHELD)
    return across_readings(finding, STOPPING, holds)


def _faster_combined(dataset: str) -> Claim:
    statement = f"GL, batches of 16 and four workers train over {COMBINED_SPEED_UP} times as fast"
    claim = Subject(SPEED, "combined", (dataset,)).claim(
        f"{statement} on {dataset}",
        f"over {COMBINED_SPEED_UP}× with early stopping and four workers",
        methods=("numpy-baseline", "numpy-workers-4", "per-row"),
        beside=("baseline", "workers-4"),
        reason="When GL stops depends on how its likelihood is read.",
    )
    return claim(_judge_combined)


COMBINED_CLAIMS = list(map(_faster_combined, LARGE_SETS))
