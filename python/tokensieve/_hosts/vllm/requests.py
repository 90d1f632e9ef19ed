"""A request's sampling parameters, read alike in vLLM's front end and in its engine."""

import math
from typing import Any

from vllm.v1.structured_output.request import get_structured_output_key

from ..terms import Terms, Thinking
from ..turns import is_turn

NAME = "tokensieve"
SHAPED = "tokensieve: shaped by the budget"
"""The `stop_reason` by which the engine tells that of an output that has not finished."""

_OPTIONS: dict[str, dict[str, Any]] = {
    "disable_any_whitespace": {"whitespace": "compact"},
    "disable_additional_properties": {"extra_properties": False},
}


def source_of(wanted: Any) -> tuple[str, str]:
    """The text and the kind of the constraint in a request's `structured_outputs`."""
    kind, text = get_structured_output_key(wanted)
    return text, kind.name.lower()


def options_of(*settings: Any) -> dict[str, Any]:
    """The options for JSON that any of `settings`, a request's or the server's, asks for."""
    asked = [name for name in _OPTIONS if any(getattr(each, name) for each in settings)]
    return {option: value for name in asked for option, value in _OPTIONS[name].items()}


def holds_reasoning(wanted: Any) -> bool:
    """Whether the constraint covers the reasoning too, so that no parser need find its end."""
    return is_turn(wanted.structural_tag or "")


def terms_of(params: Any, room: int | None = None, thinking: Thinking | None = None) -> Terms:
    """The terms of `SamplingParams`, for a prompt that leaves `room` in the context."""
    # A server that only prefills writes one token, and another server writes the reply.
    transfer = (params.extra_args or {}).get("kv_transfer_params")
    only_prefills = isinstance(transfer, dict) and transfer.get("do_remote_decode")
    biased = [[token] for token, bias in (params.logit_bias or {}).items() if bias == -math.inf]
    return Terms(
        max_tokens=None if only_prefills else params.max_tokens,
        room=None if only_prefills else room,
        min_tokens=params.min_tokens,
        stops=params.all_stop_token_ids,
        ignore_eos=params.ignore_eos,
        allowed=params.allowed_token_ids,
        banned=[*(params.bad_words_token_ids or ()), *biased],
        thinking=thinking,
    )
