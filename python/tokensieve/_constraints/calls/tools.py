"""The constraint for a reply that calls tools."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from ..._display import brief, truncated
from ..._errors import ConstraintError
from ..._native import Tools as NativeTools
from ..._native import get_limits, list_tools
from ..base import Constraint
from ..json_text import as_data, as_text, child, data_or_name, from_json, refusal, to_json
from ..schema import AS_MEANT, JsonSchema, settled
from .tool import Tool, ToolCall, python_tool

_STAND_IN = "<Python object "
_CONVERSATION = ("messages", "contents", "input", "system", "instructions")
"""The members of a request that say nothing of tools, and may be large or not be valid text."""


class Tools(Constraint):
    """A model's reply that calls `tools` with valid arguments. `parse` gives a list of `ToolCall`.

    Args:
        tools: Functions, classes such as Pydantic models, or tools as OpenAI, Anthropic, Gemini,
            Bedrock or MCP declare them. A listing or a request that holds them will do too.
        format: "hermes" (or "qwen"), "qwen_xml", "llama3", "mistral" or "harmony"; or the pair of
            strings that stand around `{"name": ..., "arguments": ...}`. If the first of them
            holds `{name}`, the name stands there, and only the arguments come between.
        choice: "auto" allows free text and calls, "required" only calls, and "none" only text.
            A tool's name, or an API's dict for one, requires exactly one call of that tool.
        parallel: Whether a reply may hold more than one call.
        **options: Options of `JsonSchema`, for the arguments. Here `extra_properties` is
            "if_stated" and `nullable` is True, unless they are given.
    """

    __module__ = "tokensieve"
    __slots__ = ("_options", "_reader", "_settings", "_tools")

    def __init__(
        self,
        tools: Iterable[object],
        format: str | tuple[str, str] = "hermes",
        choice: str | Mapping[str, Any] = "auto",
        parallel: bool = True,
        **options: Any,
    ) -> None:
        self._options = options = settled({**AS_MEANT, **options})
        listed, requested, allows_parallel = _listed(tools, options)
        chosen = requested if choice == "auto" and requested else to_json(choice, data_or_name)
        self._reader = NativeTools(
            listed, format, chosen, bool(parallel and allows_parallel), options
        )
        self._language = self._reader.language()
        allowed, mode, name, parallel = self._reader.settings()
        by_name = {tool.name: tool for tool in listed}
        self._tools = {key: by_name[key] for key in allowed}
        form = format if isinstance(format, str) else tuple(format)
        self._settings = (form, mode, name, parallel)
        self._fields = {
            "tools": [t.source if t.typed else t.declaration() for t in self._tools.values()],
            "format": form,
            "choice": mode if name is None else {"name": name},
            "parallel": parallel,
            **options,
        }

    def parse(self, text: str | bytes) -> list[ToolCall]:
        """The calls in the reply `text`. Raises `NoValidOutput` if it does not match."""
        return self._value(text)

    def _value(self, text: str | bytes) -> list[ToolCall]:
        if (calls := self._reader.parse(text)) is None:
            raise self._mismatch(text)
        return [self._tools[name].call(arguments, call_id) for name, arguments, call_id in calls]

    def _plain_fields(self) -> dict[str, Any]:
        return self._fields | {"tools": [tool.declaration() for tool in self._tools.values()]}

    def _rebuild(self, kind: type[Constraint], fields: dict[str, Any]) -> None:
        tools = [
            Tool(it["name"], it["schema"], it.get("derived", False)) if isinstance(it, dict) else it
            for it in fields["tools"]
        ]
        super()._rebuild(kind, fields | {"tools": tools})

    def _key(self) -> Hashable:
        schemas = tuple((tool.name, tool.schema) for tool in self._tools.values())
        return self._settings, schemas, JsonSchema(True, **self._options)

    def _origin(self) -> object:
        return self._fields["tools"]

    def __repr__(self) -> str:
        form, mode, name, parallel = self._settings
        settings = f"format={brief(form)}, choice={brief(name or mode)}, {parallel=}"
        return f"Tools({brief(list(self._tools))}, {settings})"


def _listed(source: object, options: dict[str, Any]) -> tuple[list[Tool], str | None, bool]:
    """The tools in `source`, a request's choice as JSON, and whether it allows parallel calls."""
    held: dict[str, object] = {}

    def stand_in(value: object) -> object:
        """The engine reads JSON, so any other object passes through it as a tool's name."""
        if not callable(value) and (data := as_data(value)) is not value:
            return data
        held[name := f"{_STAND_IN}{id(value)}>"] = value
        return {"name": name}

    if isinstance(source := as_data(source), str | bytes):
        text = as_text(source, "the list of tools")
    elif isinstance(source, Mapping):
        text = to_json({k: v for k, v in source.items() if k not in _CONVERSATION}, stand_in)
    elif isinstance(source, Iterable) and not isinstance(source, type):
        text = to_json(list(islice(source, get_limits()["tools"] + 1)), stand_in)
    else:
        text = to_json(source, stand_in)
    declared, choice, parallel = list_tools(text, options)

    tools = []
    for at, (name, schema, pointer) in enumerate(declared):
        try:
            if _STAND_IN in schema:
                _check_is_json(from_json(schema), held)
            tool = held[name] if name in held else Tool(name, schema)
            tool = tool if isinstance(tool, Tool) else python_tool(tool, options)
        except ConstraintError as error:
            within = error.location if isinstance(error.location, str) else ""
            raise type(error)(truncated(f"in tool {at}: {error}", 1000), pointer + within) from None
        tools.append(replace(tool, pointer=pointer))
    return tools, choice, parallel


def _check_is_json(schema: object, held: Mapping[str, object]) -> None:
    """Refuses a schema that has a stand-in for one of the `held` objects."""
    pending: list[tuple[str, Any]] = [("", schema)]
    while pending:
        pointer, value = pending.pop()
        if isinstance(value, dict) and isinstance(name := value.get("name"), str) and name in held:
            raise refusal(f"{brief(held[name])} is not a JSON value", pointer)
        if isinstance(value, dict | list):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [(child(pointer, key), member) for key, member in members]
