"""Finding a catalogue set's file: the cache, the mirror, installed packages, then upstream."""

import hashlib
import logging
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from pbpbench.atomic import atomic_file
from pbpbench.data.catalogue.cache import cache_folder, scratch_folder
from pbpbench.data.catalogue.entries import Entry, Source
from pbpbench.data.catalogue.from_openml import download_table
from pbpbench.errors import DataError, is_disk_full

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """Somewhere that may have a set's file."""

    label: str
    source: Source
    path: Path | None = None
    """Where the file is, if it is on this machine."""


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
        if not source.package:
            yield Place(source.url or f"OpenML's data set {source.openml}", source)


@contextmanager
def checked_file(entry: Entry, *, offline: bool) -> Iterator[tuple[Path, Place]]:
    """The first copy with the right hash, and where it came from. It is cached if possible."""
    failures = []
    for place in places(entry):
        kept = cache_folder(entry.name) / place.source.file
        with scratch_folder(entry.name) as scratch:
            try:
                if place.path:
                    path = _at_hand(place.path, place.source, kept)
                else:
                    path = _downloaded(place.source, Path(scratch), kept, offline)
            except (DataError, OSError) as error:
                if is_disk_full(error):  # No other source would fare better.
                    raise DataError(_no_room(entry, place.source, Path(scratch).parent)) from error
                failures.append(f"{place.label}: {error}")
                continue
            yield path, place
            return
    raise DataError(_explain(entry, failures))


def check(path: Path, source: Source, name: str = "") -> None:
    """Raise DataError unless the file has the bytes that the catalogue describes."""
    with path.open("rb") as file:
        sha256, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    if sha256 != source.sha256:
        raise DataError(
            f"{name or path} is damaged or is another file: {size:,} bytes with sha256 "
            f"{sha256[:12]}, not {source.bytes:,} with {source.sha256[:12]}"
        )


def _at_hand(path: Path, source: Source, kept: Path) -> Path:
    if not path.is_file():
        raise DataError(f"there is no {path}")
    try:
        check(path, source)
    except DataError as error:
        log.warning("%s; looking for another copy.", error)
        raise
    if path != kept and not source.package:
        with suppress(OSError), path.open("rb") as file, atomic_file(kept) as copy:
            shutil.copyfileobj(file, copy)
    return path


def _downloaded(source: Source, scratch: Path, kept: Path, offline: bool) -> Path:
    """Nothing appears at `kept` unless its hash is right."""
    if source.package:
        raise DataError("not installed; it comes with the `offline` extra")
    if offline:
        raise DataError("not tried while offline")
    if source.openml:
        path = download_table(source.openml, scratch).path
    else:
        from pbpbench.data.catalogue.download import download

        download(str(source.url), path := scratch / source.file, source.bytes, kept.parent)
    if source.member:
        path = _unzipped(path, source.member, source.bytes)
    check(path, source, source.file)
    with suppress(OSError):  # The cache may be read-only.
        path = path.replace(kept)
    return path


def _unzipped(path: Path, member: str, size: int) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            if (found := archive.getinfo(member).file_size) > size:
                raise DataError(f"the zip file's {member} has {found:,} bytes, not {size:,}")
            return Path(archive.extract(member, f"{path}.unzipped"))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError) as error:
        raise DataError(f"not a sound zip file with {member} in it ({error})") from error


def _in_mirror(mirror: str, name: str, source: Source) -> Place:
    if mirror.lower().startswith(("http://", "https://")):
        url = f"{mirror.rstrip('/')}/{quote(name)}/{quote(source.file)}"
        return Place("the mirror", replace(source, url=url))
    if mirror.startswith("file://"):
        mirror = url2pathname(urlsplit(mirror).path)
    return Place("the mirror", source, Path(mirror).expanduser() / name / source.file)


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
