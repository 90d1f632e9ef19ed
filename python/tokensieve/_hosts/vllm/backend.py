"""vLLM's structured-output backend, and the patches that make vLLM choose it.

vLLM has no public way to add a backend. This file alone uses its private names.
"""

from dataclasses import dataclass, fields
from typing import Any

import torch
from vllm import envs
from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.exceptions import VLLMValidationError
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams, StructuredOutputsParams, check_json_nesting
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
    StructuredOutputOptions,
)
from vllm.v1.structured_output.request import get_structured_output_key

from ..._errors import Error
from ..._masking.bits import allow_only
from ..guard import Guard
from ..seams import Mismatch, check_function, check_subclass
from ..serving import ServerCache, read_request
from ..settings import apply_settings

_NAME = "tokensieve"

# A backend never sees a request's options, so they travel in its name: "tokensieve+compact".
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "compact": ("disable_any_whitespace", {"whitespace": "compact"}),
    "closed": ("disable_additional_properties", {"extra_properties": False}),
}

_their_validate = SamplingParams._validate_structured_outputs
_their_get_backend = StructuredOutputManager._get_backend


class Grammar(StructuredOutputGrammar):
    """One request. vLLM ends it with an error when `accept_tokens` returns False."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return self._guard.accept(tokens)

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
    """Compiles with one set of options. All of a manager's backends share a cache."""

    cache: ServerCache
    json_options: dict[str, Any]
    grammar: type[Grammar] = Grammar

    def compile_grammar(
        self,
        request_type: StructuredOutputOptions,
        grammar_spec: str,
        stop_token_ids: set[int] | None = None,
    ) -> Grammar:
        kind = request_type.name.lower()
        guard = self.cache.guard(grammar_spec, kind, stop_token_ids, **self.json_options)
        return self.grammar(guard)

    def destroy(self) -> None:
        self.cache.clear()


def install() -> None:
    """Sends this process's structured-output requests to tokensieve."""
    if envs.VLLM_USE_RUST_FRONTEND:
        raise Error(
            "vLLM's Rust front end chooses backends itself: "
            "unset VLLM_USE_RUST_FRONTEND or TOKENSIEVE_VLLM"
        )
    check_function(_validate, SamplingParams._validate_structured_outputs)
    check_function(_get_backend, StructuredOutputManager._get_backend)
    check_function(_start_beams, BeamSearchOfflineMixin._init_beam_search_structured_output)
    check_subclass(Backend, StructuredOutputBackend)
    check_subclass(Grammar, StructuredOutputGrammar)
    if "_backend" not in {field.name for field in fields(StructuredOutputsParams)}:
        raise Mismatch("StructuredOutputsParams lacks _backend")
    # The front end reads constraints but makes no cache, and the engine makes one only on demand.
    apply_settings()
    SamplingParams._validate_structured_outputs = _validate
    StructuredOutputManager._get_backend = _get_backend
    BeamSearchOfflineMixin._init_beam_search_structured_output = _start_beams
    init_logger("vllm.tokensieve").info("Structured outputs use tokensieve.")


def _validate(self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    """In the front end: refuses a bad constraint, and names the backend of a good one."""
    wanted, config = self.structured_outputs, structured_outputs_config
    if wanted is None or config is None or tokenizer is None or model_config.is_diffusion:
        # vLLM passes or refuses these before it looks at the constraint.
        _their_validate(self, model_config, config, tokenizer)
        return
    wanted._backend = "+".join([_NAME, *_checked_flags(wanted, config)])


def _checked_flags(wanted: Any, config: Any) -> list[str]:
    """The options that a request and the server set. Raises if its constraint cannot be read."""
    if wanted.whitespace_pattern is not None:
        raise VLLMValidationError(
            "tokensieve cannot enforce whitespace_pattern; use disable_any_whitespace"
        )
    check_json_nesting(wanted.json)
    check_json_nesting(wanted.structural_tag, structural_tag=True)
    flags = [
        flag
        for flag, (setting, _) in _FLAGS.items()
        if getattr(wanted, setting) or getattr(config, setting)
    ]
    try:
        kind, text = get_structured_output_key(wanted)
        read_request(text, kind.name.lower(), **_json_options(flags))
    except (Error, TypeError, ValueError) as error:
        raise VLLMValidationError(f"Invalid structured outputs: {error}") from error
    return flags


def _get_backend(self: Any, backend_name: str) -> Any:
    """In the engine: the backend that `_validate` named."""
    name, *flags = backend_name.split("+")
    if name != _NAME or backend_name in self.backends:
        return _their_get_backend(self, backend_name)
    width = self.vllm_config.model_config.get_vocab_size()
    caches = [other.cache for other in self.backends.values() if isinstance(other, Backend)]
    cache = caches[0] if caches else ServerCache(self.tokenizer, width)
    backend = Backend(self.vllm_config, self.tokenizer, width, cache, _json_options(flags))
    self.backends[backend_name] = backend
    return backend


def _start_beams(self: Any, structured_outputs: Any, tokenizer: Any) -> tuple[Backend, Any, Any]:
    """`LLM.beam_search` steps its beams itself, with a backend, a constraint and a mask."""
    config, width = self.llm_engine.vllm_config, self.model_config.get_vocab_size()
    options = _json_options(_checked_flags(structured_outputs, config.structured_outputs_config))
    backend = Backend(config, tokenizer, width, ServerCache(tokenizer, width), options, BeamGrammar)
    mask = torch.from_numpy(backend.cache.vocab.new_mask())
    return backend, get_structured_output_key(structured_outputs), mask


def _json_options(flags: list[str]) -> dict[str, Any]:
    return {option: value for flag in flags for option, value in _FLAGS[flag][1].items()}
