"""In vLLM's engine: each request's grammar, and the reason that its output ends with.

vLLM has no public way to add a backend, and tells one nothing of a request but its stop tokens.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import torch
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.logger import init_logger
from vllm.outputs import RequestError
from vllm.reasoning import ReasoningParser
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
    StructuredOutputOptions,
)
from vllm.v1.structured_output.request import StructuredOutputRequest, get_structured_output_key
from vllm.v1.token_buffer import TokenIdsView

from ..._errors import Error
from ..._masking.bits import allow_only
from ..guard import Guard
from ..seams import check_names, check_subclass, wrap
from ..serving import ServerCache, for_clients, read_request
from ..terms import RequestGuard, Thinking
from .front import checked_options
from .requests import SHAPED, holds_reasoning, options_of, source_of, terms_of

LOG = init_logger("vllm.tokensieve")

_ending: dict[str, RequestGuard] = {}
"""By request: the guards whose texts may have ended since the last step."""


class Grammar(StructuredOutputGrammar):
    """One request. vLLM ends it with an error when `accept_tokens` returns False."""

    def __init__(self, guard: Guard, has_stop_strings: bool = False) -> None:
        self._guard, self._has_stop_strings = guard, has_stop_strings

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        guard = self._guard
        is_accepted = guard.accept(tokens)
        may_end = guard.is_finished or not is_accepted or self._has_stop_strings
        if may_end and isinstance(guard, RequestGuard):
            _ending[request_id] = guard
        return is_accepted

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self._guard.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self._guard.rollback(num_tokens)

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        row = bitmask.numpy()[batch_index]
        if not self._guard.fill(row):
            # vLLM adds the refused token to the output, and a stop token has no text.
            allow_only(row, self._guard.stops)

    def is_terminated(self) -> bool:
        return self._guard.is_finished

    def reset(self) -> None:
        self._guard.reset()


class BeamGrammar(Grammar):
    """One beam. vLLM would take a failed one for finished, so the search raises instead."""

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        super().fill_bitmask(bitmask, batch_index)
        if self._guard.failure is not None:
            raise self._guard.failure


@dataclass
class Backend(StructuredOutputBackend):
    """Holds the cache. Only `LLM.beam_search` compiles through vLLM's interface."""

    json_options: dict[str, Any]

    def __post_init__(self) -> None:
        self.cache = ServerCache(self.tokenizer, self.vocab_size)

    def compile_grammar(
        self,
        request_type: StructuredOutputOptions,
        grammar_spec: str,
        stop_token_ids: set[int] | None = None,
    ) -> Grammar:
        kind = request_type.name.lower()
        guard = self.cache.guard(grammar_spec, kind, stop_token_ids, **self.json_options)
        return BeamGrammar(guard)

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.from_numpy(self.cache.vocab.new_mask(max_num_seqs)).fill_(-1)

    def destroy(self) -> None:
        self.cache.clear()


def install() -> None:
    """Sends this process's structured-output requests to tokensieve."""
    check_subclass(Backend, StructuredOutputBackend)
    check_subclass(Grammar, StructuredOutputGrammar)
    names = "executor", "enable_in_reasoning", "_get_reasoner", "_use_async_grammar_compilation"
    check_names(StructuredOutputManager, "tokenizer", "vllm_config", *names)
    check_names(StructuredOutputRequest, "params", "grammar", "reasoning_ended")
    check_names(Request, "structured_output_request", "num_prompt_tokens", "prompt_token_ids")
    check_names(ReasoningParser, "find_reasoning_end", "implicit_reasoning_end_token_ids")
    check_names(EngineCoreOutput, "request_id", "finish_reason", "stop_reason", "error")
    wrap(StructuredOutputManager, "grammar_init", _start)
    wrap(Scheduler, "update_from_output", _tell_endings)
    wrap(BeamSearchOfflineMixin, "_init_beam_search_structured_output", _start_beams)


def _start(_theirs: Any, self: Any, request: Any) -> None:
    """Starts to compile a request's constraint. An error in the future ends that request alone."""
    if (wanted := request.structured_output_request) is None:
        return
    # vLLM 0.34 asks the backend by this name for its masks.
    if getattr(self, "backend", None) is None:
        width = self.vllm_config.model_config.get_vocab_size()
        self.backend = Backend(self.vllm_config, self.tokenizer, width, {})
    if self._use_async_grammar_compilation:
        wanted.grammar = self.executor.submit(_grammar, self, request)
        return
    try:
        wanted.grammar = _grammar(self, request)
    except Exception as error:
        wanted.grammar = failed = Future[Grammar]()
        failed.set_exception(error)


def _grammar(manager: Any, request: Any) -> Grammar:
    wanted, config = request.structured_output_request, manager.vllm_config
    room = config.model_config.max_model_len - request.num_prompt_tokens
    terms = terms_of(request.sampling_params, room, _thinking(manager, request))
    # The guard must count the reasoning, so vLLM is to hand over every token.
    wanted.reasoning_ended = True
    text, kind = source_of(wanted.params)
    options = options_of(wanted.params, config.structured_outputs_config)
    try:
        index = manager.backend.cache.compile(read_request, text, kind=kind, **options)
        return Grammar(RequestGuard(index, terms), bool(request.sampling_params.stop))
    except Error as error:
        LOG.warning("Request %s is refused: %s", request.request_id, for_clients(error))
        raise Error(for_clients(error)) from error


def _thinking(manager: Any, request: Any) -> Thinking | None:
    """The reasoning that one of vLLM's own parsers expects before the constrained text."""
    wanted, prompt = request.structured_output_request, request.prompt_token_ids or []
    if manager.enable_in_reasoning or wanted.reasoning_ended or holds_reasoning(wanted.params):
        return None
    parser = manager._get_reasoner(request)
    if parser is None or (wanted.reasoning_ended is None and parser.is_reasoning_end(prompt)):
        return None

    def has_ended(output: Sequence[int]) -> bool:
        if (end := parser.find_reasoning_end(output[-1:])) is not None:
            return bool(end.offset == 0)
        return bool(parser.is_reasoning_end_streaming(TokenIdsView(prompt, output), output[-1:]))

    config = manager.vllm_config.reasoning_config
    closing = (config and config.natural_reasoning_end_token_ids) or ()
    return Thinking(closing, has_ended, parser.implicit_reasoning_end_token_ids)


def _tell_endings(theirs: Any, self: Any, *args: Any, **options: Any) -> Any:
    """Makes a text that the budget shaped end with "length", and gives an error its reason."""
    by_client = theirs(self, *args, **options)
    if not _ending:
        return by_client
    for output in (output for batch in by_client.values() for output in batch.outputs):
        if (guard := _ending.get(output.request_id)) is None:
            continue
        if output.finish_reason == FinishReason.ERROR:
            LOG.error("Request %s cannot go on: %s", output.request_id, guard.fault)
            output.error = RequestError("validation_error", guard.fault)
        elif output.finish_reason == FinishReason.STOP and guard.is_shaped:
            output.finish_reason = FinishReason.LENGTH
        elif output.finish_reason is None and guard.is_shaped:
            output.stop_reason = SHAPED
    _ending.clear()
    return by_client


def _start_beams(_theirs: Any, self: Any, structured_outputs: Any, tokenizer: Any) -> Any:
    """`LLM.beam_search` steps its beams itself, with a backend, a constraint and a mask."""
    config = self.llm_engine.vllm_config
    options = checked_options(structured_outputs, config.structured_outputs_config)
    backend = Backend(config, tokenizer, self.model_config.get_vocab_size(), options)
    return backend, get_structured_output_key(structured_outputs), backend.allocate_token_bitmask(1)
