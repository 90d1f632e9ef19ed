"""Tools, calls and results as the text of messages, where a template has no place for them."""

import re
from collections.abc import Sequence
from typing import Any

from .format import ChatFormat
from .history import instructed, results_as_text, with_current_tools
from .messages import Chat, Message, flattened, json_of, read_chat, text_of

_SHOWN_CALL = '{"name": "tool_name", "arguments": {"parameter": "value"}}'
_REMINDER = "If you need no other tool, answer in plain words, without tags"
_LONGEST_REPEATED = 300
_CLOSING_TAG = re.compile(r"</(?=(?:tools|tool_call|tool_response)>)")


def with_bare_calls(hermes: ChatFormat) -> ChatFormat:
    """A format of Hermes's calls, in which their tags may be missing.

    A model that knows the form only from its prompt often leaves them out.
    """
    data, space = hermes.data, {"pattern": " ?"}
    name, arguments = {"slot": "quoted_name"}, {"slot": "arguments"}
    call = [space, name, ",", space, '"arguments":', space, arguments, "}"]
    if "messages" in data.get("content", ()):
        return hermes
    data["spellings"].append({"trigger": '{"name":', "call": call})
    data["content"] = {"around": {"avoiding": r'<tool_call>|\{"name": ?"[^"]*", ?"arguments"'}}
    return ChatFormat(data)


def listing(definitions: list[dict[str, Any]], shows_hermes: bool) -> str:
    """Tells a model of its tools, and perhaps how to call one."""
    lines = "\n".join(json_of(each["function"]) for each in definitions)
    text = f"You can call these tools:\n{_tagged('tools', lines)}"
    how = "When a tool can help, reply only with a call of it, in this form:"
    return f"{text}\n\n{how}\n{_tagged('tool_call', _SHOWN_CALL)}" if shows_hermes else text


def with_tools_told(
    messages: Sequence[Message],
    definitions: list[dict[str, Any]],
    form: ChatFormat,
    shows_hermes: bool,
    reminds: bool,
) -> Chat | None:
    """`messages` with what the template of `form` would leave out. None if that is nothing."""
    template = form._template
    if template is None or (template.lists_tools and not shows_hermes):
        return None
    check_parts(chat := flattened(read_chat(messages)))
    if shows_hermes:
        chat = with_hermes_history(with_current_tools(chat), reminds)
    told = [listing(definitions, shows_hermes)] if definitions else []
    return template.history.with_system(instructed(chat, told))


def check_parts(chat: Chat) -> None:
    if any(each["role"] != "user" and not isinstance(each["content"], str) for each in chat):
        raise ValueError("only the user's messages may have parts that are not text")


def with_hermes_history(chat: Chat, reminds: bool) -> Chat:
    """`chat` with its calls in the assistant's text, and their results in the user's.

    If it `reminds`, results are followed by the question, without which small models repeat them.
    """
    chat, question = list(map(dict, chat)), ""
    for message, following in zip(chat, [*chat[1:], None], strict=True):
        if message["role"] == "user":
            text = text_of(message) or ""
            question = f": {text}" if 0 < len(text) <= _LONGEST_REPEATED else ""
        elif message["role"] == "tool":
            message["content"] = _tagged("tool_response", message["content"])
            if reminds and (following is None or following["role"] == "assistant"):
                message["content"] += f"\n{_REMINDER}{question or '.'}"
        if calls := message.pop("tool_calls", ()):
            texts = [_tagged("tool_call", json_of(call["function"])) for call in calls]
            message["content"] = "\n".join(filter(None, [message["content"], *texts]))
    return results_as_text(chat)


def _tagged(tag: str, text: str) -> str:
    """`text` cannot close the tag. Within a JSON string, the escape changes nothing."""
    escaped = _CLOSING_TAG.sub(r"<\\/", text)
    return f"<{tag}>\n{escaped}\n</{tag}>"
