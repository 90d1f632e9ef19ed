"""What every constraint can do."""

import operator
from collections.abc import Hashable
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex

from .. import _native
from .._display import brief, clipped
from .._errors import Error, NoValidOutput
from .._native import Language

if TYPE_CHECKING:
    from .explanation import Explanation, Rejection

_MOST_EXAMPLES = 1_000_000


class Constraint:
    """A set of texts. Constraints are immutable, hashable and picklable."""

    __module__ = "tokensieve"
    __slots__ = ("__weakref__", "_language")

    _language: Language
    _linked: ClassVar[tuple[str, ...]] = ()
    """Which of its `_fields` hold other constraints."""
    _may_need_vocabulary: ClassVar[bool] = False
    """Whether `_for_vocabulary` can give another constraint."""

    def __init__(self) -> None:
        raise TypeError("Constraint is a base class: use Regex, Choice or JsonSchema")

    @property
    def warnings(self) -> list[str]:
        """What is accepted but perhaps not meant, such as a misspelt keyword."""
        return self._language.warnings

    def matches(self, text: str | bytes) -> bool:
        """Whether the whole of `text` is in the set."""
        return self._language.matches(text)

    def explain(self, text: str | bytes) -> "Explanation":
        """Whether `text` matches, and if not: where it goes wrong, and what should have come."""
        from .explanation import explanation

        if not isinstance(text, str | bytes):
            raise TypeError(f"the text must be a str or bytes, not {type(text).__name__}")
        data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
        return explanation(data, isinstance(text, str), self._rejection(data))

    def examples(self, n: SupportsIndex, seed: SupportsIndex = 0) -> list[str]:
        """`n` readable texts that match, the same for each `seed`.

        They differ, unless too few are found. Raises `ConstraintError` if there is none.
        """
        if not 0 <= (count := operator.index(n)) <= _MOST_EXAMPLES:
            raise ValueError(f"n must be from 0 to {_MOST_EXAMPLES}, not {brief(count)}")
        return list(islice(cycle(self._examples(count, operator.index(seed) % 2**64)), count))

    def parse(self, text: str | bytes) -> Any:
        """The value that `text` stands for. Raises `NoValidOutput` if it does not match."""
        if not self.matches(text):
            message, why = f"the text does not match {clipped(repr(self), 120)}", self._why(text)
            raise NoValidOutput(message if why is None else f"{message}\n{why}", why)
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

    def _why(self, text: str | bytes) -> "Explanation | None":
        """What an error about `text` carries. A limit on explaining must not replace that error."""
        try:
            why = self.explain(text)
        except Error:
            return None
        return None if why.ok else why

    def _rejection(self, data: bytes) -> "Rejection | None":
        """Why `data` does not match, if it does not."""
        from .explanation import Rejection

        if (fields := _native.rejection(self._language, data)) is None:
            return None
        later = fields.pop("later")
        return Rejection(**fields, later=later and Rejection(**later))

    def _examples(self, count: int, seed: int) -> list[str]:
        """Up to `count` distinct texts."""
        return _native.examples(self._language, count, seed)

    def _value(self, text: str) -> Any:
        """The value of a text that matches."""
        return text

    def _for_vocabulary(self, vocab: _native.Vocabulary) -> "Constraint":
        """What to compile in its place, now that tokens' ids have a meaning."""
        return self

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
