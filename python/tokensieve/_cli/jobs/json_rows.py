"""JSON Lines, and a JSON array that is read an item at a time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ..console import UsageError

_CHUNK = 1 << 16
_SPACE = re.compile(r"\s*")
# Programs write a float with up to this many digits.
_FLOAT_DIGITS = 17


def _number(text: str) -> float | str:
    """A number that a float cannot hold stays the text that it was."""
    digits, value = re.sub(r"[eE].*|\D", "", text).strip("0"), float(text)
    is_held = len(digits) <= _FLOAT_DIGITS and math.isfinite(value) and bool(value) == bool(digits)
    return value if is_held else text


_DECODER = json.JSONDecoder(parse_float=_number)


def parsed(line: str) -> Any:
    """The value on a line. Raises `ValueError` with the reason if there is none."""
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_array(file: TextIO, takes_chats: bool) -> bool:
    """Whether the file is one array of rows. In JSON Lines, an array is a chat."""
    file.seek(0)
    first, _, rest = re.sub(r"\r\n?", "\n", file.read(_CHUNK)).strip().partition("\n")
    if not first.startswith("["):
        return False
    try:
        if rest and isinstance(parsed(first), list):
            return False
    except ValueError:
        if len(first) < _CHUNK // 2 and '"role"' not in first:
            return True
    try:
        item = next(items(file, ""), None)
    except UsageError:
        return True
    is_message = isinstance(item, dict) and item.keys() & {"role", "prompt", "messages"} == {"role"}
    return not (takes_chats and is_message)


def items(file: TextIO, source: str) -> Iterator[Any]:
    """The items of the array that the file holds."""
    file.seek(0)
    window = _Window(file, source)
    window.expect("[")
    if is_over := window.peek() == "]":
        window.expect("]")
    while not is_over:
        yield window.value()
        is_over = window.expect(",]") == "]"
    if window.peek():
        raise window.fault("there is more after the array", window.at)


class _Window:
    """The part of a file that the next value is in."""

    def __init__(self, file: TextIO, source: str) -> None:
        self._file, self._source = file, source
        self._text, self.at, self._lines = "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self.at = _SPACE.match(self._text, self.at).end()  # type: ignore[union-attr]
            if self.at < len(self._text) or not self._grow():
                return self._text[self.at : self.at + 1]

    def expect(self, signs: str) -> str:
        if not (sign := self.peek()) or sign not in signs:
            raise self.fault(f"expected {' or '.join(signs)}", self.at)
        self.at += 1
        return sign

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self.at)
            except json.JSONDecodeError as error:
                # It may only be cut short by the window.
                is_near_end = error.pos > len(self._text) - 16 or "Unterminated" in error.msg
                if not (is_near_end and self._grow()):
                    raise self.fault(error.msg, error.pos) from None
            except (RecursionError, ValueError):
                raise self.fault("a value is too deep or too long", self.at) from None
            else:
                # So may a number.
                if end < len(self._text) - 2 or not self._grow():
                    self.at = end
                    return value

    def fault(self, reason: str, at: int) -> UsageError:
        line = self._lines + self._text.count("\n", 0, at)
        return UsageError(f"{self._source}, line {line}: it is not a JSON array ({reason})")

    def _grow(self) -> bool:
        if more := self._file.read(max(_CHUNK, len(self._text) - self.at)):
            self._lines += self._text.count("\n", 0, self.at)
            self._text, self.at = self._text[self.at :] + more, 0
        return bool(more)
