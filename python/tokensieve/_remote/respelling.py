"""A server's JSON, spelt as a `JsonSchema` wants it. The result still has to be validated."""

import json
import re
from collections.abc import Iterator
from typing import Any

_FENCED = re.compile(r"\s*```(?:json)?\s(.*)```\s*", re.DOTALL)


def spellings(text: str, schema: object) -> list[str]:
    """The value in `text`, spaced and compact, with its properties in the schema's order."""
    try:
        value = json.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
        value = _ordered(value, list(_declarations(schema)))
        return [
            json.dumps(value, ensure_ascii=False, separators=gaps).encode().decode()
            for gaps in ((", ", ": "), (",", ":"))
        ]
    except (ValueError, RecursionError):
        return []


def _declarations(schema: object) -> Iterator[dict[str, Any]]:
    """Each `properties` in `schema`."""
    if isinstance(schema, dict) and isinstance(declared := schema.get("properties"), dict):
        yield declared
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _declarations(part)


def _ordered(value: object, declarations: list[dict[str, Any]]) -> object:
    if isinstance(value, list):
        return [_ordered(item, declarations) for item in value]
    if not isinstance(value, dict):
        return value
    likeliest = max([{}, *declarations], key=lambda declared: len(declared.keys() & value.keys()))
    return {key: _ordered(value[key], declarations) for key in likeliest | value if key in value}
