"""What a paper claims, and the rules by which measurements decide it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from pbpbench.runner.results import Results


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    BETTER = "better"
    WORSE = "worse"
    DIFFERS = "differs"
    NOT_RUN = "not run"
    WITHHELD = "no verdict"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str
    """Whole sentences, with the measured numbers."""


@dataclass(frozen=True)
class Claim:
    statement: str
    datasets: tuple[str, ...]
    methods: tuple[str, ...]
    judge: Callable[[Results], Finding]
    """Called only with full runs of all of `methods`, at the paper's settings. It sees those
    methods alone, on those of `datasets` that could be had, which are `results.datasets`."""


def judge_cell(
    ours: float, standard_error: float, paper: float, *, decimals: int, higher_is_better: bool
) -> Verdict:
    """Compare a mean with one that a paper prints to `decimals` places, without its error.

    If the paper's standard error is like ours, the difference has √2 of ours; allow two of those.
    """
    if abs(ours - paper) <= 2 * math.sqrt(2) * standard_error + 0.5 * 10.0**-decimals:
        return Verdict.REPRODUCED
    return Verdict.BETTER if (ours > paper) == higher_is_better else Verdict.WORSE


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """One verdict for several: the direction in which they depart from the paper, if just one."""
    departures = set(verdicts) - {Verdict.REPRODUCED}
    if len(departures) > 1:
        return Verdict.DIFFERS
    return departures.pop() if departures else Verdict.REPRODUCED


def listed(words: Iterable[str]) -> str:
    """The words as in a sentence: a, b and c."""
    *leading, last = words
    return f"{', '.join(leading)} and {last}" if leading else last
