"""The types of holes: the text that each allows, and the value that the text stands for."""

import enum
import math
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from .._caches import constraint_cache
from .._constraints import Choice, Constraint, Regex, as_constraint
from .._constraints.outputs import named
from .._vocabulary import Vocabulary

# Python refuses to read an integer of more than 4,300 digits.
DIGITS = "[0-9]{1,4000}"


@dataclass(frozen=True)
class Kind:
    language: Constraint | None
    """None allows any text."""
    parse: Callable[[str], Any]


def kind_of(source: object, vocab: Vocabulary | None = None) -> Kind:
    """Scalars are written bare, after an optional space; anything else is a constraint or JSON."""
    if isinstance(source, Kind):
        return source
    if source is str:
        return Kind(None, str)
    if source is int:
        return Kind(pattern(f" ?-?{DIGITS}"), int)
    if source is float:
        return Kind(pattern(rf" ?-?{DIGITS}(?:\.{DIGITS})?(?:[eE][+-]?[0-9]{{1,2}})?"), _finite)
    if source is bool:
        return members([("true", True), ("True", True), ("false", False), ("False", False)])
    if typing.get_origin(source) is Literal:
        return members((spelling(value), value) for value in typing.get_args(source))
    if isinstance(source, type) and issubclass(source, enum.Enum):
        return members((spelling(member), member) for member in source)
    constraint = _of_class(source) if isinstance(source, type) else as_constraint(source)
    constraint = named(constraint, vocab)
    return Kind(constraint, constraint.parse)


pattern = lru_cache(maxsize=64)(Regex)
_of_class: Callable[[Any], Constraint] = constraint_cache(64)(as_constraint)


def members(spellings: Iterable[tuple[str, Any]]) -> Kind:
    """One of some values, each by its spelling."""
    bare = dict(spellings)
    values = {" " + text: value for text, value in bare.items()} | bare
    return Kind(Choice(values), values.__getitem__)


def spelling(value: object) -> str:
    """How a member of an `Enum` or a `Literal` is written bare."""
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    return str(value)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("the number is too large for a float")
    return value
