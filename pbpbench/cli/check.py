"""`pbpbench check`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import FOLDER, choose_protocols, jobs_option, list_option, methods_option
from pbpbench.errors import PbpbenchError

if TYPE_CHECKING:
    from pbpbench.runner.check import Checked


@click.command()
@click.argument("names", nargs=-1, metavar="[PROTOCOL]...")
@list_option(
    "--datasets",
    metavar="A,B,MY.CSV",
    help="Check only these, and fail if one cannot be had.  [default: those at hand]",
)
@methods_option(help="Check only these.")
@click.option(
    "--against",
    type=FOLDER,
    metavar="DIR",
    help="A folder of results.  [default: the reference results]",
)
@click.option(
    "--accept",
    "accepting",
    is_flag=True,
    help="After a pass, record in the folder that what was checked holds for today's code.",
)
@jobs_option
def check(
    names: tuple[str, ...],
    datasets: tuple[str, ...],
    methods: tuple[str, ...],
    against: Path | None,
    accepting: bool,
    jobs: int | None,
) -> None:
    """Repeat a sample of stored runs, and exit with 1 if any result has moved.

    With no PROTOCOL, it covers the protocols of both papers, or all those in the folder of
    --against. Runs that are timed, or that have several workers, are confirmed by short ones.
    """
    from pbpbench.protocols import PROTOCOLS
    from pbpbench.report.checks import check_lines, opening_lines
    from pbpbench.runner.check import accept, check_results
    from pbpbench.runner.environment import count_cores
    from pbpbench.runner.execute.local import LocalPool
    from pbpbench.runner.store.reference import reference_folder
    from pbpbench.runner.store.results import read_results

    folder = against or reference_folder()
    protocols = choose_protocols(names or (list(PROTOCOLS) if against else ["all"]))
    click.echo(opening_lines(str(against or "the reference results")))
    found: list[Checked] = []
    unmet = [*(name for name in names if name != "all"), *datasets, *methods]
    with closing(LocalPool(jobs or count_cores())) as pool:
        for protocol in protocols:
            name, results = protocol.name, read_results(folder, protocol)
            if results is None:
                if names or not against or (folder / name).exists():
                    click.echo(f"{name:<40} not checked: the folder has no runs of it")
                continue
            results = results.only(list(results.datasets), methods or results.methods)
            # The user's own methods are what the folder is there to guard.
            own = {method for _, method in results.manifest.series}
            unmet += [] if datasets or methods else sorted(own & results.manifest.estimators.keys())
            for checked in check_results(results, folder, datasets, pool, in_full=name in names):
                click.echo("\n".join(check_lines(checked)))
                found.append(checked)
                if checked.repeated:
                    met = name, *checked.repeated, *checked.sources
                    unmet = [each for each in unmet if each not in met]
    if failure := _failure(found, list(dict.fromkeys(unmet))):
        raise PbpbenchError(f"{failure} Nothing was recorded." if accepting else failure)
    rest = " What was not checked is named above." if any(each.left_out for each in found) else ""
    click.echo(f"\nThe results hold, in all {sum(len(e.runs) for e in found)} runs repeated.{rest}")
    if accepting:
        accept(folder, found)
        count = sum(len(each.confirmed) for each in found)
        click.echo(
            f"That is recorded for {count} pairs of a data set and a method. To renew the tables "
            f"and figures, give `pbpbench report` and `pbpbench plot` with --out {folder}"
        )


def _failure(found: Sequence["Checked"], unmet: Sequence[str]) -> str:
    runs = [each for checked in found for each in checked.runs]
    if moved := sum(not each.holds for each in runs):
        return f"The results have moved, in {moved} of {len(runs)} runs repeated."
    if unmet:
        return f"Nothing could be checked of {', '.join(unmet)}, which is no pass."
    if not runs:
        return "Nothing could be checked, which is no pass."
    if any(checked.is_broken for checked in found):
        return (
            "A method or a data set that should be there could not be checked, as named above. For "
            "one of yours, give the command where it was run, or a table's path with --datasets."
        )
    return ""
