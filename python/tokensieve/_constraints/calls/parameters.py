"""The arguments of a call as XML-like parameters: strings as bare text, other values as JSON."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from ..._display import brief
from ..._errors import LimitError
from ..base import Constraint
from ..composition import Alternation, Concatenation
from ..json_text import end_of_value, from_json
from ..pointers import child, inside, refusal
from ..regular import Choice, Regex
from ..schema import JsonSchema
from ..text import Text
from .raw_strings import Reader, Values, resolve

_ROOT = "urn:tokensieve:arguments"
_NOT_STRINGS = ["null", "boolean", "number", "array", "object"]
_ACROSS_PROPERTIES = (
    *("allOf", "anyOf", "oneOf", "not", "if", "enum", "const", "$dynamicRef", "$recursiveRef"),
    *("dependencies", "dependentRequired", "dependentSchemas", "patternProperties"),
    *("propertyNames", "minProperties", "maxProperties"),
)


class Dialect(NamedTuple):
    """How a model family writes one parameter."""

    before_key: str
    before_string: str
    before_json: str
    close: str
    is_padded: bool = False
    """Whether a line feed on each side of a value is layout, and no part of it."""


def _deepseek(tag: str) -> Dialect:
    return Dialect(f'<{tag} name="', '" string="true">', '" string="false">', f"</{tag}>")


DIALECTS = {
    "qwen_xml": Dialect("<parameter=", ">", ">", "</parameter>", is_padded=True),
    "minimax_xml": Dialect('<parameter name="', '">', '">', "</parameter>"),
    "glm_xml": Dialect(
        "<arg_key>", "</arg_key><arg_value>", "</arg_key><arg_value>", "</arg_value>"
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
}


class _Parameter(NamedTuple):
    strings: Constraint | bool
    others: JsonSchema | None


class Parameters:
    """The declared properties of an object, in order. `schema` must have been checked."""

    def __init__(self, schema: JsonSchema, dialect: Dialect) -> None:
        self._dialect = dialect
        self._options = schema._arguments()[1]
        self._text = schema._text
        self._parameters: dict[str, _Parameter] = {}
        root = from_json(self._text)
        try:
            body, pointer = _record(root, root, "")
            properties, required = body.get("properties", {}), body.get("required", ())
            additional = body.get("additionalProperties", body.get("unevaluatedProperties", True))
            reader, parts = Reader(root), []
            for key in dict.fromkeys([*properties, *required]):
                if key not in properties and additional is not True:
                    raise refusal(f"{brief(key)} is required, but not declared", pointer)
                place = child(pointer, "properties", key) if key in properties else None
                values = reader.values(properties.get(key, True), place or pointer)
                part = self._parameter(key, values, place)
                if part is not None:
                    parts.append(part if key in required else part.repeat(0, 1))
                elif key in required:
                    raise refusal(f"{brief(key)} is required, but has no valid value", pointer)
        except RecursionError:
            raise LimitError("a parameter's schema refers to itself, or nests too deeply") from None
        self.constraint: Constraint = Concatenation(parts)

    def _parameter(self, key: str, values: Values, place: str | None) -> Constraint | None:
        dialect = self._dialect
        others = self._others(place) if values.has_others else None
        self._parameters[key] = _Parameter(values.strings, others)
        forms = []
        if values.strings is not False:
            forms.append(dialect.before_string + self._string(values.strings))
        is_covered = values.strings is True and dialect.before_json == dialect.before_string
        if others is not None and not is_covered:
            pad = Regex("\n?" if dialect.is_padded else "")
            forms.append(Concatenation([dialect.before_json, pad, others, pad, dialect.close]))
        if not forms:
            return None
        return Concatenation([dialect.before_key, Choice([key]), Alternation(forms), Regex("\n?")])

    def _others(self, place: str | None) -> JsonSchema:
        schema: dict[str, Any] = {"type": _NOT_STRINGS}
        if place is not None:
            schema["$ref"] = f"{_ROOT}#{quote(place)}"
        resources = {**self._options.get("resources", {}), _ROOT: self._text}
        with inside(place or ""):
            return JsonSchema(schema, **{**self._options, "resources": resources})

    def _string(self, strings: Constraint | bool) -> Constraint:
        """The value and the closing tag."""
        close = self._dialect.close
        if not isinstance(strings, Constraint):
            return Text(until=close)
        value = strings & Text(excluding=[close])
        if not self._dialect.is_padded:
            return value + close
        # Without its layout, a value's own line feeds at either end would be taken for it.
        return (("\n" + value + "\n") | (value & Regex(r"(?s)(?!\n).*(?<!\n)"))) + close

    def read(self, text: str, start: int) -> tuple[str, int]:
        """The JSON text of the parameters at `start` in a text that matches, and their end."""
        dialect, members = self._dialect, []
        for key, parameter in self._parameters.items():
            opening = dialect.before_key + key + dialect.before_string
            if text.startswith(opening, start):
                value, end = self._read_value(parameter, text, start + len(opening))
                members.append(f"{json.dumps(key)}: {value}")
                start = text.index(dialect.close, end) + len(dialect.close)
                start += text.startswith("\n", start)
        return "{" + ", ".join(members) + "}", start

    def _read_value(self, parameter: _Parameter, text: str, start: int) -> tuple[str, int]:
        end = text.index(self._dialect.close, start)
        value = text[start:end].removeprefix("\n").removesuffix("\n")
        strings, others = parameter
        if others is not None and others.matches(value):
            return value, end
        if strings.matches(value) if isinstance(strings, Constraint) else strings:
            return json.dumps(value), end
        # A string inside this JSON value holds the closing tag.
        return read_json(text, start)


def read_json(text: str, start: int) -> tuple[str, int]:
    """The JSON string, array or object at `start`, as it is written, and its end."""
    begin = json.decoder.WHITESPACE.match(text, start).end()  # type: ignore[attr-defined]
    end = end_of_value(text, begin)
    return text[begin:end], end


def _record(root: Any, schema: Any, pointer: str) -> tuple[Mapping[str, Any], str]:
    """The schema that declares the properties, past any references, and its place."""
    if schema is True:
        return {}, pointer
    kinds = schema.get("type", "object") if isinstance(schema, Mapping) else ()
    if "object" not in kinds:
        raise refusal("XML parameters need a schema that allows an object", pointer)
    beside = ("properties", "required", "additionalProperties") if "$ref" in schema else ()
    for keyword in (*_ACROSS_PROPERTIES, *beside):
        if keyword in schema:
            reason = f"`{keyword}` cannot be enforced here on XML parameters"
            raise refusal(reason, child(pointer, keyword))
    if "$ref" in schema:
        return _record(root, *resolve(root, schema["$ref"], pointer))
    return schema, pointer
