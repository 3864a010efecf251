"""`pbpbench plot` and `report`, which work from a folder of results alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from pbpbench.cli.options import choose_protocols, list_option, methods_option, out_option, say
from pbpbench.errors import PbpbenchError, UsageError
from pbpbench.method_specs import parse_spec
from pbpbench.waiting import waiting

if TYPE_CHECKING:
    from pbpbench.runner.store.results import Results

_PUBLISHED = "published:"


def _selection_options(command: Callable[..., None]) -> Callable[..., None]:
    help = "Show the shipped runs too, or not.  [default: as `run` was told]"
    command = click.option("--reference/--no-reference", default=None, help=help)(command)
    help = "Show only these, in this order. The choice is not remembered."
    return list_option("--datasets", help=help)(methods_option(help=help)(command))


@click.command()
@click.argument("names", nargs=-1, metavar="[PROTOCOL]...")
@_selection_options
@out_option
@list_option(
    "--format",
    "formats",
    default=["png"],
    metavar="png,pdf,svg",
    help="The kinds of file to write.",
)
def plot(
    names: tuple[str, ...],
    out: Path,
    formats: tuple[str, ...],
    reference: bool | None,
    **selection: tuple[str, ...],
) -> None:
    """Draw the figures from stored runs.

    With no PROTOCOL, those of every protocol that has results.
    """
    from pbpbench.protocols import PRESENTATIONS
    from pbpbench.report.files import FORMATS, draw_figures
    from pbpbench.runner.plan.request import unknown_name

    for kind in formats:
        if kind not in FORMATS:
            raise unknown_name("format", kind, FORMATS)
    found = _read_stored(out, names, reference)
    for results in _select(found, **selection):
        for path in draw_figures(PRESENTATIONS[results.protocol.name], results, out, formats):
            click.echo(path)
    if absent := set(names) - {"all", *(results.protocol.name for results in found)}:
        raise _no_results(out, sorted(absent))


@click.command()
@_selection_options
@out_option
def report(out: Path, reference: bool | None, **selection: tuple[str, ...]) -> None:
    """Write the tables, and one self-contained report.html, from stored runs."""
    from pbpbench.protocols import PRESENTATIONS
    from pbpbench.report.files import write_tables
    from pbpbench.report.page import write_report

    found = _read_stored(out, (), reference)
    shown = _select(found, **selection)
    with waiting("Judging the claims and drawing the figures"):
        summary = write_report(PRESENTATIONS, found, out, shown)
    click.echo(summary)
    # claims.md links to the tables, and a folder of an earlier release lacks some of them.
    with waiting("Writing the tables"):
        unwritten = [
            path
            for each in shown
            for path in write_tables(PRESENTATIONS[each.protocol.name], each, out)
        ]
    if unwritten:
        raise PbpbenchError(f"Could not write {', '.join(map(str, unwritten))}.")


def _read_stored(out: Path, names: Sequence[str], reference: bool | None) -> list["Results"]:
    """The results of these protocols, or of all. `reference` overrules the folder's choice."""
    from pbpbench.protocols import PRESENTATIONS, PROTOCOLS
    from pbpbench.report.files import check_folder, write_tables
    from pbpbench.runner.store.folder import catch_up
    from pbpbench.runner.store.reference import beside_reference
    from pbpbench.runner.store.results import read_results

    check_folder(out, PRESENTATIONS.values())
    found = []
    for protocol in choose_protocols(names or list(PROTOCOLS)):
        caught_up = catch_up(out, protocol)
        if results := caught_up or read_results(out, protocol):
            found.append(beside_reference(results, reference))
            if caught_up:
                write_tables(PRESENTATIONS[protocol.name], beside_reference(results), out)
            done, planned = results.summary[["runs", "planned"]].sum()
            if done < planned:
                say(f"{protocol.name}: only {done} of {planned} runs have finished.")
    if not found:
        raise _no_results(out, names)
    return found


def _select(
    found: Sequence["Results"], datasets: Sequence[str], methods: Sequence[str]
) -> list["Results"]:
    """Each protocol takes the names that it has, and one that is left with no run is left out."""
    from pbpbench.protocols import PRESENTATIONS
    from pbpbench.runner.plan.request import unknown_name

    if not (datasets or methods):
        return list(found)
    stored = [name for each in found for name in each.datasets]
    if unknown := [name for name in datasets if not _as_stored(name, stored)]:
        raise unknown_name("data set", unknown[0], stored)
    datasets = list(dict.fromkeys(_as_stored(name, stored) for name in datasets))

    cut, known, used = [], [], set()
    for each in found:
        name = each.protocol.name
        published = PRESENTATIONS[name].published(name)
        known += [*each.methods, *(method.replace(",", "") for method in published)]
        chosen = {item: _choose(item, each, published) for item in methods}
        used |= {item for item, choices in chosen.items() if choices}
        columns = [choice for choices in chosen.values() for choice in choices]
        each = each.only(datasets or list(each.datasets), each.methods)
        cut.append(_with_columns(each, list(dict.fromkeys(columns))) if methods else each)
    if unknown := [item for item in methods if item not in used]:
        raise unknown_name("method", parse_spec(unknown[0]).name, known)
    if not (kept := [each for each in cut if len(each.runs)]):
        raise UsageError("None of these methods has a run on these data sets.")
    return kept


class _Choice(NamedTuple):
    label: str
    name: str
    is_published: bool = False


def _choose(item: str, results: "Results", published: Sequence[str]) -> list[_Choice]:
    """What an item of `--methods` means here. Stored runs come before a published namesake."""

    def loosely(name: str) -> str:
        return name.replace(",", "").casefold()

    if item in results.methods:
        return [_Choice(item, item)]
    label, _, text = (part.strip() for part in item.rpartition("="))
    quoted = [name for name in published if loosely(name) == loosely(text.removeprefix(_PUBLISHED))]
    if quoted and not _as_stored(text, results.methods):
        return [_Choice(label or quoted[0], quoted[0], is_published=True)]
    spec, labels = parse_spec(item), results.protocol.labels
    if as_run := [name for name in labels(spec.label) if name in results.methods]:
        return [_Choice(name, name) for name in as_run]
    names = [_as_stored(name, results.methods) for name in (str(spec), *labels(str(spec)))]
    return [
        _Choice(labels(spec.label, name)[0] if spec.label else name, name)
        for name in (names[:1] if names[0] else filter(None, names))
    ]


def _with_columns(results: "Results", columns: Sequence[_Choice]) -> "Results":
    labels = [each.label for each in columns]
    stored = [each.name for each in columns if not each.is_published]
    if twice := [name for names in (labels, stored) for name in names if names.count(name) > 1]:
        raise UsageError(f"--methods names {twice[0]} twice.")
    renamed = {e.name: e.label for e in columns if not e.is_published and e.name != e.label}
    quoted = {each.label: each.name for each in columns if each.is_published}
    results = results.only(list(results.datasets), stored).relabelled(renamed)
    return replace(results, order=labels, quoted=quoted)


def _as_stored(name: str, stored: Sequence[str]) -> str:
    """A name may also be given in other letter case, or as a path. Empty if it is not stored."""
    other_cases = [each for each in stored if each.casefold() == name.casefold()]
    spellings = name, *other_cases, Path(name).name, Path(name).stem
    return next(filter(stored.__contains__, spellings), "")


def _no_results(out: Path, names: Sequence[str]) -> PbpbenchError:
    subject = f" of {', '.join(names)}" if names else ""
    command = f"pbpbench run {' '.join(names) or 'PROTOCOL'} --out {out}"
    return PbpbenchError(f"{out} holds no results{subject}. Make them with `{command}`.")
