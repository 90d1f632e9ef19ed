"""Enums and literals: the values that Pydantic reads back from their JSON form."""

import json
from enum import Enum, Flag
from typing import Any

from pydantic_core import SchemaValidator, to_jsonable_python

from .context import Context, NoJsonForm, Schema
from .nodes import Node

_MOST_FLAGS = 10
"""A `Flag` with more members than this is generated one member at a time."""


def choice(node: Node, context: Context) -> Schema:
    bare: Any = {name: value for name, value in node.items() if name not in ("ref", "metadata")}
    reader: Any = {"type": "dict", "keys_schema": bare} if context.is_key else bare
    validator = SchemaValidator(reader, {"strict": bool(context.config.get("strict"))})
    values, seen = [], set()
    for member in _members(node):
        try:
            value = to_jsonable_python(member.value if isinstance(member, Enum) else member)
            text = json.dumps({value: 0} if context.is_key else value, allow_nan=False)
            parsed = validator.validate_json(text)
            parsed = next(iter(parsed)) if context.is_key else parsed
            for check in context.checks:
                check.apply(parsed)
        except (TypeError, ValueError):
            continue
        if isinstance(parsed, bool):
            context.expect_no_boolean()
        if context.is_counted:
            if parsed in seen:
                continue
            seen.add(parsed)
        values.append(next(iter(json.loads(text))) if context.is_key else value)
    if not values:
        role = "the key of a JSON object" if context.is_key else "JSON"
        raise context.refusal(
            f"Pydantic reads no member of this {node['type']} from {role}; "
            "an enum that derives from str or int would do",
            NoJsonForm,
        )
    return {"enum": values}


def _members(node: Node) -> list[Any]:
    members: list[Any] = node["members"] if node["type"] == "enum" else node["expected"]
    if node["type"] == "enum" and issubclass(node["cls"], Flag) and len(members) <= _MOST_FLAGS:
        unions = {node["cls"](0)}
        for member in members:
            unions |= {member | other for other in unions}
        return sorted(unions, key=lambda flag: flag.value)
    return members
