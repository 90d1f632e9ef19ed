"""A bounded cache of compiled constraints."""

import operator
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import SupportsIndex

from .._constraints import Constraint, compile
from .._native import Index, Vocabulary
from .gate import without_fork

DEFAULT_BYTES = 128 << 20

_ENTRY_BYTES = 2048
_SECONDS_BETWEEN_WEIGHINGS = 0.25


@dataclass
class _Entry:
    index: Index
    source_bytes: int
    weight: int = 0


class IndexCache:
    """The indexes of recent requests, by the text of their constraints.

    Threads may share it, and it keeps working after a fork. When the indexes hold more than about
    `max_bytes`, the least recently used are dropped; matchers of a dropped index go on working.
    """

    __module__ = "tokensieve"

    def __init__(self, vocab: Vocabulary, max_bytes: SupportsIndex = DEFAULT_BYTES) -> None:
        if not isinstance(vocab, Vocabulary):
            raise TypeError(f"expected a Vocabulary, not {type(vocab).__name__}")
        self._vocab, self._max_bytes = vocab, operator.index(max_bytes)
        if self._max_bytes < 0:
            raise ValueError("max_bytes may not be negative")
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._compiling: dict[Hashable, Future[Index]] = {}
        self._bytes = 0
        self._weighed_at = time.monotonic()

    @property
    def vocab(self) -> Vocabulary:
        """The vocabulary that every index is for."""
        return self._vocab

    def compile(
        self, kind: Callable[..., Constraint], source: str, /, **options: Hashable
    ) -> Index:
        """The index of `kind(source, **options)`, where `kind` is a class such as `JsonSchema`.

        Threads that ask for the same constraint wait for one of them to compile it; others do not
        wait. Errors are those of `kind` and `compile`, and are not cached.
        """
        if not isinstance(source, str):
            raise TypeError(f"source must be a constraint's text, not {type(source).__name__}")
        key = (kind, source, *sorted(options.items()))
        with without_fork():
            with self._lock:
                if (entry := self._entries.get(key)) is not None:
                    self._entries.move_to_end(key)
                    self._trim()
                    return entry.index
                ours: Future[Index] = Future()
                first = self._compiling.setdefault(key, ours)
            if first is not ours:
                return first.result()
            try:
                index = compile(kind(source, **options), self._vocab)
                ours.set_result(index)
                with self._lock:
                    self._entries[key] = entry = _Entry(index, len(source))
                    self._weigh(entry)
                    self._trim()
                return index
            except BaseException as error:
                if not ours.done():
                    ours.set_exception(error)
                raise
            finally:
                with self._lock:
                    del self._compiling[key]

    def clear(self) -> None:
        """Drops every index."""
        with without_fork(), self._lock:
            self._entries.clear()
            self._bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def _weigh(self, entry: _Entry) -> None:
        weight = _ENTRY_BYTES + entry.source_bytes * 40
        self._bytes += weight - entry.weight
        entry.weight = weight

    def _trim(self) -> None:
        # An index grows while its matchers run, long after it was handed out.
        now = time.monotonic()
        if now - self._weighed_at >= _SECONDS_BETWEEN_WEIGHINGS:
            self._weighed_at = now
            for entry in self._entries.values():
                self._weigh(entry)
        while self._bytes > self._max_bytes:
            self._bytes -= self._entries.popitem(last=False)[1].weight
