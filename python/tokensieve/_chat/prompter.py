"""Which format a model replies in, and the prompt that tells it of its tools."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from .._constraints.calls import Tools
from .._decoding.jobs import is_remote
from .._decoding.telling import request
from .._display import brief
from .._errors import CapabilityError, ConstraintError, LimitError
from .._formats import ChatFormat, NoCallsError, template_of, with_hermes_calls
from .._formats.describing import (
    check_parts,
    listing,
    with_bare_calls,
    with_hermes_history,
)
from .._formats.history import instructed, with_current_tools
from .._formats.messages import Chat, flattened, text_chat
from .._formats.sources import Source
from .._models import Seq, driver_of
from .._models.gallery import Gallery
from .._models.literal import StandIns

Format = ChatFormat | str | tuple[str, str]

# A program that serves several models passes these to all of them.
_SWITCHES = frozenset({"enable_thinking", "thinking", "reasoning_effort"})
_NEW_TURN = {"role": "assistant", "content": ""}


class Prompter:
    """One model's way with tools. `format`, `template` and `variables` are those of `chat`."""

    def __init__(
        self,
        model: Any,
        format: Format | None,
        template: Source | None,
        variables: dict[str, Any],
        describes: bool = True,
    ) -> None:
        self._describes = describes
        self.driver = None if is_remote(model) else driver_of(model)
        self._source, self._own_variables = self._template(model, format, template)
        _check_variables(variables, self._source)
        self._variables, hermes = variables, ChatFormat.named("hermes")
        self._refusal: ConstraintError | None = None
        """Why the template's calls cannot be read, if it writes some."""
        if isinstance(format, str):
            format = ChatFormat.named(format)
        elif isinstance(format, ChatFormat) and format._template and variables and not template:
            # The variables may change what the template writes.
            format = None
        self._read: Callable[..., ChatFormat] = with_hermes_calls
        self._shows_hermes = format == hermes and "<tool_call>" not in str(self._source)
        if format is None and (format := self._own_format()) is not None:
            self._read = ChatFormat.from_template
        elif format is None:
            self._shows_hermes = True
            format = with_bare_calls(hermes if self._source is None else self._form(variables))
        self.format: ChatFormat | tuple[str, str] = format

    @property
    def has_reasoning(self) -> bool:
        return isinstance(self.format, ChatFormat) and self.format.has_reasoning

    def prompt(self, history: Chat, tools: Tools) -> tuple[Seq | Chat, Tools]:
        """What the model reads before its reply, and `tools` in the format of that reply.

        The first is tokens, or messages if the model is on a server.
        """
        gallery = Gallery()
        if self.driver and self.driver.reads_images:
            history = gallery.hidden(history)
        chat = with_current_tools(text_chat(history) if self.driver else flattened(history))
        check_parts(chat)
        definitions, told = tools.definitions, []
        if definitions and self._refusal:
            raise ConstraintError(f"{self._refusal}; pass format=, such as format='hermes'")
        may_call = bool(definitions) and tools._fields["choice"] != "none"
        is_described = self._shows_hermes or self._source is None
        if may_call and is_described:
            told.append(listing(definitions, self._shows_hermes))
        if tools._response is not None and self._describes:
            told += filter(None, [request(tools._response, "If you call no tool" * may_call)])
        if self._shows_hermes:
            chat = with_hermes_history(chat, reminds=tools._response is None)
        chat = instructed(chat, told)

        if self.driver is None:
            return [*chat, _NEW_TURN], tools
        if self._source is None:
            chat, is_open = gallery.restored(chat), chat[-1]["role"] == "assistant"
            return self.driver.start([*chat, _NEW_TURN] if is_open else chat), tools
        text = ""

        def write(stand_ins: StandIns) -> str:
            nonlocal text
            hidden = stand_ins.hidden(chat, True)
            for message, given in zip(hidden, chat, strict=True):
                # Templates look for the reasoning's markers in what the assistant has said.
                if given["role"] == "assistant":
                    message["content"] = stand_ins.hidden(given["content"])
            variables = {
                name: value if name.endswith("_token") else stand_ins.hidden(value, True)
                for name, value in self._variables.items()
            }
            listed = None if is_described else stand_ins.hidden(definitions, True)
            return (text := self._form(variables).render(hidden, listed))

        tokens = Seq(self.driver.encode_written(write, gallery))
        form = self.format.after(text) if isinstance(self.format, ChatFormat) else self.format
        return tokens, tools if form == tools._fields["format"] else tools._with(format=form)

    def _template(
        self, model: Any, format: Format | None, template: Source | None
    ) -> tuple[Source | None, dict[str, Any]]:
        """The template that writes the prompt, unless the model does, and its own variables."""
        if self.driver is None:
            if template is not None:
                raise CapabilityError("a server applies its own chat template; leave out template")
            return None, {}
        has_tokenizer = hasattr(tokenizer := getattr(model, "tokenizer", None), "chat_template")
        source, variables = template_of(tokenizer) if has_tokenizer else (None, {})
        if template is not None:
            if isinstance(template, str) and "{{" not in template:
                raise ValueError(f"template is the text of a Jinja template, not {brief(template)}")
            return template, variables
        if isinstance(format, ChatFormat) and format._template is not None:
            return format._template.source, variables | dict(format._template.variables)
        if source is None and hasattr(model, "_prompts") and not model._prompts.has_template:
            raise ValueError("the model has no chat template; give one as template")
        return source, variables

    def _own_format(self) -> ChatFormat | None:
        if self._source is None:
            return None
        try:
            return ChatFormat.from_template(self._source, **self._own_variables | self._variables)
        except LimitError:
            raise
        except ConstraintError as error:
            self._refusal = None if isinstance(error, NoCallsError) else error
            return None

    def _form(self, variables: dict[str, Any]) -> ChatFormat:
        """What renders the template. Formats are cached."""
        return self._read(self._source, **self._own_variables | variables)


def _check_variables(variables: Mapping[str, Any], source: Source | None) -> None:
    """A misspelt argument must not pass for a variable."""
    for name in variables.keys() - _SWITCHES:
        if not re.search(rf"\b{re.escape(name)}\b", str(source or "")):
            raise TypeError(
                f"{brief(name)} is neither an argument of chat nor a variable of the chat template"
            )
