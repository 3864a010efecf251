from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from pbpbench import BayesianLMRegressor, PBPClassifier, PBPRegressor
from pbpbench.models.safeguard.groups import Groups
from tests.models.problems import coverage, rmse, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
random = np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_parts_equal_inputs_or_a_group(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, 3))[random.integers(200, size=80)]
    given = random.integers(60, size=80)
    groups = Groups.find(X, given)
    folds = np.array(groups.folds(5, random))
    assert_array_equal(folds.sum(axis=0), 1)
    fold_of_row = pd.Series(folds.argmax(axis=0)[groups.specimen_of_row])
    for labels in given, X[:, 0]:
        assert fold_of_row.groupby(labels).nunique().max() == 1
    assert_allclose(np.bincount(groups.of_row, groups.row_shares), 1)


@pytest.mark.parametrize(
    ("distinct", "are_levels"),
    [
        (np.eye(120), True),
        (np.eye(30)[:, 1:], True),
        (list(product([0, 1], [10, 20, 40])), True),
        ([[*a, *b, dose] for a in np.eye(5) for b in np.eye(4) for dose in (1, 2, 3)], True),
        (random.normal(size=(3, 4)), True),  # Too few to hold any out.
        (random.normal(size=(10, 4)), False),
        (random.integers(2, size=(60, 100)), False),  # Fingerprints.
        (np.arange(40)[:, None], False),
        (np.array([[1], [2], [5], [10], [20], [50], [100], [200], [500]]), True),
        (random.normal(size=(12, 1)), False),
        (random.dirichlet([1, 1, 1], 30), False),  # All rows have one sum.
    ],
)
def test_equal_inputs_are_a_group_unless_they_are_levels(distinct, are_levels):
    X = np.tile(np.array(distinct, float), (4, 1))
    assert Groups.find(X).count == (len(X) if are_levels else len(distinct))


def test_times_that_every_subject_has_do_not_join_the_subjects():
    times, subjects = np.tile(np.geomspace(1, 100, 40), 8)[:, None], np.arange(8).repeat(40)
    assert_array_equal(Groups.find(times, subjects).of_row, subjects)


def test_copies_of_rows_change_nothing(regressor):
    (X, y), (new, _) = smooth(40), smooth(50, seed=1)
    copies = np.r_[np.arange(40), np.random.default_rng(0).geometric(0.1, 360) % 40]
    once, often = regressor().fit(X, y), regressor().fit(X[copies], y[copies])
    assert_allclose(often.predict(new, True), once.predict(new, True), atol=0.1)


def test_replicates_give_the_interval_of_a_new_specimen(regressor, case):
    training, new = case("replicates")
    model = type(regressor())(random_state=0).fit(*training)  # At full effort.
    assert rmse(model, *new) < (4.2 if isinstance(model, PBPRegressor) else 3.8)
    assert 0.90 <= coverage(model, *new) <= 0.98


def test_the_interval_is_that_of_one_measurement_and_not_of_their_mean(regressor):
    X, y = smooth(600)
    noise = np.random.default_rng(0).normal(0, 2, 1500)
    model = regressor().fit(X[:100].repeat(10, axis=0), y[:100].repeat(10) + noise[:1000])
    assert coverage(model, X[100:], y[100:] + noise[1000:]) == pytest.approx(0.95, abs=0.035)


def test_each_level_of_a_design_gets_its_mean(regressor):
    levels, means = np.array(list(product([0, 1], [1, 2, 3]))), np.array([3, 9, 1, 8, 2, 7])
    noise = np.random.default_rng(0).normal(0, 0.3, 48)
    model = regressor().fit(levels.repeat(8, axis=0), means.repeat(8) + noise)
    assert rmse(model, levels, means) < (1.0 if isinstance(model, PBPRegressor) else 0.3)


def batches(count, seed):
    """Each has settings of its own, an effect of its own, and 12 rows that differ in one input."""
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=(count, 3)).repeat(12, axis=0), random.normal(size=12 * count)]
    effects = random.normal(size=count).repeat(12)
    return X, X[:, 0] + X[:, 3] + effects + random.normal(0, 0.1, len(X))


def test_given_groups_give_the_interval_of_a_new_group(regressor):
    (X, y), new = batches(30, seed=0), batches(200, seed=1)
    model = regressor().fit(X, y, groups=[f"batch {row // 12}" for row in range(len(y))])
    assert coverage(model, *new) > 0.88
    assert rmse(model, *new) < 1.45  # The batches' effects alone give 1, and a constant 1.7.


def test_a_classifier_is_no_surer_for_copies():
    (X, y), (new, truth) = smooth(50), smooth(500, seed=1)
    losses = [
        log_loss(truth > 0, PBPClassifier(random_state=0).fit(*rows).predict_proba(new))
        for rows in ((X, y > 0), (X.repeat(10, axis=0), y.repeat(10) > 0))
    ]
    assert losses[1] == pytest.approx(losses[0], rel=0.15)


@pytest.mark.parametrize("make", [PBPRegressor, PBPClassifier, BayesianLMRegressor])
@pytest.mark.parametrize(
    ("safeguard", "groups", "cause"),
    [
        (False, np.arange(20), "need safeguard=True"),
        (True, np.arange(19), "a label for each of 20 rows"),
        (True, [*"abcdefghijklmnopqrs", None], "no label for row 19"),
        (True, np.arange(20) % 2, "takes 5 groups.*has 2"),
    ],
)
def test_groups_that_cannot_be_honoured_are_refused(make, safeguard, groups, cause):
    X, y = smooth(20)
    with pytest.raises(ValueError, match=cause):
        make(safeguard=safeguard).fit(X, 1.0 * (y > 0), groups=groups)
