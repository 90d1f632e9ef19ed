"""A job's progress: each finished row, in an SQLite file beside the output.

Users keep these files, so every later release must open them. `docs/reference/storage.md` gives
the layout. A result is on disk before the output shows it.
"""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._native import __version__
from ..answers import Result
from ..console import UsageError

VERSION = 1
_APPLICATION = int.from_bytes(b"TSjb", "big")

_TABLES = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE results (number INTEGER PRIMARY KEY, again INTEGER NOT NULL, result TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Journal:
    """Results by their rows' numbers. No other process can open the file until `close`."""

    def __init__(self, path: Path | None) -> None:
        """Without a `path`, nothing outlasts the process."""
        self.path = path
        self._db = sqlite3.connect(path or "", timeout=1, isolation_level=None)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        foreign = UsageError(
            f"{self.path} is in the way: it is not a job's progress, or is damaged"
        )
        try:
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            [(tables,)] = self._db.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
            raise UsageError(f"another run is writing {self.path}; wait for it to end") from None
        except sqlite3.DatabaseError:
            raise foreign from None
        [(application,)] = self._db.execute("PRAGMA application_id")
        [(version,)] = self._db.execute("PRAGMA user_version")
        if (tables or application) and application != _APPLICATION:
            raise foreign
        if version > VERSION:
            raise UsageError(
                f"{self.path} is in format version {version}, from a newer release; tokensieve "
                f"{__version__} reads up to version {VERSION}, so upgrade it"
            )
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        if not tables:
            self._db.executescript(_TABLES)

    def fact(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and json.loads(found[0])

    def record(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])

    def get(self, number: int) -> Result | None:
        found = self._db.execute("SELECT result FROM results WHERE number = ?", [number]).fetchone()
        return None if found is None else dict(json.loads(found[0]))

    def add(self, number: int, result: Result) -> None:
        row = [number, "again" in result, json.dumps(result)]
        self._db.execute("INSERT INTO results VALUES (?, ?, ?)", row)

    def __len__(self) -> int:
        [(count,)] = self._db.execute("SELECT count(*) FROM results")
        return int(count)

    def results(self, first: int = 0) -> Iterator[tuple[int, Result]]:
        query = "SELECT number, result FROM results WHERE number >= ? ORDER BY number"
        return ((number, json.loads(text)) for number, text in self._db.execute(query, [first]))

    def newest(self) -> int:
        """The highest number that has a result, or -1."""
        [(number,)] = self._db.execute("SELECT coalesce(max(number), -1) FROM results")
        return int(number)

    def forget_retries(self) -> None:
        self._db.execute("DELETE FROM results WHERE again")

    def clear(self) -> None:
        self._db.executescript("BEGIN; DELETE FROM results; DELETE FROM facts; COMMIT")

    def close(self) -> None:
        self._db.close()
