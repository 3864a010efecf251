"""What is settled before a fit: the groups, the rows to leave out and the target's scale."""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups
from pbpbench.models.safeguard.pilot import Pilot
from pbpbench.models.safeguard.target import LogEvidence, weigh_log
from pbpbench.models.safeguard.wild import most_wild, wild_inputs, wild_targets

FEWEST_TO_JUDGE = 10
"""On fewer specimens, no row is wild, and no scale or bound is inferred."""
_PILOT_SPECIMENS = 4096


class Screening(NamedTuple):
    kept: Array
    """For each row, whether it is learnt."""
    groups: Groups
    """Of the rows that are."""
    is_log: bool = False

    def without(self, wild: Array) -> "Screening":
        """`wild` marks some of the rows that are kept so far."""
        if not wild.any() or (groups := self.groups.of_rows(~wild)).count < FEWEST_GROUPS:
            return self
        kept = self.kept.copy()
        kept[kept] = ~wild
        return Screening(kept, groups, self.is_log)

    def rows_of(self, values: Array) -> Array:
        return values if self.kept.all() else values[self.kept]


def screen_inputs(X: Array, groups: Groups) -> Screening:
    whole = Screening(np.ones(len(X), bool), groups)
    if len(groups.of_specimen) < FEWEST_TO_JUDGE:
        return whole
    return whole.without(wild_inputs(groups.distinct(X))[groups.specimen_of_row])


def screen(X: Array, y: Array, groups: Groups, target_scale: str) -> Screening:
    screening = screen_inputs(X, groups)._replace(is_log=target_scale == "log")
    if len(groups.of_specimen) < FEWEST_TO_JUDGE or np.ptp(y) == 0:
        return screening
    is_log, wild = _ask_pilot(X, y, screening, target_scale)
    screening = screening.without(wild)
    if wild.any():  # It may have been all the skew that there was.
        is_log, _ = _ask_pilot(X, y, screening, target_scale)
    return screening._replace(is_log=is_log)


def _ask_pilot(X: Array, y: Array, screening: Screening, target_scale: str) -> tuple[bool, Array]:
    """Whether to take the log, and which of the rows kept so far have a wild target."""
    y, wild = screening.rows_of(y).astype(float), np.zeros(screening.kept.sum(), bool)
    asked = _sample(y, screening.groups)
    groups, y = screening.groups.of_rows(asked), y[asked]
    if groups.count < FEWEST_GROUPS:
        return target_scale == "log", wild
    pilot = Pilot(groups.distinct(X[np.flatnonzero(screening.kept)[asked]]), groups)
    is_given = target_scale == "log"
    log = weigh_log(pilot, y, groups) if target_scale == "auto" else LogEvidence(is_given, is_given)
    wild[asked] = wild_targets(
        pilot, np.log(y) if log.is_likelier else y / (abs(y).max() or 1), groups
    )
    return log.is_better, wild


def _sample(y: Array, groups: Groups) -> Array:
    """The rows that the pilot sees. Of a large table, they include the most extreme targets."""
    specimens = len(groups.of_specimen)
    if specimens <= _PILOT_SPECIMENS:
        return np.arange(len(y))
    ends = most_wild(_PILOT_SPECIMENS) + 1
    order = np.argpartition(y, (ends, -ends))
    chosen = np.random.default_rng(0).random(specimens) < _PILOT_SPECIMENS / specimens
    chosen[groups.specimen_of_row[np.r_[order[:ends], order[-ends:]]]] = True
    return np.flatnonzero(chosen[groups.specimen_of_row])
