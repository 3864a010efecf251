import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pbpbench.experiments import EXPERIMENTS
from pbpbench.experiments.uci.published import as_printed
from pbpbench.experiments.uci.score_tables import SCORES, leaders
from pbpbench.report.tables import write_tables
from tests.experiments.helpers import PLACE, invented, results_of, table
from tests.test_docs import examples


def scores_at(level):
    return dict.fromkeys(SCORES, level) | {"log_likelihood": -level, "intervals": "own"}


def with_levels(levels, name="leaderboard", without_density=(), **options):
    """`levels` has each split's loss, by data set and method."""
    rows = [
        {"dataset": dataset, "method": method, "repeat": repeat, **scores_at(level)}
        | ({"log_likelihood": np.nan} if method in without_density else {})
        for (dataset, method), each in levels.items()
        for repeat, level in enumerate(each)
    ]
    return results_of(name, rows, **options)


def texts(shown):
    return [[f"*{cell.text}" if cell.bold else cell.text for cell in row] for row in shown.cells()]


def published_lines(results):
    axes = results.experiment.figures()[0].draw(results).axes
    return [[name.get_text() for name in ax.legend_.texts] if ax.legend_ else [] for ax in axes]


def test_a_score_table_has_sets_by_methods_with_the_leaders_in_bold_and_ranks_below():
    levels = {
        ("a", "x"): [1, 2, 3],
        ("a", "splits"): [2.5, 1.5, 3.5],
        ("a", "z"): [2, 3, 4.03],
        ("b", "x"): [5],
        ("b", "splits"): [6, 0],
        ("b", "z"): [4],
    }
    results = with_levels(levels)
    rmse = table(results, "leaderboard-rmse")
    assert [column.heading for column in rmse.columns[2:]] == ["x", "splits", "z"]
    assert texts(rmse) == [
        ["a", "3", "*2.00 ± 0.58", "*2.50 ± 0.58", "3.01 ± 0.59"],
        ["b", "1", "5.00", "6.00", "*4.00"],
        ["Mean rank", "", "1.50", "2.50", "2.00"],
    ]
    higher_is_better = table(results, "leaderboard-log-likelihood").data
    assert higher_is_better["log_likelihood_bold"].equals(rmse.data["rmse_bold"])
    assert not table(results, "leaderboard-coverage-95").data["coverage_95_bold"].any()


def test_bold_allows_for_overlapping_splits_and_for_the_number_of_methods():
    noise = stats.zscore(np.arange(20.0), ddof=1)
    behind = stats.t.isf(0.02, 19) * np.sqrt(1 / 20 + 1 / 9)  # So that p is 0.04.
    splits = pd.DataFrame({"best": 0.0, "near": behind + noise, "far": 9 + noise})
    assert leaders(splits[["best", "near"]], -1, 1 / 9) == {"best"}
    assert leaders(splits, -1, 1 / 9) == {"best", "near"}
    assert leaders(splits, -1, 0) == {"best"}


def test_a_method_with_no_density_is_in_all_but_the_log_likelihoods():
    levels = {("a", "x"): [2, 3], ("a", "y"): [3, 4], ("a", "q"): [1, 2]}
    results = with_levels(levels, without_density=["q"])
    likelihood = table(results, "leaderboard-log-likelihood")
    assert texts(likelihood)[-1] == ["Mean rank", "", "1.00", "2.00"]
    assert "no log-likelihood for q" in likelihood.notes[0]
    ranks = table(results, "leaderboard-ranks").data.set_index("method")
    assert ranks["crps_rank"].to_dict() == {"x": 2, "y": 3, "q": 1}
    assert "CRPS" in results.experiment.figures()[0].draw(results).get_supylabel()


def test_ranks_use_only_the_sets_and_repeats_that_all_methods_ran():
    results = with_levels(
        {("a", "x"): [1, 50], ("a", "y"): [2], ("b", "x"): [3], ("b", "y"): [3], ("c", "y"): [0]}
    )
    ranks = table(results, "leaderboard-ranks")
    for column in ("log_likelihood_rank", "rmse_rank"):
        assert ranks.data.set_index("method")[column].to_dict() == {"x": 1.25, "y": 1.75}
    assert "a and b" in ranks.caption
    assert "a and b" in table(results, "leaderboard-crps").notes[0]


def test_times_from_different_processors_say_so():
    results = with_levels({("a", "x"): [1, 2], ("a", "y"): [2, 3]})

    def notes(*places):
        manifest = replace(results.manifest, environments=places)
        return table(replace(results, manifest=manifest), "leaderboard-train-seconds").notes

    assert notes(PLACE, PLACE | {"cores": 4}) == []
    assert notes(PLACE, PLACE | {"cpu": "Other"})[0].endswith("may not compare: Test and Other.")


def test_published_figures_keep_their_digits_sources_and_marks():
    results = with_levels({("boston", "pbp"): [2.45] * 20, ("wine", "pbp"): [1] * 20})
    board = table(results, "leaderboard")
    rows = {row[1]: row for row in texts(board) if row[0] == "boston"}
    assert rows["PBP"][3:5] == ["3.014 ± 0.180", "-2.574 ± 0.089"]
    assert rows["MC dropout, tuned"][3] == "2.90 ± 0.18"
    assert list(rows).index("NGBoost †") + 1 == list(rows).index("pbp")
    notes = "\n".join(board.notes)
    assert f"{rows['HMC †'][-1]} Li and Gal 2017" in notes
    assert "a thesis, not peer reviewed. TabPFN v2 on wine: its log-likelihood" in notes
    assert "can be gamed" in notes


@pytest.mark.parametrize(
    ("splits", "quick", "label"), [(3, False, "3 of 20 splits"), (20, True, "quick run")]
)
def test_a_partial_run_is_neither_sorted_among_published_figures_nor_drawn_with_them(
    splits, quick, label
):
    levels = {
        ("boston", "pbp"): [2.3] * splits,
        ("boston", "lm"): [2.3] * 20,
        ("protein", "lm"): [3] * 5,
    }
    results = with_levels(levels, quick=quick)
    boston = [row[:2] for row in texts(table(results, "leaderboard")) if "boston" in row[0]]
    assert [f"boston, {label}", "pbp"] in boston[-1 - quick :]
    assert published_lines(results) == [[], [] if quick else ["TabPFN v2"]]


@pytest.mark.parametrize("name", ["leaderboard", "gap", "active-learning"])
def test_every_published_figure_has_a_source_with_its_standing_and_one_of_the_sets(name):
    figures = as_printed(name)
    assert figures[["source", "standing", "splits", "spread"]].notna().all(axis=None)
    assert set(figures["dataset"]) == set(EXPERIMENTS[name].full.datasets)


@pytest.mark.parametrize("name", ["leaderboard", "gap", "active-learning"])
def test_no_published_figure_stands_beside_a_users_table(name):
    results = invented(name, lambda *_: scores_at(1), datasets=["boston"], in_catalogue=False)
    assert set(table(results, name).data["method"]) == set(EXPERIMENTS[name].full.methods)


def test_active_learning_marks_only_a_significant_gain_or_loss():
    levels = {
        ("yacht", "pbp-random"): [5, 6, 7],
        ("yacht", "pbp-active"): [4, 5, 6.03],
        ("yacht", "lm-random"): [5, 6, 7],
        ("yacht", "lm-active"): [6, 4, 5],
    }
    (row,) = texts(table(with_levels(levels, "active-learning"), "active-learning"))
    assert row[2:7] == [
        "6.00 ± 0.58",
        "*5.01 ± 0.59",
        "6.00 ± 0.58",
        "5.00 ± 0.58",
        "5.388 ± 0.339",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_manuals_paper_compiles(tmp_path):
    page = Path(__file__).parents[3] / "docs" / "leaderboard.md"
    (paper,) = [code for _, title, code in examples(page) if title == "paper.tex"]
    (tmp_path / "paper.tex").write_text(paper)
    levels = {("yacht", "pbp"): [1, 2], ("yacht", "100% mine_2"): [2, 4]}
    write_tables(with_levels(levels), tmp_path / "my-results")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_a_mean_far_behind_is_written_out_and_leaves_the_panel_to_the_others():
    results = with_levels({("a", "x"): [2, 2], ("a", "y"): [8, 8], ("a", "wild"): [3, 297]})
    panel = results.experiment.figures()[0].draw(results).axes[0]
    assert [text.get_text() for text in panel.texts] == ["↓ wild: -150"]
    assert -10 < panel.get_ylim()[0] < -8


def test_the_gap_figure_writes_a_mean_far_behind_under_its_column():
    levels = {("a", "x"): [2, 2], ("a", "wild"): [3, 297], ("a", "y"): [8, 8]}
    results = with_levels(levels, "gap")
    panel = results.experiment.figures()[0].draw(results).axes[0]
    labels = [(label.get_position()[0], label.get_text()) for label in panel.get_xticklabels()]
    assert labels == [(1, "mean\n-150")]
    assert -10 < panel.get_ylim()[0] < -8
