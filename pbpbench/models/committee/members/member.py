"""What a member of the committee is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from joblib import Parallel, delayed  # scikit-learn's resets the warnings of every thread.

from pbpbench.models import Array
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.saving import State

Model = TypeVar("Model")
Plan = dict[str, Any]
"""The keyword arguments of a member's `train`."""


class ByFold(NamedTuple):
    """What each fold's model predicts, as (folds, rows); None where a member has no such output."""

    mean: Array
    epistemic_variance: Array | None = None
    log_noise: Array | None = None
    """The log of the noise's variance."""
    log_error: Array | None = None
    """The log of the squared error that held-out rows like these had, but for a constant."""
    by_tree: Array | None = None
    """(folds, rows, trees)"""


class Budget(NamedTuple):
    """All that a plan may depend on."""

    rows: int
    inputs: int
    share: float
    """Under 1 where the effort is less than one fold's, which then shortens the training."""

    @property
    def size(self) -> float:
        """In thousands of rows, from 1 up. More rows make each model both slower and steadier."""
        return max(1.0, self.rows / 1000)

    def steps(self, full: float) -> int:
        return max(2, round(self.share * full))


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The table that a member learns, and the rows that each of its models must do without."""

    specimens: Specimens
    folds: list[Array]
    least_averaged: int
    """The fewest groups behind anything that it stores."""
    seed: int
    n_jobs: int | None = None

    @cached_property
    def judged(self) -> Array:
        """The rows that are in some fold."""
        return np.unique(np.concatenate(self.folds))

    def each_fold(self, train: Callable[[Array, Array, int], Model]) -> list[Model]:
        """`train(rows, held_out, seed)` for each fold, in threads."""
        everything = np.arange(len(self.specimens.y))
        seeds = np.random.default_rng(self.seed).integers(2**31 - 1, size=len(self.folds))
        return Parallel(self.n_jobs, prefer="threads")(
            delayed(train)(np.delete(everything, fold), fold, int(seed))
            for fold, seed in zip(self.folds, seeds, strict=True)
        )


class Member(ABC):
    """One kind of model, which learns standardised data and is tested on the folds.

    A subclass is a dataclass of plain values, which are its state, and saved models name its class.
    To join the committee, it needs an entry in `recipe.MEMBERS`.
    """

    classes: ClassVar[dict[str, type["Member"]]] = {}
    """Every subclass by name, for reading saved models."""
    is_warped: ClassVar[bool] = False
    """Whether it sees long-tailed inputs with their tails drawn in."""
    refits: ClassVar[int] = 0
    """How many models it trains on all rows, to keep in place of the folds'."""
    prior_rows: ClassVar[float] = 0.3
    """What the Dirichlet prior on its weight in the mean is worth, beside the held-out rows."""

    def __init_subclass__(cls) -> None:
        Member.classes[cls.__name__] = cls

    @classmethod
    @abstractmethod
    def plan(cls, budget: Budget) -> Plan | None:
        """How to train on a table of that shape, or None to sit it out."""

    @classmethod
    @abstractmethod
    def train(cls, data: TrainingData, *args: Any, **plan: Any) -> Self:
        """A model for each of the folds. The further arguments are those of its `plan`."""

    @classmethod
    def train_and_test(cls, data: TrainingData, **plan: Any) -> tuple[Self, ByFold, Array]:
        """Also what the folds' models predict for the judged rows, and which each did not see."""
        member = cls.train(data, **plan)
        with np.errstate(over="ignore", invalid="ignore"):
            prediction = member.predict(data.specimens.X[data.judged])
        if cls.refits:
            whole = replace(data, folds=[data.judged[:0]] * cls.refits)
            member = cls.train(whole, **member.settled(plan))
        return member, prediction, np.array([np.isin(data.judged, fold) for fold in data.folds])

    def settled(self, plan: Plan) -> Plan:
        """The plan for its refits, with whatever the folds have chosen."""
        return plan

    @abstractmethod
    def predict(self, X: Array) -> ByFold:
        """For standardised rows."""

    def to_state(self) -> State:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def member_to_state(member: Member) -> State:
    return {type(member).__name__: member.to_state()}


def member_from_state(state: State) -> Member:
    ((name, own),) = state.items()
    return Member.classes[name].from_state(own)
