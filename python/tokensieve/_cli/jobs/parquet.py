"""Output as Parquet, which cannot grow: the file is written whole once every row has a result."""

import hashlib
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from ..console import UsageError
from ..values import as_text
from .journal import Journal
from .layout import Layout
from .output import Output, changed
from .table import Table

_GROUP_ROWS = 4096
# The type of a column that has only these kinds of cell. Any other column is text.
_TYPES = [
    ({"bool"}, pyarrow.bool_()),
    ({"int", "long"}, pyarrow.int64()),
    ({"int", "float"}, pyarrow.float64()),
]


class ParquetFile(Output):
    def __init__(self, table: Table, journal: Journal, layout: Layout, path: Path) -> None:
        super().__init__(table, journal, layout)
        self._path = path

    def resume(self) -> None:
        self._present()

    def advance(self) -> None:
        pass

    def finish(self) -> None:
        partial = Path(f"{self._journal.path}-parquet")
        try:
            with partial.open("wb") as file:
                self._fill(file)
                file.flush()
                os.fsync(file.fileno())
            # Whether or not the next step happens, the file will be known for the job's.
            self._journal.record("written", [*self._present(), _digest(partial)])
            partial.replace(self._path)
        except pyarrow.ArrowException as error:
            raise UsageError(f"cannot write {self._path}: {str(error)[:300]}") from None
        finally:
            partial.unlink(missing_ok=True)

    def _present(self) -> list[str]:
        """The digest of the file that is there, if there is one."""
        if not self._path.exists() or not self._path.stat().st_size:
            return []
        if (digest := _digest(self._path)) not in (self._journal.fact("written") or ()):
            raise changed(self._path)
        return [digest]

    def _rows(self) -> Iterator[list[Any]]:
        for number, found in self._journal.results():
            yield self._layout.flat(self._table[number].cells, found)

    def _fill(self, file: Any) -> None:
        columns = self._layout.columns
        kinds: list[set[str]] = [set() for _ in columns]
        for row in self._rows():
            for seen, cell in zip(kinds, row, strict=True):
                if cell is not None:
                    seen.add(_kind(cell))
        kinds[columns.index("confidence")].add("float")
        given = {self._layout.inputs[name]: kind for name, kind in self._table.types.items()}
        schema = pyarrow.schema(
            (_string(name), given.get(name) or _type(seen))
            for name, seen in zip(columns, kinds, strict=True)
        )
        is_text = [field.type == pyarrow.string() for field in schema]
        rows = self._rows()
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            while group := list(islice(rows, _GROUP_ROWS)):
                cells = zip(is_text, zip(*group, strict=True), strict=True)
                data = [list(map(_string, each) if text else each) for text, each in cells]
                writer.write_table(pyarrow.table(data, schema=schema))


def _kind(cell: object) -> str:
    # A float would round a long integer.
    if type(cell) is int and abs(cell) > 2**53:
        return "long" if abs(cell) < 2**63 else "huge"
    return type(cell).__name__


def _type(seen: set[str]) -> Any:
    return next((kind for held, kind in _TYPES if seen and seen <= held), pyarrow.string())


def _string(cell: object) -> str | None:
    return None if cell is None else as_text(cell).encode(errors="backslashreplace").decode()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            digest.update(data)
    return digest.hexdigest()
