"""Cells and answers as JSON's values."""

import base64
import datetime
import json
import math
import warnings
from contextlib import suppress
from typing import Any

from .._constraints import Constraint, JsonSchema
from .._constraints.json_text import from_json, referred

# Deeper values would exhaust the stack of whatever writes them.
_MOST_DEPTH = 200


def plain(value: object, depth: int = 0) -> Any:
    """A cell of any format as JSON data. What JSON lacks is text, and NaN is null."""
    if depth > _MOST_DEPTH:
        raise ValueError("it is nested too deeply")
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [plain(item, depth + 1) for item in value]
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)


def as_text(cell: object) -> str:
    """A string as it is, nothing for null, and anything else as JSON."""
    if isinstance(value := plain(cell), str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def value_data(constraint: Constraint, value: object) -> Any:
    """An answer's value as JSON data. That of a type is what its validators made of it."""
    if not isinstance(constraint, JsonSchema) or constraint._type is None:
        return plain(value)
    from .._constraints.types.adapters import adapter_for

    adapter = adapter_for(constraint._type)
    return plain(adapter.dump_python(value, mode="json", by_alias=True, warnings=False))


def field_names(constraint: Constraint) -> list[str]:
    """The keys that `value_data` may have, as declared through the schema's local references."""
    if not isinstance(constraint, JsonSchema):
        return []
    root = from_json(constraint._text)
    if constraint._type is not None:
        from .._constraints.types.adapters import adapter_for

        # A type may write other keys than it reads. Its own hooks may raise anything.
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = adapter_for(constraint._type).json_schema(mode="serialization")
    resources = {uri: from_json(it) for uri, it in (constraint._fields["resources"] or {}).items()}
    names: dict[str, None] = {}
    pending, seen = [(root, root)], set[str]()
    for schema, document in pending:
        if not isinstance(schema, dict):
            continue
        if isinstance(properties := schema.get("properties"), dict):
            names |= dict.fromkeys(properties)
        for keyword in ("allOf", "anyOf", "oneOf"):
            if isinstance(parts := schema.get(keyword), list):
                pending += [(part, document) for part in parts]
        if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            pending.append(referred(reference, document, resources))
    return list(names)
