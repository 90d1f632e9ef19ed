"""One request, and how it gives way to what a server turns out to refuse."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._errors import RemoteError
from .._formats.messages import Chat, is_open, json_of, text_of

TextPrompt = str | Chat

_REFUSED = (400, 422)
_NO_ENDPOINT = (404, 405, 501)
_WANTS_CHAT = re.compile("chat model|chat/completions|OperationNotSupported")
_ABOUT_SCHEMA = re.compile("schema|response_format|grammar", re.IGNORECASE)
_ABOUT_LENGTH = re.compile("max_(completion_)?tokens|context", re.IGNORECASE)
# Below this, a refusal of the length is not put down to the room for reasoning.
_LEAST_RESERVE = 256


@dataclass(frozen=True)
class Refusal:
    """Why a request failed. It has no secrets in it."""

    error: RemoteError
    message: str
    param: str | None = None

    def names(self, parameter: str) -> bool:
        if self.param:
            return parameter in re.findall(r"\w+", self.param)
        # A schema may have a property of that name.
        is_named = re.search(rf"\b{parameter}\b", self.message)
        return bool(is_named) and not _ABOUT_SCHEMA.search(self.message)


@dataclass(frozen=True)
class Request:
    prompt: TextPrompt
    written: str
    is_chat: bool
    max_tokens: int
    options: Mapping[str, Any]
    optional: frozenset[str] = frozenset()
    """The options without which the answer is still the one that the user asked for."""
    schema: Mapping[str, Any] | None = None
    refused: frozenset[str] = frozenset()
    """Parameters, and the role "developer", that the server does not take."""
    reserve: int = 0
    """Tokens for reasoning, on top of `max_tokens`."""

    @property
    def length(self) -> int:
        """The most tokens that the server may generate."""
        return self.max_tokens + self.reserve

    @property
    def sent(self) -> dict[str, Any]:
        """The options that go to the server."""
        return {k: v for k, v in self.options.items() if k not in self.refused & self.optional}

    @property
    def opening(self) -> str:
        """The part of the assistant's message that is sent for the server to continue."""
        last = self.messages()[-1:] if self.is_chat else []
        return (text_of(last[0]) or "") if last and is_open(last[0]) else ""

    def arguments(self) -> dict[str, Any]:
        """Those of the endpoint's `create`."""
        is_new = self.is_chat and "max_tokens" in self.refused
        body: dict[str, Any] = {"max_completion_tokens" if is_new else "max_tokens": self.length}
        if self.schema is not None:
            described = {"name": "answer", "schema": self.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
            if not self.is_chat:
                # This is what llama.cpp reads there.
                body["json_schema"] = self.schema
        if self.is_chat:
            return self.sent | {"messages": self.messages(), "extra_body": body}
        return self.sent | {"prompt": f"{self.prompt}{self.written}", "extra_body": body}

    def messages(self) -> Chat:
        prompt, written = self.prompt, self.written
        given = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        messages = list(map(self._message, given))
        if is_open(last := messages[-1]) and (text := text_of(last)) is not None:
            messages, written = messages[:-1], text + written
        return [*messages, {"role": "assistant", "content": written}] if written else messages

    def _message(self, given: dict[str, Any]) -> dict[str, Any]:
        message = dict(given)
        if message["role"] == "developer" and "developer" in self.refused:
            message["role"] = "system"
        if "tool_calls" in message:
            message["tool_calls"] = list(map(_call, message["tool_calls"]))
        elif not message["content"] and "function_call" not in message:
            message["content"] = text_of(message)
        return message

    def after(self, refusal: Refusal) -> "Request | None":
        """What to send instead, if anything may help."""
        status, message = refusal.error.status, refusal.message
        is_refused = status in _REFUSED
        if not self.is_chat and (
            status in _NO_ENDPOINT or (is_refused and _WANTS_CHAT.search(message))
        ):
            return replace(self, is_chat=True)
        if not is_refused or "content_filter" in message:
            return None
        names = [name for name in self.sent if name in self.optional and refusal.names(name)]
        if self.is_chat and "max_completion_tokens" in message:
            names.append("max_tokens")
        if self.is_chat and "developer" in message:
            names += {"developer"} & {each["role"] for each in self.messages()}
        if new := set(names) - self.refused:
            return replace(self, refused=self.refused | new)
        if self.reserve > _LEAST_RESERVE and _ABOUT_LENGTH.search(message):
            return replace(self, reserve=self.reserve // 2)
        return None if self.schema is None else replace(self, schema=None)


def _call(call: dict[str, Any]) -> dict[str, Any]:
    """The API takes a call's arguments only as JSON text."""
    function = call.get("function")
    if not isinstance(function, dict) or isinstance(function.get("arguments"), str):
        return call
    return call | {"function": function | {"arguments": json_of(function.get("arguments") or {})}}
