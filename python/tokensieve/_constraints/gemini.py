"""Gemini's dialect of OpenAPI schemas, as JSON Schema."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .._errors import LimitError

_TYPES = ("STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")
_COUNTS = [f"{end}{unit}" for end in ("min", "max") for unit in ("Items", "Length", "Properties")]
_NAMES = {
    **{
        re.sub("[A-Z]", r"_\g<0>", name).lower(): name
        for name in (*_COUNTS, "anyOf", "additionalProperties", "propertyOrdering")
    },
    "ref": "$ref",
    "defs": "$defs",
}
_NUMERAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_MOST_LEVELS = 100


def is_gemini(schema: object) -> bool:
    """Whether its `type` is in upper case, as in no other dialect."""
    return isinstance(schema, Mapping) and _from_proto(schema).get("type") in _TYPES


def _from_proto(source: Mapping[str, Any]) -> Mapping[str, Any]:
    """Google's protocol buffers, as dicts, have `type_`, and zeros for whatever is not set."""
    if "type_" not in source or not isinstance(kind := source["type_"], str | int):
        return source
    fields = {str(key).removesuffix("_"): v for key, v in source.items() if v and v != "0"}
    if isinstance(kind, int) and 0 < kind <= len(_TYPES):
        fields["type"] = _TYPES[kind - 1]
    return fields


def from_gemini(source: Any, level: int = 0) -> Any:
    """The same schema in standard keywords. Whatever is malformed is left for the compiler."""
    if not isinstance(source, Mapping):
        return source
    if level > _MOST_LEVELS:
        raise LimitError(f"a schema in Gemini's dialect may nest {_MOST_LEVELS} levels deep")
    schema = {}
    for key, value in _from_proto(source).items():
        key = _NAMES.get(key, key)
        match key, value:
            case ("type", "TYPE_UNSPECIFIED") | ("format", "enum"):
                continue
            case _, None if key != "const":
                continue
            case "type", _ if value in _TYPES:
                value = value.lower()
            case "$ref", str():
                value = re.sub("^#/defs/", "#/$defs/", value)
            case "properties" | "$defs", Mapping():
                value = {name: from_gemini(part, level + 1) for name, part in value.items()}
            case "anyOf", [*parts]:
                value = [from_gemini(part, level + 1) for part in parts]
            case "items" | "additionalProperties", _:
                value = from_gemini(value, level + 1)
            case _ if key in _COUNTS:
                # The REST API writes 64-bit integers as strings.
                value = _number(value)
        schema[key] = value

    if schema.get("type") in ("integer", "number") and isinstance(schema.get("enum"), list):
        schema["enum"] = list(map(_number, schema["enum"]))
    match schema.pop("propertyOrdering", None), schema.get("properties"):
        case [*order], dict(properties):
            first = {key: None for key in order if isinstance(key, str) and key in properties}
            schema["properties"] = first | properties
    if schema.pop("nullable", None) is not True:
        return schema
    shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **shared}


def _number(value: object) -> object:
    return Decimal(value) if isinstance(value, str) and _NUMERAL.fullmatch(value) else value
