"""Keeping a model's answers in a file. Only what is the same on every run is kept, never a draw."""

import hashlib
import io
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import numpy as np

from .._models import Driver, Seq
from .._models.driver import Shape
from .._models.protocol import Floats

Data = TypeVar("Data", bound=bytes | None)


class Store:
    """Bytes by key, in an SQLite file that several models and processes may share."""

    def __init__(self, path: str | os.PathLike[str], revision: Callable[[], object]) -> None:
        self._path, self._revision = os.fspath(path), revision
        with self._open() as database:
            database.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, data BLOB)")

    def fetch(
        self, questions: Sequence[object], answer: Callable[[list[int]], Sequence[Data]]
    ) -> list[bytes | Data]:
        """The answers to `questions`, which are JSON data.

        `answer` gives those at some places, or None for one that must not be kept.
        """
        revision = self._revision()
        texts = (json.dumps([revision, question]) for question in questions)
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        with self._open() as database:
            rows = (database.execute("SELECT * FROM answers WHERE key = ?", [k]) for k in keys)
            kept = filter(None, (row.fetchone() for row in rows))
            found: dict[bytes, bytes | Data] = dict(kept)
        if missing := [at for at, key in enumerate(keys) if key not in found]:
            new = dict(zip((keys[at] for at in missing), answer(missing), strict=True))
            pairs = [(key, data) for key, data in new.items() if data is not None]
            with self._open() as database:
                database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", pairs)
            found |= new
        return [found[key] for key in keys]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise OSError(f"cannot use {self._path[:200]} as a cache: {error}") from None


class CachingDriver(Driver):
    """The probabilities of `driver`, from the file at `path` if they are there."""

    def __init__(self, driver: Driver, path: str | os.PathLike[str]) -> None:
        super().__init__(driver.model)
        if not isinstance(driver.revision(), str):
            raise ValueError(
                "a model is cached on disk under its `revision`, a string that changes whenever "
                f"its answers may; this {type(driver.model).__name__} has none"
            )
        self._driver, self._store = driver, Store(path, driver.revision)
        self.is_slow = driver.is_slow

    def room(self, start: Seq) -> int | None:
        return self._driver.room(start)

    def reads_ahead(self, seq: Seq, insists: bool = False) -> Shape | None:
        return self._driver.reads_ahead(seq, insists)

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        def answer(places: list[int]) -> list[bytes]:
            return list(map(_dump, self._driver.logprobs([seqs[at] for at in places])))

        return np.stack(list(map(_load, self._store.fetch([s.tokens for s in seqs], answer))))

    def score(self, seqs: Sequence[Seq], tails: Sequence[Sequence[int]]) -> list[Floats]:
        def answer(places: list[int]) -> list[bytes]:
            scores = self._driver.score([seqs[at] for at in places], [tails[at] for at in places])
            return list(map(_dump, scores))

        questions = [[seq.tokens, list(tail)] for seq, tail in zip(seqs, tails, strict=True)]
        return list(map(_load, self._store.fetch(questions, answer)))


def _dump(array: Any) -> bytes:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _load(data: bytes) -> Floats:
    array: Floats = np.load(io.BytesIO(data), allow_pickle=False)
    return array
