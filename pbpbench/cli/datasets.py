"""`pbpbench datasets`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import FOLDER, offline_option, say, skip_missing_option
from pbpbench.cli.table_options import table_options, target_option
from pbpbench.errors import DataError

if TYPE_CHECKING:
    from pbpbench.data.table_options import TableOptions


@click.group()
def datasets() -> None:
    """List, fetch, verify and export the data sets."""


@datasets.command("list")
def list_datasets() -> None:
    """Show the catalogue."""
    from tabulate import tabulate

    from pbpbench.data import commands

    click.echo(tabulate(commands.listing().to_dict("list"), headers="keys", tablefmt="plain"))


@datasets.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@offline_option
@skip_missing_option
def fetch(names: tuple[str, ...], offline: bool | None, skip_missing: bool) -> None:
    """Bring data sets into the cache (default: all)."""
    from pbpbench.data import commands
    from pbpbench.data.catalogue.entries import catalogue

    missing = []
    for name in names or catalogue():
        try:
            click.echo(commands.fetch(name, offline=offline))
        except DataError as error:
            say(str(error))
            missing.append(name)
    if missing and not skip_missing:
        raise DataError(f"Not fetched: {', '.join(missing)}.")


@datasets.command()
def verify() -> None:
    """Check the files at hand against their hashes."""
    from pbpbench.data import commands

    findings = commands.verify()
    for name, _, message in findings:
        click.echo(f"{name}: {message}")
    if faulty := [name for name, ok, _ in findings if not ok]:
        raise DataError(f"Not as the catalogue describes: {', '.join(faulty)}.")


@datasets.command()
@click.argument("name")
@click.option("--out", type=FOLDER, default=".", metavar="DIR", help="Where to write.")
@click.option("--gap", is_flag=True, help="Also write the splits of the protocol gap.")
@target_option
@offline_option
@table_options
def export(
    name: str,
    out: Path,
    gap: bool,
    target: str | None,
    offline: bool | None,
    table_options: "TableOptions",
) -> None:
    """Write a table and its standard splits as CSV."""
    from pbpbench.data import commands, load_dataset

    dataset = load_dataset(name, target=target, offline=offline, **vars(table_options))
    for note in dataset.notes:
        say(note)
    for path in commands.export(dataset, out, gap=gap):
        click.echo(path)
