"""Walks a Pydantic core schema and builds the JSON Schema. A node of an unknown kind is refused."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import GetJsonSchemaHandler
from pydantic.json_schema import SkipJsonSchema, WithJsonSchema
from pydantic_core import to_jsonable_python

from ..base import Constraint
from ..formats import KEYWORD, Annotation, kind_of
from . import containers, network, numeric, temporal, text, validators
from .choices import choice
from .context import Context, NoJsonForm, Schema, Translate, all_of, any_of
from .nodes import ANY, MAPPINGS, SEQUENCES, TUPLES, Node, alias_paths, choices_of, own_name
from .records import record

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
_CONTAINERS: dict[str, Callable[[Node, Context, Translate], Schema]] = {
    **dict.fromkeys(SEQUENCES, containers.sequence),
    **dict.fromkeys(TUPLES, containers.fixed_tuple),
    **dict.fromkeys(MAPPINGS, containers.mapping),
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
        self.formats: dict[Constraint, str] = {}
        """The constraints that annotate its strings, each with its name as a format."""
        self._closed = closed
        self._nodes: dict[str, Node] = {}
        self._names: dict[tuple[object, ...], str] = {}
        self._pending: list[tuple[str, Node, Context]] = []

    def document(self, node: Node, context: Context) -> Schema:
        """A schema with its own definitions. That of a `Json` string lies within another."""
        outer = self._names, self._pending
        self._names, self._pending, definitions = {}, [], {}
        try:
            root = self._translate(node, context)
            while self._pending:
                name, node, context = self._pending.pop()
                definitions[name] = self._translate(node, context)
        finally:
            self._names, self._pending = outer
        return {**root, "$defs": definitions} if definitions else root

    def _translate(self, node: Node, context: Context) -> Schema:
        """The schema of a node, narrowed by what its author says of its JSON Schema."""
        metadata = node.get("metadata") or {}
        for hook in metadata.get("pydantic_js_annotation_functions", ()):
            annotation: Any = getattr(hook, "__self__", None)
            if type(annotation) is SkipJsonSchema:
                raise context.refusal("`SkipJsonSchema` leaves no value", NoJsonForm)
            if type(annotation) is WithJsonSchema and annotation.mode != "serialization":
                if annotation.json_schema is None:
                    raise context.refusal("`WithJsonSchema(None)` leaves no value", NoJsonForm)
                if _takes_custom_input(node):
                    return dict(annotation.json_schema)
                return _narrowed(self._by_kind(node, context), annotation.json_schema)
        return _narrowed(self._by_kind(node, context), metadata.get("pydantic_js_extra"))

    def _by_kind(self, node: Node, context: Context) -> Schema:
        kind = node["type"]
        if kind in _SCALARS:
            return _SCALARS[kind](node, context)
        if kind in _CONTAINERS:
            return _CONTAINERS[kind](node, context, self._translate)
        if kind in _WRAPPERS and _WRAPPERS[kind] in node:
            return self._translate(node[_WRAPPERS[kind]], context)
        if kind in _PYTHON_ONLY:
            name = str(getattr(node.get("cls"), "__name__", kind))
            raise context.refusal(f"`{name[:100]}` has no JSON form", NoJsonForm)
        if kind.startswith("function-"):
            return self._function(node, context)
        match kind:
            case "any":
                return self._described(node, context) or _anything(node, context)
            case "none":
                if context.is_key:
                    raise context.refusal("None cannot be the key of a JSON object", NoJsonForm)
                return {"type": "null"}
            case "bool":
                context.expect(node)
                context.expect_no_boolean()
                return {"enum": ["true", "false"]} if context.is_key else {"type": "boolean"}
            case "nullable":
                return self._union([node["schema"], {"type": "none"}], context)
            case "union":
                return self._union(choices_of(node), replace(context, is_mixed=context.is_counted))
            case "tagged-union":
                return self._tagged_union(node, context)
            case "json":
                context.expect_one_spelling(node)
                inside = replace(context.inside(KEYWORD, "json_schema"), checks=context.checks)
                inner = self.document(node.get("schema", ANY), inside)
                return {"type": "string", KEYWORD: {"json_schema": inner}}
            case "chain":
                return self._chain(node["steps"], context)
            case "model" | "dataclass" | "typed-dict":
                return self._class(node, context)
            case "model-fields" | "dataclass-args":
                return record(node, context, self._translate, self._closed)
            case "definitions":
                self._nodes.update({target["ref"]: target for target in node["definitions"]})
                return self._translate(node["schema"], context)
            case "definition-ref":
                return self._reference(node["schema_ref"], context)
        raise context.refusal(f"Pydantic's `{kind}` validator cannot be expressed as a schema")

    def _reference(self, ref: str, context: Context) -> Schema:
        target = self._nodes[ref]
        if context.is_key or context.checks:
            return self._translate(target, context)
        inherited = None if "config" in target else repr(context.config)
        key = (ref, inherited, context.is_hashed, context.is_counted, context.is_mixed)
        if key not in self._names:
            stem = re.sub(r"\W", "_", re.split(r"[:\[]", ref)[0].rpartition(".")[2], flags=re.ASCII)
            name = self._names[key] = f"{stem}-{len(self._names)}"
            self._pending.append((name, target, replace(context, pointer=f"/$defs/{name}")))
        return {"$ref": f"#/$defs/{self._names[key]}"}

    def _union(self, nodes: Iterable[Node], context: Context) -> Schema:
        choices, refusals = [], []
        for node in nodes:
            try:
                choices.append(self._translate(node, context))
            except NoJsonForm as refusal:
                refusals.append(refusal)
        if refusals and not choices:
            raise refusals[0]
        return any_of(choices)

    def _tagged_union(self, node: Node, context: Context) -> Schema:
        union = self._union(choices_of(node), context)
        if callable(node["discriminator"]):
            return union
        # Pydantic needs the tag even where its field has a default.
        keys = dict.fromkeys(path[0] for path in alias_paths(node["discriminator"]))
        return {"allOf": [union, any_of({"required": [key]} for key in keys)]}

    def _chain(self, steps: list[Node], context: Context) -> Schema:
        for step in steps[1:]:
            if step.get("cls") is Hashable:
                context = replace(context, is_hashed=True)
            context = replace(context, checks=context.checks + validators.checks_of(step))
        return self._translate(steps[0], context)

    def _class(self, node: Node, context: Context) -> Schema:
        cls = node.get("cls", dict)
        name = cls.__name__[:100]
        if context.is_key and not node.get("root_model"):
            raise context.refusal(f"`{name}` cannot be the key of a JSON object", NoJsonForm)
        if context.is_hashed and cls.__hash__ is None:
            raise context.refusal(f"`{name}` must be frozen to be a member of a set", NoJsonForm)
        context.expect(node)
        context.expect_one_spelling(node)
        context = replace(context, config=node.get("config", context.config))
        if node["type"] == "typed-dict":
            schema = record(node, context, self._translate, self._closed)
        else:
            schema = self._translate(node["schema"], context)
        settings = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
        return _narrowed(schema, settings.get("json_schema_extra"))

    def _function(self, node: Node, context: Context) -> Schema:
        if (schema := validators.builtin(node, context)) is not None:
            return schema
        if isinstance(annotation := node["function"]["function"], Annotation):
            return self._annotated(node["schema"], annotation.constraint, context)
        context = replace(context, checks=context.checks + validators.checks_of(node))
        if "json_schema_input_schema" in node:
            return self._translate(node["json_schema_input_schema"], replace(context, checks=()))
        if "schema" in node:
            return self._translate(node["schema"], context)
        if (schema := self._described(node, context)) is None:
            raise context.refusal("a plain validator needs `WithJsonSchema` to say what it takes")
        return schema

    def _annotated(self, node: Node, constraint: Constraint, context: Context) -> Schema:
        schema = self._translate(node, context) or {"type": "string"}
        choices = schema.get("anyOf", [schema])
        if not any(choice.get("type", "string") == "string" for choice in choices):
            reason = "a constraint annotates a string, as in `list[Annotated[str, constraint]]`"
            raise context.refusal(reason)
        name = self.formats.setdefault(constraint, f"{kind_of(constraint)}-{len(self.formats) + 1}")
        return all_of(schema, {"format": name})

    def _described(self, node: Node, context: Context) -> Schema | None:
        """For a node that shows nothing of what it takes, the JSON Schema that its type gives."""
        metadata = node.get("metadata") or {}
        hooks = [
            *metadata.get("pydantic_js_functions", ()),
            *metadata.get("pydantic_js_annotation_functions", ()),
        ]
        if not hooks:
            return None
        bare = {**node, "metadata": None}
        handler = _Handler(lambda inner: self._translate(bare if inner is node else inner, context))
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
    if node["type"] == "function-after" or (
        node["type"] == "function-wrap" and isinstance(node["function"]["function"], Annotation)
    ):
        return _takes_custom_input(node["schema"])
    return "function" in node and node["type"] != "call" and own_name(node) is None


def _anything(node: Node, context: Context) -> Schema:
    context.expect(node)
    if context.is_key:
        return {"type": "string"}
    if context.is_counted:
        # A Boolean equals an integer in Python, and many numbers round to one float.
        return {"type": ["string", "integer", "null"]}
    return {"type": ["string", "number", "boolean", "null"]} if context.is_hashed else {}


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
