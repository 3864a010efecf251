import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from pbpbench import CommitteeRegressor, PBPRegressor, load
from pbpbench.models.committee import ensemble
from pbpbench.models.committee.ensemble import Averages, OutOfFold
from pbpbench.models.committee.folds import overlapping_folds
from pbpbench.models.committee.members.member import ByFold, TrainingData
from pbpbench.models.committee.members.pbp import PBPMember
from pbpbench.models.committee.recipe import MEMBERS, Recipe, choose_recipe
from pbpbench.models.committee.stacking import PRIORS, Stacking
from pbpbench.models.safeguard.calibration import Calibration
from pbpbench.models.safeguard.groups import Groups, Specimens
from tests.models.problems import coverage, line, rmse, ungrouped


def widening_sine(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, 2))
    noise = 0.1 * np.exp(X[:, 1])
    return X, 10 + np.sin(2 * X[:, 0]) + noise * random.normal(size=rows), noise


@pytest.fixture(scope="module")
def model():
    return CommitteeRegressor(random_state=0).fit(*widening_sine(800)[:2])


@parametrize_with_checks([CommitteeRegressor(effort=0.02)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_it_finds_the_noise_and_comes_near_the_true_density(model):
    X, y, noise = widening_sine(3000, seed=1)
    mean, std = model.predict(X, return_std=True)
    assert 0.9 < np.mean(abs(y - mean) < 1.96 * std) < 0.98
    assert np.corrcoef(np.log(std), np.log(noise))[0, 1] > 0.9
    truth = stats.norm.logpdf(y, 10 + np.sin(2 * X[:, 0]), noise).mean()
    plain = PBPRegressor(random_state=0).fit(*widening_sine(800)[:2])
    score = model.log_density(X, y).mean()
    assert truth > score > truth - 0.2 > stats.norm.logpdf(y, *plain.predict(X, True)).mean()


def test_the_density_is_normalised_and_has_the_predicted_moments(model):
    x = np.array([[0.3, 0.5]])
    mean, std = model.predict(x, return_std=True)
    grid = mean + std * np.sinh(np.linspace(-8, 8, 4001))
    density = np.exp(model.log_density(x.repeat(len(grid), axis=0), grid))
    moments = [integrate.simpson(density * (grid - mean) ** k, x=grid) for k in range(3)]
    assert_allclose(moments, [1, 0, std[0] ** 2], rtol=2e-3, atol=1e-9)


def test_threads_do_not_change_the_result():
    X, y, _ = widening_sine(100)
    one, two = (CommitteeRegressor(effort=0.2, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict(X, True), two.predict(X, True))


@pytest.mark.parametrize("fault", [np.nan, 1e4])
def test_a_diverged_member_is_dropped(monkeypatch, fault):
    class Spoilt(PBPMember):
        @classmethod
        def train(cls, data, **plan):
            member = PBPMember.train(data, **plan)
            member.posteriors[0]["means"][-1] += fault
            return member

    monkeypatch.setitem(MEMBERS, "pbp", Spoilt)
    X, y, _ = widening_sine(300)
    model = CommitteeRegressor(effort=0.2, random_state=0).fit(X, y)
    assert (model.n_dropped_, model.n_members_) == (1, 5 * 2 + 1 - 1)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("constant", ["inputs", "target"])
def test_constant_data_get_a_sensible_fit(constant):
    X, y, _ = widening_sine(60)
    X, y = (0 * X, y) if constant == "inputs" else (X, 0 * y + 10)
    mean, std = CommitteeRegressor(effort=0.2, random_state=0).fit(X, y).predict(X, True)
    assert_allclose(mean, y.mean(), atol=0.5 * y.std() + 1e-3)
    assert np.all((std > 0) & (std < 2 * y.std() + 1e-2))


def out_of_fold(means, y):
    averages = Averages(means, *np.zeros((5, *means.shape)))
    return OutOfFold(averages, None, y, np.ones(len(y)), np.arange(len(y)))


def test_stacking_finds_the_best_linear_weights():
    random = np.random.default_rng(0)
    y = random.normal(size=20_000)
    shared = np.sqrt(6 / random.chisquare(6, len(y)))  # Makes the errors a t with 6 degrees.
    means = y + shared * random.normal(size=(2, len(y))) * [[0.1], [0.2]]
    assert_allclose(Stacking.fit(out_of_fold(means, y), np.ones(2)).weights, [0.8, 0.2], atol=0.01)


def test_the_prior_on_the_weights_hands_over_to_the_rows_gradually():
    errors = np.tile([[2.0, -2, 2, -2], [1, 1, -1, -1]], 1000)  # The first is twice as far off.
    weights = [
        Stacking.fit(out_of_fold(errors[:, :rows], np.zeros(rows)), np.array([3, 0.3])).weights[0]
        for rows in (4, 8, 16, 32, 64, 4000)
    ]
    assert np.all((np.diff(weights) < 0) & (np.diff(weights) > -0.25))
    assert weights[0] > 0.5
    assert weights[-1] < 0.25


class Noisy(PBPMember):
    """A member whose ten models predict 0, each with its own standard Gaussian error."""

    @classmethod
    def train(cls, data):
        return cls([])

    def predict(self, X):
        return ByFold(
            np.random.default_rng(len(X)).normal(size=(10, len(X))), np.ones((10, len(X)))
        )


def test_the_calibration_describes_the_average_of_all_models(monkeypatch):
    monkeypatch.setitem(MEMBERS, "noisy", Noisy)
    X, y = np.zeros((40_000, 1)), np.random.default_rng(0).normal(0, 2, 40_000)
    recipe, random = Recipe(folds=10, plans={"noisy": {}}), np.random.RandomState(0)
    trained, held_out = ensemble.train_ensemble(recipe, ungrouped(X, y), 3, random)
    averages, _ = trained.predict(X)
    assert averages.spread.mean() == pytest.approx(1, abs=0.03)
    # The average of ten is off by 4 + 1/10 in square, and that of a held-out pair by 4 + 1/2.
    stacking = Stacking.fit(held_out, trained.prior_rows)
    calibration = Calibration.fit(stacking.held_out(held_out), PRIORS)
    variance = calibration.distribution(stacking.moments(averages)).var().mean()
    assert 4 < variance < 4.4


@pytest.mark.parametrize(("rows", "count"), [(5, 10), (23, 10), (1000, 2), (1000, 25)])
def test_every_held_out_row_is_unseen_by_two_members(rows, count):
    folds = overlapping_folds(rows, count, np.random.RandomState(0))
    assert len(folds) == count
    assert all(len(set(fold)) == len(fold) <= max(2, 0.2 * rows + 2) for fold in folds)
    assert 1 not in np.bincount(np.concatenate(folds))


def test_far_from_the_data_the_error_bars_include_the_spread_within_each_kind(model):
    far = np.array([[-6.0, 6.0]])
    inputs, spread = model._scaled_inputs(far), 0
    for kind, weight in model.weights_.items():
        means = model._ensemble.members[kind].member.predict(inputs).mean
        spread += weight * np.var(means) * model._target_scaling.scale**2
    assert model.predict_distribution(far).epistemic_std() ** 2 > spread > 0.1


@pytest.mark.parametrize(("rows", "least"), [(10, 0.85), (60, 0.9)])
def test_intervals_hold_on_a_short_straight_line(rows, least):
    models = [CommitteeRegressor(random_state=s).fit(*line(rows, 1, 1.0, s)) for s in range(4)]
    assert np.mean([coverage(each, *line(1000, 1, 1.0, seed=9)) for each in models]) > least


def test_kinds_sit_out_where_they_would_be_too_large():
    always = {"pbp", "forest", "boosting", "gp"}
    assert set(choose_recipe(2000, 8, 1).plans) == always | {"pbp-ramps", "lm", "lm-deep"}
    assert set(choose_recipe(1000, 512, 1).plans) == always
    assert choose_recipe(1000, 8, 2).folds == 2 * choose_recipe(1000, 8, 1).folds


def test_the_mean_of_a_skewed_target_is_not_its_mode():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1500, 2))
    y = X[:, 0] + random.lognormal(0, 1, 1500)
    model = CommitteeRegressor(effort=0.3, random_state=0).fit(X, y)
    # The noise has mean 1.65, median 1 and mode 0.37.
    assert np.mean(model.predict(X) - X[:, 0]) == pytest.approx(np.exp(0.5), abs=0.2)


@pytest.mark.parametrize("seed", range(2))
def test_a_central_composite_design_is_learnt_about_as_well_as_by_a_quadratic(seed):
    random = np.random.default_rng(seed)
    cube, star = list(product([-1, 1], repeat=3)), 1.68 * np.eye(3)
    X = np.r_[cube, star, -star, np.zeros((6, 3)), random.uniform(-1, 1, (500, 3))]
    y = 80 + X @ random.normal(0, 6, 3) - X**2 @ random.uniform(2, 12, 3) + 3 * X[:, 0] * X[:, 1]
    y += random.normal(size=len(y))
    model = CommitteeRegressor(random_state=seed).fit(X[:20], y[:20])
    quadratic = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X[:20], y[:20])
    assert rmse(model, X[20:], y[20:]) < 1.4 * rmse(quadratic, X[20:], y[20:])
    assert model.predict([[0, 0, 0]])[0] == pytest.approx(y[14:20].mean(), abs=1)
    assert coverage(model, X[20:], y[20:]) > 0.9


def test_replicates_tell_a_quiet_machine_from_a_noisy_one():
    random = np.random.default_rng(0)
    X = np.c_[random.uniform(0, 10, 1040), np.arange(1040) % 2]
    X = np.r_[X[:40].repeat(5, axis=0), X[40:]]
    y = 20 + X[:, 0] + random.normal(0, 0.1 + 1.9 * X[:, 1])
    model = CommitteeRegressor(random_state=0).fit(X[:200], y[:200])
    low, high = model.predict_distribution(X[200::2]).interval(0.95)
    assert np.mean(high - low) < 1
    assert min(coverage(model, X[start::2], y[start::2]) for start in (200, 201)) > 0.9


def test_replicates_show_two_modes_although_no_row_is_kept(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (80, 1)).repeat(3, axis=0)
    y = 10 + X[:, 0] + 10 * random.integers(0, 2, 240) + random.normal(0, 0.3, 240)
    model = CommitteeRegressor(random_state=0).fit(X, y)
    model.save(tmp_path / "model.npz")
    distribution = load(tmp_path / "model.npz").predict_distribution(X)
    below, between, _ = np.diff(distribution.cdf([[5], [13], [17], [25]]), axis=0).mean(axis=1)
    assert between < 0.1
    assert below == pytest.approx(np.mean(y < 13), abs=0.1)
    assert_allclose(distribution.mean(), model.predict(X))


def grades(rows, seed):
    """Whole numbers: a step, and two peaks on either side of it."""
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, 2))
    return X, 4.0 * (X[:, 0] > 0) + 3 * (random.random(rows) < 0.3) + (random.random(rows) < 0.05)


@pytest.fixture(scope="module")
def blended():
    """Its leaves are single rows, as peaks that no input tells apart would be averaged away."""
    return CommitteeRegressor(effort=0.3, min_rows_averaged=1, random_state=0).fit(*grades(800, 0))


def test_two_peaks_are_found_and_the_mean_lies_between_them(blended):
    X = np.column_stack([np.ones(50), np.linspace(-1.5, 1.5, 50)])
    distribution = blended.predict_distribution(X)
    low, between, high = distribution.pdf([[4], [5.7], [7]]).mean(axis=1)
    assert low > high > 2 * between
    assert_allclose(distribution.mean(), blended.predict(X), atol=1e-12)
    assert distribution.mean().mean() == pytest.approx(4.95, abs=0.3)


def test_repeated_targets_get_no_spike(blended):
    X, y = grades(800, 0)
    # No mixture is higher than its highest part, and no t higher than a normal of its scale.
    assert blended.log_density(X, y).max() < stats.norm.logpdf(0, scale=1 / np.sqrt(12))


def test_a_blended_committee_is_saved_whole(blended, tmp_path):
    blended.save(tmp_path / "model.npz")
    X, y = grades(20, 1)
    assert_array_equal(load(tmp_path / "model.npz").log_density(X, y), blended.log_density(X, y))


def test_error_bars_widen_where_trees_are_flat():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (600, 2))
    y = np.sum(np.sin(9 * X) > 0, axis=1) + X[:, 0] + random.normal(0, 0.05, 600)
    model = CommitteeRegressor(effort=0.3, random_state=0).fit(X, y)
    assert model.weights_["forest"] + model.weights_["boosting"] > 0.5
    near, far = (model.predict(rows, return_std=True)[1] for rows in (X, [[12, -12], [-12, 12]]))
    assert far.min() > 3 * np.median(near)


def test_one_far_input_does_not_throw_the_mean(model):
    assert abs(model.predict([[0.0, 1e4]])[0] - 10) < 10


def test_a_noise_that_runs_to_zero_on_equal_targets_does_not_throw_the_variance():
    random = np.random.default_rng(0)
    y = (random.random(1000) < 0.04) * random.lognormal(size=1000)
    rows = out_of_fold(random.uniform(0, 1e-6, (1, 1000)), y)
    rows.averages.log_noise[:] = -random.lognormal(6, 1, 1000)  # As PBP's does on such rows.
    held_out = Stacking(np.zeros(1)).held_out(rows)
    found = Calibration.fit(held_out, PRIORS)
    for each in found, replace(found, slopes={"log_noise": -0.3}):
        assert each.distribution(held_out.moments).std().max() < 2 * y.max()


def test_folds_in_threads_leave_the_filters_of_warnings_alone():
    y, folds = np.arange(30.0), [np.arange(5)] * 2
    specimens = Specimens(y[:, None], y, None, Groups.singletons(30), y)
    data = TrainingData(specimens, folds, least_averaged=3, seed=0, n_jobs=2)
    assert all(data.each_fold(lambda *_, ours=warnings.filters: warnings.filters is ours))
