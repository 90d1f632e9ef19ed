"""Why a text does not match, in words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._display import clipped, printable

# In bytes. An error's message adds its own words, and stays under 1 kB.
_WHOLE = 800
_PATH, _FOUND, _EXPECTED, _NOTE = 100, 70, 280, 300
_CONTEXT_CHARACTERS = 32

_OPTIONS = {
    "property_order": ("the order of keys", 'property_order="any"'),
    "whitespace": ("whitespace", 'whitespace="any"'),
    "max_digits": ("the size of a number", "max_digits=None"),
    "extra_properties": ("an undeclared property", "extra_properties=None"),
}
_NAMED = {
    " ": "a space",
    "\t": "a tab",
    "\n": "a line feed",
    "\r": "a carriage return",
    "\ufeff": "a byte-order mark",
}
_CONTAINERS = {"[": "an array", "{": "an object"}
_JSON_SCALAR = re.compile(r'"|-?[0-9]|(true|false|null)$')
_WORD = re.compile(r"\w*")


@dataclass(frozen=True, repr=False)
class Explanation:
    """Whether a text matches, and if not, why. It is true if the text matches, and prints well."""

    __module__ = "tokensieve"

    ok: bool
    incomplete: bool = False
    """Whether nothing is wrong but that the text stops early."""
    offset: int | None = None
    """How much of the text can still be completed: characters of a str, or bytes of bytes."""
    line: int | None = None
    column: int | None = None
    """Of `offset`. Lines and columns count from 1."""
    path: str | None = None
    """The JSON Pointer of the value at fault, or else the name of the grammar's rule."""
    found: str = ""
    expected: str = ""
    notes: tuple[str, ...] = ()
    """Sentences that say more, such as which option would admit the text."""
    _printed: str = field(default="The text matches.", compare=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._printed

    def __repr__(self) -> str:
        headline, *_ = self._printed.splitlines()
        return f"<Explanation: {headline}>"


@dataclass
class Rejection:
    """What the engine found. Offsets count bytes."""

    offset: int
    is_incomplete: bool
    expected: Sequence[str]
    lexeme: tuple[int, int] | None = None
    is_key: bool = False
    pointer: str | None = None
    rule: str | None = None
    notes: Sequence[str] = ()
    options: Sequence[str] = ()
    """Those that, once lifted, let the text get further."""
    later: "Rejection | None" = None
    """Where it then fails."""


def explanation(data: bytes, is_str: bool, rejection: Rejection | None) -> Explanation:
    """The explanation for a text whose bytes are `data`."""
    if rejection is None:
        return Explanation(ok=True)
    fault = _Fault(data, rejection)
    notes = [*dict.fromkeys(rejection.notes), *_lifting(data, rejection)]
    notes = [clipped(printable(note[: 4 * _NOTE]), _NOTE) for note in notes]
    headline = f"{'Incomplete' if rejection.is_incomplete else 'Wrong'} at {fault}."
    printed = "\n".join([headline, *fault.excerpt(), *notes])
    if len(printed.encode()) > _WHOLE:
        printed = clipped("\n".join([headline, *notes]), _WHOLE)
    return Explanation(
        ok=False,
        incomplete=rejection.is_incomplete,
        offset=len(fault.before) if is_str else rejection.offset,
        line=fault.line,
        column=fault.column,
        path=rejection.rule if rejection.pointer is None else rejection.pointer,
        found=fault.found,
        expected=fault.expected,
        notes=tuple(notes),
        _printed=printed,
    )


def _lifting(data: bytes, rejection: Rejection) -> Iterable[str]:
    """Says which options are at fault, and whether anything else is."""
    if not rejection.options:
        return
    causes, cures = map(
        " and ".join, zip(*map(_OPTIONS.__getitem__, rejection.options), strict=True)
    )
    verb = "is" if len(rejection.options) == 1 else "are"
    if rejection.later is None:
        yield f"Only {causes} {verb} at fault: the value is valid with {cures}."
    elif rejection.later.is_incomplete:
        yield f"So far only {causes} {verb} at fault: with {cures} the text is just incomplete."
    else:
        yield f"With {cures} the text gets further, but still fails:"
        yield f"At {_Fault(data, rejection.later)}."
        yield from rejection.later.notes[:1]


class _Fault:
    """A rejection's place in a text, and what stands there."""

    def __init__(self, data: bytes, rejection: Rejection) -> None:
        self._rejection = rejection
        # A JSON text may fail within a character.
        self.before = data[: rejection.offset].decode(errors="ignore")
        start = len(self.before.encode())
        self._after = data[start : start + 4 * _FOUND].decode(errors="surrogateescape")
        self._head = self.before[max(self.before.rfind("\n"), self.before.rfind("\r")) + 1 :]
        self.line = 1 + sum(map(self.before.count, "\n\r")) - self.before.count("\r\n")
        self.column = len(self._head) + 1
        self.found = clipped(printable(self._find(data)), _FOUND)
        self.expected = _either(rejection.expected)

    def _find(self, data: bytes) -> str:
        rejection, char = self._rejection, self._after[:1]
        if rejection.is_incomplete or not char:
            return "the end of the text"
        if "\udc80" <= char <= "\udcff":
            return "text that is not valid Unicode"
        if rejection.lexeme is not None:
            lexeme = data[slice(*rejection.lexeme)].decode(errors="replace")
            lexeme = lexeme if len(lexeme) <= 2 * _FOUND else lexeme[:_FOUND] + lexeme[-_FOUND:]
            if rejection.pointer is None:
                return _quoted(lexeme)
            if rejection.is_key:
                return f"the property {lexeme}"
            if _JSON_SCALAR.match(lexeme):
                return lexeme
            if lexeme[:1].isalpha():
                return f"the unquoted word {lexeme}"
            return (_NAMED | _CONTAINERS).get(lexeme[:1], _quoted(lexeme))
        word = _word(self._after)
        if word and any(phrase.startswith("the rest of ") for phrase in rejection.expected):
            word = _word(self._head[: -_FOUND - 1 : -1])[::-1] + word
        return _NAMED.get(char, _quoted(word or char))

    def excerpt(self) -> list[str]:
        """The line around the place, and a mark under it."""
        tail, *_ = re.split("[\r\n]", self._after, maxsplit=1)
        cut = ["…" * (len(side) > _CONTEXT_CHARACTERS) for side in (self._head, tail)]
        left = printable(cut[0] + self._head[-_CONTEXT_CHARACTERS:].replace("\t", " "))
        raw = tail[:_CONTEXT_CHARACTERS].replace("\t", " ").encode(errors="surrogateescape")
        right = printable(raw.decode(errors="backslashreplace") + cut[1])
        width = sum(map(_width, left))
        return [f"  {left}{right}", f"  {' ' * width}^"] if (left + right).strip() else []

    def __str__(self) -> str:
        rejection, place = self._rejection, f"line {self.line}, column {self.column}"
        if rejection.pointer is not None:
            place += f", in {clipped(printable(rejection.pointer), _PATH) or 'the top-level value'}"
        elif rejection.rule is not None:
            place += f", in rule `{clipped(printable(rejection.rule), _PATH)}`"
        found = "" if rejection.is_incomplete else f", but found {self.found}"
        return f"{place}: expected {self.expected}{found}"


def _either(phrases: Sequence[str]) -> str:
    """As many of `phrases` as fit, and a count of the rest."""
    distinct = list(dict.fromkeys(phrases))
    shown: list[str] = []
    room = _EXPECTED
    for phrase in distinct:
        phrase = clipped(printable(phrase[: 4 * _EXPECTED]), _EXPECTED)
        if (room := room - len(phrase.encode()) - 2) < 0 and shown:
            is_counted = distinct[-1].startswith("one of ")
            shown.append("others" if is_counted else f"one of {len(distinct) - len(shown)} more")
            break
        shown.append(phrase)
    *most, last = shown or ["nothing"]
    return f"{', '.join(most)} or {last}" if most else last


def _word(text: str) -> str:
    found = _WORD.match(text)
    return found[0] if found else ""


def _quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def _width(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1
