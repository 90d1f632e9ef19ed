"""Enums and literals: the values that Pydantic reads back from their JSON form."""

import json
from enum import Enum
from typing import Any

from pydantic_core import SchemaValidator, to_jsonable_python

from .place import Node, NoJsonForm, Place, Schema


def choice(node: Node, place: Place) -> Schema:
    bare: Any = {name: value for name, value in node.items() if name not in ("ref", "metadata")}
    reader: Any = {"type": "dict", "keys_schema": bare} if place.is_key else bare
    validator = SchemaValidator(reader, {"strict": bool(place.config.get("strict"))})
    values = []
    for member in node["members"] if node["type"] == "enum" else node["expected"]:
        try:
            value = to_jsonable_python(member.value if isinstance(member, Enum) else member)
            text = json.dumps({value: 0} if place.is_key else value, allow_nan=False)
            parsed = validator.validate_json(text)
            for check in place.checks:
                check.apply(next(iter(parsed)) if place.is_key else parsed)
        except (TypeError, ValueError):
            continue
        values.append(next(iter(json.loads(text))) if place.is_key else value)
    if not values:
        role = "the key of a JSON object" if place.is_key else "JSON"
        raise place.refusal(
            f"Pydantic reads no member of this {node['type']} from {role}; "
            "an enum that derives from str or int would do",
            NoJsonForm,
        )
    return {"enum": values}
