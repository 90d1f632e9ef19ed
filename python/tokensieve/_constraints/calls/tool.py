"""One tool, from a function, a class or a dict, and one call of it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError, Error
from ..json_text import from_json, to_json
from ..schema import JsonSchema

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


@dataclass(frozen=True)
class ToolCall:
    """A call that a model wrote.

    Attributes:
        name: The tool's name.
        arguments: The arguments by name. Those of a function have its annotated types; others
            are plain JSON values.
        id: The call's id, where the format has one.
    """

    __module__ = "tokensieve"

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    _run: Callable[[], Any] | None = field(default=None, repr=False, compare=False)

    def run(self) -> Any:
        """Calls the function, or makes an instance of the class, and returns the result."""
        if self._run is None:
            raise Error(f"{brief(self.name)} was given as a dict, so there is no function to run")
        return self._run()


@dataclass(frozen=True)
class _Frozen:
    """The text of a schema that is known to be an object's."""

    text: str


class Tool:
    """A name and the schema of its arguments."""

    def __init__(self, source: object, options: Mapping[str, Any]) -> None:
        self.source: Any = source
        """What makes an equal tool, whatever happens to the original."""
        if isinstance(source, Mapping):
            self.name, schema = _declared(source)
            self.schema = JsonSchema(schema, **options)
            self.source = {"name": self.name, "parameters": _Frozen(self.schema._text)}
        elif callable(source):
            self.name = _name_of(source)
            self.schema = JsonSchema(_arguments_type(source, self.name), **options)
            if not _is_object(from_json(self.schema._text)):
                raise ConstraintError(f"{brief(source)} has no named fields to be arguments")
        else:
            raise TypeError(f"a tool is a function, a class or a dict, not {brief(source)}")

    def stored(self, plain: bool) -> object:
        """The function or class, or else the name and the schema's text."""
        is_data = plain or isinstance(self.source, Mapping)
        return {"name": self.name, "schema": self.schema._text} if is_data else self.source

    @staticmethod
    def source_of(stored: object) -> object:
        """What makes the tool that was `stored`."""
        if isinstance(stored, Mapping):
            return {"name": stored["name"], "parameters": _Frozen(stored["schema"])}
        return stored

    def call(self, arguments: str, call_id: str | None) -> ToolCall:
        """The call with `arguments`, a JSON text that the schema allows."""
        value = self.schema._value(arguments)
        if isinstance(self.source, Mapping):
            return ToolCall(self.name, value, call_id)
        if isinstance(self.source, type):
            run = partial(self.schema._value, arguments)
            return ToolCall(self.name, from_json(arguments), call_id, run)
        return ToolCall(self.name, value, call_id, partial(_invoke, self.source, value))


def _declared(source: Mapping[str, Any]) -> tuple[str, object]:
    """The name and schema in an OpenAI tool, flat or nested, or in an Anthropic or MCP one."""
    function = source.get("function", source)
    if source.get("type", "function") != "function" or not isinstance(function, Mapping):
        raise ConstraintError('only tools of type "function" have a schema to enforce', "/type")
    name = function.get("name")
    if not isinstance(name, str) or not name:
        raise ConstraintError('a tool needs a "name"', "/name")
    schema = next((function[key] for key in _SCHEMA_KEYS if function.get(key) is not None), None)
    if isinstance(schema, _Frozen):
        return name, schema.text
    if schema is None or schema == {}:
        return name, _NO_ARGUMENTS
    if not isinstance(schema, Mapping) or "object" not in to_json(schema.get("type", "object")):
        raise ConstraintError("a tool's parameters must be the schema of an object", "/parameters")
    return name, {**schema, "type": "object"}


def _is_object(schema: Mapping[str, Any]) -> bool:
    return "properties" in schema or "$ref" in schema or "allOf" in schema


def _name_of(function: object) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    name: str = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>":
        raise ConstraintError("a lambda has no name for the model to call it by; use `def`")
    return name


def _arguments_type(source: Callable[..., object], name: str) -> type:
    from ..types.signatures import parameters_of

    return source if isinstance(source, type) else parameters_of(source, name)


def _invoke(function: Callable[..., object], arguments: dict[str, Any]) -> object:
    named = dict(arguments)
    parameters = inspect.signature(function).parameters.values()
    ordered = [named.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    return function(*ordered, **named)
