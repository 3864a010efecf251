"""The lines of a text file, read a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from pbpbench.data.tables import limits
from pbpbench.errors import DataError

_BLOCK_BYTES = 1 << 18
_HEAD_SIZE = 1_000_000


class Lines:
    """Each iteration starts again, and gives numbered lines without their ends."""

    def __init__(self, file: BinaryIO, encoding: str | None, n_skipped: int) -> None:
        self._file, self._n_skipped = file, n_skipped
        # A byte that the encoding lacks spoils only its own cell, unless the user vouched for it.
        self._errors = "strict" if encoding else "backslashreplace"
        self._encoding = encoding or self._find_encoding()
        self.head: list[tuple[int, str]] = []
        size = 0
        for number, line in dropwhile(lambda numbered: not _is_filled(numbered[1]), self):
            self.head.append((number, line))
            if (size := size + len(line) + 20) > _HEAD_SIZE:
                break
        if not self.head and n_skipped:
            raise DataError(f"it has no rows below the {n_skipped:,} that --skip-rows leaves out.")
        _check_is_table("\n".join(line for _, line in self.head)[:10_000])

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return islice(enumerate(self._split(self._encoding), 1), min(self._n_skipped, 2**62), None)

    def check_length(self, width: int, n_above: int = 0) -> None:
        """Refuse a long file before splitting it. Empty rows do not count."""
        if self._file.seek(0, io.SEEK_END) * width <= limits.MAX_CELLS:
            return
        filled = (line for number, line in self if number > n_above and _is_filled(line))
        n_rows = sum(1 for _ in islice(filled, limits.MAX_CELLS // width + 1))
        limits.check_size(n_rows, width, "it has at least")

    def _find_encoding(self) -> str:
        """The encoding of the first line that is not ASCII."""
        lines = (line for line in self._split("latin-1", keep="\0") if not line.isascii())
        line = next(lines, "").encode("latin-1") + b"\n"
        known = ["utf-8", "windows-1252", "latin-1"]
        # The padding completes a line end in UTF-16 or UTF-32.
        found = UnicodeDammit(line + bytes(-len(line) % 4), user_encodings=known)
        return found.original_encoding or "utf-8"

    def _split(self, encoding: str, keep: str = "") -> Iterator[str]:
        self._file.seek(0)
        blocks = iter(partial(self._file.read, _BLOCK_BYTES), b"")
        ends, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
        try:
            for block in codecs.iterdecode(blocks, encoding, self._errors):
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


def _is_filled(line: str) -> bool:
    return bool(line.lstrip(' \t,;|"'))


def _check_is_table(start: str) -> None:
    if re.search(r"[\x01-\x08]", start):
        raise DataError(
            "it is not text, a workbook, Parquet or a MATLAB file. Save the table as CSV in UTF-8."
        )
    if re.match(r"(?i)\s*(<!doctype|<html|<\?xml|[\[{]\s*[\[{\"])", start):
        raise DataError("it holds HTML, XML or JSON, not a table. Save the table as CSV.")
