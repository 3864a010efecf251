"""`run`, `plot` and `report` write over no file of a folder that is not theirs."""

import shutil
from pathlib import Path

import pytest

from pbpbench.errors import UsageError
from pbpbench.protocols import PRESENTATIONS
from pbpbench.report.files import check_folder
from pbpbench.runner.store.reference import reference_folder
from tests.command_line import output_of
from tests.runner.test_user_methods import write


@pytest.mark.parametrize("command", ["run leaderboard --quick", "run gap", "plot", "report"])
@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        "claims.md",
        "tables/leaderboard.tex",
        "figures/gap.pdf",
        "leaderboard/runs.csv",
        "leaderboard/manifest.json",
    ],
)
def test_the_users_file_is_refused_before_any_work(tmp_path, command, name):
    write(tmp_path / name, "mine\n")
    assert str(tmp_path / name) in output_of(f"{command} --out {tmp_path}", status=2)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine\n"]


def test_every_table_and_figure_that_we_write_is_looked_for(tmp_path):
    shown = [*reference_folder().glob("tables/*"), *reference_folder().glob("figures/*")]
    assert len(shown) > 50
    for file in shown:
        write(copy := tmp_path / file.parent.name / file.name, "mine")
        with pytest.raises(UsageError, match=file.name):
            check_folder(tmp_path, PRESENTATIONS.values())
        copy.unlink()


def test_other_files_may_share_the_folder(pbpbench):
    for name in "notes.txt", "tables/mine.tex", "figures/photo.png", "toy/README.md":
        write(Path("results", name), "mine")
    pbpbench("run toy --quick")
    pbpbench("report")
    pbpbench("report")


def test_a_folder_of_ours_can_hold_a_protocols_folder_that_is_not(pbpbench):
    pbpbench("run toy --quick")
    shutil.rmtree("results/toy/store")
    write("results/timed/summary.csv", "mine")
    assert "summary.csv" in pbpbench("run timed --quick", status=2)
