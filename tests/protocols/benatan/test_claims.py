from dataclasses import replace
from pathlib import Path

import pytest

from pbpbench.protocols import PRESENTATIONS
from pbpbench.protocols.benatan.stopping import READINGS
from pbpbench.protocols.benatan.stopping_claims import WORDS, reading_rows
from pbpbench.report.formats import as_text
from pbpbench.report.summary import closing_lines, topics
from tests.protocols.helpers import finding, invented, shown, table

# The paper's tables in its own layout, typed apart from the package's copy so that a slip shows.
# Table 1 has RMSE and then log-likelihood, each for baseline, GL, PQ and patience.
TABLE_1 = {
    "boston": [3.35, 3.68, 3.6, 3.49, -2.76, -2.75, -2.73, -2.71],
    "energy": [2.01, 1.56, 1.47, 1.78, -2.25, -1.80, -1.83, -2.05],
    "concrete": [5.77, 6.07, 5.76, 5.74, -3.19, -3.23, -3.19, -3.18],
    "wine": [0.63, 0.62, 0.63, 0.62, -0.95, -0.95, -0.96, -0.94],
    "yacht": [0.92, 1.37, 1.18, 0.75, -1.56, -1.78, -1.59, -1.11],
}
TABLE_2 = {
    "digits": [0.921, 0.921, 0.916, 0.915],
    "breast-cancer": [0.977, 0.974, 0.978, 0.975],
    "tictactoe": [0.879, 0.833, 0.91, 0.853],
    "phishing": [0.951, 0.95, 0.952, 0.951],
}
SCORES_2 = ["accuracy", "precision", "recall", "f_score"]


def wobble(repeat):
    return 0.001 * (-1) ** repeat


def as_in_table_1(dataset, method, repeat):
    rule = method.removesuffix("-joint")
    rmse, log_likelihood = TABLE_1[dataset][["baseline", "gl", "pq", "patience"].index(rule) :: 4]
    return {
        "rmse": rmse + wobble(repeat),
        "log_likelihood": log_likelihood,
        "epochs": {"baseline": 40, "gl": 15}.get(rule, 30),
        "stop_reason": "max_epochs" if rule == "baseline" else rule,
    }


def with_readings(scores, others=None, only=READINGS):
    """`others` gives the scores under the readings that are not in `only`."""

    def replayed(dataset, method, repeat):
        if method == "baseline":
            return scores(dataset, method, repeat)
        return {
            reading.column(rule, name): value
            for reading in READINGS
            for rule in ("gl", "pq", "patience")
            for name, value in (scores if reading in only else others)(
                dataset, rule, repeat
            ).items()
        }

    readings = invented("readings", replayed)
    return replace(invented("early-stopping", scores), _siblings={"readings": readings})


def test_the_papers_own_numbers_bear_out_its_cells_and_its_words_on_epochs():
    results = with_readings(as_in_table_1)
    for words in (*TABLE_1, "Among the rules", "before epoch 40", "GL typically"):
        found = finding(results, words)
        assert found.verdict == "reproduced"
        assert found.evidence.endswith("It holds under 18 of 18 readings.")
    assert set(reading_rows(results._siblings["readings"]).cells) == {40}
    assert "Table 1: 40 of 40 cells reproduced." in closing_lines(PRESENTATIONS, [results], Path())


def test_each_reading_is_judged_on_its_own_runs():
    def late(dataset, method, repeat):
        return as_in_table_1(dataset, method, repeat) | {"epochs": 60}

    found = finding(with_readings(as_in_table_1, late, READINGS[:8]), "GL typically")
    assert found.verdict == "depends on the reading"
    holding = [name for name, holds in found.alternatives.holds.items() if holds]
    assert holding == list(map(str, READINGS[:8]))


def test_one_reading_alone_decides_no_claim_in_words():
    results = invented("early-stopping", as_in_table_1)
    found = finding(results, "GL typically")
    assert (found.verdict, found.evidence) == ("no verdict", "It does so in 100% of the runs.")
    assert "run readings" in found.note
    assert finding(results, "boston").verdict == "reproduced"
    both = with_readings(as_in_table_1)
    reseeded = replace(both, manifest=replace(both.manifest, seed=1))
    assert finding(reseeded, "GL typically").verdict == "no verdict"


EVERY_RULE = ["baseline", "gl", "pq", "patience", "gl-joint", "pq-joint"]


def test_the_values_shown_as_the_papers_are_those_it_prints():
    rows = table(invented("early-stopping", as_in_table_1, methods=EVERY_RULE), "table1").data
    for dataset, printed in TABLE_1.items():
        own = rows[rows["dataset"] == dataset].set_index("method")
        for suffix in ("", "-joint"):
            shown = own.loc[["baseline", f"gl{suffix}", f"pq{suffix}", "patience"]]
            assert [*shown["paper_rmse"], *shown["paper_log_likelihood"]] == printed
    results = invented(
        "classification", lambda *_: dict.fromkeys([*SCORES_2, "log_loss"], 0.5), methods=["pbp"]
    )
    rows = table(results, "table2").data.set_index("dataset")
    assert rows[[f"paper_{score}" for score in SCORES_2]].T.to_dict("list") == TABLE_2


def test_table_1_is_laid_out_as_the_papers():
    def scores(dataset, method, repeat):
        own = as_in_table_1(dataset, method, repeat)
        return own | {"rmse": own["rmse"] + (method == "pq-joint")}

    assert len(table(invented("early-stopping", scores), "table1").cells()) == 10
    results = invented("early-stopping", scores, methods=EVERY_RULE)
    lines = as_text(table(results, "table1")).splitlines()
    assert lines[2].replace("-", " ").split() == ["Test", "RMSE", "Test", "log", "likelihood"]
    assert lines[3].split()[2:] == ["N", "Source", *["Baseline", "GL", "PQ", "Patience"] * 2]
    assert lines[5].split()[:5] == ["boston", "120", "ours", "3.35±0.00", "✓"]
    assert lines[6].split()[:6] == ["ours,", "joint", "3.68±0.00", "✓", "4.60±0.00", "▽"]
    assert [float(cell) for cell in lines[7].split()[1:]] == TABLE_1["boston"]


def test_epochs_are_medians_with_the_share_at_the_cap():
    def scores(dataset, method, repeat):
        capped = {"epochs": 500, "stop_reason": "max_epochs"} if repeat < 5 else {}
        return as_in_table_1(dataset, method, repeat) | (capped if method == "gl" else {})

    first = table(invented("early-stopping", scores), "table1-epochs").cells()[0]
    assert [cell.text for cell in first[2:]] == [
        "15 (25%)",
        "30",
        "30",
        "136",
        "30",
        "30",
        "75",
        "100",
        "100",
    ]
    found = finding(invented("early-stopping", scores), "before epoch 40")
    assert "136, 30 and 30 epochs, against 40" in found.evidence


def test_other_numbers_give_other_verdicts():
    shifts = {("boston", "gl"): 1, ("concrete", "pq"): -1, ("yacht", "gl"): 1}

    def scores(dataset, method, repeat):
        own = as_in_table_1(dataset, method, repeat)
        own["rmse"] += shifts.get((dataset, method), 0)
        if method in ("gl", "pq"):
            own["epochs"] = 60
            own["log_likelihood"] += dataset != "boston"
        return own

    results = with_readings(scores)
    expected = {
        "boston": "mostly reproduced",
        "concrete": "better",
        "yacht": "differs",
        "GL typically": "differs",
        "before epoch 40": "differs",
        "Among the rules": "differs",
    }
    assert {words: finding(results, words).verdict for words in expected} == expected
    assert finding(results, "boston").evidence.startswith("7 of 8 cells reproduced and 1 worse.")
    cells, words = topics((c, c.assess(results)) for c in shown(results).claims)[:2]
    assert (cells.ours, cells.fails) == (
        "Scores on boston, energy and wine",
        "Scores on concrete (we do better) and yacht",
    )
    assert "GL stops after 10 to 20 epochs" in words.fails
    assert "18 ways" in words.reason


@pytest.mark.parametrize(
    ("epochs", "gains", "verdict"),
    [
        (30, {"yacht": 0.1}, "reproduced"),
        (15, {"yacht": 0.1}, "differs"),
        (30, {}, "differs"),
        (30, {"yacht": 0.1, "wine": -0.1}, "differs"),
    ],
)
def test_a_rule_must_take_longer_than_gl_and_score_better(epochs, gains, verdict):
    def scores(dataset, method, repeat):
        own = as_in_table_1(dataset, "gl", repeat)
        if method == "pq":
            own["epochs"] = epochs
            own["log_likelihood"] += gains.get(dataset, 0) + wobble(repeat)
        return own

    assert WORDS["pq_beats_gl"].judge(invented("early-stopping", scores)).verdict == verdict


@pytest.mark.parametrize(
    "change", [{"quick": True}, {"overrides": {"units": 5}}, {"repeats": 3}, {"planned": 30}]
)
def test_no_verdict_from_a_quick_changed_or_partial_run(change):
    results = invented("early-stopping", as_in_table_1, **change)
    claims = [claim for claim in shown(results).claims if claim.datasets]
    assert {claim.assess(results).verdict for claim in claims} == {"no verdict"}
    assert table(results, "table1").data["rmse_verdict"].isna().all()
    assert "no cell was judged" in closing_lines(PRESENTATIONS, [results], Path())
    assert topics((claim, claim.assess(results)) for claim in claims) == []


def test_a_subset_decides_only_its_own_cells():
    results = invented("early-stopping", as_in_table_1, datasets=["boston"])
    verdicts = [finding(results, w).verdict for w in ("boston", "yacht", "GL typically")]
    assert verdicts == ["reproduced", "not run", "no verdict"]


def test_a_users_table_named_boston_gets_no_value_and_no_verdict():
    results = invented("early-stopping", as_in_table_1, datasets=["boston"], in_catalogue=False)
    assert finding(results, "boston").verdict == "not run"
    assert "paper" not in set(table(results, "table1").view["source"])


def batch_scores(dataset, method, repeat):
    kind, size = method.split("-")[0], int(method.split("-")[1])
    if kind == "full":
        return {"batch_size": size, "log_likelihood": -1 - 0.001 * size}
    return {
        "batch_size": size,
        "log_likelihood": -1 + wobble(repeat) * (size == 1),
        "train_seconds": 1 / min(size, 4.9),
        "numpy_row_microseconds": 100 / min(size, 5.1),
    }


def test_a_set_that_could_not_be_had_is_named_beside_the_verdict():
    others = ["kin8nm", "power", "naval", "protein", "malaria"]
    results = invented("mini-batch", batch_scores, datasets=others, missing={"year": "offline"})
    found = finding(results, "every set")
    assert found.verdict == "reproduced"
    assert "on 5 of 5 sets" in found.evidence
    assert found.note.endswith("The data of year could not be had.")
    assert "compiled engine, with no interpreter to save, gains 4.9×" in found.note
    assert finding(results, "on year").verdict == "not run"
    assert "We guess that its program was interpreted" in found.note


def test_the_cost_of_large_batches_is_judged_on_full_ones():
    found = finding(invented("mini-batch", batch_scores), "Large batches")
    assert found.verdict == "reproduced"
    assert "on 6 of 6 sets" in found.evidence
    assert "on 0 of 6 sets" in found.note
    untimed = table(invented("mini-batch", batch_scores, methods=["full-64"]), "mini-batch")
    assert not [column for column in untimed.shown_columns if column.group]


def test_the_least_speed_up_is_not_rounded_up():
    def scores(dataset, method, repeat):
        microseconds = 11.8 if method == "batch-1" else 1
        return batch_scores(dataset, method, repeat) | {"numpy_row_microseconds": microseconds}

    assert finding(invented("mini-batch", scores), "every set").figure.startswith("we get 11× or")


def test_noise_does_not_deny_a_cost():
    def scores(dataset, method, repeat):
        loss = 2.5 * ((dataset, method, repeat) == ("naval", "full-64", 0))
        return batch_scores(dataset, method, repeat) | {"log_likelihood": -loss}

    found = finding(invented("mini-batch", scores), "Large batches")
    assert found.verdict == "cannot tell"
    assert "0.250 nats, on naval" in found.evidence


def test_one_small_p_among_many_does_not_show_a_cost():
    def scores(dataset, method, repeat):
        loss = 0.0012 * ((dataset, method) == ("power", "full-64"))
        noise = wobble(repeat) * (method != "batch-1")
        return batch_scores(dataset, method, repeat) | {"log_likelihood": noise - loss}

    results = invented("mini-batch", scores)
    tests = table(results, "mini-batch-tests").data
    assert tests["p"].min() < 0.05 < tests["adjusted_p"].min()
    found = finding(results, "Large batches")
    assert found.verdict == "differs"
    assert 0.003 < -tests["low"].min() < 0.004
    assert "up to 0.004." in found.evidence


@pytest.mark.parametrize(
    ("speed_up", "cores", "per_row_epochs", "verdict"),
    [
        (11.1, 2, 20, "reproduced"),
        (11.1, 2, 500, "depends on the reading"),
        (10.9, 2, 20, "no verdict"),
        (10.9, 4, 20, "worse"),
    ],
)
def test_the_numpy_engine_decides_and_too_few_cores_refute_nothing(
    speed_up, cores, per_row_epochs, verdict
):
    def scores(dataset, method, repeat):
        if method == "per-row":
            return {"epochs": per_row_epochs, "stop_reason": "gl"}
        seconds = {"numpy-baseline": 400, "baseline": 3, "workers-4": 2}.get(method, 400 / speed_up)
        return {
            "train_seconds": seconds,
            "log_likelihood": -3.0,
            "epochs": 40 if "baseline" in method else 20,
            "stop_reason": "gl",
            "cores": cores,
            "oversubscribed": method.endswith("-4") and cores < 4,
        }

    results = invented("combined", scores, datasets=["protein"], missing={"year": "offline"})
    found = finding(results, "11 times", "protein")
    assert found.verdict == verdict
    assert f"{speed_up / 2:.1f}× for an epoch, and 2.0× by fewer epochs" in found.evidence
    assert f"about {speed_up * 20 / per_row_epochs:.2f}×" in found.evidence
    assert "gains 1.5×." in found.note
    assert "We guess that its program was interpreted" in found.note
    assert finding(results, "11 times", "year").verdict == "not run"


@pytest.mark.parametrize(
    ("lead", "verdicts"),
    [
        (0.05, ["reproduced", "differs", "not testable"]),
        (0.03, ["reproduced", "cannot tell", "not testable"]),
        (0.02, ["reproduced", "reproduced", "not testable"]),
        # A plain t-test would call this lead significant; the corrected one must not.
        (0.0006, ["differs", "reproduced", "not testable"]),
        (-0.05, ["worse", "differs", "not testable"]),
    ],
)
def test_classifiers_are_compared_by_a_corrected_paired_test(lead, verdicts):
    def scores(dataset, method, repeat):
        shift = 0 if method == "pbp" else wobble(repeat) - lead
        cells = zip(SCORES_2, TABLE_2[dataset], strict=True)
        return {score: value + shift for score, value in cells} | {"log_loss": 0.2 - shift}

    results = invented("classification", scores)
    claims = ("the MLP", "forest", "uncertainty")
    assert [finding(results, words).verdict for words in claims] == verdicts
    assert finding(results, "phishing").verdict == "reproduced"


def test_a_cell_of_table_2_that_another_coding_reproduces_depends_on_the_reading():
    def scores(dataset, method, repeat):
        shift = 0.05 * (method != "pbp-recoded")
        return {name: value + shift for name, value in zip(SCORES_2, TABLE_2[dataset], strict=True)}

    results = invented("classification", scores)
    verdicts = [finding(results, name).verdict for name in ("tictactoe", "digits")]
    assert verdicts == ["depends on the reading", "better"]


def test_table_2_is_laid_out_as_the_papers():
    results = invented("classification", lambda *_: dict.fromkeys([*SCORES_2, "log_loss"], 0.921))
    ours, other, papers, *_ = (
        [cell.marked for cell in row] for row in table(results, "table2").cells()
    )
    assert ours[:6] == ["digits", "120", "2", "3", "pbp", "0.921 ± 0.000 ✓"]
    assert other[4] == "pbp-last-rows"
    assert papers[4:] == ["paper", "0.921", "0.921", "0.916", "0.915"]
