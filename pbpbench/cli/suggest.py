"""`pbpbench suggest`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import FILE, load_table_model, repeated_option, say
from pbpbench.cli.outputs import check_sheet, force_option
from pbpbench.cli.table_options import table_options
from pbpbench.errors import UsageError
from pbpbench.waiting import waiting

if TYPE_CHECKING:
    from pbpbench.data.table_options import TableOptions


@click.command()
@click.argument("model", type=FILE)
@click.argument("table", type=FILE)
@repeated_option("--maximise", metavar="TARGET", help="Seek a higher value than the best so far.")
@repeated_option("--minimise", metavar="TARGET", help="Seek a lower one.")
@repeated_option("--spec", "specs", metavar="TARGET=LOW:HIGH", help="Seek a value in this range.")
@click.option("--among", type=FILE, help="Choose from the rows of this table.")
@repeated_option("--fix", "fixes", metavar="INPUT=VALUE", help="Hold an input at this value.")
@repeated_option(
    "--range", "ranges", metavar="INPUT=LOW:HIGH", help="Search this range of an input."
)
@repeated_option(
    "--sum", "sums", metavar="A,B,C=TOTAL", help="These inputs must add up to the total."
)
@click.option("-n", "count", type=click.IntRange(1, 1000), default=5, help="How many.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the search.")
@click.option("--out", type=FILE, help="Also write them to this file, as `predict` would.")
@force_option
@table_options
def suggest(
    model: Path,
    table: Path,
    maximise: tuple[str, ...],
    minimise: tuple[str, ...],
    specs: tuple[str, ...],
    among: Path | None,
    fixes: tuple[str, ...],
    ranges: tuple[str, ...],
    sums: tuple[str, ...],
    count: int,
    seed: int,
    out: Path | None,
    force: bool,
    table_options: "TableOptions",
) -> None:
    """Suggest which experiments to run next, with a model that `fit` saved.

    TABLE holds the rows measured so far. --spec, --fix, --range and --sum may be repeated, and
    either end of a range may be empty. --sheet and --skip-rows describe TABLE alone, and --inputs
    and --drop choose the columns of --among to show.
    """
    with waiting("Loading the libraries"):
        from pbpbench.data.tables import read_new_rows
        from pbpbench.data.tables.new_rows import NewRows
        from pbpbench.tabular import settings, suggestions
        from pbpbench.tabular.predictions import write_predictions
        from pbpbench.tabular.ranges import describe_far_specs, find_field, parse_ranges
        from pbpbench.tabular.scoring import LEVEL

    if len(goals := maximise + minimise) > 1:
        raise UsageError("Give one target to --maximise or --minimise, and the others to --spec.")
    if not (goals or specs):
        raise UsageError("Say what to seek, with --maximise, --minimise or --spec.")
    fitted = load_table_model(model)
    schema, goal = fitted.schema, None
    if goals:
        option, sign = ("--maximise", 1) if maximise else ("--minimise", -1)
        goal = suggestions.Goal(find_field(option, goals[0], schema.targets), sign)
    wanted = parse_ranges("--spec", specs, schema.targets)
    limits = list(settings.parse_limits(schema.inputs, fixes, ranges, sums))
    messages = list(describe_far_specs(wanted, schema.targets))
    paths = [path for path in (table, among) if path]
    options = (
        replace(table_options, inputs=(), drop=()),
        replace(table_options, sheet=None, skip_rows=0),
    )
    measured, *offered = (
        NewRows.joined(read_new_rows(path, schema, own, messages))
        for path, own in zip(paths, options, strict=False)
    )
    if out:
        names = [c.column.name for rows in offered for c in rows.own_columns] or fitted.inputs
        check_sheet(out, [model, *paths], "suggestions", lambda: [*names, "in_spec"], force)

    with waiting("Ranking the settings"):
        worth = suggestions.Worth(fitted, wanted, goal).after(measured, limits)
        if offered:
            rows = suggestions.eligible(schema, offered[0], limits, messages)
            rows = suggestions.choose_among(worth, rows, measured.values, count, seed)
        else:
            found = list(settings.find_sums(schema.inputs, measured.values))
            messages += [f"Kept {each.name}, which holds in every row." for each in found]
            space = settings.Space.of(schema.inputs, measured.values, limits + found)
            rows = suggestions.search(worth, space, measured.values, count, seed)
    if len(rows.values) < count:
        messages.append(f"Found only {len(rows.values)} of the {count} settings asked for.")
    if out:
        write_predictions(fitted, [rows], LEVEL, wanted, out, messages, joins_specs=True)
    for message in messages:
        say(message)
    click.echo("\n".join(suggestions.describe(worth, rows, measured.values)))
    if out:
        click.echo(f"Wrote them to {out}.")
