"""The stored formats: old samples stay readable, and damage or a newer version is noticed."""

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from pbpbench.errors import PbpbenchError
from pbpbench.protocols.benatan.speed import Combined
from pbpbench.protocols.uci.leaderboard import Leaderboard
from pbpbench.runner.store.results import read_results
from pbpbench.runner.store.run_files import DamagedRunError, read_run
from tests.runner.toys import results_in

SAMPLE = Path(__file__).parent / "samples" / "format-1"
FOLDER = Path("results/toy")


def first_stored(folder=FOLDER):
    return min((folder / "store").glob("*.npz"))


def test_the_sample_of_format_1_is_read():
    results = results_in(SAMPLE, "toy")
    assert (results.manifest.seed, results.manifest.quick, results.manifest.overrides) == (
        0,
        True,
        {"noise": 0.0},
    )
    assert results.datasets["a"].rows == 30
    run, outcome = read_run(SAMPLE / "toy", first_stored(SAMPLE / "toy").stem)
    assert run.settings == {"noise": 0.0, "draws": 2, "kind": "plain"}
    np.testing.assert_array_equal(outcome.arrays["draws"], [results.runs.score[0]] * 2)


def test_the_sample_of_format_2_is_read():
    results = read_results(SAMPLE.with_name("format-2"), Leaderboard())
    manifest = results.manifest
    assert (manifest.reference, manifest.estimators) == (True, {"Short": "pbp(max_epochs=1)"})
    assert manifest.series["yacht", "Short"].release == "2.0.0"
    assert results.datasets["yacht"].target_values == 258
    assert (
        results.runs["repeat"].tolist()
        == results.extras["calibration"]["repeat"].tolist()
        == [0, 1]
    )


def test_the_sample_of_format_3_is_read():
    manifest = read_results(SAMPLE.with_name("format-3"), Combined()).manifest
    series = manifest.series["wine", "workers-2"]
    assert [place["libraries"]["pbpbench"] for place in series.environments] == ["3.0.0"]
    assert [scores["workers"] for scores in series.short_runs] == [1]


def test_the_sample_is_checked_and_kept(pbpbench):
    shutil.copytree(SAMPLE, "results")
    assert "1 runs, which are kept" in pbpbench("run toy --quick --methods mean --set noise=0")
    assert (FOLDER / "runs.csv").read_bytes() == (SAMPLE / "toy/runs.csv").read_bytes()


def test_a_changed_byte_never_changes_a_stored_run_unnoticed(tmp_path):
    folder = shutil.copytree(SAMPLE / "toy", tmp_path / "toy")
    path = first_stored(folder)
    content, good = path.read_bytes(), repr(read_run(folder, path.stem))
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        with suppress(DamagedRunError):
            assert repr(read_run(folder, path.stem)) == good


@pytest.mark.parametrize("damage", ["empty", "cut", "another run"])
def test_a_damaged_run_is_named_and_run_again(pbpbench, damage):
    pbpbench("run toy")
    runs = (FOLDER / "runs.csv").read_bytes()
    path, other = sorted((FOLDER / "store").glob("*.npz"))[:2]
    contents = {"empty": b"", "cut": path.read_bytes()[:300], "another run": other.read_bytes()}
    path.write_bytes(contents[damage])
    output = pbpbench("run toy")
    assert f"{path} is damaged" in output
    assert "1 to run" in output
    assert (FOLDER / "runs.csv").read_bytes() == runs


@pytest.mark.parametrize("name", ["manifest.json", "runs.csv", "first.csv"])
@pytest.mark.parametrize("damage", [b"", b"\xff\x00", None])
def test_a_damaged_export_is_named_and_mended_from_the_store(pbpbench, name, damage):
    pbpbench("run toy --quick")
    path = FOLDER / name
    good = path.read_bytes()
    path.write_bytes(good[:-30] if damage is None else damage)
    with pytest.raises(PbpbenchError, match=f"{name} is damaged"):
        results_in(Path("results"), "toy")
    assert "0 to run" in pbpbench("run toy --quick")
    assert path.read_bytes() == good


@pytest.mark.parametrize("name", ["runs.csv", "first.csv"])
def test_a_damaged_file_of_rows_that_are_in_no_store_is_set_aside(pbpbench, name):
    pbpbench("run toy")
    shutil.rmtree(FOLDER / "store")
    cut = (FOLDER / name).read_bytes().rstrip()
    (FOLDER / name).write_bytes(cut)
    pbpbench("run toy --datasets a")
    assert [path.read_bytes() for path in FOLDER.glob(f"store/*/{name}")] == [cut]


def without_last_line(text):
    return text[: text.rindex("\n", 0, -1) + 1]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("runs.csv", lambda text: text.replace(",4,", ",four,", 1)),
        ("runs.csv", lambda text: text.replace(",4,", ",four,")),
        ("runs.csv", lambda text: text.replace("a,mean,1,", "a,mean,one,")),
        ("runs.csv", lambda text: text.replace("score", "points")),
        ("runs.csv", without_last_line),
        ("runs.csv", lambda text: text[: text.index("\n") + 1]),
        ("first.csv", lambda text: text.replace("draw", "other")),
        ("first.csv", lambda text: text + "a,mean,0,word\n"),
        ("first.csv", without_last_line),
        ("manifest.json", lambda text: text.replace('"planned": 3', '"planned": 12000000000')),
    ],
)
def test_a_file_that_parses_but_cannot_be_right_is_named(pbpbench, name, damage):
    pbpbench("run toy")
    path = FOLDER / name
    good = path.read_bytes()
    path.write_text(damage(path.read_text()))
    assert f"{path} is damaged" in pbpbench("plot", status=1)
    assert "0 to run" in pbpbench("run toy")
    assert path.read_bytes() == good


def test_files_of_a_newer_format_are_left_alone(pbpbench):
    pbpbench("run toy --quick")
    with zipfile.ZipFile(first_stored(), "w") as archive:
        archive.writestr("run.json", json.dumps({"format": 2}))
    assert ".npz was written by a newer" in pbpbench("run toy --quick", status=1)
    (FOLDER / "manifest.json").write_text('{"format": 4}')
    assert "manifest.json was written by a newer" in pbpbench("run toy --quick", status=1)
    assert (FOLDER / "manifest.json").read_text() == '{"format": 4}'
