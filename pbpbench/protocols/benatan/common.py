"""What the protocols of the PBP paper share: their settings, the stopping rules, and scoring."""

from typing import Any

from pbpbench.data import Split
from pbpbench.evaluation.methods import check_pbp_settings
from pbpbench.evaluation.predictions import score_regressor
from pbpbench.evaluation.run import Outcome, Settings
from pbpbench.models.checks import check_choice, check_count, check_number
from pbpbench.models.pbp.stopping import READINGS
from pbpbench.runner.protocol import Paper, Protocol

GL_SETTINGS = {"max_epochs": 500, "gl_threshold": 1.0, "window": 10, "validation_fraction": 0.1}


class PBPProtocol(Protocol):
    paper = Paper(
        "Benatan and Pyzer-Knapp",
        "Practical Considerations for Probabilistic Backpropagation",
        "They speed up probabilistic backpropagation (PBP), a way to train a neural network that "
        "gives error bars, and extend it to classification.",
    )

    def check_settings(self, settings: Settings) -> None:
        check_pbp_settings(settings)
        for key, value in settings.items():
            if isinstance(self.full.settings.get(key), int):  # Each whole number is a count.
                check_count(key, value)
            elif key.endswith("_threshold"):
                check_number(key, value, 0)
            elif key == "validation_fraction":
                check_number(key, value, 0, 1)
            elif key == "stopping_likelihood":
                check_choice(key, value, READINGS)


def stopping_parameters(rule: str, reading: str, settings: Settings) -> dict[str, Any]:
    # Stored runs are found by their settings, and theirs do not name the default reading.
    chosen = {} if reading == "per-row" else {"stopping_likelihood": reading}
    return chosen | {
        "stopping": rule,
        "stopping_threshold": settings.get(f"{rule}_threshold"),
        "stopping_window": settings["window"],
        "validation_fraction": settings["validation_fraction"],
        "max_epochs": settings["max_epochs"],
    }


def score_pbp(model: Any, split: Split) -> Outcome:
    """A PBPRegressor's test scores, and how its training went."""
    training = {
        "epochs": model.n_epochs_,
        "best_epoch": model.best_epoch_,
        "stop_reason": model.stop_reason_,
    }
    curves = {f"history_{name}": curve for name, curve in model.history_.items()}
    return score_regressor(model, split) | Outcome(training, curves)
