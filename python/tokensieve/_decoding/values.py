"""Finding, as a text grows, the values that may have to be revised: figures and quotes."""

import codecs
import json
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from .._constraints import Constraint, Quote
from .output import Output

_MOST_BYTES = 32

# Each string is matched, so that nothing within one is taken for a value.
_JSON_VALUE = re.compile(
    rb'(?:\A|(?<=[:,\[{]))\s*(?:"(?P<string>[^"\\]*(?:\\.?[^"\\]*)*)(?P<quote>")?'
    rb"|(?P<number>[-0-9][-+.0-9eE]{0,%d})|\Z)" % _MOST_BYTES
)
_FIGURE = re.compile(rb"[ -\[\]-`]{0,%d}" % _MOST_BYTES)
_ESCAPES = re.compile(r'((?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+)|\\(?:u[0-9a-fA-F]{0,3})?\Z')
MARKS = (b"", b",", b" ")
"""What may stand between the thousands of a number."""

Kind = Literal["number", "string", "text"]


class Value(NamedTuple):
    """A value of JSON, or the whole text. Offsets count bytes."""

    lead: int
    """Where the white space or the quote before it begins."""
    start: int
    end: int
    kind: Kind
    is_figure: bool
    sources: tuple[str, ...] = ()
    """Those of which it is a passage."""
    is_misled: bool = False
    """Whether this is a string, perhaps unfinished, in whose place the model wanted a number."""

    def within(self, output: Output) -> bytes:
        return output.data[self.start : self.end]

    def text(self, output: Output) -> str:
        """What it says."""
        text = codecs.utf_8_decode(self.within(output), "replace")[0]
        return unescaped(text) if self.kind == "string" else text

    def spelt(self, text: str) -> str:
        """How `text` is written in its place."""
        return json.dumps(text, ensure_ascii=False)[1:-1] if self.kind == "string" else text

    def stripped(self, output: Output) -> "Value":
        """As a figure, which a whole text is without its first white space."""
        own = self.within(output)
        spaces = len(own) - len(own.lstrip()) if self.kind == "text" else 0
        return self._replace(start=self.start + spaces, sources=())


class Finder:
    """Follows one output. `wanted_number(lead, head)` is whether a string `is_misled`."""

    def __init__(
        self,
        constraint: Constraint,
        sources: tuple[str, ...],
        wanted_number: Callable[[int, bytes], bool],
    ) -> None:
        self._is_json, self._sources = _has_json(constraint), sources
        self._wanted_number = wanted_number
        self.held = 0
        """Where the text that may yet change begins."""
        self.next = 0
        """Where to look for the next value."""
        self.needed = 0
        """Where a value that is under way may have begun, with what leads to it."""
        self._last = -1
        """The start of the last value that was found."""
        self._quoting = 0, dict.fromkeys(sources, 0)
        """The start of the last string, and where it first stands in each source that has it."""

    def finished(self, output: Output) -> Value | None:
        """The next figure or quote that the text has gone past."""
        find = self._finished_value if self._is_json else self._finished_text
        while value := find(output):
            is_new, self._last = value.start > self._last, value.start
            has_digits = value.is_misled or re.search(b"[0-9]", value.within(output))
            value = value._replace(is_figure=value.is_figure and bool(has_digits))
            if is_new and (value.is_figure or value.sources):
                return value
        return None

    def _finished_text(self, output: Output) -> Value | None:
        value = self._value(output, 0, 0, len(output.data), "text") if self._last < 0 else None
        if value and output.finish:
            return value
        self.needed = self.held = 0 if value else len(output.data)
        return None

    def _finished_value(self, output: Output) -> Value | None:
        data = output.data
        while found := _JSON_VALUE.search(data, self.next):
            kind: Kind = "number" if found["number"] else "string"
            lead, (start, end) = found.start(), found.span(kind)
            if kind == "string" and start > self._last and self._wanted_number(lead, data[:start]):
                return Value(lead, start, end, kind, is_figure=True, is_misled=True)
            value = self._value(output, lead, start, end, kind) if start >= 0 else None
            # Only what follows a comma or a space shows whether it stands between thousands.
            is_open = not found["quote"] if kind == "string" else data[end : end + 2] in MARKS
            if start < 0 or (is_open and not output.finish):
                self.next, self.held = lead, start if value else len(data)
                self.needed = lead if value or start < 0 else len(data)
                return None
            self.next = found.end()
            if value:
                return value
        self.next = self.needed = self.held = len(data)
        return None

    def _value(self, output: Output, lead: int, start: int, end: int, kind: Kind) -> Value | None:
        """What is written there, if it is the beginning of a figure or of a quote."""
        is_figure = kind == "number" or bool(_FIGURE.fullmatch(output.data, start, end))
        value = Value(lead, start, end, kind, is_figure)
        places = self._quoting[1] if self._quoting[0] == start else dict.fromkeys(self._sources, 0)
        if kind != "number" and places:
            text = value.text(output)
            places = {it: at for it, last in places.items() if (at := it.find(text, last)) >= 0}
            value, self._quoting = value._replace(sources=tuple(places)), (start, places)
        return value if value.is_figure or value.sources else None


def unescaped(text: str) -> str:
    """What the inside of a JSON string says. An escape that JSON lacks stays, unless it is cut."""
    decoded = _ESCAPES.sub(lambda found: json.loads(f'"{found[1] or ""}"'), text)
    return decoded.encode(errors="replace").decode()


def _has_json(constraint: Constraint) -> bool:
    is_structured = constraint._has_value() and not isinstance(constraint, Quote)
    return is_structured and (not constraint._parts or any(map(_has_json, constraint._parts)))
