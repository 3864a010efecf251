"""The report: one self-contained HTML page, and its claims as Markdown."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pbpbench import __version__
from pbpbench.atomic import write_text
from pbpbench.report.caveats import caveats, gaps, provenance, stamp
from pbpbench.report.claims import RULES
from pbpbench.report.files import render, tables_of
from pbpbench.report.formats import escape_markdown
from pbpbench.report.presentation import Presentation
from pbpbench.report.summary import TOPIC_HEADINGS, one_reading_at_a_time, tally, topics
from pbpbench.runner.protocol import Paper, Protocol
from pbpbench.runner.store.results import Results


def write_report(
    presentations: Mapping[str, Presentation],
    all_results: Sequence[Results],
    out: Path,
    shown: Sequence[Results] = (),
) -> Path:
    """Write report.html, whose path is returned, and claims.md.

    The page may show a selection of the results. The claims are judged on all.
    """
    found = {results.protocol.name: results for results in all_results}
    papers: dict[Paper, list[Presentation]] = {}
    for each in presentations.values():
        if each.claims:
            papers.setdefault(_paper_of(each.protocol), []).append(each)
    meanings = (table.meaning for each in presentations.values() for table in each.paper_tables)
    sections = [_section(presentations[each.protocol.name], each) for each in shown or all_results]
    content = {
        "version": __version__,
        "headings": TOPIC_HEADINGS,
        "papers": [_part(paper, own, found, sections) for paper, own in papers.items()],
        "others": [each for each in sections if _paper_of(each["protocol"]) not in papers],
        "tables": {table.name for section in sections for table in section["tables"]},
        "rules": [*RULES, *dict.fromkeys(meanings)],
        "gaps": _gaps(list(presentations), found),
        "environments": _environments(all_results),
    }
    write_text(out / "report.html", _fill("page.html", content))
    if list(shown or all_results) == list(all_results):  # Or its links would lose their tables.
        write_text(out / "claims.md", _fill("claims.md.jinja", content))
    return out / "report.html"


def _fill(template: str, content: Mapping[str, Any]) -> str:
    is_html = template.endswith(".html")
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=is_html,
        finalize=None if is_html else lambda value: escape_markdown(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(content)


def _paper_of(protocol: Protocol) -> Paper:
    return protocol.paper or Paper(protocol.title, "")


def _part(
    paper: Paper,
    own: Sequence[Presentation],
    found: Mapping[str, Results],
    sections: Sequence[dict[str, Any]],
) -> dict[str, Any]:
    """All that the report says of one paper."""
    claims = [
        (claim, claim.assess(found.get(each.protocol.name)))
        for each in own
        for claim in each.claims
    ]
    findings = [finding for _, finding in claims]
    discussions = [each.discussion for each in own if each.discussion]
    return {
        "paper": paper,
        "topics": topics(claims),
        "count": one_reading_at_a_time(findings),
        "claims": claims,
        "tally": tally(findings),
        "remarks": [r.text for each in discussions for r in each.remarks if r.is_borne_out(claims)],
        "questions": [question for each in discussions for question in each.questions],
        "references": [source for each in discussions for source in each.references],
        "sections": [each for each in sections if _paper_of(each["protocol"]) == paper],
    }


def _section(presentation: Presentation, results: Results) -> dict[str, Any]:
    return {
        "protocol": results.protocol,
        "results": results,
        "caveats": f"{caveats(results)} {provenance(results)}".strip(),
        "stamp": stamp(results),
        "printed": [table.table for table in presentation.paper_tables],
        "tables": tables_of(presentation, results),
        "figures": [
            (plot, base64.b64encode(images["png"]).decode())
            for plot in presentation.plots
            if (images := render(plot, results, ["png"]))
        ],
    }


def _gaps(names: Sequence[str], found: Mapping[str, Results]) -> dict[str, list[str]]:
    notes = {name: gaps(found[name]) if name in found else ["No runs."] for name in names}
    return {name: sentences for name, sentences in notes.items() if sentences}


def _environments(all_results: Sequence[Results]) -> list[tuple[Mapping[str, Any], list[str]]]:
    """Each distinct environment, with the protocols that ran in it."""
    places = [
        (place, each.protocol.name) for each in all_results for place in each.manifest.environments
    ]
    distinct = {repr(place): place for place, _ in places}.values()
    return [(one, [name for place, name in places if place == one]) for one in distinct]
