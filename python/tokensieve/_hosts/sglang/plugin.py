"""Every place at which we enter SGLang, and the checks that each is as we expect."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sglang.srt.arg_groups.model_override_base import resolving_view
from sglang.srt.arg_groups.overrides import declare_resolution
from sglang.srt.arg_groups.resolution_hooks import register_resolution_hook
from sglang.srt.constrained.base_grammar_backend import BaseGrammarBackend, BaseGrammarObject
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarObject
from sglang.srt.entrypoints.openai.protocol import (
    ChatCompletionRequest,
    MessageProcessingResult,
    ResponsesRequest,
)
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.detokenizer_manager import DetokenizerManager
from sglang.srt.managers.req import Req
from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector, ReasoningParser
from sglang.srt.plugins.hook_registry import HookRegistry, HookType

from ..._errors import Error
from ..seams import check_function, check_names, check_subclass
from . import backend, chat, detectors, scheduler
from .detectors import NAME

_HOOKS: list[tuple[type, str, Callable[..., Any]]] = [
    (GrammarManager, "process_req_with_grammar", scheduler.admit),
    (Req, "update_finish_state", scheduler.finish),
    (Req, "_check_str_based_finish", scheduler.stop_at_string),
    (Req, "reset_for_retract", scheduler.retract),
    (DetokenizerManager, "trim_matched_stop", scheduler.trim),
    (OpenAIServingChat, "_effective_tools", chat.strict_tools),
    (OpenAIServingChat, "_process_messages", chat.render),
    (OpenAIServingChat, "_set_response_parser_context", chat.constrain),
    (OpenAIServingChat, "_process_tool_call_id", chat.call_id),
    (ReasoningParser, "__init__", detectors.start_reading),
    (FunctionCallParser, "__init__", detectors.start_calls),
]
"""Each goes around a method, and leaves it alone unless the request is ours."""

_NAMES = {
    GrammarManager: "scheduler grammar_backend",
    ReasonerGrammarObject: (
        "grammar think_end_ids think_start_id tool_start_ids decode set_reasoning_in_grammar"
    ),
    Req: "grammar to_finish finished_reason finished_len eos_token_ids require_reasoning",
    OpenAIServingChat: "_apply_request_defaults _default_chat_template chat_encoding_spec",
    MessageProcessingResult: "uses_response_template message_start_tool_call_constraint",
    ChatCompletionRequest: "_response_parser_prefix separate_reasoning continue_final_message",
    ResponsesRequest: "_response_parser_prefix",
}


def check() -> None:
    for owner, name, hook in _HOOKS:
        check_function(partial(hook, None), getattr(owner, name))
    for owner, names in _NAMES.items():
        check_names(owner, *names.split())
    check_subclass(backend.Backend, BaseGrammarBackend)
    check_subclass(backend.Grammar, BaseGrammarObject)
    check_subclass(detectors.ReplyDetector, BaseReasoningFormatDetector)
    check_subclass(detectors.CallDetector, BaseFormatDetector)


def register() -> None:
    check()
    ReasoningParser.DetectorMap[NAME] = detectors.ReplyDetector
    FunctionCallParser.ToolCallParserEnum[NAME] = detectors.CallDetector
    register_resolution_hook("handle_grammar_backend")(_imply_flags)
    for owner, name, hook in _HOOKS:
        HookRegistry.register(f"{owner.__module__}.{owner.__name__}.{name}", hook, HookType.AROUND)


def _imply_flags(server_args: Any, previous: Callable[[Any], None]) -> None:
    """One constraint covers reasoning and calls, so either parser's flag stands for all three."""
    settings = resolving_view(server_args)
    if NAME in (settings.tool_call_parser, settings.reasoning_parser):
        flags = dict.fromkeys(("grammar_backend", "tool_call_parser", "reasoning_parser"), NAME)
        for flag in flags:
            if (given := getattr(settings, flag)) not in (None, "auto", NAME):
                raise Error(
                    "tokensieve's parser enforces and reads both reasoning and tool calls; "
                    f"leave out --{flag.replace('_', '-')} {given}"
                )
        declare_resolution(server_args, NAME, **flags)
    previous(server_args)
