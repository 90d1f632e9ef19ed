"""Caches whose entries may hold constraints.

A quote takes many times the memory of its source, and is often made for one request. So beside a
count of entries, these caches have a bound on the sources that they can hold: all are emptied once
so much has been quoted.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from functools import _lru_cache_wrapper

T = TypeVar("T")

# Their indexes take about 64 MiB.
_MOST_CHARS = 4_000_000

_clearers: list[Callable[[], None]] = []
_chars = 0


def constraint_cache(entries: int) -> "Callable[[Callable[..., T]], _lru_cache_wrapper[T]]":
    """Like `lru_cache`."""

    def decorate(function: Callable[..., T]) -> "_lru_cache_wrapper[T]":
        cached = lru_cache(entries)(function)
        _clearers.append(cached.cache_clear)
        return cached

    return decorate


def make_room(chars: int) -> None:
    """Notes that a source of so many characters has been quoted."""
    global _chars
    _chars += chars
    if _chars > _MOST_CHARS:
        _chars = chars
        for clear in _clearers:
            clear()
