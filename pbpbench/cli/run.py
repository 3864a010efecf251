"""`pbpbench run`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pbpbench.cli.options import (
    choose_protocols,
    jobs_option,
    list_option,
    methods_option,
    offline_option,
    out_option,
    say,
    set_option,
    skip_missing_option,
)
from pbpbench.cli.table_options import table_options, target_option
from pbpbench.errors import PbpbenchError, UsageError

if TYPE_CHECKING:
    from pbpbench.runner.session import Session


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="PROTOCOL...")
@list_option(
    "--datasets",
    metavar="A,B,MY.CSV",
    help="Catalogue names, paths of your own tables, or openml:ID.",
)
@target_option
@methods_option(
    metavar="A,B,LABEL=C",
    help="Some of the protocol's methods. In leaderboard, gap, active-learning and classification, "
    "also module:Name for an estimator of yours, and either kind with a label and parameters: "
    "'Wide=pbp(hidden_layer_sizes=[200])'. In the first two, also Label=predictions.csv.",
)
@click.option(
    "--reference/--no-reference",
    default=None,
    help="In leaderboard, gap and active-learning, show the shipped runs beside yours, without "
    "running them; GP=gp then only relabels them. The folder remembers this.",
)
@set_option(help="Change a setting; the results are marked as not the paper's. May be repeated.")
@click.option(
    "--repeats", type=click.IntRange(1, 100_000), metavar="N", help="Run repeats 0 to N - 1."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Seeds the models, never the standard splits.",
)
@click.option(
    "--quick",
    is_flag=True,
    help="A small version, stamped as such, to see that all works. It needs the extra `offline`.",
)
@click.option(
    "--force", is_flag=True, help="Also run what is stored, which is replaced only on success."
)
@click.option("--dry-run", is_flag=True, help="Say what would run; download and write nothing.")
@jobs_option
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on Dask, at tcp://HOST:8786. Timed protocols stay here, and --jobs is ignored.",
)
@offline_option
@skip_missing_option
@out_option
@table_options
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
    from pbpbench.protocols import PRESENTATIONS
    from pbpbench.report.files import check_folder, describe_tables, write_tables
    from pbpbench.report.summary import closing_lines
    from pbpbench.runner.plan.plans import make_plans
    from pbpbench.runner.plan.request import Request
    from pbpbench.runner.session import Session, preview
    from pbpbench.runner.store.reference import beside_reference
    from pbpbench.runner.store.results import read_results

    plans = make_plans(Request(**choices), choose_protocols(names), out)
    check_folder(out, PRESENTATIONS.values())
    if dry_run:
        for plan in plans:
            click.echo(preview(plan, out, force=force))
        return

    finished = []
    with closing(Session(out, jobs=jobs, scheduler=scheduler, force=force)) as session:
        for plan in plans:
            presentation = PRESENTATIONS[plan.protocol.name]
            try:
                results = session.run(plan)
            except KeyboardInterrupt:
                if results := read_results(out, plan.protocol):
                    write_tables(presentation, beside_reference(results), out)
                raise
            if results:
                results = beside_reference(results)
                if plan.request.reference and not results.borrowed:
                    say(f"{plan.protocol.name}: the reference has no further runs on these sets.")
                click.echo(f"\n{describe_tables(presentation, results, out)}\n")
                session.unwritten_files += write_tables(presentation, results, out)
                finished.append(results)
    if finished:
        click.echo(closing_lines(PRESENTATIONS, finished, out))
    _conclude(session, skip_missing=skip_missing)


def _conclude(session: "Session", *, skip_missing: bool) -> None:
    """Raise the error that gives the exit status, if there is one."""
    missing = ", ".join(session.missing_datasets)
    problems = []
    if failed := len(session.failed_runs):
        problems.append(f"Failed runs: {failed}. The same command tries them again.")
    if missing and not skip_missing:
        problems.append(f"Data sets left out: {missing} (--skip-missing allows that).")
    if unwritten := ", ".join(map(str, session.unwritten_files)):
        problems.append(
            f"Could not write {unwritten}. Close any program that has it open, "
            "and give the same command, which repeats no stored run."
        )
    if problems:
        raise PbpbenchError(" ".join(problems))
    if not missing and not session.planned_runs:
        raise UsageError("None of these methods runs on these data sets.")
