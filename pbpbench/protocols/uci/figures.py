"""The figures of the leaderboard, the gap splits and active learning."""

from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pbpbench.evaluation.scores import COVERAGE_COLUMNS, LEVELS
from pbpbench.protocols.uci.active_learning import model_and_way
from pbpbench.protocols.uci.methods import METHODS
from pbpbench.protocols.uci.published import comparable
from pbpbench.protocols.uci.standings import has_few_values, timed_alike
from pbpbench.report.presentation import Plot
from pbpbench.report.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    literal,
    log_x,
    log_y,
    panels,
    series,
    shared_legend,
)
from pbpbench.report.table import summary_rows
from pbpbench.runner.store.results import Results

_CLOCK_TICK = 1e-4
"""Seconds. A coarse CPU clock can give 0, which has no place on a logarithmic axis."""
_FARTHEST_BEHIND = 10.0
"""Nats. A mean further below the best is written out, as its point would squeeze the others."""
_SPLITS_BEHIND = 0.5
"""Nats. Single splits are shown down to so far below the lowest mean or published line."""
_LINEAR_RANGE = 4
"""Where the worst CRPS is more than so many times the best, its axis is logarithmic."""
_LABELS = {"crps": "Test CRPS (lower is better)", "log_likelihood": "Test log-likelihood (nats)"}


def _styles(results: Results) -> dict[str, dict[str, Any]]:
    """Our methods look the same whichever of them ran; the user's take the looks left over."""
    places = {method: place for place, method in enumerate(METHODS) if method in results.methods}
    free = (place for place in count() if place not in places.values())
    return {
        method: series(places[method] if method in places else next(free))
        | {"label": literal(method)}
        for method in results.methods
    }


def _columns(datasets: int) -> int:
    return 2 if datasets == 4 else 3


def _panels(datasets: int, height: float = 1.9) -> tuple[Figure, list[Axes]]:
    return panels(datasets, columns=_columns(datasets), height=height)


def _scores_by_method(score: str, splits: str, results: Results) -> Figure | None:
    """A panel a data set, and in it a row a method. `splits` is the published files' word."""
    runs = results.runs.reindex(columns=["dataset", "method", score]).dropna()
    is_ranked = {
        name: score == "crps" or not has_few_values(info) for name, info in results.datasets.items()
    }
    datasets = [name for name in runs["dataset"].unique() if is_ranked[name] or splits == "gap"]
    if not datasets:
        return None
    methods = [name for name in results.methods if name in set(runs["method"])]
    figure, axes = _panels(len(datasets), height=0.6 + 0.115 * len(methods))
    for place, (ax, dataset) in enumerate(zip(axes, datasets, strict=True)):
        scores = runs[runs["dataset"] == dataset].groupby("method")[score]
        means = scores.mean().reindex(methods)
        lines, floor = [], -np.inf
        if score == "log_likelihood":
            lines = _mark_best_published(ax, results, dataset, splits) if is_ranked[dataset] else []
            floor = min([*means[means >= means.max() - _FARTHEST_BEHIND], *lines]) - _SPLITS_BEHIND
        for row, method in enumerate(methods):
            # Beside the shipped runs, the user's stand out.
            colour = RED if results.borrowed and (dataset, method) not in results.borrowed else BLUE
            if (mean := means[method]) >= floor:
                _draw_scores(ax, scores.get_group(method), row, colour, floor, splits == "gap")
            else:
                words = "no result" if pd.isna(mean) else f"← {mean:.3g}".replace("-", "−")
                text = ax.text(0.02, row, words, va="center", size=6)
                text.set(transform=ax.get_yaxis_transform(), bbox={"fc": "w", "lw": 0, "pad": 0.5})
        ax.set_title(literal(dataset), pad=12 if score == "log_likelihood" else None)
        ax.set_yticks(range(len(methods)), map(literal, methods), size=7)
        ax.tick_params(axis="y", length=0, labelleft=place % _columns(len(datasets)) == 0)
        ax.set_ylim(len(methods) - 0.4, -0.6)
        ax.xaxis.set_major_locator(MaxNLocator(4))
        if score == "crps" and means.max() > _LINEAR_RANGE * means.min() > 0:
            log_x(ax)
    figure.supxlabel(_LABELS[score])
    if any(ax.legend_ for ax in axes):
        shared_legend(figure, axes)
    return figure


def _draw_scores(
    ax: Axes, scores: pd.Series, row: int, colour: str, floor: float, each_split: bool
) -> None:
    """The mean, with its standard error or with every split."""
    error = None if each_split or len(scores) < 2 else scores.sem()
    ax.errorbar(scores.mean(), row, xerr=error, fmt="o", c=colour, ms=3.5, elinewidth=0.9, zorder=3)
    if each_split:
        for marker, shown in ("|", scores[scores >= floor]), ("<", scores[scores < floor]):
            rows = np.full(len(shown), row)
            ax.plot(shown.clip(lower=floor), rows, marker, c=colour, ms=4, mew=0.6, alpha=0.5)


def _mark_best_published(ax: Axes, results: Results, dataset: str, splits: str) -> list[float]:
    """Draws and returns the best figure on our splits, and a better figure on others."""
    published = comparable(results, dataset).dropna(subset="log_likelihood")
    lines, names, values = [], [], []
    best_first = published.sort_values("log_likelihood", ascending=False).to_dict("records")
    for place, row in enumerate(best_first):
        is_same = row["splits"] == splits
        if is_same or place == 0:
            colour, dashes = (GREY, "--") if is_same else (BLACK, ":")
            label = f"Best published, {splits if is_same else 'other'} splits"
            values.append(row["log_likelihood"])
            names.append(row["method"])
            lines.append(ax.axvline(values[-1], c=colour, ls=dashes, lw=0.8, label=label))
        if is_same:
            break
    if lines:
        ax.legend(
            lines,
            names,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            fontsize=6,
            borderaxespad=0.1,
            borderpad=0,
            columnspacing=1,
            handletextpad=0.4,
        )
    return values


def _gap_scores(results: Results) -> Figure | None:
    """By a score that every method has."""
    score = "crps" if results.runs["log_likelihood"].isna().any() else "log_likelihood"
    return _scores_by_method(score, "gap", results)


def _crps_against_time(results: Results) -> Figure | None:
    processor, timed = timed_alike(results)
    rows = summary_rows(results.summary, "crps", "train_seconds").fillna({"crps_se": 0})
    rows = rows[pd.MultiIndex.from_frame(rows[["dataset", "method"]]).isin(timed)].dropna(
        subset="crps"
    )
    if rows.empty:
        return None
    styles = _styles(results)
    figure, axes = _panels(rows["dataset"].nunique())
    for ax, (dataset, own) in zip(axes, rows.groupby("dataset", sort=False), strict=True):
        for row in own.to_dict("records"):
            point = max(row["train_seconds"], _CLOCK_TICK), row["crps"]
            ax.errorbar(*point, row["crps_se"], **styles[row["method"]], ls="", elinewidth=0.8)
        ax.set_title(literal(str(dataset)))
        ax.margins(0.12)
        log_x(ax)
        if own["crps"].max() > _LINEAR_RANGE * own["crps"].min() > 0:
            log_y(ax)
    figure.supxlabel(f"Training time, in CPU seconds on {literal(processor, 60)}")
    figure.supylabel(_LABELS["crps"])
    shared_legend(figure, axes, first=[style["label"] for style in styles.values()])
    return figure


def _calibration(results: Results) -> Figure:
    datasets, styles = results.datasets, _styles(results)
    runs = results.extras["calibration"]
    curves = runs.groupby(["dataset", "method"], sort=False)[COVERAGE_COLUMNS].mean()
    figure, axes = _panels(len(datasets))
    for ax, dataset in zip(axes, datasets, strict=True):
        ax.axhline(0, color=GREY, linestyle="--", linewidth=0.8, label="Calibrated")
        for method in styles:
            if (dataset, method) in curves.index:
                excess = 100 * (curves.loc[(dataset, method), :].to_numpy() - LEVELS)
                ax.plot(100 * LEVELS, excess, ms=3, markevery=2, lw=0.9, **styles[method])
        ax.set(title=literal(dataset), xlim=(0, 100))
    figure.supxlabel("Level of the central interval (%)")
    figure.supylabel("Coverage minus level (points)")
    shared_legend(figure, axes)
    return figure


def _learning_curves(results: Results) -> Figure:
    datasets = results.datasets
    models = list(dict.fromkeys(model_and_way(method)[0] for method in results.methods))
    figure, axes = _panels(len(datasets))
    for ax, dataset in zip(axes, datasets, strict=True):
        curves = results.extras["curves"].query("dataset == @dataset")
        usual = []
        for method, own in curves.groupby("method", sort=False):
            model, way = model_and_way(method)
            by_step = own.groupby("added")["rmse"]
            mean, error = by_step.mean(), by_step.sem().fillna(0)
            colour, dashes = series(models.index(model))["color"], "-" if way == "active" else "--"
            ax.plot(mean, color=colour, linestyle=dashes, label=literal(method))
            ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
            usual += [*by_step.quantile(0.75), *(mean + error).iloc[[0, -1]]]
        published = comparable(results, dataset).set_index("method")["rmse"]
        if len(published) and not results.manifest.overrides:
            end = curves["added"].max()
            ax.plot(
                end, published["PBP-R"], "o", c=BLACK, mfc="none", label="Published PBP, random"
            )
            ax.plot(end, published["PBP-A"], "o", c=BLACK, label="Published PBP, active")
            usual += [published["PBP-R"], published["PBP-A"]]
        # One repeat's outlier at one step would otherwise flatten all the curves.
        top = min(ax.get_ylim()[1], 1.05 * max(usual))
        ax.set_ylim(ax.dataLim.ymin - 0.05 * (top - ax.dataLim.ymin), top)
        ax.set_title(literal(dataset))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.supxlabel("Rows added to the first 20")
    figure.supylabel("Test RMSE")
    shared_legend(figure, axes, columns=len(models) + 1)
    return figure


_LINES = (
    "Lines mark the best published scores, where every method has run all the splits; the table "
    "gives their sources. A mean far behind the best is written out."
)
LEADERBOARD = (
    Plot(
        "leaderboard",
        "CRPS",
        "Mean test CRPS, with bars of one standard error. Further left is better.",
        partial(_scores_by_method, "crps", "standard"),
    ),
    Plot(
        "leaderboard-log-likelihood",
        "Log-likelihood",
        "The same for the methods that have a density, on the sets where it is ranked. Further "
        f"right is better. {_LINES}",
        partial(_scores_by_method, "log_likelihood", "standard"),
    ),
    Plot(
        "leaderboard-time",
        "CRPS against time",
        "Mean test CRPS against the mean CPU time of a fit, for the methods that one processor "
        "timed. Down and to the left is better.",
        _crps_against_time,
    ),
    Plot(
        "leaderboard-calibration",
        "Calibration",
        "The share of test rows inside each central interval, minus the interval's level, averaged "
        "over the splits. Above zero, intervals are too wide; below it, too narrow.",
        _calibration,
    ),
)
GAP = Plot(
    "gap",
    "Scores in the gaps",
    "Test log-likelihood in the middle third of each input. A stroke is one input, a dot is the "
    f"mean, and a triangle is a score beyond the panel. {_LINES} If a method has no density, the "
    "figure shows CRPS.",
    _gap_scores,
)
ACTIVE_LEARNING = Plot(
    "active-learning",
    "Learning curves",
    "Mean test RMSE after each addition, with bands of one standard error. A curve that one "
    "outlier lifts may leave its panel. Circles are the final values of Hernández-Lobato and Adams "
    "(2015), where every method has run all the repeats.",
    _learning_curves,
)
