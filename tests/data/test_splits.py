from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbpbench.data import Dataset, standard_split, standard_splits
from pbpbench.data.splits import donor_rows, gap_rows, take_split
from pbpbench.errors import UsageError


def column(values):
    X = np.array(values, dtype=float)[:, None]
    return Dataset("made-up", X, np.arange(len(X), dtype=float), "regression", ("a",), "y")


def donor_split(dataset):
    return take_split(dataset, *donor_rows(dataset))


@given(st.integers(6, 2000))
def test_splits_are_drawn_as_the_literature_draws_them(n):
    random = np.random.RandomState(1)
    for train, test in standard_splits(n, 3):
        assert [*train, *test] == random.choice(range(n), n, replace=False).tolist()
        assert len(train) == round(n * 9 / 10) < n


def test_one_split_is_that_of_the_list():
    train, test = standard_splits(50)[7]
    split = standard_split(column(range(50)), 7)
    assert (split.y_train.tolist(), split.X_test[:, 0].tolist()) == (train.tolist(), test.tolist())


def test_missing_inputs_are_filled_from_training_rows_alone():
    dataset = replace(column([1, np.nan, 2, 9, 1e9, 1e9, np.nan]), donor_train_rows=4)
    split = donor_split(dataset)
    assert split.X_train[:, 0].tolist() == [1, 2, 2, 9]
    assert split.X_test[:, 0].tolist() == [1e9, 1e9, 2]
    assert np.isnan(dataset.X).sum() == 2


def test_an_input_known_in_no_training_row_becomes_constant():
    split = donor_split(replace(column([np.nan, np.nan, 5]), donor_train_rows=2))
    assert split.X_train.tolist() == [[0], [0]]


def test_impossible_splits():
    with pytest.raises(UsageError, match="at least 6 rows"):
        standard_splits(5)
    with pytest.raises(UsageError, match="no donor's split"):
        donor_split(column(range(9)))


@pytest.mark.parametrize(("rows", "start"), [(9, 3), (10, 3), (11, 4)])
def test_a_gap_split_tests_on_the_middle_third_and_missing_values_sort_last(rows, start):
    values = np.random.default_rng(0).permutation(rows).astype(float)
    dataset = column(np.where(values == rows - 1, np.nan, values))
    train, test = gap_rows(dataset, 0)
    assert values[test].tolist() == list(range(start, rows - start))
    assert sorted([*train, *test]) == list(range(rows))


@pytest.mark.parametrize(("in_catalogue", "last"), [(True, 1064), (False, 1065)])
def test_wines_gap_is_one_row_shorter(in_catalogue, last):
    wine = replace(column(range(1599)), name="wine", in_catalogue=in_catalogue)
    assert gap_rows(wine, 0)[1][[0, -1]].tolist() == [533, last]
