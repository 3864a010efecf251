import pytest

from pbpbench.report.claims import Verdict, overall, rounded_bound
from pbpbench.report.paper_table import PaperTable


@pytest.mark.parametrize(
    ("ours", "score", "repeats", "verdict"),
    [
        # Two means of 20 splits: 2 √2 standard errors, and the rounding.
        (1.287, "accuracy", 20, "reproduced"),
        (1.289, "accuracy", 20, "better"),
        (1.289, "error", 20, "worse"),
        (0.711, "error", 20, "better"),
        # A single split against our mean of 20: 2 √21 standard errors.
        (1.921, "accuracy", 1, "reproduced"),
        (1.922, "accuracy", 1, "better"),
    ],
)
def test_a_cell_has_the_noise_of_both_sides_and_the_rounding(ours, score, repeats, verdict):
    table = PaperTable(
        topic="",
        title="",
        table="",
        scores=(),
        values={},
        decimals=2,
        repeats=repeats,
        lower_is_better=("error",),
    )
    assert table.judge_cell(score, ours, error=0.1, runs=20, paper=1.0) == verdict


@pytest.mark.parametrize(
    ("reproduced", "better", "worse", "verdict"),
    [
        (8, 0, 0, "reproduced"),
        (7, 0, 1, "mostly reproduced"),
        (6, 1, 1, "mostly reproduced"),
        (5, 0, 3, "worse"),
        (5, 2, 1, "differs"),
        (0, 1, 0, "better"),
    ],
)
def test_one_verdict_for_several_parts(reproduced, better, worse, verdict):
    parts = [Verdict.REPRODUCED] * reproduced + [Verdict.BETTER] * better + [Verdict.WORSE] * worse
    assert overall(parts) == verdict


@pytest.mark.parametrize(
    ("value", "form", "lower", "upper"),
    [(11.8, ".0f", "11", "12"), (0.1, ".3f", "0.100", "0.100"), (1.6e15, ".0e", "1e+15", "2e+15")],
)
def test_rounding_keeps_a_bound_true(value, form, lower, upper):
    assert [rounded_bound(value, form, is_upper=each) for each in (False, True)] == [lower, upper]
