"""`--tool-call-parser tokensieve`: a chat's reasoning and calls, in the format of its template.

The names are in vLLM's registries of parsers. But a parser from there sees neither the template nor
the end of a stream, so the one that vLLM makes of them, and the rendering of a chat, are ours too.
"""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, ClassVar

from vllm.entrypoints.generate.base.protocol import (
    DeltaMessage,
    ExtractedToolCallInformation,
    FunctionCall,
)
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import GenerationError, VLLMValidationError
from vllm.parser.abstract_parser import DelegatingParser
from vllm.parser.parser_manager import ParserManager
from vllm.reasoning import ReasoningParserManager
from vllm.reasoning.identity_reasoning_parser import IdentityReasoningParser
from vllm.renderers.hf import HfRenderer, resolve_chat_template
from vllm.renderers.inputs.preprocess import extract_prompt_components
from vllm.renderers.online_renderer import OnlineRenderer
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParser, ToolParserManager
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from ..._errors import ConstraintError, Error
from ..seams import check_names, check_subclass, wrap
from ..serving import for_clients
from ..turns import PROMPT_END, Reader, Turn, joined
from .requests import NAME, source_of

_ASKED = f"{NAME}_asked"
_KEPT_SETTINGS = "disable_any_whitespace", "disable_additional_properties", "whitespace_pattern"


class Calls(ToolParser):
    """Stands for `Parser` among the tool parsers. vLLM asks it only of replies with no tools."""

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        return ExtractedToolCallInformation(tools_called=False, tool_calls=[], content=model_output)

    def extract_tool_calls_streaming(
        self, previous_text: str, current_text: str, delta_text: str, *_: Any
    ) -> Any:
        return DeltaMessage(content=delta_text)


class Parser(DelegatingParser):
    """Reads one reply. One that has no `Turn` is left to the server's reasoning parser, if any."""

    renderer: ClassVar[Any] = None
    """The server's, once it has rendered a chat."""

    _reader: Reader | None = None
    _prompt: Sequence[int] = ()
    _reasoning = ""

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        super().set_prompt_token_ids(prompt_token_ids)
        self._prompt = prompt_token_ids

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        if self._reasoning:
            return len(self.model_tokenizer.encode(self._reasoning, add_special_tokens=False))
        return int(super().count_reasoning_tokens(token_ids))

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> Any:
        if (turn := self._turn_of(request)) is None:
            return super().parse(model_output, request, enable_auto_tools, model_output_token_ids)
        message, is_complete = turn.read(model_output, self._last_of(model_output_token_ids))
        _check_whole(request, turn, is_complete)
        self._reasoning = message["reasoning_content"] or ""
        calls = [FunctionCall(id=call["id"], **call["function"]) for call in message["tool_calls"]]
        return message["reasoning_content"], message["content"], calls

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        if (turn := self._turn_of(request)) is None:
            arguments = delta_text, delta_token_ids, request, prompt_token_ids
            return super().parse_delta(*arguments, finished=finished)
        reader = self._reader = self._reader or turn.reader()
        deltas = reader.feed(delta_text)
        if finished:
            deltas += reader.finish(self._last_of(delta_token_ids))
            _check_whole(request, turn, reader.is_complete)
        message = joined(deltas)
        self._reasoning += message["reasoning_content"] or ""
        fields = {
            "reasoning": request.include_reasoning and message["reasoning_content"],
            "content": message["content"],
            "tool_calls": message["tool_calls"],
        }
        given = {name: value for name, value in fields.items() if value}
        return DeltaMessage(**given) if given else None

    def _turn_of(self, request: Any) -> Turn | None:
        turns: dict[str, Turn | None] = request.__pydantic_private__
        if NAME in turns:
            return turns[NAME]
        if request.tools:
            raise GenerationError(
                "tokensieve reads calls only in the server that rendered the chat"
            )
        if self.renderer is None or self.reasoning_parser_cls:
            return None
        # The endpoint for batches makes each of its requests anew before it reads the reply.
        turn = _make_turn(self.renderer, request, [], None)
        turns[NAME] = turn and _after(turn, self._prompt, self.model_tokenizer)
        return turns[NAME]

    def _last_of(self, tokens: Sequence[int]) -> str:
        return str(self.model_tokenizer.decode(list(tokens[-1:]), skip_special_tokens=False))


def install() -> None:
    check_subclass(Parser, DelegatingParser)
    check_names(DelegatingParser, "tool_strict_level")
    check_names(OnlineRenderer, "renderer", "model_config", "effective_chat_template_kwargs")
    for request in (ChatCompletionRequest, ResponsesRequest):
        names = "skip_special_tokens", "spaces_between_special_tokens", "thinking_token_budget"
        check_names(request, "extract_structured_outputs", "structured_outputs", *names)
    ToolParserManager.register_module(NAME, module=Calls)
    # Reasoning is a part of the constraint, so the engine need not wait for its end.
    ReasoningParserManager.register_module(NAME, module=IdentityReasoningParser)
    wrap(ParserManager, "get_parser", _get_parser)
    wrap(OnlineRenderer, "preprocess_chat", _render, "tool_dicts", "parser")


def _get_parser(
    theirs: Any,
    cls: Any,
    tool_parser_name: str | None = None,
    reasoning_parser_name: str | None = None,
    enable_auto_tools: bool = False,
    model_name: str | None = None,
    is_harmony: bool = False,
    tool_strict_level: str | None = None,
    tokenizer: Any = None,
) -> Any:
    names = tool_parser_name, reasoning_parser_name
    # vLLM would leave the arguments of a tool free, unless it says `strict`.
    level = "parameter" if tool_strict_level in (None, "auto") else tool_strict_level
    made = theirs(cls, *names, enable_auto_tools, model_name, is_harmony, level, tokenizer)
    if NAME not in names:
        return made
    if is_harmony:
        raise Error(
            "vLLM renders this model's chats with no template, so tokensieve's parser cannot "
            "read them: use --tool-call-parser openai, whose calls tokensieve enforces"
        )
    if tool_parser_name not in (None, NAME):
        raise Error(f"--reasoning-parser {NAME} needs --tool-call-parser {NAME}, or none")
    if tool_parser_name and not enable_auto_tools:
        raise Error(f"--tool-call-parser {NAME} needs --enable-auto-tool-choice")
    other = None if reasoning_parser_name == NAME else made.reasoning_parser_cls
    parts = {"tool_parser_cls": made.tool_parser_cls, "reasoning_parser_cls": other}
    return type("Parser", (Parser,), parts)


async def _render(
    theirs: Any, self: Any, request: Any, messages: list[Any], *args: Any, **options: Any
) -> Any:
    """Renders a chat, and gives its request the constraint of its turn."""
    parser, tools = options.get("parser"), options.get("tool_dicts")
    turn = None
    if parser and issubclass(parser, Parser):
        Parser.renderer = self
        if tools or not parser.reasoning_parser_cls:
            try:
                turn = await asyncio.to_thread(_make_turn, self, request, messages, tools)
            except (Error, TypeError, ValueError, RecursionError) as error:
                raise VLLMValidationError(for_clients(error)) from error
        request.__pydantic_private__[NAME] = turn
    if turn is None:
        rendered = await theirs(self, request, messages, *args, **options)
        if tools and parser and not issubclass(parser, Parser):
            check_calls_are_enforced(parser, request)
        return rendered

    options["parser"] = None
    if turn.messages is not None:
        messages, options["tool_dicts"] = turn.messages, None
    conversation, inputs = await theirs(self, request, messages, *args, **options)
    prompt = extract_prompt_components(self.model_config, inputs[0]).token_ids
    _impose(_after(turn, prompt or (), self.renderer.get_tokenizer()), request)
    return conversation, inputs


def check_calls_are_enforced(parser: Any, request: Any) -> None:
    """Refuses a request for whose tools one of vLLM's own parsers has written no grammar."""
    is_strict = parser.tool_parser_cls and parser.tool_strict_level == ToolStrictLevel.PARAMETER
    if is_strict and request.tool_choice != "none" and not request.extract_structured_outputs():
        raise VLLMValidationError(
            'this server\'s tool parser cannot enforce these calls: set tool_choice to "required" '
            f"or to one tool, or have the server run with --tool-call-parser {NAME}"
        )


def _make_turn(online: Any, request: Any, messages: list[Any], tools: Any) -> Turn | None:
    variables, source = online.effective_chat_template_kwargs(request), None
    response_format, may_call = None, tools and request.tool_choice != "none"
    # A request is rendered again after each tool that the server itself runs.
    wanted = request.__pydantic_private__.setdefault(_ASKED, request.extract_structured_outputs())
    if wanted is not None:
        text, kind = source_of(wanted)
        if kind == "json":
            response_format = {"type": "json_schema", "json_schema": {"schema": json.loads(text)}}
        elif kind == "json_object":
            response_format = {"type": "json_object"}
        elif may_call:
            raise ConstraintError(f"beside tools, a reply can have a JSON schema but no {kind}")
        else:
            return None
    # A turn is read from its start, but here the prompt may end in the content or in a call.
    if variables.get("continue_final_message"):
        if may_call:
            raise ConstraintError(
                'continue_final_message cannot go with tools, unless tool_choice is "none"'
            )
        return None

    if isinstance(online.renderer, HfRenderer):
        tokenizer = online.renderer.get_tokenizer()
        # Until 0.36, the renderer itself held the server's template.
        servers = getattr(online, "chat_template_config", online).chat_template
        chosen = variables.get("chat_template") or getattr(request, "chat_template", None)
        config = online.model_config
        source = resolve_chat_template(tokenizer, chosen or servers, tools, model_config=config)
        variables = tokenizer.special_tokens_map | variables
    choice = request.tool_choice
    return Turn.of(
        source,
        variables,
        messages,
        tools=tools,
        choice=choice.model_dump(exclude_none=True) if hasattr(choice, "model_dump") else choice,
        parallel=request.parallel_tool_calls,
        response_format=response_format,
        reasoning_tokens=request.thinking_token_budget,
    )


def _after(turn: Turn, prompt: Sequence[int], tokenizer: Any) -> Turn:
    end = tokenizer.decode(list(prompt[-PROMPT_END:]), skip_special_tokens=False)
    return turn.after(end) if end else turn


def _impose(turn: Turn, request: Any) -> None:
    request.__pydantic_private__[NAME] = turn
    request.skip_special_tokens = request.spaces_between_special_tokens = False
    if turn.is_free:
        return
    wanted = request.structured_outputs
    kept = {name: getattr(wanted, name) for name in _KEPT_SETTINGS} if wanted else {}
    request.structured_outputs = StructuredOutputsParams(structural_tag=turn.text, **kept)
    request.thinking_token_budget = None
    setattr(request, "text" if isinstance(request, ResponsesRequest) else "response_format", None)


def _check_whole(request: Any, turn: Turn, is_complete: bool) -> None:
    """A constrained reply is whole, unless the request had vLLM cut it and say so."""
    may_be_cut = request.kv_transfer_params or getattr(request, "repetition_detection", None)
    if not (is_complete or turn.is_free or may_be_cut):
        raise GenerationError("the reply does not read as its format")
