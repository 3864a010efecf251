"""The docstrings are the estimators' reference, so they must be whole and their examples true."""

import ast
import doctest
import inspect
import re

import numpy as np
import pytest

import pbpbench
from pbpbench.models.distributions import Distribution

ESTIMATORS = [getattr(pbpbench, name) for name in pbpbench.__all__ if name[0].isupper()]
CLASSES = [*ESTIMATORS, Distribution]
METHODS = {
    method.__qualname__: method
    for each in CLASSES
    for name, method in inspect.getmembers(each, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("pbpbench")
}
FUNCTIONS = METHODS | {"load": pbpbench.load}
CALLABLES = FUNCTIONS | {each.__name__: each for each in ESTIMATORS}


def entries(documented, heading):
    """Each name in a numpydoc section, with what follows its colon."""
    sections = re.split(r"^(\w+)\n-+$", inspect.getdoc(documented), flags=re.MULTILINE)
    body = dict(zip(sections[1::2], sections[2::2], strict=True)).get(heading, "")
    lines = re.findall(r"^(\S.*?) : (.+)$", body, flags=re.MULTILINE)
    return {name.lstrip("*"): kind for names, kind in lines for name in names.split(", ")}


@pytest.mark.parametrize("documented", CLASSES)
def test_the_example_runs(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented, globs={})
    results = doctest.DocTestRunner(verbose=False).run(example)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_described_with_its_default(name):
    parameters = dict(inspect.signature(CALLABLES[name]).parameters)
    parameters.pop("self", None)
    described = entries(CALLABLES[name], "Parameters")
    assert list(described) == list(parameters)
    for key, parameter in parameters.items():
        _, _, default = described[key].partition(", default=")
        assert (ast.literal_eval(default) if default else parameter.empty) == parameter.default


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_result_is_described(name):
    has_result = inspect.signature(FUNCTIONS[name]).return_annotation is not None
    assert bool(entries(FUNCTIONS[name], "Returns")) == has_result


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_fitted_attribute_is_described(estimator):
    quick = {"max_epochs": 1, "max_cycles": 1, "effort": 0.02}
    model = estimator(**{key: quick[key] for key in quick.keys() & estimator().get_params()})
    X = np.random.default_rng(0).normal(size=(30, 2))
    model.fit(X, X[:, 0] > 0)
    fitted = {name for name in dir(model) if name.endswith("_") and not name.startswith("_")}
    assert set(entries(estimator, "Attributes")) - {"feature_names_in_", "estimators_"} == fitted
