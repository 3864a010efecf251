"""Poland's seven figures. The first four are all from one seed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pbpbench.protocols.poland.runs import (
    ALPHA_CAP,
    BASE,
    EXPORTED_REPEATS,
    FIRST_ALPHA,
    FIRST_BETA,
    sine,
    typical_first,
)
from pbpbench.protocols.poland.tables import spread
from pbpbench.report.presentation import Plot
from pbpbench.report.style import (
    BLACK,
    GREY,
    ORANGE,
    RED,
    SKY,
    WIDTH,
    literal,
    log_y,
    new_figure,
    panels,
    shared_legend,
)
from pbpbench.runner.store.results import Results

_LABELS = {"common": "Common rule", "delayed": "Common rule, delayed", "em": "em rule"}
# Lines have no markers, which could be taken for data. Their dashes tell them apart in grey.
_LINES: dict[str, dict[str, Any]] = {
    "common": {"color": RED, "linestyle": "-"},
    "delayed": {"color": SKY, "linestyle": (0, (5, 2))},
    "em": {"color": "#00543D", "linestyle": (0, (1.5, 1))},
}
_AXES = {
    "alpha": "α, the weights' precision",
    "beta": "β, the noise's precision",
    "gamma": "γ, the effective weights",
}
_STARTS = {"alpha": FIRST_ALPHA, "beta": FIRST_BETA}
_EARLY_CYCLES = 10


def _draw_path(ax: Axes, curve: pd.DataFrame, name: str, rule: str, **style: Any) -> None:
    """A hyperparameter by cycle. α and β start from cycle 0; γ is first measured in cycle 1."""
    cycles, values = list(curve["cycle"]), list(curve[name])
    if name in _STARTS:
        cycles, values = [0, *cycles], [_STARTS[name], *values]
    usual: dict[str, Any] = {"label": _LABELS[rule], "linewidth": 1.5, **_LINES[rule]}
    ax.plot(cycles, values, **usual | style)


def _limit(ax: Axes, y: float, label: str) -> None:
    """A dashed line across the panel, with its label above its right end."""
    ax.axhline(y, color=GREY, linestyle="--", linewidth=0.8)
    place = (1, y), (0, 2), ax.get_yaxis_transform(), "offset points"
    ax.annotate(label, *place, color=GREY, fontsize=7, ha="right")


def _shown(results: Results, stem: str) -> pd.DataFrame:
    """An export's rows for the first repeat in which the most rules do as in the paper."""
    exported, runs = results.extras[stem], results.runs
    runs = runs[(runs["dataset"] == BASE) & runs["repeat"].isin(exported["repeat"])]
    if runs.empty:
        return exported[:0]
    as_in_paper = runs["collapsed"].where(runs["method"] == "common", runs["good"]).astype(bool)
    return exported[exported["repeat"] == as_in_paper.groupby(runs["repeat"]).sum().idxmax()]


def _draw_fits(results: Results) -> Figure | None:
    points = _shown(results, "points").drop_duplicates("x")
    if points.empty:
        return None
    figure = new_figure(3.6, 0.7 * WIDTH)
    ax = figure.subplots()
    x = np.linspace(0, 1, 201)
    ax.plot(points["x"], points["y"], "o", color=BLACK, ms=4, zorder=3, label="Training points")
    ax.plot(x, sine(x), color="#DDDDDD", linewidth=6, label="True function")
    for rule, fit in _shown(results, "outputs").groupby("method"):
        width = 2.8 if rule == "delayed" else 1.5  # Its fit lies under em's.
        ax.plot(fit["grid"], fit["output"], label=_LABELS[rule], linewidth=width, **_LINES[rule])
    ax.set(xlabel="Input x", ylabel="Target and network output")
    ax.set_title(f"Nets that each rule trains on a noisy sine (repeat {points['repeat'].iloc[0]})")
    # Inside the axes, the legend's marker would look like one more training point.
    figure.legend(loc="outside lower center", ncols=3, fontsize=7, handlelength=3)
    return figure


def _draw_curves(rule: str, results: Results) -> Figure | None:
    """The other rules are drawn faintly, which gives Figures 2 to 4 the same scales."""
    curves = dict(list(_shown(results, "curves").groupby("method")))
    if rule not in curves:
        return None
    figure = new_figure(2.6)
    axes = dict(zip(_AXES, figure.subplots(1, 3, sharex=True), strict=True))
    for name, ax in axes.items():
        _draw_path(ax, curves[rule], name, rule, zorder=3)
        for other in sorted(curves.keys() - {rule}):
            faint = {"color": "#C8C8C8", "linestyle": "-", "linewidth": 0.8}
            _draw_path(ax, curves[other], name, other, label="The other rules", **faint)
        ax.set_ylabel(_AXES[name])
    alpha = axes["alpha"]
    alpha.set(
        yscale="log", ylim=(FIRST_ALPHA / 10, 50 * ALPHA_CAP), yticks=10.0 ** np.arange(-3, 10, 3)
    )
    _limit(alpha, ALPHA_CAP, "The cap: training stops")
    _cycle_axis(alpha, last=max(curve["cycle"].max() for curve in curves.values()))
    figure.supxlabel(f"Training cycle (linear up to {_EARLY_CYCLES}, then logarithmic)", fontsize=8)
    axes["beta"].set_yscale("log")
    lines = {line.get_label(): line for line in alpha.get_legend_handles_labels()[0]}
    alpha.legend(handles=list(lines.values()), loc="center right", fontsize=6.5, handlelength=1.8)
    last = curves[rule].iloc[-1]
    ending = "collapses" if last["alpha"] >= ALPHA_CAP else "ends"
    figure.suptitle(
        f"{_LABELS[rule]}: α, β and γ on the sine. Training {ending} in cycle {last['cycle']:g} "
        f"(repeat {last['repeat']})",
        fontsize=9,
    )
    return figure


def _cycle_axis(ax: Axes, last: int) -> None:
    """The first cycles decide a collapse, so they get half of the room."""
    ax.set_xscale("symlog", linthresh=_EARLY_CYCLES, linscale=0.8)
    ticks = [0, 2, 4, 6, 8, 10, 20, 50, 100, 200, 500]
    ax.set_xticks(ticks, map(str, ticks))
    ax.set_xticks([], minor=True)
    ax.set_xlim(-0.5, 1.1 * last)


SINE = (
    Plot(
        "alpha-figure1",
        "Poland's Figure 1: the collapse",
        "The made-up training points, the true function, and the network that each rule trains "
        "from the same starting weights. Figures 1 to 4 illustrate the paper's case: of the first "
        f"{EXPORTED_REPEATS} repeats, the first in which the common rule collapses and the other "
        "two fit well, or which comes nearest to that. The table says how often each happens.",
        _draw_fits,
    ),
    Plot(
        "alpha-figure2",
        "Poland's Figure 2: the common rule",
        "α, β and γ after each cycle of the run in Figure 1, under the common rule; cycle 0 has "
        "the starting values. In a collapse α grows until no weight is left to the data.",
        partial(_draw_curves, "common"),
    ),
    Plot(
        "alpha-figure3",
        "Poland's Figure 3: the common rule, delayed",
        "The same points and starting weights, with α and β held at their starting values until "
        "the delay is over: cycle 10, in the paper.",
        partial(_draw_curves, "delayed"),
    ),
    Plot(
        "alpha-figure4",
        "Poland's Figure 4: the em rule",
        "The same points and starting weights, under the paper's alternative formula for α, "
        "applied from the first cycle.",
        partial(_draw_curves, "em"),
    ),
)


def _draw_surface(results: Results) -> Figure:
    figure = new_figure(3.0)
    path, cycles, errors = figure.subplots(1, 3, width_ratios=(1.7, 1, 1))
    curves, repeats = results.extras["curves"], typical_first(results.runs)
    # A folder of release 1.0 has the curves of repeat 0 alone.
    shown = next((repeat for repeat in repeats if repeat in set(curves["repeat"])), repeats[0])
    for rule, curve in curves[curves["repeat"] == shown].groupby("method"):
        _draw_path(path, curve, "alpha", rule)
    which = f"the most typical repeat ({shown})" if shown == repeats[0] else f"repeat {shown}"
    path.set(title=f"α in {which}", xlabel="Training cycle", ylabel=_AXES["alpha"], yscale="log")
    _strips(cycles, results.runs, "cycles", "Cycles trained")
    cycles.set_ylim(bottom=0)
    _strips(errors, results.runs, "rmse", "RMSE to the true function")
    _limit(errors, results.settings["noise"], "Above: failed")
    if results.runs["rmse"].max() > 10 * results.runs["rmse"].min():
        log_y(errors)
    shared_legend(figure, [path, cycles])
    return figure


def _strips(ax: Axes, runs: pd.DataFrame, score: str, label: str) -> None:
    """A point a run, spread sideways in the order of the repeats, and a line at the median."""
    by_rule = dict(list(runs.groupby("method")[score]))
    for place, (rule, values) in enumerate(by_rule.items()):
        across = place + np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        ax.plot(across, values, "o", color=_LINES[rule]["color"], ms=2.8, mew=0, alpha=0.55)
        ax.hlines(values.median(), place - 0.4, place + 0.4, color=BLACK, zorder=3, label="Median")
    ax.set_xticks(range(len(by_rule)), list(by_rule), fontsize=7)
    ax.grid(False, axis="x")
    ax.set(title="All repeats", xlabel="Rule", ylabel=label)


SURFACE = Plot(
    "alpha-figure5",
    "Poland's Figure 5: α on the surface",
    "Left: α after each cycle under each rule, from the same made-up points and starting "
    "weights; a line ends where training stopped. The most typical repeat is the one whose "
    "three counts of cycles lie nearest the rules' medians, on a log scale. Right: every "
    "repeat's cycles and error.",
    _draw_surface,
)


_BARS = {"common": (-0.2, "#3B4A5A"), "em": (0.2, "#D5DEE7")}  # Offset and shade.
_RANGE: dict[str, Any] = {"color": BLACK, "linewidth": 0.7, "marker": "_", "markersize": 5}
_INTERVAL: dict[str, Any] = {"color": ORANGE, "linewidth": 3.5, "solid_capstyle": "butt"}
_MEAN: dict[str, Any] = {"marker": "o", "ms": 3.2, "mfc": "white", "mec": BLACK, "mew": 0.7}
_HOW_TO_READ = (
    "Dark bars are the common rule and light bars em. A bar spans the mean ± one standard "
    "deviation over the nets, its orange core the mean's 95% interval, and its whiskers the "
    "minimum and maximum."
)


def _draw_cycles(results: Results) -> Figure:
    datasets, cycles = list(results.datasets), spread(results.runs, "cycles")
    figure = new_figure(3.4, max(0.7 * WIDTH, WIDTH * len(datasets) / 8))
    ax = figure.subplots()
    _pairs(ax, [cycles.loc[name] for name in datasets], [literal(name, 14) for name in datasets])
    ax.set(xlabel="Problem", ylabel="Cycles trained")
    ax.set_ylim(bottom=0)
    _legend(figure)
    return figure


def _draw_errors(results: Results) -> Figure:
    datasets = list(results.datasets)
    errors = [spread(results.runs, score) for score in ("train_rmse", "rmse")]
    figure, axes = panels(len(datasets), columns=4, height=2.3)
    for ax, name in zip(axes, datasets, strict=True):
        _pairs(ax, [each.loc[name] for each in errors], ["Training", "Test"])
        unit = results.datasets[name].unit
        ax.set(title=literal(name, 20), ylabel=f"RMSE ({literal(unit)})" if unit else "RMSE")
    _legend(figure)
    return figure


def _pairs(ax: Axes, groups: Sequence[pd.DataFrame], labels: Sequence[str]) -> None:
    """For each group, which has a row of `spread` for each rule, the rules' bars side by side."""
    ax.use_sticky_edges = False  # The bars float, so the axis must not end at one.
    for place, group in enumerate(groups):
        for rule, row in group.iterrows():
            offset, shade = _BARS[rule]
            x = place + offset
            ax.plot([x, x], [row["min"], row["max"]], **_RANGE)
            if row["runs"] > 1:
                low = row["mean"] - row["sd"]
                ax.bar(x, 2 * row["sd"], 0.32, low, color=shade, ec=BLACK, lw=0.5, zorder=1.5)
                ax.plot([x, x], [row["low"], row["high"]], **_INTERVAL)
            ax.plot(x, row["mean"], **_MEAN)
    ax.set_xticks(range(len(groups)), labels)
    ax.set_xlim(-0.6, len(groups) - 0.4)
    ax.grid(False, axis="x")


def _legend(figure: Figure) -> None:
    handles = [
        *(
            Patch(facecolor=shade, edgecolor=BLACK, linewidth=0.5, label=f"{_LABELS[rule]}, ± SD")
            for rule, (_, shade) in _BARS.items()
        ),
        Line2D([], [], linestyle="none", label="Mean", **_MEAN),
        Line2D([], [], label="95% interval", **_INTERVAL),
        Line2D([], [], label="Minimum to maximum", **_RANGE),
    ]
    columns = 5 if figure.get_figwidth() >= WIDTH else 3
    figure.legend(handles=handles, loc="outside upper center", ncols=columns, columnspacing=1.2)


DELVE = (
    Plot(
        "alpha-figure6",
        "Poland's Figure 6: cycles on the DELVE problems",
        f"Cycles until training converged or reached its limit. {_HOW_TO_READ}",
        _draw_cycles,
    ),
    Plot(
        "alpha-figure7",
        "Poland's Figure 7: errors on the DELVE problems",
        f"Training and test RMSE, each problem on its own axis. {_HOW_TO_READ}",
        _draw_errors,
    ),
)
