"""What every constraint can do."""

import reprlib
from collections.abc import Hashable
from typing import Any, ClassVar, SupportsIndex

from .._errors import NoValidOutput
from .._native import Language

_REPR = reprlib.Repr()
_REPR.maxstring = _REPR.maxother = 100


def brief(value: object) -> str:
    """A `repr` short enough for a message, whatever the value's size."""
    return _REPR.repr(value)


class Constraint:
    """A set of texts. Constraints are immutable, hashable and picklable."""

    __module__ = "tokensieve"
    __slots__ = ("__weakref__", "_language")

    _language: Language
    _linked: ClassVar[tuple[str, ...]] = ()
    """Which of its `_fields` hold other constraints."""

    def __init__(self) -> None:
        raise TypeError("Constraint is a base class: use Regex, Choice or JsonSchema")

    @property
    def warnings(self) -> list[str]:
        """Parts of the source that have no effect, such as an unknown format."""
        return self._language.warnings

    def matches(self, text: str | bytes) -> bool:
        """Whether the whole of `text` is in the set."""
        return self._language.matches(text)

    def parse(self, text: str | bytes) -> Any:
        """The value that `text` stands for. Raises `NoValidOutput` if it does not match."""
        if not self.matches(text):
            raise NoValidOutput(f"{brief(text)} does not match {self!r}")
        return self._value(text if isinstance(text, str) else text.decode())

    def repeat(
        self, min: SupportsIndex = 0, max: SupportsIndex | None = None, separator: object = None
    ) -> "Constraint":
        """From `min` to `max` texts of this set, with a `separator` between each two."""
        from .composition import Repetition

        return Repetition(self, min, max, separator)

    def __add__(self, other: object) -> "Constraint":
        from .composition import Concatenation

        return Concatenation([self, other])

    def __radd__(self, other: object) -> "Constraint":
        from .composition import Concatenation

        return Concatenation([other, self])

    def __or__(self, other: object) -> "Constraint":
        from .composition import Alternation

        # What is no language, such as a check, knows how to join one.
        return NotImplemented if hasattr(other, "_condition") else Alternation([self, other])

    def __ror__(self, other: object) -> "Constraint":
        from .composition import Alternation

        return Alternation([other, self])

    def __and__(self, other: "Constraint") -> "Constraint":
        from .composition import Intersection

        return Intersection([self, other]) if isinstance(other, Constraint) else NotImplemented

    def __invert__(self) -> "Constraint":
        from .composition import Complement

        return Complement(self)

    def _value(self, text: str) -> Any:
        """The value of a text that matches."""
        return text

    def _has_delimited_text(self) -> bool:
        """Whether it holds free text that runs up to a delimiter."""
        return False

    def _has_value(self) -> bool:
        """Whether a text may stand for something other than itself."""
        return type(self)._value is not Constraint._value

    def _key(self) -> Hashable:
        """What tells two constraints of one class apart."""
        raise NotImplementedError

    def _fields(self, plain: bool) -> dict[str, Any]:
        """The arguments of `_rebuild` that make an equal constraint. They are stored, so their
        names and meanings are fixed. If `plain`, types and functions give way to their schemas.
        """
        raise NotImplementedError

    def _rebuild(self, kind: "type[Constraint]", fields: dict[str, Any]) -> None:
        """Initialises a bare instance of `kind`, or of a user's subclass, from its `_fields`."""
        kind.__init__(self, **fields)

    def __reduce__(self) -> tuple[Any, ...]:
        from .._storage import reduce_constraint

        return reduce_constraint(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constraint):
            return NotImplemented
        return type(self) is type(other) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __copy__(self) -> "Constraint":
        return self

    def __deepcopy__(self, memo: object) -> "Constraint":
        return self
