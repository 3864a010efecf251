"""Poland's claims, and how our runs decide them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pbpbench.evaluation.statistics import SIGNIFICANCE, by_repeat, paired_test, show_p, together
from pbpbench.protocols.poland.runs import BASE, FREE_BIAS, SURFACE, UNCAPPED
from pbpbench.protocols.poland.tables import (
    BOSTON_ERRORS,
    CYCLES,
    ERRORS,
    PAPER_CYCLES,
    SCORES,
    compare_rules,
    count_failures,
    has_failed,
)
from pbpbench.report.claims import (
    OFTEN_NOTE,
    OFTEN_SHARE,
    Claim,
    Finding,
    Subject,
    Verdict,
    listed,
    rounded_bound,
    verdict,
)
from pbpbench.report.comparisons import Comparison
from pbpbench.runner.store.results import Results

_SINE = Subject("Scant data (Figures 1 to 4)", "alpha-sine", (BASE,), ("common", "em"))
_COLLAPSE = _SINE._replace(table="alpha-collapse", methods=("common",))
_SURFACE = Subject("More data (Figure 5)", "alpha-surface", (SURFACE,), ("common", "em"))
_GUESSES = "The paper names only boston, so seven of the eight problems are our guesses."
_DELVE = Subject(
    "Eight real problems, of which we guessed seven (Figures 6, 7)",
    "alpha-delve-tests",
    methods=("common", "em"),
    reason=_GUESSES,
)
_NONE = Finding(Verdict.DIFFERS, "No run collapsed.")
_NEAR = 0.01
_SINGULAR = 1 / np.finfo(float).eps


def _collapse_on(dataset: str, statement: str, *, often: bool = False) -> Claim:
    is_base = dataset == BASE
    words = "the common rule zeroes all weights" if is_base else "it does so in his variants too"

    @_SINE.claim(statement, words, datasets=(dataset,))
    def claim(results: Results) -> Finding:
        """It collapses significantly more often than em does, on the same data and weights."""
        shares = results.summary.set_index("method")["collapsed"]
        test = compare_rules(results, dataset, "collapsed", "common", "em")
        is_enough = shares["common"] >= OFTEN_SHARE or not often
        return Finding(
            verdict(test.significant and test.difference > 0 and is_enough),
            f"It collapsed in {shares['common']:.1%} of {test.pairs} seeds, "
            f"and em in {shares['em']:.1%}.",
            OFTEN_NOTE if often else "The rate leans on our starting weights and on unscaled data.",
            f"{shares['common']:.1%} of runs" if is_base else "",
        )

    return claim


def _cure_by(rule: str, statement: str, words: str) -> Claim:
    @_SINE.claim(statement, words, methods=("common", rule))
    def claim(results: Results) -> Finding:
        """It never collapses, and most fits are good: significantly more than the common rule's."""
        shares = results.summary.set_index("method")
        collapsed, good = shares.loc[rule, ["collapsed", "good"]]
        test = compare_rules(results, BASE, "good", rule, "common")
        return Finding(
            verdict(collapsed == 0 and good > 0.5 and test.significant and test.difference > 0),
            f"It collapsed in {collapsed:.1%} of {test.pairs} seeds and fitted well in {good:.1%}, "
            f"where the common rule fitted well in {shares.loc['common', 'good']:.1%}.",
        )

    return claim


def _collapses(results: Results, score: str) -> pd.DataFrame:
    return results.runs.reindex(columns=["dataset", score]).dropna()


@_COLLAPSE.claim("In a collapse, γ goes as 1/α", "the cause is the one he gives")
def _gamma(results: Results) -> Finding:
    ratios = _collapses(results, "gamma_ratio")["gamma_ratio"]
    if ratios.empty:
        return _NONE
    near = (ratios - 1).abs() < _NEAR
    return Finding(
        verdict(near.mean() > 0.5),
        f"γ is within {_NEAR:.0%} of Nβ/α at the end of {near.sum()} of {len(near)} collapses.",
        "The paper writes γ ≃ 1/α, which we read as a proportion.",
    )


@_COLLAPSE.claim("In a collapse, α grows exponentially", "the cause is the one he gives")
def _growth(results: Results) -> Finding:
    """Slower growth would have a factor that falls towards 1."""
    growth = _collapses(results, "alpha_growth")["alpha_growth"]
    if growth.empty:
        return _NONE
    return Finding(
        verdict((growth > 2).mean() > 0.5),
        f"Just below the cap, α still grows {growth.median():.0f}-fold a cycle at the median, and "
        f"at least {rounded_bound(growth.min(), '.0f', is_upper=False)}-fold.",
    )


@_COLLAPSE.claim(
    "With a free output bias, the Hessian can become singular",
    "with a free bias the Hessian can become singular",
    datasets=(BASE, UNCAPPED),
)
def _singular(results: Results) -> Finding:
    """Singular means so to working precision. Our usual cap on α would end a run before that."""
    conditions = dict(list(_collapses(results, "condition").groupby("dataset")["condition"]))
    if not {UNCAPPED, BASE} <= conditions.keys():
        return _NONE
    singular = conditions[UNCAPPED] > _SINGULAR
    return Finding(
        verdict(singular.any()),
        f"With our cap on α lifted, its condition number passes {_SINGULAR:.0e}, where a matrix is "
        f"singular in float64, in {singular.sum()} of {len(singular)} collapses.",
        "The cause is scale alone: α grows on every weight but the bias, and in exact arithmetic "
        "the Hessian stays positive definite. With a regularised bias, under our usual cap, the "
        f"number ends at {conditions[BASE].max():.2g}.",
    )


@_SINE.claim(
    "The em rule always moves α the same way as the common rule, but less",
    "em changes α less",
    table="alpha-collapse",
)
def _milder(results: Results) -> Finding:
    runs = results.runs
    milder, updates = runs.loc[runs["method"] == "em", ["milder_updates", "updates"]].sum()
    first = runs.groupby("method")["first_alpha"].median()
    return Finding(
        verdict(milder == updates),
        f"It did in {milder:,.0f} of {updates:,.0f} updates; the first takes α to "
        f"{first['em']:.2g} at the median, and the common rule's to {first['common']:.2g}.",
    )


SINE_CLAIMS = (
    _collapse_on(BASE, "The common rule for α collapses the network on 13 points"),
    _collapse_on("sine-26", "The common rule often collapses on 26 points too", often=True),
    _gamma,
    _growth,
    _collapse_on(FREE_BIAS, "The common rule also collapses with a free output bias"),
    _singular,
    _cure_by(
        "delayed", "Starting the updates at cycle 10 cures the collapse", "tuning later cures it"
    ),
    _cure_by("em", "The em rule cures the collapse", "em cures it"),
    _milder,
)


@_SURFACE.claim(
    "The common rule's first α is too large, and a delay improves it",
    "the common rule's first α is too large",
    methods=("common", "delayed"),
)
def _overshoot(results: Results) -> Finding:
    """On a log scale, the first α lies above the last, and the delayed rule's lies nearer."""
    runs = results.runs
    log_ratio = np.log(runs["overshoot"])
    distances = replace(results, runs=runs.assign(distance=log_ratio.abs()))
    tests = together(
        {
            "too large": paired_test(log_ratio[runs["method"] == "common"]),
            "further": compare_rules(distances, SURFACE, "distance", "common", "delayed"),
        }
    )
    medians = runs.groupby("method")["overshoot"].median()
    return Finding(
        verdict(all(test.significant and test.difference > 0 for test in tests.values())),
        f"At the median its first α is {medians['common']:.3g} times its last, and with the "
        f"delay {medians['delayed']:.3g} times.",
    )


@_SURFACE.claim(
    "The em rule converges in fewer cycles on the surface",
    "the em rule trains faster",
    reason="He shows a single run, and our average gain is within noise.",
)
def _fewer_cycles(results: Results) -> Finding:
    """A failed run stops after a few cycles, which is no speed, so its repeat is left out."""
    sound, failures = (
        replace(results, runs=results.runs[~has_failed(results)]),
        count_failures(results),
    )
    test = compare_rules(sound, SURFACE, "cycles", "em", "common")
    with_failures = compare_rules(results, SURFACE, "cycles", "em", "common")
    low, high = test.interval
    cycles = by_repeat(results.runs, SURFACE, "cycles")
    common, em = PAPER_CYCLES.values()
    as_much = (cycles["em"] * common <= em * cycles["common"]).mean()
    reverse = (cycles["common"] * common <= em * cycles["em"]).mean()
    found = verdict(test.significant and test.difference < 0)
    if found != Verdict.REPRODUCED and as_much >= SIGNIFICANCE:
        found = Verdict.ONE_RUN
    return Finding(
        found,
        f"The paper's {em} against {common} cycles is one run, and {as_much:.1%} of our repeats "
        f"save as much. In {reverse:.1%}, the common rule saves as much over em. The average "
        f"saving is {-test.difference:.1f} cycles, with an interval from "
        f"{-high:.1f} to {-low:.1f}: {'' if test.significant else 'not '}significant "
        f"({show_p(test.p_value)}).",
        "Our surface was the kindest to the paper of four that we tried. The average leaves out "
        f"the repeats in which a rule failed: {failures['common']} for the common rule and "
        f"{failures['em']} for em. With them, {show_p(with_failures.p_value)}.",
        f"{as_much:.1%} of our runs match his gain, and in {reverse:.1%} the common rule gains as "
        "much",
    )


SURFACE_CLAIMS = _overshoot, _fewer_cycles


def _judge_same(comparison: Comparison, results: Results) -> Finding:
    tests = comparison.tests(results)
    means = results.summary.set_index(["dataset", "method"])
    shares = [
        bound / means.loc[(contrast.dataset, "common"), contrast.score]
        for contrast, test in tests.items()
        for bound in test.interval
    ]
    found = comparison.judge_similar(results)
    significant = sum(test.significant for test in tests.values())
    alone = [
        f"{contrast.dataset}'s {SCORES[contrast.score]} ({show_p(test.p_value)})"
        for contrast, test in tests.items()
        if test.p_value < SIGNIFICANCE and not test.significant
    ]
    return Finding(
        found.verdict,
        f"{found.evidence} The intervals put em between {min(shares):+.0%} and {max(shares):+.0%} "
        f"of the common rule, and {significant} of the tests are significant.",
        _GUESSES
        + (f" Without the shared 5%, {listed(alone)} would be significant." if alone else ""),
    )


def _same(comparison: Comparison, statement: str, words: str) -> Claim:
    judge = partial(_judge_same, comparison)
    return _DELVE.claim(statement, words, datasets=comparison.datasets)(judge)


@_DELVE.claim(
    "On boston, the rules differ in their errors", "they differ on boston", datasets=("boston",)
)
def _different(results: Results) -> Finding:
    tests = {SCORES[each.score]: test for each, test in BOSTON_ERRORS.tests(results).items()}
    differing = [name for name, test in tests.items() if test.significant]
    parts = (
        f"{test.difference:+.2f} in {name} (adjusted {show_p(test.adjusted_p)})"
        for name, test in tests.items()
    )
    return Finding(
        verdict(bool(differing)),
        f"em minus common is {listed(parts)}. {BOSTON_ERRORS.judge_similar(results).evidence}",
        f"This leans on the {differing[0]} alone." if len(differing) == 1 else "",
        f"in the {differing[0]} alone" if len(differing) == 1 else "",
    )


DELVE_CLAIMS = (
    _same(
        CYCLES,
        "On DELVE, the rules do not differ significantly in cycles",
        "both rules take as long",
    ),
    _same(
        ERRORS,
        "But for boston, they do not differ in training or test error",
        "they err alike on seven",
    ),
    _different,
)
