"""Rewriting a chat into the shapes that one chat template reads, found by trying the template."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from .messages import Chat, json_of

_TEXT, _ARGUMENT, _RESULT = "tq7text", "tq7argument", "tq7result"


class _CallStyle(NamedTuple):
    """How a template wants tool calls."""

    needs_short_ids: bool
    empty: str | None
    """The content of a message that has only calls."""
    takes_text: bool
    """Whether the arguments are JSON text, and not a dict."""


class ChatTemplate:
    """One template, which `render` applies."""

    def __init__(self, source: object, render: Callable[[Chat], str]) -> None:
        self.source, self._render = source, render

    def adapt(self, chat: Chat) -> Chat:
        """`chat`, which is from `text_chat`, such that the template leaves none of it out."""
        chat = _with_current_tools(chat)
        if not any(quoted in str(self.source) for quoted in ("'developer'", '"developer"')):
            chat = [m | {"role": "system"} if m["role"] == "developer" else m for m in chat]
        if any("tool_calls" in message or message["role"] == "tool" for message in chat):
            if (style := self._call_style) is None:
                chat = _calls_as_text(chat, self._has_tool_role)
            else:
                chat = _with_calls(chat if self._has_parallel_calls else _singly(chat), style)
        return self._with_parts(chat)

    def _with_parts(self, chat: Chat) -> Chat:
        return list(map(_in_parts, chat)) if self._needs_parts else chat

    @cached_property
    def _needs_parts(self) -> bool:
        message = {"role": "user", "content": _TEXT}
        return _TEXT not in self._output([message]) and _TEXT in self._output([_in_parts(message)])

    @cached_property
    def _call_style(self) -> _CallStyle | None:
        """None if the template has no place for calls and their results."""
        for style in map(_CallStyle._make, product([False, True], ["", None], [False, True])):
            text = self._output(self._with_parts(_with_calls(_exchange(), style)))
            # Python's spelling of the dict, or the JSON text quoted once more, is the wrong one.
            is_misspelt = f"{{'key': '{_ARGUMENT}'" in text or f'\\"{_ARGUMENT}' in text
            if _ARGUMENT in text and _RESULT in text and not is_misspelt:
                return style
        return None

    @cached_property
    def _has_parallel_calls(self) -> bool:
        assert self._call_style is not None
        text = self._output(self._with_parts(_with_calls(_exchange(2), self._call_style)))
        return text.count(_ARGUMENT) >= 2 and text.count(_RESULT) >= 2

    @cached_property
    def _has_tool_role(self) -> bool:
        return _RESULT in self._output(self._with_parts(_calls_as_text(_exchange(), True)))

    def _output(self, chat: Chat) -> str:
        try:
            return self._render(chat)
        # A template is a program, and raises what it likes.
        except Exception:
            return ""


def _exchange(count: int = 1) -> Chat:
    """A question, `count` calls in one message, and their results."""
    function = {"name": "look_up", "arguments": {"key": _ARGUMENT}}
    ids = [f"call_0123456789abcde{n}" for n in range(count)]
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    result = {"role": "tool", "name": "look_up", "content": _RESULT}
    return [
        {"role": "user", "content": _TEXT},
        {"role": "assistant", "content": "", "tool_calls": calls},
        *(result | {"tool_call_id": each} for each in ids),
    ]


def _with_current_tools(chat: Chat) -> Chat:
    """`chat` with each call a function's, whose arguments are read, and each result named."""
    current: Chat = []
    calls: list[dict[str, Any]] = []
    for at, message in enumerate(map(dict, chat)):
        if "function_call" in message:
            message.setdefault("tool_calls", [{"function": message.pop("function_call")}])
        if "tool_calls" in message:
            given = enumerate(message["tool_calls"])
            calls = message["tool_calls"] = [_call(call, f"call_{at}_{n}") for n, call in given]
        elif message["role"] in ("tool", "function"):
            message["role"] = "tool"
            own = [call for call in calls if call["id"] == message.get("tool_call_id", call["id"])]
            if len(own) == 1:
                message.setdefault("tool_call_id", own[0]["id"])
                message.setdefault("name", own[0]["function"]["name"])
        current.append(message)
    return current


def _call(call: dict[str, Any], spare_id: str) -> dict[str, Any]:
    function = call.get("function", call)
    if isinstance(custom := call.get("custom"), dict):
        function = {"name": custom.get("name"), "arguments": {"input": custom.get("input")}}
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ValueError("a tool call needs the name of a function")
    arguments = function.get("arguments") or {}
    # A model does not always write valid JSON, and the history then holds what it wrote.
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    function = {"name": function["name"], "arguments": arguments}
    return {"id": spare_id, **call, "type": "function", "function": function}


def _with_calls(chat: Chat, style: _CallStyle) -> Chat:
    ids: dict[object, str] = {}

    def written_id(given: object) -> object:
        # Mistral's templates take only nine letters or digits.
        is_fine = not style.needs_short_ids or (len(str(given)) == 9 and str(given).isalnum())
        return given if is_fine else ids.setdefault(given, f"call{len(ids):05}")

    def written(call: dict[str, Any]) -> dict[str, Any]:
        arguments = call["function"]["arguments"]
        if style.takes_text and not isinstance(arguments, str):
            arguments = json_of(arguments)
        elif not style.takes_text and not isinstance(arguments, dict):
            arguments = {"arguments": arguments}
        function = call["function"] | {"arguments": arguments}
        return call | {"id": written_id(call["id"]), "function": function}

    chat = list(map(dict, chat))
    for message in chat:
        if "tool_calls" in message:
            message["tool_calls"] = list(map(written, message["tool_calls"]))
            message["content"] = message["content"] or style.empty
        if "tool_call_id" in message:
            message["tool_call_id"] = written_id(message["tool_call_id"])
    return chat


def _singly(chat: Chat) -> Chat:
    """`chat` with a message for each call, which its result follows."""
    turns: Chat = []
    rest = deque(chat)
    while rest:
        message = rest.popleft()
        if len(calls := message.get("tool_calls", ())) < 2:
            turns.append(message)
            continue
        results = []
        while rest and rest[0]["role"] == "tool":
            results.append(rest.popleft())
        for call in calls:
            turns.append(message | {"tool_calls": [call]})
            message = {"role": message["role"], "content": ""}
            own = (each for each in results if each.get("tool_call_id", call["id"]) == call["id"])
            if (result := next(own, None)) is not None:
                turns.append(result)
                results.remove(result)
        turns += results
    return turns


def _calls_as_text(chat: Chat, has_tool_role: bool) -> Chat:
    """`chat` with calls as lines of JSON, and results as the user's if they have no role."""
    result: Chat = []
    follows_tool = False
    for message in map(dict, chat):
        calls = [json_of(call["function"]) for call in message.pop("tool_calls", ())]
        message["content"] = "\n".join(filter(None, [message["content"], *calls]))
        is_tool = message["role"] == "tool" and not has_tool_role
        if is_tool:
            message = {"role": "user", "content": message["content"]}
        # Such templates often insist that the two sides take turns.
        if follows_tool and message["role"] == "user":
            result[-1]["content"] += "\n" + message["content"]
        else:
            result.append(message)
        follows_tool = is_tool
    return result


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    parts = [{"type": "text", "text": message["content"]}]
    return message if message["content"] is None else message | {"content": parts}
