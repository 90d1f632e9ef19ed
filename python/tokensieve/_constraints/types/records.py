"""The fields of models, dataclasses and typed dicts, as the properties of an object."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator

from .context import Context, NoJsonForm, Schema, Translate, all_of, sizes
from .nodes import Node, alias_paths, fields_of, has_default


class _Placed(NamedTuple):
    """A field's value, and the keys and indices that lead to it."""

    path: list[Any]
    value: Schema
    is_required: bool


def record(node: Node, context: Context, translate: Translate, closed: bool) -> Schema:
    fields, reserved = [], []
    for name, field in fields_of(node):
        paths = _paths(name, field, context.config)
        path = next((path for path in paths if len(path) == 1), paths[0])
        reserved += [name, *(path[0] for path in paths)]
        if field.get("init") is False:
            continue
        is_required = field.get("required", node.get("total", True)) and not has_default(field)
        inside = context
        for step in path:
            inside = inside.inside("properties" if isinstance(step, str) else "prefixItems", step)
        try:
            value = translate(field, inside)
        except NoJsonForm:
            if is_required:
                raise
            continue
        fields.append(_Placed(path, value, is_required or _rejects_default(field, context.config)))

    properties, required = _members(fields, closed)
    schema = {"type": "object", "properties": properties, "required": required}
    extra = node.get("extra_behavior", context.config.get("extra_fields_behavior"))
    if closed or extra == "forbid":
        return {**schema, "additionalProperties": False}
    # An undeclared key that names a field in another way would be validated as that field.
    properties.update({key: False for key in reserved if key not in properties})
    return all_of(schema, _extras(node, context, translate, list(properties)))


def _members(fields: list[_Placed], closed: bool) -> tuple[dict[Any, Any], list[Any]]:
    """The schema that each first step of the paths leads to, and the steps that are required."""
    below: dict[Any, list[_Placed]] = {}
    for field in fields:
        below.setdefault(field.path[0], []).append(field._replace(path=field.path[1:]))
    required = [step for step, some in below.items() if any(it.is_required for it in some)]
    return {step: _place(some, closed) for step, some in below.items()}, required


def _place(fields: list[_Placed], closed: bool) -> Schema:
    """The schema of a value that is some of `fields`, and through `AliasPath` holds the others."""
    parts = [field.value for field in fields if not field.path]
    closed = closed and not parts
    if keyed := [field for field in fields if field.path and isinstance(field.path[0], str)]:
        properties, required = _members(keyed, closed)
        others = {"additionalProperties": False} if closed else {}
        parts.append({"type": "object", "properties": properties, "required": required, **others})
    if indexed := [field for field in fields if field.path and isinstance(field.path[0], int)]:
        items, required = _members(indexed, closed)
        # An index from the end needs a fixed length.
        from_end = max(-min(items), 0)
        length = max(max(items) + 1, 0) + from_end
        least = length if from_end else max(required, default=-1) + 1
        prefix = [items.get(at, items.get(at - length, {})) for at in range(length)]
        counts = sizes("Items", least, length if closed or from_end else None)
        parts.append({"type": "array", "prefixItems": prefix, **counts})
    return parts[0] if len(parts) == 1 else {"allOf": parts}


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
