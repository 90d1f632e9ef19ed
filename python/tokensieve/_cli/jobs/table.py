"""`--prompts`: the rows of a file in any format, read once and kept on disk."""

import codecs
import csv
import hashlib
import io
import json
import pickle
import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from ..._display import brief
from ..console import UsageError, needing, note
from ..files import reading
from ..values import plain
from . import delimited, json_rows
from .template import PROMPT_COLUMNS, Template, folded

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "lines")

_SUFFIXES = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl", ".tab": "tsv"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# How gzip, zip, xz and Zstandard begin.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zX", b"\x28\xb5\x2f\xfd")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# What a template may call a plain line.
_LINE_NAMES = ("prompt", "text", "line")
# How "surrogateescape" marks the bytes that it cannot read.
_UNREAD = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    place: int
    """The number of its first line, or its place in an array or in Parquet."""
    cells: dict[str, Any]
    error: str | None = None
    """Why it has no prompt."""


class Table:
    """Rows by their numbers, from 0. Later changes to the file do not reach them."""

    def __init__(
        self, path: Path, template: Template, form: str | None = None, encoding: str | None = None
    ) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.form = form or _SUFFIXES.get(path.suffix.lower(), "")
        self.has_mark = False
        """Whether the file begins with a byte-order mark, as Excel's do."""
        self.types: dict[str, Any] = {}
        """The Arrow type of each column, for Parquet."""
        self._template, self._encoding = template, encoding
        self._is_prose = path.suffix.lower() == ".txt"
        if not form and path.suffix.lower() in _WORKBOOKS:
            raise UsageError(f"{self.name} is a workbook; save its sheet as CSV in UTF-8")
        self._declared: list[str] = []
        # An empty name gives a temporary file, which is gone however the process ends.
        self._rows = sqlite3.connect("")
        try:
            with reading(path), ExitStack() as stack:
                self._store(self._read(_opened(path, stack)))
            kind = f" (read as {self.form.upper()})" if self.form in ("csv", "tsv") else ""
            if self.columns:
                template.bind(self.columns, self.name + kind)
        except BaseException as error:
            self.close()
            if isinstance(error, UnicodeError):
                raise UsageError(f"cannot read {self.name} as {encoding}: {error}") from None
            raise

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Row:
        [(data,)] = self._rows.execute("SELECT data FROM rows WHERE number = ?", [number])
        return Row(*pickle.loads(data))

    @property
    def is_json(self) -> bool:
        return self.form in ("json", "jsonl")

    def where(self, row: Row) -> str:
        return f"{self.name}, {'row' if self.form in ('json', 'parquet') else 'line'} {row.place}"

    def close(self) -> None:
        self._rows.close()

    def _store(self, rows: Iterator[Row]) -> None:
        digest, seen, self._count = hashlib.sha256(), dict[str, None](), 0
        self._rows.execute("CREATE TABLE rows (number INTEGER PRIMARY KEY, data BLOB)")
        for row in rows:
            try:
                text, data = json.dumps(plain(row.cells)), pickle.dumps(tuple(row))
            except ValueError as error:
                row = Row(row.place, {}, str(error))
                text, data = "{}", pickle.dumps(tuple(row))
            self._rows.execute("INSERT INTO rows VALUES (?, ?)", [self._count, data])
            # A row that is mended may keep the cells that could be read.
            digest.update(text.encode() + b"!" * bool(row.error))
            seen |= dict.fromkeys(row.cells)
            self._count += 1
        self._rows.commit()
        self.columns = list(dict.fromkeys([*(c for c in self._declared if c in seen), *seen]))
        self.digest = digest.hexdigest()
        """Of the cells alone, so it does not depend on how the file was saved."""

    def _read(self, data: BinaryIO) -> Iterator[Row]:
        start = data.read(4)
        data.seek(0)
        if self.form == "parquet" or (not self.form and start == b"PAR1"):
            self.form = "parquet"
            return self._parquet(data)
        if start.startswith(_PACKED):
            raise UsageError(f"{self.name} is compressed; unpack it first")
        self.has_mark = start.startswith(_MARKS)
        try:
            # The standard library has no documented call that tells UTF-8 from UTF-16.
            encoding = (not self.has_mark and self._encoding) or json.detect_encoding(start)
            encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            file = io.TextIOWrapper(data, encoding, "surrogateescape", newline="")
        except LookupError:
            raise UsageError(f"there is no text encoding named {brief(self._encoding)}") from None
        try:
            self.form = self.form or self._guess(file)
            if self.form in ("csv", "tsv"):
                return self._delimited(file)
        except csv.Error as error:
            raise UsageError(f"cannot read {self.name} as CSV: {error}") from None
        if self.form == "lines":
            names = [name for name in self._template.names if folded(name) in _LINE_NAMES]
            return self._lines(file, next(iter(names), "prompt"))
        is_array = json_rows.is_array(file, takes_chats=self._template.user is None)
        self.form = "json" if is_array else "jsonl"
        return self._array(file) if is_array else self._lines(file, None)

    def _guess(self, file: TextIO) -> str:
        """The format of a file whose name does not tell."""
        head = file.read(1 << 16).lstrip()
        lines = [line.strip() for line in re.split(r"[\r\n]+", head, maxsplit=20)[:20]]
        lines = list(filter(None, lines))
        if not lines:
            return "lines"
        header = delimited.find_header(file, self._wanted, "\t")
        is_first = header and self._line(file, header.line).strip() == lines[0]
        if header and is_first and head[0] not in "[{" and header.has_wanted:
            return "tsv" if header.delimiter == "\t" and len(header.names) > 1 else "csv"
        # Prose may begin with a quotation, or with a tag in brackets.
        if re.match(r'\{\s*"|\[\s*["{\[]', head) or 2 * sum(map(_is_json, lines)) > len(lines):
            return "jsonl"
        for sign in "\t" if self._is_prose else ",;\t":
            if len(lines) > 1 and all(len(_split(line, sign)) > 1 for line in lines):
                raise UsageError(
                    f"{self.name} may be CSV, TSV or plain lines: say which with --input-format"
                )
        return "lines"

    @property
    def _wanted(self) -> list[str]:
        return self._template.names + (list(PROMPT_COLUMNS) if self._template.user is None else [])

    @staticmethod
    def _line(file: TextIO, number: int) -> str:
        file.seek(0)
        return next(islice(file, number - 1, None), "")

    def _unreadable(self, text: str) -> str | None:
        if not _UNREAD.search(text):
            return None
        return f"it is not {self._encoding or 'UTF-8'}; save the file as UTF-8, or give --encoding"

    def _lines(self, file: TextIO, column: str | None) -> Iterator[Row]:
        """Each line as the cell of `column`, or else as JSON. A bad one spoils only itself."""
        file.seek(0)
        is_first = True
        for number, line in enumerate(file, 1):
            # Files that were joined end to end each keep their byte-order mark.
            if not (line := line.removeprefix("\ufeff").rstrip()):
                continue
            if is_first and column is None and line.lstrip() == "{":
                raise UsageError(
                    f"{self.name} has an object of several lines; "
                    "give an array of objects, or one object on each line"
                )
            is_first = False
            try:
                if fault := self._unreadable(line):
                    raise ValueError(fault)
                yield Row(number, {column: line} if column else _cells(json_rows.parsed(line)))
            except ValueError as error:
                yield Row(number, {}, str(error))

    def _array(self, file: TextIO) -> Iterator[Row]:
        self._check_encoding(file)
        for number, item in enumerate(json_rows.items(file, self.name), 1):
            yield Row(number, _cells(item))

    def _delimited(self, file: TextIO) -> Iterator[Row]:
        self._check_encoding(file)
        header = delimited.find_header(file, self._wanted, "\t" if self.form == "tsv" else ",")
        return iter(()) if header is None else self._records(file, delimited.settled(file, header))

    def _records(self, file: TextIO, header: delimited.Header) -> Iterator[Row]:
        self._declared = columns = delimited.column_names(header)
        for name in set(self._wanted):
            if header.names.count(name) > 1:
                raise UsageError(f"{self.name} has several columns named {brief(name)}; rename one")
        if any(self._line(file, line).strip() for line in range(1, header.line)):
            note("note", f"{self.name}: line {header.line} is the header; those above are skipped")
        if not header.is_quoted:
            note("note", f"{self.name}: its quotes do not enclose cells, so they are read as text")
        for line, texts in delimited.records(file, header, self.name):
            named = zip(columns, texts, header.names, strict=False)
            cells = {column: text for column, text, name in named if name or text}
            error = None
            if any(map(str.strip, texts[len(columns) :])):
                error = (
                    f"it has {len(texts)} cells, but the header has {len(columns)}; "
                    f"put a cell that holds {brief(header.delimiter)} between quotes"
                )
            yield Row(line, cells, error)

    def _check_encoding(self, file: TextIO) -> None:
        file.seek(0)
        line = 1
        while text := file.read(1 << 16):
            if found := _UNREAD.search(text):
                line += text.count("\n", 0, found.start())
                raise UsageError(f"{self.name}, line {line}: {self._unreadable(text)}")
            line += text.count("\n")

    def _parquet(self, data: BinaryIO) -> Iterator[Row]:
        with needing("Parquet", "parquet"):
            import pyarrow
            import pyarrow.parquet
        try:
            file = pyarrow.parquet.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)
            self.types = {field.name: field.type for field in file.schema_arrow}
            if len(self.types) < len(file.schema_arrow):
                raise UsageError(f"{self.name} has several columns of one name; rename them")
            batches = file.iter_batches(batch_size=256, use_threads=False)
            for number, cells in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield Row(number, cells)
        except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
            raise UsageError(f"cannot read {self.name} as Parquet: {str(error)[:300]}") from None


def _opened(path: Path, stack: ExitStack) -> BinaryIO:
    """The file, or for a pipe a copy of it, which can be read more than once."""
    if str(path) == "-" and sys.stdin is None:
        raise UsageError("cannot read standard input: it is closed")
    source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
    if str(path) != "-" and source.seekable():
        return source
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy


def _cells(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {"messages" if isinstance(value, list) else "prompt": value}


def _is_json(line: str) -> bool:
    try:
        return isinstance(json_rows.parsed(line), str | list | dict)
    except ValueError:
        return False


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter))
