import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from pbpbench import BayesianLMRegressor, PBPClassifier, PBPRegressor, load
from pbpbench.models.distributions import Normal
from pbpbench.models.safeguard.clusters import cluster, nearest
from pbpbench.models.safeguard.novelty import UNFAMILIAR, Novelty
from pbpbench.models.safeguard.screening import screen_targets
from pbpbench.models.scaling import Scaling
from tests.models.problems import coverage, smooth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("seed", range(20))
def test_every_centre_is_the_mean_of_three_groups_or_more(seed):
    random = np.random.default_rng(seed)
    groups = np.r_[:3, random.integers(random.integers(3, 200), size=random.integers(1, 300))]
    X = random.standard_cauchy((200, 3))[groups] + random.normal(0, seed % 2, (len(groups), 3))
    centres, labels = cluster(X, groups, count=len(X) // 2)
    for at, centre in enumerate(centres):
        own = labels == at
        assert len(set(groups[own])) >= 3
        assert_allclose(centre, np.average(X[own], 0, 1 / np.bincount(groups)[groups[own]]))


def test_the_nearest_centre_is_found_in_its_own_radii():
    random = np.random.default_rng(0)
    X, centres, radii = (
        random.normal(size=(3000, 4)),
        random.normal(size=(50, 4)),
        random.random(50),
    )
    expected = cdist(X, centres) / radii
    assert_allclose(nearest(X, centres, radii), [expected.argmin(axis=1), expected.min(axis=1)])


@pytest.mark.parametrize(("rows", "inputs"), [(60, 4), (40, 60), (300, 40), (5000, 8)])
def test_novelty_is_about_one_at_the_edge_and_grows_beyond(rows, inputs):
    model = PBPRegressor(max_epochs=2, random_state=0).fit(*smooth(rows, inputs))
    new, _ = smooth(1000, inputs, seed=1)
    assert 0.8 < np.percentile(model.novelty(new), 97) < 1.4
    far = model.novelty(np.outer([3, 10, 30, 1e200], np.ones(inputs)))
    assert far[0] > 1
    assert np.all(np.diff(far) > 0)


def test_the_rows_of_a_rare_category_are_familiar():
    X, y = smooth(6000)
    X = np.c_[X, np.arange(6000) % 600 == 0, np.arange(6000) % 500 == 1]
    model = PBPRegressor(max_epochs=1, random_state=0).fit(X, y)
    known, both = np.split(
        model.novelty([[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 1]]), [2]
    )
    assert known.max() < 1 < UNFAMILIAR < both


def test_three_flagged_rows_among_strays_get_a_ball_of_their_own():
    random = np.random.default_rng(2)
    X = np.c_[random.normal(size=(730, 3)), np.arange(730) < 3]
    novelty = Novelty.of(screen_targets(X, X[:, 0] + random.normal(size=730), None, "linear"))
    assert novelty(X[:3]).max() < 3


def test_a_new_combination_of_known_values_is_covered(regressor, case):
    training, (X, y) = case("new-combination")
    model = regressor().fit(*training)
    assert model.novelty(X).min() > UNFAMILIAR
    assert coverage(model, X, y) >= 0.8


def test_a_gap_in_one_of_many_inputs_is_covered(regressor):
    X = np.random.default_rng(0).uniform(-1, 1, (600, 8))
    y = X[:, 0] + 0.3 * np.cos(9 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.02, 600)
    in_gap = abs(X[:, 0]) < 0.4
    assert coverage(regressor().fit(X[~in_gap], y[~in_gap]), X[in_gap], y[in_gap]) > 0.85


def test_a_mean_that_runs_away_keeps_the_training_targets_in_its_interval(regressor):
    X, _ = smooth(300)
    y = X[:, 0] + np.random.default_rng(0).normal(0, 0.01, 300)
    assert regressor().fit(X, y).predict_distribution([[20, 0, 0, 0]]).interval(0.95)[0] < 0


def test_only_the_epistemic_part_grows_and_drawn_functions_follow_it():
    X, y = smooth(500)
    bare, model = (PBPRegressor(safeguard=on, random_state=0).fit(X, y) for on in (False, True))
    rows = np.outer([0, 8], np.ones(4))
    after = model.predict_distribution(rows)
    assert after.aleatoric_std().max() < 0.5
    assert after.epistemic_std()[0] < 0.2
    assert after.epistemic_std()[1] > y.std()
    assert_allclose(model.sample_y(rows, 1000, 0).std(axis=1), after.epistemic_std(), rtol=0.1)
    with pytest.raises(ValueError, match="safeguard=False"):
        bare.novelty(rows)


def test_a_change_in_an_input_that_never_varied_is_novel():
    X, y = smooth(100)
    model = PBPRegressor(max_epochs=1).fit(np.c_[X, np.full(100, 20)], y)
    usual, changed = model.novelty([[0, 0, 0, 0, 20], [0, 0, 0, 0, 900]])
    assert usual < 1 < UNFAMILIAR < changed


def test_an_input_with_no_effect_counts_in_the_novelty_but_hardly_in_the_width():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.sin(4 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.05, 300)
    model, rows = BayesianLMRegressor(random_state=0).fit(X, y), [[1.8, 0], [0, 1.8]]
    relevant, idle = model.predict(rows, return_std=True)[1]
    assert model.novelty(rows).min() > UNFAMILIAR
    assert idle < 0.15 < 0.5 < relevant


@pytest.mark.parametrize("head", ["paper", "moderated"])
def test_far_away_a_classifier_gives_the_classes_shares(head):
    X, _ = smooth(400)
    labels = X[:, 0] > 0.5
    model, far = PBPClassifier(head=head, random_state=0).fit(X, labels), [[100, 0, 0, 0]]
    assert model.predict_proba([[2, 0, 0, 0]])[0, 1] > 0.9
    assert model.predict_proba(far)[0, 1] == pytest.approx(labels.mean(), abs=0.01)
    assert model.sample_proba(far, 2000, 0)[0, 1].mean() == pytest.approx(labels.mean(), abs=0.03)


@pytest.mark.parametrize("make", [PBPRegressor, BayesianLMRegressor])
def test_a_saved_summary_holds_no_value_of_any_row(make, tmp_path):
    X, y = smooth(60)
    X[:2] += [[6], [-6]]  # Rows that lie alone.
    model = make(random_state=0).fit(X[1:], y[1:])
    if make is PBPRegressor:
        model.partial_fit(X[:1], y[:1])
    model.save(tmp_path / "model.npz")
    stored = np.concatenate(
        [a.ravel() for k, a in np.load(tmp_path / "model.npz").items() if k != "header"]
    )
    for values in X, (X - X[1:].mean(axis=0)) / X[1:].std(axis=0):
        assert abs(stored[:, None] - values.ravel()).min() > 1e-9
    assert_array_equal(load(tmp_path / "model.npz").novelty(X), model.novelty(X))


def test_a_mean_that_leaves_the_targets_range_in_a_gap_keeps_them_in_its_interval():
    random = np.random.default_rng(0)
    X = np.c_[random.choice([0.0, 1, 2, 6, 7, 8], 300), random.normal(size=300)]
    model = PBPRegressor(random_state=0).fit(X, np.sin(3 * X[:, 0]) + X[:, 1] / 3)
    gap, unsure = np.array([[4.0, 0.0]]), np.array([0.1])
    ordinary, runaway = (
        model._novelty.epistemic_variance(gap, Normal(np.array([mean]), unsure, unsure)) ** 0.5
        for mean in (0.0, 8.0)
    )
    assert ordinary < 1.5
    assert 2 * runaway > 8 - 2


def test_a_table_without_noise_keeps_narrow_intervals_just_beyond_its_rows():
    X = np.random.default_rng(0).normal(size=(1400, 6))
    y = np.tanh(X[:, :3].sum(axis=1)) - np.tanh(X[:, 3:] @ [1, -2, 1])
    model = BayesianLMRegressor((3,), random_state=0).fit(X[:400], y[:400])
    distances, std = model._novelty._distances(X), model.predict(X, return_std=True)[1]
    assert std[(model.novelty(X) > 1) & (abs(X).max(axis=1) < 2)].max() < 1e-4
    assert std[(distances > 0) & (distances < 0.03)].mean() < 0.002


def test_a_gap_is_as_wide_as_the_model_strays_there_from_the_pilot():
    random = np.random.default_rng(0)
    X = (random.uniform(1, 3, 200) * random.choice([-1, 1], 200))[:, None]
    found = screen_targets(X, X[:, 0] + random.normal(0, 0.05, 200), None, "linear")
    scaling, own = Scaling.fit(found.y), Normal(np.zeros(1), np.zeros(1), np.full(1, 0.025))

    def width(swing):
        def mean(X):
            return scaling.apply(X[:, 0]) + swing * (abs(X[:, 0]) < 1)

        novelty = Novelty.of(found).of_regressor(found, scaling.apply(found.y), scaling, mean)
        return novelty.epistemic_variance(np.zeros((1, 1)), own)[0] ** 0.5

    assert width(swing=0) < 0.1
    assert width(swing=0.6) == pytest.approx(0.6, rel=0.2)


def test_far_beyond_all_that_was_tested_the_intervals_go_on_growing():
    X, y = smooth(100)
    novelty = PBPRegressor(max_epochs=1, random_state=0).fit(X, y)._novelty
    flat = Normal(np.zeros(2), np.zeros(2), np.full(2, 0.1))
    far, farther = novelty.epistemic_variance(np.outer([30, 3000], np.ones(4)), flat)
    assert 1 < far < farther / 1.5


def test_a_value_between_the_close_levels_of_a_design_is_familiar():
    X = np.arange(8.0).repeat(30)[:, None]
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    assert PBPRegressor(max_epochs=1).fit(X, y).novelty(X + 0.5).max() < UNFAMILIAR
