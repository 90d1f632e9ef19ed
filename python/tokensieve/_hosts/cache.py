"""A bounded cache of compiled constraints.

Invariant: nothing that can wait, such as compiling or weighing an index, runs under its lock.
"""

import operator
import os
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import SupportsIndex

from .._constraints import Constraint, compile
from .._constraints.json_text import to_json
from .._native import Index, Vocabulary

DEFAULT_BYTES = 64 << 20

_ENTRY_BYTES = 2048
_SECONDS_BETWEEN_WEIGHINGS = 0.5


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
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._weighed_at = time.monotonic()
        self._start_afresh()
        _CACHES.add(self)

    @property
    def vocab(self) -> Vocabulary:
        """The vocabulary that every index is for."""
        return self._vocab

    def compile(self, kind: Callable[..., Constraint], source: str, /, **options: object) -> Index:
        """The index of `kind(source, **options)`, where `kind` is a class such as `JsonSchema`.

        Threads that ask for the same constraint wait for one of them to compile it; others do not
        wait. Errors are those of `kind` and `compile`, and are not cached.
        """
        if not isinstance(source, str):
            raise TypeError(f"source must be a constraint's text, not {type(source).__name__}")
        # Options such as `resources` cannot be hashed, and may be changed after the call.
        data = {name: to_json(v) for name, v in options.items() if isinstance(v, Mapping | list)}
        key = (kind, source, frozenset(data), *sorted((options | data).items()))
        length = len(source) + sum(map(len, data.values()))
        # An index grows while its matchers run, long after it was handed out.
        self._weigh(self._due())
        with self._lock:
            if (entry := self._entries.get(key)) is not None:
                self._entries.move_to_end(key)
                return entry.index
            ours: Future[Index] = Future()
            first = self._compiling.setdefault(key, ours)
        if first is ours:
            try:
                ours.set_result(self._add(key, kind(source, **options), length))
            except BaseException as error:
                ours.set_exception(error)
            with self._lock:
                self._compiling.pop(key, None)
        return first.result()

    def clear(self) -> None:
        """Drops every index."""
        with self._lock:
            self._entries.clear()
            self._bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def _start_afresh(self) -> None:
        """Forgets what other threads were in the middle of, since a fork's child has none."""
        self._lock = threading.Lock()
        self._compiling: dict[Hashable, Future[Index]] = {}
        self._bytes = sum(entry.weight for entry in self._entries.values())

    def _index_of(self, constraint: Constraint) -> Index:
        return compile(constraint, self._vocab)

    def _add(self, key: Hashable, constraint: Constraint, source_bytes: int) -> Index:
        entry = _Entry(self._index_of(constraint), source_bytes)
        with self._lock:
            self._entries[key] = entry
        self._weigh({key: entry})
        return entry.index

    def _due(self) -> dict[Hashable, _Entry]:
        """Every entry if it is time to weigh them again, which then falls to this thread."""
        with self._lock:
            if time.monotonic() - self._weighed_at < _SECONDS_BETWEEN_WEIGHINGS:
                return {}
            self._weighed_at = time.monotonic()
            return dict(self._entries)

    def _weigh(self, entries: dict[Hashable, _Entry]) -> None:
        sizes = [entry.index._memory() for entry in entries.values()]
        with self._lock:
            for (key, entry), size in zip(entries.items(), sizes, strict=True):
                if self._entries.get(key) is entry:
                    weight = _ENTRY_BYTES + entry.source_bytes + size
                    self._bytes, entry.weight = self._bytes - entry.weight + weight, weight
                    # An index that cannot fit would push out all the others first.
                    if weight > self._max_bytes:
                        self._bytes -= self._entries.pop(key).weight
            while self._bytes > self._max_bytes:
                self._bytes -= self._entries.popitem(last=False)[1].weight


_CACHES: weakref.WeakSet[IndexCache] = weakref.WeakSet()


def _after_fork() -> None:
    for cache in _CACHES:
        cache._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
