"""The lines of a text file, read a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, dropwhile
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from pbpbench.data.tables import limits
from pbpbench.errors import DataError

_BLOCK_BYTES = 1 << 18
_HEAD_SIZE = 1_000_000

Line = tuple[int, str]
"""Its number, and its text without the end."""


def read_lines(
    file: BinaryIO, encoding: str | None, n_skipped: int
) -> tuple[list[Line], Iterator[Line]]:
    """The first lines, by which to judge the file, and all the lines."""
    # A byte that the encoding lacks spoils only its own cell, unless the user vouched for it.
    errors = "strict" if encoding else "backslashreplace"
    numbered = enumerate(_split(file, encoding or _find_encoding(file), errors), 1)
    lines = dropwhile(lambda line: line[0] <= n_skipped or not line[1].strip(" \t,;|"), numbered)
    head, size = [], 0
    for number, line in lines:
        head.append((number, line))
        if (size := size + len(line) + 20) > _HEAD_SIZE:
            break
    if not head and n_skipped:
        raise DataError(f"it has no rows below the {n_skipped:,} that --skip-rows leaves out.")
    _check_is_table("\n".join(line for _, line in head)[:10_000])
    return head, chain(head, lines)


def _find_encoding(file: BinaryIO) -> str:
    """The encoding of the first line that is not ASCII."""
    lines = (line for line in _split(file, "latin-1", "strict", keep="\0") if not line.isascii())
    line = next(lines, "").encode("latin-1") + b"\n"
    known = ["utf-8", "windows-1252", "latin-1"]
    # The padding completes a line end in UTF-16 or UTF-32.
    found = UnicodeDammit(line + bytes(-len(line) % 4), user_encodings=known)
    return found.original_encoding or "utf-8"


def _split(file: BinaryIO, encoding: str, errors: str, keep: str = "") -> Iterator[str]:
    file.seek(0)
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    ends, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
    try:
        for block in codecs.iterdecode(blocks, encoding, errors):
            # Fixed-width exports pad with NUL, and joined files keep their byte-order marks.
            block = block.replace("\0", keep).replace("\ufeff", "")
            *lines, rest = (rest + ends.decode(block)).split("\n")
            if len(rest) > limits.MAX_LINE:
                raise DataError(f"a line is over the limit of {limits.MAX_LINE:,} characters.")
            yield from lines
    except UnicodeError as error:
        raise DataError(f"it is not in {encoding}. Give another --encoding.") from error
    if rest := rest.rstrip("\x1a"):  # DOS programs end a file with Ctrl-Z.
        yield rest


def _check_is_table(start: str) -> None:
    if re.search(r"[\x01-\x08]", start):
        raise DataError(
            "it is not text, a workbook, Parquet or a MATLAB file. Save the table as CSV in UTF-8."
        )
    if re.match(r"(?i)\s*(<!doctype|<html|<\?xml|[\[{]\s*[\[{\"])", start):
        raise DataError("it holds HTML, XML or JSON, not a table. Save the table as CSV.")
