"""The registry of experiments. Each folder here lists its own, as `EXPERIMENTS`."""

from pbpbench.experiments import benatan, poland, uci
from pbpbench.runner.experiment import Experiment

EXPERIMENTS: dict[str, Experiment] = {
    each.name: each for each in (*benatan.EXPERIMENTS, *poland.EXPERIMENTS, *uci.EXPERIMENTS)
}
PAPER_EXPERIMENTS = tuple(name for name, experiment in EXPERIMENTS.items() if experiment.paper)
"""What `all` stands for."""
