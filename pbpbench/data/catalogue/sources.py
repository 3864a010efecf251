"""Finding a catalogue set's file: the cache, the mirror, installed packages, then upstream."""

import hashlib
import logging
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from pbpbench.atomic import atomic_file
from pbpbench.data.catalogue.cache import cache_folder, writable_folder
from pbpbench.data.catalogue.entries import Entry, Source
from pbpbench.errors import DataError, is_disk_full

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """Somewhere that may have a set's file."""

    label: str
    source: Source
    path: Path | None = None
    """Where the file is, if it is on this machine."""
    download: Callable[[Path], Path] | None = None
    """Otherwise, what brings it into a given scratch folder, inside the set's own."""


def is_offline(offline: bool | None) -> bool:
    """The caller's choice or, where there is none, that of PBPBENCH_OFFLINE."""
    if offline is not None:
        return offline
    return os.environ.get("PBPBENCH_OFFLINE", "").lower() not in ("", "0", "false", "no")


def places(entry: Entry) -> Iterator[Place]:
    """Where to look, in order."""
    if (original := entry.original) is None:
        return
    yield Place("the cache", original, cache_folder(entry.name) / original.file)
    if mirror := os.environ.get("PBPBENCH_MIRROR"):
        yield _in_mirror(mirror, entry.name, original)
    for source in entry.sources:
        if source.package:
            package, _, inside = source.package.partition("/")
            # find_spec locates a top-level package without running any of its code.
            spec = find_spec(package)
            root = Path(spec.origin).parent if spec and spec.origin else None
            yield Place(f"the package {package}", source, root / inside if root else None)
    for source in entry.sources:
        if source.url:
            yield Place(source.url, source, download=partial(_from_url, source.url, source))
        elif source.openml:
            label = f"OpenML's data set {source.openml}"
            yield Place(label, source, download=partial(_from_openml, source.openml))


@contextmanager
def checked_file(entry: Entry, *, offline: bool) -> Iterator[tuple[Path, Place]]:
    """The first copy with the right hash, and where it came from. It is cached if possible."""
    failures = []
    with writable_folder(entry.name) as folder:
        for place in places(entry):
            try:
                path = _obtain(place, folder, offline)
            except (DataError, OSError) as error:
                if is_disk_full(error):  # No other source would fare better.
                    raise DataError(_no_room(entry, place.source, folder)) from error
                failures.append(f"{place.label}: {error}")
                continue
            yield path, place
            return
    raise DataError(_explain(entry, failures))


def check(path: Path, source: Source) -> None:
    """Raise DataError unless the file has the bytes that the catalogue describes."""
    with path.open("rb") as file:
        _compare(str(path), hashlib.file_digest(file, "sha256").hexdigest(), file.tell(), source)


def _obtain(place: Place, folder: Path, offline: bool) -> Path:
    source, kept = place.source, folder / place.source.file
    if place.download:
        if offline:
            raise DataError("not tried while offline")
        with TemporaryDirectory(
            prefix=".download-", dir=folder, ignore_cleanup_errors=True
        ) as scratch:
            _keep(place.download(Path(scratch)), source, kept)
        return kept
    if place.path is None:
        raise DataError("not installed; it comes with the `offline` extra")
    if not place.path.is_file():
        raise DataError(f"there is no {place.path}")
    try:
        check(place.path, source)
    except DataError as error:
        log.warning("%s; looking for another copy.", error)
        raise
    if place.path != kept and not source.package:
        try:
            _keep(place.path, source, kept)
        except OSError as error:
            log.info("Could not write %s: %s", kept, error)
    return place.path


def _keep(path: Path, source: Source, kept: Path) -> None:
    """Copy the data file out of `path`. Nothing appears at `kept` unless its hash is right."""
    digest, size = hashlib.sha256(), 0
    with _open_data(path, source) as data, atomic_file(kept) as copy:
        while size <= source.bytes and (block := data.read(1 << 20)):
            digest.update(block)
            size += copy.write(block)
        _compare(source.file, digest.hexdigest(), size, source)


@contextmanager
def _open_data(path: Path, source: Source) -> Iterator[IO[bytes]]:
    if source.member is None:
        with path.open("rb") as file:
            yield file
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if source.member not in archive.namelist():
                raise DataError(f"the zip file has no {source.member}")
            with archive.open(source.member) as file:
                yield file
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"not a sound zip file with {source.member} in it ({error})") from error


def _compare(name: str, sha256: str, size: int, source: Source) -> None:
    if sha256 != source.sha256:
        raise DataError(
            f"{name} is damaged or is another file: {size:,} bytes with sha256 {sha256[:12]}, "
            f"not {source.bytes:,} with {source.sha256[:12]}"
        )


def _in_mirror(mirror: str, name: str, source: Source) -> Place:
    if mirror.lower().startswith(("http://", "https://")):
        url = f"{mirror.rstrip('/')}/{quote(name)}/{quote(source.file)}"
        return Place("the mirror", source, download=partial(_from_url, url, source))
    if mirror.startswith("file://"):
        mirror = url2pathname(urlsplit(mirror).path)
    return Place("the mirror", source, Path(mirror).expanduser() / name / source.file)


def _from_url(url: str, source: Source, folder: Path) -> Path:
    from pbpbench.data.catalogue.download import download

    return download(
        url, folder / source.file, expected_bytes=source.bytes, unfinished=folder.parent
    )


def _from_openml(identifier: int, folder: Path) -> Path:
    from pbpbench.data.catalogue.from_openml import download_table

    return download_table(identifier, folder).path


def _no_room(entry: Entry, source: Source, folder: Path) -> str:
    return (
        f"{entry.name}: the disk is full. {source.file} needs {source.bytes / 1e6:,.1f} MB in "
        f"{folder}, and its download up to as much again. Make room there, or set PBPBENCH_CACHE "
        "to a folder on another disk."
    )


def _explain(entry: Entry, failures: list[str]) -> str:
    assert entry.original is not None
    members = {source.member for source in entry.sources if source.member}
    zipped = f" (in the zip file it is {' or '.join(sorted(members))})" if members else ""
    advice = "It needs the network, or a mirror (PBPBENCH_MIRROR)."
    return "\n".join(
        [
            f"{entry.name}: could not get {entry.original.file}.",
            *(f"  - {failure}" for failure in failures),
            f"{advice} Or get the file by hand{zipped} and save it as "
            f"{cache_folder(entry.name) / entry.original.file}",
        ]
    )
