"""What a paper claims, and the rules by which measurements decide it."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

from pbpbench.data import wording
from pbpbench.runner.store.results import Results

listed = partial(wording.listed, most=sys.maxsize, last=" and ")
"""All the words, as in a sentence: a, b and c."""

MOSTLY_SHARE = 3 / 4
OFTEN_SHARE = 1 / 5
"""A paper's "often" and "frequently" mean at least this share of the runs."""
OFTEN_NOTE = f"This leans on our taking “often” as at least {OFTEN_SHARE:.0%} of the runs."

MARGIN_SHARE, MARGIN_NATS, MARGIN_POINTS = 0.2, 0.3, 3
_SCORES_OF_CLASSES = ("accuracy", "precision", "recall", "f_score")

RULES = (
    "Verdicts are computed from the runs, by the same rules for both papers. A partial, --quick or "
    "--set run gives no verdict, and nor does one made by other code.",
    "A difference is judged by paired t-tests, corrected where splits overlap (Nadeau and Bengio), "
    "and all the tests behind one claim share 5% (Bonferroni). We take “typically” as more than "
    f"half of the runs, and “often” as at least {OFTEN_SHARE:.0%}.",
    f"Noise cannot buy agreement. The margin is {MARGIN_SHARE:.0%} for errors and cycles, "
    f"{MARGIN_NATS} nats for log-likelihoods, and {MARGIN_POINTS} points for scores of classes. "
    "“No difference” and “similar” are reproduced if every interval lies wholly within the margin, "
    "and differ if one lies wholly outside it. Otherwise the runs cannot tell. Nor can they deny a "
    "claimed cost, unless the intervals keep it within the margin.",
    "Any other claim with several parts, such as cells or data sets, is mostly reproduced if at "
    f"least {MOSTLY_SHARE:.0%} of them are. If that hangs on parts that the runs cannot tell, they "
    "cannot tell the whole. Otherwise it is better or worse if its parts depart in one direction, "
    "and it differs if they depart in both or in neither.",
    "Where the paper can be read in several ways, the evidence is that of our reading. A claim "
    "depends on the reading if it holds under some, but under fewer than half or not under ours.",
    "A speed-up is judged by the paper's own threshold, in the NumPy engine. The paper names no "
    "language, so that its program was interpreted too is our guess.",
)


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    MOSTLY = "mostly reproduced"
    DEPENDS = "depends on the reading"
    ONE_RUN = "one run could show it"
    UNCLEAR = "cannot tell"
    BETTER = "better"
    WORSE = "worse"
    DIFFERS = "differs"
    NOT_TESTABLE = "not testable"
    NOT_RUN = "not run"
    WITHHELD = "no verdict"


HOLDING = (Verdict.REPRODUCED, Verdict.MOSTLY)
UNDECIDED = (Verdict.NOT_TESTABLE, Verdict.NOT_RUN, Verdict.WITHHELD)


class Gist(NamedTuple):
    """A claim as the top of the report has it, for a reader who has not seen the paper."""

    topic: str
    words: str
    reason: str = ""
    """The likeliest, as we judge it, for where the claim does not hold."""


class Alternatives(NamedTuple):
    """A claim under each reading that was tried of one point that the paper leaves open."""

    point: str
    """Claims that share a point cannot each take the reading that suits them."""
    holds: Mapping[str, bool]
    """By reading, ours first."""
    ours: Verdict
    """The verdict under our reading alone."""


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str
    """One short sentence. The numbers behind it belong in the claim's table."""
    note: str = ""
    """Where the verdict leans on a choice of ours, and what it leaves out."""
    figure: str = ""
    """What was measured, in a few words that go beside the claim's gist."""
    alternatives: Alternatives | None = None

    @property
    def under_ours(self) -> Verdict:
        return self.alternatives.ours if self.alternatives else self.verdict


@dataclass(frozen=True)
class Claim:
    statement: str
    datasets: tuple[str, ...]
    methods: tuple[str, ...]
    judge: Callable[[Results], Finding]
    """Called only with full runs of all of `methods`, at the paper's settings. It sees those
    methods alone, on those of `datasets` that could be had, which are `results.datasets`."""
    table: str = ""
    """The name of the table that has its numbers."""
    gist: Gist | None = None
    beside: tuple[str, ...] = ()
    """Further methods that `judge` sees if they are complete, and that decide nothing."""

    def assess(self, results: Results | None) -> Finding:
        """Judge the claim, if the results allow it."""
        if results is None:
            return Finding(Verdict.NOT_RUN, "Its protocol has no runs.")
        manifest = results.manifest
        if manifest.quick:
            return Finding(Verdict.WITHHELD, "These are --quick runs.")
        if manifest.overrides:
            return Finding(Verdict.WITHHELD, f"--set changed {listed(manifest.overrides)}.")

        present = [s for s in self.datasets if s in results.datasets and results.is_paper_data(s)]
        absent = [s for s in self.datasets if s not in present]
        unavailable = [s for s in absent if s in manifest.missing]
        lacking = f"The data of {listed(unavailable)} could not be had." if unavailable else ""
        if absent and not present:
            return Finding(Verdict.NOT_RUN, lacking or f"Not run on {listed(absent)}.")
        if any(results.stale.get((s, m)) == "source" for s in present for m in self.methods):
            remedy = "`pbpbench check --accept` confirms them, if they still hold."
            return Finding(Verdict.WITHHELD, f"Other code made these runs. {remedy}")
        if partial := [
            (dataset, method)
            for dataset in self.datasets
            for method in self.methods
            if dataset not in unavailable and not results.is_complete(dataset, method)
        ]:
            datasets, methods = (listed(dict.fromkeys(each)) for each in zip(*partial, strict=True))
            reason = f"A verdict needs all repeats of {methods} on {datasets}."
            return Finding(Verdict.WITHHELD, reason, lacking)
        beside = [m for m in self.beside if all(results.is_complete(s, m) for s in present)]
        finding = self.judge(results.only(present, [*self.methods, *beside]))
        return replace(finding, note=f"{finding.note} {lacking}".strip())


class Subject(NamedTuple):
    """What several claims have in common, with the fields of `Claim` and `Gist`."""

    topic: str
    table: str
    datasets: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()
    reason: str = ""

    def claim(self, statement: str, words: str, **changes: Any) -> Callable[..., Claim]:
        """A decorator that makes a claim of its judge. `changes` are to the fields above."""
        topic, table, datasets, methods, beside, reason = self._replace(**changes)
        gist = Gist(topic, words, reason)
        return partial(Claim, statement, datasets, methods, table=table, gist=gist, beside=beside)


def verdict(holds: bool) -> Verdict:
    """For a claim that can fail without ours being better or worse."""
    return Verdict.REPRODUCED if holds else Verdict.DIFFERS


def margin(score: str, reference: float) -> float:
    """How far a score may lie from `reference`, and still count as the same."""
    if score in _SCORES_OF_CLASSES:
        return MARGIN_POINTS / 100
    return MARGIN_NATS if score == "log_likelihood" else MARGIN_SHARE * abs(reference)


def describe_margin(score: str) -> str:
    if score in _SCORES_OF_CLASSES:
        return f"{MARGIN_POINTS} points"
    return f"{MARGIN_NATS} nats" if score == "log_likelihood" else f"{MARGIN_SHARE:.0%}"


def across_readings(ours: Finding, point: str, holds: Mapping[str, bool]) -> Finding:
    """The finding under our reading, given under which readings of `point` the claim holds."""
    count = sum(holds.values())
    is_robust = ours.verdict in HOLDING and 2 * count >= len(holds)
    return replace(
        ours,
        verdict=ours.verdict if is_robust or not count else Verdict.DEPENDS,
        evidence=f"{ours.evidence} It holds under {count} of {len(holds)} readings.",
        alternatives=Alternatives(point, holds, ours.verdict),
    )


def overall(parts: Iterable[Verdict]) -> Verdict:
    """One verdict for a claim of several parts."""
    counts = Counter(parts)
    total, enough = counts.total(), MOSTLY_SHARE * counts.total()
    reproduced, unclear = counts.pop(Verdict.REPRODUCED, 0), counts.pop(Verdict.UNCLEAR, 0)
    if reproduced >= enough:
        return Verdict.REPRODUCED if reproduced == total else Verdict.MOSTLY
    if reproduced + unclear >= enough:
        return Verdict.UNCLEAR
    return next(iter(counts)) if len(counts) == 1 else Verdict.DIFFERS


def rounded_bound(value: float, form: str, *, is_upper: bool) -> str:
    """Rounded outwards, so that "at least" or "at most" before it stays true."""
    with localcontext(rounding=ROUND_CEILING if is_upper else ROUND_FLOOR):
        return format(Decimal(str(value)), form)
