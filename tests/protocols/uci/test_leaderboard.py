import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pbpbench import CommitteeRegressor
from pbpbench.data import standard_split
from pbpbench.data.info import describe_dataset
from pbpbench.errors import PbpbenchError
from pbpbench.evaluation.methods import Method
from pbpbench.evaluation.user_methods import seeded
from pbpbench.protocols import PROTOCOLS
from pbpbench.runner.plan.plans import make_plans
from pbpbench.runner.plan.request import Request
from tests.protocols.helpers import execute, made_up, plan

LEADERBOARD = PROTOCOLS["leaderboard"]


class Fixed(BaseEstimator):
    def __init__(self, answer=lambda rows: (np.zeros(rows), np.ones(rows)), random_state=None):
        self.answer, self.random_state = answer, random_state

    def fit(self, X, y):
        self.rows_ = len(X)
        return self

    def predict(self, X, return_std=False):
        return self.answer(len(X))


class Laplace(Fixed):
    def log_density(self, X, y):
        return stats.laplace.logpdf(y, X[:, 0])


def score(model, dataset=None):
    method = Method("mine", lambda parameters, X, y: seeded(model, parameters["random_state"]))
    return execute("leaderboard", dataset or made_up(), method)


def planned(dataset, **options):
    (plan,) = make_plans(Request(**options), [LEADERBOARD])
    manifest = plan.manifest([describe_dataset(dataset)], {})
    return {method: series.planned for (_, method), series in manifest.series.items()}


def test_a_model_is_scored_as_a_gaussian_unless_it_has_a_density():
    outcome = score(Fixed())
    y = outcome.arrays["y"]
    assert outcome.scores["log_likelihood"] == pytest.approx(stats.norm.logpdf(y).mean())
    own = score(make_pipeline(FunctionTransformer(np.ones_like), Laplace()))
    assert own.scores["log_likelihood"] == pytest.approx(stats.laplace.logpdf(y, 1).mean())
    assert (outcome.scores["density"], own.scores["density"]) == ("gaussian", "own")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n: (np.full(n, np.nan), np.ones(n)), "mean is NaN"),
        (lambda n: (np.zeros(n), np.full(n, np.inf)), "std is NaN or infinite"),
        (lambda n: (np.zeros(n), np.zeros(n)), "not positive"),
        (lambda n: (np.zeros((n, 1)), np.ones(n)), r"shape \(12, 1\)"),
        (lambda n: (np.zeros(n), 1.0), r"shape \(\)"),
        (lambda n: (np.zeros(n), np.full(n, 1e-300)), "overflows"),
        (np.zeros, "a pair"),
    ],
)
def test_a_bad_answer_fails_the_run(answer, message):
    with pytest.raises(PbpbenchError, match=message):
        score(Fixed(answer))


def test_the_committee_is_scored_by_its_own_density():
    outcome = execute("leaderboard", made_up(), "committee", effort=0.05)
    assert outcome.scores["density"] == "own"
    X, y, X_test, y_test = standard_split(made_up(), 0)
    model = CommitteeRegressor(effort=0.05, random_state=7).fit(X, y)
    own = model.log_density(X_test, y_test).mean()
    gaussian = stats.norm.logpdf(y_test, *model.predict(X_test, return_std=True)).mean()
    assert outcome.scores["log_likelihood"] == pytest.approx(own)
    assert own != pytest.approx(gaussian, abs=1e-3)


def test_a_bad_density_fails_the_run():
    model = Fixed()
    model.log_density = lambda X, y: y * np.nan
    with pytest.raises(PbpbenchError, match="log_density is NaN"):
        score(model)


def test_every_random_state_is_seeded():
    class Plain:
        random_state, fit, predict, answer = (
            None,
            Fixed.fit,
            Fixed.predict,
            staticmethod(Fixed().answer),
        )

    alone, plain, pipeline = Fixed(random_state=1), Plain(), make_pipeline(PCA(), Fixed())
    for model in (alone, plain, pipeline):
        score(model)
    assert alone.random_state == plain.random_state == 7
    assert {step.random_state for step in pipeline} == {7, 8}


def test_the_donors_split_is_used_once_and_without_lm():
    year, model = made_up("year", in_catalogue=True, donor_train_rows=100), Fixed()
    np.testing.assert_array_equal(score(model, year).arrays["y"], year.y[100:])
    assert model.rows_ == 100
    assert planned(year, methods=("pbp", "lm"), repeats=3) == {"pbp": 1}


@pytest.mark.parametrize(
    ("in_catalogue", "asked", "count"), [(True, None, 5), (True, 8, 8), (False, None, 20)]
)
def test_protein_has_five_repeats(in_catalogue, asked, count):
    protein = made_up("protein", in_catalogue=in_catalogue)
    assert planned(protein, repeats=asked)["pbp"] == count


def test_the_exported_curve_counts_the_rows_inside_each_interval():
    outcome = score(Fixed())
    curve = LEADERBOARD.export([(plan("leaderboard", made_up(), "pbp"), outcome)])["calibration"]
    inside = np.mean(np.abs(outcome.arrays["y"]) < stats.norm.ppf(0.75))
    assert curve.loc[0, "coverage_50"] == pytest.approx(inside, abs=1e-4)


def test_a_label_names_a_method_and_its_key_still_follows_the_estimator():
    def series(*methods):
        (plan,) = make_plans(Request(methods=methods), [LEADERBOARD])
        return plan.manifest([describe_dataset(made_up())], {}).series

    one, other = series("My net=pbpbench:PBPRegressor"), series("My net=pbpbench:PBPClassifier")
    assert one["table", "My net"].key != other["table", "My net"].key
    for methods in ["gp=pbpbench:load"], ["a=pbpbench:load", "a=pbpbench:PBPRegressor"]:
        with pytest.raises(PbpbenchError, match="names another method"):
            series(*methods)
    with pytest.raises(PbpbenchError, match="no label"):
        series("=pbpbench:load")


@pytest.mark.parametrize("is_last_step", [False, True])
def test_a_search_is_scored_by_its_winner_and_sees_no_test_row(is_last_step):
    def search():
        found = GridSearchCV(BayesianRidge(), {"lambda_1": np.array([1e6, 0.5])}, cv=3)
        return make_pipeline(FunctionTransformer(), found) if is_last_step else found

    outcome, spoilt = score(search()), made_up()
    assert outcome.scores["chosen"] == "lambda_1=0.5"
    alone = score(BayesianRidge(lambda_1=0.5))
    assert outcome.scores["log_likelihood"] == pytest.approx(alone.scores["log_likelihood"])
    spoilt.y[outcome.arrays["rows"]] = 0
    np.testing.assert_array_equal(score(search(), spoilt).arrays["mean"], outcome.arrays["mean"])


def test_a_search_that_keeps_no_model_says_so():
    with pytest.raises(PbpbenchError, match="refit=False"):
        score(GridSearchCV(BayesianRidge(), {"lambda_1": [1]}, cv=2, refit=False))
