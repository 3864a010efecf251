"""PBP where it is out of its depth, and on streams that start or go badly."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from pbpbench import PBPClassifier, PBPRegressor
from tests.models.problems import coverage, error_ratio, smooth

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("rows", "inputs", "epochs"), [(40, 60, 40), (30, 4, 500)])
def test_few_rows_need_the_safeguard(rows, inputs, epochs):
    (X, y), test = smooth(rows, inputs), smooth(500, inputs, seed=1)
    model = PBPRegressor(max_epochs=epochs, random_state=0).fit(X, y)
    assert coverage(model, *test) >= 0.87
    cause = f"{rows} rows are too few for {inputs} inputs and {epochs} epochs.*safeguard=True"
    with pytest.warns(ConvergenceWarning, match=cause) as caught:
        model.set_params(safeguard=False).fit(X, y)
    assert caught[0].filename == __file__
    assert coverage(model, *test) < 0.85


def test_a_classifier_is_not_sure_of_coin_flips():
    random = np.random.default_rng(0)
    X, labels = random.normal(size=(1040, 30)), random.random(1040) < 0.5
    model = PBPClassifier(random_state=0).fit(X[:40], labels[:40])
    assert log_loss(labels[40:], model.predict_proba(X[40:])) < 1.1 * np.log(2)


@pytest.mark.parametrize(
    ("rows", "options"),
    [(400, {}), (40, {"max_epochs": 8}), (150, {"max_epochs": 500, "stopping": "patience"})],
)
def test_sound_fits_get_no_warning(rows, options):
    model = PBPRegressor(random_state=0, **options).fit(*smooth(rows, 8))
    assert coverage(model, *smooth(500, 8, seed=1)) > 0.85


def test_a_deep_net_on_few_rows_does_not_diverge():
    for seed in range(8):
        model = PBPRegressor((20,) * 8, safeguard=False, random_state=seed)
        with pytest.warns(ConvergenceWarning):
            model.fit(*smooth(20, seed=seed))
        assert error_ratio(model, *smooth(500, seed=99)) < 1.2


@pytest.mark.parametrize("where", ["input", "target"])
def test_a_wild_value_is_left_out_and_the_rows_beside_it_are_learnt(where):
    X, y = smooth(20, seed=1)
    model, clean = (PBPRegressor(random_state=0).fit(*smooth(300)) for _ in range(2))
    (y if where == "target" else X[:, 1])[3] = 1e3
    with pytest.warns(ConvergenceWarning, match=r"left out 1 of 20 rows.*first is row 3"):
        model.partial_fit(X, y)
    with pytest.warns(ConvergenceWarning, match="left out 1 of 1 rows"):
        model.partial_fit(X[3:4], y[3:4])
    clean.partial_fit(np.delete(X, 3, axis=0), np.delete(y, 3))
    assert_array_equal(model.predict(X, True), clean.predict(X, True))


@pytest.mark.parametrize(("unit", "offset"), [(1e-3, 0), (1e-5, 1e-3), (1e4, 1e6)])
def test_row_by_row_from_scratch_learns_in_any_unit(unit, offset):
    X, y = (values * unit + offset for values in smooth(1500))
    regressor, classifier = PBPRegressor(random_state=0), PBPClassifier(random_state=0)
    for row in range(1000):
        regressor.partial_fit(X[row : row + 1], y[row : row + 1])
        classifier.partial_fit(X[row : row + 1], y[row : row + 1] > offset, classes=[False, True])
    assert error_ratio(regressor, X[1000:], y[1000:]) < 0.5
    assert coverage(regressor, X[1000:], y[1000:]) > 0.9
    assert classifier.score(X[1000:], y[1000:] > offset) > 0.8


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_an_input_that_was_constant_at_first_can_matter_later(start, unit):
    X, y = smooth(3000)
    y[:100] -= X[:100, 1]
    X[:100, 1] = 0
    X[:, 1] = (X[:, 1] + 5) * unit
    model = getattr(PBPRegressor(max_epochs=5, random_state=0), start)(X[:100], y[:100])
    for rows in np.split(np.arange(100, 2500), 800):
        model.partial_fit(X[rows], y[rows])
    assert error_ratio(model, X[2500:], y[2500:]) < 0.45  # Without that input, 0.75 at best.
