"""Programs that follow the manual of release 1.1 keep working. Additions pass.

interface-1.1.json holds those of that release's names which its README and manual show.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command_line import output_of
from tests.release import interface

RELEASE = json.loads(Path(__file__).with_name("interface-1.1.json").read_text(encoding="utf-8"))


def is_subsequence(old, new):
    remaining = iter(new)
    return all(item in remaining for item in old)


@pytest.mark.parametrize("name", RELEASE["signatures"])
def test_every_call_that_worked_means_the_same(name):
    old, new = RELEASE["signatures"][name], interface.signatures()[name]
    positional = [each for each in old if each[1] == "POSITIONAL_OR_KEYWORD"]
    assert new[: len(positional)] == positional
    defaults = {parameter: default for parameter, _, default in new}
    for parameter, _, default in old:
        assert defaults.pop(parameter) == default
    required = [
        each for each, kind, _ in new if defaults.get(each, "") is None and "VAR" not in kind
    ]
    assert required == []


@pytest.mark.filterwarnings("ignore")
def test_fitted_attributes_stay():
    new = interface.attributes()
    for owner, names in RELEASE["attributes"].items():
        assert set(names) <= set(new[owner]), owner


@pytest.mark.parametrize("command", RELEASE["commands"])
def test_options_keep_their_defaults_and_new_ones_are_optional(command):
    new = interface.commands()[command]
    for name, old in RELEASE["commands"][command].items():
        option = new.pop(name)
        assert (option["default"] or None) == (old["default"] or None), name
        assert option["is_flag"] == old["is_flag"], name
        assert option["required"] <= old["required"], name
        assert option["multiple"] >= old["multiple"], name
    assert not any(option["required"] for option in new.values())


@pytest.mark.parametrize("protocol", RELEASE["protocols"])
def test_protocols_keep_their_data_sets_methods_repeats_and_settings(protocol):
    shown = output_of(["protocols", protocol])
    shown = re.sub(r"\n {3,}", " ", shown)  # Undo the wrapping of long lines.
    shown = re.sub(r"\n  if named  +", ", ", shown)
    for label, old in RELEASE["protocols"][protocol].items():
        (line,) = re.findall(rf"^  {label}  +(.+)", shown, re.MULTILINE)
        assert set(old) <= set(re.split(",? ", re.sub(r"(?<=\w-) ", "", line))), label


def test_new_runs_give_every_file_with_its_columns_in_order(tmp_path):
    command = (
        "run early-stopping classification leaderboard --quick --repeats 2 --jobs 1 --out . "
        "--datasets yacht,breast-cancer --methods baseline,gl,pbp,bayesian-ridge "
        "--set epochs=2 --set max_epochs=2"
    )
    program = [sys.executable, "-m", "pbpbench", *command.split()]
    process = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for file, old in RELEASE["columns"].items():
        new = (tmp_path / file).read_text(encoding="utf-8").splitlines()[0].split(",")
        assert is_subsequence(old, new), file
        if file.startswith("tables/"):
            assert all((tmp_path / file).with_suffix(kind).is_file() for kind in (".md", ".tex"))
