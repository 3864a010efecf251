import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pbpbench import BayesianLMRegressor, PBPRegressor, load
from pbpbench.evaluation.predictions import predict_rows
from pbpbench.models.bounded import Bounded, Link, LogLink
from pbpbench.models.distributions import Normal, StudentT
from pbpbench.models.safeguard.screening import screen_targets
from pbpbench.models.safeguard.target import Target
from tests.models.problems import coverage, rmse, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CENTRES, ZEROS = np.array([-1.0, 0.3, 0.9, 2.0]), np.zeros(4)


def test_the_log_scale_gives_a_log_normal():
    ours = Bounded(Normal(CENTRES, 0.6, 0.8), LogLink(0, 1, CENTRES + 9), ZEROS, -np.inf, np.inf)
    theirs, y = stats.lognorm(1, scale=np.exp(CENTRES)), np.array([[-1], [0], [0.5], [20]])
    for method, values in ("cdf", y), ("logpdf", y), ("ppf", [[0], [0.1], [0.99], [1]]):
        assert_allclose(getattr(ours, method)(values), getattr(theirs, method)(values))
    assert_allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], rtol=1e-3)


@pytest.mark.parametrize("learnt", [Normal(CENTRES, 0.3, 0.4), StudentT(CENTRES, 0.3, 0.4, 5)])
@pytest.mark.parametrize(
    ("link", "low", "high"),
    [
        (Link(), 0, np.inf),
        (Link(), 0, 1),
        (LogLink(0, 1, CENTRES + 0.5), -np.inf, np.inf),
        (LogLink(0, 1, CENTRES + 2), 0.5, 4),
        (LogLink(0.2, 3, CENTRES + 2), -np.inf, np.inf),
    ],
)
def test_the_distribution_is_a_proper_one(learnt, link, low, high):
    distribution = Bounded.keeping_mean(learnt, link, low, high)
    levels = (np.arange(20_000)[:, None] + 0.5) / 20_000
    values = distribution.ppf(levels)
    assert low <= values.min() <= values.max() <= high
    assert_allclose(distribution.mean(), values.mean(axis=0), rtol=5e-3, atol=0.02)
    assert_allclose(distribution.std(), values.std(axis=0), rtol=0.05)
    assert_allclose(distribution.rvs((20_000, 4), 0).mean(axis=0), distribution.mean(), atol=0.1)
    is_inside = (low < values) & (values < high)
    assert_allclose((distribution.cdf(values) - levels)[is_inside], 0, atol=1e-7)

    inside = np.linspace(*np.nextafter(values[[0, -1]], values[[-1, 0]]), 40_001)
    mass = integrate.trapezoid(distribution.pdf(inside), inside, axis=0)
    mass += sum(distribution.pdf(end) for end in (low, high) if np.isfinite(end))
    assert_allclose(mass, 1, atol=2e-3)


def test_a_bound_leaves_the_mean_where_it_was():
    means = np.array([0.1, 0.5, 2, 9.5])
    assert_allclose(
        Bounded.keeping_mean(Normal(means, 0.0, 1.0), Link(), 0, 10).mean(), means, 1e-3
    )


def test_lives_that_span_decades_are_learnt_by_their_log(regressor, case):
    training, (X, y) = case("positive-life")
    model = regressor().fit(*training)
    assert (model.target_scale_, model.bounds_) == ("log", (0, np.inf))
    assert coverage(model, X, y) >= 0.9
    assert np.mean(abs(np.log(model.predict(X) / y)) < np.log(3)) >= 0.95
    far = model.predict_distribution([[-1e4, 0], [1e4, 0], [1e7, 0]])
    assert np.isfinite([far.mean(), far.std()]).all()
    assert far.ppf(0.001).min() >= 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", ["linear", "log"])
def test_the_noise_of_a_steep_curve_decides_its_scale(scale, seed):
    random = np.random.default_rng(seed)
    X, noise = random.random((280, 5)), random.normal(size=280)
    curve = np.exp(7 * X[:, 0]) * (1 + X[:, 1] * X[:, 2] / 5)
    y = abs(curve + 1.5 * noise) if scale == "linear" else curve * np.exp(noise / 20)
    assert PBPRegressor(max_epochs=1).fit(X, y).target_scale_ == scale


def test_the_log_is_refused_where_it_loses_much_on_the_large_targets():
    """Sixteen hulls, each at twelve speeds."""
    random = np.random.default_rng(0)
    hulls, speed = random.normal(size=(16, 4)).repeat(12, 0), np.tile(np.linspace(0, 1, 12), 16)
    drag = (0.15 + 3 * speed + 40 * speed**5) * random.lognormal(0, 0.15, 16).repeat(12)
    found = screen_targets(np.c_[hulls, speed], drag + random.normal(0, 0.05, 192), None, "auto")
    assert not found.target.is_log


def test_a_slight_gain_on_many_rows_leaves_the_scale_linear():
    random = np.random.default_rng(4)
    X = random.normal(size=(200, 2))
    mean = np.exp(X[:, 0] / 4)
    y = mean + random.normal(0, 0.1, 200) * np.sqrt(mean)
    assert not screen_targets(X, y, None, "auto").target.is_log


def test_inputs_that_span_decades_are_learnt_by_their_order_of_magnitude():
    random = np.random.default_rng(0)
    X = random.lognormal(0, 2, (400, 2))
    y = np.log(X) @ [1, 0.5] + random.normal(0, 0.2, 400)
    assert rmse(PBPRegressor(random_state=0).fit(X[:200], y[:200]), X[200:], y[200:]) < 0.6


def on_the_log_scale(centres):
    """For 1,000 targets from 1 to a million, and noise of 10% with heavy tails."""
    target = Target.of(np.geomspace(1, 1e6, 1000), is_log=True)
    return target.distribution(StudentT(np.array(centres), 0.0, np.full(len(centres), 0.1), 3))


def test_heavy_tails_on_the_log_scale_do_not_inflate_a_small_mean():
    assert on_the_log_scale([0.0]).mean() == pytest.approx(1, rel=0.02)


def test_the_log_scale_extrapolates_exponentially_at_first_and_stays_finite():
    near, far, below = on_the_log_scale([np.log(1e7), 1e4, -1e4]).mean()
    assert near == pytest.approx(1e7, rel=0.02)
    assert near < far < 1e13
    assert 1e-4 < below < 1


@pytest.mark.parametrize(("noise", "low", "high"), [(0.05, 10, 100), (1.5, 0, 8)])
def test_exponential_growth_goes_on_only_where_the_rows_show_it_clearly(noise, low, high):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (3000, 1))
    y = np.exp(X[:, 0] + random.uniform(-noise, noise, 3000))
    model = BayesianLMRegressor((), target_scale="log").fit(X, y)
    assert low < model.predict_distribution([[4.5 + noise]]).median() / y.max() < high


def test_means_add_up_to_all_targets_where_few_rows_were_held_out():
    """The model knows nothing, and the held-out rows happen to be large ones."""
    y = np.random.default_rng(0).exponential(size=2000)
    held_out, even = np.sort(y)[1000::5], np.ones(200)
    right, low = (Normal(mean * even, 0 * even, even) for mean in (y.mean(), y.mean() - 0.5))
    shifts = [Target().adding_up(each, held_out, even, y).shift for each in (right, low)]
    assert_allclose(shifts, [0, 0.5], atol=0.02)


def test_counts_are_never_negative(regressor, case):
    training, (X, y) = case("counts")
    model = regressor().fit(*training)
    assert model.predict_distribution(X).ppf(1e-9).min() == 0 < model.predict(X).min()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.2)
    assert coverage(model, X, y) >= 0.9


def test_a_bound_that_most_rows_lie_on_gets_most_of_the_probability():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500, 2)), (random.random(500) < 0.1) * random.lognormal(0, 0.5, 500)
    assert PBPRegressor(random_state=0).fit(X, y).predict_distribution(X).cdf(0).mean() > 0.5


def test_given_bounds_hold(regressor, case):
    training, (X, y) = case("percent")
    model = regressor(bounds=(0, 100)).fit(*training)
    assert_allclose(model.predict_distribution(X[:2]).interval(1), [[0, 0], [100, 100]])
    assert 0.92 <= coverage(model, X, y) <= 0.98


@pytest.mark.parametrize("make", [PBPRegressor, BayesianLMRegressor])
def test_without_the_safeguard_nothing_is_inferred_and_what_is_given_holds(make, case):
    (X, y), _ = case("positive-life")
    assert (
        make(safeguard=False, random_state=0).fit(X, y).predict_distribution(X).ppf(0.01).min() < 0
    )
    model = make(safeguard=False, target_scale="log", bounds=(1, 2e9), random_state=0).fit(X, y)
    by_hand = make(safeguard=False, random_state=0).fit(X, np.log(y))
    assert_allclose(
        np.median(np.log(model.predict_distribution(X).median()) - by_hand.predict(X)), 0, atol=1e-6
    )
    assert model.predict_distribution(X).ppf(1).max() == 2e9
    assert model.sample_y([[0, 0]], 20, random_state=0).max() == 2e9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": (0, None)}, r"values beyond bounds=\(0, inf\)"),
        ({"bounds": (3, 1)}, "bounds must be"),
        ({"bounds": "0:1"}, "bounds must be"),
        ({"bounds": (np.nan, 1)}, "bounds must be"),
        ({"target_scale": "log"}, "needs positive targets"),
        ({"target_scale": "sqrt"}, "target_scale must be"),
    ],
)
def test_what_the_targets_contradict_is_refused(regressor, options, cause):
    with pytest.raises(ValueError, match=cause):
        regressor(**options).fit(*smooth(20))


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_later_targets_can_disprove_an_inferred_bound(scale, tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (3300, 1))
    y = np.exp(4 * X[:300, 0] + random.normal(0, 0.2, 300)) if scale == "log" else 9 * X[:300, 0]
    y = y if scale == "log" else np.maximum(y - 0.3, 0)
    model = PBPRegressor(random_state=0).fit(X[:300], y)
    assert (model.target_scale_, model.bounds_[0]) == (scale, 0)
    later = -X[300:] / 2
    for rows in np.split(later, 30):
        model.partial_fit(rows, 1 + 9 * rows[:, 0] + random.normal(0, 0.2, 100))
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").predict([[-0.4]]) == pytest.approx(-2.6, abs=0.6)


def test_one_zero_does_not_wreck_a_model_on_the_log_scale():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    y = np.exp(X[:, 0] + random.normal(0, 0.1, 600))
    model = PBPRegressor(random_state=0).fit(X[:300], y[:300])
    before = np.median(model.predict(X[300:], True)[1])
    assert np.median(model.partial_fit(X[:1], [0.0]).predict(X[300:], True)[1]) < 1.5 * before


def test_partial_fit_heeds_parameters_that_were_set_later():
    X, y = smooth(100)
    model = PBPRegressor(max_epochs=2).fit(X, y).set_params(bounds=(-1, 1))
    assert abs(model.partial_fit(X[:2], [0.5, 0.5]).predict(X)).max() <= 1
    with pytest.raises(ValueError, match="Only fit can change the scale"):
        model.set_params(target_scale="log").partial_fit(X[:2], [0.5, 0.5])
    with pytest.raises(ValueError, match=r"100 of 200 values beyond.*first is 2"):
        PBPRegressor(bounds=(0, 1)).fit(X, np.tile([0.5, 2], (100, 1)))


def test_the_mass_on_a_bound_is_no_density_on_the_leaderboard(regressor, case):
    training, (X, y) = case("counts")
    scores = []
    for unit in 1, 1024:
        model = regressor().fit(training[0], unit * training[1])
        scores.append(predict_rows(model, X[:50], unit * y[:50]).log_density + np.log(unit))
    assert_allclose(*scores, atol=1e-6)  # A density scales with the unit, and a mass does not.
