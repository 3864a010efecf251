"""The manual's figure of the three regressors on a made-up curve with a gap in its rows."""

from pathlib import Path

import matplotlib as mpl
import numpy as np

from pbpbench import BayesianLMRegressor, CommitteeRegressor, PBPRegressor
from pbpbench.models import Array
from pbpbench.report import style

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "gap.png"
REGRESSORS = (PBPRegressor, BayesianLMRegressor, CommitteeRegressor)
ROWS, NOISE, GAP, END = 200, 0.1, 1.0, 2.5


def curve(x: Array) -> Array:
    return np.sin(2 * x) + np.cos(x) / 2


def two_clusters() -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    x = random.uniform(GAP, END, ROWS) * random.choice([-1, 1], ROWS)
    return x[:, None], curve(x) + random.normal(0, NOISE, ROWS)


def draw(models: list, X: Array, y: Array) -> None:
    grid = np.linspace(-END - 0.75, END + 0.75, 400)
    with mpl.rc_context(style.RC):
        figure = style.new_figure(height=2.6)
        panels = figure.subplots(1, len(models), sharey=True)
        for axes, model in zip(panels, models, strict=True):
            distribution = model.predict_distribution(grid[:, None])
            low, high = distribution.interval(0.95)
            axes.plot(X, y, ".", color=style.GREY, markersize=2, label="Training rows (made up)")
            axes.plot(grid, curve(grid), "--", color=style.BLACK, linewidth=0.9, label="True curve")
            axes.plot(grid, distribution.mean(), color=style.BLUE, label="Prediction")
            axes.fill_between(
                grid, low, high, color=style.SKY, alpha=0.4, lw=0, label="95% interval"
            )
            axes.set(title=type(model).__name__, xlabel="x", xlim=grid[[0, -1]], ylim=(-2.5, 2.5))
        panels[0].set_ylabel("y")
        style.shared_legend(figure, list(panels))
        FIGURE.parent.mkdir(exist_ok=True)
        figure.savefig(FIGURE)


def main() -> None:
    X, y = two_clusters()
    draw([make(random_state=0).fit(X, y) for make in REGRESSORS], X, y)
