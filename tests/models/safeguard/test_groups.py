from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold

from pbpbench import BayesianLMRegressor, PBPClassifier, PBPRegressor
from pbpbench.models.safeguard.screening import screen_targets
from tests.models.problems import coverage, rmse, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
random = np.random.default_rng(0)


def groups_of(X, y, labels=None):
    screening = screen_targets(X, y, labels, "linear")
    return screening.groups, screening.rows


@pytest.mark.parametrize("seed", range(3))
def test_no_fold_parts_a_group(seed):
    random = np.random.default_rng(seed)
    X, y = smooth(80, seed=seed)
    given = random.integers(30, size=80)
    groups, rows = groups_of(X.round(), y, given)
    folds = np.array(groups.folds(5, random))
    assert_array_equal(folds.sum(axis=0), 1)
    fold_of_row = pd.Series(folds.argmax(axis=0)[groups.specimen_of_row])
    assert fold_of_row.groupby(given[rows]).nunique().max() == 1


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
@pytest.mark.parametrize("are_named", [False, True])
def test_rows_are_worth_what_kishs_design_effect_says(correlation, are_named):
    random, labels = np.random.default_rng(0), np.arange(100).repeat(8)
    X = random.normal(size=(800, 2)) if are_named else random.normal(size=(100, 2))[labels]
    shared, own = random.normal(size=100)[labels], random.normal(size=800)
    y = X[:, 0] + np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    groups, _ = groups_of(X, y, labels if are_named else None)
    assert groups.row_shares.sum() == pytest.approx(800 / (1 + 7 * correlation), rel=0.3)


@pytest.mark.parametrize(
    ("distinct", "recur"),
    [
        (np.eye(30), True),
        (list(product([0, 1], [10, 20, 40])), True),
        ([[*a, *b, dose] for a in np.eye(5) for b in np.eye(4) for dose in (1, 2, 3)], True),
        (np.array([[1], [2], [5], [10], [20], [50], [100], [200], [500]]), True),
        (random.normal(size=(10, 4)), False),
        (random.dirichlet([1, 1, 1], 30), False),  # All rows have one sum.
    ],
)
def test_what_replicates_share_is_signal_where_they_fill_a_design(distinct, recur):
    X, random = np.array(distinct, float).repeat(4, axis=0), np.random.default_rng(1)
    y = random.normal(size=len(distinct)).repeat(4) + random.normal(0, 0.02, len(X))
    assert groups_of(X, y)[0].count == (len(X) if recur else len(distinct))


def test_replicates_give_the_interval_of_a_new_specimen(regressor, case):
    training, new = case("replicates")
    model = type(regressor())(random_state=0).fit(*training)  # At full effort.
    assert rmse(model, *new) < (4.2 if isinstance(model, PBPRegressor) else 3.8)
    assert 0.87 <= coverage(model, *new) <= 0.98  # 60 specimens tell a deviation to within 10%.


def test_each_level_of_a_design_gets_its_mean(regressor):
    levels, means = np.array(list(product([0, 1], [1, 2, 3]))), np.array([3, 9, 1, 8, 2, 7])
    noise = np.random.default_rng(0).normal(0, 0.3, 48)
    model = regressor().fit(levels.repeat(8, axis=0), means.repeat(8) + noise)
    assert rmse(model, levels, means) < (1.0 if isinstance(model, PBPRegressor) else 0.3)


def test_a_design_whose_runs_cannot_be_spared_is_fitted_to_its_pure_error():
    X = np.r_[list(product([-1, 1], repeat=3)), 1.68 * np.eye(3), -1.68 * np.eye(3), [[0] * 3] * 6]
    X = np.r_[X, (noise := np.random.default_rng(0)).uniform(-1, 1, (200, 3))]
    y = 80 - X**2 @ [4, 7, 10] + 3 * X[:, 0] + noise.normal(size=len(X))
    model = BayesianLMRegressor(random_state=0).fit(X[:20], y[:20])
    assert model.predict([[0, 0, 0]]) == pytest.approx(80, abs=1.5)
    # Each held-out run is predicted too high, which is no reason to lower the model of all runs.
    assert model.predict(X[:20]).mean() == pytest.approx(y[:20].mean(), abs=0.5)
    assert coverage(model, X[20:], y[20:]) > 0.85


def response_surface(design, seed):
    """The design's runs, and then new ones. The targets' deviation is about 5."""
    random = np.random.default_rng(seed)
    X = np.r_[design, random.uniform(-1, 1, (200, 3))]
    y = 80 - X**2 @ [4, 7, 10] + 3 * X[:, 0] + random.normal(size=len(X))
    return zip(*(np.split(each, [len(design)]) for each in (X, y)), strict=True)


def test_a_constant_that_the_centre_runs_refute_is_not_chosen():
    edges = [run for run in product([-1.0, 0, 1], repeat=3) if np.count_nonzero(run) == 2]
    errors = []
    for runs, new in (response_surface(edges + [[0] * 3] * 3, seed) for seed in range(4)):
        errors.append(rmse(BayesianLMRegressor(random_state=0).fit(*runs), *new))
    assert np.mean(errors) < 5.3


def test_pbp_covers_the_surface_of_a_small_design():
    X = np.r_[list(product([-1, 1], repeat=3)), 1.68 * np.eye(3), -1.68 * np.eye(3), [[0] * 3] * 6]
    tables = (response_surface(X, seed) for seed in range(4))
    covered = [coverage(PBPRegressor(random_state=0).fit(*runs), *new) for runs, new in tables]
    assert np.mean(covered) > 0.9


def test_a_search_that_splits_by_groups_tells_the_model_of_them():
    (X, y), model = batches(12, seed=0), PBPRegressor(max_epochs=5, random_state=0)
    groups = np.arange(len(y)) // 12
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"batch_size": [1]}, cv=GroupKFold(2)).fit(X, y, groups=groups)
    expected = model.fit(X, y, groups=groups).predict(X, True)
    assert_array_equal(search.best_estimator_.predict(X, True), expected)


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
