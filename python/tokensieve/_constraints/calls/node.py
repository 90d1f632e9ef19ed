"""One object of a structural tag, with checked access to its fields."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..._display import brief
from ..._errors import ConstraintError, LimitError
from ..pointers import child, refusal

T = TypeVar("T")
Spell = Callable[[int], str | int]
"""Gives the text of the token with an id, if that is known to be ordinary, and else the id."""

_MOST_LEVELS = 100
_KINDS = {str: "a string", int: "an integer", bool: "true or false", list: "a list"}


class Node:
    """A JSON value and its place. Objects remember which of their fields were read."""

    def __init__(self, value: Any, spell: Spell, pointer: str = "", depth: int = 0) -> None:
        if depth > _MOST_LEVELS:
            raise LimitError(f"a structural tag may nest {_MOST_LEVELS} levels deep", pointer)
        self.value, self.pointer, self._depth, self._spell = value, pointer, depth, spell
        self._read: set[str] = set()

    def refusal(self, reason: str) -> ConstraintError:
        return refusal(reason, self.pointer)

    def has(self, key: str) -> bool:
        if not isinstance(self.value, dict):
            raise self.refusal(f"expected an object, found {brief(self.value)}")
        self._read.add(key)
        return self.value.get(key) is not None

    def __getitem__(self, key: str) -> "Node":
        if not self.has(key):
            raise self.refusal(f"the field `{key}` is missing")
        return Node(self.value[key], self._spell, child(self.pointer, key), self._depth + 1)

    def unread(self) -> list[str]:
        """The places of the fields that nothing has asked for."""
        return [child(self.pointer, key) for key in self.value if key not in self._read]

    def to(self, kind: type[T]) -> T:
        if type(self.value) is not kind:
            raise self.refusal(f"expected {_KINDS[kind]}, found {brief(self.value)}")
        return self.value

    def items(self) -> list["Node"]:
        members = enumerate(self.to(list))
        return [
            Node(value, self._spell, child(self.pointer, at), self._depth) for at, value in members
        ]

    def flag(self, key: str, default: bool = False) -> bool:
        return self[key].to(bool) if self.has(key) else default

    def count(self, key: str) -> int | None:
        """A field that is a count, or None if it is absent or -1."""
        count = self[key].to(int) if self.has(key) else -1
        if not -1 <= count < 2**31:
            raise self[key].refusal(f"a count is from 0 to {2**31 - 1}, or -1 for none")
        return None if count == -1 else count

    def marker(self) -> str | int:
        """Some text, or the id of a token."""
        if type(self.value) is int:
            return self._spell(self.value)
        if not self.to(str):
            raise self.refusal("this string may not be empty")
        return self.to(str)

    def list_at(self, key: str) -> list["Node"]:
        return self[key].items() if self.has(key) else []
