"""Users' tables in `run` and `datasets export`."""

from pathlib import Path

import pandas as pd
import pytest

from tests.command_line import output_of, use_no_workers

ROWS = "".join(f"{n};{n % 4};{1 + n % 3}.250;{n * n % 7}\n" for n in range(1, 13))
OPTIONS = "--skip-rows 1 --decimal . --drop No"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    use_no_workers(monkeypatch)
    Path("my.csv").write_text("2024;1\nNo;a;b;y\n" + ROWS)


def test_two_targets_of_one_table_are_kept_apart():
    run = f"run leaderboard --datasets my.csv --methods pbp --repeats 1 --jobs 1 {OPTIONS}"
    assert "The inputs are 'a', 'b'." in output_of(run)
    assert "The inputs are 'a', 'y'." in output_of(f"{run} --target b")
    assert pd.read_csv("results/leaderboard/runs.csv")["dataset"].tolist() == ["my", "my (b)"]
    for target, name in ("Y", "my"), ("3", "my (b)"):
        assert f"  {name}: 1 runs, 1 stored" in output_of(f"{run} --target {target} --dry-run")


@pytest.mark.parametrize("command", ["run leaderboard --datasets", "datasets export"])
def test_wrong_requests(command):
    assert "takes one target" in output_of(f"{command} my.csv --target a --target y", status=2)
    assert "not both" in output_of(f"{command} my.csv --inputs a --drop b", status=2)
    assert "table" in output_of(f"{command} yacht --na 0", status=2)


def test_export_takes_the_options():
    assert "Dropped 1 row" in output_of(f"datasets export my.csv --out clean {OPTIONS} --na 0")
    clean = pd.read_csv("clean/my.csv")
    assert (list(clean), len(clean), clean["b"].max()) == (["a", "b", "y"], 11, 3.25)


def test_a_tilde_means_the_home_folder_or_else_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    output_of(f"datasets export my.csv --out=~/clean {OPTIONS}")
    assert (tmp_path / "home/clean/my.csv").is_file()
    assert "~$model.npz" in output_of("predict ~$model.npz my.csv", status=1)
