"""CSV and TSV, as spreadsheets and people save them."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TextIO

from ..console import UsageError
from .template import folded

# How many records may stand above the header, such as a title.
_MOST_ABOVE = 20
_DELIMITERS = ",;\t|"
# It is in no file, so each line is one cell.
_NO_DELIMITER = "\uffff"
# Spaces at the end of a line, after a quote that closes a cell. The csv module refuses them.
_PADDED = re.compile(r'(?<=[^",;\t| ])("(?:"")*) +(?=[\r\n]|\Z)')


@dataclass(frozen=True)
class Header:
    """The columns' names, and how the rows below them are written."""

    names: list[str]
    line: int
    delimiter: str
    has_wanted: bool
    is_spaced: bool = False
    is_quoted: bool = True


def find_header(file: TextIO, wanted: Collection[str], likeliest: str) -> Header | None:
    """The first record that has the most of the `wanted` names, under any usual delimiter."""
    csv.field_size_limit(2**31 - 1)
    names, found = set(map(folded, wanted)), []
    for rank, delimiter in enumerate(dict.fromkeys(likeliest + _DELIMITERS)):
        file.seek(0)
        # An unclosed quote must not make this read the whole file.
        lines = islice(file, 5 * _MOST_ABOVE)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line, records, above = 1, [], list[int]()
        for cells in islice(reader, _MOST_ABOVE + 1):
            width = sum(bool(cell.strip()) for cell in cells)
            # Below records that are as wide, it is a row that happens to hold such a name.
            # One short line may still be a title, and comments may be many.
            is_row = width <= max(above, default=0) and (width > 2 or len(above) > 1)
            if width and not is_row:
                records.append((line, cells))
            above = [*above, width] if width and not cells[0].startswith("# ") else []
            line = reader.line_num + 1
        for line, cells in records:
            has = len(names & set(map(folded, cells)))
            # With no name to go by, the widest record is the best guess, for a message.
            order = (-has, line if has else -len(cells), line, rank)
            found.append((order, Header(list(map(str.strip, cells)), line, delimiter, has > 0)))
    return min(found, key=lambda each: each[0])[1] if found else None


def settled(file: TextIO, header: Header) -> Header:
    """`header`, with what its line and the rows say about spaces and quotes."""
    file.seek(0)
    text = next(islice(file, header.line - 1, None))
    if len(header.names) == 1:
        header = replace(header, delimiter=_NO_DELIMITER)
    elif text.count(header.delimiter + " ") >= len(header.names) - 1:
        header = replace(header, is_spaced=True)
    # A spreadsheet quotes cells in these, but programs and people do not.
    if header.delimiter in ("\t", _NO_DELIMITER):
        try:
            is_quoted = not any(
                _joins_rows(cells, header) for _, cells in records(file, header, "")
            )
        except UsageError:
            is_quoted = False
        header = replace(header, is_quoted=is_quoted)
    return header


def _joins_rows(cells: list[str], header: Header) -> bool:
    """Whether a quote in one row has been paired with one in a later row."""
    lines = re.split(r"[\r\n]+", header.delimiter.join(cells))
    widths = {line.count(header.delimiter) + 1 for line in lines}
    return len(lines) > 1 and len(header.names) > 1 and widths == {len(header.names)}


def column_names(header: Header) -> list[str]:
    """A distinct name for each column. One that is made up is never another column's own."""
    names: dict[str, None] = {}
    given = set(header.names)
    for at, own in enumerate(header.names, 1):
        name = own or f"column_{at}"
        while name in names or (name != own and name in given):
            name += f"_{at}"
        names[name] = None
    return list(names)


def records(file: TextIO, header: Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each record below the header that is not blank, after the number of its first line."""
    file.seek(0)
    quoting: Any = csv.QUOTE_MINIMAL if header.is_quoted else csv.QUOTE_NONE
    lines = islice(file, header.line - 1, None)
    reader = csv.reader(
        (_PADDED.sub(r"\1", line) for line in lines) if header.is_quoted else lines,
        delimiter=header.delimiter,
        skipinitialspace=header.is_spaced,
        quoting=quoting,
        strict=True,
    )
    line = header.line
    try:
        for cells in reader:
            # A table copied from Markdown ends with its fence.
            if line > header.line and not re.fullmatch(r"\s*(```\s*)?", "".join(cells)):
                yield line, cells
            line = header.line + reader.line_num
    # Where the later rows begin is then unknown.
    except csv.Error as error:
        raise UsageError(
            f"{source}, line {line}: {error}; put a cell that holds a quote between quotes, "
            'and write each of its own as ""'
        ) from None
