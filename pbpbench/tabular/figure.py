"""The figure that is saved beside a model: four panels for each target, from held-out rows."""

import io
import struct
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from pbpbench.report.style import BLUE, GREY, ORANGE, RC, RED, literal, new_figure
from pbpbench.tabular.assessment import LEVEL, Assessment, Forecast
from pbpbench.tabular.summary import MOST_INPUTS

_MOST_POINTS = 300
_MOST_LABELLED_CLASSES = 12
_MOST_TARGETS = 20


def draw(assessments: Sequence[Assessment]) -> bytes:
    """The figure as a PNG image."""
    assessments = assessments[:_MOST_TARGETS]
    with matplotlib.style.context(["default", RC]), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which says the same.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = new_figure(height=3.0 * len(assessments), width=11.5)
        strips = figure.subfigures(len(assessments), squeeze=False)[:, 0]
        for strip, assessment in zip(strips, assessments, strict=True):
            strip.suptitle(
                f"{literal(assessment.target.name, 60)}: {assessment.model} on "
                f"{len(assessment.actual):,} held-out rows",
                fontsize=10,
                fontweight="bold",
            )
            panels = _CLASS_PANELS if assessment.target.kind == "category" else _NUMBER_PANELS
            for ax, panel in zip(strip.subplots(1, 4), panels, strict=True):
                panel(ax, assessment)
        figure.savefig(
            image := io.BytesIO(), format="png", dpi=150, metadata={"Software": "pbpbench"}
        )
    return image.getvalue()


def is_figure(path: Path) -> bool:
    """Whether `draw` made the file. Release 1.0 did not sign its figures, so their size tells."""
    with path.open("rb") as file:
        start = file.read(256)
    if b"tEXtSoftware\0Matplotlib" in start[24:]:
        width, height = struct.unpack(">II", start[16:24])
        return width == 1725 and height % 450 == 0
    return b"tEXtSoftware\0pbpbench" in start


def _predicted_against_actual(ax: Axes, assessment: Assessment) -> None:
    forecast: Forecast = assessment.predictions[assessment.model]
    for rows, colour in _inside_and_outside(assessment):
        actual = assessment.actual[rows]
        ax.vlines(actual, forecast.lower[rows], forecast.upper[rows], colour, lw=0.6, alpha=0.35)
        ax.plot(actual, forecast.mean[rows], ".", color=colour, markersize=3.5)
    ends = assessment.actual.min(), assessment.actual.max()
    ax.plot(ends, ends, "--", color=GREY, linewidth=0.8)
    ax.set(title=f"Predictions, with {LEVEL:.0%} intervals", xlabel="actual", ylabel="predicted")


def _residuals(ax: Axes, assessment: Assessment) -> None:
    mean = assessment.predictions[assessment.model].mean
    labels = "inside its interval", "outside"
    for (rows, colour), label in zip(_inside_and_outside(assessment), labels, strict=True):
        residuals = assessment.actual[rows] - mean[rows]
        ax.plot(mean[rows], residuals, ".", color=colour, markersize=3.5, label=label)
    ax.axhline(0, linestyle="--", color=GREY, linewidth=0.8)
    ax.set(title="Residuals", xlabel="predicted", ylabel="actual − predicted")
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.14 * (high - low))  # Room for the legend.
    ax.legend(loc="upper center", ncols=2, handletextpad=0, borderaxespad=0, frameon=True)


def _inside_and_outside(assessment: Assessment) -> list[tuple[np.ndarray, str]]:
    """The rows to draw and their colours. Held-out rows are in random order, so the first serve."""
    hits = assessment.hits(assessment.model)[:_MOST_POINTS]
    return [(np.flatnonzero(hits), BLUE), (np.flatnonzero(~hits), RED)]


def _interval_calibration(ax: Axes, assessment: Assessment) -> None:
    levels = np.linspace(0, 1, 41)
    for name, colour in zip(assessment.predictions, (BLUE, ORANGE), strict=False):
        narrowest = np.abs(2 * assessment.predictions[name].quantile - 1)
        ax.plot(levels, (narrowest <= levels[:, None]).mean(axis=1), color=colour, label=name)
    _finish_calibration(ax, "level of the interval", "share of rows inside")


def _class_calibration(ax: Axes, assessment: Assessment) -> None:
    n_bins = int(np.clip(len(assessment.actual) // 20, 2, 10))
    for name, colour in zip(assessment.predictions, (BLUE, ORANGE), strict=False):
        confidence = assessment.predictions[name].max(axis=1).clip(0, 1)
        right, claimed = calibration_curve(
            assessment.hits(name), confidence, pos_label=True, n_bins=n_bins, strategy="quantile"
        )
        ax.plot(claimed, right, "o-", color=colour, markersize=3, label=name)
    _finish_calibration(ax, "probability of the predicted class", "share of rows right")


def _finish_calibration(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=0.8, zorder=1)
    ax.set(title="Calibration", xlabel=xlabel, ylabel=ylabel)
    ax.legend(loc="best")


def _confusion(ax: Axes, assessment: Assessment) -> None:
    classes = assessment.target.categories
    predicted = assessment.predictions[assessment.model].argmax(axis=1)
    counts = confusion_matrix(assessment.actual, predicted, labels=range(len(classes))).T
    ax.imshow(counts, cmap="Blues", origin="lower", aspect="auto", vmin=0)
    ax.set(title="Predictions", xlabel="actual", ylabel="predicted")
    ax.grid(False)
    if len(classes) <= _MOST_LABELLED_CLASSES:
        labels = [literal(name, 14) for name in classes]
        ax.set_xticks(range(len(classes)), labels, rotation=30, ha="right")
        ax.set_yticks(range(len(classes)), labels)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > counts.max() / 2 else "black"
            ax.text(column, row, str(count), ha="center", va="center", color=colour)


def _probability_of_the_truth(ax: Axes, assessment: Assessment) -> None:
    probabilities = np.exp(-assessment.losses(assessment.model)).clip(0, 1)
    ax.hist(probabilities, bins=20, range=(0, 1), color=BLUE)
    ax.set(title="Probability given to the actual class", xlabel="probability", ylabel="rows")


def _importances(ax: Axes, assessment: Assessment) -> None:
    names = list(assessment.importances)[:MOST_INPUTS]
    rises = [assessment.importances[name] for name in names]
    ax.barh(range(len(names)), rises, height=0.6, color=BLUE)
    ax.set_yticks(range(len(names)), [literal(name, 22) for name in names])
    ax.set_ylim(max(len(names), 3) - 0.5, -0.5)
    ax.grid(False, axis="y")
    error = "log loss" if assessment.target.kind == "category" else "RMSE"
    ax.set(title="Inputs that matter", xlabel=f"rise in {error} when shuffled")


_NUMBER_PANELS = (_predicted_against_actual, _residuals, _interval_calibration, _importances)
_CLASS_PANELS = (_confusion, _probability_of_the_truth, _class_calibration, _importances)
