import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from pbpbench import BayesianLMRegressor, PBPClassifier, PBPRegressor
from pbpbench.models.safeguard.screening import screen_targets
from tests.models.problems import coverage, rmse, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def left_out(X, y):
    return screen_targets(X, y, None, "auto").outliers.tolist()


def test_a_lost_decimal_point_is_named_and_does_no_harm(regressor, case):
    training, new = case("wild-target")
    with pytest.warns(ConvergenceWarning, match="left out row 7,"):
        model = regressor().fit(*training)
    assert (model.wild_rows_.tolist(), model.target_scale_) == ([7], "linear")
    assert rmse(model, *new) < 0.55


@pytest.mark.parametrize("mistake", [0, -999])
def test_a_zero_among_lives_is_left_out_and_the_log_scale_stays(regressor, case, mistake):
    (X, y), (new, _) = case("positive-life")
    with pytest.warns(ConvergenceWarning, match="left out row 0,"):
        model = regressor().fit(X, np.r_[mistake, y[1:]])
    assert model.target_scale_ == "log"
    assert_allclose(model.predict(new), regressor().fit(X[1:], y[1:]).predict(new), rtol=1e-3)


@pytest.mark.parametrize("kind", ["count", "even noise", "many zeros"])
def test_a_zero_that_belongs_is_kept(kind):
    random = np.random.default_rng(0)
    X = random.uniform(0, 4, (200, 1))
    y = np.exp(X[:, 0] + random.normal(0, 0.3, 200))
    if kind == "even noise":
        y = abs(np.exp(X[:, 0]) + random.normal(0, 0.5, 200))
    y = np.ceil(y) if kind == "count" else y
    y[np.argsort(y)[: 20 if kind == "many zeros" else 1]] = 0
    assert left_out(X, y) == []


def test_a_slipped_input_does_no_harm(regressor):
    (X, y), new = smooth(200), smooth(500, seed=1)
    clean = rmse(regressor().fit(X, y), *new)
    X[5, 1] = 1000
    with pytest.warns(ConvergenceWarning, match="left out row 5,"):
        assert rmse(regressor().fit(X, y), *new) < 1.2 * clean
    with pytest.warns(ConvergenceWarning, match="left out row 5,"):
        assert PBPClassifier(random_state=0).fit(X, y > 0).score(new[0], new[1] > 0) > 0.85


@pytest.mark.parametrize("rows", [50, 200, 20_000])
@pytest.mark.parametrize("wrong", [2000, 200, -999])
def test_outliers_are_found_at_any_size(rows, wrong):
    X, y = smooth(rows)
    y = np.where(np.arange(rows) == 11, wrong, y + 20)
    assert left_out(X, y) == [11]
    assert left_out(np.tile(X, (2, 1)), np.tile(y, 2)) == [11, rows + 11]


def test_a_target_can_be_an_outlier_within_the_range_of_the_others(case):
    (X, y), _ = case("positive-life")
    row = y.argmin()
    y[row] *= 1000
    assert left_out(X, y) == [row]


def test_an_outlier_is_found_in_a_column_of_mostly_zeros():
    X, y = smooth(200)
    X[:, 1] = np.arange(200) % 30 == 0
    X[3, 1] = 1000
    assert left_out(X, y) == [3]


def test_two_rows_that_are_alike_support_each_other():
    X, y = smooth(300)
    is_flagged = np.arange(300) < 2
    assert left_out(X, y + 100 * is_flagged) == [0, 1]
    assert left_out(np.c_[X, is_flagged], y + 100 * is_flagged) == []


def test_a_narrow_peak_that_two_neighbours_show_is_kept():
    X = np.linspace(0, 1, 150)[:, None]
    y = np.random.default_rng(0).normal(0, 0.1, 150)
    assert left_out(X, y + 30 * np.isin(range(150), [40, 110])) == [40, 110]
    assert left_out(X, y + 30 * np.isin(range(150), [40, 41])) == []


def test_a_harmless_error_in_a_table_without_noise_is_no_outlier():
    X, _ = smooth(100)
    assert left_out(X, X[:, 0] + 0.1 * (np.arange(100) == 7)) == []


def test_a_far_input_with_a_far_target_is_kept():
    X, y = smooth(100)
    X[0, 1], y[0] = 300, 300
    assert left_out(X, y) == []


def test_a_row_loses_its_weight_gradually():
    (X, y), sizes = smooth(100), np.geomspace(2, 10, 20)
    learnt = []
    for size in sizes:
        found = screen_targets(X, y + size * (np.arange(100) == 0), None, "linear")
        learnt.append(found.y[found.rows == 0].sum() - y[0] if 0 in found.rows else 0)
    shares = np.array(learnt) / sizes
    assert_allclose(shares[[0, -1]], [1, 0])
    assert np.any((shares > 0.1) & (shares < 0.9))


def test_far_values_that_make_a_class_are_kept():
    X, y = smooth(200)
    X[:2, 1], labels = [60, 61], np.r_[2, 2, y[2:] > 0]
    assert not len(PBPClassifier(max_epochs=2).fit(X, labels).wild_rows_)


def test_only_the_outlier_of_some_replicates_is_left_out(case):
    (X, y), _ = case("replicates")
    y[9] *= 100
    assert left_out(X, y) == [9]


@pytest.mark.parametrize("rows", [20, 80])
@pytest.mark.parametrize(
    "draw",
    [
        lambda random, size: random.normal(size=size),
        lambda random, size: random.standard_t(2, size),
        lambda random, size: random.lognormal(0, 2, size),
        lambda random, size: random.poisson(0.2, size) * 1.0,
    ],
)
def test_tails_are_seldom_taken_for_mistakes(draw, rows):
    tables = (draw(np.random.default_rng(seed), (rows, 3)) for seed in range(20))
    assert sum(bool(left_out(table[:, :2], table[:, 2])) for table in tables) <= 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(0, 1.5, 1000),
        lambda random: random.uniform(1, 2, 1000) * np.where(random.random(1000) < 0.03, 100, 1),
    ],
    ids=["log-normal", "rare and large"],
)
def test_a_real_heavy_tail_counts_in_the_mean(regressor, draw):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 2)), draw(random)
    model = regressor().fit(X, y)
    assert not len(model.wild_rows_)
    assert model.predict(random.normal(size=(500, 2))).mean() == pytest.approx(y.mean(), rel=0.3)


@pytest.mark.filterwarnings("ignore:The network")
def test_ten_rows_of_noise_are_covered():
    covered = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(510, 1 + seed)), random.normal(size=510)
        covered.append(
            coverage(BayesianLMRegressor(random_state=0).fit(X[:10], y[:10]), X[10:], y[10:])
        )
    assert np.mean(covered) >= 0.87


DAYS = pd.date_range("2024-01-01", periods=20)


@pytest.mark.parametrize(
    "X",
    [
        DAYS.to_frame(name="day"),
        pd.DataFrame({"day": DAYS.tz_localize("UTC"), "x": 1.0}),
        pd.DataFrame({"wait": DAYS - DAYS[0]}),
        DAYS.to_numpy("M8[us]")[:, None],
        [[day, 1.0] for day in DAYS.to_numpy()],
        np.full((20, 1), np.datetime64("NaT", "s")),
    ],
)
def test_dates_are_refused_by_name(X):
    model, y = PBPRegressor(max_epochs=1), np.arange(20.0)
    with pytest.raises(ValueError, match="holds dates or durations"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="holds dates or durations"):
        model.fit(np.outer(y, np.ones(np.shape(X)[1])), y).predict(X)
