"""A hole that is being written: its text so far, and where a stop cuts it."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from .._native import Matcher
from .hole import Hole
from .logic import byte_matcher


@dataclass(frozen=True)
class _Attempt:
    """A stop that may have begun at `start`."""

    start: int
    is_kept: bool
    matcher: Matcher


@dataclass(frozen=True)
class Cursor:
    """Immutable, so branches share it."""

    hole: Hole
    matchers: tuple[Matcher, ...] | None
    """One for each of the hole's languages; None once only a stop can follow."""
    data: bytes = b""
    tokens: int = 0
    attempts: tuple[_Attempt, ...] = ()
    """Earliest first."""
    is_stopped: bool = False
    """Whether a stop ended the hole, in which case `data` is its value."""

    @staticmethod
    def start(hole: Hole) -> Cursor:
        return Cursor(hole, tuple(map(byte_matcher, hole.shape.languages)))

    @property
    def text(self) -> str:
        """The text so far, in whole characters."""
        return codecs.utf_8_decode(self.data)[0]

    @property
    def settled(self) -> str:
        """As much of the text as no stop can remove."""
        cut = min((each.start for each in self.attempts if not each.is_kept), default=None)
        return codecs.utf_8_decode(self.data[:cut])[0]

    @property
    def is_full(self) -> bool:
        return self.hole.most is not None and self.tokens >= self.hole.most

    def can_end(self) -> bool:
        return (
            self.matchers is not None
            and all(matcher.is_complete for matcher in self.matchers)
            and self.hole.passes(self.data, self.tokens, True)
        )

    def write(self, piece: bytes, tokens: int = 1, *, can_stop: bool = True) -> Cursor | None:
        """The cursor after `piece`, or None if the hole refuses it."""
        hole, data, tokens = self.hole, self.data + piece, self.tokens + tokens
        attempts = self.attempts
        for end in range(len(self.data) + 1, len(data) + 1) if hole.shape.stops else ():
            attempts = self._watch(attempts, data, end)
            for attempt in attempts:
                if can_stop and attempt.matcher.is_complete:
                    value = data[: end if attempt.is_kept else attempt.start]
                    if hole.accepts(value, tokens):
                        return Cursor(hole, None, value, tokens, is_stopped=True)

        after = Cursor(hole, advanced(self.matchers, piece), data, tokens, attempts)
        if after.matchers is not None and hole.passes(data, tokens, False):
            return after
        if any(not each.is_kept and hole.accepts(data[: each.start], tokens) for each in attempts):
            return replace(after, matchers=None)
        return None

    def can_finish_character(self) -> bool:
        """Whether the hole takes some character that begins with the bytes left over, if any."""
        if not (left := self.data[codecs.utf_8_decode(self.data)[1] :]):
            return True
        missing = (2 if left[0] < 0xE0 else 3 if left[0] < 0xF0 else 4) - len(left)
        # Of the 200,000 characters or so after a first byte of four, only the emoji's are tried.
        rests = product(*[[0x9F]] * (missing == 3), *[range(0x80, 0xC0)] * min(missing, 2))
        return any(self.write(bytes(rest), 0) is not None for rest in rests)

    def _watch(self, attempts: Sequence[_Attempt], data: bytes, end: int) -> tuple[_Attempt, ...]:
        """The attempts that the byte before `end` continues or begins."""
        byte, stops = data[end - 1], self.hole.shape.stops
        forks = [(each.start, each.is_kept, each.matcher.fork()) for each in attempts]
        forks += [(end - 1, is_kept, byte_matcher(stop)) for stop, is_kept in stops]
        return tuple(_Attempt(*fork) for fork in forks if fork[2].advance(byte))


def advanced(matchers: Sequence[Matcher] | None, piece: bytes | int) -> tuple[Matcher, ...] | None:
    """Forks of `matchers` that have read a text or a special token, or None if any refuses it."""
    if matchers is None:
        return None
    forks = tuple(matcher.fork() for matcher in matchers)
    read = (f.advance(piece) if isinstance(piece, int) else f.advance_text(piece) for f in forks)
    return forks if all(read) else None
