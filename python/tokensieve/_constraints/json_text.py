"""Between Python data and JSON text, at any depth and with every number exact.

The `json` module recurses on the native stack, as far as Python's recursion limit lets it. That
can overflow a thread's stack, so it is given only what is shallow.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

from .._display import brief
from .._errors import ConstraintError, LimitError
from .._native import get_limits

_SHALLOW = 100
# Beyond this, a value may be so large only because it holds the same parts again and again.
_MOST_MEMBERS = 3_000_000
_CONTAINERS = (dict, list, tuple)
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|([][{}])', re.DOTALL)
_DESCENT = {"[": 1, "{": 1, "]": -1, "}": -1, "": 0}

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def to_json(value: object, default: Callable[[object], object] | None = None) -> str:
    """The JSON text of `value`. A part that has none is replaced by what `default` makes of it,
    or else raises a `ConstraintError` that points at it.
    """
    if _is_modest(value):
        # The standard encoder knows no Decimal, has a limit on digits, and does not say where it
        # failed.
        with suppress(TypeError, ValueError, RecursionError):
            return _encode(value)
    return _Writer(default).write(value)


def from_json(text: str, parse_float: Callable[[str], object] | None = None) -> Any:
    """The value of `text`. Raises `JSONDecodeError`, or `LimitError` for a number out of reach."""
    try:
        if text.count("[") + text.count("{") > _SHALLOW:
            depths = accumulate(map(_DESCENT.__getitem__, _STRING_OR_BRACKET.findall(text)))
            if max(depths) > _SHALLOW:
                return _read_deep(text, parse_float)
        return json.loads(text, parse_float=parse_float)
    except json.JSONDecodeError:
        raise
    except InvalidOperation:
        raise LimitError("a number's exponent is past the limit of Python's Decimal") from None
    except ValueError:
        raise LimitError(
            "an integer has more digits than Python reads (see sys.set_int_max_str_digits)"
        ) from None


def referred(reference: str, document: Any, resources: Mapping[str, Any]) -> tuple[Any, Any]:
    """The subschema at a JSON Pointer, or None for any other reference, and its document."""
    address, _, pointer = reference.removeprefix("./").partition("#")
    target = document = resources.get(address) if address else document
    first, *steps = unquote(pointer).split("/")
    for step in steps:
        members = {str(at): it for at, it in enumerate(target)} if type(target) is list else target
        key = step.replace("~1", "/").replace("~0", "~")
        target = members.get(key) if isinstance(members, dict) else None
    return None if first else target, document


def as_text(source: str | bytes, subject: str) -> str:
    """JSON text that may be bytes, without its byte order mark."""
    try:
        return (source if isinstance(source, str) else source.decode()).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ConstraintError(f"{subject} is not UTF-8 at byte {error.start}") from None


def as_data(source: object) -> Any:
    """An SDK's object as the dict that the SDK would send. Anything else is returned as it is."""
    # `Annotated[Model, ...]` has its model's attributes, but its type does not.
    dump = getattr(type(source), "model_dump", None)
    return source if dump is None else dump(source, by_alias=True, exclude_none=True)


def data_or_name(source: object) -> object:
    """A `default` of `to_json`: an SDK's object is its dict, and anything else its `repr`."""
    return brief(source) if (data := as_data(source)) is source else data


def child(pointer: str, *keys: object) -> str:
    """The JSON Pointer to a member of the value at `pointer`."""
    return pointer + "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def refusal(reason: str, pointer: str) -> ConstraintError:
    """A fault in the part at `pointer`."""
    return ConstraintError(f"{reason} (at {brief(pointer)})", pointer)


def check_size(size: int, subject: str) -> None:
    """Refuses a source of `size` bytes if that is too many."""
    if size > (most := get_limits()["source_bytes"]):
        raise LimitError(f"{subject} exceeds the limit source_bytes={most} (see set_limits)")


def _is_modest(value: object) -> bool:
    level: list[Any] = [[value]]
    members = 0
    for _ in range(_SHALLOW):
        level = [
            member
            for container in level
            for member in (container.values() if isinstance(container, dict) else container)
            if type(member) is not str and isinstance(member, _CONTAINERS)
        ]
        if not level or (members := members + sum(map(len, level))) > _MOST_MEMBERS:
            break
    return not level


def _read_deep(text: str, parse_float: Callable[[str], object] | None) -> Any:
    """Reads each container by itself, with NaN standing in for those inside it."""
    levels: list[tuple[list[str], list[Any]]] = [([], [])]
    waiting: list[Any] = []
    decode = json.JSONDecoder(
        parse_float=parse_float, parse_constant=lambda _: waiting.pop()
    ).decode
    done = 0

    def close(end: int) -> Any:
        pieces, inner = levels.pop()
        waiting[:] = reversed(inner)
        try:
            return decode("".join([*pieces, text[done:end]]))
        except (json.JSONDecodeError, IndexError):
            raise json.JSONDecodeError("Malformed value that ends here", text, end) from None

    for token in _STRING_OR_BRACKET.finditer(text):
        if token[1] in ("[", "{"):
            levels[-1][0].append(text[done : token.start()] + " NaN ")
            levels.append(([], []))
            done = token.start()
        elif token[1] and len(levels) > 1:
            value, done = close(token.end()), token.end()
            levels[-1][1].append(value)
    return close(len(text))


class _Writer:
    """Writes one value without recursion."""

    def __init__(self, default: Callable[[object], object] | None) -> None:
        self._default = default
        self._parts: list[str] = []
        self._path: list[str] = []
        # Each container that was begun is kept, so that its id stays its own.
        self._begun: dict[int, object] = {}
        self._finished: dict[int, slice] = {}
        self._repeated_bytes = 0

    def write(self, value: object) -> str:
        pending = [self._steps(value)]
        while pending:
            if (inner := next(pending[-1], None)) is None:
                pending.pop()
            else:
                pending.append(inner)
        return "".join(self._parts)

    def _steps(self, value: object) -> Iterator[Any]:
        """Writes `value`. In place of recursing, it yields the steps of each member."""
        parts = self._parts
        if not isinstance(value, Mapping | list | tuple):
            parts.append(self._scalar(value))
        elif id(value) in self._finished:
            parts.append("".join(parts[self._finished[id(value)]]))
            self._repeated_bytes += len(parts[-1])
            check_size(self._repeated_bytes, "with its repeated parts written out, the schema")
        elif id(value) in self._begun:
            reason = "the schema contains itself; use $ref for recursion"
            raise refusal(reason, child("", *self._path))
        else:
            self._begun[id(value)], start, is_object = value, len(parts), isinstance(value, Mapping)
            members = value.items() if isinstance(value, Mapping) else enumerate(value)
            parts.append("{" if is_object else "[")
            for at, (key, member) in enumerate(members):
                self._path.append(name := key if isinstance(key, str) else self._scalar(key))
                parts.append(("," if at else "") + (_encode(name) + ":" if is_object else ""))
                yield self._steps(member)
                self._path.pop()
            parts.append("}" if is_object else "]")
            self._finished[id(value)] = slice(start, len(parts))

    def _scalar(self, value: object) -> str:
        if value is None or isinstance(value, str | bool):
            return _encode(value)
        if isinstance(value, int | float | Decimal) and Decimal(value).is_finite():
            return _encode(value) if isinstance(value, float) else str(Decimal(value))
        if self._default is not None:
            return to_json(self._default(value), self._default)
        raise refusal(f"{brief(value)} is not a JSON value", child("", *self._path))
