"""The LaTeX tables compile, and stay within the margins."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from pbpbench.protocols import PRESENTATIONS
from pbpbench.report.files import write_tables
from pbpbench.report.latex import as_latex
from pbpbench.report.table import Column, Table
from pbpbench.runner.store.results import read_results

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every table of the reference results, and a long, wide one with awkward names."""
    out = tmp_path_factory.mktemp("latex")
    for presentation in PRESENTATIONS.values():
        if results := read_results(REFERENCE, presentation.protocol):
            write_tables(presentation, results, out)
    names = [
        *map(chr, [*range(33, 0x180), *range(0x391, 0x3CA)]),
        "中文",
        "ρ 😀",
        "a]b",
        r"\input{x}" * 20,
    ]
    data = pd.DataFrame({"name": names, "score": -1.0, "score_bold": True})
    columns = [Column("name", "Name"), Column("score", "Score", group="50% & more")]
    awkward = Table(
        "awkward", "[A] title]", "Words. " * 90, data, columns, notes=["[1] A_source."] * 5
    )
    (out / "tables/awkward.tex").write_text(as_latex(awkward), encoding="utf-8")
    return out


def compile_tables(folder, options):
    inputs = "".join(
        f"Text.\\input{{tables/{path.stem}}}\\clearpage\n" for path in folder.glob("tables/*.tex")
    )
    (folder / "paper.tex").write_text(
        f"\\documentclass[{options}]{{article}}\\usepackage{{booktabs,graphicx}}\n"
        f"\\begin{{document}}\n{inputs}\\end{{document}}\n"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    return process.stdout


@pytest.mark.parametrize("options", ["onecolumn", "twocolumn"])
def test_every_table_fits_the_page(folder, options):
    log = compile_tables(folder, options)
    assert re.findall(r"Overfull.*|Float too large.*", log) == []
