"""How each input acts: the average prediction as that input moves, and the others stay."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from pbpbench.models import Array
from pbpbench.report.style import BLUE, COLOURS, GREY, literal
from pbpbench.tabular.assessment import Assessment
from pbpbench.tabular.encoding import DAY, WEEK, YEAR

MOST_CURVES = 8
_ROWS, _POINTS, _MOST_CATEGORIES, _MOST_CLASSES = 16, 25, 12, 6
_BEYOND = 0.1  # Of the training range, on each side.
_DRAWN_NETWORKS = 40


class Curve(NamedTuple):
    """Each field is (points, lines): one line, or one for each class."""

    middle: Array
    lower: Array
    upper: Array


def curves_to_draw(assessment: Assessment) -> list[tuple[int, float]]:
    """The inputs that clearly matter, or else the one that may, each with a period to zoom in on.

    That is 0 for the whole range. A date with hours or weekdays gets a close-up too.
    """
    clear = [each.input for each in assessment.importances if each.is_clear]
    return [
        (at, period)
        for at in clear[:MOST_CURVES] or [assessment.importances[0].input]
        for period in dict.fromkeys([0.0, _short_cycle(assessment, at)])
    ]


def _short_cycle(assessment: Assessment, at: int) -> float:
    cycles = assessment.predictor.encoding.codes[at].cycles
    return max((period for period in cycles if period <= WEEK), default=0.0)


def curve(assessment: Assessment, at: int, grid: Array) -> Curve:
    """The band is a 95% one for the function, without the noise of a measurement."""
    predictor, values = assessment.predictor, assessment.rows.values
    rows = values[np.random.default_rng(0).permutation(len(values))[:_ROWS]]
    table = np.tile(rows, (len(grid), 1))
    table[:, at] = grid.repeat(len(rows))

    def averaged(each: Array) -> Array:
        return each.reshape(len(grid), len(rows), *each.shape[1:]).mean(axis=1)

    if assessment.target.kind == "category":
        X = predictor.encoding.encode(table)
        drawn = predictor.estimator.sample_proba(X, _DRAWN_NETWORKS, 0)
        middle, spread = averaged(predictor.predict_proba(table)), 2 * averaged(drawn).std(axis=-1)
        return Curve(middle, *np.clip([middle - spread, middle + spread], 0, 1))
    distribution = predictor.predict_distribution(table)
    if predictor.is_log:
        logs = np.log(np.maximum(distribution.ppf([[0.025], [0.5], [0.975]]), 1e-300))
        spread = (logs[2] - logs[0]) / 2 * distribution.epistemic_std() / distribution.std()
        middle, spread = averaged(logs[1, :, None]), averaged(spread[:, None])
        return Curve(*np.exp([middle, middle - spread, middle + spread]))
    middle = averaged(distribution.mean()[:, None])
    spread = averaged(1.96 * distribution.epistemic_std()[:, None])
    return Curve(middle, *np.clip([middle - spread, middle + spread], *predictor.estimator.bounds_))


def draw_curve(ax: Axes, assessment: Assessment, at: int, period: float) -> None:
    field, target, values = assessment.inputs[at], assessment.target, assessment.rows.values[:, at]
    values = values[~np.isnan(values)]
    if field.kind == "category":
        counts = np.bincount(values.astype(int))
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        grid = np.sort(commonest[:_MOST_CATEGORIES])
        x = np.arange(len(grid))
        labels = [literal(field.categories[each] or "(missing)", 12) for each in grid]
        ax.set_xticks(x, labels, rotation=30, ha="right")
        ax.set_xlim(-0.5, len(x) - 0.5)
    else:
        x = grid = _grid(ax, assessment, at, values, period)
    lines, has_classes = curve(assessment, at, grid.astype(float)), target.kind == "category"
    classes = assessment.predictor.estimator.classes_ if has_classes else [""]
    for line in [1] if len(classes) == 2 else range(min(len(classes), _MOST_CLASSES)):
        middle, lower, upper = (each[:, line] for each in lines)
        colour, label = COLOURS[line] if len(classes) > 2 else BLUE, literal(str(classes[line]), 14)
        if field.kind == "category":
            ax.vlines(x, lower, upper, colour, alpha=0.5)
            ax.plot(x, middle, "o", color=colour, markersize=4, label=f" {label}")
        else:
            ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
            ax.plot(x, middle, color=colour, label=f" {label}")
    ax.set(
        xlabel=literal(field.name, 30),
        ylabel="probability" if has_classes else literal(target.name, 30),
    )
    if has_classes:
        ax.legend()
    elif assessment.predictor.is_log:
        ax.set_yscale("log")


def _grid(ax: Axes, assessment: Assessment, at: int, values: Array, period: float) -> Array:
    """The points of a curve. What lies beyond the training rows is shaded, and ticks show them."""
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    cycles, step = assessment.predictor.encoding.codes[at].cycles, _short_cycle(assessment, at)
    margin = _BEYOND * (high - low) or 0.5
    grid = np.linspace(low - margin, high + margin, _POINTS * (4 if YEAR in cycles else 1))
    if period:
        grid = np.arange(high - 2 * period, high + period / 4, DAY / 12 if DAY in cycles else DAY)
    elif step:  # At one hour and weekday throughout, or their cycles would pass for a trend.
        grid = high + step * np.unique(np.round((grid - high) / step))
    first, last = grid[[0, -1]]
    for ends in (min(first, low), low), (high, max(high, last)):
        ax.axvspan(*ends, color=GREY, alpha=0.15, linewidth=0)
    ticks = values[:: 1 + len(values) // 300]
    heights = np.full(len(ticks), 0.02)
    ax.plot(ticks, heights, "|", color=GREY, markersize=5, transform=ax.get_xaxis_transform())
    ax.set_xlim(first, last)
    if assessment.inputs[at].kind == "date":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return grid
