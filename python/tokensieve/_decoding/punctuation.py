"""Where a text is among JSON's brackets and quotes, and which punctuation tends to come there.

Flexible white space forces none of the tokens between two values, but a model keeps to one layout.
Nothing here need be right: a text that is not JSON only gets poor guesses.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from .._errors import VocabularyError
from .._vocabulary import Vocabulary

_QUOTE, _BACKSLASH = b'"\\'
_MOST_HABITS = 8

_INDENTED, _SPACED, _COMPACT = range(3)
_LAYOUTS: list[dict[str, Any]] = [{"indent": 2}, {}, {"separators": (",", ":")}]

# The common shapes. Earlier ones come first among the guesses.
_RECORD = {"a": "x", "b": 1, "c": True, "d": False, "e": None}
_SAMPLES = [
    _RECORD | {"f": ["x", "y"], "g": _RECORD | {"h": "x"}, "i": [_RECORD | {"j": 1}] * 2, "k": "x"},
    {"a": [1, 2], "b": 1},
    {"a": ["x"]},
    {"a": {"b": "x"}},
    [_RECORD | {"f": "x"}] * 2,
    ["x", "y"],
]


class Place(NamedTuple):
    """The end of a text."""

    brackets: bytes = b""
    """Those that are open."""
    is_quoted: bool = False
    is_escaped: bool = False
    is_key: bool = False
    """Whether a string here is a key."""
    value: bytes = b""
    """The end of the string, the number or the word that is under way."""
    key: bytes = b""
    """The latest key."""
    last: bytes = b""
    """The latest token, if that is punctuation outside a string."""
    layout: int = _INDENTED
    """As far as the text has shown."""

    def after(self, piece: bytes) -> "Place":
        brackets, is_quoted, is_escaped, is_key, value, key, last, layout = self
        for at, byte in enumerate(piece):
            if len(brackets) == 1 and not is_quoted:
                before = piece[at - 1 : at] if at else last[-1:]
                if before == brackets:
                    layout = _INDENTED if byte == ord("\n") else _SPACED
                elif before == b":" and byte != ord(" "):
                    layout = _COMPACT
            if is_quoted and (is_escaped or byte != _QUOTE):
                value, is_escaped = (
                    value + piece[at : at + 1],
                    byte == _BACKSLASH and not is_escaped,
                )
            elif byte in b'"{}[],: \t\r\n':
                key = value if is_quoted and is_key else key
                value, is_quoted = b"", byte == _QUOTE and not is_quoted
                if byte in b"{}[]":
                    brackets = brackets + piece[at : at + 1] if byte in b"{[" else brackets[:-1]
                if byte in b"{[,:":
                    is_key = byte != ord(":") and brackets.endswith(b"{")
            else:
                value += piece[at : at + 1]
        last = b"" if is_quoted or value else piece
        return Place(brackets, is_quoted, is_escaped, is_key, value[-64:], key, last, layout)

    @property
    def contexts(self) -> tuple[object, object]:
        """What the next punctuation depends on: first with the depth, and then without."""
        near = self.layout, self.brackets[-1:], self.is_quoted, self.is_key, self.last
        return (len(self.brackets), near), near


class Habits:
    """The punctuation that has come in each context."""

    def __init__(self) -> None:
        self._tokens: dict[object, list[int]] = {}

    def note(self, place: Place, token: int, piece: bytes) -> None:
        is_word = piece.strip() in (b"true", b"false", b"null")
        is_bare = is_word or not any(chr(byte).isalnum() or byte in b".-" for byte in piece)
        if piece.startswith(b'"') if place.is_quoted else is_bare:
            for context in place.contexts:
                others = (each for each in self._tokens.get(context, ()) if each != token)
                self._tokens[context] = [token, *others][:_MOST_HABITS]

    def after(self, context: object) -> list[int]:
        """The latest first."""
        return self._tokens.get(context, [])


@lru_cache(maxsize=16)
def usual_habits(vocab: Vocabulary, layout: int) -> Habits:
    """Those of `json.dumps`."""
    habits, steps = Habits(), []
    for sample in _SAMPLES:
        place = Place()
        with suppress(VocabularyError):
            for token in vocab.encode(json.dumps(sample, **_LAYOUTS[layout])):
                steps.append((place, token, piece := vocab.token_bytes(token)))
                place = place.after(piece)
    for step in reversed(steps):
        habits.note(*step)
    return habits
