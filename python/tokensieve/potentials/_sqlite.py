"""A potential for SQLite queries: they prepare and, on request, run."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from .._display import brief
from .._steering import Potential, potential
from .._steering.function import check_timeout
from .._steering.schedule import At
from ._sql_prefix import QUERY_WORDS, bare, closed_clauses, settled_tokens, table_names, words
from ._watchdog import limit, watched

# The functions through which even a SELECT changes the database or the connection.
_WRITING_FUNCTIONS = (b"load_extension(", b"fts3_tokenizer(", b"optimize(")
_WRITING_TABLE = "pragma_optimize"

_REFUSALS = (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError, MemoryError)
_ROWS_BETWEEN_LOOKS = 64
_UNBOUND = "Incorrect number of bindings"
_NOT_UTF8 = "Could not decode to UTF-8"
_UNKNOWN_NAME = ("no such table", "no such column", "no such function", "ambiguous column")
# These are the database's faults, not the query's.
_UNAVAILABLE = (
    "database is locked",
    "database table is locked",
    "disk I/O",
    "database disk image",
    "interrupted",
)

_serials = count()


def sqlite(
    db: str | os.PathLike[str] | sqlite3.Connection,
    run: bool = False,
    *,
    timeout: float | None = None,
    at: At = r"[\s;]",
) -> Potential:
    """Accepts one query that SQLite can prepare and, with `run=True`, execute. Nothing is written.

    An unfinished query is rejected for a syntax error, for an unknown table, and for an unknown
    column once its clause and the FROM clause are both over.

    Args:
        db: A database file, or a connection, whose functions and authorizer then apply.
        run: Also reads all of the query's rows, so it can have no placeholder.
        timeout: Seconds after which a query is stopped, and rejected. By default it has 5 seconds
            of processor time.
        at: When an unfinished query is scored, as for `potential`.
    """
    check_timeout(timeout)
    database = _Database(db)

    def complete(text: str) -> bool:
        found = words(text)
        if not found or found[0] not in QUERY_WORDS or database.fault(text) is not None:
            return False
        if any(word.strip("\"'`[]") == _WRITING_TABLE for word in found):
            return False
        return not run or database.runs(text, timeout)

    def prefix(text: str) -> bool:
        if not (tokens := settled_tokens(text)):
            return True
        if tokens[0].word not in QUERY_WORDS:
            return False
        fault = database.fault(text[: tokens[-1].end]) or ""
        if any(token.text == ";" for token in tokens):
            return not fault
        if fault.endswith("syntax error"):
            return False
        if (end := closed_clauses(tokens)) and database.lacks_name(text[:end]):
            return False
        return not any(
            database.lacks_name(f"SELECT 1 FROM {name.text}")
            and database.lacks_name(f"SELECT 1 FROM {name.text}.sqlite_master")
            for name in table_names(tokens)
        )

    return potential(complete, prefix, at=at, name="sqlite")


class _Database:
    """Tries queries. Python cannot read a connection's callbacks back, so none is ever set."""

    def __init__(self, db: str | os.PathLike[str] | sqlite3.Connection) -> None:
        self._lock = threading.Lock()
        if isinstance(db, sqlite3.Connection):
            self._connection = db
            return
        if not (path := Path(db)).is_file():
            raise FileNotFoundError(f"there is no database file {brief(str(path))}")
        uri = f"{path.resolve().as_uri()}?mode=ro"
        self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        try:
            self._connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.DatabaseError as error:
            raise ValueError(f"cannot read {brief(str(path))}: {error}") from None

    def lacks_name(self, query: str) -> bool:
        return (self.fault(query) or "").startswith(_UNKNOWN_NAME)

    def fault(self, query: str) -> str | None:
        """Why `query` does not prepare, or does more than read, if that is so."""
        # A connection that is closed, or another thread's, raises before the `try`.
        with self._cursor() as cursor:
            try:
                # The connection's cache would answer for a text that it saw under another schema.
                steps = cursor.execute(f"EXPLAIN /* {next(_serials)} */ {query}").fetchall()
            except _REFUSALS as error:
                if not (message := _message(error)).startswith(_UNBOUND):
                    return message
                steps = None
        if steps is None:
            # It has prepared, but without values Python does not show its steps.
            return _UNBOUND if (filled := bare(query)) == query else self.fault(filled)
        for _, opcode, _, second, _, operand, *_ in steps:
            is_call = opcode.startswith((b"Function", b"PureFunc"))
            if (opcode == b"Transaction" and second) or (
                is_call and (operand or b"").startswith(_WRITING_FUNCTIONS)
            ):
                return "it writes"
        return None

    def runs(self, query: str, timeout: float | None) -> bool:
        """Whether all the rows of `query` come within the limit."""
        is_late = limit(timeout)
        # The connection's functions may query it, so its texts stay as they are if they can.
        attempts = ((query, False), (query, True), (f"SELECT count(*) FROM ({bare(query)})", True))
        for statement, as_bytes in attempts:
            with self._cursor(as_bytes) as cursor, watched(self._connection.interrupt, is_late):
                try:
                    cursor.execute(statement)
                    while cursor.fetchmany(_ROWS_BETWEEN_LOOKS):
                        if is_late():
                            return False
                    return True
                except (sqlite3.Error, MemoryError) as error:
                    if str(error).startswith(_NOT_UTF8):
                        continue
                    if not is_late():
                        _message(error)
                    return False
                # A converter of the connection's refused a value, which is not the query's fault.
                except Exception:
                    continue
        return False

    @contextmanager
    def _cursor(self, as_bytes: bool = True) -> Iterator[sqlite3.Cursor]:
        """A cursor whose rows are tuples. Its texts can be bytes, since they may be no UTF-8."""
        connection = self._connection
        with self._lock, closing(connection.cursor()) as cursor:
            cursor.row_factory, factory = None, connection.text_factory
            try:
                connection.text_factory = bytes if as_bytes else factory
                yield cursor
            finally:
                connection.text_factory = factory


def _message(error: BaseException) -> str:
    """What `error` says against a query. It is raised if the fault is the database's."""
    if str(error).startswith(_UNAVAILABLE):
        raise error
    return str(error) or type(error).__name__
