"""From the nodes of an earlier format to nodes that mean the same today.

Invariant: a step changes only the nodes whose meaning would otherwise change, so the others come
back equal to what their constructors make.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from importlib.resources import files
from typing import Any

from .._constraints.calls.tags import OPAQUE_IDS
from .._constraints.json_text import from_json, to_json
from .._errors import ConstraintError
from .._native import find_schema, regex_of_format_1
from .tags_1 import restate, restate_structures
from .version import VERSION

Fields = dict[str, Any]

_HOLD_FORMATS = ("format", "content", "elements", "tags", "rules")
_REFERENCES = ("$ref", "$dynamicRef")


def migrated(kind: str, fields: Fields, version: int) -> Fields:
    """The current fields of a node that was stored in format `version`."""
    for passed in range(version, VERSION):
        if step := _STEPS[passed].get(kind):
            fields = fields | step(fields)
    return fields


def _objects(data: Any, under: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """The objects in `data`, under any key or only under these."""
    pending = [data]
    while pending:
        if isinstance(value := pending.pop(), list):
            pending += value
        elif isinstance(value, dict):
            yield value
            pending += [value[key] for key in value if under is None or key in under]


def _formats(spec: Any, kind: str) -> list[dict[str, Any]]:
    """The objects in a structural tag whose `type` is `kind`."""
    return [node for node in _objects(spec, _HOLD_FORMATS) if node.get("type") == kind]


def _data(schema: Any) -> Any:
    """A schema that may be JSON text, as data."""
    is_text = isinstance(schema, str)
    return from_json(schema.removeprefix("\ufeff"), parse_float=Decimal) if is_text else schema


def _as_specified(fields: Fields, schemas: list[Any]) -> Fields:
    """Tools and tags followed the specification, unless their options said otherwise."""
    old: Fields = {}
    for part in _objects(list(map(_data, schemas))):
        is_foreign = any(not str(part.get(key, "#")).startswith("#") for key in _REFERENCES)
        is_open = not isinstance(part.get("additionalProperties"), bool | dict)
        if is_foreign or ("properties" in part and is_open):
            old["extra_properties"] = fields.get("extra_properties")
        if is_foreign or "nullable" in part:
            old["nullable"] = False
    return old


def _only_declared(fields: Fields, schemas: list[Any]) -> Fields:
    """XML parameters were only those declared, as they still are without "if_stated"."""
    roots = map(_data, schemas)
    if all(isinstance(root, dict) and root.get("additionalProperties") is False for root in roots):
        return {}
    return {"extra_properties": fields.get("extra_properties")}


def _never_unwrapped(text: str, extra_properties: object) -> str:
    """A wrapper was a schema with unknown keywords. With an idle keyword it still is."""
    with suppress(ConstraintError):
        if find_schema(text, {"extra_properties": extra_properties}) in (None, text):
            return text
    schema = _data(text)
    if str(schema.get("type")).isupper():
        # Only `unsupported="warn"` let Gemini's dialect through, by dropping this.
        del schema["type"]
    return to_json({"definitions": {}, **schema})


def _regex(fields: Fields) -> Fields:
    return {"pattern": regex_of_format_1(fields["pattern"])}


def _json_schema(fields: Fields) -> Fields:
    if not isinstance(fields["schema"], str):
        return {}
    return {"schema": _never_unwrapped(fields["schema"], fields.get("extra_properties"))}


def _tools(fields: Fields) -> Fields:
    schemas = [tool["schema"] for tool in fields["tools"] if isinstance(tool, dict)]
    in_xml = schemas if fields["format"] == "qwen_xml" else []
    old = {"property_order": fields.get("property_order", "schema")}
    if isinstance(name := fields["format"], str):
        old["format"] = _formats_of_1().get(name, name)
    return _as_specified(fields, schemas) | _only_declared(fields, in_xml) | old


def _formats_of_1() -> dict[str, Any]:
    """What the names of chat formats meant, where that was something else."""
    data = from_json(files(__package__).joinpath("formats_1.json").read_text("utf-8"))
    hermes = ("<tool_call>", "</tool_call>")
    return {"hermes": hermes, "qwen": hermes, **data}


def _structural_tag(fields: Fields) -> Fields:
    spec = from_json(fields["spec"], parse_float=Decimal)
    for node in _formats(spec, "regex"):
        node |= _regex(node)
    has_lark = any(node.get("syntax") == "lark" for node in _formats(spec, "grammar"))
    lexer = {"lexer": "exact"} if has_lark else {}

    nodes = [*_formats(spec, "json_schema"), *_formats(spec, "qwen_xml_parameter")]
    places = [(node, "json_schema") for node in nodes if "json_schema" in node]
    if spec.get("format") is None:
        places += [(node, "schema") for node in spec["structures"] if "schema" in node]
    for node, key in places:
        text = to_json(_data(node[key]))
        if (kept := _never_unwrapped(text, False)) is not text:
            node[key] = _data(kept)
    in_xml = [
        node["json_schema"]
        for node in nodes
        if node["type"] != "json_schema" or node.get("style") not in (None, "json")
    ]
    old = _as_specified(fields, [node[key] for node, key in places])
    for node in list(_objects(spec.get("format"), _HOLD_FORMATS)):
        restate(node)
    if spec.get("format") is None:
        spec = restate_structures(spec)
    return {"spec": to_json(spec), OPAQUE_IDS: True} | lexer | old | _only_declared(fields, in_xml)


_STEPS: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    1: {
        "regex": _regex,
        "json_schema": _json_schema,
        "tools": _tools,
        "structural_tag": _structural_tag,
    },
}
"""By the format that they start from, and the kind of node. Each takes the fields of a node, and
gives those that the next format adds or replaces."""
