"""`pbpbench protocols` and `pbpbench run`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pbpbench.cli.options import (
    choose_protocols,
    offline_option,
    out_option,
    say,
    skip_missing_option,
    split_commas,
)
from pbpbench.errors import PbpbenchError, UsageError

if TYPE_CHECKING:
    from pbpbench.runner.session import Tally


@click.command()
@click.argument("names", nargs=-1, metavar="[PROTOCOL]...")
def protocols(names: tuple[str, ...]) -> None:
    """Show each protocol's data sets, methods and settings."""
    from pbpbench.protocols import PAPER_PROTOCOLS, PROTOCOLS

    page = click.HelpFormatter(max_width=100)
    for protocol in choose_protocols(names or list(PROTOCOLS)):
        scope = protocol.full
        settings = (f"{key}={_as_typed(value)}" for key, value in scope.settings.items())
        own = ("or your own as module:Name",) * protocol.takes_user_models
        with page.section(protocol.name):
            page.write_text(protocol.description)
            page.write_dl(
                [
                    ("data sets", ", ".join(scope.datasets)),
                    ("methods", ", ".join(scope.methods + own)),
                    ("repeats", f"{scope.repeats}{', timed' * protocol.timed}"),
                    ("settings", " ".join(settings)),
                ]
            )
    if not names:
        with page.section("all"):
            page.write_text(", ".join(PAPER_PROTOCOLS))
    click.echo(page.getvalue(), nl=False)


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_typed, value))
    return "auto" if value is None else str(value).lower()


def _split_assignments(
    context: click.Context, parameter: click.Parameter, values: Sequence[str]
) -> dict[str, str]:
    assignments = {}
    for text in values:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{text!r} is not of the form KEY=VALUE.")
        assignments[key] = value
    return assignments


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="PROTOCOL...")
@click.option(
    "--datasets",
    multiple=True,
    callback=split_commas,
    metavar="A,B,MY.CSV",
    help="Catalogue names, paths of your own tables, or openml:ID.",
)
@click.option("--target", metavar="COLUMN", help="The target of your tables.  [default: the last]")
@click.option(
    "--methods",
    multiple=True,
    callback=split_commas,
    metavar="A,B,MOD:NAME",
    help="Some of the protocol's methods; in leaderboard, also your own estimators.",
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    callback=_split_assignments,
    metavar="KEY=VALUE",
    help="Change a setting; the results are marked as not the paper's. May be repeated.",
)
@click.option(
    "--repeats", type=click.IntRange(1, 100_000), metavar="N", help="Runs of each method."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Seeds the models, never the standard splits.",
)
@click.option("--quick", is_flag=True, help="A small version, to see that all works.")
@click.option("--force", is_flag=True, help="Also run what is already stored.")
@click.option("--dry-run", is_flag=True, help="Say what would run; download and write nothing.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Worker processes; by default, one for each core.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on Dask, at tcp://HOST:8786.")
@offline_option
@skip_missing_option
@out_option
def run(
    names: tuple[str, ...],
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    dry_run: bool,
    skip_missing: bool,
    **choices: Any,
) -> None:
    """Run what is not yet stored, and print the summary.

    `pbpbench protocols` lists the protocols; `all` means those of the two papers.
    """
    from pbpbench.runner.request import Request, share_out
    from pbpbench.runner.session import Session

    orders = share_out(Request(**choices), choose_protocols(names), say)
    if dry_run:
        from pbpbench.runner.preview import preview

        for order in orders:
            click.echo(preview(order, out, say, force=force))
        return

    tallies = []
    with closing(Session(out, say, jobs=jobs, scheduler=scheduler, force=force)) as session:
        for order in orders:
            try:
                tallies.append(session.run(order))
            except KeyboardInterrupt:
                _write_tables(out, order.experiment.name)
                raise
            if tallies[-1].planned_runs:
                click.echo(_write_tables(out, order.experiment.name))
    _conclude(tallies, skip_missing=skip_missing)


def _write_tables(out: Path, protocol: str) -> str:
    from pbpbench.report.tables import write_tables
    from pbpbench.runner.results import read_results

    results = read_results(out, protocol)
    return f"\n{write_tables(results, out)}\n" if results else ""


def _conclude(tallies: Sequence["Tally"], *, skip_missing: bool) -> None:
    """Raise the error that gives the exit status, if there is one."""
    missing = dict.fromkeys(name for tally in tallies for name in tally.missing_datasets)
    problems = []
    if failed := sum(tally.failed_runs for tally in tallies):
        problems.append(f"Failed runs: {failed}. The same command tries them again.")
    if missing and not skip_missing:
        problems.append(f"Data sets left out: {', '.join(missing)} (--skip-missing allows that).")
    if problems:
        raise PbpbenchError(" ".join(problems))
    if not missing and not any(tally.planned_runs for tally in tallies):
        raise UsageError("None of these methods runs on these data sets.")
