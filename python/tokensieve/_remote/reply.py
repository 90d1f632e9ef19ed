"""Reading a server's reply."""

import operator
from dataclasses import dataclass
from typing import Any

from .._display import brief
from .._models import Usage
from .request import Request

# Beside the API's own reasons, those that compatible servers give.
_ENDED = ("stop", "", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
_CUT = ("length", "model_length", "max_tokens")
_FAILURES = {
    "content_filter": "the server's content filter stopped the reply",
    **dict.fromkeys(
        ["tool_calls", "function_call"], "the model called a tool instead of answering"
    ),
}


class NoAnswerError(Exception):
    """A reply that has the status of a success says why it holds no answer."""


@dataclass(frozen=True)
class Completion:
    """A server's reply."""

    __module__ = "tokensieve"

    text: str
    is_cut: bool
    """Whether the reply ran into a limit on its length."""
    tokens: int
    """The length of its text as the server counts it, or else an estimate."""
    usage: Usage
    continues: bool = True
    """Whether the server goes on from a part of its answer, rather than beginning another."""
    is_drawn: bool = False
    """Whether it was sampled, which some models do whatever they are asked."""
    has_reasoned: bool = False
    """Whether the model spent tokens on reasoning, which is no part of `text`."""


def read(reply: Any, request: Request, retries: int) -> Completion:
    is_chat = request.is_chat
    if error := getattr(reply, "error", None) or getattr(reply.choices[0], "error", None):
        raise NoAnswerError(error.get("message") or error if isinstance(error, dict) else error)
    choice = reply.choices[0]
    reason = (choice.finish_reason or "").lower()
    if reason not in _ENDED + _CUT:
        raise NoAnswerError(_FAILURES.get(reason, f"the reply ended with {brief(reason)}"))
    text, thoughts = _read_message(choice.message) if is_chat else (choice.text or "", "")
    text = text.encode(errors="replace").decode()

    counts = reply.usage
    estimate = min((len(text.removeprefix(request.opening)) + 3) // 4, request.length)
    prompt = _count(counts, "prompt_tokens")
    has_count = getattr(counts, "completion_tokens", None) is not None
    tokens = generated = _count(counts, "completion_tokens") if has_count else estimate
    hidden = _count(getattr(counts, "completion_tokens_details", None), "reasoning_tokens")
    if hidden > tokens or (hidden and _count(counts, "total_tokens") == prompt + tokens + hidden):
        # Unlike OpenAI, some servers count the reasoning apart.
        generated += hidden
    elif hidden:
        tokens -= hidden
    elif thoughts:
        tokens = min(tokens, estimate)

    usage = Usage(
        prompt_tokens=prompt,
        cached_tokens=_count(getattr(counts, "prompt_tokens_details", None), "cached_tokens"),
        generated_tokens=generated,
        requests=1 + retries,
        retries=retries,
    )
    # A token has at least one byte, so any more of them were spent on something unseen.
    most = len(text.encode())
    is_cut = reason in _CUT
    has_reasoned = bool(hidden or thoughts) or (is_chat and is_cut and not text and tokens != 1)
    return Completion(text, is_cut, min(tokens, most), usage, has_reasoned=has_reasoned)


def _read_message(message: Any) -> tuple[str, object]:
    """The text of a message, and its reasoning if the server shows that."""
    if refusal := getattr(message, "refusal", None):
        raise NoAnswerError(f"the model refused: {refusal}")
    if getattr(message, "tool_calls", None) or getattr(message, "function_call", None):
        raise NoAnswerError(_FAILURES["tool_calls"])
    thoughts = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    return message.content or "", thoughts


def _count(counts: object, name: str) -> int:
    return operator.index(getattr(counts, name, 0) or 0)
