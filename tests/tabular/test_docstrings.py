"""The examples in the docstrings of data sets, splits and the model of a table."""

import doctest
import re

import pytest

from pbpbench.data import Dataset, load_dataset, standard_splits
from pbpbench.tabular import figure
from pbpbench.tabular.model import TableModel


@pytest.mark.parametrize("documented", [load_dataset, Dataset, standard_splits, TableModel])
def test_the_examples_print_what_they_show(documented, invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(figure, "draw", lambda assessments: b"")
    text = documented.__doc__
    for command in re.findall(r"^ +pbpbench (.+)", text, re.MULTILINE):
        invoke(*command.split())
    examples = doctest.DocTestParser().get_doctest(text, {}, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted and not failed
