import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pbpbench import PBPClassifier, PBPRegressor, standard_splits
from pbpbench.protocols import PROTOCOLS
from tests.protocols.helpers import execute, made_up, plan

REGRESSIONS = [
    ("early-stopping", "pq"),
    ("mini-batch", "batch-4"),
    ("combined", "workers-1"),
    ("leaderboard", "pbp-2"),
    ("leaderboard", "lm"),
    ("leaderboard", "bayesian-ridge"),
    ("leaderboard", "gp"),
]


def test_a_run_is_the_estimator_on_the_standard_split():
    data = made_up()
    train, test = standard_splits(len(data.y))[2]
    model = PBPRegressor((6,), max_epochs=3, safeguard=False, random_state=9).fit(
        data.X[train], data.y[train]
    )
    outcome = execute("early-stopping", data, "baseline", repeat=2)
    np.testing.assert_array_equal(outcome.arrays["mean"], model.predict(data.X[test]))
    np.testing.assert_array_equal(outcome.arrays["y"], data.y[test])


@pytest.mark.parametrize(("protocol", "method"), REGRESSIONS)
def test_scores_follow_the_targets_units(protocol, method):
    data = made_up()
    plain = execute(protocol, data, method).scores
    scaled = execute(protocol, replace(data, y=1000 * data.y), method).scores
    assert scaled["rmse"] == pytest.approx(1000 * plain["rmse"])
    assert scaled["log_likelihood"] == pytest.approx(plain["log_likelihood"] - math.log(1000))


@pytest.mark.parametrize(("protocol", "method"), REGRESSIONS)
def test_no_test_row_reaches_the_model(protocol, method):
    data, spoilt = made_up(), made_up()
    row = standard_splits(len(data.y))[0][1][0]
    spoilt.X[row] = spoilt.y[row] = 1e9
    before, after = (execute(protocol, each, method).arrays for each in (data, spoilt))
    for name in ("mean", "std"):
        np.testing.assert_array_equal(before[name][1:], after[name][1:])


@pytest.mark.parametrize(
    ("name", "in_catalogue", "units"),
    [
        ("protein", True, 100),
        ("year", True, 100),
        ("power", True, 50),
        ("year-sample", False, 50),
        ("protein", False, 50),
    ],
)
@pytest.mark.parametrize("protocol", ["mini-batch", "combined", "leaderboard"])
def test_only_the_two_large_sets_get_more_units(protocol, name, in_catalogue, units):
    method = PROTOCOLS[protocol].full.methods[0]
    run = plan(protocol, made_up(name, in_catalogue=in_catalogue), method, units=50)
    assert run.settings["model"]["hidden_layer_sizes"] == [units]


def test_each_reading_reaches_the_estimator():
    def reading(protocol, method, **changes):
        run = plan(protocol, made_up(), method, **changes)
        return PROTOCOLS[protocol].methods[method].build(run, None, None).stopping_likelihood

    assert [reading("early-stopping", name) for name in ("pq", "pq-joint")] == ["per-row", "joint"]
    assert reading("combined", "workers-2") == "joint"
    assert reading("combined", "workers-2", stopping_likelihood="per-row") == "per-row"


def test_the_untimed_runs_give_no_time_and_train_as_their_names_say():
    data = made_up(rows=142)  # So that two batches of 64 hold the training rows.
    early, full = (execute("mini-batch", data, name).scores for name in ("batch-64", "full-64"))
    assert early["rows_per_update"] < full["rows_per_update"] == 64
    per_row = execute("combined", data, "per-row").scores
    same = execute("combined", data, "workers-1", stopping_likelihood="per-row").scores
    assert per_row.items() < same.items()
    assert not [name for name in full | per_row if "seconds" in name]


def test_the_numpy_baseline_is_timed_on_a_few_epochs_and_scored_on_all(monkeypatch):
    clock = itertools.count()  # So that each fit takes one second.
    clocks = SimpleNamespace(perf_counter=clock.__next__, process_time=float)
    monkeypatch.setattr("pbpbench.evaluation.evaluate.time", clocks)
    scores = execute("combined", made_up(), "numpy-baseline", epochs=6, timed_epochs=2).scores
    assert [scores[name] for name in ("train_seconds", "epochs", "timed_epochs")] == [3, 6, 2]
    whole = execute("combined", made_up(), "numpy-baseline", epochs=6, timed_epochs=9).scores
    assert (whole["train_seconds"], whole["rmse"]) == (1, scores["rmse"])


@pytest.mark.parametrize(
    ("method", "recode", "splits"),
    [
        ("pbp-recoded", {1: 2, -1: 1, 0: 0}, standard_splits(120)[1]),
        ("pbp-last-rows", {1: 1, -1: -1, 0: 0}, (range(108), range(108, 120))),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_other_readings_of_table_2(method, recode, splits):
    data = made_up(task="classification")
    data = replace(data, X=data.X.round().clip(-1, 1))
    X, (train, test) = np.vectorize(recode.get)(data.X), map(list, splits)
    model = PBPClassifier((6,), max_epochs=3, safeguard=False, random_state=8).fit(
        X[train], data.y[train]
    )
    outcome = execute("classification", data, method, repeat=1)
    np.testing.assert_allclose(outcome.arrays["probabilities"], model.predict_proba(X[test]))


def test_a_setting_reaches_only_the_methods_that_use_it():
    def changes(method):
        return plan("early-stopping", made_up(), method) != plan(
            "early-stopping", made_up(), method, pq_threshold=0.5
        )

    assert [method for method in PROTOCOLS["early-stopping"].methods if changes(method)] == [
        "pq",
        "pq-joint",
    ]


@pytest.mark.parametrize(
    ("protocol", "key", "value"),
    [
        ("early-stopping", "validation_fraction", 1.0),
        ("early-stopping", "pq_threshold", -1.0),
        ("mini-batch", "dtype", "float16"),
        ("combined", "batch_size", 0),
        ("combined", "stopping_likelihood", "both"),
        ("classification", "trees", 0),
        ("leaderboard", "effort", 0.0),
        ("leaderboard", "large_units", 2.5),
    ],
)
def test_an_impossible_setting_is_refused_by_name(protocol, key, value):
    with pytest.raises(ValueError, match=key):
        PROTOCOLS[protocol].check_settings({**PROTOCOLS[protocol].full.settings, key: value})


@pytest.mark.parametrize(
    ("rows", "method", "workers"),
    [(300, "workers-4", 1), (9000, "workers-2", 2), (9000, "workers-4", 4)],
)
def test_combined_records_the_cores_and_the_workers_that_ran(monkeypatch, rows, method, workers):
    monkeypatch.setattr("pbpbench.protocols.benatan.speed.count_cores", lambda: 2)
    scores = execute("combined", made_up(rows=rows), method).scores
    assert [scores[name] for name in ("workers", "cores", "oversubscribed")] == [
        workers,
        2,
        workers > 2,
    ]


@pytest.mark.parametrize("method", PROTOCOLS["classification"].full.methods[:5])
def test_a_class_with_no_training_row_gets_no_probability(method):
    data = made_up(task="classification")
    test = standard_splits(len(data.y))[0][1]
    data.y[test[0]] = "ah"
    outcome = execute("classification", data, method)
    classes, probabilities = outcome.arrays["classes"], outcome.arrays["probabilities"]
    assert classes.tolist() == ["ah", "no", "yes"]
    assert not probabilities[:, 0].any()
    assert outcome.scores["accuracy"] == np.mean(classes[probabilities.argmax(1)] == data.y[test])
