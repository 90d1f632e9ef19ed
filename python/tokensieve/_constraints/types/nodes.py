"""Reading the nodes of a Pydantic core schema."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

Node = Mapping[str, Any]
"""A part of a Pydantic core schema."""

ANY: Node = {"type": "any"}
SEQUENCES = ("list", "deque", "generator", "set", "frozenset")
MAPPINGS = ("dict", "frozendict", "ordered-dict", "counter")
TUPLES = ("tuple", "named-tuple", "call")


def fields_of(record: Node) -> Iterable[tuple[str, Node]]:
    """The fields of a model, a dataclass or a typed dict, with their names."""
    fields = record["fields"]
    return fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)


def positions_of(named_tuple: Node) -> list[Node]:
    """Its fields. Older releases of Pydantic describe it as a call of its class."""
    arguments = named_tuple.get("arguments_schema", {})
    return list(named_tuple.get("fields") or arguments.get("arguments_schema", ()))


def choices_of(union: Node) -> list[Node]:
    """The members of a union, tagged or not, without their labels."""
    if union["type"] == "tagged-union":
        return list({id(choice): choice for choice in union["choices"].values()}.values())
    return [choice[0] if isinstance(choice, tuple) else choice for choice in union["choices"]]


def has_default(field: Node) -> bool:
    value = field["schema"]
    return value["type"] == "default" and bool({"default", "default_factory"} & value.keys())


def alias_paths(alias: str | list[Any]) -> list[list[Any]]:
    """An alias, a path of keys, or a choice of paths, as the last of these."""
    if isinstance(alias, str):
        return [[alias]]
    return alias if isinstance(alias[0], list) else [alias]


def own_name(node: Node) -> str | None:
    """The name of the node's function, if it is one of Pydantic's."""
    function = node["function"]["function"]
    while isinstance(function, partial):
        function = function.func
    is_own = str(getattr(function, "__module__", "")).startswith("pydantic.")
    return getattr(function, "__qualname__", None) if is_own else None
