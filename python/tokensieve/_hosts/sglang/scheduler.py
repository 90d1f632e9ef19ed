"""Hooks in the scheduler, which tells a backend nothing of a request but its constraint."""

import codecs
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from sglang.srt.constrained.base_grammar_backend import InvalidGrammarObject
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarObject
from sglang.srt.disaggregation.utils import DisaggregationMode
from sglang.srt.managers.req_types import (
    FINISH_ABORT,
    FINISH_LENGTH,
    FINISH_MATCHED_STR,
    FINISH_MATCHED_TOKEN,
)
from sglang.srt.sampling.sampling_params import (
    get_request_reasoning_end_token_ids,
    get_request_reasoning_in_grammar,
    get_request_reasoning_open,
)

from ..._errors import ConstraintError, Error
from ..serving import for_clients
from ..stops import StopStrings
from ..terms import RequestGuard, Terms, Thinking
from ..turns import is_turn
from .backend import Grammar, Uncached

_PASSED = "tokensieve_passed"
"""In a finish reason: how often its stop string came before the one that ended the text."""


def admit(original: Callable[..., bool], self: Any, req: Any) -> bool:
    """Joins the request's terms to its grammar, in SGLang's threads, since a budget takes time."""
    is_queued, backend = original(self, req), self.grammar_backend
    # With no tokens to write, a request only fills the cache, as before each with `n` above 1.
    if is_queued and isinstance(backend, Uncached) and req.sampling_params.max_new_tokens:
        req.grammar = backend.executor.submit(_bound, req.grammar, req, self.scheduler)
    return is_queued


def finish(original: Callable[..., None], self: Any, new_accepted_len: int = 1) -> None:
    """Makes the reason for a request's end say what happened to its text."""
    grammar = _grammar_of(self)
    if grammar is None or self.finished():
        return original(self, new_accepted_len)
    # A prefill's token reaches the grammar only after this.
    guard, unseen = grammar.guard, self.output_ids[grammar.count :]
    if unseen and not self.to_finish and not (guard := guard.fork()).accept(unseen):
        self.to_finish = _refusal(guard.fault)
    elif grammar.fault and grammar.fault in getattr(self.to_finish, "message", ""):
        # SGLang takes a refused token for an error of its own.
        self.to_finish = _refusal(grammar.fault)
    original(self, new_accepted_len)

    reason = self.finished_reason
    if isinstance(reason, FINISH_MATCHED_TOKEN | FINISH_MATCHED_STR):
        is_closer = isinstance(reason, FINISH_MATCHED_TOKEN) and not guard.matcher.is_complete
        if is_closer and is_turn(grammar.source[0]):
            # The stop token closes a call, so it must not be trimmed.
            reason.matched = None
        if guard.is_shaped:
            length = FINISH_LENGTH(self.sampling_params.max_new_tokens).to_json()
            self.finished_reason = _Finish(reason.to_json() | length)
    return None


def stop_at_string(original: Callable[..., bool], self: Any, new_accepted_len: int = 1) -> bool:
    """Passes over a stop string that would leave a text which does not match."""
    if not original(self, new_accepted_len):
        return False
    if (grammar := _grammar_of(self)) is None or grammar.find_stop is None:
        return True
    self.finished_reason = grammar.find_stop(self.output_ids)
    self.finished_len = len(self.output_ids) if self.finished_reason else None
    return self.finished_reason is not None


def trim(
    original: Callable[..., Any], self: Any, output: Any, finished_reason: Any, no_stop_trim: bool
) -> Any:
    """SGLang cuts at a stop string's first occurrence, which may have been passed over."""
    if not (isinstance(output, str) and finished_reason and _PASSED in finished_reason):
        return original(self, output, finished_reason, no_stop_trim)
    start = 0
    for _ in range(finished_reason.pop(_PASSED)):
        start = output.find(finished_reason["matched"], start) + 1
    return output[:start] + original(self, output[start:], finished_reason, no_stop_trim)


def retract(original: Callable[..., None], self: Any) -> None:
    """A request with `input_embeds` loses its output, and starts again."""
    original(self)
    if (grammar := _grammar_of(self)) is not None and not self.output_ids:
        self.grammar.rollback(grammar.count)


class _Finish(FINISH_MATCHED_STR):
    """A reason with more fields than SGLang's. The detokenizer trims what it has `matched`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields["matched"])
        self._fields = fields

    def to_json(self) -> dict[str, Any]:
        return dict(self._fields)


class _StopFinder:
    """Searches one output, as the detokenizer will spell it."""

    def __init__(self, grammar: Grammar, settings: Any, after: str | None) -> None:
        self._strings = StopStrings(grammar.index, settings.stop_strs, settings.no_stop_trim, after)
        self._vocab, self._stops = grammar.guard.vocab, grammar.guard.stops
        self._skips_special, self._keeps_stop = settings.skip_special_tokens, settings.no_stop_trim
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._text, self._count = "", 0

    def __call__(self, output: Any) -> _Finish | None:
        tokens, self._count = output[self._count :], len(output)
        shown = (self._vocab.token_bytes(token) for token in tokens if self._is_shown(token))
        text = self._text = self._text + self._decode(b"".join(shown))
        if (found := self._strings.find(text)) is None:
            return None
        string, start = found
        start -= len(string) * self._keeps_stop
        passed = sum(text.startswith(string, at) for at in range(start))
        return _Finish(FINISH_MATCHED_STR(string).to_json() | {_PASSED: passed})

    def _is_shown(self, token: int) -> bool:
        return token not in self._stops and (self._vocab.is_text(token) or not self._skips_special)


def _grammar_of(req: Any) -> Grammar | None:
    grammar = req.grammar.grammar if isinstance(req.grammar, ReasonerGrammarObject) else req.grammar
    return grammar if isinstance(grammar, Grammar) and grammar.is_bound else None


def _refusal(reason: str) -> FINISH_ABORT:
    return FINISH_ABORT(reason, HTTPStatus.BAD_REQUEST, "BadRequestError")


def _bound(compiled: Any, req: Any, scheduler: Any) -> Any:
    outer, settings = compiled.result(), req.sampling_params
    has_reasoner = isinstance(outer, ReasonerGrammarObject)
    if not isinstance(grammar := outer.grammar if has_reasoner else outer, Grammar):
        return outer
    terms = Terms(
        min_tokens=settings.min_new_tokens,
        stops=_stop_tokens(req),
        ignore_eos=settings.ignore_eos,
        thinking=_thinking(outer, req, scheduler) if has_reasoner else None,
    )
    # A server that only prefills is given one token, whatever the request has.
    if scheduler.disaggregation_mode != DisaggregationMode.PREFILL:
        room = scheduler.max_req_len - len(req.origin_input_ids)
        terms = replace(terms, max_tokens=settings.max_new_tokens, room=room)
    try:
        if settings.stop_regex_strs:
            raise ConstraintError("stop_regex could cut the constrained text short; use stop")
        grammar.guard, grammar.is_bound = RequestGuard(grammar.index, terms), True
    except Error as error:
        return InvalidGrammarObject(for_clients(error))
    if settings.stop_strs:
        after = outer.decode(list(terms.thinking.closing)) if terms.thinking else None
        grammar.find_stop = _StopFinder(grammar, settings, after)
    return outer


def _stop_tokens(req: Any) -> set[int]:
    tokenizer = req.tokenizer
    groups = [req.sampling_params.stop_token_ids, req.eos_token_ids]
    groups += [[tokenizer.eos_token_id], tokenizer.additional_stop_token_ids]
    return {token for group in groups for token in group or () if token is not None}


def _thinking(reasoner: Any, req: Any, scheduler: Any) -> Thinking | None:
    """Has SGLang's wrapper give the guard every token, so that the budget covers the reasoning."""
    custom = req.sampling_params.custom_params
    if not req.require_reasoning or get_request_reasoning_in_grammar(custom):
        return None
    reasoner.set_reasoning_in_grammar()
    choices = getattr(scheduler.model_config, "request_selectable_think_end_id_sequences", None)
    chosen = get_request_reasoning_end_token_ids(custom, allowed_sequences=choices)
    closing, call = list(chosen or reasoner.think_end_ids), reasoner.tool_start_ids
    return Thinking(
        closing,
        lambda output: output[-len(closing) :] == closing,
        implicit=call if len(call) == 1 else (),
        banned=[call] if len(call) > 1 else (),
        opener=None if get_request_reasoning_open(custom) else reasoner.think_start_id,
    )
