"""Tools as the APIs declare and list them: OpenAI's, Anthropic's, Gemini's, Bedrock's and MCP's."""

import json
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ..._display import brief
from ..._errors import LimitError
from ..gemini import from_gemini
from ..json_text import check_size, from_json, to_json
from ..pointers import child, refusal
from ..wrappers import (
    ARGUMENTS,
    KEYWORDS,
    as_data,
    check_fields_are_listed,
    misplaced_schema,
    plain,
    schema_in,
)

_LISTS = ("tools", "functions", "functiondeclarations")
_ENVELOPES = ("result", "toolconfig", "config", "body")
_CHOICES = ("toolchoice", "functioncall", "functioncallingconfig")
_MODES = {
    "auto": "auto",
    "validated": "auto",
    "none": "none",
    "any": "required",
    "required": "required",
}
_NOT_ARGUMENTS = ("outputschema", "response", "responsejsonschema", "return", "returns", "meta")
_MOST_LEVELS = 8

NO_ARGUMENTS = to_json({"type": "object", "properties": {}, "additionalProperties": False})
_ASSERTIONS = KEYWORDS - {"definitions", "$defs"}


class Listing:
    """The tools in a list, a `tools/list` result or a request, and what a request says of calls."""

    def __init__(self, source: object) -> None:
        if isinstance(source, str | bytes):
            check_size(len(source), "the list of tools")
            source = _parsed(source)
        self._source = as_data(source)
        self.choice: object = "auto"
        self.parallel = True
        if callable(source) or (isinstance(self._source, Mapping) and _is_tool(self._source)):
            raise TypeError("Tools takes a list of tools: put this one in brackets")
        if not isinstance(self._source, Iterable) or isinstance(self._source, str):
            raise TypeError(f"Tools takes a list of tools, not {brief(source)}")
        if isinstance(self._source, Mapping) and not _lists_tools(self._source):
            raise TypeError(
                f"Tools takes a list of tools, and there is none in {brief(source)}; "
                "if the values are the tools, pass them as a list"
            )

    def __iter__(self) -> Iterator[tuple[str, object]]:
        """Each tool, after its place. `choice` and `parallel` are known once all have been seen."""
        if isinstance(self._source, Mapping):
            return self._in_object(self._source, "", 0)
        return self._in_list(self._source, "", 0)

    def _in_list(
        self, items: Iterable[object], pointer: str, level: int, is_gemini: bool = False
    ) -> Iterator[tuple[str, object]]:
        for at, item in enumerate(items):
            item, place = item if callable(item) else as_data(item), child(pointer, at)
            if not isinstance(item, Mapping):
                yield place, item
            elif _lists_tools(item):
                yield from self._in_object(item, place, level + 1)
            elif is_gemini:
                yield place, {**item, "parameters": from_gemini(item.get("parameters"))}
            elif set(item) != {"cachePoint"}:
                yield place, item

    def _in_object(
        self, source: Mapping[str, Any], pointer: str, level: int
    ) -> Iterator[tuple[str, object]]:
        if level > _MOST_LEVELS:
            raise LimitError(f"lists of tools may nest {_MOST_LEVELS} levels deep", pointer)
        for key, value in source.items():
            name, place, value = plain(key), child(pointer, key), as_data(value)
            if name in _LISTS and isinstance(value, list | tuple):
                yield from self._in_list(value, place, level, name == "functiondeclarations")
            elif name in _ENVELOPES and isinstance(value, Mapping):
                yield from self._in_object(value, place, level + 1)
            elif name in _CHOICES and value is not None:
                self.choice = value
            elif name == "paralleltoolcalls" and value is False:
                self.parallel = False


class ToolChoice(NamedTuple):
    choice: object
    """A mode, or `{"name": ...}`, or else what was not understood."""
    is_parallel: bool = True
    allowed: list[object] | None = None
    """The names of the only tools that may be called, if it lists some."""


def standard_choice(choice: object) -> ToolChoice:
    """What an API's tool choice says."""
    if not isinstance(choice := as_data(choice), Mapping):
        return ToolChoice(choice)
    given = {plain(key): value for key, value in choice.items() if value is not None}
    if set(given) == {"functioncallingconfig"}:
        return standard_choice(given["functioncallingconfig"])
    is_parallel, allowed = not given.pop("disableparalleltooluse", False), None
    if (name := _chosen_name(given)) is not None:
        return ToolChoice({"name": name}, is_parallel)
    match given:
        case {"mode": str(mode), "tools": [*tools]} | {
            "allowedtools": {"mode": str(mode), "tools": [*tools]}
        }:
            allowed = [_chosen_name(tool) or tool for tool in tools]
        case {"mode": str(mode), "allowedfunctionnames": [*names]}:
            allowed = names or None
        case {"type": str(mode)} | {"mode": str(mode)} | {"auto": mode} | {"any": mode} if (
            len(given) == 1
        ):
            mode = mode if isinstance(mode, str) else next(iter(given))
        case _:
            return ToolChoice(choice)
    return ToolChoice(_MODES.get(mode.lower(), choice), is_parallel, allowed)


def _chosen_name(choice: object) -> object:
    match choice:
        case {"name": name} | {"function": {"name": name}} | {"tool": {"name": name}}:
            return name
    return None


def declared(source: Mapping[str, Any]) -> tuple[str, Mapping[str, Any] | None]:
    """A tool's name, and the schema of its arguments if it takes any."""
    inner = next((key for key in source if plain(key) in ("function", "toolspec")), None)
    tool, pointer = (source, "") if inner is None else (as_data(source[inner]), child("", inner))
    if not isinstance(tool, Mapping):
        raise refusal(f"expected an object, found {brief(tool)}", pointer)
    keys = [key for key, value in tool.items() if plain(key) in ARGUMENTS and value is not None]
    kind = source.get("type") or "function"
    if kind != "function" and not (kind == "custom" and keys):
        fix = 'leave it out, or declare a tool of type "function" with its "parameters"'
        if kind == "namespace":
            fix = 'pass its "tools" instead'
        raise refusal(f"a tool of type {brief(kind)} has no schema to enforce; {fix}", "/type")
    name = tool.get("name")
    if not isinstance(name, str) or not name:
        reason = 'a tool needs a "name"; a built-in tool has no schema to enforce, so leave it out'
        raise refusal(reason, child(pointer, "name"))

    for key in keys:
        check_fields_are_listed(tool[key], child(pointer, key))
    schemas = [schema_in(as_data(tool[key]), False, child(pointer, key)) for key in keys]
    if any(to_json(other) != to_json(schemas[0]) for other in schemas[1:]):
        raise refusal(f"{brief(keys)} hold different schemas; keep one", child(pointer, keys[1]))
    if schemas and schemas[0] != {}:
        return name, _of_an_object(schemas[0], child(pointer, keys[0]))
    for holder, place in ((tool, pointer), (source, "")):
        rest = {k: v for k, v in holder.items() if k != inner and plain(k) not in _NOT_ARGUMENTS}
        if (key := misplaced_schema(rest)) is not None:
            reason = f'{brief(key)} would not be enforced; give the tool a schema as "parameters"'
            raise refusal(reason, child(place, key))
    return name, None


def as_arguments(schema: Any, options: Mapping[str, Any]) -> Any:
    """`schema`, closed if all it says is `"properties": {}`, as APIs write "no arguments".

    Deeper in a schema, the same words are how generators write a free-form object.
    """
    if options["extra_properties"] != "if_stated" or not isinstance(schema, Mapping):
        return schema
    others = (schema.keys() & _ASSERTIONS) - {"type", "properties", "required"}
    is_empty = schema.get("properties") == {} and not schema.get("required") and not others
    return {**schema, "additionalProperties": False} if is_empty else schema


def _of_an_object(schema: object, pointer: str) -> Mapping[str, Any]:
    """`schema`, narrowed to objects."""
    kinds = schema.get("type", "object") if isinstance(schema, Mapping) else None
    if not isinstance(schema, Mapping) or "object" not in to_json(kinds):
        raise refusal("a tool's parameters must be the schema of an object", pointer)
    rest = {key: value for key, value in schema.items() if key not in ("type", "nullable")}
    if "$ref" in rest and "$schema" in rest and "/draft/20" not in str(rest["$schema"]):
        # Up to draft 7, a `type` beside `$ref` would be ignored.
        shared = {key: rest.pop(key) for key in list(rest) if key not in _ASSERTIONS}
        return {**shared, "type": "object", "allOf": [rest]}
    return {key: value for key, value in {**schema, "type": "object"}.items() if key != "nullable"}


def _is_tool(source: Mapping[str, Any]) -> bool:
    return not _lists_tools(source) and any(
        plain(key) in ("name", "function", "toolspec") for key in source
    )


def _lists_tools(source: Mapping[str, Any], level: int = 0) -> bool:
    if "type" in source or level > _MOST_LEVELS or any(plain(k) in ARGUMENTS for k in source):
        return False
    return any(
        (plain(key) in _LISTS and isinstance(value, list | tuple))
        or (
            plain(key) in _ENVELOPES
            and isinstance(inner := as_data(value), Mapping)
            and _lists_tools(inner, level + 1)
        )
        for key, value in source.items()
    )


def _parsed(text: str | bytes) -> Any:
    try:
        text = text if isinstance(text, str) else text.decode()
        return from_json(text.removeprefix("\ufeff"), parse_float=Decimal)
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise TypeError(f"Tools takes a list of tools, and {brief(text)} is not JSON") from None
