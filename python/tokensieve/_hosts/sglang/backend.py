"""SGLang's grammar backend."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving
from sglang.srt.utils.device import is_pin_memory_available

from ..._constraints.calls import StructuralTag
from ..._errors import Error
from ..._masking import apply_mask
from ..guard import Guard
from ..seams import check_subclass
from ..serving import ServerCache, as_format


class _Masks:
    """What SGLang asks of a request, or of the backend if the request is only to think."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        shape = (batch_size, -(-vocab_size // 32))
        pinned = is_pin_memory_available()
        return torch.full(shape, -1, dtype=torch.int32, device="cpu", pin_memory=pinned)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_mask(logits, vocab_mask)


class Grammar(_Masks, BaseGrammarObject):
    """One request. SGLang aborts it, and no other, when `accept_token` raises `ValueError`."""

    def __init__(self, guard: Guard, stats: GrammarStats, source: tuple[str, str]) -> None:
        super().__init__()
        self._guard = guard
        self.source = source
        """The text and the kind of the request's constraint."""
        self.grammar_stats = stats
        self.current_token: int | None = None

    def accept_token(self, token: int) -> None:
        if not self._guard.is_finished and not self.try_accept_tokens([token]):
            reason = self._guard.failure or f"the constraint does not allow token {token}"
            raise ValueError(str(reason))

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self._guard.is_finished or not self._guard.accept(tokens):
            return False
        if tokens:
            self.current_token = tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._guard.rollback(k)

    def is_terminated(self) -> bool:
        return self._guard.is_finished

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        row = vocab_mask.numpy()[idx]
        if not self._guard.fill(row):
            # SGLang drops the refused token. It also clears refused drafts from this row, which
            # must not leave it empty.
            row[:] = -1

    def copy(self) -> "Grammar":
        stats = GrammarStats(dispatch_type=self.grammar_stats.dispatch_type, is_cache_hit=True)
        other = Grammar(self._guard.fork(), stats, self.source)
        other.current_token, other.finished = self.current_token, self.finished
        return other


class Backend(_Masks, BaseGrammarBackend):
    """Compiles through our cache, in SGLang's threads."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, indexes: ServerCache, whitespace: str) -> None:
        # SGLang's own cache weighs an entry once, but an index grows with use. With this limit it
        # keeps only its latest entry, which is the same on every rank.
        super().__init__(cache_limit_bytes=1)
        self._indexes, self._whitespace = indexes, whitespace

    def dispatch_json(self, key_string: str) -> BaseGrammarObject:
        return self._compile("true" if key_string == "$$ANY$$" else key_string, "json")

    def dispatch_regex(self, key_string: str) -> BaseGrammarObject:
        return self._compile(key_string, "regex")

    def dispatch_ebnf(self, key_string: str) -> BaseGrammarObject:
        return self._compile(key_string, "ebnf")

    def dispatch_structural_tag(self, key_string: str) -> BaseGrammarObject:
        return self._compile(key_string, "structural_tag")

    def reserve_framing_tokens(self, token_ids: Sequence[int]) -> None:
        self._indexes.reserve(token_ids)

    def compile_framed_grammar(
        self, grammar: Grammar, frame: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> BaseGrammarObject:
        """A reasoning model's whole turn, whose answer obeys `grammar`."""
        try:
            tag = json.dumps(frame(as_format(*grammar.source)))
            index = self._indexes.frames.compile(StructuralTag, tag, whitespace=self._whitespace)
            guard = Guard(index)
        except (Error, ValueError) as error:
            return InvalidGrammarObject(str(error))
        return Grammar(guard, GrammarStats(dispatch_type="structural_tag"), (tag, "structural_tag"))

    def reset(self) -> None:
        super().reset()
        self._indexes.clear()
        self._indexes.frames.clear()

    def _compile(self, text: str, kind: str) -> BaseGrammarObject:
        try:
            guard = self._indexes.guard(text, kind, whitespace=self._whitespace)
        except (Error, ValueError) as error:
            return InvalidGrammarObject(str(error))
        return Grammar(guard, GrammarStats(dispatch_type=kind), (text, kind))


def create(tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int]) -> BaseGrammarBackend:
    """The backend for the running server's settings."""
    check_subclass(Backend, BaseGrammarBackend)
    check_subclass(Grammar, BaseGrammarObject)
    settings = get_serving()
    if settings.constrained_json_whitespace_pattern is not None:
        raise Error(
            "tokensieve cannot enforce --constrained-json-whitespace-pattern; "
            "use --constrained-json-disable-any-whitespace"
        )
    is_compact = settings.constrained_json_disable_any_whitespace
    widest = 0 if is_compact else settings.constrained_json_max_whitespace_cnt
    # No flexible gap is longer than 65 characters.
    whitespace = "flexible" if widest is None or widest >= 65 else "spaced" if widest else "compact"
    backend = Backend(ServerCache(tokenizer, vocab_size, eos_token_ids), whitespace)
    if not settings.reasoning_parser:
        return backend

    # SGLang lets a model think before the constraint starts, but only for its own backends.
    parser = ReasoningParser(
        model_type=settings.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
    )
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    return ReasonerGrammarBackend(
        backend, parser, tokenizer, enable_strict_thinking=settings.enable_strict_thinking
    )
