"""Free text and special tokens: the parts that stand between other constraints."""

from collections.abc import Hashable, Iterable
from typing import Any, SupportsIndex

from .. import _native
from .._display import brief
from .._errors import ConstraintError
from .base import Constraint
from .composition import as_count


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
    __slots__ = ("_excluding", "_max_tokens", "_until")

    def __init__(
        self,
        until: str | Iterable[str] | None = None,
        max_tokens: SupportsIndex | None = None,
        *,
        excluding: str | Iterable[str] = (),
    ) -> None:
        self._until = _strings("until", () if until is None else until)
        self._excluding = _strings("excluding", excluding)
        self._max_tokens = None if max_tokens is None else as_count("max_tokens", max_tokens)
        self._language = _native.free_text(self._until, self._excluding, self._max_tokens)

    def _has_delimited_text(self) -> bool:
        return bool(self._until)

    def _key(self) -> Hashable:
        return self._until, self._max_tokens, self._excluding

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"until": self._until, "max_tokens": self._max_tokens, "excluding": self._excluding}

    def __repr__(self) -> str:
        options = {
            "until": self._until[0] if len(self._until) == 1 else list(self._until) or None,
            "max_tokens": self._max_tokens,
            "excluding": list(self._excluding) or None,
        }
        named = (f"{name}={brief(value)}" for name, value in options.items() if value is not None)
        return f"Text({', '.join(named)})"


class Token(Constraint):
    """One special token, by its text or its id.

    `matches` and `parse` have no vocabulary: a name stands for itself there, an id for nothing.
    """

    __module__ = "tokensieve"
    __slots__ = ("_token",)

    def __init__(self, token: str | SupportsIndex) -> None:
        if isinstance(token, str) and not token:
            raise ConstraintError("a token's name cannot be empty")
        self._token = token if isinstance(token, str) else as_count("a token's id", token)
        self._language = _native.special_token(self._token)

    def _key(self) -> str | int:
        return self._token

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"token": self._token}

    def __repr__(self) -> str:
        return f"Token({brief(self._token)})"


def _strings(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    strings = (
        tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    )
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"{name} must be a str or several, not {brief(value)}")
    return strings
