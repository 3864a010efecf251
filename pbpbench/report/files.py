"""The tables and figures in a folder of results, which never replace a file of the user's."""

import io
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pbpbench.atomic import atomic_file, write_text
from pbpbench.data.csv_text import write_csv
from pbpbench.errors import UsageError
from pbpbench.report.caveats import caveats, provenance, stamp
from pbpbench.report.claims import listed
from pbpbench.report.formats import as_markdown, as_text, paragraph
from pbpbench.report.latex import as_latex
from pbpbench.report.presentation import Plot, Presentation
from pbpbench.report.table import Table
from pbpbench.runner.store.folder import is_ours, output_files
from pbpbench.runner.store.results import Results
from pbpbench.waiting import waiting

_BIBLIOGRAPHY = "published.bib"
_TABLE_FORMATS = ("csv", "md", "tex")
FORMATS = ("png", "pdf", "svg")
# Without a date, the same results give the same bytes.
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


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
        for suffix in _TABLE_FORMATS:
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
            write_text(out / "tables" / _BIBLIOGRAPHY, table.bibliography)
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


def draw_figures(
    presentation: Presentation, results: Results, out: Path, formats: Sequence[str]
) -> list[Path]:
    """Write a protocol's figures under `out`/figures, in each of `formats`."""
    paths = []
    for plot in presentation.plots:
        with waiting(f"Drawing {plot.name}"):
            images = render(plot, results, formats)
        if not images:
            for suffix in FORMATS:  # An earlier figure must not pass for one of these results.
                (out / "figures" / f"{plot.name}.{suffix}").unlink(missing_ok=True)
        for suffix, image in images.items():
            paths.append(out / "figures" / f"{plot.name}.{suffix}")
            with atomic_file(paths[-1]) as file:
                file.write(image)
    return paths


def render(plot: Plot, results: Results, formats: Sequence[str]) -> dict[str, bytes]:
    """Its image in each format, or none if the results lack the runs that it needs."""
    import matplotlib.style

    from pbpbench.report.style import RC, RED, lay_out, literal

    with matplotlib.style.context(["default", RC]), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, which says the same.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot.draw(results)
        if figure is None:
            return {}
        if note := stamp(results):
            figure.text(0.5, 0, literal(note, 130), ha="center", va="top", color=RED)
        # Lay it out once, not again for each format; the stamp and a long legend may overhang.
        lay_out(figure)
        box = figure.get_tightbbox().padded(0.05)
        images = {}
        for suffix in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, bbox_inches=box, metadata=_UNDATED.get(suffix))
            images[suffix] = buffer.getvalue()
        return images


def check_folder(out: Path, presentations: Collection[Presentation]) -> None:
    """Refuse a folder in which any of the commands could replace a file of the user's.

    It looks for the files of all three, since the first command makes the folder ours.
    """
    foreign = [each.protocol for each in presentations if not is_ours(out / each.protocol.name)]
    files = [file for protocol in foreign for file in output_files(out, protocol)]
    if len(foreign) == len(presentations):
        files += [out / "report.html", out / "claims.md", out / "tables" / _BIBLIOGRAPHY]
        files += [file for each in presentations for file in _shown_files(out, each)]
    if taken := [file for file in files if file.exists()]:
        more = f", or one of {len(taken) - 1} more" if len(taken) > 1 else ""
        raise UsageError(
            f"pbpbench could write over {taken[0]}{more}, which it did not make. "
            "Choose another --out, or move what is there."
        )


def _shown_files(out: Path, presentation: Presentation) -> Iterator[Path]:
    for stem in presentation.protocol.name, *presentation.table_stems:
        for suffix in _TABLE_FORMATS:
            yield out / "tables" / f"{stem}.{suffix}"
            yield from sorted(out.glob(f"tables/{stem}-*.{suffix}"))
    if (out / "figures").exists():  # Listing the plots imports matplotlib.
        for plot in presentation.plots:
            yield from (out / "figures" / f"{plot.name}.{suffix}" for suffix in FORMATS)
