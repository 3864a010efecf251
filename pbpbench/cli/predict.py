"""`pbpbench predict`."""

from functools import partial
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
@click.option(
    "--level",
    type=float,
    default=0.95,
    metavar="P",
    help="The probability that a row's value lies between its lower and upper ends.",
)
@repeated_option(
    "--spec",
    "specs",
    metavar="TARGET=LOW:HIGH",
    help="Add the column TARGET_in_spec: the probability of a value in this range, ends included. "
    "Either end may be empty. May be repeated.",
)
@click.option(
    "--out",
    type=FILE,
    default="predictions.csv",
    help="The file to write: a workbook if it ends in .xlsx, or else CSV. It cannot be the table "
    "or the model.",
)
@force_option
@table_options
def predict(
    model: Path,
    table: Path,
    level: float,
    specs: tuple[str, ...],
    out: Path,
    force: bool,
    table_options: "TableOptions",
) -> None:
    """Predict each row of a table, with a model that `fit` saved.

    Here, --inputs and --drop choose the table's columns to copy beside the predictions, and
    --decimal and --dates describe this table, however the training table was spelt. The model
    remembers the --na and --categorical that `fit` was given.
    """
    with waiting("Loading the libraries"):
        from pbpbench.data.tables import read_new_rows
        from pbpbench.data.wording import counted
        from pbpbench.tabular.predictions import write_predictions
        from pbpbench.tabular.ranges import describe_far_specs, parse_ranges
        from pbpbench.tabular.scoring import joined
        from pbpbench.tabular.summary import describe_scores

    if not 0 < level < 1:
        raise UsageError(f"--level must lie between 0 and 1, as 0.95 does, and is {level:g}.")
    fitted = load_table_model(model)

    # Beside the output, because the folder of temporary files may lie in memory.
    scratch = out.resolve().parent
    read_rows = partial(read_new_rows, table, fitted.schema, table_options, scratch=scratch)

    def own_columns() -> list[str]:
        return [each.column.name for each in next(read_rows([])).own_columns]

    check_sheet(out, [model, table], "predictions", own_columns, force)
    limits = parse_ranges("--spec", specs, fitted.schema.targets)
    messages = list(describe_far_specs(limits, fitted.schema.targets))
    written = write_predictions(fitted, read_rows(messages), level, limits, out, messages)
    for message in messages:
        say(message)
    noted = f" See the note on {written.noted:,} of them." if written.noted else ""
    click.echo(f"Wrote {counted(written.rows, 'row')} to {out}.{noted}")
    for target, chunks in written.scored.items():
        if len((scored := joined(chunks)).actual):
            click.echo(describe_scores(target, scored, level))
