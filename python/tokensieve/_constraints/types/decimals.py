"""Keeps the digits of a JSON number that stands for a `Decimal`.

Pydantic rounds a JSON number to a double before it makes a `Decimal` of it, but reads a string
exactly. So such numbers are found by following the core schema, and handed over in another form.
"""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from ..json_text import from_json, to_json
from .nodes import (
    ANY,
    MAPPINGS,
    SEQUENCES,
    TUPLES,
    Node,
    alias_paths,
    choices_of,
    fields_of,
    own_name,
    positions_of,
)

_MAY_LOSE_DIGITS = re.compile(r"\.[0-9]*0\b|[0-9][eE][-+0-9]|[0-9][0-9.]{15}").search
_RECORDS = ("model-fields", "dataclass-args", "typed-dict")
_LEAVE_NUMERALS = {"decimal", "none", "bool", "int", *_RECORDS, *MAPPINGS, *SEQUENCES, *TUPLES}
"""Beside these, a string that spells a number goes to the `Decimal`, as the number would."""


class _Readers(NamedTuple):
    """Every node that may validate one value."""

    nodes: list[Node]
    is_watched: bool
    """Whether a user's function sees the JSON value first."""


def validate_exactly(adapter: TypeAdapter[Any], text: str) -> object:
    if not _MAY_LOSE_DIGITS(text):
        return adapter.validate_json(text)
    numbers = _Numbers(adapter.core_schema, text)
    if numbers.unquotable:
        # What a function returns is validated as Python data, where strict types refuse JSON forms.
        data = numbers.data(Decimal)
        schema = core_schema.no_info_before_validator_function(lambda _: data, adapter.core_schema)
        return SchemaValidator(schema).validate_json("null", strict=False)
    return adapter.validate_json(to_json(numbers.data(str)) if numbers.quotable else text)


def exact_data(adapter: TypeAdapter[Any], text: str) -> Any:
    """The JSON value, with a `Decimal` wherever the type has one that a float cannot hold."""
    return _Numbers(adapter.core_schema, text).data(lambda n: n if _is_rounded(n) else float(n))


class _Numbers:
    """A JSON value, and the places in it of the numbers that a `Decimal` may be made of."""

    def __init__(self, root: Node, text: str) -> None:
        self._definitions: dict[str, Node] = {}
        self._top = [from_json(text, parse_float=Decimal)]
        self.quotable: list[tuple[Any, Any]] = []
        self.unquotable: list[tuple[Any, Any]] = []
        known: dict[tuple[int, object], _Readers] = {}
        first = self._expanded([root], False)
        pending: list[tuple[Any, Any, _Readers]] = [(self._top, 0, first)]
        while pending:
            holder, at, readers = pending.pop()
            if isinstance(value := holder[at], dict | list):
                for key in value if isinstance(value, dict) else range(len(value)):
                    if (id(readers), key) not in known:
                        inner = [part for node in readers.nodes for part in _members(node, key)]
                        known[id(readers), key] = self._expanded(inner, readers.is_watched)
                    pending.append((value, key, known[id(readers), key]))
            elif type(value) in (int, Decimal):
                self._sort(holder, at, readers)

    def data(self, convert: Callable[[Decimal], object]) -> Any:
        for holder, at in self.quotable + self.unquotable:
            holder[at] = convert(Decimal(holder[at]))
        return self._top[0]

    def _sort(self, holder: Any, at: Any, readers: _Readers) -> None:
        number, kinds = holder[at], {node["type"] for node in readers.nodes}
        if isinstance(number, int):
            if {"decimal", "float"} <= kinds and "int" not in kinds and _is_rounded(number):
                self.unquotable.append((holder, at))
        elif "decimal" in kinds and kinds <= _LEAVE_NUMERALS and not readers.is_watched:
            self.quotable.append((holder, at))
        elif "decimal" in kinds and _is_rounded(number):
            self.unquotable.append((holder, at))
        elif math.isfinite(double := float(number)):
            holder[at] = double

    def _expanded(self, nodes: list[Node], is_watched: bool) -> _Readers:
        """The nodes that do the reading, past unions, references and other wrappers."""
        found, seen = [], set()
        while nodes:
            if id(node := nodes.pop()) in seen:
                continue
            seen.add(id(node))
            kind = node["type"]
            self._definitions |= {target["ref"]: target for target in node.get("definitions", ())}
            is_first = kind in ("function-before", "function-wrap") and own_name(node) is None
            is_watched = is_watched or is_first or node.get("custom_init", False)
            if kind in ("function-plain", "any") and "schema" in node.get("serialization", ()):
                # `PlainValidator` and `SkipValidation` keep the annotated type only here.
                nodes.append(node["serialization"]["schema"])
                is_watched = True
            if kind == "definition-ref":
                nodes.append(self._definitions[node["schema_ref"]])
            elif inner := _wrapped(node):
                nodes += inner
            else:
                found.append(node)
        return _Readers(found, is_watched)


def _wrapped(node: Node) -> list[Node]:
    if node["type"] in ("union", "tagged-union"):
        return choices_of(node)
    if node["type"] == "chain":
        return list(node["steps"])
    keys = ("schema", "json_schema", "lax_schema", "json_schema_input_schema")
    return [node[key] for key in keys if key in node][:1]


def _members(node: Node, key: str | int) -> Iterator[Node]:
    """The nodes that may validate one member of what `node` validates."""
    kind = node["type"]
    if kind == "any":
        yield node
    elif isinstance(key, str) and kind in MAPPINGS:
        yield node.get("values_schema", ANY)
    elif kind in _RECORDS:
        owners = []
        for name, field in fields_of(node):
            paths = alias_paths(field.get("validation_alias") or name)
            owners += [field["schema"]] if key == name or [key] in paths else []
            if rests := [path[1:] for path in paths if path[0] == key and path[1:]]:
                # The rest of an `AliasPath` is that of a record within this one.
                owners.append(
                    {"type": kind, "fields": {None: {**field, "validation_alias": rests}}}
                )
        yield from owners or ([node["extras_schema"]] if "extras_schema" in node else [])
    elif isinstance(key, int) and kind in SEQUENCES:
        yield node.get("items_schema", ANY)
    elif isinstance(key, int) and kind == "tuple":
        yield from node["items_schema"][min(key, node.get("variadic_item_index", key)) :][:1]
    elif isinstance(key, int) and kind in TUPLES:
        yield from (field["schema"] for field in positions_of(node)[key : key + 1])


def _is_rounded(number: Decimal | int) -> bool:
    return Decimal(repr(float(Decimal(number)))) != number
