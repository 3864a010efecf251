"""Turning a protocol's figures into images and files."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pbpbench.atomic import atomic_file
from pbpbench.report.caveats import stamp
from pbpbench.report.presentation import Plot, Presentation
from pbpbench.runner.store.results import Results
from pbpbench.waiting import waiting

FORMATS = ("png", "pdf", "svg")
# Without a date, the same results give the same bytes.
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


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
