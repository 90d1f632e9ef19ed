"""One turn of a chat in a server: its constraint, and the reading of the reply.

The server's front end makes a `Turn` from the request, and sends its `text` to the engine in place
of a structural tag. Reasoning, content and calls are one `Tools`, so one budget closes them all.
"""

import json
import logging
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from .._caches import constraint_cache
from .._constraints import JsonSchema
from .._constraints.calls import ReplyReader, Tools
from .._constraints.calls.ids import Ids
from .._display import brief
from .._errors import ConstraintError, LimitError, NoValidOutput, StepLimitError
from .._formats import ChatFormat, NoCallsError, with_hermes_calls
from .._formats.describing import with_bare_calls, with_tools_told
from .._formats.messages import Chat
from .._formats.sources import Source

Json = Mapping[str, Any]
Delta = dict[str, Any]

PROMPT_END = 64
"""Enough of a prompt's last tokens for `Turn.after` to tell whether it opens the reasoning."""

_START = '{"type": "tokensieve_turn", '
_OF_THE_PROMPT = ("messages", "tools", "add_generation_prompt")
_FIELDS = ("tools", "choice", "parallel", "response", "reasoning_tokens")
_ANY_OBJECT = '{"type":"object"}'
"""The response of "json_object". A client's own schema is written with spaces."""
_KEPT = 64


@dataclass(frozen=True)
class Turn:
    """What the reply to one request must be."""

    _format: ChatFormat
    _fields: Json
    """The other arguments of `Tools`."""
    messages: Chat | None = None
    """What the server must render, with no tools, if its template has no place for them."""
    _history: Sequence[Json] = ()

    @classmethod
    def of(
        cls,
        source: Source | None,
        variables: Json,
        messages: Sequence[Json],
        *,
        tools: Sequence[Json] | None = None,
        choice: str | Json | None = None,
        parallel: bool | None = True,
        response_format: Json | None = None,
        reasoning_tokens: int | None = None,
    ) -> "Turn | None":
        """The turn for a request in OpenAI's form, to a model with the chat template `source`.

        None if there are neither tools nor reasoning, so that the reply is all content.
        """
        # Formats are cached by their variables, which a client chooses.
        named = {k: v for k, v in variables.items() if k in str(source) and k not in _OF_THE_PROMPT}
        form, is_lent = _format_of(source, named, bool(tools))
        if form is None or not (tools or form.has_reasoning):
            return None
        fields = {
            "tools": list(tools or ()),
            "choice": (choice or "auto") if tools else "auto",
            "parallel": parallel is not False,
            "response": _schema_of(response_format),
            "reasoning_tokens": reasoning_tokens if form.has_reasoning else None,
        }
        if not tools:
            return cls(form, fields)
        if is_lent:
            _warn_of_lent_calls()
        turn = cls(with_bare_calls(form) if is_lent else form, fields, None, messages)
        offered = [] if choice == "none" else _tools_of(turn.text).definitions
        told = with_tools_told(messages, offered, form, is_lent, fields["response"] is None)
        return replace(turn, messages=told)

    @classmethod
    def from_text(cls, text: str) -> "Turn":
        """The turn with this `text`."""
        try:
            data = json.loads(text)
            return cls(ChatFormat(data["format"]), {name: data[name] for name in _FIELDS})
        except (KeyError, TypeError, ValueError, RecursionError):
            raise ConstraintError(f"{brief(text)} is not a structural tag") from None

    def after(self, prompt: str) -> "Turn":
        """The turn that follows `prompt`, of which the end is enough."""
        return replace(self, _format=self._format.after(prompt))

    def with_response(self, schema: str | None) -> "Turn":
        """The turn whose content obeys the schema with this JSON text."""
        return replace(self, _fields={**self._fields, "response": schema})

    @property
    def has_reasoning(self) -> bool:
        return self._format.has_reasoning

    @property
    def text(self) -> str:
        """For `read_turn`. The reply must be decoded with its special tokens."""
        return _START + json.dumps({"format": self._format.data, **self._fields})[1:]

    @property
    def is_free(self) -> bool:
        """Whether the request asks for nothing, so that its reply need only be read."""
        fields = self._fields
        return not (fields["tools"] or fields["response"]) and fields["reasoning_tokens"] is None

    def reader(self) -> "Reader":
        return Reader(_tools_of(self.text), self._history)

    def read(self, text: str, stop: str = "") -> tuple[dict[str, Any], bool]:
        """The message that the deltas of `text` add up to, and whether it is complete."""
        reader = self.reader()
        message = joined(reader.feed(text) + reader.finish(stop))
        for call in message["tool_calls"]:
            del call["index"]
        return message, reader.is_complete


class Reader:
    """Turns one reply into OpenAI's deltas, less the role.

    The reply may be cut short. If it had no constraint, it may also leave the format, and the rest
    is then content. `is_complete` says, after `finish`, that it did neither.
    """

    def __init__(self, tools: Tools, history: Sequence[Json]) -> None:
        self._tools, self._salt = tools, secrets.token_hex(16)
        self._reader: ReplyReader | None = tools.reader(self._salt)
        self._ids = Ids(history, self._salt)
        self._pieces: list[str] = []
        self._held = ""
        """What follows the last words that were handed out."""
        self.is_complete = False

    @property
    def has_left_the_format(self) -> bool:
        return self._reader is None

    def feed(self, piece: str) -> list[Delta]:
        if self._reader is None:
            return [{"content": piece}] if piece else []
        try:
            return self._take(self._reader, piece)
        except (NoValidOutput, StepLimitError):
            reader, self._reader = self._reread(), None
        deltas: list[Delta] = []
        for at, char in enumerate(piece):
            try:
                deltas += self._take(reader, char)
            except (NoValidOutput, StepLimitError):
                return [*deltas, {"content": self._held + piece[at:]}]
        self._reader = reader
        return deltas

    def finish(self, stop: str = "") -> list[Delta]:
        """`stop` is the token that ended the reply. Servers trim it, but it may close a call."""
        if self._reader is None:
            return []
        try:
            deltas = self._reader.finish()
        except NoValidOutput:
            try:
                reader = self._reread()
                deltas = reader.feed(stop) + reader.finish()
            except NoValidOutput:
                return []
        self.is_complete = True
        return self._named(deltas)

    def _take(self, reader: ReplyReader, piece: str) -> list[Delta]:
        deltas = self._named(reader.feed(piece))
        self._pieces.append(piece)
        self._held += piece
        if deltas:
            words = deltas[-1].get("content") or deltas[-1].get("reasoning_content")
            self._held = self._held.rpartition(words.strip())[2] if words else ""
        return deltas

    def _reread(self) -> ReplyReader:
        """A reader of the text so far, since one that has failed cannot go back."""
        reader = self._tools.reader(self._salt)
        reader.feed("".join(self._pieces))
        return reader

    def _named(self, deltas: list[Delta]) -> list[Delta]:
        for delta in deltas:
            delta.pop("role", None)
        return self._ids.of_deltas(deltas)


def joined(deltas: Sequence[Delta]) -> Delta:
    """One delta that says what these say, with each call once."""
    texts: Delta = {
        key: "".join(delta.get(key, "") for delta in deltas) or None
        for key in ("reasoning_content", "content")
    }
    calls: dict[int, Delta] = {}
    for call in (call for delta in deltas for call in delta.get("tool_calls", ())):
        first = calls.setdefault(call["index"], call)
        if first is not call:
            first["function"]["arguments"] += call["function"]["arguments"]
    return texts | {"tool_calls": list(calls.values())}


def is_turn(text: str) -> bool:
    """Whether what came as a structural tag is the `text` of a turn."""
    return text.startswith(_START)


def read_turn(text: str, **json_options: Any) -> Tools:
    """The constraint of the turn with this `text`."""
    turn = Turn.from_text(text)
    fields = dict(turn._fields)
    if fields["response"] == _ANY_OBJECT:
        fields["response"] = any_object(**json_options)
    try:
        return Tools(format=turn._format, **fields, **json_options)
    except TypeError as error:
        raise ConstraintError(str(error)) from None


def any_object(**json_options: Any) -> JsonSchema:
    """What "json_object" asks for."""
    # Closing an object that declares no properties would leave only `{}`.
    json_options.pop("extra_properties", None)
    return JsonSchema(_ANY_OBJECT, **json_options)


_tools_of = constraint_cache(_KEPT)(read_turn)


def _format_of(
    source: Source | None, variables: Json, has_tools: bool
) -> tuple[ChatFormat | None, bool]:
    """The format of the template's replies, and whether its calls are lent by Hermes."""
    try:
        if source is None:
            raise ConstraintError("it renders chats with no Jinja template")
        try:
            return ChatFormat.from_template(source, **variables), False
        except ConstraintError as error:
            if isinstance(error, LimitError) or (has_tools and not isinstance(error, NoCallsError)):
                raise
        return with_hermes_calls(source, **variables), True
    except ConstraintError as error:
        if has_tools:
            raise ConstraintError(f"this server cannot take tools, since {error}") from None
        return None, False


@cache
def _warn_of_lent_calls() -> None:
    logging.getLogger("tokensieve").warning(
        "The chat template writes no tool calls, so tokensieve lists the tools in the system "
        "message, and has the model call them in the Hermes format."
    )


def _schema_of(response_format: Json | None) -> str | None:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return _ANY_OBJECT
        case {"type": "json_schema", "json_schema": {"schema": dict() | bool() as schema}}:
            return json.dumps(schema)
    raise ConstraintError(
        'beside tools or reasoning, response_format must be "text", "json_object", or '
        '"json_schema" with a schema'
    )
