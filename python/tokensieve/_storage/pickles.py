"""Pickles. Each is a call of `restore`, the only name of ours that it holds."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

from .._constraints import Constraint, compile
from .._errors import Error, StorageError
from .._native import Index, Matcher, get_limits
from .._vocabulary import Vocabulary
from . import nodes, vocabularies
from .version import VERSION, check_version

# An index keeps its vocabulary alive, so the id in its key is not reused.
_INDEXES: WeakValueDictionary[Hashable, Index] = WeakValueDictionary()


def restored(version: int, kind: str, *data: Any) -> object:
    """The object that `reduced` gave these arguments for."""
    check_version(version, "the pickle")
    try:
        return _RESTORERS[kind](version, *data)
    except Error:
        raise
    except (*nodes.MALFORMED, struct.error, zlib.error) as error:
        raise StorageError(f"cannot restore the pickled {kind}: {error!r:.500}") from error


def reduced(stored: Constraint | Vocabulary | Index | Matcher) -> tuple[tuple[Any, ...], object]:
    """The arguments of `restored`, and the state to set afterwards, if there is any."""
    if isinstance(stored, Constraint):
        return (VERSION, "constraint", nodes.to_pickle(stored)), None
    if isinstance(stored, Vocabulary):
        # As the state, attributes may refer back to the vocabulary.
        state = vocabularies.attributes_of(stored) or None
        return (VERSION, "vocabulary", vocabularies.fields_of(stored)), state
    if isinstance(stored, Index):
        source = nodes.to_source(stored._constraint)
        _INDEXES.setdefault(_key(VERSION, stored.vocab, source, stored._limits()), stored)
        return (VERSION, "index", stored.vocab, source), None
    index, (options, *advances), narrowed_at = stored._history()
    return (VERSION, "matcher", index, *options, advances, narrowed_at), None


def _key(version: int, vocab: object, source: bytes, limits: dict[str, int]) -> Hashable:
    """One source may mean different things in two versions. Limits are not stored, so what is
    restored has the default ones, and an index that was compiled with others will not do.
    """
    return version, id(vocab), hashlib.sha256(source).digest(), *limits.values()


def _index(version: int, vocab: Vocabulary, source: bytes) -> Index:
    key = _key(version, vocab, source, get_limits())
    if (index := _INDEXES.get(key)) is not None:
        return index
    return _INDEXES.setdefault(key, compile(nodes.from_source(version, source), vocab))


def _matcher(
    _version: int,
    index: Index,
    max_tokens: int | None,
    drop_first_space: bool,
    advances: list[int | bytes],
    narrowed_at: int | None,
) -> Matcher:
    matcher = index.matcher(max_tokens, drop_first_space=drop_first_space)
    if narrowed_at == 0:
        matcher._note_narrowed()
    for made, move in enumerate(advances, 1):
        if not (matcher.advance_text(move) if isinstance(move, bytes) else matcher.advance(move)):
            raise StorageError(f"cannot restore the pickled matcher: its advance {made} is refused")
        if made == narrowed_at:
            matcher._note_narrowed()
    return matcher


_RESTORERS: dict[str, Callable[..., object]] = {
    "constraint": nodes.build,
    "vocabulary": lambda _version, fields: vocabularies.from_fields(fields),
    "index": _index,
    "matcher": _matcher,
}
