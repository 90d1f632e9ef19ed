"""Constraints that are made of other constraints."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any, ClassVar, SupportsIndex

from .. import _native
from .._display import brief
from .._errors import ConstraintError
from .._native import Language
from .base import Constraint
from .compiling import as_constraint

_MOST_COUNT = 2**32 - 1
_SHOWN_PARTS = 6


def as_part(source: object) -> Constraint:
    """Like `as_constraint`, but a string is a delimiter."""
    return Delimiter(source) if isinstance(source, str) else as_constraint(source)


def as_count(name: str, value: SupportsIndex) -> int:
    """`value`, once it is known to be a count that the engine can hold."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    count = operator.index(value)
    if not 0 <= count <= _MOST_COUNT:
        raise ConstraintError(f"{name} must be from 0 to {_MOST_COUNT}, not {brief(count)}")
    return count


class Delimiter(Constraint):
    """Just `text`, in which each special token may stand for its own spelling."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._language = _native.delimiter(text)
        self._text = text

    def _key(self) -> str:
        return self._text

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"text": self._text}

    def __repr__(self) -> str:
        return brief(self._text)


class _Composed(Constraint):
    """A constraint that is made of others."""

    __slots__ = ()

    @property
    def warnings(self) -> list[str]:
        """The warnings of its parts."""
        pending, seen = list(reversed(self._operands())), set()
        found: dict[str, None] = {}
        while pending:
            if id(part := pending.pop()) not in seen:
                seen.add(id(part))
                if isinstance(part, _Composed):
                    pending += reversed(part._operands())
                else:
                    found |= dict.fromkeys(part.warnings)
        return list(found)

    def _operands(self) -> Sequence[Constraint]:
        raise NotImplementedError


class _Compound(_Composed):
    """Parts under one associative operator."""

    __slots__ = ("_is_structured", "_parts")

    _parts: tuple[Constraint, ...]
    _linked = ("parts",)
    _sign: ClassVar[str]
    _join: ClassVar[Callable[[Sequence[Language]], Language]]

    def __init__(self, parts: Iterable[object]) -> None:
        flat: list[Constraint] = []
        for part in map(as_part, parts):
            flat += part._parts if isinstance(part, type(self)) else [part]
        self._language = type(self)._join([part._language for part in flat])
        self._parts = tuple(flat)
        self._is_structured = any(part._has_value() for part in flat)

    def _operands(self) -> Sequence[Constraint]:
        return self._parts

    def _has_value(self) -> bool:
        return self._is_structured

    def _has_delimited_text(self) -> bool:
        return any(part._has_delimited_text() for part in self._parts)

    def _key(self) -> Hashable:
        return self._parts

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"parts": self._parts}

    def __repr__(self) -> str:
        shown = [brief(part) for part in self._parts[:_SHOWN_PARTS]]
        more = ["..."] * (len(self._parts) > _SHOWN_PARTS)
        return f"({f' {self._sign} '.join(shown + more)})"


class Concatenation(_Compound):
    """A text of each part in turn. Its value is that of its one structured part, if it has one."""

    __slots__ = ()
    _sign = "+"
    _join = _native.sequence

    def _value(self, text: str) -> Any:
        places = [at for at, part in enumerate(self._parts) if part._has_value()]
        if len(places) != 1:
            return text
        at, data = places[0], text.encode()
        languages = [part._language for part in self._parts]
        cut = max((n + 1 for n in range(at) if self._parts[n]._has_delimited_text()), default=0)
        lead, before, own, after = (
            _native.sequence(languages[low:high])
            for low, high in pairwise((0, cut, at, at + 1, len(languages)))
        )
        # Where the text divides in several ways, delimited text such as reasoning keeps all that
        # it can. Then the part starts first and ends last.
        start, end = next(
            (start, end)
            for led in reversed(_native.matching_prefixes(lead, data, 0))
            for start in _native.matching_prefixes(before, data, led)
            for end in reversed(_native.matching_prefixes(own, data, start))
            if after.matches(data[end:])
        )
        return self._parts[at]._value(data[start:end].decode())


class Alternation(_Compound):
    """The texts of any part. Its value is that which the first matching part gives."""

    __slots__ = ()
    _sign = "|"
    _join = _native.union

    def _value(self, text: str) -> Any:
        if not self._is_structured:
            return text
        return next(part for part in self._parts if part.matches(text))._value(text)


class Intersection(_Compound):
    """The texts that all the regular parts have."""

    __slots__ = ()
    _sign = "&"
    _join = _native.intersection


class Complement(Constraint):
    """The texts that a regular constraint does not have."""

    __slots__ = ("_part",)
    _linked = ("part",)

    def __init__(self, part: Constraint) -> None:
        self._language = _native.complement(part._language)
        self._part = part

    def _key(self) -> Hashable:
        return self._part

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"part": self._part}

    def __repr__(self) -> str:
        return f"~{brief(self._part)}"


class Repetition(_Composed):
    """From `least` to `most` texts of `item`, with one of `separator` between each two."""

    __slots__ = ("_arguments",)
    _linked = ("item", "separator")

    def __init__(
        self, item: Constraint, least: SupportsIndex, most: SupportsIndex | None, separator: object
    ) -> None:
        counts = as_count("min", least), None if most is None else as_count("max", most)
        between = None if separator is None else as_part(separator)
        language = None if between is None else between._language
        self._language = _native.repeat(item._language, *counts, language)
        self._arguments = (item, *counts, between)

    def _operands(self) -> Sequence[Constraint]:
        return [part for part in self._arguments if isinstance(part, Constraint)]

    def _has_delimited_text(self) -> bool:
        return self._arguments[0]._has_delimited_text()

    def _key(self) -> Hashable:
        return self._arguments

    def _fields(self, plain: bool) -> dict[str, Any]:
        return dict(zip(("item", "least", "most", "separator"), self._arguments, strict=True))

    def __repr__(self) -> str:
        item, least, most, separator = self._arguments
        between = "" if separator is None else f", separator={brief(separator)}"
        return f"{brief(item)}.repeat({least}, {most}{between})"
