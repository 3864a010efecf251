"""Figure 2 of the PBP paper."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pbpbench.protocols.mini_batch import batch_rows
from pbpbench.report.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    Plot,
    literal,
    log_x,
    panels,
    shared_legend,
)
from pbpbench.runner.results import Results

ENGINES = (
    ("speed_up", "Compiled engine", BLUE, "o"),
    ("numpy_speed_up", "NumPy engine", ORANGE, "s"),
)


def _draw(results: Results) -> Figure | None:
    rows = batch_rows(results).dropna(subset="speed_up")
    if rows.empty:
        return None
    groups = rows.groupby("dataset", sort=False)
    figure, axes = panels(len(groups), height=2.3)
    for ax, (dataset, here) in zip(axes, groups, strict=True):
        _panel(ax, here.sort_values("batch_size"))
        if results.datasets[dataset].in_catalogue:
            ax.axvline(5, color=GREY, linestyle="--", linewidth=0.8, label="The paper's 5×")
        ax.set_title(literal(dataset))
        log_x(ax)
    figure.supxlabel("Speed-up over batch size 1 (times)")
    figure.supylabel("Test log-likelihood (nats)")
    shared_legend(figure, axes)
    return figure


def _panel(ax: Axes, rows: pd.DataFrame) -> None:
    score = rows["log_likelihood"]
    for column, label, colour, marker in ENGINES:
        ax.plot(rows[column], score, color=colour, marker=marker, linewidth=0.7, label=label)
    error = rows["log_likelihood_se"].fillna(0)
    ax.errorbar(rows["numpy_speed_up"], score, error, fmt="none", ecolor=ORANGE, alpha=0.4)
    for size, x, y in zip(rows["batch_size"], rows["numpy_speed_up"], score, strict=True):
        ax.annotate(f"{size:g}", (x, y), (3, 4), textcoords="offset points", fontsize=6.5)
    ax.margins(x=0.1, y=0.15)


FIGURES = (
    Plot(
        "pbp-figure2",
        "Figure 2: mini-batches",
        "Mean test log-likelihood against speed-up, with a point for each batch size; numbers "
        "give the size, and bars one standard error. The scores are the compiled engine's, which "
        "makes the same updates as the NumPy engine, so a size's two points are at one height.",
        _draw,
    ),
)
