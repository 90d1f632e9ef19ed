"""In vLLM's front end: which requests are let in, and where their texts end."""

from functools import lru_cache
from typing import Any

from vllm import envs
from vllm.entrypoints.generate.base import protocol
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams, check_json_nesting
from vllm.v1.engine import EngineCoreRequest, FinishReason
from vllm.v1.engine.detokenizer import BaseIncrementalDetokenizer, IncrementalDetokenizer
from vllm.v1.engine.output_processor import OutputProcessor, RequestState

from ..._errors import Error
from ..seams import check_names, wrap
from ..serving import ServerCache, for_clients, read_request
from ..stops import StopStrings
from ..terms import Terms
from .requests import NAME, SHAPED, holds_reasoning, options_of, source_of


def install() -> None:
    if envs.VLLM_USE_RUST_FRONTEND:
        raise Error(
            "vLLM's Rust front end chooses backends itself: "
            "unset VLLM_USE_RUST_FRONTEND or TOKENSIEVE_VLLM"
        )
    check_names(StructuredOutputsParams, "_backend")
    check_names(SamplingParams, "all_stop_token_ids", "bad_words_token_ids")
    check_names(EngineCoreRequest, "reasoning_ended")
    check_names(BaseIncrementalDetokenizer, "stop", "output_text", "num_output_tokens")
    wrap(SamplingParams, "_validate_structured_outputs", _validate)
    wrap(protocol, "validate_structural_tag_payload", _pass_tag)
    for request in (ChatCompletionRequest, CompletionRequest):
        check_names(request, "extract_structured_outputs")
        wrap(request, "to_beam_search_params", _refuse_beams)
    wrap(IncrementalDetokenizer, "from_new_request", _start_text)
    wrap(BaseIncrementalDetokenizer, "update", _extend_text)
    check_names(OutputProcessor, "request_states")
    check_names(RequestState, "detokenizer")
    wrap(OutputProcessor, "process_outputs", _note_shaping)
    wrap(RequestState, "make_request_output", _give_reason)


def checked_options(wanted: Any, config: Any) -> dict[str, Any]:
    """The options that a request and the server set. Raises if its constraint cannot be read."""
    if wanted.whitespace_pattern is not None:
        raise VLLMValidationError(
            "tokensieve cannot enforce whitespace_pattern; use disable_any_whitespace"
        )
    check_json_nesting(wanted.json)
    check_json_nesting(wanted.structural_tag, structural_tag=True)
    options = options_of(wanted, config)
    try:
        read_request(*source_of(wanted), **options)
    except (Error, TypeError, ValueError) as error:
        raise refusal(error) from error
    return options


def refusal(error: Exception) -> Exception:
    """The error for which vLLM answers 400."""
    refused: Exception = VLLMValidationError(f"Invalid structured outputs: {for_clients(error)}")
    return refused


def _validate(
    theirs: Any, self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
) -> None:
    wanted, config = self.structured_outputs, structured_outputs_config
    if wanted is None or config is None or tokenizer is None or model_config.is_diffusion:
        # vLLM passes or refuses these before it looks at the constraint.
        theirs(self, model_config, config, tokenizer)
        return
    try:
        Terms(ignore_eos=self.ignore_eos).check()
    except Error as error:
        raise refusal(error) from error
    checked_options(wanted, config)
    wanted._backend = NAME


def _pass_tag(_theirs: Any, payload: Any, *, parameter: str) -> None:
    """vLLM would have XGrammar read a client's structural tag. `_validate` reads it instead."""


def _refuse_beams(theirs: Any, self: Any, *args: Any, **options: Any) -> Any:
    if self.extract_structured_outputs() is not None:
        raise VLLMValidationError(
            "vLLM's server cannot enforce a format or tool calls in a beam search; "
            "leave out use_beam_search"
        )
    return theirs(self, *args, **options)


class _Ends:
    """Where one constrained text may end."""

    def __init__(self, tokenizer: Any, request: Any) -> None:
        self._tokenizer, self.params = tokenizer, request.sampling_params
        # Here, nothing tells where another parser's reasoning ends and the text begins.
        is_text = request.reasoning_ended is not False or holds_reasoning(self._wanted)
        self._strings = (self.params.stop or []) if is_text else []
        self._finder: StopStrings | None = None
        self.is_shaped = False

    def find(self, text: str) -> tuple[str, int] | None:
        # This thread serves every client, so it compiles only once a stop string occurs.
        if self._finder is None:
            if not any(string in text for string in self._strings):
                return None
            source, kind = source_of(self._wanted)
            try:
                index = _cache_for(self._tokenizer).compile(read_request, source, kind=kind)
            # Anything that is raised here stops the server.
            except Exception:
                self._strings = []
                return None
            self._finder = StopStrings(index, self._strings, self.params.include_stop_str_in_output)
        return self._finder.find(text)

    @property
    def _wanted(self) -> Any:
        return self.params.structured_outputs


@lru_cache(maxsize=1)
def _cache_for(tokenizer: Any) -> ServerCache:
    return ServerCache(tokenizer, tokenizer.max_token_id + 1)


def _start_text(theirs: Any, cls: Any, tokenizer: Any, request: Any) -> Any:
    detokenizer = theirs(cls, tokenizer, request)
    if request.sampling_params.structured_outputs is not None:
        # It still holds back from a stream what may be the start of a stop string.
        detokenizer.stop, detokenizer.tokensieve_ends = [], _Ends(tokenizer, request)
    return detokenizer


def _extend_text(theirs: Any, self: Any, new_token_ids: list[int], stop_terminated: bool) -> Any:
    ends: _Ends | None = getattr(self, "tokensieve_ends", None)
    if ends is None or not new_token_ids:
        return theirs(self, new_token_ids, stop_terminated)
    # The stop token is no part of the text, even where the budget made the reason "length".
    theirs(self, new_token_ids, new_token_ids[-1] in ends.params.all_stop_token_ids)
    found = ends.find(self.output_text)
    if found is None or self.num_output_tokens() <= ends.params.min_tokens:
        return None
    stop, length = found
    self.output_text = self.output_text[:length]
    return stop


def _ends_of(state: Any) -> _Ends | None:
    return getattr(state and state.detokenizer, "tokensieve_ends", None)


def _note_shaping(
    theirs: Any, self: Any, engine_core_outputs: list[Any], *args: Any, **options: Any
) -> Any:
    """Only the engine knows of the budget, and only the front end finds stop strings."""
    for output in engine_core_outputs:
        is_shaped = output.stop_reason == SHAPED or output.finish_reason == FinishReason.LENGTH
        if is_shaped and (ends := _ends_of(self.request_states.get(output.request_id))):
            ends.is_shaped = True
    return theirs(self, engine_core_outputs, *args, **options)


def _give_reason(
    theirs: Any,
    self: Any,
    new_token_ids: list[int],
    pooling_output: Any,
    finish_reason: Any,
    *args: Any,
    **options: Any,
) -> Any:
    if finish_reason == FinishReason.STOP and (ends := _ends_of(self)) and ends.is_shaped:
        finish_reason = FinishReason.LENGTH
    return theirs(self, new_token_ids, pooling_output, finish_reason, *args, **options)
