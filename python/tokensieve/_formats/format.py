"""The public description of how a model writes its replies."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NoReturn

from .._display import brief


class ChatFormat:
    """How a model writes its reasoning, its content and its calls of tools."""

    __module__ = "tokensieve"
    __slots__ = ("_json",)

    _json: str

    def __init__(self, data: Mapping[str, Any]) -> None:
        if not isinstance(data, Mapping):
            raise TypeError(f"a format's data is a dict, not {brief(data)}")
        text = json.dumps(dict(data), ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        object.__setattr__(self, "_json", text)

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the description, as plain JSON data."""
        data: dict[str, Any] = json.loads(self._json)
        return data

    def __eq__(self, other: object) -> bool:
        return self._json == other._json if isinstance(other, ChatFormat) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._json)

    def __repr__(self) -> str:
        return f"ChatFormat({self.data!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatFormat, (self.data,)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a ChatFormat is immutable")
