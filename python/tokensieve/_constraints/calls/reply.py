"""What a model wrote in one turn, and the messages that it makes in a chat's history."""

import dataclasses
import hashlib
import inspect
import json
import string
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set, ValuesView
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..._display import brief
from ..._errors import Error

_ID_CHARACTERS = string.ascii_letters + string.digits
# Mistral's templates refuse any other length.
_ID_LENGTH = 9


@dataclass(frozen=True, eq=False)
class ToolCall:
    """A call that a model wrote.

    Attributes:
        name: The tool's name.
        arguments: The arguments by name. Those of a function have its annotated types; others
            are plain JSON values.
        id: The call's id, where the format has one. In a `Reply` every call has one, but only
            those that the model wrote count when calls are compared.
    """

    __module__ = "tokensieve"

    name: str
    arguments: dict[str, Any]
    id: str | None = None
    _run: Callable[[], Any] | None = field(default=None, repr=False)
    _text: str | None = field(default=None, repr=False)
    """The JSON text of the arguments."""
    _is_id_made: bool = field(default=False, repr=False)

    def run(self) -> Any:
        """Calls the function, or makes an instance of the class, and returns the result."""
        if self._run is None:
            raise Error(f"{brief(self.name)} was given as a dict, so there is no function to run")
        return self._run()

    async def arun(self) -> Any:
        """Like `run`, but awaits a coroutine function, and runs any other in a thread."""
        import asyncio

        result = await asyncio.to_thread(self.run)
        return await result if inspect.isawaitable(result) else result

    def answer(self, result: object) -> dict[str, Any]:
        """The message that gives `result` back to the model.

        A string stays as it is, an exception is told by its type and its text, MCP's result gives
        its text if it has only that, and anything else is written as JSON.
        """
        if inspect.isawaitable(result):
            raise TypeError(f"the result of {brief(self.name)} must be awaited first")
        if isinstance(result, BaseException):
            result = f"{type(result).__name__}: {result}"
        elif type(result).__name__ == "CallToolResult":
            result = _mcp_result(result)
        content = result if isinstance(result, str) else _as_json(result)
        named = {} if self.id is None else {"tool_call_id": self.id}
        return {"role": "tool", **named, "name": self.name, "content": content}

    def _key(self) -> tuple[object, ...]:
        return self.name, self.arguments, None if self._is_id_made else self.id

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, ToolCall) else NotImplemented


@dataclass(frozen=True)
class Reply:
    """What a model wrote in one turn.

    Attributes:
        reasoning: Its reasoning without the markers, or None.
        content: Its words to the user, or None. Blank lines before them and white space after them
            are left out, as they are for the reasoning.
        calls: Its calls of tools, in their order.
        value: The value of the content, if there is a `response` schema and no call.
        usage: The `Usage` of `chat`.
        finish: "complete", or "closed_by_budget" if `max_tokens` of `chat` shaped the reply.
        confidence: From `chat`, as for a `Generation`. The pointers of the first call are "/0/name"
            and "/0/arguments/...". Those of a `value` are its own.
        overrides: From `chat`, as for a `Generation`.
    """

    __module__ = "tokensieve"

    reasoning: str | None
    content: str | None
    calls: list[ToolCall]
    value: Any = None
    usage: Any = None
    finish: str | None = None
    confidence: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    overrides: tuple[Any, ...] = field(default=(), repr=False, compare=False)

    @property
    def message(self) -> dict[str, Any]:
        """The reply as an assistant's message in OpenAI's form, for the history."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        for call in self.calls:
            function = {"name": call.name, "arguments": call._text or _as_json(call.arguments)}
            entry = {"id": call.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(entry)
        if not self.calls:
            message["content"] = self.content or ""
        return message


def made_id(salt: str, place: int, name: str) -> str:
    """An id for a call to which the model gave none."""
    digest = hashlib.sha256(ascii((salt, place, name)).encode()).digest()
    return "".join(_ID_CHARACTERS[byte % len(_ID_CHARACTERS)] for byte in digest[:_ID_LENGTH])


def _mcp_result(result: Any) -> object:
    data = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    parts = data.get("content")
    if not parts or any(part["type"] != "text" for part in parts):
        return data
    return "Error: " * bool(data.get("isError")) + "\n".join(part["text"] for part in parts)


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_as_data)
    # JSON has no key that is a tuple, and no cycle.
    except (TypeError, ValueError):
        return str(value)


def _as_data(value: Any) -> object:
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(type(value)):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    is_listed = isinstance(value, Set | Iterator | ValuesView | deque | range)
    return list(value) if is_listed else str(value)
