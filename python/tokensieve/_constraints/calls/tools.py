"""The constraint for a reply that calls tools."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from ..._display import brief, truncated
from ..._errors import ConstraintError
from ..._formats import ChatFormat
from ..._native import Tools as NativeTools
from ..._native import get_limits, list_tools
from ..base import Constraint, as_count
from ..json_text import as_data, as_text, child, data_or_name, from_json, refusal, to_json
from ..schema import AS_MEANT, JsonSchema, as_constraint, is_type, make_room_for, settled
from .reader import ReplyReader
from .reply import Reply, ToolCall, made_id
from .tool import Tool, python_tool

_STAND_IN = "<Python object "
_CONVERSATION = ("messages", "contents", "input", "system", "instructions")
"""The members of a request that say nothing of tools, and may be large or not be valid text."""


class Tools(Constraint):
    """A model's reply that calls `tools` with valid arguments. `parse` gives a list of `ToolCall`.

    Args:
        tools: Functions, classes such as Pydantic models, or tools as OpenAI, Anthropic, Gemini,
            Bedrock or MCP declare them. A listing or a request that holds them will do too.
        format: A `ChatFormat`; "hermes" (or "qwen"), "qwen_xml", "llama3", "mistral" or "harmony";
            or the pair of strings that stand around `{"name": ..., "arguments": ...}`. If the first
            of them holds `{name}`, the name stands there, and only the arguments come between.
        choice: "auto" allows free text and calls, "required" only calls, and "none" only text.
            A tool's name, or an API's dict for one, requires exactly one call of that tool.
        parallel: Whether a reply may hold more than one call.
        response: A schema or a Python type. A reply is then either calls, with no content, or
            content that obeys it.
        reasoning_tokens: After this many tokens of reasoning, the masks close its block.
        **options: Options of `JsonSchema`. Here `extra_properties` is "if_stated", `nullable` is
            True, and for arguments `property_order` is "any", unless they are given.
    """

    __module__ = "tokensieve"
    __slots__ = ("_native", "_response", "_tools")

    def __init__(
        self,
        tools: Iterable[object],
        format: ChatFormat | str | tuple[str, str] = "hermes",
        choice: str | Mapping[str, Any] = "auto",
        parallel: bool = True,
        response: object = None,
        reasoning_tokens: int | None = None,
        **options: Any,
    ) -> None:
        options = settled({**AS_MEANT, **options})
        self._response = schema = None if response is None else _schema(response, options)
        options.setdefault("property_order", "any")
        if reasoning_tokens is not None:
            reasoning_tokens = as_count("reasoning_tokens", reasoning_tokens)
        listed, requested, allows_parallel = _listed(tools, options)
        self._native = NativeTools(
            listed,
            (format._json,) if isinstance(format, ChatFormat) else format,
            requested if choice == "auto" and requested else to_json(choice, data_or_name),
            bool(parallel and allows_parallel),
            None if schema is None else schema._language,
            reasoning_tokens,
            options,
        )
        self._language = self._native.language()
        for tool in listed:
            make_room_for(tool.schema)
        allowed, mode, name, parallel = self._native.settings()
        by_name = {tool.name: tool for tool in listed}
        self._tools = {key: by_name[key] for key in allowed}
        self._fields = {
            "tools": [t.source if t.typed else t.declaration() for t in self._tools.values()],
            "format": format if isinstance(format, str | ChatFormat) else tuple(format),
            "choice": mode if name is None else {"name": name},
            "parallel": parallel,
            "response": schema and schema._fields,
            "reasoning_tokens": reasoning_tokens,
            **options,
        }

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's form, for a prompt. A function's description is its docstring."""
        formats = self._fields.get("formats", {})
        return [tool.definition(formats) for tool in self._tools.values()]

    def parse(self, text: str | bytes) -> list[ToolCall]:
        """The calls in the reply `text`. Raises `NoValidOutput` if it does not match."""
        return self._value(text)

    def read(self, text: str | bytes, salt: str = "") -> Reply:
        """The reasoning, the content and the calls of the reply `text`.

        Where the format writes no ids, they are made from each call's place and name, and `salt`.
        Give each turn its own to keep them unique in a conversation.

        Raises:
            NoValidOutput: The text does not match.
        """
        reasoning, content, calls = self._read(text)
        for at, call in enumerate(calls):
            if call.id is None:
                calls[at] = replace(call, id=made_id(salt, at, call.name), _is_id_made=True)
        value = self._response._value(content) if self._response and not calls else None
        return Reply(reasoning or None, content or None, calls, value)

    def reader(self, salt: str = "") -> ReplyReader:
        """Reads one reply as it is written. Its deltas add up to `read(text, salt).message`."""
        return ReplyReader(self._native.reader(), self._mismatch, salt)

    def _with(self, **changes: Any) -> "Tools":
        """The same tools, with other arguments of the constructor."""
        kept: dict[str, Any] = {"tools": list(self._tools.values()), "response": self._response}
        return Tools(**self._fields | kept | changes)

    def _read(self, text: str | bytes) -> tuple[str, str, list[ToolCall]]:
        if (parts := self._native.read(text)) is None:
            raise self._mismatch(text)
        reasoning, content, calls = parts
        made = [self._tools[it[0]].call(it[1], it[2], self._fields) for it in calls]
        return reasoning, content, made

    def _value(self, text: str | bytes) -> list[ToolCall]:
        return self._read(text)[2]

    def _plain_fields(self) -> dict[str, Any]:
        form = self._fields["format"]
        return self._fields | {
            "tools": [tool.declaration() for tool in self._tools.values()],
            "format": form.data if isinstance(form, ChatFormat) else form,
            "response": self._response and self._response._plain_fields(),
        }

    def _rebuild(self, kind: type[Constraint], fields: dict[str, Any]) -> None:
        form, response = fields["format"], fields.get("response")
        objects = {
            "tools": [Tool.stored(it) if isinstance(it, dict) else it for it in fields["tools"]],
            "format": ChatFormat(form) if isinstance(form, dict) else form,
            "response": response and JsonSchema(**response),
        }
        super()._rebuild(kind, fields | objects)

    def _key(self) -> Hashable:
        options = dict(self._fields)
        del options["tools"], options["response"]
        settings = [options.pop(key) for key in ("format", "parallel", "reasoning_tokens")]
        tools = [(it.name, it.schema, it.input, *it.formats.items()) for it in self._tools.values()]
        choice = to_json(options.pop("choice"))
        return *settings, choice, *tools, self._response, JsonSchema(True, **options)

    def _origin(self) -> object:
        return self._fields["tools"]

    def __repr__(self) -> str:
        fields = self._fields | {"response": self._response}
        if isinstance(fields["choice"], dict):
            fields["choice"] = fields["choice"]["name"]
        keys = ("format", "choice", "parallel", "response", "reasoning_tokens")
        shown = [f"{key}={brief(fields[key])}" for key in keys if fields[key] is not None]
        return f"Tools({brief(list(self._tools))}, {', '.join(shown)})"


def _schema(response: object, options: Mapping[str, Any]) -> JsonSchema:
    if isinstance(response, str | bytes) or is_type(response):
        return JsonSchema(response, **options)
    if not isinstance(schema := as_constraint(response, options), JsonSchema):
        raise TypeError(f"response must be a schema or a type, not {brief(response)}")
    return schema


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
    for at, (name, schema, pointer, description, grammar) in enumerate(declared):
        try:
            if _STAND_IN in schema:
                _check_is_json(from_json(schema), held)
            if name not in held:
                tool = Tool(name, schema, False, pointer, description=description, input=grammar)
            else:
                given = held[name]
                tool = given if isinstance(given, Tool) else python_tool(given, options)
                tool = replace(tool, pointer=pointer)
        except ConstraintError as error:
            within = error.location if isinstance(error.location, str) else ""
            raise type(error)(truncated(f"in tool {at}: {error}", 1000), pointer + within) from None
        tools.append(tool)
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
