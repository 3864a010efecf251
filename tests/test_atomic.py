import errno
import subprocess
import sys

import pytest

from pbpbench.atomic import atomic_file, write_text

WRITER = """
import os, resource, sys
from pathlib import Path
from pbpbench.atomic import atomic_file
if sys.argv[2] == "limited":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
with atomic_file(Path(sys.argv[1])) as file:
    file.write(bytes(1_000_000))  # More than any buffer holds.
    os.kill(os.getpid(), 9)
"""


def write_elsewhere(path, how):
    command = [sys.executable, "-B", "-c", WRITER, str(path), how]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_killed_write_keeps_the_old_file_and_the_next_one_tidies_up(tmp_path):
    path = tmp_path / "table.csv"
    write_text(path, "old")
    write_elsewhere(path, "killed")
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    write_text(path, "new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_under_way_is_left_alone(tmp_path):
    path = tmp_path / "table.csv"
    with atomic_file(path) as file:
        file.write(b"slow")
        write_text(path, "quick")
    assert path.read_text() == "slow"


def test_a_limit_on_the_size_of_files_names_the_file(tmp_path):
    stderr = write_elsewhere(tmp_path / "table.csv", "limited").stderr
    assert stderr.strip().endswith(f"File too large: '{tmp_path / 'table.csv'}'")
    assert not list(tmp_path.iterdir())


def test_a_fault_of_the_source_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(OSError, match=r"reset$"), atomic_file(tmp_path / "copy"):
        raise OSError(errno.ECONNRESET, "reset")


def test_a_link_stays_and_its_target_keeps_its_mode(tmp_path):
    target, link = tmp_path / "private.csv", tmp_path / "link.csv"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
