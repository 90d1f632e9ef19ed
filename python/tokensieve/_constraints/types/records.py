"""The fields of models, dataclasses and typed dicts, as the properties of an object."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_core import SchemaValidator

from ..._display import brief
from .place import Node, NoJsonForm, Place, Schema, all_of

Translate = Callable[[Node, Place], Schema]


def record(node: Node, place: Place, translate: Translate, closed: bool) -> Schema:
    fields = node["fields"]
    named = fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
    properties: dict[str, Any] = {}
    required, reserved = [], []
    for name, field in named:
        paths = _paths(name, field, place.config)
        key = next((path[0] for path in paths if len(path) == 1), None)
        reserved += [name, *(path[0] for path in paths)]
        if field.get("init") is False:
            continue
        if key is None:
            reason = f"the field {brief(name)} has only an `AliasPath`, which is not supported"
            raise place.refusal(reason)
        is_required = field.get("required", node.get("total", True)) and not has_default(field)
        try:
            value = translate(field, place.inside("properties", key))
        except NoJsonForm:
            if is_required:
                raise
            continue
        properties[key] = {"allOf": [properties[key], value]} if key in properties else value
        if key not in required and (is_required or _rejects_default(field, place.config)):
            required.append(key)

    schema = {"type": "object", "properties": properties, "required": required}
    if closed or node.get("extra_behavior", place.config.get("extra_fields_behavior")) == "forbid":
        return {**schema, "additionalProperties": False}
    # An undeclared key that names a field in another way would be validated as that field.
    properties.update({key: False for key in reserved if key not in properties})
    return all_of(schema, _extras(node, place, translate, list(properties)))


def has_default(field: Node) -> bool:
    value = field["schema"]
    return value["type"] == "default" and bool({"default", "default_factory"} & value.keys())


def _rejects_default(field: Node, config: Any) -> bool:
    """Whether `validate_default` may fail if the field is left out."""
    value = field["schema"]
    if "default" not in value or not value.get("validate_default", config.get("validate_default")):
        return False
    try:
        SchemaValidator(value, config or None).get_default_value()
    except Exception:  # A custom validator may raise anything when run apart from its model.
        return True
    return False


def _paths(name: str, field: Node, config: Node) -> list[list[Any]]:
    """Where Pydantic looks for a field, in order."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [[name]]
    paths = alias_paths(alias)
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [*paths, [name]] if by_name else paths


def alias_paths(alias: str | list[Any]) -> list[list[Any]]:
    """An alias, a path of keys, or a choice of paths, as the last of these."""
    if isinstance(alias, str):
        return [[alias]]
    return alias if isinstance(alias[0], list) else [alias]


def _extras(node: Node, place: Place, translate: Translate, declared: list[str]) -> Schema:
    extras = {}
    if "extras_schema" in node:
        inside = place.inside("additionalProperties")
        extras["additionalProperties"] = translate(node["extras_schema"], inside)
    if "extras_keys_schema" in node:
        inside = replace(place.inside("propertyNames"), is_key=True)
        keys = translate(node["extras_keys_schema"], inside)
        extras["propertyNames"] = {"anyOf": [{"enum": declared}, keys]} if declared else keys
    return extras
