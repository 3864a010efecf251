import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbpbench.report.formats import as_markdown, as_text
from pbpbench.report.latex import as_latex, escape_latex
from pbpbench.report.table import Column, Table, show_number


def one_row(name, caption=""):
    data = pd.DataFrame({"name": [name], "score": [-2.5], "score_se": [0.126], "empty": [None]})
    columns = [Column("name", "Name"), Column("score", "Score", 2), Column("empty", "Empty")]
    return Table("t", "Title", caption, data, columns)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((2.9876, None, 0.181), "2.99 ± 0.18"),
        ((0.00031234, None, 0.000012), "0.000312 ± 0.000012"),
        ((1234.5, None, float("nan")), "1234"),
        ((4.7321, None, 0.004), "4.732 ± 0.004"),
        ((-0.0001, 2), "0.00"),
        ((0.0,), "0.00"),
        ((-5e17, 3), "-5.00e+17"),
        ((float("inf"),), "inf"),
    ],
)
def test_numbers(arguments, text):
    assert show_number(*arguments) == text


def test_each_format_shows_the_error_and_drops_an_empty_column():
    assert "Name           Score\n------  ------------\na       -2.50 ± 0.13" in as_text(
        one_row("a")
    )
    assert "| Name | Score |\n| --- | ---: |\n| a | -2.50 ± 0.13 |" in as_markdown(one_row("a"))
    assert r"a & $-$2.50{\scriptsize$\pm$0.13} \\" in as_latex(one_row("a"))


def test_latex_commands_stay_text():
    assert escape_latex(r"\input{a_b}$5%") == r"\textbackslash{}input\{a\_b\}\$5\%"


@given(st.text("a1-$<>_=&|\\{}[]*`%#\n\x1b"))
def test_no_name_changes_a_tables_shape(name):
    for render, separator in [(as_markdown, "|"), (as_latex, "&"), (as_text, "\x1b")]:
        plain, hostile = (
            re.sub(r"\\.", "", render(one_row(text, f"Of {text}"))) for text in ("a", name)
        )
        for mark in (separator, "\n"):
            assert hostile.count(mark) == plain.count(mark)


def grouped():
    data = pd.DataFrame(
        {
            "set": ["a", "b"],
            "x": [1.0, 2.0],
            "x_bold": [True, False],
            "y": [3.0, 4.0],
            "y_verdict": [None, "worse"],
        }
    )
    columns = [Column("set", "Set"), *(Column(key, key.upper(), 1, "Both") for key in "xy")]
    return Table("t", "Title", "", data[:0], columns, view=data, notes=["A source."])


def test_each_format_shows_groups_bold_cells_verdicts_and_notes():
    text, markdown, latex = (render(grouped()) for render in (as_text, as_markdown, as_latex))
    assert text.splitlines()[2:7] == [
        "       --- Both ---",
        "Set        X      Y",
        "-----  -----  -----",
        "a      1.0 *  3.0",
        "b      2.0    4.0 ▽",
    ]
    assert "| Set | Both<br>X | Both<br>Y |" in markdown
    assert "| a | **1.0** | 3.0 |\n| b | 2.0 | 4.0 ▽ |" in markdown
    assert r"\multicolumn{2}{c}{Both}" in latex
    assert r"\cmidrule(lr){2-3}" in latex
    assert r"a & {\bfseries\boldmath 1.0} & 3.0" in latex
    assert all("A source." in each for each in (text, markdown, latex))
