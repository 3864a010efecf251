"""A table as plain text and as Markdown. Whatever a cell holds stays text."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from tabulate import tabulate

from pbpbench.report.table import Cell, Table

_TEXT_WIDTH = 100


def one_line(text: str) -> str:
    """Line breaks and terminal control codes become spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def paragraph(text: str) -> str:
    return textwrap.fill(one_line(text), _TEXT_WIDTH, break_on_hyphens=False)


def as_text(table: Table) -> str:
    """A star stands for bold."""
    grids = [_grid(block) for block in (_narrow_blocks(table) if table.is_main else [table])]
    has_bold = any(cell.bold for row in table.cells() for cell in row)
    caption = f"{table.caption} * stands for bold." if has_bold else table.caption
    below = "\n".join(map(paragraph, [caption, *table.notes]))
    return "\n\n".join([table.title, *grids, below])


def _narrow_blocks(table: Table) -> Iterator[Table]:
    """Its columns, in parts that fit the terminal. Each begins with the first."""
    first, *others = table.shown_columns
    block = [first]
    for column in others:
        wider = _grid(replace(table, columns=[*block, column]))
        if len(block) > 1 and max(map(len, wider.splitlines())) > _TEXT_WIDTH:
            yield replace(table, columns=block)
            block = [first]
        block.append(column)
    yield replace(table, columns=block)


def _grid(table: Table) -> str:
    columns = []
    for cells in zip(*table.cells(), strict=True):
        # What follows a number must not push it out of line with those above and below.
        tails = [
            cell.marked.removeprefix(cell.text) + (" *" if cell.bold else "") for cell in cells
        ]
        width = max(map(len, tails))
        pairs = zip(cells, tails, strict=True)
        columns.append([one_line(cell.text) + tail.ljust(width) for cell, tail in pairs])
    grid = tabulate(
        zip(*columns, strict=True),
        [one_line(column.heading) for column in table.shown_columns],
        colalign=["right" if column.is_number else "left" for column in table.shown_columns],
        disable_numparse=True,
        preserve_whitespace=True,
    )
    if groups := table.groups():
        return f"{_group_line(groups, rule=grid.splitlines()[1])}\n{grid}"
    return grid


def _group_line(groups: Sequence[tuple[str, int]], rule: str) -> str:
    """Each group's name, centred over its columns, whose widths the rule of dashes shows."""
    dashes = iter(rule.split())
    parts = []
    for name, span in groups:
        width = len("  ".join(islice(dashes, span)))
        parts.append(f" {one_line(name)} ".center(width, "-") if name else " " * width)
    return "  ".join(parts).rstrip()


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", one_line(text))


def as_markdown(table: Table) -> str:
    """Markdown has no headings that span columns, so each column names its group."""
    headings = [
        "<br>".join(escape_markdown(line) for line in (column.group, column.heading) if line)
        for column in table.shown_columns
    ]
    rows = [list(map(_markdown_cell, row)) for row in table.cells()]
    rule = ["---:" if column.is_number else "---" for column in table.shown_columns]
    blocks = [
        f"**{escape_markdown(table.title)}**",
        "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows]),
        escape_markdown(table.caption),
        "\n".join(f"- {escape_markdown(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_cell(cell: Cell) -> str:
    text = escape_markdown(cell.marked).strip()
    emphasis = ("**" if cell.bold else "") + ("*" if cell.is_quoted else "")
    return f"{emphasis}{text}{emphasis}" if text else ""
