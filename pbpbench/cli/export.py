"""`pbpbench export`."""

import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pbpbench.cli.options import FILE, load_table_model, say
from pbpbench.cli.outputs import check_output, force_option
from pbpbench.cli.table_options import table_options
from pbpbench.errors import UsageError
from pbpbench.waiting import waiting

if TYPE_CHECKING:
    from pbpbench.data.table_options import TableOptions

_SUFFIXES = (".py", ".c", ".m", ".xlsx", ".html")


@click.command()
@click.argument("model", type=FILE)
@click.argument("table", type=FILE)
@click.option(
    "--out",
    type=FILE,
    required=True,
    help="The file to write: a Python module (.py), C99 (.c), a function for MATLAB and Octave "
    "(.m), a workbook with live formulas (.xlsx), or a page with a slider for each input (.html).",
)
@force_option
@table_options
def export(model: Path, table: Path, out: Path, force: bool, table_options: "TableOptions") -> None:
    """Write a model as one file that needs no pbpbench.

    The file takes the table's own inputs, and gives each target's mean, its 95% interval, and
    whether the row is unfamiliar. TABLE has the rows that the model learnt from, and is read as
    `predict` reads one. None of them goes into the file.
    """
    from pbpbench.data.tables import read_new_rows
    from pbpbench.data.tables.new_rows import NewRows
    from pbpbench.export import writers
    from pbpbench.export.description import check_model, describe
    from pbpbench.export.inputs import with_known_categories
    from pbpbench.tabular.sheets import is_replaceable, remember

    if out.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--out must end in one of {', '.join(_SUFFIXES)}, and is {out}.")
    writers.check_name(out)
    is_earlier = partial(is_replaceable, kind="export")
    check_output(out, [model, table], "an unedited export", is_earlier, force)
    fitted = with_known_categories(load_table_model(model))
    check_model(fitted)

    messages: list[str] = []
    rows = NewRows.joined(read_new_rows(table, fitted.schema, table_options, messages))
    for message in messages:
        say(message)
    with waiting("Fitting small nets to the model, and checking them"):
        writers.write(description := describe(fitted, rows.values), out)
    remember(out, kind="export")
    for note in description.notes:
        click.echo(textwrap.fill(note, 100, break_on_hyphens=False))
    click.echo(f"Wrote {out}.")
