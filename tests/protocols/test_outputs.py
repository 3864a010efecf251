"""Tables, figures and the page, from real but tiny runs under awkward names."""

from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import pytest
from matplotlib.figure import Figure

from pbpbench.data.csv_text import read_csv
from pbpbench.protocols import PRESENTATIONS, PROTOCOLS
from pbpbench.report.files import describe_tables, draw_figures, write_tables
from pbpbench.report.page import write_report
from tests.protocols.helpers import execute, made_up, plan, results_of, shown

HOSTILE = "=_$\\frac$<script>x"
METHODS = {
    "early-stopping": ("baseline", "gl"),
    "mini-batch": ("batch-1", "batch-8"),
    "combined": ("baseline", "workers-4"),
    "classification": ("pbp", "forest"),
    "leaderboard": ("pbp", "bayesian-ridge"),
}
FILES = {
    "early-stopping": ("table1", "pbp-figure1"),
    "mini-batch": ("mini-batch", "pbp-figure2"),
    "combined": ("combined", "pbp-figure3"),
    "classification": ("table2", "pbp-figure4"),
    "leaderboard": ("leaderboard", "leaderboard"),
}


@cache
def finished(name, method, repeat):
    dataset = made_up(HOSTILE, task=PROTOCOLS[name].task)
    return plan(name, dataset, method, repeat), execute(name, dataset, method, repeat)


def tiny(name, methods=None, repeats=2, **fields):
    done = [
        finished(name, m, repeat) for m in methods or METHODS[name] for repeat in range(repeats)
    ]
    if name == "leaderboard":
        done = [(replace(run, method=f"_{run.method}$^$:<b>"), outcome) for run, outcome in done]
    rows = [
        {"dataset": run.dataset, "method": run.method, "repeat": run.repeat, **outcome.scores}
        for run, outcome in done
    ]
    return results_of(name, rows, in_catalogue=False, extras=PROTOCOLS[name].export(done), **fields)


@pytest.mark.parametrize("name", METHODS)
def test_files_are_written_and_names_stay_text(name, tmp_path):
    results, (table, figure) = tiny(name), FILES[name]
    assert HOSTILE in describe_tables(shown(results), results, tmp_path)
    write_tables(shown(results), results, tmp_path)
    path = tmp_path / "tables" / table
    assert set(read_csv(path.with_suffix(".csv"))["dataset"]) == {HOSTILE}
    assert "\n=" not in path.with_suffix(".csv").read_text(encoding="utf-8")
    assert "<script>" not in path.with_suffix(".md").read_text(encoding="utf-8")
    assert "\\frac" not in path.with_suffix(".tex").read_text(encoding="utf-8")
    assert tmp_path / "figures" / f"{figure}.svg" in draw_figures(
        shown(results), results, tmp_path, ["svg"]
    )


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("name", METHODS)
def test_one_run_of_one_method_is_enough(name, index, tmp_path):
    results = tiny(name, [METHODS[name][index]], repeats=1)
    assert "nan" not in describe_tables(shown(results), results, tmp_path).lower()
    has_no_reference_time = PROTOCOLS[name].timed and index == 1
    for plot in PRESENTATIONS[name].plots:
        assert isinstance(plot.draw(results), Figure) != has_no_reference_time


def test_figure_1_marks_the_medians():
    results = tiny("early-stopping", repeats=3)
    (ax,) = PRESENTATIONS["early-stopping"].plots[0].draw(results).axes
    levels = {line.get_ydata()[0] for line in ax.lines if list(line.get_xdata()) == [0, 1]}
    assert levels == set(results.runs.groupby("method")["log_likelihood"].median())


def test_the_legend_keeps_a_name_that_starts_with_an_underscore():
    (legend,) = PRESENTATIONS["leaderboard"].plots[-1].draw(tiny("leaderboard")).legends
    assert sum("<b>" in text.get_text() for text in legend.get_texts()) == 2


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"quick": True}, "Quick run"),
        ({"overrides": {"units": 6}}, "units=6"),
        ({"planned": 20}, "4 of 40 runs"),
    ],
)
def test_an_unusual_run_is_stamped(fields, words, tmp_path):
    results = tiny("combined", **fields)
    write_tables(shown(results), results, tmp_path)
    for path in [
        *draw_figures(shown(results), results, tmp_path, ["svg"]),
        tmp_path / "tables" / "combined.tex",
    ]:
        assert words in path.read_text(encoding="utf-8")


def test_the_same_results_give_the_same_bytes(tmp_path):
    first, second = (
        [
            path.read_bytes()
            for path in draw_figures(
                PRESENTATIONS["combined"], tiny("combined"), tmp_path, ["png", "pdf", "svg"]
            )
        ]
        for _ in range(2)
    )
    assert first == second
    assert [image[:4] for image in first] == [b"\x89PNG", b"%PDF", b"<?xm"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_says_what_was_not_run(tmp_path):
    results = [tiny("combined", missing={"year": "<i>offline"}), tiny("leaderboard")]
    page = Page(write_report(PRESENTATIONS, results, tmp_path))
    tags = [tag for tag, _ in page.tags]
    assert not {"script", "b", "i"} & set(tags)
    assert tags.count("img") == tags.count("figcaption") == 5
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.tags}
    for _, attributes in page.tags:
        for link in filter(None, map(attributes.get, ("href", "src"))):
            assert link in anchors or link.startswith("data:")
    assert page.text.count("No claim has a verdict") == 2
    assert tags.index("img") < tags.index("details") < tags.index("table")
    for words in (
        HOSTILE,
        "year could not be had: <i>offline",
        "Data sets left out: protein",
        "Test, 2 cores",
    ):
        assert words in page.text

    claims = sum(len(each.claims) for each in PRESENTATIONS.values())
    assert (tmp_path / "claims.md").read_text(encoding="utf-8").count("| not run |") == claims
