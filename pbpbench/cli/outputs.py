"""Keeping `fit` and `predict` from writing over a file that the user would miss."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from pbpbench.errors import UsageError

force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is no earlier output of this command."
)


def check_output(
    out: Path, inputs: Iterable[Path], kind: str, is_earlier: Callable[[Path], bool], force: bool
) -> None:
    """Refuse, before any work is done, a file that cannot or should not be written."""
    for path in inputs:
        if out.exists() and path.exists() and out.samefile(path):
            raise UsageError(f"Writing {out} would replace {path}. Choose another --out.")
    folder = next(parent for parent in Path(os.path.realpath(out)).parents if parent.exists())
    if (out.exists() and not out.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{out} cannot be written as a file. Choose another --out.")
    if not force and out.exists() and out.stat().st_size and not is_earlier(out):
        raise UsageError(
            f"{out} exists, and is not {kind}. Choose another --out, or replace it with --force."
        )
