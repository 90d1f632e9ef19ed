"""Verbatim passages of a source."""

from typing import SupportsIndex, cast

from .._caches import make_room
from .._display import brief
from .._native import Language
from .base import Constraint, as_count


class Span(str):
    """A passage that knows where it stands: `source[span.start : span.end] == span`.

    It compares and hashes as its text. Slices and other strings made from it are plain.
    """

    __module__ = "tokensieve"
    __slots__ = ("_start",)

    _start: int

    # Pickles call this, so its arguments never change.
    def __new__(cls, text: str, start: int) -> "Span":
        span = super().__new__(cls, text)
        span._start = start
        return span

    @property
    def start(self) -> int:
        """The offset of its first character in the source."""
        return self._start

    @property
    def end(self) -> int:
        """The offset after its last character."""
        return self._start + len(self)

    def __reduce__(self) -> tuple[type["Span"], tuple[str, int]]:
        return type(self), (str(self), self._start)


class Quote(Constraint):
    """The verbatim passages of `source`. The value of one is a `Span`, at its first occurrence.

    Args:
        source: The text to quote from, of up to `Limits.source_bytes`. Nothing in it is normalised.
        min_chars: The fewest characters in a passage.
        max_chars: The most characters in a passage.
        unique: Allow only passages that occur once. Overlapping occurrences count too.

    Raises:
        ConstraintError: If no passage meets these conditions.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(
        self,
        source: str,
        min_chars: SupportsIndex = 1,
        max_chars: SupportsIndex | None = None,
        unique: bool = False,
    ) -> None:
        least = as_count("min_chars", min_chars)
        most = None if max_chars is None else as_count("max_chars", max_chars)
        if not isinstance(unique, bool):
            raise TypeError(f"unique must be True or False, not {brief(unique)}")
        self._language = Language.quote(source, least, most, unique)
        make_room(len(source))
        # A subclass of `str`, such as a span, is kept as its text alone.
        source = str.__str__(source)
        self._fields = {"source": source, "min_chars": least, "max_chars": most, "unique": unique}

    @property
    def source(self) -> str:
        """The text that is quoted from."""
        return cast(str, self._fields["source"])

    def parse(self, text: str | bytes) -> Span:
        """`text`, with its offsets. Raises `NoValidOutput` if it is not an allowed passage."""
        return cast(Span, super().parse(text))

    def _value(self, text: str) -> Span:
        return Span(text, self.source.find(text))
