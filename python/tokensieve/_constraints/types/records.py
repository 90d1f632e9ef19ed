"""The fields of models, dataclasses and typed dicts, as the properties of an object."""

from dataclasses import replace
from typing import Any

from pydantic_core import SchemaValidator

from ..._display import brief
from .context import Context, NoJsonForm, Schema, Translate, all_of
from .nodes import Node, alias_paths, fields_of, has_default


def record(node: Node, context: Context, translate: Translate, closed: bool) -> Schema:
    properties: dict[str, Any] = {}
    required, reserved = [], []
    for name, field in fields_of(node):
        paths = _paths(name, field, context.config)
        key = next((path[0] for path in paths if len(path) == 1), None)
        reserved += [name, *(path[0] for path in paths)]
        if field.get("init") is False:
            continue
        if key is None:
            reason = f"the field {brief(name)} has only an `AliasPath`, which is not supported"
            raise context.refusal(reason)
        is_required = field.get("required", node.get("total", True)) and not has_default(field)
        try:
            value = translate(field, context.inside("properties", key))
        except NoJsonForm:
            if is_required:
                raise
            continue
        properties[key] = {"allOf": [properties[key], value]} if key in properties else value
        if key not in required and (is_required or _rejects_default(field, context.config)):
            required.append(key)

    schema = {"type": "object", "properties": properties, "required": required}
    extra = node.get("extra_behavior", context.config.get("extra_fields_behavior"))
    if closed or extra == "forbid":
        return {**schema, "additionalProperties": False}
    # An undeclared key that names a field in another way would be validated as that field.
    properties.update({key: False for key in reserved if key not in properties})
    return all_of(schema, _extras(node, context, translate, list(properties)))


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


def _extras(node: Node, context: Context, translate: Translate, declared: list[str]) -> Schema:
    extras = {}
    if "extras_schema" in node:
        inside = context.inside("additionalProperties")
        extras["additionalProperties"] = translate(node["extras_schema"], inside)
    if "extras_keys_schema" in node:
        inside = replace(context.inside("propertyNames"), is_key=True)
        keys = translate(node["extras_keys_schema"], inside)
        extras["propertyNames"] = {"anyOf": [{"enum": declared}, keys]} if declared else keys
    return extras
