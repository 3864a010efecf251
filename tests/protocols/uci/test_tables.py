import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pbpbench.protocols import PRESENTATIONS, PROTOCOLS
from pbpbench.protocols.uci.published import as_printed, bibliography, published_methods
from pbpbench.protocols.uci.standings import SCORES
from pbpbench.report.files import write_tables
from tests.protocols.helpers import PLACE, invented, results_of, shown, table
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
    axes = shown(results).plots[1].draw(results).axes
    return [[name.get_text() for name in ax.legend_.texts] if ax.legend_ else [] for ax in axes]


def test_a_score_table_has_sets_by_methods_with_the_leaders_in_bold_and_ranks_below():
    levels = {
        ("a", "x"): [1, 2, 3],
        ("a", "splits"): [2.5, 1.5, 3.5],
        ("a", "z"): [2, 3, 4.03],
        ("b", "x"): [5e-4],
        ("b", "splits"): [6e-4],
        ("b", "z"): [4e-4],
    }
    results = with_levels(levels)
    rmse = table(results, "leaderboard-rmse")
    assert [column.heading for column in rmse.columns[1:]] == ["x", "splits", "z"]
    assert texts(rmse) == [
        ["a", "*2.00 ± 0.58", "*2.50 ± 0.58", "3.01 ± 0.59"],
        ["b (×1000)", "0.500", "0.600", "*0.400"],
        ["Mean rank", "1.50", "2.50", "2.00"],
    ]
    assert "over 3 splits (1 on b)" in rmse.caption
    assert rmse.data["rmse"].iloc[-1] == 4e-4
    higher_is_better = table(results, "leaderboard-log-likelihood").data
    assert higher_is_better["log_likelihood_bold"].equals(rmse.data["rmse_bold"])
    assert not table(results, "leaderboard-coverage-95").data["coverage_95_bold"].any()


def test_a_pilot_is_marked_and_neither_ranked_nor_allowed_to_cut_the_others_short():
    levels = {("a", "x"): [9, 9, 9] + [1] * 17, ("a", "y"): [3] * 20, ("a", "pilot"): [0.5] * 3}
    crps = table(with_levels(levels), "leaderboard-crps")
    assert crps.data["splits"].tolist() == [20, 20, 3]
    assert crps.data["crps"].tolist() == pytest.approx([2.2, 3, 0.5])
    scores, ranks = ([cell.marked for cell in row] for row in crps.cells())
    assert (scores[-1], ranks) == ("0.500 ± 0.000 †", ["Mean rank", "1.00", "2.00", ""])
    assert not crps.data["crps_bold"].iloc[-1]
    assert "pilot (3 of 20)" in crps.notes[-1]


def test_further_repeats_make_no_pilots_of_those_who_ran_the_usual_number():
    crps = table(with_levels({("a", "x"): [1] * 30, ("a", "y"): [2] * 20}), "leaderboard-crps")
    assert crps.data[["splits", "mean_rank"]].to_numpy().tolist() == [[20, 1], [20, 2]]


def test_a_published_column_is_scaled_with_its_row_and_keeps_its_digits():
    results = with_levels({("naval", "x"): [2e-3]})
    results = replace(results, quoted={"Theirs": "CARD"}, order=["Theirs", "x"])
    assert texts(table(results, "leaderboard-rmse")) == [["naval (×1000)", "0.2 ± 0.0", "2.00"]]
    assert texts(table(results, "leaderboard-crps")) == [["naval (×1000)", "2.00"]]


def test_a_log_likelihood_on_few_values_is_shown_but_not_ranked_tested_or_drawn():
    levels = {
        ("grades", "x"): [1, 2],
        ("grades", "y"): [3, 5],
        ("b", "x"): [3, 5],
        ("b", "y"): [1, 2],
    }
    results = with_levels(levels, target_values={"grades": 6, "b": 100})
    likelihood = table(results, "leaderboard-log-likelihood")
    assert texts(likelihood)[0] == ["grades", "-1.500 ± 0.500", "-4.000 ± 1.000"]
    assert texts(likelihood)[-1] == ["Mean rank", "2.00", "1.00"]
    assert "grades has 6 values" in " ".join(likelihood.notes)
    assert texts(table(results, "leaderboard-crps"))[-1] == ["Mean rank", "1.50", "1.50"]
    tests = table(results, "leaderboard-tests").data.set_index("dataset")
    assert tests["log_likelihood_p"].isna().to_dict() == {"grades": True, "b": False}
    assert [ax.get_title() for ax in shown(results).plots[1].draw(results).axes] == ["b"]


@pytest.mark.parametrize("sets", [4, 5])
def test_from_five_sets_the_ranks_are_tested(sets):
    levels = {(f"set {n}", m): [level] for n in range(sets) for level, m in enumerate("xyz", 1)}
    results = with_levels(levels)
    notes, ranks = table(results, "leaderboard-crps").notes, table(results, "leaderboard-ranks")
    if sets == 4:
        assert "Friedman" not in " ".join(notes) and "crps_rank_p" not in ranks.data
    else:  # Of the 6 orders on each set, all five sets have the same.
        assert ranks.data["crps_rank_p"].iloc[0] == pytest.approx(6 / 6**5)
        assert "p < 0.001" in notes[-1] and "1.48" in notes[-1]


def test_a_method_with_no_density_is_in_all_but_the_log_likelihoods():
    levels = {("a", "x"): [2, 3], ("a", "y"): [3, 4], ("a", "q"): [1, 2]}
    results = with_levels(levels, without_density=["q"])
    likelihood = table(results, "leaderboard-log-likelihood")
    assert texts(likelihood)[-1] == ["Mean rank", "1.00", "2.00"]
    assert "no log-likelihood for q" in likelihood.notes[-1]
    ranks = table(results, "leaderboard-ranks").data.set_index("method")
    assert ranks["crps_rank"].to_dict() == {"x": 2, "y": 3, "q": 1}
    by_crps, by_likelihood = (each.draw(results) for each in shown(results).plots[:2])
    assert [text.get_text() for text in by_crps.axes[0].get_yticklabels()] == ["x", "y", "q"]
    assert [text.get_text() for text in by_likelihood.axes[0].get_yticklabels()] == ["x", "y"]


def test_ranks_use_only_the_sets_that_all_methods_ran():
    results = with_levels(
        {("a", "x"): [1], ("a", "y"): [2], ("b", "x"): [3], ("b", "y"): [3], ("c", "y"): [0]}
    )
    ranks = table(results, "leaderboard-ranks")
    for column in ("log_likelihood_rank", "rmse_rank"):
        assert ranks.data.set_index("method")[column].to_dict() == {"x": 1.25, "y": 1.75}
    assert "leave out c" in " ".join(table(results, "leaderboard-crps").notes)


def test_a_method_that_ran_on_few_sets_takes_no_set_from_the_others_ranks():
    levels = {(name, "x"): [1] for name in "abc"} | {(name, "y"): [2] for name in "abc"}
    results = with_levels(levels | {("c", "y"): [0], ("a", "costly"): [0]})
    crps = table(results, "leaderboard-crps")
    assert texts(crps)[-1] == ["Mean rank", "1.33", "1.67", ""]
    assert "no mean rank for costly" in " ".join(crps.notes)
    beside_shipped = table(
        replace(results, borrowed=dict.fromkeys(levels, "3.0")), "leaderboard-crps"
    )
    assert texts(beside_shipped)[-1] == ["Mean rank", "2.00", "3.00", "1.00"]


def test_only_the_times_of_one_processor_are_ranked_and_drawn():
    results = with_levels({("a", m): [level, level + 1] for level, m in enumerate("vwxyz", 1)})
    other, series = PLACE | {"cpu": "Other"}, results.manifest.series["a", "x"]
    places = {"v": (other,), "w": (PLACE, other), "x": (PLACE, PLACE | {"cores": 4})}
    changes = {("a", m): replace(series, environments=each) for m, each in places.items()}
    results = replace(results, manifest=results.manifest.with_series(changes))
    times = table(results, "leaderboard-train-seconds")
    assert [cell.mark for cell in times.cells()[0][1:]] == ["‡", "‡", "", "", ""]
    assert texts(times)[-1] == ["Mean rank", "", "", "1.00", "2.00", "3.00"]
    figure = shown(results).plots[2].draw(results)
    assert [text.get_text() for text in figure.legends[0].texts] == ["x", "y", "z"]
    assert figure.get_supxlabel().endswith("on Test")


def test_published_figures_keep_their_digits_sources_and_marks():
    results = with_levels({("boston", "pbp"): [2.45] * 20, ("wine", "pbp"): [1] * 20})
    board = table(results, "leaderboard")
    rows = {row[1]: row for row in texts(board) if row[0] == "boston"}
    assert rows["PBP"][3:5] == ["3.014 ± 0.180", "-2.574 ± 0.089"]
    assert rows["MC dropout, tuned"][3] == "2.90 ± 0.18"
    assert list(rows).index("NGBoost") + 1 == list(rows).index("pbp")
    notes = "\n".join(board.notes)
    assert f"{rows['HMC †'][-1]} Li and Gal 2017" in notes
    assert "a thesis, not peer reviewed. TabPFN v2 on wine: its log-likelihood" in notes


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
    assert set(figures["citation"]) <= set(re.findall(r"@misc{(\w+),", bibliography()))
    assert set(figures["dataset"]) == set(PROTOCOLS[name].full.datasets)


@pytest.mark.parametrize("name", ["leaderboard", "gap", "active-learning"])
def test_no_published_figure_stands_beside_a_users_table(name):
    results = invented(name, lambda *_: scores_at(1), datasets=["boston"], in_catalogue=False)
    assert set(table(results, name).data["method"]) == set(PROTOCOLS[name].full.methods)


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
    quoted = {name: name for name in published_methods("leaderboard")}
    results = replace(with_levels(levels), quoted=quoted, order=["pbp", "100% mine_2", *quoted])
    write_tables(PRESENTATIONS["leaderboard"], results, tmp_path / "results")
    latex = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    for command in latex, ["bibtex", "paper"], latex:
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
    assert "Lakshminarayanan" in (tmp_path / "paper.bbl").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_six_methods_hardly_shrink_on_a_page_of_five_and_a_half_inches(tmp_path):
    methods = [
        "pbp",
        "bayesian-ridge",
        "committee",
        "quantile-forest",
        "From R",
        "Quantile boosting",
    ]
    levels = {
        (name, m): [size, 1.1 * size]
        for m in methods
        for name, size in (("naval", 2e-5), ("concrete", 2.5))
    }
    write_tables(PRESENTATIONS["leaderboard"], with_levels(levels), tmp_path)
    inputs = r"\input{tables/leaderboard-crps}\input{tables/leaderboard-log-likelihood}"
    measure = r"\newcommand{\resizebox}[3]{\sbox0{#3}\typeout{WIDTH \the\wd0}}"
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}{measure}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    widths = [float(each) for each in re.findall(r"WIDTH ([\d.]+)pt", log)]
    assert len(widths) == 2
    assert 9 * 5.5 * 72.27 / max(widths) > 8  # The size of the type, in points.


def test_a_method_that_lacks_a_data_set_says_so_in_its_row():
    results = with_levels({("a", "x"): [2, 2], ("a", "y"): [3, 3], ("b", "x"): [2, 2]})
    panels = shown(results).plots[0].draw(results).axes
    assert [[text.get_text() for text in each.texts] for each in panels] == [[], ["no result"]]


@pytest.mark.parametrize(("name", "plot"), [("leaderboard", 1), ("gap", 0)])
def test_a_mean_far_behind_is_written_out_and_leaves_the_panel_to_the_others(name, plot):
    results = with_levels({("a", "x"): [2, 2], ("a", "wild"): [3, 297], ("a", "y"): [8, 8]}, name)
    panel = shown(results).plots[plot].draw(results).axes[0]
    assert [(text.get_position()[1], text.get_text()) for text in panel.texts] == [(1, "← −150")]
    assert -10 < panel.get_xlim()[0] < -8


def test_an_outlier_in_one_repeat_does_not_flatten_the_learning_curves():
    curves = pd.DataFrame(
        {
            "dataset": "a",
            "method": "lm-active",
            "repeat": repeat,
            "added": added,
            "rmse": 8.0 - added,
        }
        for repeat in range(20)
        for added in range(4)
    )
    curves.loc[1, "rmse"] = 420
    results = with_levels(
        {("a", "lm-active"): [5] * 20}, "active-learning", extras={"curves": curves}
    )
    assert shown(results).plots[0].draw(results).axes[0].get_ylim()[1] == pytest.approx(8, rel=0.1)
