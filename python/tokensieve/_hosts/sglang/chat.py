"""Hooks in SGLang's front end, which its Chat, Responses and Messages APIs all pass."""

from collections.abc import Callable
from typing import Any

from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest

from ..._errors import ConstraintError, Error
from ..serving import for_clients
from ..turns import PROMPT_END, Turn
from .detectors import NAME, Call, Replies


def strict_tools(original: Callable[..., list[Any]], self: Any, request: Any) -> list[Any]:
    """SGLang's own parsers constrain the arguments of strict tools only. The prompt has others."""
    tools = original(self, request)
    if not _is_backend(self):
        return tools
    return [
        tool.model_copy(update={"function": tool.function.model_copy(update={"strict": True})})
        for tool in tools
    ]


def render(
    original: Callable[..., Any],
    self: Any,
    request: Any,
    is_multimodal: bool,
    *,
    output_constrained: bool = False,
) -> Any:
    """Renders the prompt. With our parser, the result holds the turn, for `constrain`."""
    if self.tool_call_parser != NAME:
        result = original(self, request, is_multimodal, output_constrained=output_constrained)
        is_loose = self.tool_call_parser and result.tool_call_constraint is None
        if is_loose and _is_backend(self) and _may_call(self, request):
            raise ConstraintError(
                f"this server's tool parser, {self.tool_call_parser}, has no grammar for these "
                f'tools; use tool_choice "required", or a server with --tool-call-parser {NAME}'
            )
        return result

    self._apply_request_defaults(request)
    try:
        turn = _turn(self, request, output_constrained)
    except (Error, TypeError) as error:
        raise ValueError(for_clients(error)) from None
    if turn is not None and turn.messages is not None:
        told = [{k: v for k, v in each.items() if k != "tools"} for each in turn.messages]
        messages = ChatCompletionRequest(messages=told).messages
        request = request.model_copy(update={"messages": messages, "tools": None})
    result = original(self, request, is_multimodal, output_constrained=output_constrained)
    result.require_reasoning = False
    if turn is not None:
        # SGLang then calls `constrain`, and gives it this.
        result.uses_response_template, result.message_start_tool_call_constraint = True, turn
    return result


def constrain(
    original: Callable[..., None],
    self: Any,
    request: Any,
    adapted_request: Any,
    *,
    tool_call_constraint: Any,
    tools: Any,
    template_tool_call_grammar: bool = False,
    message_start_tool_call_constraint: Any = None,
) -> None:
    """Gives the turn to the engine as its constraint, and to the parsers."""
    if not isinstance(turn := message_start_tool_call_constraint, Turn):
        return original(
            self,
            request,
            adapted_request,
            tool_call_constraint=tool_call_constraint,
            tools=tools,
            template_tool_call_grammar=template_tool_call_grammar,
            message_start_tool_call_constraint=message_start_tool_call_constraint,
        )
    settings, prompt = adapted_request.sampling_params, adapted_request.text
    if not isinstance(prompt, str):
        prompt = self.tokenizer_manager.tokenizer.decode(
            adapted_request.input_ids[-PROMPT_END:],
            skip_special_tokens=False,
            spaces_between_special_tokens=False,
        )
    turn = turn.after(prompt).with_response(settings.pop("json_schema", None))
    try:
        request._response_parser_prefix = Replies.of(turn)
    except Error as error:
        raise ValueError(for_clients(error)) from None
    settings.update(skip_special_tokens=False, spaces_between_special_tokens=False)
    if not turn.is_free:
        settings.update(structural_tag=turn.text, no_stop_trim=False)
    return None


def call_id(
    original: Callable[..., str], self: Any, call_item: Any, history_tool_calls_cnt: int
) -> str:
    """Some templates refuse an id that is not of their model's form."""
    if isinstance(call_item, Call) and call_item.id:
        return call_item.id
    return original(self, call_item, history_tool_calls_cnt)


def _is_backend(serving: Any) -> bool:
    return bool(serving.tokenizer_manager.config_value("grammar_backend") == NAME)


def _may_call(serving: Any, request: Any) -> bool:
    return request.tool_choice != "none" and bool(serving._effective_tools(request))


def _turn(serving: Any, request: Any, has_schema: bool) -> Turn | None:
    """None if SGLang's own handling will do. The response's schema is only a placeholder."""
    kind = request.response_format.type if request.response_format else "text"
    others = {
        "regex": request.regex,
        "ebnf": request.ebnf,
        "a structural_tag": kind == "structural_tag",
        "continue_final_message": request.continue_final_message
        and request.messages[-1].role == "assistant",
    }
    if other := next(filter(others.get, others), None):
        if _may_call(serving, request):
            raise ConstraintError(f'{other} cannot go with tools, unless tool_choice is "none"')
        return None

    given, choice = request.chat_template_kwargs or {}, request.tool_choice
    has_jinja = not (serving.template_manager.chat_template_name or serving.chat_encoding_spec)
    effort = {"reasoning_effort": request.reasoning_effort} if request.reasoning_effort else {}
    cap = (request.custom_params or {}).get("thinking_budget")
    tools = [tool.model_dump(exclude_none=True) for tool in serving._effective_tools(request)]
    turn = Turn.of(
        (given.get("chat_template") or serving._default_chat_template()) if has_jinja else None,
        {**serving.tokenizer_manager.tokenizer.special_tokens_map, **effort, **given},
        [message.model_dump() for message in request.messages] if tools else (),
        tools=tools,
        choice=choice if isinstance(choice, str) else choice.model_dump(),
        parallel=request.parallel_tool_calls,
        response_format={"type": "json_object"} if has_schema or kind != "text" else None,
        reasoning_tokens=cap if isinstance(cap, int) and cap >= 0 else None,
    )
    if turn is not None and tools and not request.separate_reasoning:
        if turn.has_reasoning:
            raise ConstraintError("tool calls cannot be read with separate_reasoning turned off")
        request.separate_reasoning = True
    return turn
