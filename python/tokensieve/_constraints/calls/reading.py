"""Finds the calls in a text that is known to match their constraint.

Invariant: each call that is found has valid arguments for its tool. A name or a value may hold the
format's own delimiters, so every way to divide the text is tried, the longest name first.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ..json_text import end_of_value
from ..schema import JsonSchema
from .formats import Format, Gap, Maybe, Pieces, Slot, Spelling
from .writing import CALL_ID, spelt

ReadArguments = Callable[[str, int], Iterator[tuple[str, int]]]
"""Takes the text and a start, and gives each valid reading of arguments as JSON, with its end."""

_OPENING = re.compile(r'[ \t\r\n]*(?=["\[{])')


class Found(NamedTuple):
    name: str
    arguments: str
    id: str | None


def find_calls(text: str, form: Format, readers: Mapping[str, ReadArguments]) -> Iterator[Found]:
    finders = [_Finder(spelling, readers) for spelling in form.spellings]
    triggers = re.compile("|".join(re.escape(spelling.trigger) for spelling in form.spellings))
    at = 0
    while trigger := triggers.search(text, at):
        readings = (finder.calls(text, trigger.start()) for finder in finders)
        calls, at = next(filter(None, readings), ([], trigger.start() + 1))
        yield from calls


def read_json(schema: JsonSchema, text: str, start: int) -> Iterator[tuple[str, int]]:
    """The string, array or object at `start`, as it is written, and its end, if it is valid."""
    if opening := _OPENING.match(text, start):
        end = end_of_value(text, opening.end())
        if schema.matches(value := text[opening.end() : end]):
            yield value, end


class _Finder:
    """Reads the calls that follow one trigger in one spelling."""

    def __init__(self, spelling: Spelling, readers: Mapping[str, ReadArguments]) -> None:
        before, slot, after = spelling.around_name()
        self._readers = readers
        self._names = {spelt(name, slot): name for name in readers}
        self._lengths = sorted(set(map(len, self._names)), reverse=True)
        self._first = _compiled((spelling.trigger, *spelling.lead, *before))
        separator = spelling.separator
        self._next = None if separator is None else _compiled((*separator, *before))
        self._middle, self._tail = _compiled(after), _compiled(spelling.tail)
        self._close = _compiled(spelling.close)

    def calls(self, text: str, at: int) -> tuple[list[Found], int] | None:
        """The calls whose trigger is at `at`, and their end."""
        calls, head = [], self._first.match(text, at)
        while head and (reading := next(self._readings(text, head.end()), None)):
            call, at = reading
            calls.append(call)
            head = self._next.match(text, at) if self._next else None
        if not calls or not (close := self._close.match(text, at)):
            return None
        # An optional line feed is left to the next trigger, which may start with one.
        return calls, next(
            n for n in range(at, close.end() + 1) if self._close.fullmatch(text, at, n)
        )

    def _readings(self, text: str, at: int) -> Iterator[tuple[Found, int]]:
        for length in self._lengths:
            name = self._names.get(text[at : at + length])
            if name is None or not (middle := self._middle.match(text, at + length)):
                continue
            for arguments, end in self._readers[name](text, middle.end()):
                tail = self._tail.match(text, end)
                if tail and (self._next or self._close.match(text, tail.end())):
                    call_id = middle.groupdict().get("id") or tail.groupdict().get("id")
                    yield Found(name, arguments, call_id), tail.end()


def _compiled(pieces: Pieces) -> re.Pattern[str]:
    return re.compile(_pattern(pieces))


def _pattern(pieces: Pieces) -> str:
    """A regular expression for pieces that hold no name."""
    parts = []
    for piece in pieces:
        match piece:
            case Gap(pattern):
                parts.append(f"(?:{pattern})")
            case Maybe(inner, others):
                parts.append(f"(?:{_pattern(inner)}|{_pattern(others)})?")
            case Slot():
                parts.append(f"(?P<id>{CALL_ID})")
            case str():
                parts.append(re.escape(piece))
    return "".join(parts)
