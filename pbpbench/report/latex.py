"""A table as LaTeX that stays within the margins, in one column and in two.

A longtable can neither shrink nor stand in two columns. So a table is a float that shrinks to the
text's width, and a long one continues in further floats.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from pbpbench.report.formats import one_line
from pbpbench.report.table import Cell, Column, Table

# The page of a 10-point `article` has room for this many rows, or lines of this many characters.
_PAGE_ROWS = 42
_LINE_CHARACTERS = 65
_FEWEST_ROWS = 10
_HEADING_CHARACTERS = 14
_VALUE_AND_ERROR = re.compile(r"(?<=\d) ?± ?([\d.e+-]+)$")

# LaTeX names a Greek letter as Unicode does, but for the spelling of lambda.
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_COMMANDS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
    **{letter: f"$\\{_GREEK[letter.lower()].title()}$" for letter in "ΓΔΘΛΞΠΣΦΨΩ"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "√": r"$\surd$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "µ": r"$\mu$",
    "²": "$^2$",
    "³": "$^3$",
    "°": r"$^\circ$",
    "✓": r"$\surd$",
    "△": r"$\bigtriangleup$",
    "▽": r"$\bigtriangledown$",
}
_OGONEK = "\u0328"  # The one accent of European alphabets that the standard fonts lack.


def escape_latex(text: str) -> str:
    escaped = "".join(map(_escape_character, one_line(text)))
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped).replace("--", "-{}-")


def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    letter_and_accents = unicodedata.normalize("NFD", character)
    has_accent_we_lack = character > "ž" or _OGONEK in letter_and_accents
    is_latin = letter_and_accents[0].isascii() and not has_accent_we_lack
    if is_latin or character in "ßæÆøØœŒłŁ–—‘’“”…":
        return character
    # XeLaTeX and LuaLaTeX take any character, where pdflatex would stop with an error.
    return rf"\ifdefined\Umathchar {character}\else U+{ord(character):04X}\fi{{}}"


def as_latex(table: Table) -> str:
    text = f"{table.title}. {table.caption}"
    first, *further = _pages(table, [text, *table.notes])
    title = escape_latex(table.title)
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    opening = rf"\caption[{{{title}}}]{{{escape_latex(text)}}}\label{{tab:{table.name}}}"
    lines += _float(table, first, opening, table.notes)
    for rows in further:
        lines += _float(
            table, rows, rf"\addtocounter{{table}}{{-1}}\caption[]{{{title}, continued.}}"
        )
    return "\n".join(lines) + "\n"


def _pages(table: Table, paragraphs: Sequence[str]) -> Iterator[range]:
    """The rows of each float. The first shares its page with the paragraphs."""
    total, starts = len(table.shown), table.block_starts()
    text_lines = sum(1 + len(each) // _LINE_CHARACTERS for each in paragraphs)
    start, room = 0, max(_PAGE_ROWS - text_lines, _FEWEST_ROWS)
    while start < total:
        end, used = start, 0.0
        while end < total and used < room:
            used += 1.5 if end in starts else 1  # A block has some space above it.
            end += 1
        if end < total:  # Break between two blocks, if there is such a place.
            end = max((row for row in starts if start < row <= end), default=end)
        yield range(start, end)
        start, room = end, _PAGE_ROWS - 2


def _float(table: Table, rows: range, caption: str, notes: Sequence[str] = ()) -> list[str]:
    cells, starts = table.cells(), table.block_starts()
    has_marks = [any(cell.mark for cell in column) for column in zip(*cells, strict=True)]
    body = []
    for row in rows:
        if row in starts and row != rows.start:
            body.append(r"\addlinespace")
        pairs = zip(cells[row], has_marks, strict=True)
        body.append(_row([_cell(cell, marks) for cell, marks in pairs]))
    alignment = "".join("r" if column.is_number else "l" for column in table.shown_columns)
    return [
        r"\begin{table*}[tp]",
        caption,
        r"\smallskip\centering\small\setlength{\tabcolsep}{3pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        *_group_lines(table.groups()),
        _row(list(map(_heading, table.shown_columns))),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        *([r"\par\smallskip\raggedright\footnotesize"] if notes else []),
        *(rf"{escape_latex(note)}{_cite(table.citations.get(note))}\par" for note in notes),
        r"\end{table*}",
    ]


def _cite(key: str | None) -> str:
    return rf"~\cite{{{key}}}" if key else ""


def _group_lines(groups: Sequence[tuple[str, int]]) -> list[str]:
    headings, rules, first = [], [], 1
    for name, span in groups:
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{escape_latex(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [_row(headings), "".join(rules)] if groups else []


def _heading(column: Column) -> str:
    """A long one takes several lines, so that it does not widen its column."""
    lines = list(map(escape_latex, textwrap.wrap(one_line(column.heading), _HEADING_CHARACTERS)))
    if len(lines) < 2:
        return "".join(lines)
    side, stacked = "r" if column.is_number else "l", r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _cell(cell: Cell, column_has_marks: bool) -> str:
    value, *error = _VALUE_AND_ERROR.split(cell.text)
    text = escape_latex(value)
    if error:  # Set small and close, it leaves room for six methods on a narrow page.
        text += rf"{{\scriptsize$\pm${escape_latex(error[0])}}}"
    bold, italic = r"\bfseries\boldmath" if cell.bold else "", r"\itshape" if cell.is_quoted else ""
    if font := bold + italic:
        text = f"{{{font} {text}}}"
    if column_has_marks:  # A box of one width, with or without a mark, keeps the numbers in line.
        text += rf"\makebox[0.8em][r]{{\tiny {escape_latex(cell.mark)}}}"
    return text


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
