"""What is sent to a worker, and what comes back."""

from dataclasses import dataclass

from pbpbench.runner.experiment import Experiment, Run
from pbpbench.runner.store import StoredRun
from pbpbench.runner.user_code import UserCode


@dataclass(frozen=True)
class Job:
    """A run, with all that a worker needs but the data set."""

    key: str
    run: Run
    experiment: Experiment
    user_code: UserCode | None = None


@dataclass(frozen=True)
class Finished:
    stored: StoredRun
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failed:
    reason: str


Result = Finished | Failed
