"""A protocol's tables, as files and as text to print."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pbpbench.atomic import write_text
from pbpbench.data.csv_text import write_csv
from pbpbench.report.caveats import caveats, provenance
from pbpbench.report.claims import listed
from pbpbench.report.formats import as_markdown, as_text, paragraph
from pbpbench.report.latex import as_latex
from pbpbench.report.presentation import Presentation
from pbpbench.report.table import Table
from pbpbench.runner.store.results import Results

BIBLIOGRAPHY = "published.bib"


def tables_of(presentation: Presentation, results: Results) -> list[Table]:
    """The tables that these results fill."""
    return [table for table in _all_tables(presentation, results) if len(table.data)]


def describe_tables(presentation: Presentation, results: Results, out: Path) -> str:
    """The main table as plain text, or else all but the appendices; and the names of the rest."""
    tables = tables_of(presentation, results)
    shown = [each for each in tables if each.is_main] or [t for t in tables if not t.appendix]
    blocks = [as_text(_captioned(table, presentation, results)) for table in shown]
    if rest := [table.name for table in tables if not any(table is each for each in shown)]:
        names = paragraph(f"{listed(rest)}.")
        blocks.append(f"Also in {out / 'tables'}, as .md, .tex and .csv:\n{names}")
    return "\n\n".join(blocks)


def write_tables(presentation: Presentation, results: Results, out: Path) -> list[Path]:
    """Write each table under `out`/tables as CSV, Markdown and LaTeX.

    It gives the files that could not be replaced, as when a spreadsheet has one open.
    """
    unwritten = []
    for table in _all_tables(presentation, results):
        for suffix in "csv", "md", "tex":
            path = out / "tables" / f"{table.name}.{suffix}"
            try:
                if table.data.empty:  # An earlier table must not pass for one of these results.
                    path.unlink(missing_ok=True)
                elif suffix == "csv":
                    write_csv(table.data, path)
                else:
                    as_format = as_markdown if suffix == "md" else as_latex
                    write_text(path, as_format(_captioned(table, presentation, results)))
            except PermissionError:
                unwritten.append(path)
        if table.bibliography:
            write_text(out / "tables" / BIBLIOGRAPHY, table.bibliography)
    return unwritten


@lru_cache(maxsize=16)  # A command shows them and then writes them, and their tests take seconds.
def _all_tables(presentation: Presentation, results: Results) -> Sequence[Table]:
    return presentation.tables(results)


def _captioned(table: Table, presentation: Presentation, results: Results) -> Table:
    """With all that is to be said of the runs, in its caption or its notes."""
    caption, remarks = f"{table.caption} {provenance(results)}".strip(), caveats(results)
    if remarks and presentation.short_captions:
        return replace(table, caption=caption, notes=[remarks, *table.notes])
    return replace(table, caption=f"{caption} {remarks}".strip())
