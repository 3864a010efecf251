"""The committee's members. All of them work on standardised data."""

import numpy as np

from pbpbench.models import Array
from pbpbench.models.committee.members.gaussian_process import GPMember
from pbpbench.models.committee.members.networks import LMMember, PBPMember, RampMember
from pbpbench.models.committee.members.prediction import Prediction
from pbpbench.models.committee.members.trees import BoostingMember, ForestMember
from pbpbench.models.committee.recipe import (
    BoostingPlan,
    ForestPlan,
    GPPlan,
    LMPlan,
    PBPPlan,
    Plan,
    RampPlan,
)
from pbpbench.models.safeguard.groups import Specimens
from pbpbench.models.saving import State

Network = PBPMember | RampMember | LMMember
"""The members that disagree far from the data. All others go flat there."""
Member = Network | GPMember | ForestMember | BoostingMember

# The names are part of the file format.
_CLASSES: dict[str, type[Member]] = {
    "pbp": PBPMember,
    "ramps": RampMember,
    "lm": LMMember,
    "gp": GPMember,
    "forest": ForestMember,
    "boosting": BoostingMember,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()}


def train_member(plan: Plan, specimens: Specimens, held_out: Array, seed: int) -> Member:
    """Train without the rows `held_out`. They tell PBP and boosting when to stop."""
    X, y, counts = specimens.X, specimens.y, specimens.counts
    rows = np.delete(np.arange(len(y)), held_out)
    match plan:
        case PBPPlan():
            return PBPMember.train(plan, X, y, rows, held_out, seed)
        case RampPlan():
            return RampMember.train(plan, X, y, rows, held_out, seed)
        case BoostingPlan():
            return BoostingMember.train(plan, X, y, rows, held_out, seed)
        case LMPlan():
            return LMMember.train(
                plan, X[rows], y[rows], counts if counts is None else counts[rows], seed
            )
        case GPPlan():
            return GPMember.train(plan, X[rows], y[rows], seed)
        case ForestPlan():
            return ForestMember.train(plan, X[rows], y[rows], seed)


def member_to_state(member: Member) -> State:
    return {_NAMES[type(member)]: member.to_state()}


def member_from_state(state: State) -> Member:
    ((name, own),) = state.items()
    return _CLASSES[name].from_state(own)


def has_diverged(prediction: Prediction, y: Array) -> bool:
    """Whether a member is not finite on its held-out rows, or thrice as far off as a constant."""
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.mean((prediction.mean - y) ** 2)
    return not (np.isfinite(prediction).all() and error < 9 * max(1.0, np.mean(y**2)))
