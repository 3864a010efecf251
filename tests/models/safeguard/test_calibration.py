import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pbpbench import PBPRegressor
from pbpbench.models.distributions import StudentT
from pbpbench.models.safeguard.calibration import NETWORK_PRIORS, Calibration, HeldOut, Moments
from pbpbench.models.safeguard.profile import ErrorProfile
from tests.models.problems import smooth


def test_the_calibration_finds_the_terms_that_made_the_errors():
    random = np.random.default_rng(0)
    mean, variance = random.uniform(-2, 2, 10_000), random.exponential(0.01, 10_000)
    y = StudentT(mean, np.sqrt(2 * variance), 0.2 * np.exp(0.3 * mean), 6, 0.4).rvs(None, 0)
    found = Calibration.fit(
        HeldOut(Moments.of_network(mean, variance), y, np.ones(len(y))), NETWORK_PRIORS
    )
    assert_allclose(
        [found.noise, found.factors["epistemic"], found.slopes["mean"]], [0.04, 2, 0.6], rtol=0.12
    )
    assert_allclose([found.degrees_of_freedom, found.skew], [6, 0.4], rtol=0.12)


def test_a_dozen_held_out_errors_give_intervals_that_cover_new_ones():
    random, zeros, covered = np.random.default_rng(0), np.zeros(12), []
    moments = Moments(zeros, {}, {})
    for _ in range(60):
        found = Calibration.fit(HeldOut(moments, random.normal(size=12), zeros + 1), {})
        low, high = found.distribution(moments).interval(0.95)
        covered.append(stats.norm.cdf(high[0]) - stats.norm.cdf(low[0]))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_a_new_combination_of_covariates_keeps_the_noise_within_the_targets_range():
    random, zeros = np.random.default_rng(0), np.zeros(2000)
    a, gap = random.normal(size=2000), random.normal(0, 0.1, 2000)
    y = random.normal(size=2000) * np.exp(5 * gap)
    held_out = HeldOut(Moments(zeros, {}, {"a": a, "b": gap - a}), y, zeros + 1)
    found = Calibration.fit(held_out, {"a": (0, 9), "b": (0, 9)})
    assert found.distribution(Moments(zeros, {}, {"a": a, "b": a})).std().max() <= np.ptp(y) + 1


def test_a_profile_rises_with_the_errors_and_goes_on_as_a_random_walk():
    random = np.random.default_rng(0)
    distances = random.uniform(0, 10, 20_000)
    profile = ErrorProfile.fit(distances, random.normal(0, 1 + distances))
    assert_allclose(profile(np.array([2, 5, 8])), [3, 6, 9], rtol=0.05)
    assert profile(4 * profile.reach) == pytest.approx(2 * profile(profile.reach))
    falling = ErrorProfile.fit(distances, random.normal(0, 11 - distances))
    assert np.ptp(falling.errors) == 0


def test_a_widening_multiplies_the_deviation_on_the_scale_that_was_learnt():
    X, y = smooth(100)
    model = PBPRegressor(max_epochs=3, target_scale="log", random_state=0).fit(X, np.exp(y))
    plain, wide = (
        np.diff(np.log(model.predict_distribution(X[:2] / 9, widening=by).interval(0.2)), axis=0)
        for by in (1, [1, 3])
    )
    assert_allclose(wide / plain, [[1, 3]])
    with pytest.raises(ValueError, match="widening must be 1 or more"):
        model.predict_distribution(X, widening=0.5)
