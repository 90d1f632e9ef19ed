"""What every constraint can do, and the constraints that its operators make."""

import inspect
import operator
from collections.abc import Hashable, Iterable, Sequence
from functools import singledispatch
from itertools import cycle, islice
from typing import Any, ClassVar, SupportsIndex

from .._display import brief, clipped
from .._errors import ConstraintError, Error, NoValidOutput
from .._explanation import Explanation
from .._native import Language, Vocabulary
from .._subclasses import own_class

_MOST_COUNT = 2**32 - 1
_MOST_EXAMPLES = 1_000_000
_SHOWN_PARTS = 6


class Constraint:
    """A set of texts. Constraints are immutable, hashable and picklable."""

    __module__ = "tokensieve"
    __slots__ = ("__weakref__", "_fields", "_language")

    _language: Language
    _fields: dict[str, Any]
    """The arguments that make an equal constraint. They are stored, so their meanings are fixed."""
    _parts: "tuple[Constraint, ...]" = ()
    """The constraints that it is composed of."""

    def __init__(self) -> None:
        raise TypeError("Constraint is a base class: use Regex, Choice or JsonSchema")

    @property
    def warnings(self) -> list[str]:
        """What is accepted but perhaps not meant, such as a misspelt keyword, in any part."""
        return self._language.warnings()

    def matches(self, text: str | bytes) -> bool:
        """Whether the whole of `text` is in the set."""
        return self._language.matches(text)

    def explain(self, text: str | bytes) -> Explanation:
        """Whether `text` matches, and if not: where it goes wrong, and what should have come."""
        if not isinstance(text, str | bytes):
            raise TypeError(f"the text must be a str or bytes, not {type(text).__name__}")
        data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
        if (found := self._language.explain(data)) is None:
            return Explanation(ok=True)
        if isinstance(text, str):
            found["offset"] = len(data[: found["offset"]].decode(errors="ignore"))
        return Explanation(ok=False, **found)

    def examples(self, n: SupportsIndex, seed: SupportsIndex = 0) -> list[str]:
        """`n` readable texts that match, the same for each `seed`.

        They differ, unless too few are found. Raises `ConstraintError` if there is none.
        """
        if not 0 <= (count := operator.index(n)) <= _MOST_EXAMPLES:
            raise ValueError(f"n must be from 0 to {_MOST_EXAMPLES}, not {brief(count)}")
        distinct = self._language.examples(count, operator.index(seed) % 2**64)
        return list(islice(cycle(distinct), count))

    def parse(self, text: str | bytes) -> Any:
        """The value that `text` stands for. Raises `NoValidOutput` if it does not match."""
        if (found := self._find(text)) is None:
            raise self._mismatch(text)
        part, own = found
        return part._value(own if isinstance(own, str) else own.decode())

    def repeat(
        self, min: SupportsIndex = 0, max: SupportsIndex | None = None, separator: object = None
    ) -> "Constraint":
        """From `min` to `max` texts of this set, with a `separator` between each two."""
        return Repetition(self, min, max, separator)

    def __add__(self, other: object) -> "Constraint":
        return Concatenation([self, other])

    def __radd__(self, other: object) -> "Constraint":
        return Concatenation([other, self])

    def __or__(self, other: object) -> "Constraint":
        # What is no language, such as a check, knows how to join one.
        return NotImplemented if hasattr(other, "_condition") else Alternation([self, other])

    def __ror__(self, other: object) -> "Constraint":
        return Alternation([other, self])

    def __and__(self, other: "Constraint") -> "Constraint":
        return Intersection([self, other]) if isinstance(other, Constraint) else NotImplemented

    def __invert__(self) -> "Constraint":
        return Complement(self)

    def _find(self, text: str | bytes) -> "tuple[Constraint, str | bytes] | None":
        """If `text` matches: the part that gives its value, and the text of that part."""
        return (self, text) if self.matches(text) else None

    def _mismatch(self, text: str | bytes) -> NoValidOutput:
        message, why = f"the text does not match {clipped(repr(self), 120)}", self._why(text)
        return NoValidOutput(message if why is None else f"{message}\n{why}", why)

    def _why(self, text: str | bytes) -> Explanation | None:
        """What an error about `text` carries. A limit on explaining must not replace that error."""
        try:
            why = self.explain(text)
        except Error:
            return None
        return None if why.ok else why

    def _value(self, text: str) -> Any:
        """The value of a text that matches."""
        return text

    def _has_value(self) -> bool:
        """Whether a text may stand for something other than itself."""
        return type(self)._value is not Constraint._value

    def _has_delimited_text(self) -> bool:
        """Whether it holds free text that runs up to a delimiter."""
        return False

    def _for_vocabulary(self, vocab: Vocabulary) -> "Constraint":
        """What to compile in its place, now that tokens' ids have a meaning."""
        return self

    def _plain_fields(self) -> dict[str, Any]:
        """Its fields, with each type and function as its schema."""
        return self._fields

    def _rebuild(self, kind: "type[Constraint]", fields: dict[str, Any]) -> None:
        """Initialises a bare instance of `kind`, or of a user's subclass, from its fields."""
        kind.__init__(self, **fields)

    def _key(self) -> Hashable:
        """What tells two constraints of one class apart."""
        return tuple(self._fields.values())

    def _origin(self) -> object:
        """Its types or functions. Two with one key still parse differently, but may not hash."""
        return None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constraint):
            return NotImplemented
        is_alike = type(self) is type(other) and self._key() == other._key()
        return is_alike and self._origin() == other._origin()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        parameters, shown = inspect.signature(own_class(type(self))).parameters, []
        for name, value in self._fields.items():
            if (default := parameters[name].default) is inspect.Parameter.empty:
                shown.append(brief(value))
            elif value != default:
                shown.append(f"{name}={brief(value)}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def __copy__(self) -> "Constraint":
        return self

    def __deepcopy__(self, memo: object) -> "Constraint":
        return self


@singledispatch
def as_part(source: Any) -> Constraint:
    """The constraint that an operand stands for. A kind registers what may stand for it."""
    raise NotImplementedError


def as_count(name: str, value: SupportsIndex) -> int:
    """`value`, once it is known to be a count that the engine can hold."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    count = operator.index(value)
    if not 0 <= count <= _MOST_COUNT:
        raise ConstraintError(f"{name} must be from 0 to {_MOST_COUNT}, not {brief(count)}")
    return count


Readings = dict[str, tuple[Constraint, Language]]
"""Parts and the languages that read them, by the names of their captures."""


def _captured(part: Constraint, readings: Readings) -> Language:
    if (name := str(id(part))) not in readings:
        if isinstance(part, _Compound) and part._is_structured:
            readings[name] = part, part._reading(readings)
        else:
            readings[name] = part, part._language
    return readings[name][1].capture(name)


class _Compound(Constraint):
    """Parts under one associative operator."""

    __slots__ = ("_is_structured", "_parts", "_reader")

    _sign: ClassVar[str]
    _join: "ClassVar[staticmethod[[Sequence[Language]], Language]]"

    def __init__(self, parts: Iterable[object]) -> None:
        flat: list[Constraint] = []
        for part in map(as_part, parts):
            flat += part._parts if isinstance(part, type(self)) else [part]
        self._language = self._join([part._language for part in flat])
        self._parts = tuple(flat)
        self._fields = {"parts": self._parts}
        self._is_structured = any(part._has_value() for part in flat)
        self._reader: tuple[Language, Readings] | None = None

    def _find(self, text: str | bytes) -> tuple[Constraint, str | bytes] | None:
        if not self._is_structured:
            return super()._find(text)
        if self._reader is None:
            readings: Readings = {}
            self._reader = self._reading(readings), readings
        language, readings = self._reader
        if not (captures := language.captures(text)):
            return None if captures is None else (self, text)
        name, own = captures[-1]
        return readings[name][0], own

    def _reading(self, readings: Readings) -> Language:
        """Its language, in which the last capture is of the part that gives the value."""
        return self._language

    def _has_value(self) -> bool:
        return self._is_structured

    def _has_delimited_text(self) -> bool:
        return any(part._has_delimited_text() for part in self._parts)

    def __repr__(self) -> str:
        shown = [brief(part) for part in self._parts[:_SHOWN_PARTS]]
        more = ["..."] * (len(self._parts) > _SHOWN_PARTS)
        return f"({f' {self._sign} '.join(shown + more)})"


class Concatenation(_Compound):
    """A text of each part in turn. Its value is that of its one structured part, if it has one."""

    __slots__ = ()
    _sign = "+"
    _join = staticmethod(Language.sequence)

    def _reading(self, readings: Readings) -> Language:
        at, *others = (at for at, part in enumerate(self._parts) if part._has_value())
        if others:
            return self._language
        languages = [part._language for part in self._parts]
        languages[at] = _captured(self._parts[at], readings)
        # Where the text divides in several ways, delimited text such as reasoning keeps all that
        # it can. Then the part starts first and ends last.
        cut = max((n + 1 for n in range(at) if self._parts[n]._has_delimited_text()), default=0)
        if cut:
            languages[:cut] = [Language.sequence(languages[:cut]).capture("lead")]
        return Language.sequence(languages)


class Alternation(_Compound):
    """The texts of any part. Its value is that which the first matching part gives."""

    __slots__ = ()
    _sign = "|"
    _join = staticmethod(Language.union)

    def _reading(self, readings: Readings) -> Language:
        return Language.union([_captured(part, readings) for part in self._parts])


class Intersection(_Compound):
    """The texts that all the regular parts have."""

    __slots__ = ()
    _sign = "&"
    _join = staticmethod(Language.intersection)


class Complement(Constraint):
    """The texts that a regular constraint does not have."""

    __slots__ = ("_parts",)

    def __init__(self, part: Constraint) -> None:
        self._language = part._language.complement()
        self._parts, self._fields = (part,), {"part": part}

    def __repr__(self) -> str:
        return f"~{brief(self._parts[0])}"


class Repetition(Constraint):
    """From `least` to `most` texts of `item`, with one of `separator` between each two."""

    __slots__ = ("_parts",)

    def __init__(
        self, item: Constraint, least: SupportsIndex, most: SupportsIndex | None, separator: object
    ) -> None:
        least, most = as_count("min", least), None if most is None else as_count("max", most)
        between = None if separator is None else as_part(separator)
        language = None if between is None else between._language
        self._language = item._language.repeat(least, most, language)
        self._parts = (item,) if between is None else (item, between)
        self._fields = {"item": item, "least": least, "most": most, "separator": between}

    def _has_delimited_text(self) -> bool:
        return self._parts[0]._has_delimited_text()

    def __repr__(self) -> str:
        item, least, most, separator = self._fields.values()
        between = "" if separator is None else f", separator={brief(separator)}"
        return f"{brief(item)}.repeat({least}, {most}{between})"
