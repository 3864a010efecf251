"""What is settled before a fit: the groups, the rows to leave out and the target's scale."""

from typing import NamedTuple

import numpy as np

from pbpbench.models import Array
from pbpbench.models.safeguard.groups import FEWEST_GROUPS, Groups
from pbpbench.models.safeguard.pilot import Pilot
from pbpbench.models.safeguard.target import LogEvidence, weigh_log
from pbpbench.models.safeguard.wild import stray_zeros, wild_cells, wild_targets

FEWEST_TO_JUDGE = 10
"""On fewer specimens, no row is wild, and no scale or bound is inferred."""
# The pilot sees a sample of a larger table. There, one target does harm only if it stands out
# from all the others.
_MOST_ASKED, _SAMPLED = 3000, 1000


class Screening(NamedTuple):
    kept: Array
    """For each row, whether it is learnt."""
    groups: Groups
    """The groups of the rows that are learnt."""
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
    return whole.without(wild_cells(groups.distinct(X))[groups.specimen_of_row])


def screen(X: Array, y: Array, groups: Groups, target_scale: str) -> Screening:
    screening = screen_inputs(X, groups)._replace(is_log=target_scale == "log")
    if len(groups.of_specimen) < FEWEST_TO_JUDGE or np.ptp(y) == 0:
        return screening
    if target_scale == "auto" and (strays := stray_zeros(screening.rows_of(y))).any():
        positive = _screen_targets(X, y, screening.without(strays), target_scale)
        if positive.is_log:  # On that scale, they lie infinitely far from the others.
            return positive
    return _screen_targets(X, y, screening, target_scale)


def _screen_targets(X: Array, y: Array, screening: Screening, target_scale: str) -> Screening:
    is_log, wild = _ask_pilot(X, y, screening, target_scale)
    screening = screening.without(wild)
    if wild.any():  # The wild targets may have been all that made the target look skewed.
        is_log, _ = _ask_pilot(X, y, screening, target_scale)
    return screening._replace(is_log=is_log)


def _ask_pilot(X: Array, y: Array, screening: Screening, target_scale: str) -> tuple[bool, Array]:
    """Whether to take the log, and which of the rows kept so far have a wild target."""
    y, groups = screening.rows_of(y).astype(float), screening.groups
    asked, wild, specimens = np.arange(len(y)), np.zeros(len(y), bool), len(groups.of_specimen)
    if specimens > _MOST_ASKED:
        wild = wild_cells(groups.means(y)[:, None])[groups.specimen_of_row]
        is_sampled = np.random.default_rng(0).random(specimens) < _SAMPLED / specimens
        asked = np.flatnonzero(is_sampled[groups.specimen_of_row] & ~wild)
        groups, y = groups.of_rows(asked), y[asked]
    if groups.count < FEWEST_GROUPS:
        return target_scale == "log", wild
    pilot = Pilot(groups.distinct(X[np.flatnonzero(screening.kept)[asked]]), groups)
    is_given = target_scale == "log"
    log = weigh_log(pilot, y, groups) if target_scale == "auto" else LogEvidence(is_given, is_given)
    wild[asked] = wild_targets(
        pilot, np.log(y) if log.is_likelier else y / (abs(y).max() or 1), groups
    )
    return log.is_better, wild
