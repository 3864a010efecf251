"""The stored formats: old samples stay readable, and damage or a newer version is noticed."""

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from pbpbench.errors import PbpbenchError
from pbpbench.runner.results import read_results
from pbpbench.runner.store import DamagedRunError, read_run

SAMPLE = Path(__file__).parent / "samples" / "format-1"
FOLDER = Path("results/toy")


def first_stored(folder=FOLDER):
    return min((folder / "store").iterdir())


def test_the_sample_of_format_1_is_read():
    results = read_results(SAMPLE, "toy")
    assert (results.seed, results.quick, results.overrides) == (0, True, {"noise": 0.0})
    assert results.datasets["a"].rows == 30
    stored = read_run(SAMPLE / "toy", first_stored(SAMPLE / "toy").stem)
    assert stored.run.settings == {"noise": 0.0, "draws": 2, "kind": "plain"}
    np.testing.assert_array_equal(stored.outcome.arrays["draws"], [results.runs.score[0]] * 2)


def test_the_sample_keeps_its_key(pbpbench):
    shutil.copytree(SAMPLE, "results")
    assert "0 to run" in pbpbench("run toy --quick --methods mean --set noise=0")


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
    path, other = sorted((FOLDER / "store").iterdir())[:2]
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
        read_results(Path("results"), "toy")
    assert "0 to run" in pbpbench("run toy --quick")
    assert path.read_bytes() == good


def test_files_of_a_newer_format_are_left_alone(pbpbench):
    pbpbench("run toy --quick")
    with zipfile.ZipFile(first_stored(), "w") as archive:
        archive.writestr("run.json", json.dumps({"format": 2}))
    assert ".npz was written by a newer" in pbpbench("run toy --quick", status=1)
    (FOLDER / "manifest.json").write_text('{"format": 2}')
    assert "manifest.json was written by a newer" in pbpbench("run toy --quick", status=1)
    assert (FOLDER / "manifest.json").read_text() == '{"format": 2}'
