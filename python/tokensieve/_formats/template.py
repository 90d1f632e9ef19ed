"""A chat template with its variables, which writes prompts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .._display import brief, printable, truncated
from .._errors import LimitError
from .history import ChatTemplate, instructed, reasoning_of
from .messages import Chat, json_of
from .sandbox import compiled

Definitions = Sequence[Mapping[str, Any]]


def definition(name: str, types: Mapping[str, str]) -> dict[str, Any]:
    """A tool in OpenAI's form, with optional arguments of these JSON types."""
    properties: dict[str, Any] = {}
    for key, kind in types.items():
        items = {"items": {"type": "string"}} if kind == "array" else {}
        properties[key] = {"type": kind, "description": "A value.", **items}
    parameters = {"type": "object", "properties": properties, "required": []}
    function = {"name": name, "description": "A tool.", "parameters": parameters}
    return {"type": "function", "function": function}


_TOOLS = [definition("look_up", {"key": "string"})]


class Template:
    """`source` is one template, or several by name, of which "tool_use" is for chats with tools."""

    def __init__(
        self,
        source: str | Mapping[str, str],
        variables: Mapping[str, Any],
        inline: tuple[str, str] | None = None,
    ) -> None:
        named = dict(source) if isinstance(source, Mapping) else {"default": source}
        text = named.get("tool_use", named.get("default"))
        plain = named.get("default", text)
        if not (isinstance(text, str) and isinstance(plain, str)):
            raise TypeError(f"a chat template is a string, not {brief(source)}")
        for name in ("messages", "tools", "add_generation_prompt"):
            if name in variables:
                raise TypeError(f"{name} belongs to each prompt, and is not a template's variable")
        self.source, self.text, self.variables = source, text, variables
        self.inline = inline
        """The markers of the reasoning, if a message's content must hold it."""
        self._write = compiled(self.text)
        self.history = ChatTemplate(self.text, lambda chat: self.write(chat, _TOOLS, False))
        self._plain = None if plain == self.text else Template(plain, variables)

    def write(self, chat: Chat, tools: Definitions | None, begins: bool) -> str:
        """What the template makes of these very messages. It may raise anything."""
        given = {"messages": chat, "tools": tools, "add_generation_prompt": begins}
        return self._write({"documents": None, **self.variables, **given})

    def prompt(self, chat: Chat, tools: Definitions) -> str:
        """The prompt for `chat`, which is from `text_chat`."""
        if self._plain and not tools:
            return self._plain.prompt(chat, tools)
        if self.inline:
            chat = _with_inline_reasoning(chat, *self.inline)
        if tools and not self.lists_tools:
            chat = instructed(
                chat, ["\n".join(["You can call these tools:", *map(json_of, tools)])]
            )
        chat = self.history.adapt(chat)
        failures = []
        for listed in (list(tools) or None, list(map(_filled, tools))):
            try:
                return self.write(chat, listed, True)
            except LimitError:
                raise
            # A template is a program, and raises what it likes.
            except Exception as error:
                failures.append(error)
        message = f"the chat template refused the messages: {reason_of(failures[0])}"
        raise ValueError(message) from failures[0]

    @cached_property
    def lists_tools(self) -> bool:
        chat = self.history.spell([{"role": "user", "content": "Hello."}])
        try:
            return "look_up" in self.write(chat, _TOOLS, True)
        except Exception:
            return True


def reason_of(error: Exception) -> str:
    return printable(truncated(str(error), 300))


def _with_inline_reasoning(chat: Chat, opener: str, closer: str) -> Chat:
    """Models are shown the reasoning of the turn in progress only."""
    start = max((at for at, message in enumerate(chat) if message["role"] == "user"), default=0)
    return chat[:start] + [
        message | {"content": opener + reasoning + closer + (message["content"] or "")}
        if (reasoning := reasoning_of(message))
        else message
        for message in chat[start:]
    ]


def _filled(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    """`tool` with the optional members that some templates take for granted."""
    function = tool.get("function")
    if not isinstance(function, Mapping):
        return tool
    parameters = {"properties": {}, "required": [], **function.get("parameters", {})}
    parameters["properties"] = {
        key: {"type": "any", "description": "", **(schema if isinstance(schema, Mapping) else {})}
        for key, schema in parameters["properties"].items()
    }
    return {**tool, "function": {"description": "", **function, "parameters": parameters}}
