"""Poland's three protocols: their runs, their verdicts on invented scores, and their figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pbpbench import BayesianLMRegressor
from pbpbench.data import standard_split
from pbpbench.data.info import describe_dataset
from pbpbench.evaluation.run import Run
from pbpbench.protocols import PRESENTATIONS, PROTOCOLS
from pbpbench.protocols.poland.runs import hessian, typical_first
from pbpbench.protocols.poland.tables import spread
from tests.protocols.helpers import finding, invented, made_up, results_of, shown, table

SINE, SURFACE, DELVE = (PROTOCOLS[f"alpha-{name}"] for name in ("sine", "surface", "delve"))


def execute(protocol, dataset, rule, repeat, **changes):
    method = protocol.methods[rule]
    settings = protocol.run_settings(
        describe_dataset(dataset), method, {**protocol.full.settings, **changes}
    )
    run = Run(protocol.name, dataset.name, rule, repeat, repeat, settings)
    return run, protocol.execute(run, method, dataset)


def run_all(protocol, dataset, repeats, rules=None):
    rules = rules or protocol.full.methods
    done = [execute(protocol, dataset, rule, i) for rule in rules for i in range(repeats)]
    rows = [
        {"dataset": run.dataset, "method": run.method, "repeat": run.repeat, **outcome.scores}
        for run, outcome in done
    ]
    return results_of(protocol.name, rows, extras=protocol.export(done))


@pytest.fixture(scope="module")
def sine_results():
    return run_all(SINE, SINE.make_dataset("sine"), repeats=20)


def test_on_the_sine_only_the_common_rule_collapses(sine_results):
    rates = table(sine_results, "alpha-sine").data.set_index("method")
    assert rates.loc["common", "collapsed_percent"] >= 40
    assert list(rates.loc[["delayed", "em"], "collapsed_percent"]) == [0, 0]
    assert rates.loc["em", "good_percent"] == 100


def test_the_rules_of_a_repeat_see_the_same_points(sine_results):
    distinct = sine_results.extras["points"].groupby(["repeat", "x"])["y"].nunique()
    assert set(distinct) == {1}
    assert sine_results.extras["points"].groupby("x")["y"].nunique().min() == 10


def test_figures_1_to_4_show_the_first_repeat_that_is_like_the_papers(sine_results):
    runs = sine_results.runs.pivot(index="repeat", columns="method")
    like = runs["collapsed", "common"] & runs["good", "delayed"] & runs["good", "em"]
    first = like[like].index[0]
    fits, common, delayed, _ = (
        plot.draw(sine_results) for plot in PRESENTATIONS["alpha-sine"].plots
    )
    assert f"(repeat {first})" in fits.axes[0].get_title()
    (output,) = [line for line in fits.axes[0].lines if line.get_label() == "Common rule"]
    assert np.ptp(output.get_ydata()) < 1e-6
    assert common.axes[0].lines[0].get_ydata()[-1] == 1e10
    assert list(delayed.axes[0].lines[0].get_ydata()[:11] == 1e-3) == [True] * 10 + [False]
    assert common.axes[0].lines[0].get_xydata()[0].tolist() == [0, 1e-3]
    for one, other in zip(common.axes, delayed.axes, strict=True):
        assert one.axis() == pytest.approx(other.axis())


def test_a_collapse_is_measured(sine_results):
    runs = sine_results.runs
    collapses = runs[runs["stop_reason"] == "collapsed"]
    # With no weights left, only the output's bias sees the data: γ = Nβ / (Nβ + α), and H is αI.
    assert list(collapses["gamma_ratio"]) == pytest.approx([1] * len(collapses), abs=0.01)
    assert list(collapses["condition"]) == pytest.approx([1] * len(collapses))
    assert collapses["alpha_growth"].min() > 2
    em = runs[runs["method"] == "em"]
    assert list(em["milder_updates"]) == list(em["cycles"])


def test_only_without_the_cap_can_the_hessian_become_singular():
    capped, lifted = (
        run_all(SINE, SINE.make_dataset(name), 6, ["common"]).runs["condition"].dropna()
        for name in ("sine-free-bias", "sine-free-bias-uncapped")
    )
    assert list(capped.index) == list(lifted.index)
    assert capped.max() < 1 / np.finfo(float).eps < lifted.min()


@pytest.mark.parametrize("is_free", [False, True])
def test_the_hessian_gives_the_estimators_gamma(is_free):
    data = SINE.make_dataset("sine-26")
    y = data.y + np.random.default_rng(0).normal(0, 0.05, 26)
    options = {"scaling": False, "safeguard": False, "free_output_bias": is_free}
    model = BayesianLMRegressor((3,), random_state=0, **options).fit(data.X, y)
    variances = np.diag(np.linalg.inv(hessian(model, data.X)))[: 10 - is_free]
    assert 10 - model.alpha_ * variances.sum() == pytest.approx(model.gamma_)


def test_the_typical_repeat_is_nearest_the_medians():
    cycles = {"common": [10, 60, 50, 200, 70], "em": [40, 300, 45, 50, 20]}
    rows = [(rule, i, n) for rule, each in cycles.items() for i, n in enumerate(each)]
    assert typical_first(pd.DataFrame(rows, columns=["method", "repeat", "cycles"]))[0] == 2


def test_another_setting_alone_gives_a_table_and_no_figure():
    results = run_all(SINE, SINE.make_dataset("sine-26"), repeats=1, rules=["em"])
    assert list(table(results, "alpha-sine").data["setting"]) == ["26 points"]
    assert [plot.draw(results) for plot in PRESENTATIONS["alpha-sine"].plots] == [None] * 4


def test_on_the_surface_the_common_rule_overshoots_and_all_fit():
    runs = run_all(SURFACE, SURFACE.make_dataset("surface"), repeats=1).runs.set_index("method")
    assert runs.loc["common", "overshoot"] > 5 > runs.loc["delayed", "overshoot"]
    assert runs["rmse"].max() < 0.05


def test_every_delve_repeat_uses_the_first_split():
    dataset = made_up()
    _, outcome = execute(DELVE, dataset, "common", repeat=3, units=2, max_cycles=8)
    split = standard_split(dataset, 0)
    model = BayesianLMRegressor(2, alpha_update="common", max_cycles=8, random_state=3)
    model.fit(split.X_train, split.y_train)
    for score, X, y in ("train_rmse", *split[:2]), ("rmse", *split[2:]):
        assert outcome.scores[score] == pytest.approx(np.mean((model.predict(X) - y) ** 2) ** 0.5)


def test_spread_matches_scipy():
    values = [3.0, 5.0, 4.0, 9.0]
    row = spread(pd.DataFrame({"dataset": "a", "method": "em", "x": values}), "x").iloc[0]
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    expected = [5.25, stats.tstd(values), *interval, 3, 9]
    assert list(row[["mean", "sd", "low", "high", "min", "max"]]) == pytest.approx(expected)


@pytest.mark.parametrize("change", [{"units": 0}, {"delay": 1.5}, {"noise": -1}], ids=str)
def test_an_impossible_setting_is_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        SINE.check_settings({**SINE.full.settings, **change})


def verdicts(results):
    return [claim.assess(results).verdict for claim in shown(results).claims]


def sine_scores(collapsing, every=2, **measured):
    def scores(dataset, rule, repeat):
        collapsed = rule in collapsing and repeat % every == 0
        own = {"updates": 50, "milder_updates": 50, "first_alpha": 1.0}
        if collapsed:
            own |= {"gamma_ratio": 1.0, "alpha_growth": 400.0, "condition": 1.0}
        if collapsed and dataset == "sine-free-bias-uncapped":
            own["condition"] = 1e17
        own |= {name: value for name, value in measured.items() if name in own}
        return {"collapsed": collapsed, "good": not collapsed} | own

    return invented("alpha-sine", scores)


def test_sine_verdicts():
    assert set(verdicts(sine_scores({"common"}))) == {"reproduced"}
    assert verdicts(sine_scores(set()))[:-1] == ["differs"] * 8
    assert finding(sine_scores({"common", "delayed"}), "cycle 10").verdict == "differs"
    assert finding(sine_scores({"common"}, every=10), "often").verdict == "differs"


@pytest.mark.parametrize(
    ("words", "measured"),
    [
        ("1/α", {"gamma_ratio": 3.0}),
        ("exponentially", {"alpha_growth": 1.1}),
        ("singular", {"condition": 1e9}),
        ("but less", {"milder_updates": 49}),
    ],
)
def test_other_measurements_of_a_collapse_go_against_the_paper(words, measured):
    assert finding(sine_scores({"common"}, **measured), words).verdict == "differs"


def test_runs_of_other_code_give_no_verdict():
    results = sine_scores({"common"})
    series = results.manifest.series
    series["sine-26", "em"] = replace(series["sine-26", "em"], source="other")
    assert finding(results, "26 points").verdict == "no verdict"
    assert finding(results, "13 points").verdict == "reproduced"


def test_a_failure_on_the_surface_is_counted_and_is_no_speed():
    def scores(_, rule, repeat):
        if rule == "common" and repeat < 40:
            return {"cycles": 5, "rmse": 0.6, "overshoot": 1.0}
        return {
            "cycles": 60 + (rule == "common") * (2 + (-1) ** repeat),
            "rmse": 0.02,
            "overshoot": 1.0,
        }

    results = invented("alpha-surface", scores)
    assert list(table(results, "alpha-surface").data["failed"]) == [40, 0, 0]
    assert finding(results, "fewer cycles").verdict == "reproduced"


def test_a_saving_that_single_runs_show_and_the_average_does_not():
    def scores(_, rule, repeat):
        cycles = 59 if rule != "em" else [47, 56, 58, 75, 47, 63, 63, 63][repeat % 8]
        return {"cycles": cycles, "overshoot": 1.0, "rmse": 0.02}

    found = finding(invented("alpha-surface", scores), "fewer cycles")
    assert found.verdict == "one run could show it"
    assert "25.0% of our repeats" in found.evidence
    assert "In 12.5%, the common rule" in found.evidence


@pytest.mark.parametrize(("effect", "expected"), [(1, "reproduced"), (-1, "differs")])
def test_surface_verdicts(effect, expected):
    random = np.random.default_rng(0)

    def scores(_, rule, repeat):
        size = effect * (rule == "common") + random.normal(0, 0.3)
        return {"cycles": 60 + 10 * size, "overshoot": np.exp(3 * size), "rmse": 0.02}

    assert verdicts(invented("alpha-surface", scores)) == [expected] * 2


@pytest.mark.parametrize(
    ("where", "gap", "noise", "expected"),
    [
        (("boston", "rmse"), 5, 1, ["reproduced", "reproduced", "reproduced"]),
        (("boston", "cycles"), 15, 1, ["differs", "reproduced", "differs"]),
        (("kin8nm", "train_rmse"), -15, 1, ["reproduced", "differs", "differs"]),
        (("kin8nm", "cycles"), 0, 30, ["cannot tell", "reproduced", "differs"]),
    ],
)
def test_delve_verdicts(where, gap, noise, expected):
    def scores(dataset, rule, repeat):
        sign = (-1) ** repeat
        gaps = {
            score: gap + noise * sign if (dataset, score) == where else sign
            for score in ("cycles", "train_rmse", "rmse")
        }
        return {score: 50 + (rule == "em") * each for score, each in gaps.items()}

    results = invented("alpha-delve", scores)
    assert verdicts(results) == expected
    if where == ("boston", "cycles"):
        evidence = finding(results, "in cycles").evidence
        assert "margin of 20% in 7 of 8 tests, and wholly outside it in 1" in evidence
        # boston's 15 cycles in 50, plus t(29) at 5% / 16 times a standard error of 1 / √29.
        highest = (15 + stats.t.isf(0.05 / 16, 29) / 29**0.5) / 50
        assert f"and {highest:+.0%} of" in evidence
