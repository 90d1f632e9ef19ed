"""Python data as JSON text, with every number exact."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from .._errors import ConstraintError
from .base import brief

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def to_json(value: object) -> str:
    """The JSON text of `value`. Raises `ConstraintError`, pointing at any part that has none."""
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):
        # The standard encoder knows no Decimal, has limits on depth and digits, and does not say
        # where it failed.
        return _Writer().write(value)


class _Container(NamedTuple):
    identity: int
    members: Iterator[tuple[object, object]]
    is_object: bool


class _Writer:
    """Writes one value without recursion."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._open: list[_Container] = []
        self._open_ids: set[int] = set()
        self._path: list[str] = []

    def write(self, value: object) -> str:
        self._begin(value)
        while self._open:
            container = self._open[-1]
            del self._path[len(self._open) - 1 :]
            member = next(container.members, None)
            if member is None:
                self._parts.append("}" if container.is_object else "]")
                self._open_ids.remove(self._open.pop().identity)
                continue
            if self._parts[-1] not in ("{", "["):
                self._parts.append(",")
            key, item = member
            name = key if isinstance(key, str) else self._scalar(key)
            if container.is_object:
                self._parts.append(_encode(name) + ":")
            self._path.append(name)
            self._begin(item)
        return "".join(self._parts)

    def _begin(self, value: object) -> None:
        if isinstance(value, Mapping):
            container = _Container(id(value), iter(value.items()), is_object=True)
        elif isinstance(value, list | tuple):
            container = _Container(id(value), enumerate(value), is_object=False)
        else:
            self._parts.append(self._scalar(value))
            return
        if container.identity in self._open_ids:
            raise self._refusal("the schema contains itself; use $ref for recursion")
        self._parts.append("{" if container.is_object else "[")
        self._open.append(container)
        self._open_ids.add(container.identity)

    def _scalar(self, value: object) -> str:
        if value is None or isinstance(value, str | bool):
            return _encode(value)
        if isinstance(value, int | float | Decimal) and Decimal(value).is_finite():
            return _encode(value) if isinstance(value, float) else str(Decimal(value))
        raise self._refusal(f"{brief(value)} is not a JSON value")

    def _refusal(self, reason: str) -> ConstraintError:
        pointer = "".join("/" + name.replace("~", "~0").replace("/", "~1") for name in self._path)
        return ConstraintError(f"{reason} (at {brief(pointer)})", pointer)
