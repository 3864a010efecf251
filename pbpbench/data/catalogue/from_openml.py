"""Tables from OpenML. Its library has no time limits, so it runs in a process that has one."""

import errno
import hashlib
import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pbpbench.atomic import atomic_file, write_text
from pbpbench.data.catalogue.cache import cache_folder, exists, scratch_folder
from pbpbench.errors import DataError
from pbpbench.waiting import waiting

DEADLINE_SECONDS = 120.0
FORMAT = 1
"""The version of description.json, which the cache keeps beside each table."""

log = logging.getLogger(__name__)


class Download(NamedTuple):
    """A file, with OpenML's default target and the columns that it marks as no inputs."""

    path: Path
    target: str | None
    ignored: list[str]


def download_table(identifier: int, folder: Path, *, or_parquet: bool = False) -> Download:
    """Bring the ARFF file into `folder`, checked against OpenML's own checksum."""
    # Parquet files come with no checksum. The library also makes folders on being imported.
    environment = os.environ | {"OPENML_SKIP_PARQUET": "true", "OPENML_CACHE_DIR": str(folder)}
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "openml", "config")
    if not exists(settings.expanduser()):
        environment["XDG_CONFIG_HOME"] = str(folder)
    script = Path(__file__).with_name("openml_child.py")
    try:
        with waiting(f"Asking OpenML for {identifier}"):
            child = subprocess.run(
                [sys.executable, "-P", script, str(identifier), *[str(folder)] * or_parquet],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=DEADLINE_SECONDS,
            )
    except subprocess.TimeoutExpired:
        raise DataError(f"timed out after {DEADLINE_SECONDS:g} s") from None
    if child.returncode == errno.ENOSPC:
        raise OSError(errno.ENOSPC, "The disk is full", str(folder.parent))
    if child.returncode:
        last_words = child.stderr.strip().splitlines()[-1:]
        raise DataError("".join(last_words) or f"the download ended with {child.returncode}")
    described = json.loads(child.stdout.splitlines()[-1])
    path = Path(described["path"])
    if path.suffix == ".arff":
        # The library writes it as text, which on Windows changes its line ends, and so its hash.
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    return Download(path, described["target"], described["ignored"])


@contextmanager
def cached_table(identifier: int, *, offline: bool) -> Iterator[Download]:
    """The file of a data set outside the catalogue, downloaded once."""
    name = f"openml-{identifier}"
    if stored := _read_stored(cache_folder(name)):
        yield stored
        return
    with scratch_folder(name) as scratch:
        try:
            if offline:
                raise DataError("it is not in the cache, and is not downloaded while offline")
            found = download_table(identifier, Path(scratch).resolve(), or_parquet=True)
        except (DataError, OSError) as error:
            raise DataError(
                f"could not get it from OpenML: {error}. "
                "You can also download its file by hand and give that file's path."
            ) from error
        with suppress(OSError):  # The cache may be read-only.
            _store(found, cache_folder(name))
        yield found


def _store(found: Download, folder: Path) -> None:
    content = found.path.read_bytes()
    with atomic_file(folder / f"table{found.path.suffix}") as file:
        file.write(content)
    described = {
        "format": FORMAT,
        "suffix": found.path.suffix,
        "sha256": hashlib.sha256(content).hexdigest(),
        "target": found.target,
        "ignored": found.ignored,
    }
    write_text(folder / "description.json", json.dumps(described))


def _read_stored(folder: Path) -> Download | None:
    path, description = folder / "table.arff", folder / "description.json"
    if not exists(description):
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        described = json.loads(description.read_bytes())
        path = path.with_suffix(described.get("suffix", ".arff"))
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        if (described["format"], described["sha256"]) == (FORMAT, sha256):
            return Download(path, described["target"], described["ignored"])
    log.warning("%s is damaged or from another version; looking for another copy.", path)
    return None
