"""The PBP paper's four figures, and ours on the readings and on the probabilities."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pbpbench.data.wording import counted
from pbpbench.protocols.benatan.speed import SIZES
from pbpbench.protocols.benatan.speed_claims import (
    BATCH_SPEED_UP,
    COMBINED_SPEED_UP,
    batch_rows,
    combined_rows,
)
from pbpbench.protocols.benatan.stopping import OURS, READINGS
from pbpbench.protocols.benatan.stopping_claims import WORDS, reading_rows
from pbpbench.protocols.benatan.table1 import at_cap
from pbpbench.protocols.benatan.table2 import TABLE_2, UNCERTAINTY
from pbpbench.report.presentation import Plot
from pbpbench.report.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    WIDTH,
    literal,
    log_x,
    new_figure,
    panels,
    shared_legend,
)
from pbpbench.report.table import Column
from pbpbench.runner.store.results import Results

_TITLES = {"gl": "GL", "pq": "PQ", "patience": "Patience"}
_TITLES |= {"gl-joint": "GL, joint", "pq-joint": "PQ, joint"}


def _draw_stopping(score: str, results: Results) -> Figure:
    runs, datasets = results.runs, results.datasets
    methods = [method for method in _TITLES if method in set(runs["method"])] or ["baseline"]
    figure = new_figure(1.3 * len(datasets) + 1, min(WIDTH, 2.6 + 1.5 * len(methods)))
    grid = figure.subplots(len(datasets), len(methods), sharex=True, sharey="row", squeeze=False)
    for row, (dataset, info) in zip(grid, datasets.items(), strict=True):
        here = runs[runs["dataset"] == dataset]
        for ax, method in zip(row, methods, strict=True):
            _cloud(ax, here[here["method"] == "baseline"], score, ORANGE, "o", "--")
            if method != "baseline":
                _cloud(ax, here[here["method"] == method], score, GREEN, "^", "-")
            ax.grid(False)
        rmse = f"RMSE ({literal(info.unit, 12)})" if info.unit else "RMSE"
        label = rmse if score == "rmse" else "log-likelihood"
        row[0].set_ylabel(f"{literal(dataset, 20)}\nTest {label}", fontsize=7)
    for ax, method in zip(grid[0], methods, strict=True):
        ax.set_title(_TITLES.get(method, "Baseline"))
    fixed, cap, floor = (results.settings[key] for key in ("epochs", "max_epochs", "window"))
    _epoch_axis(grid[0, 0], sorted({floor, fixed, cap}))
    figure.supxlabel("Epochs trained")
    figure.align_ylabels()
    _stopping_legend(figure, fixed, cap)
    return figure


def _cloud(ax: Axes, runs: pd.DataFrame, score: str, colour: str, marker: str, dashes: str) -> None:
    if runs.empty:
        return
    capped = at_cap(runs)
    stopped = runs[~capped]
    ax.plot(stopped["epochs"], stopped[score], marker, color=colour, alpha=0.7, mew=0, ms=4)
    ax.plot(runs["epochs"][capped], runs[score][capped], "x", color=BLACK, ms=3.5, mew=0.7)
    ax.axvline(runs["epochs"].median(), color=colour, linestyle=dashes, linewidth=0.7, zorder=1)
    ax.axhline(runs[score].median(), color=colour, linestyle=dashes, linewidth=0.7, zorder=1)


def _epoch_axis(ax: Axes, ticks: list[int]) -> None:
    if ticks[-1] >= 500 and ticks[-2] <= 40:
        ticks = sorted([*ticks, 150])
    ax.set_xscale("log")
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_xticks([], minor=True)
    ax.set_xlim(ticks[0] / 1.4, ticks[-1] * 1.4)


def _stopping_legend(figure: Figure, fixed: int, cap: int) -> None:
    handles = [
        Line2D([], [], ls="", marker="o", color=ORANGE, label=f"Baseline: {fixed} epochs"),
        Line2D([], [], ls="--", lw=0.9, color=ORANGE, label="The baseline's medians"),
        Line2D([], [], ls="", marker="^", color=GREEN, label="Stopped by the rule"),
        Line2D([], [], ls="-", lw=0.9, color=GREEN, label="The rule's medians"),
        Line2D([], [], ls="", marker="x", color=BLACK, label=f"Ran to the cap of {cap}"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=3)


EARLY_STOPPING = (
    Plot(
        "pbp-figure1",
        "Figure 1: early stopping",
        "Each run's epochs against its test log-likelihood (nats per row; higher is better), for "
        "each data set and rule. As in the paper, the baseline is orange, the rule green, and "
        "lines are medians.",
        partial(_draw_stopping, "log_likelihood"),
    ),
    Plot(
        "pbp-figure1-rmse",
        "Figure 1, by RMSE",
        "The same runs by their test RMSE (lower is better).",
        partial(_draw_stopping, "rmse"),
        appendix=True,
    ),
)


def _draw_readings(results: Results) -> Figure | None:
    rows = reading_rows(results)
    if rows.empty or rows["cells"].isna().any():
        return None
    figure = new_figure(4.8)
    cells, claims = figure.subplots(1, 2, sharey=True, width_ratios=(1, 2))
    colours = [BLUE if reading == OURS else SKY for reading in READINGS]
    cells.bar_label(cells.barh(rows.index, rows["cells"], color=colours), padding=2, size=7)
    names = [f"{reading} (ours)" if reading == OURS else str(reading) for reading in READINGS]
    cells.set_yticks(rows.index, names, size=7)
    total = rows["of_cells"].max()
    cells.set(xlim=(0, total), ylim=(len(rows) - 0.4, -0.6), xlabel=f"Cells reproduced, of {total}")
    cells.set_ylabel("Likelihood of the rows, epochs tested, epoch kept")
    cells.grid(False, axis="y")

    judged = {key: claim for key, claim in WORDS.items() if key in rows}
    for place, key in enumerate(judged):
        for holds, marker, colour in (True, "o", GREEN), (False, "x", GREY):
            where = rows.index[rows[key] == holds]
            label = ("Holds" if holds else "Does not") if place == 0 else None
            claims.plot([place] * len(where), where, marker, color=colour, label=label)
    labels = [
        f"{textwrap.fill(claim.statement, 13)}\n({rows[key].sum()} of {len(rows)})"
        for key, claim in judged.items()
    ]
    claims.set_xticks(range(len(judged)), labels, size=6.5)
    claims.set_xlim(-0.5, len(WORDS) - 0.5)
    claims.grid(False, axis="x")
    claims.set_visible(bool(judged))
    if judged:
        figure.legend(loc="outside upper right", ncols=2)
    return figure


READINGS_TRIED = Plot(
    "readings",
    "What each reading of the stopping rules reproduces",
    "A row for each way to fill in what the paper leaves open. Left: how many cells of Table 1 "
    "are reproduced. Right: which of the paper's claims in words hold.",
    _draw_readings,
    appendix=True,
)


_ENGINES: dict[str, dict[str, Any]] = {
    "NumPy": {"marker": "o", "ls": "", "label": "NumPy engine"},
    "compiled": {"marker": "^", "ls": "", "label": "Compiled engine", "mfc": "white"},
}


def _point(ax: Axes, row: Mapping[Any, Any], x: str, y: str, colour: Any, engine: str) -> None:
    """With bars of one standard error, where the row has them."""
    xerr, yerr = (0 if pd.isna(error := row.get(f"{key}_se")) else error for key in (x, y))
    ax.errorbar(row[x], row[y], yerr, xerr, color=colour, elinewidth=0.8, **_ENGINES[engine])


def _frame(ax: Axes, rows: pd.DataFrame, dataset: str, paper: float | None, nats: float) -> None:
    """Title and scales of one data set's panel, which spans `nats`."""
    middle = (rows["log_likelihood"].min() + rows["log_likelihood"].max()) / 2
    ax.set(title=literal(dataset, 24), ylim=(middle - nats / 2, middle + nats / 2))
    if paper:
        ax.axvline(paper, color=GREY, linestyle="--", linewidth=0.8)
    log_x(ax, "×")


def _span(rows: pd.DataFrame) -> float:
    """Nats for every panel: so many that noise looks flat, and that a real loss does not."""
    scores = rows.groupby("dataset")["log_likelihood"]
    noise = rows["log_likelihood_se"].fillna(0).max()
    return float(max(0.2, 1.5 * (scores.max() - scores.min()).max() + 4 * noise))


def _key(colours: Mapping[str, Any], paper: float | None) -> list[Line2D]:
    handles = [Line2D([], [], lw=4, color=colour, label=name) for name, colour in colours.items()]
    handles += [Line2D([], [], color=BLACK, **look) for look in _ENGINES.values()]
    if paper:
        handles.append(Line2D([], [], ls="--", lw=0.8, color=GREY, label=f"The paper's {paper:g}×"))
    return handles


_SIZE_COLOURS = {name: colormaps["viridis"](0.15 * place) for place, name in enumerate(SIZES)}


def _draw_batches(results: Results) -> Figure | None:
    rows = batch_rows(results).dropna(subset="speed_up")
    if rows.empty:
        return None
    groups = rows.groupby("dataset", sort=False)
    figure, axes = panels(len(groups))
    paper = BATCH_SPEED_UP if any(map(results.is_paper_data, results.datasets)) else None
    gains = rows[["speed_up", "numpy_speed_up"]]
    for ax, (dataset, here) in zip(axes, groups, strict=True):
        for row in here.to_dict("records"):
            for column, engine in ("speed_up", "compiled"), ("numpy_speed_up", "NumPy"):
                _point(ax, row, column, "log_likelihood", _SIZE_COLOURS[row["method"]], engine)
        ax.set_xlim(gains.min(axis=None) / 1.3, max(gains.max(axis=None), paper or 0) * 1.3)
        _frame(ax, here, dataset, paper if results.is_paper_data(dataset) else None, _span(rows))
    figure.supxlabel("Speed-up over batch size 1")
    figure.supylabel("Test log-likelihood (nats)")
    sizes = {f"Size {SIZES[name]}": _SIZE_COLOURS[name] for name in rows["method"].unique()}
    columns = 5 if len(groups) > 1 else 3
    figure.legend(handles=_key(sizes, paper), loc="outside upper center", ncols=columns)
    return figure


MINI_BATCH = Plot(
    "pbp-figure2",
    "Figure 2: mini-batches",
    "Mean test log-likelihood against speed-up for each batch size, with bars of one standard "
    "error. All panels span the same nats. The NumPy engine is interpreted, as we guess the "
    "paper's program was. It was only timed: the scores are those of the compiled engine, "
    "which makes the same updates. These batches may end early; the table also has full ones.",
    _draw_batches,
)


_SET_UPS = {
    "baseline": ("Baseline", ORANGE),
    "workers-1": ("GL, batches, 1 worker", BLUE),
    "workers-2": ("GL, batches, 2 workers", GREEN),
    "workers-4": ("GL, batches, 4 workers", RED),
}


def _draw_combined(results: Results) -> Figure | None:
    rows = combined_rows(results).dropna(subset="speed_up")
    if rows.empty:
        return None
    rows["set_up"] = rows["method"].str.removeprefix("numpy-")
    groups = rows.groupby("dataset", sort=False)
    figure = new_figure(2.6 * len(groups) + 0.7)
    grid = figure.subplots(len(groups), 2, squeeze=False)
    for (scores, parts), (dataset, here) in zip(grid, groups, strict=True):
        for row in here.to_dict("records"):
            look = _SET_UPS[row["set_up"]][1], row["engine"]
            _point(scores, row, "speed_up", "log_likelihood", *look)
            _point(parts, row, "epoch_gain", "fewer_epochs_gain", *look)
        paper = COMBINED_SPEED_UP if results.is_paper_data(dataset) else None
        _frame(scores, here, dataset, paper, _span(rows))
        cores = here["cores"].min()
        scores.set(
            title=f"{literal(dataset, 24)}, on {counted(int(cores), 'core')}",
            xlabel="Speed-up over the same engine's baseline",
            ylabel="Test log-likelihood (nats)",
        )
        log_x(parts, "×")
        parts.set_ylim(0, 1.1 * parts.get_ylim()[1])
        if paper:
            across = np.geomspace(*parts.get_xlim())
            parts.plot(across, paper / across, "--", color=GREY, lw=0.8, scalex=False, scaley=False)
        parts.yaxis.set_major_formatter("{x:g}×")
        parts.set(
            title="The speed-up's two factors",
            xlabel="Gain for an epoch",
            ylabel="Gain by fewer epochs",
        )
    paper = COMBINED_SPEED_UP if any(map(results.is_paper_data, results.datasets)) else None
    colours = dict(_SET_UPS[name] for name in rows["set_up"].unique())
    figure.legend(handles=_key(colours, paper), loc="outside upper center", ncols=4)
    return figure


COMBINED = Plot(
    "pbp-figure3",
    "Figure 3: combined methods",
    "Left: mean test log-likelihood against the speed-up in wall time, with bars of one "
    "standard error. Right: that speed-up is the gain for an epoch times the gain by fewer "
    "epochs. Unless it was set, GL takes the joint reading, not ours. The NumPy engine is "
    "interpreted, as we guess the paper's program was. Its baseline's time is scaled up from a "
    "few whole epochs.",
    _draw_combined,
)


# The network is green and the forest orange, as in the paper. A second set-up is hatched.
_CLASSIFIERS = {
    "pbp": ("PBP", BLUE, ""),
    "pbp-moderated": ("PBP, moderated head", BLUE, "////"),
    "mlp-200": ("Neural network, batches of 200", GREEN, ""),
    "mlp-32": ("Neural network, batches of 32", GREEN, "////"),
    "forest": ("Random forest", ORANGE, ""),
}
_ABOVE: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": 6}


def _draw_classifiers(scores: Sequence[Column], left_out: str, results: Results) -> Figure | None:
    ran = set(results.runs["method"]) - {left_out}
    if not (methods := [method for method in _CLASSIFIERS if method in ran]):
        return None
    figure = new_figure(1.45 * len(scores) + 0.8)
    axes = figure.subplots(len(scores), sharex=True)
    for ax, score in zip(axes, scores, strict=True):
        _bars(ax, results, methods, score)
    axes[-1].set_xticks(range(len(results.datasets)), [literal(s, 20) for s in results.datasets])
    figure.align_ylabels()
    shared_legend(figure, list(axes), columns=3)
    return figure


def _bars(ax: Axes, results: Results, methods: list[str], score: Column) -> None:
    datasets, width = list(results.datasets), 0.88 / max(len(methods), 3)
    summary = results.summary.set_index(["method", "dataset"])
    for place, method in enumerate(methods):
        label, colour, hatch = _CLASSIFIERS[method]
        rows = summary.loc[method].reindex(datasets)
        x = np.arange(len(datasets)) + width * (place - (len(methods) - 1) / 2)
        errors = rows[f"{score.key}_se"].fillna(0)
        look: dict[str, Any] = {"color": colour, "hatch": hatch, "ec": "white", "lw": 0.5}
        ax.bar(x, rows[score.key], width, yerr=errors, error_kw={"lw": 0.8}, label=label, **look)
        for name, across, value, error in zip(datasets, x, rows[score.key], errors, strict=True):
            top, printed = value + error, TABLE_2.values.get((name, method))
            if printed and score in TABLE_2.scores and results.is_paper_data(name):
                paper = printed[TABLE_2.scores.index(score)]
                ax.plot(across, paper, "D", ms=3, color=BLACK, mfc="white", label="The paper's PBP")
                top = max(top, paper)
            if np.isfinite(value):  # Bars start at 0, so small differences need their numbers.
                ax.annotate(f"{value:.3f}", (across, top), (0, 3), **_ABOVE)
    ax.margins(x=0.01, y=0.15)
    ax.grid(False, axis="x")
    ax.set_ylabel(score.heading)
    if score in TABLE_2.scores:
        ax.set(ylim=(0, 1.14), yticks=[0, 0.25, 0.5, 0.75, 1])


CLASSIFICATION = (
    Plot(
        "pbp-figure4",
        "Figure 4: classification",
        "Mean test accuracy, and macro precision, recall and F-score, with bars of one standard "
        "error; higher is better. The paper prints numbers for PBP only, and does not give its "
        "network's batch size.",
        partial(_draw_classifiers, TABLE_2.scores, "pbp-moderated"),
    ),
    Plot(
        "classification-uncertainty",
        "The quality of the probabilities",
        "Means over the same runs, with bars of one standard error; lower is better. Log loss is "
        "in nats per row.",
        partial(_draw_classifiers, UNCERTAINTY, ""),
        appendix=True,
    ),
)
