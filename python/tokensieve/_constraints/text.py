"""Free text, special tokens and delimiters: the parts that stand between other constraints."""

from collections.abc import Iterable
from typing import SupportsIndex

from .._display import brief
from .._errors import ConstraintError
from .._native import Language
from .base import Constraint, as_count, as_part


class Text(Constraint):
    """Free text.

    Args:
        until: A delimiter, or several. The text ends with the first to occur, and includes it.
            One that spells a special token admits that token as well as the text.
        max_tokens: After this many tokens, a matcher allows only the delimiter, or with none only
            what comes next. `matches` ignores it.
        excluding: Strings that do not occur before the text ends.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(
        self,
        until: str | Iterable[str] | None = None,
        max_tokens: SupportsIndex | None = None,
        *,
        excluding: str | Iterable[str] = (),
    ) -> None:
        ends = _strings("until", () if until is None else until)
        excluding = _strings("excluding", excluding)
        cap = None if max_tokens is None else as_count("max_tokens", max_tokens)
        self._language = Language.text(ends, excluding, cap)
        until = ends[0] if len(ends) == 1 else ends or None
        self._fields = {"until": until, "max_tokens": cap, "excluding": excluding}

    def _has_delimited_text(self) -> bool:
        return bool(self._fields["until"])


class Token(Constraint):
    """One special token, by its text or its id.

    `matches` and `parse` have no vocabulary: a name stands for itself there, an id for nothing.
    """

    __module__ = "tokensieve"
    __slots__ = ()

    def __init__(self, token: str | SupportsIndex) -> None:
        if isinstance(token, str) and not token:
            raise ConstraintError("a token's name cannot be empty")
        token = token if isinstance(token, str) else as_count("a token's id", token)
        self._language = Language.token(token)
        self._fields = {"token": token}


class Delimiter(Constraint):
    """Just `text`, in which each special token may stand for its own spelling."""

    __slots__ = ()

    def __init__(self, text: str) -> None:
        self._language = Language.delimiter(text)
        self._fields = {"text": text}

    def __repr__(self) -> str:
        return brief(self._fields["text"])


as_part.register(str, Delimiter)


def _strings(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    strings = (
        tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    )
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"{name} must be a str or several, not {brief(value)}")
    return strings
