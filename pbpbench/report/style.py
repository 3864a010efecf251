"""The look that all figures share, and the pieces they are built from."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY, BLACK = "#CC79A7", "#56B4E9", "#777777", "#000000"
_FURTHER = ("#882255", "#999933", "#332288", "#44AA99", "#8C510A", "#EE3377")  # Mostly Paul Tol's.
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, BLACK, *_FURTHER)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "h")

WIDTH = 7.0
"""Inches: the text width of a two-column paper."""
RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "figure.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "pbpbench",
}


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def panels(
    count: int, columns: int = 3, height: float = 2.1, width: float | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `height` inches high, with room for a legend."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = new_figure(
        max(rows * height, 2.5) + 0.6, width or (WIDTH if columns > 1 else 0.7 * WIDTH)
    )
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def series(index: int) -> dict[str, Any]:
    """A colour and a marker for the index-th of several things."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def literal(text: str, limit: int = 32) -> str:
    """A user's name as a label: cut to fit, and never read as mathematics."""
    text = " ".join(text.split())
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"
    # Legends skip a label that starts with an underscore; a zero-width space hides that.
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def shared_legend(
    figure: Figure, axes: Sequence[Axes], columns: int = 4, first: Sequence[str] = ()
) -> None:
    """One legend above the panels, with each label once, and these `first`."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    entries = {label: entries[label] for label in (*first, *entries) if label in entries}
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns)


def log_x(ax: Axes, unit: str = "") -> None:
    """A logarithmic x axis with plain numbers. Call it after plotting."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high / low < 6:  # Too narrow to be sure of two ticks.
        spare = math.sqrt(6 * low / high)
        ax.set_xlim(low / spare, high * spare)
    # Labels below 1 are longer, so fewer of them fit.
    _plain_ticks(ax.xaxis, high / low, 100 if low > 0.2 else 12, unit)


def log_y(ax: Axes) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    _plain_ticks(ax.yaxis, high / low, 100)


def _plain_ticks(axis: Axis, span: float, room: float, unit: str = "") -> None:
    steps = (1, 2, 5) if span < room else (1, 3) if span < 100 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{unit}"))
    axis.set_minor_locator(NullLocator())


def lay_out(figure: Figure) -> None:
    """Fix the place of every panel. Nothing that is added afterwards moves them."""
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
