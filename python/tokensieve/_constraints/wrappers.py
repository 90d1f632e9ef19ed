"""Finds the schema in what an API wraps around it, such as OpenAI's `response_format`.

The specification skips unknown keywords, so by its rules a wrapper allows any JSON. Invariant: an
object that has a keyword of its own is never unwrapped, whatever else it holds.
"""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from .._display import brief
from .._errors import ConstraintError, LimitError
from .gemini import from_gemini, is_gemini
from .json_text import check_size, from_json, to_json
from .pointers import child, refusal

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
KEYWORDS = frozenset(
    """$ref $recursiveRef $dynamicRef definitions $defs allOf anyOf oneOf not if then else type enum
    const minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern
    format properties patternProperties additionalProperties unevaluatedProperties propertyNames
    required minProperties maxProperties dependencies dependentRequired dependentSchemas prefixItems
    items additionalItems unevaluatedItems contains minContains maxContains minItems maxItems
    uniqueItems contentEncoding""".split()  # noqa: SIM905
)
_ANNOTATIONS = frozenset(
    """id title description default example examples deprecated readOnly writeOnly nullable strict
    contentMediaType contentSchema""".split()  # noqa: SIM905
)
_DESCRIBE_FIELDS = ("properties", "$ref", "allOf", "anyOf", "oneOf")
_DEFINITIONS = {"definitions", "$defs"}
_OFTEN_MISPLACED = {"required", "additionalProperties"}

# These are keys as `plain` spells them.
ARGUMENTS = ("parameters", "parametersjsonschema", "inputschema", "schema", "jsonschema")
_HOLD_A_SCHEMA = (*ARGUMENTS, "json", "guidedjson", "responseschema", "responsejsonschema")
_HOLD_A_WRAPPER = (
    *("responseformat", "text", "format", "outputformat", "outputconfig", "textformat"),
    *("structure", "generationconfig", "config", "structuredoutputs", "extrabody", "body"),
    *("function", "toolspec"),
)
_HOLD_DATA = ("default", "example", "examples", "contentschema", "inputexamples")
_MARK_A_REQUEST = ("messages", "contents", "model", "jsonrpc", "tools", "functiondeclarations")

_NAMES_A_SCHEMA = re.compile("schema|param|^arg|input|output|format")
_LOOSE_TYPES = (*_TYPES, "str", "int", "float", "bool", "dict", "list")
_MOST_LEVELS = 8

_USUAL_STARTS = ('{"type": "object"', '{"type":"object"')
_USUAL_TYPES = tuple(f'"type": "{name}"' for name in _TYPES)
_USUAL_HOLDERS = ('"properties": ', '"properties":', '"items": ')
_USUAL_KEYWORD = re.compile(
    rf'"(?:type": ?"(?:{"|".join(_TYPES)})"|(?:properties|items|\$defs|\$ref|a(?:ll|ny)Of|oneOf)":)'
).search
_FIRST_TYPE = re.compile(r'"type(?:_?"\s*:\s*"|_"\s*:\s*(?=[0-9]))(.)').search


def unwrapped(text: str, extra_properties: object) -> str:
    """The JSON text of the schema that `text` is or wraps, under that option of `JsonSchema`."""
    # Parsing here would slow every compile. What precedes the first inner brace is the root's own.
    is_as_meant = extra_properties == "if_stated"
    if not is_as_meant and text.startswith(_USUAL_STARTS):
        return text
    head = text[: text.find("{", 1)]
    if not is_as_meant and _USUAL_TYPES[0] in head:
        return text
    if head.endswith(_USUAL_HOLDERS) or (
        not is_as_meant and (head.endswith('"definitions": ') or _USUAL_KEYWORD(head))
    ):
        if text.startswith(_USUAL_TYPES, text.find('"type')):
            return text
        initial = _FIRST_TYPE(text)
        # In Gemini's dialect every type is in upper case, or a number.
        if initial is None or initial[1].islower():
            return text
    check_size(len(text), "the schema")
    try:
        document = from_json(text, parse_float=Decimal)
    except (json.JSONDecodeError, LimitError):
        return text
    schema = schema_in(document, extra_properties in (None, True), refuses_shell=is_as_meant)
    return text if schema is document else to_json(schema)


def schema_in(
    document: Any, is_literal: bool, pointer: str = "", refuses_shell: bool = True
) -> Any:
    """`document` if it is a schema, or else the one schema that it wraps.

    Raises `ConstraintError` for a wrapper of none or of several, and for a schema under an unknown
    key. If `is_literal`, such a key is an annotation unless the names suggest a wrapper.
    """
    found = list(_schemas(document, pointer, 0))
    if not found:
        if isinstance(document, Mapping):
            _check_wraps_nothing(document, is_literal, pointer)
        return document
    (place, schema), *others = found
    if other := next((at for at, also in others if to_json(also) != to_json(schema)), None):
        reason = f"there are schemas at both {brief(place)} and {brief(other)}; pass one by itself"
        raise ConstraintError(reason, other)
    if refuses_shell and isinstance(schema, Mapping):
        _check_is_no_shell(schema, place)
    return schema


def plain(key: object) -> str:
    """One spelling for `input_schema` and `inputSchema`."""
    return str(key).replace("_", "").lower()


def as_data(source: object) -> Any:
    """An SDK's object as the dict that the SDK would send. Anything else is returned as it is."""
    # `Annotated[Model, ...]` has its model's attributes, but its type does not.
    dump = getattr(type(source), "model_dump", None)
    return source if dump is None else dump(source, by_alias=True, exclude_none=True)


def sdk_wrapper(source: object) -> Mapping[str, Any] | None:
    """The data of an SDK's object that is a schema or wraps one."""
    data = as_data(source)
    return data if data is not source and any(_schemas(data, "", 0)) else None


def misplaced_schema(document: Mapping[str, Any]) -> str | None:
    """The first key that holds something like a schema, at any depth, or is named as if it did."""
    for key, value in document.items():
        if plain(key) in _HOLD_DATA or str(key).startswith(("x-", "$")):
            continue
        is_filled = isinstance(value, Mapping | list | tuple | type) and bool(value)
        if (is_filled and _NAMES_A_SCHEMA.search(plain(key))) or _holds_a_schema(_decoded(value)):
            return key
    return None


def check_fields_are_listed(schema: object, pointer: str) -> None:
    """Refuses the schema of an object if its fields stand among its keywords."""
    if isinstance(schema, Mapping) and not any(key in schema for key in _DESCRIBE_FIELDS):
        for key, value in schema.items():
            is_known = key in KEYWORDS or plain(key) in (*_HOLD_A_SCHEMA, *_HOLD_A_WRAPPER, "defs")
            if not is_known and misplaced_schema({key: value}):
                raise _unenforced(key, pointer)


def _schemas(value: Any, pointer: str, level: int) -> Iterator[tuple[str, Any]]:
    """The schema that `value` is, or those that it holds under known keys, with their places."""
    if not isinstance(value := _decoded(value), Mapping) or level > _MOST_LEVELS:
        return
    if is_gemini(value):
        yield pointer, from_gemini(value)
        return
    keywords = _keywords(value)
    if keywords - _OFTEN_MISPLACED or (keywords and "name" not in value):
        yield pointer, value
        return

    found: list[tuple[str, Any]] = []
    for key, member in value.items():
        name, place = plain(key), child(pointer, key)
        if name not in (*_HOLD_A_SCHEMA, *_HOLD_A_WRAPPER):
            continue
        if name == "responseschema":
            member = from_gemini(member)
        inner = list(_schemas(member, place, level + 1))
        if not inner and name in _HOLD_A_SCHEMA and isinstance(member, Mapping | bool):
            if isinstance(member, Mapping):
                _check_wraps_nothing(member, False, place)
            inner = [(place, member)]
        found += inner
    if found and keywords:
        stray = min(keywords)
        reason = f"`{stray}` stands beside the schema; move it into {brief(found[0][0])}"
        raise refusal(reason, child(pointer, stray))
    if keywords:
        yield pointer, value
    elif not found and value.get("type") == "json_object":
        yield pointer, {"type": "object"}
    yield from found


def _keywords(value: Mapping[str, Any]) -> set[str]:
    """Its keys that are keywords. Wrappers have other uses for three of those names."""
    keys = {key for key in value if key in KEYWORDS}
    if isinstance(value.get("type"), str | None) and value.get("type") not in _TYPES:
        keys.discard("type")
    if not isinstance(value.get("format"), str) or value["format"] in ("", "json"):
        keys.discard("format")
    if not isinstance(value.get("required"), list | tuple):
        keys.discard("required")
    return keys


def _check_wraps_nothing(document: Mapping[str, Any], is_literal: bool, pointer: str) -> None:
    """For an object in which neither a keyword nor a known key was found."""
    is_named = isinstance(document.get("name"), str)
    is_request = any(plain(key) in _MARK_A_REQUEST for key in document)
    if (key := misplaced_schema(document)) is not None and (
        is_named or is_request or not is_literal or _NAMES_A_SCHEMA.search(plain(key))
    ):
        raise _unenforced(key, pointer)
    is_typed = document.get("type") in ("json_schema", "function", "custom")
    if is_typed or (not is_literal and (is_named or is_request)):
        raise refusal("this is no schema and holds none; for any JSON, pass {}", pointer)
    if is_literal:
        return
    known = _ANNOTATIONS | KEYWORDS
    unknown = (key for key in document if key not in known and not str(key).startswith(("x-", "$")))
    # A misspelt keyword marks a schema, whose warnings name it.
    if (key := next(unknown, None)) is not None and _meant_keyword(key) is None:
        raise _unenforced(key, pointer)


def _check_is_no_shell(schema: Mapping[str, Any], pointer: str) -> None:
    """Refuses a schema that allows any value or any object, while the real one stands beside it."""
    keywords = _keywords(schema)
    if keywords and keywords <= _DEFINITIONS and any(schema[key] for key in keywords):
        reason = "these definitions are not used, so any JSON would match; add a `$ref` to one"
        raise refusal(reason, child(pointer, min(keywords)))
    if keywords <= {"type", "required", *_DEFINITIONS} and schema.get("type") in ("object", None):
        held = {k: v for k, v in schema.items() if k not in KEYWORDS and _holds_a_schema(v)}
        if (key := misplaced_schema(held)) is not None:
            raise _unenforced(key, pointer)


def _meant_keyword(key: object) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(str(key)[:100], sorted(KEYWORDS), cutoff=0.85)), None)


def _unenforced(key: str, pointer: str) -> ConstraintError:
    if meant := _meant_keyword(key):
        return refusal(f"{brief(key)} is no keyword; did you mean `{meant}`?", child(pointer, key))
    is_listing = plain(key) in ("tools", "functions", "functiondeclarations", "toolconfig")
    fix = "give a list of tools to `Tools`" if is_listing else "list fields under `properties`"
    reason = f"{brief(key)} is no keyword, so what it holds would not be enforced"
    return refusal(f"{reason}: pass one schema by itself, or {fix}", child(pointer, key))


def _decoded(value: Any) -> Any:
    """The object that a string spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return from_json(value, parse_float=Decimal)
        except json.JSONDecodeError:
            pass
    return value


def _holds_a_schema(value: object) -> bool:
    pending, seen = [value], set()
    while pending:
        if not isinstance(value := pending.pop(), Mapping | list | tuple) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Mapping):
            kind = value.get("type")
            if isinstance(kind, str) and kind.lower() in _LOOSE_TYPES:
                return True
            if any(key in value for key in (*_DESCRIBE_FIELDS, "enum")):
                return True
        pending += value.values() if isinstance(value, Mapping) else value
    return False
