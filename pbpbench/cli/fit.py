"""`pbpbench fit`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import FILE, repeated_option, set_option
from pbpbench.cli.outputs import check_output, check_sheet, force_option
from pbpbench.cli.table_options import table_options
from pbpbench.errors import UsageError
from pbpbench.waiting import waiting

if TYPE_CHECKING:
    from pbpbench.data.table_options import TableOptions


@click.command()
@click.argument("table", type=FILE)
@repeated_option(
    "--target",
    "targets",
    required=True,
    metavar="COLUMN",
    help="The column to predict, by name or by number from 1. May be repeated.",
)
@click.option(
    "--model",
    type=click.Choice(["committee", "lm", "pbp"]),
    default="committee",
    help="The model of numbers. A target of classes gets PBP's classifier.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Rows that share a value here, such as a batch's, are held out together, and the "
    "intervals are those of a new group. It needs five values or more, and none missing. It is no "
    "input, unless --inputs names it.",
)
@repeated_option(
    "--bounds",
    metavar="TARGET=LOW:HIGH",
    help="No prediction lies beyond these. Either end may be empty. May be repeated.",
)
@click.option(
    "--held-out",
    type=FILE,
    metavar="FILE",
    help="Hold out every row in turn, and write those predictions here, as CSV or .xlsx.",
)
@set_option(
    help="Set one of the estimator's parameters, as in hidden_layer_sizes=20,10. May be repeated.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Seeds the models and the choice of held-out rows.",
)
@click.option(
    "--out",
    type=FILE,
    default="model.npz",
    help="The model's file. The figure gets the same name, with .png, and shows up to 20 targets.",
)
@force_option
@table_options
def fit(
    table: Path,
    targets: tuple[str, ...],
    model: str,
    group: str | None,
    bounds: tuple[str, ...],
    held_out: Path | None,
    assignments: dict[str, str],
    seed: int,
    out: Path,
    force: bool,
    table_options: "TableOptions",
) -> None:
    """Learn from a table, say how well that went, and save the model.

    The model remembers --na and --categorical, and how the table spelt its numbers and dates.
    """
    with waiting("Loading the libraries"):
        from pbpbench.atomic import atomic_file
        from pbpbench.data.tables import read_training_table
        from pbpbench.models.saving import is_saved_model
        from pbpbench.tabular import figure, summary, training
        from pbpbench.tabular.predictions import write_held_out
        from pbpbench.tabular.ranges import parse_ranges

    if not all(target.strip(", ") for target in targets):
        raise UsageError("--target needs a column's name or number.")
    if out.suffix.lower() == ".png":
        raise UsageError("--out names the model, as in model.npz. The figure is saved beside it.")
    check_output(out, [table], "a saved model", is_saved_model, force)
    picture = out.with_suffix(".png")
    check_output(picture, [table], "a model's figure", figure.is_figure, force)
    if held_out:
        if held_out.resolve() in (out.resolve(), picture.resolve()):
            raise UsageError(f"--held-out needs a file of its own, not {held_out}.")
        check_sheet(held_out, [table], "held-out rows", lambda: ["row"], force, "--held-out")

    with waiting(f"Reading {table}"):
        rows = read_training_table(table, targets, table_options, group=group, for_fit=True)
    limits = parse_ranges("--bounds", bounds, rows.schema.targets)
    click.echo(summary.describe_table(rows))
    estimators = training.make_estimators(rows, model, assignments, limits, seed)
    fitted, assessments = training.train(rows, estimators, seed, holds_out_all=bool(held_out))
    fitted.save(out)
    if held_out:
        write_held_out(assessments, held_out)
    for assessment in assessments:
        click.echo(f"\n{summary.describe_assessment(assessment)}")
    with waiting("Drawing the figure"), atomic_file(picture) as file:
        file.write(figure.draw(assessments))
    click.echo(f"\nSaved the model of all rows as {out}, and its figure as {picture}.")
    if held_out:
        click.echo(f"The held-out predictions are in {held_out}.")
