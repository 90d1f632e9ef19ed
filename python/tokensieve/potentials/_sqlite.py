"""A potential for SQLite queries: they prepare and, on request, run."""

import os
import sqlite3
import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import monotonic

from .._display import brief
from .._steering import Potential, potential
from .._steering.function import check_timeout
from .._steering.schedule import At
from ._sql_prefix import QUERY_WORDS, closed_clauses, settled_tokens, table_names

_SQLITE_RECURSIVE = 33
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, _SQLITE_RECURSIVE}
_STEPS_BETWEEN_LOOKS = 1000

_UNKNOWN_NAME = ("no such table", "no such column", "no such function", "ambiguous column")
# These are the database's faults, not the query's.
_UNAVAILABLE = ("database is locked", "database table is locked", "disk I/O", "database disk image")


def sqlite(
    db: str | os.PathLike[str] | sqlite3.Connection,
    run: bool = False,
    *,
    timeout: float = 1.0,
    at: At = r"[\s;]",
) -> Potential:
    """Accepts one query that SQLite can prepare and, with `run=True`, execute. Nothing is written.

    An unfinished query is rejected for a syntax error, for an unknown table, and for an unknown
    column once its clause and the FROM clause are both over.

    Args:
        db: A database file, or a connection, which loses its own authorizer and progress handler.
        run: Also reads all of the query's rows.
        timeout: Seconds after which a query is stopped, and rejected.
        at: When an unfinished query is scored, as for `potential`.
    """
    check_timeout(timeout)
    database = _Database(db, timeout)

    def complete(text: str) -> bool:
        tokens = settled_tokens(text + "\n")
        if not tokens or tokens[0].word not in QUERY_WORDS:
            return False
        return database.fault(text if run else f"EXPLAIN {text}") is None

    def prefix(text: str) -> bool:
        if not (tokens := settled_tokens(text)):
            return True
        if tokens[0].word not in QUERY_WORDS:
            return False
        fault = database.fault(f"EXPLAIN {text[: tokens[-1].end]}") or ""
        if any(token.text == ";" for token in tokens):
            return not fault
        if fault.endswith("syntax error"):
            return False
        if (end := closed_clauses(tokens)) and database.lacks_name(f"EXPLAIN {text[:end]}"):
            return False
        return not any(
            name.name not in database.schemas()
            and database.lacks_name(f"EXPLAIN SELECT 1 FROM {name.text}")
            for name in table_names(tokens)
        )

    return potential(complete, prefix, at=at, concurrency=1, name="sqlite")


class _Database:
    """Tries statements with the permission to read and no other."""

    def __init__(self, db: str | os.PathLike[str] | sqlite3.Connection, timeout: float) -> None:
        self._timeout, self._lock = timeout, threading.Lock()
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

    def schemas(self) -> set[str]:
        with self._lock, self._cursor() as cursor:
            names = (row[1] for row in cursor.execute("PRAGMA database_list"))
            return {"temp", *(os.fsdecode(name).lower() for name in names)}

    def lacks_name(self, statement: str) -> bool:
        return (self.fault(statement) or "").startswith(_UNKNOWN_NAME)

    def fault(self, statement: str) -> str | None:
        """What SQLite says against `statement`, if anything."""
        # A connection that is closed, or another thread's, raises before the `try`.
        with self._lock, self._cursor() as cursor, self._guarded():
            try:
                deque(cursor.execute(statement), maxlen=0)
            except (
                sqlite3.Error,
                sqlite3.Warning,
                ValueError,
                OverflowError,
                MemoryError,
            ) as error:
                if str(error).startswith(_UNAVAILABLE):
                    raise
                return str(error) or type(error).__name__
        return None

    def _cursor(self) -> closing[sqlite3.Cursor]:
        cursor = self._connection.cursor()
        cursor.row_factory = None
        return closing(cursor)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        connection, deadline = self._connection, monotonic() + self._timeout
        connection.set_authorizer(_authorize)
        connection.set_progress_handler(lambda: monotonic() > deadline, _STEPS_BETWEEN_LOOKS)
        try:
            yield
        finally:
            connection.set_progress_handler(None, 0)
            # Python 3.10 cannot remove an authorizer.
            connection.set_authorizer(None if sys.version_info >= (3, 11) else _allow)


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    is_allowed = (
        (action in _READING and (action, second) != (sqlite3.SQLITE_FUNCTION, "load_extension"))
        # Virtual tables, such as json_each and full-text indexes, ask for these when they are read.
        or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
        or (action, first) == (sqlite3.SQLITE_PRAGMA, "data_version")
    )
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _allow(*_: object) -> int:
    return sqlite3.SQLITE_OK
