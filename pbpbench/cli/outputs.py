"""Keeping a command from writing over a file that the user would miss."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click

from pbpbench.errors import UsageError

_OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".parquet", ".mat", ".npz", ".gz")

force_option = click.option(
    "--force",
    is_flag=True,
    help="Replace any file. Otherwise only an empty one is replaced, or an earlier output of the "
    "same kind that has not been edited. An input is never replaced.",
)


def check_output(
    out: Path,
    inputs: Iterable[Path],
    kind: str,
    is_earlier: Callable[[Path], bool],
    force: bool,
    option: str = "--out",
) -> None:
    """Refuse, before any work is done, a file that cannot or should not be written."""
    for path in inputs:
        if out.exists() and path.exists() and out.samefile(path):
            raise UsageError(f"Writing {out} would replace {path}. Choose another {option}.")
    folder = next(parent for parent in Path(os.path.realpath(out)).parents if parent.exists())
    if (out.exists() and not out.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{out} cannot be written as a file. Choose another {option}.")
    if not force and out.exists() and out.stat().st_size and not is_earlier(out):
        raise UsageError(
            f"{out} exists, and is not {kind}. Choose another {option}, or replace it with --force."
        )


def check_sheet(
    out: Path,
    inputs: Iterable[Path],
    content: str,
    other_columns: Callable[[], Iterable[str]],
    force: bool,
    option: str = "--out",
) -> None:
    """The same for a file that has predictions, and those other columns beside them."""
    from pbpbench.tabular.predictions import holds_predictions

    is_earlier = partial(holds_predictions, other_columns=other_columns)
    check_output(out, inputs, f"an unedited file of {content}", is_earlier, force, option)
    if (suffix := out.suffix).lower() in _OTHER_FORMATS:
        raise UsageError(f"The predictions are CSV or .xlsx, so {option} cannot end in {suffix}.")
