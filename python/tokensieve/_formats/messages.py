"""Chat histories in the shapes of OpenAI's API."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._display import brief

Message = Mapping[str, Any]
"""A chat message, with a "role" and a "content", in any of the shapes of OpenAI's API."""

Chat = list[dict[str, Any]]

# The types of part that are text, and the key that holds it.
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_BODIES = ("content", "tool_calls", "function_call", "refusal")
# What the openai package adds to a reply, and the API does not take back.
_REPLY_ONLY = ("annotations", "parsed")


def read_chat(prompt: object) -> Chat:
    """The messages of `prompt` as new dicts. Each has a "content", and no other value is None."""
    messages = list(map(_message, prompt)) if isinstance(prompt, Sequence) else []
    if not messages or None in messages:
        raise TypeError(
            'a prompt is a string or a list of messages, each with a "role" and a "content", '
            f"not {brief(prompt)}"
        )
    map_strings(check_text, messages)
    return list(filter(None, messages))


def check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"the prompt is not valid Unicode at offset {error.start}") from None


def text_of(message: Message) -> str | None:
    """The content of a message from `read_chat` as one string; None if not all of it is text."""
    content = message["content"] or message.get("refusal", "")
    if isinstance(content, str):
        return content
    texts = list(map(_text_of_part, content))
    return None if None in texts else "".join(filter(None, texts))


def flattened(chat: Chat) -> Chat:
    """`chat`, with a string for each content that is all text."""
    texts = map(text_of, chat)
    return [m if t is None else m | {"content": t} for m, t in zip(chat, texts, strict=True)]


def text_chat(prompt: object) -> Chat:
    """The messages of `prompt` for a model that reads only text. Each content is a string."""
    chat = flattened(read_chat(prompt))
    for at, message in enumerate(chat):
        if not isinstance(content := message["content"], str):
            part = next(part for part in content if _text_of_part(part) is None)
            kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        elif "audio" in message:
            kind = "audio"
        else:
            continue
        raise ValueError(
            f"message {at} has a part of type {brief(kind)}, but the model reads only text"
        )
    return chat


def is_open(message: Message) -> bool:
    """Whether an answer goes on from `message`, if it is the last, rather than after it."""
    return message["role"] == "assistant" and not {"tool_calls", "function_call"} & message.keys()


def _message(given: object) -> dict[str, Any] | None:
    fields = _plain(given)
    if not (isinstance(fields, dict) and isinstance(fields.get("role"), str)):
        return None
    # A dump of a reply that is empty has no content.
    if not (hasattr(given, "model_dump") or any(key in fields for key in _BODIES)):
        return None
    message = {k: v for k, v in fields.items() if v is not None and k not in _REPLY_ONLY}
    calls = message.pop("tool_calls", [])
    if not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise TypeError(f"tool_calls must be a list of calls, not {brief(calls)}")
    for call in calls:
        if isinstance(call.get("function"), dict):
            call["function"].pop("parsed_arguments", None)
    content = _content(message.get("content"), message["role"])
    return message | {"content": content} | ({"tool_calls": calls} if calls else {})


def _content(content: object, role: str) -> str | list[Any] | None:
    if content is None or isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else [content]
    if role in ("tool", "function") and not (parts and all(map(_is_part, parts))):
        # The function's result itself.
        return json_of(content)
    return parts


def json_of(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_part(value: object) -> bool:
    """Whether `value` is a part of a content, rather than a record that happens to have a type."""
    if not (isinstance(value, dict) and isinstance(kind := value.get("type"), str)):
        return False
    media = ("image", "audio", "video", "file", "document")
    has_data = bool(value.keys() & {kind, "source", "data", "url", "image_url", "file_id"})
    return _text_of_part(value) is not None or (has_data and any(m in kind for m in media))


def _text_of_part(part: object) -> str | None:
    if isinstance(part, Mapping):
        part = part.get(_TEXT_PARTS.get(str(part.get("type"))))
    return part if isinstance(part, str) else None


def _plain(value: Any) -> Any:
    """A copy of `value` in dicts and lists, also where it has the openai package's objects."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple | Iterator) else value


def map_strings(function: Callable[[str], object], value: Any) -> Any:
    """A copy of the dicts and lists in `value`, with `function` applied to each string and key."""
    if isinstance(value, dict):
        return {map_strings(function, k): map_strings(function, v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(function, item) for item in value]
    return function(value) if isinstance(value, str) else value
