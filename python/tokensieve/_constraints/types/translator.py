"""Walks a Pydantic core schema and builds the JSON Schema. A node of an unknown kind is refused."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import SkipJsonSchema, WithJsonSchema
from pydantic_core import to_jsonable_python

from . import containers, functions, network, numeric, temporal, text
from .choices import choice
from .place import Node, NoJsonForm, Place, Schema, any_of
from .records import Translate, alias_paths, record

_SCALARS: dict[str, Translate] = {
    "int": numeric.integer,
    "float": numeric.floating,
    "decimal": numeric.decimal,
    "fraction": numeric.fraction,
    "complex": numeric.complex_number,
    "str": text.string,
    "bytes": text.binary,
    "uuid": text.uuid,
    "date": temporal.date,
    "time": temporal.time,
    "datetime": temporal.datetime,
    "timedelta": temporal.timedelta,
    "url": network.url,
    "multi-host-url": network.url,
    "enum": choice,
    "literal": choice,
}
_CONTAINERS: dict[str, Callable[[Node, Place, Translate], Schema]] = {
    **dict.fromkeys(("list", "deque", "generator", "set", "frozenset"), containers.sequence),
    **dict.fromkeys(("tuple", "named-tuple", "call"), containers.fixed_tuple),
    **dict.fromkeys(("dict", "frozendict", "ordered-dict", "counter"), containers.mapping),
}
_WRAPPERS = {
    **dict.fromkeys(("default", "custom-error", "missing-sentinel"), "schema"),
    **dict.fromkeys(("model-field", "dataclass-field", "typed-dict-field"), "schema"),
    "json-or-python": "json_schema",
    # What we generate for the lax form is the canonical JSON, which the strict form takes too.
    "lax-or-strict": "lax_schema",
}
_PYTHON_ONLY = ("is-instance", "is-subclass", "callable", "missing-sentinel", "ellipsis")


class Translator:
    """Translates one type."""

    def __init__(self, closed: bool) -> None:
        self._closed = closed
        self._nodes: dict[str, Node] = {}
        self._names: dict[tuple[object, ...], str] = {}
        self._pending: list[tuple[str, Node, Place]] = []

    def document(self, node: Node) -> Schema:
        root = self._translate(node, Place())
        definitions = {}
        while self._pending:
            name, node, place = self._pending.pop()
            definitions[name] = self._translate(node, place)
        return {**root, "$defs": definitions} if definitions else root

    def _translate(self, node: Node, place: Place) -> Schema:
        """The schema of a node, narrowed by what its author says of its JSON Schema."""
        metadata = node.get("metadata") or {}
        for hook in metadata.get("pydantic_js_annotation_functions", ()):
            annotation: Any = getattr(hook, "__self__", None)
            if type(annotation) is SkipJsonSchema:
                raise place.refusal("`SkipJsonSchema` leaves no value", NoJsonForm)
            if type(annotation) is WithJsonSchema and annotation.mode != "serialization":
                if annotation.json_schema is None:
                    raise place.refusal("`WithJsonSchema(None)` leaves no value", NoJsonForm)
                if _takes_custom_input(node):
                    return dict(annotation.json_schema)
                return _narrowed(self._by_kind(node, place), annotation.json_schema)
        return _narrowed(self._by_kind(node, place), metadata.get("pydantic_js_extra"))

    def _by_kind(self, node: Node, place: Place) -> Schema:
        kind = node["type"]
        if kind in _SCALARS:
            return _SCALARS[kind](node, place)
        if kind in _CONTAINERS:
            return _CONTAINERS[kind](node, place, self._translate)
        if kind in _WRAPPERS and _WRAPPERS[kind] in node:
            return self._translate(node[_WRAPPERS[kind]], place)
        if kind in _PYTHON_ONLY:
            name = str(getattr(node.get("cls"), "__name__", kind))
            raise place.refusal(f"`{name[:100]}` has no JSON form", NoJsonForm)
        if kind.startswith("function-"):
            return self._function(node, place)
        match kind:
            case "any":
                return self._described(node, place) or _anything(node, place)
            case "none":
                if place.is_key:
                    raise place.refusal("None cannot be the key of a JSON object", NoJsonForm)
                return {"type": "null"}
            case "bool":
                place.expect(node)
                place.expect_no_boolean()
                return {"enum": ["true", "false"]} if place.is_key else {"type": "boolean"}
            case "nullable":
                return self._union([node["schema"], {"type": "none"}], place)
            case "union":
                choices = (c[0] if isinstance(c, tuple) else c for c in node["choices"])
                return self._union(choices, replace(place, is_mixed=place.is_counted))
            case "tagged-union":
                return self._tagged_union(node, place)
            case "chain":
                return self._chain(node["steps"], place)
            case "model" | "dataclass" | "typed-dict":
                return self._class(node, place)
            case "model-fields" | "dataclass-args":
                return record(node, place, self._translate, self._closed)
            case "definitions":
                self._nodes.update({target["ref"]: target for target in node["definitions"]})
                return self._translate(node["schema"], place)
            case "definition-ref":
                return self._reference(node["schema_ref"], place)
        raise place.refusal(f"Pydantic's `{kind}` validator cannot be expressed as a schema")

    def _reference(self, ref: str, place: Place) -> Schema:
        target = self._nodes[ref]
        if place.is_key or place.checks:
            return self._translate(target, place)
        inherited = None if "config" in target else repr(place.config)
        key = (ref, inherited, place.is_hashed, place.is_counted, place.is_mixed)
        if key not in self._names:
            stem = re.sub(r"\W", "_", re.split(r"[:\[]", ref)[0].rpartition(".")[2], flags=re.ASCII)
            name = self._names[key] = f"{stem}-{len(self._names)}"
            self._pending.append((name, target, replace(place, pointer=f"/$defs/{name}")))
        return {"$ref": f"#/$defs/{self._names[key]}"}

    def _union(self, nodes: Iterable[Node], place: Place) -> Schema:
        choices, refusals = [], []
        for node in nodes:
            try:
                choices.append(self._translate(node, place))
            except NoJsonForm as refusal:
                refusals.append(refusal)
        if refusals and not choices:
            raise refusals[0]
        return any_of(choices)

    def _tagged_union(self, node: Node, place: Place) -> Schema:
        distinct = {id(choice): choice for choice in node["choices"].values()}
        union = self._union(distinct.values(), place)
        if callable(node["discriminator"]):
            return union
        # Pydantic needs the tag even where its field has a default.
        keys = dict.fromkeys(path[0] for path in alias_paths(node["discriminator"]))
        return {"allOf": [union, any_of({"required": [key]} for key in keys)]}

    def _chain(self, steps: list[Node], place: Place) -> Schema:
        for step in steps[1:]:
            if step.get("cls") is Hashable:
                place = replace(place, is_hashed=True)
            place = replace(place, checks=place.checks + functions.checks_of(step))
        return self._translate(steps[0], place)

    def _class(self, node: Node, place: Place) -> Schema:
        cls = node.get("cls", dict)
        name = cls.__name__[:100]
        if place.is_key and not node.get("root_model"):
            raise place.refusal(f"`{name}` cannot be the key of a JSON object", NoJsonForm)
        if place.is_hashed and cls.__hash__ is None:
            raise place.refusal(f"`{name}` must be frozen to be a member of a set", NoJsonForm)
        place.expect(node)
        place.expect_one_spelling(node)
        place = replace(place, config=node.get("config", place.config))
        if node["type"] == "typed-dict":
            schema = record(node, place, self._translate, self._closed)
        else:
            schema = self._translate(node["schema"], place)
        settings = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
        return _narrowed(schema, settings.get("json_schema_extra"))

    def _function(self, node: Node, place: Place) -> Schema:
        if (schema := functions.builtin(node, place)) is not None:
            return schema
        place = replace(place, checks=place.checks + functions.checks_of(node))
        if "json_schema_input_schema" in node:
            return self._translate(node["json_schema_input_schema"], replace(place, checks=()))
        if "schema" in node:
            return self._translate(node["schema"], place)
        if (schema := self._described(node, place)) is None:
            raise place.refusal("a plain validator needs `WithJsonSchema` to say what it takes")
        return schema

    def _described(self, node: Node, place: Place) -> Schema | None:
        """For a node that shows nothing of what it takes, the JSON Schema that its type gives."""
        metadata = node.get("metadata") or {}
        hooks = [
            *metadata.get("pydantic_js_functions", ()),
            *metadata.get("pydantic_js_annotation_functions", ()),
        ]
        if not hooks:
            return None
        bare = {**node, "metadata": None}
        handler = _Handler(lambda inner: self._translate(bare if inner is node else inner, place))
        return dict(hooks[0](node, handler))


class _Handler(GetJsonSchemaHandler):
    """What a type's `__get_pydantic_json_schema__` is given."""

    def __init__(self, translate: Callable[[Node], Schema]) -> None:
        self.mode = "validation"
        self._translate = translate

    def __call__(self, core_schema: Node, /) -> Schema:
        return self._translate(core_schema)

    def resolve_ref_schema(self, maybe_ref_json_schema: Schema, /) -> Schema:
        return maybe_ref_json_schema


def _takes_custom_input(node: Node) -> bool:
    """Whether a user's function sees the JSON value before any of Pydantic's validators does."""
    if node["type"] == "function-after":
        return _takes_custom_input(node["schema"])
    return "function" in node and node["type"] != "call" and functions.own_name(node) is None


def _anything(node: Node, place: Place) -> Schema:
    place.expect(node)
    if place.is_key:
        return {"type": "string"}
    if place.is_counted:
        # A Boolean equals an integer in Python, and many numbers round to one float.
        return {"type": ["string", "integer", "null"]}
    return {"type": ["string", "number", "boolean", "null"]} if place.is_hashed else {}


def _narrowed(schema: Schema, stated: object) -> Schema:
    """Both schemas hold, so what a user states can never admit what Pydantic would reject."""
    if not stated or not isinstance(stated, Mapping):
        return schema
    extra = to_jsonable_python(stated, serialize_unknown=True)
    # Pydantic files away any keyword that `Field` does not know, and `required=True` is common.
    if isinstance(extra.get("required"), bool):
        del extra["required"]
    # It is meant to stand beside the fields. Alone, it would apply to them too.
    if "additionalProperties" in extra and "properties" not in extra:
        if "properties" in schema:
            extra["properties"] = dict.fromkeys(schema["properties"], True)
        else:
            del extra["additionalProperties"]
    return {"allOf": [schema, extra]}
