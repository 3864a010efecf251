"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pbpbench.errors import is_disk_full


@contextmanager
def atomic_file(path: Path, *, tidy: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error.

    A file that is there keeps its mode, and a symbolic link its place. Unless `tidy` is off, which
    spares listing a large folder, what killed writes of this file left behind is removed.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    mark = f".{zlib.crc32(os.fsencode(target.name)):08x}"  # The name itself may be too long.
    if tidy:
        _remove_abandoned(target.parent, mark)
    partial = target.with_name(f"{mark}-{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # There may be no file yet, or no modes on this disk.
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        # The user knows only the file that was asked for, and a failed write names none.
        if error.filename == str(partial) or (is_disk_full(error) and not error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    """Replace `path` with `text` in UTF-8."""
    with atomic_file(path) as file:
        file.write(text.encode())


def _remove_abandoned(folder: Path, mark: str) -> None:
    for partial in folder.glob(f"{mark}-*.partial"):
        with suppress(OSError, ValueError):
            if not _is_being_written(partial):
                partial.unlink()


def _is_being_written(partial: Path) -> bool:
    """Whether the process in its name lives, and is not a later one with the same number."""
    import psutil

    try:
        writer = psutil.Process(int(partial.name.split("-")[1]))
        is_older = writer.create_time() < partial.stat().st_mtime + 2  # The two clocks are coarse.
        return is_older and writer.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
