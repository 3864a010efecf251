"""`pbpbench plot` and `pbpbench report`, which work from stored results alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import choose_protocols, out_option, say, split_commas
from pbpbench.errors import PbpbenchError

if TYPE_CHECKING:
    from pbpbench.runner.results import Results

_FORMATS = ("png", "pdf", "svg")


@click.command()
@click.argument("names", nargs=-1, metavar="[PROTOCOL]...")
@out_option
@click.option(
    "--format",
    "formats",
    multiple=True,
    default=["png"],
    callback=split_commas,
    metavar="png,pdf,svg",
    help="The kinds of file to write.  [default: png]",
)
def plot(names: tuple[str, ...], out: Path, formats: tuple[str, ...]) -> None:
    """Draw the figures from stored runs.

    With no PROTOCOL, those of every protocol that has results.
    """
    from pbpbench.report.figures import draw_figures
    from pbpbench.runner.request import unknown_name

    for kind in formats:
        if kind not in _FORMATS:
            raise unknown_name("format", kind, _FORMATS)
    found = _read(out, names)
    for results in found:
        for path in draw_figures(results, out, formats):
            click.echo(path)
    if absent := set(names) - {"all", *(results.protocol for results in found)}:
        raise _no_results(out, sorted(absent))


@click.command()
@out_option
def report(out: Path) -> None:
    """Write one self-contained report.html from stored runs."""
    from pbpbench.report.page import write_report

    click.echo(write_report(_read(out, ()), out))


def _read(out: Path, names: Sequence[str]) -> list["Results"]:
    from pbpbench.protocols import PROTOCOLS
    from pbpbench.report.tables import write_tables
    from pbpbench.runner.ledger import catch_up
    from pbpbench.runner.results import read_results

    found = []
    for protocol in choose_protocols(names or list(PROTOCOLS)):
        was_killed = catch_up(protocol, out, say)
        if results := read_results(out, protocol.name):
            found.append(results)
            if was_killed:
                write_tables(results, out)
            done, planned = results.summary[["runs", "planned"]].sum()
            if done < planned:
                say(f"{protocol.name}: only {done} of {planned} runs have finished.")
    if not found:
        raise _no_results(out, names)
    return found


def _no_results(out: Path, names: Sequence[str]) -> PbpbenchError:
    subject = f" of {', '.join(names)}" if names else ""
    command = f"pbpbench run {' '.join(names) or 'PROTOCOL'} --out {out}"
    return PbpbenchError(f"{out} holds no results{subject}. Make them with `{command}`.")
