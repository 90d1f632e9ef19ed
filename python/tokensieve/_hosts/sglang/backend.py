"""SGLang's grammar backend."""

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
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
from ..._native import Index
from ..serving import ServerCache, as_format, for_clients, read_request
from ..terms import RequestGuard, Terms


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

    def __init__(self, index: Index, source: tuple[str, str]) -> None:
        super().__init__()
        self.index, self.source = index, source
        """The text and the kind of the request's constraint."""
        self.grammar_stats = GrammarStats(dispatch_type=source[1])
        self.current_token: int | None = None
        self.guard, self.is_bound = RequestGuard(index, Terms()), False
        """Whether the guard has the request's own terms."""
        self.find_stop: Callable[[Sequence[int]], Any] | None = None
        self.count = 0
        """How many tokens the guard has taken."""
        self.fault = ""
        """Why the last token that was refused was. It may have been only a draft."""

    def accept_token(self, token: int) -> None:
        if not self.guard.is_finished and not self.try_accept_tokens([token]):
            self.fault = self.guard.fault
            raise ValueError(self.fault)

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.guard.is_finished or not self.guard.accept(tokens):
            return False
        if tokens:
            self.current_token = tokens[-1]
        self.count += len(tokens)
        return True

    def rollback(self, k: int) -> None:
        self.guard.rollback(k)
        self.count -= k

    def is_terminated(self) -> bool:
        return self.guard.is_finished

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        row = vocab_mask.numpy()[idx]
        if not self.guard.fill(row):
            # SGLang drops the refused token. It also clears refused drafts from this row, which
            # must not leave it empty.
            row[:] = -1

    def copy(self) -> "Grammar":
        other = copy.copy(self)
        other.guard = self.guard.fork()
        return other


class Uncached:
    """A backend that gives each request a grammar of its own, from our cache of indexes.

    SGLang's cache weighs an entry once, but an index grows with use.
    """

    executor: Executor

    def set_cache(self, key: tuple[str, str], value: BaseGrammarObject) -> None:
        pass


class _Reasoner(Uncached, ReasonerGrammarBackend):
    pass


class Backend(_Masks, Uncached, BaseGrammarBackend):
    """Compiles through our cache, in SGLang's threads."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, indexes: ServerCache, whitespace: str) -> None:
        super().__init__()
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
        except (Error, ValueError) as error:
            return InvalidGrammarObject(for_clients(error))
        return Grammar(index, (tag, "structural_tag"))

    def reset(self) -> None:
        super().reset()
        self._indexes.clear()
        self._indexes.frames.clear()

    def _compile(self, text: str, kind: str) -> BaseGrammarObject:
        try:
            index = self._indexes.compile(
                read_request, text, kind=kind, whitespace=self._whitespace
            )
        except (Error, ValueError) as error:
            return InvalidGrammarObject(for_clients(error))
        return Grammar(index, (text, kind))


def create(tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int]) -> BaseGrammarBackend:
    """The backend for the running server's settings."""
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
    return _Reasoner(
        backend, parser, tokenizer, enable_strict_thinking=settings.enable_strict_thinking
    )
