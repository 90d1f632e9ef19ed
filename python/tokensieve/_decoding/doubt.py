"""When to doubt an output: each value's probability, and where the masks overruled the model."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from .._constraints import Constraint, JsonSchema
from .._constraints.calls import Tools
from .._constraints.outputs import named
from .._models.odds import OTHER, Draw, kinds_of
from .._vocabulary import Vocabulary

Cause = Literal["constraint", "budget", "spelling", "revision", "prompt"]

OVERRULED = 0.5
"""A mask that removes more than this share of the probability overrules the model."""

_JSON_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}:,]|[^][{}:,"\s]+')
# What may stand before the comma in 1,250 or 3,5.
_BEFORE_COMMA = re.compile(rb"-?[0-9]{1,3}")
_LAYOUT_BYTES = 256


@dataclass(frozen=True)
class Override:
    """A place where the mask removed most of the model's probability, or a value was revised."""

    __module__ = "tokensieve"

    offset: int
    """In the characters of the text."""
    pointer: str
    """That of the value being written, or else of the object or array around the place."""
    wanted: str
    """The likeliest of the tokens that were removed, or the model's draft of a revised value."""
    written: str
    removed: float
    """The share of the probability that was removed."""
    cause: Cause


class Choice(NamedTuple):
    """A token that the model was asked for. Offsets count bytes of the text."""

    position: int
    start: int
    end: int
    forced: int
    """The offset up to which the constraint left no choice of text."""
    draw: Draw
    is_drafted: bool = False
    """Whether this stands for a whole value, and has the probability of its draft."""


class Revision(NamedTuple):
    """A value that is not as the model would have written it. Offsets count bytes of the text."""

    start: int
    end: int
    wanted: str
    removed: float
    cause: Cause | None
    """None if the value stays as the mask left it. Then it is listed unless a token of it is."""


class _Value(NamedTuple):
    pointer: str
    lead: int
    """Where the white space before it begins."""
    start: int
    end: int
    """A string's quotes lie outside."""
    is_open: bool
    """Whether it takes what follows to show that it has ended."""


class Doubts:
    """The reading of one output, `data`, which the model wrote by `choices`."""

    def __init__(
        self, constraint: Constraint, vocab: Vocabulary, data: bytes, choices: Sequence[Choice]
    ) -> None:
        self._vocab, self._kinds, self._data, self._choices = vocab, kinds_of(vocab), data, choices
        self._drafted = {choice.start for choice in choices if choice.is_drafted}
        self._values: list[_Value] = []
        self._containers = [(0, "")]
        for pointer, start, end, is_json in _parts(constraint, vocab, data):
            if is_json:
                values, containers = _outline(data, start, end, pointer)
                self._values += values
                self._containers += containers
            else:
                self._values.append(_Value(pointer, start, start, end, True))

    def confidence(self) -> dict[str, float]:
        starts, ends = [c.start for c in self._choices], [c.end for c in self._choices]
        return {
            value.pointer: self._probability(
                value,
                self._choices[bisect_left(ends, value.lead) : bisect_right(starts, value.end)],
            )
            for value in self._values
        }

    def overrides(
        self, revisions: Sequence[Revision], is_budgets: Callable[[int, int], bool]
    ) -> tuple[Override, ...]:
        """`is_budgets(position, token)` is whether the budget alone forbade a token."""
        found = list(self._overruled(is_budgets))
        named = {each.pointer for each in found}
        for start, end, wanted, removed, cause in revisions:
            at = bisect_right(self._values, start, key=lambda value: value.start) - 1
            pointer = self._values[at].pointer if at >= 0 and start <= self._values[at].end else ""
            if cause or pointer not in named:
                written, removed = _text(self._data[start:end]), min(removed, 1.0)
                found += [Override(start, pointer, wanted, written, removed, cause or "constraint")]
        overrides, offset, read = [], 0, 0
        for each in sorted(found, key=lambda each: each.offset):
            offset += sum(byte & 0xC0 != 0x80 for byte in self._data[read : each.offset])
            overrides.append(replace(each, offset=offset))
            read = each.offset
        return tuple(overrides)

    def _overruled(self, is_budgets: Callable[[int, int], bool]) -> Iterator[Override]:
        """The overrides of single tokens, at offsets that count bytes."""
        pointers = {value.pointer for value in self._values}
        starts = {value.start for value in self._values}
        for choice in self._choices:
            if (odds := choice.draw.odds).removed <= OVERRULED:
                continue
            pointer = self._pointer(choice, odds.wanted)
            wanted, written = map(self._vocab.token_bytes, (odds.wanted, choice.draw.token))
            is_cut = is_budgets(choice.position, odds.wanted)
            if not is_cut and (
                (wanted.isspace() and choice.start in starts)
                or (pointer not in pointers and self._is_layout(choice, odds.wanted))
            ):
                continue
            cause: Cause = "budget" if is_cut else "constraint"
            removed = min(odds.removed, 1.0)
            yield Override(choice.start, pointer, _text(wanted), _text(written), removed, cause)

    def _is_layout(self, choice: Choice, wanted: int) -> bool:
        """Whether, outside the values, the model only wanted to wrap or to space the same data."""
        rest = self._data[choice.start : choice.start + _LAYOUT_BYTES]
        if wanted in self._vocab.eos_token_ids:
            return not rest.strip(b" \r\n\t]}")
        text = b"".join(self._vocab.token_bytes(wanted).split())
        return not (choice.start and rest) or b"".join(rest.split()).startswith(text)

    def _probability(self, value: _Value, choices: Sequence[Choice]) -> float:
        """That the model writes `value`, given that it begins one which the constraint allows.

        So a preference for another type or spelling of the same answer does not count against it,
        but being overruled halfway does.
        """
        probability, has_begun = 1.0, False
        for _, start, end, forced, draw, _ in choices:
            if start < min(end, value.end + value.is_open) <= forced:
                continue
            odds, kind = draw.odds, self._kinds[draw.token]
            shares = odds.free if has_begun else odds.allowed
            if start < value.end and end > value.start:
                probability, has_begun = probability * shares[OTHER], True
            elif (start >= value.lead and end <= value.start) or (
                start == value.end and value.is_open
            ):
                probability *= shares[kind]
        return min(probability, 1.0)

    def _pointer(self, choice: Choice, wanted: int) -> str:
        start, text = choice.start, self._vocab.token_bytes(wanted)
        at = bisect_left(self._values, start - 1, key=lambda value: value.end)
        is_alike = self._kinds[wanted] == self._kinds[choice.draw.token] != OTHER
        for value in self._values[at : at + 2]:
            is_short = _BEFORE_COMMA.fullmatch(self._data, value.start, value.end)
            following = self._data[value.end : start] + text if start >= value.end else b""
            is_thousands = re.fullmatch(b",[0-9]*", following)
            if is_short and is_thousands and value.start not in self._drafted:
                return value.pointer
            if value.start <= start < value.end:
                return value.pointer
            if start == value.end:
                is_own = value.is_open and not is_alike
            elif start < value.lead:
                is_own = choice.end > value.start
            else:
                is_own = start < value.start and not (is_alike or text.isspace())
            if is_own:
                return value.pointer
        return self._containers[bisect_right(self._containers, start, key=lambda c: c[0]) - 1][1]


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


_Part = tuple[str, int, int, bool]
"""A pointer, the offsets of its text, and whether that is JSON."""


def _parts(constraint: Constraint, vocab: Vocabulary, data: bytes) -> list[_Part]:
    """The stretches of the output that give it its value."""
    whole = [("", 0, len(data), isinstance(constraint, JsonSchema))]
    if isinstance(constraint, Tools):
        return _parts_of_reply(constraint, data) or whole
    if not (constraint._parts and constraint._has_value()):
        return whole
    part, text = named(constraint, vocab)._find(data) or (None, b"")
    own = text.encode() if isinstance(text, str) else text
    start = data.rfind(own)
    return [("", start, start + len(own), True)] if isinstance(part, JsonSchema) else whole


def _parts_of_reply(tools: Tools, data: bytes) -> list[_Part]:
    """Each call's name and arguments, or the response. None are known unless they are JSON."""
    _, content, calls = tools._native.read(data) or ("", "", [])
    texts = [("", content, True)] if tools._response and not calls else []
    for at, (name, arguments, *_) in enumerate(calls):
        texts += [(f"/{at}/name", name, False), (f"/{at}/arguments", arguments, True)]
    parts, last = [], len(data)
    # Reasoning may have the same words.
    for pointer, text, is_json in reversed(texts):
        if (start := data.rfind(own := text.encode(), 0, last)) < 0:
            return []
        parts.append((pointer, last := start, start + len(own), is_json))
    return parts[::-1]


def _outline(
    data: bytes, first: int, last: int, root: str
) -> tuple[list[_Value], list[tuple[int, str]]]:
    """The values of a JSON text that hold no others, and from where each container is innermost."""
    values, containers = [], []
    around: list[tuple[str, int, int]] = []
    """The pointer, the lead and the start of each container that is open."""
    steps: list[int | str | None] = []
    """Its index or key, which is None while a key is due."""
    lead, previous = first, b""
    for token in _JSON_TOKEN.finditer(data, first, last):
        mark, (start, end) = token[0], token.span()
        if mark == b",":
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
        elif mark in (b"]", b"}"):
            steps.pop()
            opened = around.pop()
            if previous in (b"[", b"{"):
                values.append(_Value(*opened, end, False))
            containers.append((end, around[-1][0] if around else ""))
        elif steps and steps[-1] is None:
            steps[-1] = json.loads(mark).replace("~", "~0").replace("/", "~1")
        elif mark != b":":
            pointer = f"{around[-1][0]}/{steps[-1]}" if around else root
            if mark in (b"[", b"{"):
                around.append((pointer, lead, start))
                steps.append(0 if mark == b"[" else None)
                containers.append((lead, pointer))
            else:
                quote = mark.startswith(b'"')
                values.append(_Value(pointer, lead, start + quote, end - quote, not mark.isalpha()))
        lead, previous = end, mark
    return values, containers
