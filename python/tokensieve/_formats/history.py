"""Rewriting a chat into the shapes that one chat template reads, found by trying the template."""

import itertools
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from .._errors import LimitError
from .messages import Chat, json_of

_TEXT, _ARGUMENT, _RESULT, _OTHER = "tq7text", "tq7argument", "tq7result", "tq7other"
_QUESTION = {"role": "user", "content": _TEXT}
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_Message = dict[str, Any]
_Placing = Callable[[_Message, str], _Message]


class CallStyle(NamedTuple):
    """How a template wants tool calls."""

    ids: str
    """One of "any", "short" (nine letters or digits) and "named" (only the id names the tool)."""
    empty: str | None
    """The content of a message that has only calls."""
    takes_text: bool
    """Whether the arguments are JSON text, and not a dict."""


class _Shape(NamedTuple):
    """What a template wants of any chat."""

    needs_reasoning: bool
    """Whether an assistant's message must have some, if only an empty text."""
    needs_system: bool
    parted: tuple[str, ...]
    """The roles whose content is a list of parts."""

    def of(self, chat: Chat) -> Chat:
        chat = list(map(dict, chat))
        if self.needs_system and not (chat and chat[0]["role"] in ("system", "developer")):
            chat.insert(0, {"role": "system", "content": ""})
        for message in chat:
            role = message["role"].replace("developer", "system")
            if role in self.parted and isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
            if role == "assistant" and self.needs_reasoning and not reasoning_of(message):
                message |= dict.fromkeys(_REASONING_KEYS, "")
        return chat


class ChatTemplate:
    """One template, which `render` applies."""

    def __init__(self, source: object, render: Callable[[Chat], str]) -> None:
        self.source, self._render = source, render
        self._placings: dict[tuple[bool, bool], _Placing | None] = {}

    def adapt(self, chat: Chat) -> Chat:
        """`chat`, which is from `text_chat`, such that the template leaves none of it out."""
        chat = with_current_tools(chat)
        if not any(quoted in str(self.source) for quoted in ("'developer'", '"developer"')):
            chat = [m | {"role": "system"} if m["role"] == "developer" else m for m in chat]
        if any("tool_calls" in message or message["role"] == "tool" for message in chat):
            if self.call_style is None:
                chat = calls_as_text(chat, self._has_tool_role)
            elif not self._has_tool_role:
                chat = results_as_text(chat)
            elif not self._has_parallel_calls:
                chat = _singly(chat)
            if self.call_style and not self._has_calls_beside_content:
                chat = [m | {"content": ""} if "tool_calls" in m else m for m in chat]
        return self.spell(self.with_system(chat))

    def with_system(self, chat: Chat) -> Chat:
        """`chat`, with the system's messages as the user's if the template would drop them."""
        if any(message["role"] == "system" for message in chat) and not self._has_system_role:
            return _system_as_text(chat)
        return chat

    def spell(self, chat: Chat) -> Chat:
        """The same messages, with their calls, reasoning and content as the template reads them."""
        if any("tool_calls" in message for message in chat) and self.call_style:
            chat = _with_calls(chat, self.call_style)
        return self._shape.of(list(map(self._with_reasoning, chat)))

    @cached_property
    def _shape(self) -> _Shape:
        chat = [_QUESTION, {"role": "assistant", "content": _OTHER}]
        parted = [(), ("system", "user", "assistant", "tool"), ("user",), ("assistant",)]
        shapes = list(map(_Shape._make, itertools.product([False, True], [False, True], parted)))
        for words, shape in itertools.product([(_TEXT, _OTHER), (_TEXT,)], shapes):
            text = self._output(shape.of(chat[: len(words)]))
            if all(word in text and f"'text': '{word}" not in text for word in words):
                return shape
        return shapes[0]

    @cached_property
    def _has_system_role(self) -> bool:
        system = {"role": "system", "content": _OTHER}
        return _OTHER in self._output(self._shape.of([system, _QUESTION]))

    @cached_property
    def call_style(self) -> CallStyle | None:
        """None if the template has no place for calls."""

        def merits(style: CallStyle) -> tuple[bool, ...]:
            exchange = _with_calls(_exchange(), style)
            whole = self._output(self._shape.of(exchange))
            calling = self._output(self._shape.of(exchange[:2]))
            text = calling + whole
            short = _with_calls(_exchange(prefix="c"), style)
            return (
                _ARGUMENT in text,
                "look_up" in (calling or whole).rpartition(_TEXT)[2],
                # Python's spelling of the dict, or the JSON text quoted once more, is wrong.
                f"{{'key': '{_ARGUMENT}'" not in text and f'\\"{_ARGUMENT}' not in text,
                _RESULT in whole and _RESULT in self._output(self._shape.of(short)),
            )

        styles = itertools.product(["any", "short", "named"], ["", None], [False, True])
        found = {}
        for style in map(CallStyle._make, styles):
            found[style] = merits(style)
            if all(found[style]):
                break
        best = max(found, key=found.__getitem__)
        return best if found[best][0] else None

    @cached_property
    def _has_parallel_calls(self) -> bool:
        text = self._output(self.spell(_exchange(2)))
        return text.count(_ARGUMENT) >= 2 and text.count(_RESULT) >= 2

    @cached_property
    def _has_calls_beside_content(self) -> bool:
        question, calling, _ = _exchange()
        return _ARGUMENT in self._output(self.spell([question, calling | {"content": _OTHER}]))

    @cached_property
    def _has_tool_role(self) -> bool:
        chat = _exchange() if self.call_style else calls_as_text(_exchange(), True)
        return _RESULT in self._output(self.spell(chat))

    def _with_reasoning(self, message: _Message) -> _Message:
        reasoning = reasoning_of(message)
        if not reasoning:
            return message
        bare = {key: value for key, value in message.items() if key not in _REASONING_KEYS}
        kind = "tool_calls" in message, bool(message["content"])
        if kind not in self._placings:
            self._placings[kind] = self._placing(*kind)
        place = self._placings[kind]
        return place(bare, reasoning) if place else bare

    def _placing(self, has_calls: bool, has_content: bool) -> _Placing | None:
        """How such a message holds reasoning for the template. None if it must hold none."""
        message: _Message = {"role": "assistant", "content": _RESULT if has_content else ""}
        if has_calls and self.call_style:
            [message] = _with_calls([_exchange()[1] | message], self.call_style)
        for place in _PLACINGS:
            text = self._output(self._shape.of([_QUESTION, place(message, _OTHER)]))
            is_dumped = any(f": {quote}{_OTHER}" in text for quote in "'\"")
            if _OTHER in text and not is_dumped and (_ARGUMENT in text or not has_calls):
                return place
        # It may still show in a chat that goes on.
        usual = _PLACINGS[0]
        return usual if self._output(self._shape.of([_QUESTION, usual(message, _OTHER)])) else None

    def _output(self, chat: Chat) -> str:
        try:
            return self._render(chat)
        except LimitError:
            raise
        # A template is a program, and raises what it likes.
        except Exception:
            return ""


def reasoning_of(message: _Message) -> str:
    """An assistant's reasoning, under any of the names that APIs give it."""
    texts = (message.get(key) for key in _REASONING_KEYS if message["role"] == "assistant")
    return next((text for text in texts if text and isinstance(text, str)), "")


def _under(key: str) -> _Placing:
    return lambda message, reasoning: message | {key: reasoning}


def _as_part(message: _Message, reasoning: str) -> _Message:
    texts = [{"type": "text", "text": message["content"]}] if message["content"] else []
    return message | {"content": [{"type": "thinking", "thinking": reasoning}, *texts]}


def _as_block(message: _Message, reasoning: str) -> _Message:
    texts = [{"type": "response", "text": message["content"]}] if message["content"] else []
    return message | {"content": {"blocks": [{"type": "thoughts", "text": reasoning}, *texts]}}


_PLACINGS = (*map(_under, (*_REASONING_KEYS, "thought", "tool_plan")), _as_part, _as_block)


def _exchange(count: int = 1, prefix: str = "call_0123456789abcde") -> Chat:
    """A question, `count` calls in one message, and their results."""
    function = {"name": "look_up", "arguments": {"key": _ARGUMENT}}
    ids = [f"{prefix}{n}" for n in range(count)]
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    result = {"role": "tool", "name": "look_up", "content": _RESULT}
    return [
        _QUESTION,
        {"role": "assistant", "content": "", "tool_calls": calls},
        *(result | {"tool_call_id": each} for each in ids),
    ]


def with_current_tools(chat: Chat) -> Chat:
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


def _with_calls(chat: Chat, style: CallStyle) -> Chat:
    ids: dict[str, str] = {}
    numbers = itertools.count()

    def written_id(call: dict[str, Any]) -> object:
        given = str(call["id"])
        if style.ids == "named":
            ids[given] = f"functions.{call['function']['name']}:{next(numbers)}"
        elif style.ids == "short" and not (len(given) == 9 and given.isalnum()):
            ids[given] = f"call{next(numbers):05}"
        return ids.get(given, call["id"])

    def written(call: dict[str, Any]) -> dict[str, Any]:
        arguments = call["function"]["arguments"]
        if style.takes_text and not isinstance(arguments, str):
            arguments = json_of(arguments)
        elif not style.takes_text and not isinstance(arguments, dict):
            arguments = {"arguments": arguments}
        function = call["function"] | {"arguments": arguments}
        return call | {"id": written_id(call), "function": function}

    chat = list(map(dict, chat))
    for message in chat:
        if "tool_calls" in message:
            message["tool_calls"] = list(map(written, message["tool_calls"]))
            message["content"] = message["content"] or style.empty
        if str(message.get("tool_call_id")) in ids:
            message["tool_call_id"] = ids[str(message["tool_call_id"])]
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


def calls_as_text(chat: Chat, has_tool_role: bool) -> Chat:
    """`chat` with calls as lines of JSON, and results as the user's if they have no role."""
    chat = list(map(dict, chat))
    for message in chat:
        calls = [json_of(call["function"]) for call in message.pop("tool_calls", ())]
        message["content"] = "\n".join(filter(None, [message["content"], *calls]))
    return chat if has_tool_role else results_as_text(chat)


def results_as_text(chat: Chat) -> Chat:
    return _as_users(chat, "tool", "\n")


def instructed(chat: Chat, paragraphs: list[str]) -> Chat:
    """`chat` with `paragraphs` at the end of its system message."""
    if not paragraphs:
        return chat
    has_own = chat[0]["role"] in ("system", "developer")
    first = chat[0] if has_own else {"role": "system", "content": ""}
    content, text = first["content"], "\n\n".join(filter(None, paragraphs))
    if isinstance(content, list):
        content = [*content, {"type": "text", "text": f"\n\n{text}"}]
    else:
        content = "\n\n".join(filter(None, [content, text]))
    return [first | {"content": content}, *chat[has_own:]]


def _system_as_text(chat: Chat) -> Chat:
    return _as_users(chat, "system", "\n\n")


def _as_users(chat: Chat, role: str, gap: str) -> Chat:
    """`chat` with the messages of `role` as the user's."""
    result: Chat = []
    follows = False
    for message in chat:
        has_role = message["role"] == role
        message = {"role": "user", "content": message["content"]} if has_role else dict(message)
        # Such templates often insist that the two sides take turns.
        if follows and message["role"] == "user" and isinstance(message["content"], str):
            result[-1]["content"] += gap + message["content"]
        else:
            result.append(message)
        follows = has_role
    return result
