"""What the commands share."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pbpbench.errors import PbpbenchError
from pbpbench.method_specs import split_specs

if TYPE_CHECKING:
    from pbpbench.runner.protocol import Protocol
    from pbpbench.tabular.model import TableModel


class _Path(click.Path):
    """Expands a leading ~, which a shell leaves alone in `--out=~/name`."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        path = os.path.expanduser(value)  # noqa: PTH111 (pathlib's raises for ~$book.xlsx)
        return super().convert(path, param, ctx)


def _split_commas(text: str) -> list[str]:
    """A file's name may hold a comma."""
    is_file = os.path.isfile(text)  # noqa: PTH113 (pathlib's raises for a long list)
    return [text] if is_file else [item.strip() for item in text.split(",")]


def _items(
    split: Callable[[str], list[str]], context: Any, option: Any, values: Sequence[str]
) -> tuple[str, ...]:
    items = [item for value in values for item in split(value) if item]
    if values and not items:
        raise click.BadParameter("the list is empty.")
    return tuple(dict.fromkeys(items))


def _assignments(context: Any, option: Any, values: Sequence[str]) -> dict[str, str]:
    assignments = {}
    for text in values:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{text!r} is not of the form KEY=VALUE.")
        assignments[key] = value
    return assignments


FILE, FOLDER = _Path(dir_okay=False, path_type=Path), _Path(file_okay=False, path_type=Path)

repeated_option = partial(click.option, multiple=True)
list_option = partial(repeated_option, callback=partial(_items, _split_commas), metavar="A,B")
methods_option = partial(list_option, "--methods", callback=partial(_items, split_specs))
set_option = partial(
    repeated_option, "--set", "assignments", callback=_assignments, metavar="KEY=VALUE"
)

out_option = click.option(
    "--out", type=FOLDER, default="results", metavar="DIR", help="The folder of results."
)
offline_option = click.option(
    "--offline",
    is_flag=True,
    # None leaves the choice to PBPBENCH_OFFLINE.
    callback=lambda context, parameter, value: value or None,
    help="Use only the cache, a mirror folder and installed packages.",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Worker processes; by default, one for each core.",
)
skip_missing_option = click.option(
    "--skip-missing", is_flag=True, help="A data set that cannot be had is no failure."
)


def say(message: str) -> None:
    """Write a line to standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


def load_table_model(path: Path) -> "TableModel":
    """The model that `fit` saved there."""
    from pbpbench.loading import load
    from pbpbench.tabular.model import TableModel

    try:
        model = load(path)
    except ValueError as error:
        raise PbpbenchError(str(error)) from error
    if not isinstance(model, TableModel):
        raise PbpbenchError(
            f"{path} holds a {type(model).__name__} that was saved from Python, without its "
            "table's columns. Use it with pbpbench.load, or make a model with pbpbench fit."
        )
    return model


def choose_protocols(names: Sequence[str]) -> list["Protocol"]:
    from pbpbench.protocols import PAPER_PROTOCOLS, PROTOCOLS
    from pbpbench.runner.plan.request import unknown_name

    chosen = [each for name in names for each in (PAPER_PROTOCOLS if name == "all" else [name])]
    for name in chosen:
        if name not in PROTOCOLS:
            raise unknown_name("protocol", name, [*PROTOCOLS, "all"])
    return [PROTOCOLS[name] for name in dict.fromkeys(chosen)]
