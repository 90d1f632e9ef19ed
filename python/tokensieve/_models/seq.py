"""Token sequences as nodes of one trie.

Invariant: equal sequences are the same object, so comparing and hashing them takes constant time.
A node lives as long as it or a descendant is referred to.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, SupportsIndex, final, overload
from weakref import WeakValueDictionary

# A child keeps its parent alive, so the parent's id stays unique for as long as the entry exists.
_CHILDREN: WeakValueDictionary[tuple[int, int], Seq] = WeakValueDictionary()
_LOCK = threading.RLock()


class Pictured(int):
    """The first token of a prompt that has images, which it carries.

    All images have the same placeholder tokens. So this equals only the same id with the same
    `digest`, and prompts whose images differ have no prefix in common, in any cache.
    """

    digest: bytes
    images: Any

    @staticmethod
    def of(token: int, digest: bytes, images: Any) -> Pictured:
        pictured = Pictured(token)
        pictured.digest, pictured.images = digest, images
        return pictured

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pictured) and (int(self), self.digest) == (
            int(other),
            other.digest,
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.digest)


@final
class Seq(Sequence[int]):
    """An immutable sequence of token ids. To fork one, keep a reference and extend it again."""

    __module__ = "tokensieve"
    __slots__ = ("__weakref__", "_images", "_length", "_parent", "_token")

    _images: Any
    _length: int
    _parent: Seq | None
    _token: int

    def __new__(cls, tokens: Iterable[SupportsIndex] = ()) -> Seq:
        return _EMPTY.extend(tokens)

    @property
    def parent(self) -> Seq | None:
        """The sequence without its last token; None for the empty one."""
        return self._parent

    @property
    def token(self) -> int | None:
        """The last token; None for the empty sequence."""
        return self._token if self._length else None

    @property
    def tokens(self) -> tuple[int, ...]:
        """Every token, first to last."""
        return tuple(reversed(self))[::-1]

    def extend(self, tokens: SupportsIndex | Iterable[SupportsIndex]) -> Seq:
        """This sequence followed by one token, or by several."""
        if not isinstance(tokens, Iterable) or getattr(tokens, "ndim", 1) == 0:
            return self._child(operator.index(tokens))  # type: ignore[arg-type]
        node = self
        for token in tokens:
            node = node._child(token if isinstance(token, Pictured) else operator.index(token))
        return node

    def prefix(self, length: int) -> Seq:
        """The first `length` tokens, in time proportional to the number dropped."""
        if not 0 <= length <= self._length:
            raise IndexError(f"a sequence of {self._length} tokens has no prefix of {length}")
        return next((node for node in self._lineage() if node._length == length), _EMPTY)

    def _lineage(self) -> Iterator[Seq]:
        """This sequence and its ancestors, longest first, without the empty one."""
        node = self
        while (parent := node._parent) is not None:
            yield node
            node = parent

    def _child(self, token: int) -> Seq:
        if token < 0:
            raise ValueError(f"a token id cannot be negative, but is {token}")
        with _LOCK:
            child = _CHILDREN.get((id(self), token))
            if child is None:
                child = _CHILDREN[id(self), token] = _node(self, token)
        return child

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        return iter(self.tokens)

    def __reversed__(self) -> Iterator[int]:
        return (node._token for node in self._lineage())

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[int, ...]: ...
    def __getitem__(self, index: int | slice) -> int | tuple[int, ...]:
        if isinstance(index, slice):
            return self.tokens[index]
        return self.prefix(range(self._length)[index] + 1)._token

    def __reduce__(self) -> tuple[type[Seq], tuple[tuple[int, ...]]]:
        return Seq, (self.tokens,)

    def __repr__(self) -> str:
        return f"Seq({list(self)})"


def _node(parent: Seq | None, token: int) -> Seq:
    node = object.__new__(Seq)
    node._parent, node._token = parent, token
    node._length = 0 if parent is None else parent._length + 1
    earlier = None if parent is None else parent._images
    node._images = token.images if isinstance(token, Pictured) else earlier
    return node


_EMPTY = _node(None, -1)


def as_seqs(seqs: Iterable[Iterable[SupportsIndex]]) -> list[Seq]:
    """Lets plain lists of ids stand for sequences."""
    return [seq if isinstance(seq, Seq) else Seq(seq) for seq in seqs]


def prefixes(seq: Seq, tail: Iterable[SupportsIndex]) -> list[Seq]:
    """The sequence that comes before each token of `tail`, when `tail` follows `seq`."""
    return [*accumulate(tail, Seq.extend, initial=seq)][:-1]
