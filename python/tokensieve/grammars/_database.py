"""The statements of one SQLite database. SQLite itself is asked what each of its parts can do."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count
from typing import TYPE_CHECKING, Any

from .._constraints import Constraint
from .._display import brief
from .._errors import ConstraintError
from .._native import Language

if TYPE_CHECKING:
    import sqlite3

_MOST_ARGUMENTS = 100
# The first three change the database or the connection. SQLite looks through the others for names.
_LEFT_OUT = {"load_extension", "fts3_tokenizer", "optimize", "likely", "unlikely"}
_TABLE_FUNCTIONS = ("json_each", "json_tree")
# By `hidden` in `table_xinfo`.
_COLUMN_KINDS = {0: "stored", 1: "hidden"}

_serials = count()


class Sql(Constraint):
    """Statements that SQLite can prepare. `database` is the JSON text that `describe` returns."""

    __slots__ = ()

    def __init__(
        self, database: str, aliases: Iterable[str] | None = None, writes: bool = False
    ) -> None:
        listed = None if aliases is None else tuple(aliases)
        self._language = Language.sql(json.loads(database), listed, bool(writes))
        self._fields = {"database": database, "aliases": listed, "writes": bool(writes)}

    def __repr__(self) -> str:
        tables = json.loads(self._fields["database"])["tables"]
        names = [table["name"] for table in tables if not table["function"]]
        return f"<SQL for the tables {brief(names)}>"


def describe(connection: "sqlite3.Connection", writes: bool) -> str:
    """What `connection` has now. Nothing is run but reads of its catalog."""
    if not hasattr(connection, "cursor"):
        raise TypeError(f"expected a sqlite3.Connection, not {brief(connection)}")
    tables: list[dict[str, Any]] = [
        table | {"schema": schema, "needs_schema": needs_schema}
        for schema, name, kind, needs_schema in _listed(connection)
        if (table := _table(connection, schema, name, kind, writes and not needs_schema))
    ]
    if not tables:
        raise ConstraintError("the database has no tables")
    is_searched = any(kind == "hidden" for table in tables for _, kind in table["columns"])
    calls = (_table(connection, "main", name, "function", False) for name in _TABLE_FUNCTIONS)
    return json.dumps(
        {
            "tables": [*tables, *filter(None, calls)],
            "functions": _functions(connection, _LEFT_OUT | (set() if is_searched else {"match"})),
            "collations": _collations(connection),
            "right_joins": _prepares(connection, "SELECT 1 FROM (SELECT 1) FULL JOIN (SELECT 2)"),
            "quoted_strings": _prepares(connection, 'SELECT "text"'),
        },
        separators=(",", ":"),
    )


def _listed(connection: "sqlite3.Connection") -> Iterator[tuple[str, str, str, bool]]:
    """Each table's and view's schema, name and kind, and whether its name reaches another."""
    # A virtual table keeps its data in these, and a change to one would corrupt it.
    query = "SELECT schema, name FROM pragma_table_list WHERE type = 'shadow'"
    inner = set(_rows(connection, query) if _prepares(connection, query) else ())
    reached: dict[bytes, str] = {}
    query = "SELECT name FROM pragma_database_list ORDER BY name != 'temp', seq"
    for (schema,) in _rows(connection, query):
        catalog = f"{_quoted(schema)}.sqlite_master"
        query = f"SELECT name, type FROM {catalog} WHERE type IN ('table', 'view') ORDER BY name"
        for name, kind in _rows(connection, query):
            # As in SQLite, only ASCII letters fold.
            first = reached.setdefault(folded := name.encode().lower(), schema)
            # A temporary view is how a table's columns are kept from a query.
            is_covered = first == "temp" and schema != "temp"
            if not (is_covered or folded.startswith(b"sqlite_") or (schema, name) in inner):
                yield schema, name, kind, first != schema


def _table(
    connection: "sqlite3.Connection", schema: str, name: str, kind: str, writes: bool
) -> dict[str, Any] | None:
    """None if it cannot be read, as a view of a dropped table cannot."""
    table = f"{_quoted(name)}('[]')" if kind == "function" else f"{_quoted(schema)}.{_quoted(name)}"
    # Comparing rows needs each column's collation.
    if not _prepares(connection, f"SELECT * FROM {table} UNION SELECT * FROM {table}"):
        return None
    rows = _rows(connection, "SELECT name, hidden FROM pragma_table_xinfo(?, ?)", name, schema)
    columns = [(column, _COLUMN_KINDS.get(hidden, "generated")) for column, hidden in rows]
    stored = [f"{_quoted(column)} = NULL" for column, use in columns if use == "stored"]
    # A view's triggers may cover only some of its columns.
    updates = stored if kind == "view" else [", ".join(stored)]
    changes = [f"INSERT INTO {table} DEFAULT VALUES", f"DELETE FROM {table}"]
    changes += [f"UPDATE {table} SET {update}" for update in updates]
    is_writable = writes and all(_prepares(connection, change) for change in changes)
    rowids = f"SELECT rowid, oid, _rowid_ FROM {table}"
    return {
        "name": name,
        "columns": columns,
        "rowid": kind == "table" and _prepares(connection, rowids),
        "function": kind == "function",
        "writable": is_writable,
        "returning": is_writable
        and all(_prepares(connection, f"{change} RETURNING *") for change in changes),
    }


def _functions(connection: "sqlite3.Connection", left_out: set[str]) -> list[dict[str, Any]]:
    """Each function with the counts of arguments that it takes in each use, as bits."""
    found: dict[str, dict[str, int]] = {}
    query = "SELECT DISTINCT name, narg FROM pragma_function_list ORDER BY name, narg"
    for name, listed in _rows(connection, query):
        if name.lower() in left_out or listed > _MOST_ARGUMENTS:
            continue
        uses = found.setdefault(name, {"scalar": 0, "aggregate": 0, "window": 0})
        # One that takes any count may have a least. What takes 3 stands for all above.
        tried = {n: 1 << n for n in range(3)} | {3: (2 << _MOST_ARGUMENTS) - 8}
        for arguments, bits in (tried if listed < 0 else {listed: 1 << listed}).items():
            call = f"{_quoted(name)}({', '.join('a' * arguments)})"
            if _prepares(connection, f"SELECT 1 FROM (SELECT 1 AS a) WHERE {call}"):
                uses["scalar"] |= bits
                continue
            for use, suffix in [("aggregate", ""), ("window", " OVER ()")]:
                if _prepares(connection, f"SELECT {call}{suffix} FROM (SELECT 1 AS a)"):
                    uses[use] |= bits
    return [{"name": name, **uses} for name, uses in found.items() if any(uses.values())]


def _collations(connection: "sqlite3.Connection") -> list[str]:
    """SQLite also lists those that a table names and the connection lacks."""
    names = [name for (name,) in _rows(connection, "SELECT name FROM pragma_collation_list")]
    compared = "SELECT 'a' < 'b' COLLATE "
    return sorted(name for name in names if _prepares(connection, compared + _quoted(name)))


def _prepares(connection: "sqlite3.Connection", statement: str) -> bool:
    with closing(connection.cursor()) as cursor:
        try:
            # The connection's cache would answer for a text that it saw under another schema.
            cursor.execute(f"EXPLAIN /* catalog {next(_serials)} */ {statement}")
        except connection.DatabaseError:
            return False
    return True


def _rows(connection: "sqlite3.Connection", query: str, *values: str) -> list[tuple[Any, ...]]:
    """Plain rows, whatever factories the connection has."""
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        try:
            rows = cursor.execute(query, values).fetchall()
        except connection.DatabaseError as error:
            raise ConstraintError(f"cannot read the database's catalog: {error}") from error
    return [tuple(v.decode() if isinstance(v, bytes) else v for v in row) for row in rows]


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
