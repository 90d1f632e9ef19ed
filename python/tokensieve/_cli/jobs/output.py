"""Where a job's rows go, in the input's order: standard output, or a file that the job owns.

A file is the job's only while it is what the journal says was written, or a beginning of that.
"""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from ..answers import Result
from ..console import UsageError, result
from ..values import as_text
from .journal import Journal
from .layout import Layout
from .table import Row, Table

# A spreadsheet skips spaces before these signs, and some take their wide forms too.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"\s*[-+]?([0-9][0-9.,]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")

Render = Callable[[Layout, int, Row, Result], bytes]


class Output:
    """Takes each row once it and those before it have results."""

    def __init__(self, table: Table, journal: Journal, layout: Layout) -> None:
        self._table, self._journal, self._layout = table, journal, layout
        self._due = 0

    def resume(self) -> None:
        """Takes back the rows that will be tried again. Raises if the file is not the job's."""

    def advance(self) -> None:
        while (found := self._journal.get(self._due)) is not None:
            self._write(self._due, found)
            self._due += 1

    def finish(self) -> None:
        """Every row has a result."""
        self.advance()

    def close(self) -> None:
        """The run is over, whether or not the job is."""

    def _write(self, number: int, found: Result) -> None:
        raise NotImplementedError


class Printed(Output):
    """JSON Lines on standard output, which has only the rows with a value."""

    def close(self) -> None:
        # An interrupted run keeps what it has finished.
        for number, found in self._journal.results(self._due):
            self._write(number, found)

    def _write(self, number: int, found: Result) -> None:
        if "error" not in found:
            line = json_line(self._layout, number, self._table[number], found)
            result(line.decode(), end="")


class TextFile(Output):
    """A file that grows by a row at a time."""

    def __init__(
        self, table: Table, journal: Journal, layout: Layout, path: Path, render: Render
    ) -> None:
        super().__init__(table, journal, layout)
        self._path, self._render = path, render
        self._file: BinaryIO | None = None

    def resume(self) -> None:
        self._file = file = self._path.open("a+b")
        stored = self._journal.fact("written")
        earlier = self._layout if stored is None else Layout(**stored)
        self._due, size = self._kept(file, earlier)
        if asdict(earlier) != asdict(self._layout):
            self._due = size = 0
        if size < file.seek(0, os.SEEK_END):
            file.truncate(size)
            os.fsync(file.fileno())
        self._journal.record("written", asdict(self._layout))

    def _kept(self, file: BinaryIO, layout: Layout) -> tuple[int, int]:
        """How many of the file's rows can stay, and their size.

        A last line without its end may hold anything, as after a loss of power.
        """
        file.seek(0)
        number, size, kept = 0, 0, None
        while (found := self._journal.get(number)) is not None:
            if "again" in found:
                kept = kept or (number, size)
            piece = self._render(layout, number, self._table[number], found)
            if (data := file.read(len(piece))) != piece:
                is_torn = number > 0 and len(data) < len(piece) and b"\n" not in data
                if not (is_torn or piece.startswith(data)):
                    raise changed(self._path)
                return kept or (number, size)
            number, size = number + 1, size + len(piece)
        rest = file.readline(1 << 24)
        if rest and (rest.endswith(b"\n") or number in (0, len(self._table)) or file.read(1)):
            raise changed(self._path)
        return kept or (number, size)

    def _write(self, number: int, found: Result) -> None:
        assert self._file is not None
        self._file.write(self._render(self._layout, number, self._table[number], found))
        self._file.flush()

    def close(self) -> None:
        # Whatever is still unwritten has been reported.
        with suppress(OSError):
            if self._file is not None:
                self._file.close()


def changed(path: Path) -> UsageError:
    return UsageError(
        f"{path} has been changed since this job wrote it, so it is left alone; "
        "move it away, and the same command writes it again without losing a result"
    )


def json_line(layout: Layout, number: int, row: Row, found: Result) -> bytes:
    text = json.dumps(layout.record(row, found), ensure_ascii=False)
    # Some readers take these for the end of a line.
    text = re.sub("[\x85\u2028\u2029]", lambda char: f"\\u{ord(char[0]):04x}", text)
    # A lone surrogate, which a JSON string can hold, comes out as its JSON escape.
    return f"{text}\n".encode(errors="backslashreplace")


def delimited_line(delimiter: str, layout: Layout, number: int, row: Row, found: Result) -> bytes:
    """The first row brings the header."""
    text = io.StringIO("\ufeff" * (layout.has_mark and not number))
    text.seek(0, os.SEEK_END)
    rows = [layout.columns] * (not number) + [layout.flat(row.cells, found)]
    csv.writer(text, delimiter=delimiter).writerows(map(_inert, cells) for cells in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _inert(cell: Any) -> str:
    """A cell that a spreadsheet will not run."""
    text = as_text(cell)
    if sys.version_info < (3, 11):
        # Its csv module cannot write this character.
        text = text.replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
