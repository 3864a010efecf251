"""A protocol's tables, as files and as text to print."""

from pathlib import Path

from pbpbench.atomic import write_text
from pbpbench.data.csv_text import write_csv
from pbpbench.protocols import PROTOCOLS
from pbpbench.protocols.table import Table
from pbpbench.report.caveats import caveats
from pbpbench.report.formats import as_latex, as_markdown, as_text
from pbpbench.runner.results import Results


def tables_of(results: Results) -> list[Table]:
    """The tables that these results fill."""
    if results.runs.empty:
        return []
    return [table for table in PROTOCOLS[results.protocol].tables(results) if len(table.data)]


def write_tables(results: Results, out: Path) -> str:
    """Write each table under `out`/tables as CSV, Markdown and LaTeX; give them as plain text."""
    folder, texts = out / "tables", []
    for table in tables_of(results):
        caption = f"{table.caption} {caveats(results)}".strip()
        write_csv(table.data, folder / f"{table.name}.csv")
        write_text(folder / f"{table.name}.md", as_markdown(table, caption))
        write_text(folder / f"{table.name}.tex", as_latex(table, caption))
        pointer = f"{table.title}: see {folder / table.name}.md"
        texts.append(pointer if table.appendix else as_text(table, caption))
    return "\n\n".join(texts)
