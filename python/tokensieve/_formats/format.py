"""The public description of how a model writes its replies."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

from .._display import brief
from .._errors import ConstraintError, LimitError
from .._native import named_format
from .markers import before
from .messages import Message, text_chat
from .sources import (
    HUB_OPTIONS,
    Found,
    Source,
    template_of,
    template_of_gguf,
    template_of_pretrained,
)
from .summary import summary

if TYPE_CHECKING:
    from .template import Template

_REASONING = {"slot": "reasoning"}


class NoCallsError(ConstraintError):
    """There is no chat template, or it has no place for calls of tools."""


class ChatFormat:
    """How a model writes its reasoning, its content and its calls of tools.

    `from_template` and its kin work it out from the model's chat template. Give it to `Tools` as
    `format`, and print it to see what was found. Two formats are equal if their data is.

    Args:
        data: The description itself, as `data` gives it. `Tools` checks it.
    """

    __module__ = "tokensieve"
    __slots__ = ("_json", "_template")

    _json: str
    _template: Template | None

    def __init__(self, data: Mapping[str, Any]) -> None:
        if not isinstance(data, Mapping):
            hint = "; see from_template and named" if isinstance(data, str) else ""
            raise TypeError(f"a format's data is a dict, not {brief(data)}{hint}")
        text = json.dumps(dict(data), ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        object.__setattr__(self, "_json", text)
        object.__setattr__(self, "_template", None)

    @staticmethod
    def from_template(text: Source, **variables: Any) -> ChatFormat:
        """Works out the format from what a Jinja chat template writes.

        Args:
            text: The template. Of a dict of templates by name, "tool_use" is taken if it is there.
            **variables: The template's variables, such as `eos_token` and `enable_thinking`.

        Raises:
            ConstraintError: The template writes no calls, or is not understood.
        """
        return _cached(text, variables, False)

    @staticmethod
    def from_tokenizer(tokenizer: Any, **variables: Any) -> ChatFormat:
        """`from_template` for the template and the special tokens of a transformers tokenizer."""
        return _of_model(template_of(tokenizer), variables)

    @staticmethod
    def from_pretrained(name: str | os.PathLike[str], **variables: Any) -> ChatFormat:
        """`from_tokenizer` for a model on the Hugging Face Hub or in a folder.

        `revision`, `token`, `subfolder`, `cache_dir`, `local_files_only` and `trust_remote_code` go
        to transformers. No weights are loaded.
        """
        options = {key: variables.pop(key) for key in HUB_OPTIONS.split() if key in variables}
        return _of_model(template_of_pretrained(os.fspath(name), options), variables)

    @staticmethod
    def from_gguf(path: str | os.PathLike[str], **variables: Any) -> ChatFormat:
        """`from_template` for the template in a model file of llama.cpp. No weights are loaded."""
        return _of_model(template_of_gguf(os.fsdecode(path)), variables)

    @staticmethod
    def named(name: str) -> ChatFormat:
        """The format "hermes" (or "qwen"), "qwen_xml", "llama3", "mistral" or "harmony"."""
        return ChatFormat(json.loads(named_format(name)))

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the description, as plain JSON data."""
        data: dict[str, Any] = json.loads(self._json)
        return data

    @property
    def has_reasoning(self) -> bool:
        """Whether a reply may begin with reasoning."""
        return _holds_reasoning(self.data.get("opening"))

    def render(self, messages: Sequence[Message], tools: Any = None) -> str:
        """The prompt for the assistant's next turn, as the format's template writes it.

        Args:
            messages: A history in the shapes of OpenAI's API, such as `reply.message` and
                `call.answer(result)`. It is rewritten into the shapes that the template reads.
            tools: A `Tools`, or a list of tools in OpenAI's form.

        Raises:
            ValueError: The template refuses the messages, or the format was not read from one.
        """
        if self._template is None:
            raise ValueError("only a format that was read from a chat template can write a prompt")
        return self._template.prompt(text_chat(messages), _definitions(tools))

    def after(self, prompt: str) -> ChatFormat:
        """The format of the reply to this very prompt.

        Some templates open the reasoning in one prompt, and not in the next. Their format allows
        both, so it cannot tell reasoning from content until the block closes: neither streams, and
        `reasoning_tokens` ends nothing. The result knows. Any other format is returned as it is.
        """
        data, slot = self.data, _REASONING
        match data.get("opening"):
            case [{"maybe": [[{"maybe": [opener]}, second, *rest], *others]}, *_] if second == slot:
                marker = "".join(part for part in opener if isinstance(part, str))
            case _:
                return self
        if before(prompt, marker) is None:
            data["opening"][0] = {"maybe": [[*opener, slot, *rest], *others]}
        else:
            data["opening"][:1] = [{"maybe": [opener]}, slot, *rest]
        return _with_template(data, self._template)

    def __eq__(self, other: object) -> bool:
        return self._json == other._json if isinstance(other, ChatFormat) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._json)

    def __repr__(self) -> str:
        return f"ChatFormat({self.data!r})"

    def __str__(self) -> str:
        try:
            return summary(self.data)
        except (AttributeError, TypeError, ValueError):
            # Data that `Tools` will refuse.
            return repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if (template := self._template) is None:
            return ChatFormat, (self.data,)
        return ChatFormat, (self.data,), (template.source, template.variables, template.inline)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        from .template import Template

        object.__setattr__(self, "_template", Template(*state))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a ChatFormat is immutable")


def with_hermes_calls(text: Source, **variables: Any) -> ChatFormat:
    """A template's reasoning and end of turn, with the calls of the format "hermes"."""
    return _cached(text, variables, True)


def _holds_reasoning(parts: object) -> bool:
    if isinstance(parts, dict):
        return parts == _REASONING or _holds_reasoning(list(parts.values()))
    return isinstance(parts, list) and any(map(_holds_reasoning, parts))


def _of_model(found: Found, variables: dict[str, Any]) -> ChatFormat:
    source, own = found
    if source is None:
        raise NoCallsError("the model has no chat template, so it writes no calls of tools")
    return _cached(source, own | variables, False)


def _cached(source: Source, variables: dict[str, Any], lends_calls: bool) -> ChatFormat:
    try:
        key = json.dumps([source, variables], allow_nan=False)
    except (TypeError, ValueError):
        return _inferred(source, variables, lends_calls)
    if json.loads(key) != [source, variables]:
        return _inferred(source, variables, lends_calls)
    if isinstance(found := _from_key(key, lends_calls), ConstraintError):
        raise type(found)(str(found), found.location)
    return found


@lru_cache(maxsize=32)
def _from_key(key: str, lends_calls: bool) -> ChatFormat | ConstraintError:
    """A refusal is kept too, unless it is for a limit, which `set_limits` may raise."""
    source, variables = json.loads(key)
    try:
        return _inferred(source, variables, lends_calls)
    except LimitError:
        raise
    except ConstraintError as error:
        return type(error)(str(error), error.location)


def _inferred(source: Source, variables: dict[str, Any], lends_calls: bool) -> ChatFormat:
    # These bring Jinja with them.
    from .inference import Inference
    from .probes import Prober, message, not_understood
    from .reasoning import Turns
    from .template import Template
    from .verification import verify

    template = Template(source, variables)
    prober = Prober(template)
    if not lends_calls and template.history.call_style is None:
        if failure := prober.failure(message("Hello.")):
            raise not_understood(failure)
        failure = prober.failure(message("", {"key": "value"}))
        why = f" ({failure})" if failure else ""
        raise NoCallsError(f"the chat template writes no calls of tools{why}")
    turns = Turns(prober)
    if lends_calls:
        data = ChatFormat.named("hermes").data
        try:
            data |= Inference(turns).without_calls()
        except LimitError:
            raise
        except ConstraintError:
            pass
    else:
        inference = Inference(turns)
        data = inference.with_calls()
        verify(data, turns, inference.style.garbles_strings)
    template.inline = turns.inline_markers()
    return _with_template(data, template)


def _with_template(data: Mapping[str, Any], template: Template | None) -> ChatFormat:
    form = ChatFormat(data)
    object.__setattr__(form, "_template", template)
    return form


def _definitions(tools: Any) -> list[Mapping[str, Any]]:
    listed = getattr(tools, "definitions", tools or ())
    listed = list(listed) if isinstance(listed, Iterable) else [listed]
    if not all(isinstance(tool, Mapping) for tool in listed):
        raise TypeError(f"tools must be a Tools or a list of OpenAI's tools, not {brief(tools)}")
    return listed
