"""An output so far, which all the particles that have written the same tokens share."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from .._decoding.jump import jump
from .._models import Seq
from .._native import Matcher
from .._vocabulary import Vocabulary, output_bytes
from .factors import Check
from .menu import Menu
from .posterior import Finish
from .reweighting import Mark

Tokens = NDArray[np.int64]


@dataclass(eq=False, slots=True)
class State:
    seq: Seq
    """The prompt and the output."""
    length: int
    """The number of tokens in the output."""
    matchers: Sequence[Matcher]
    text: str = ""
    partial: bytes = b""
    """The beginning of a character that follows `text`."""
    finish: Finish | None = None
    is_narrowed: bool = False
    """Whether the budget has kept a token from it."""
    jumped: Sequence[int] = ()
    """Tokens that fast-forwarding has settled on, and that are still to be written."""
    marks: Sequence[Mark] = ()
    open_checks: Sequence[Check] = ()
    """The checks that have not yet said True."""
    menu: Menu | None = None
    ahead: State | None = None
    """What the only allowed token leads to, if its row was fetched along with this one's."""


class Writer:
    """Says which tokens may follow a state, and what they make of it."""

    def __init__(self, vocab: Vocabulary, budget: int, is_masked: bool, fast_forward: bool) -> None:
        self.vocab, self.budget = vocab, budget
        self.ends = frozenset(vocab.eos_token_ids)
        self._is_masked, self._fast_forward = is_masked, fast_forward

    def is_last(self, state: State) -> bool:
        """Whether the budget has room only for an end token."""
        return state.length + 1 >= self.budget

    def interrupts_free_draws(self, state: State) -> bool:
        """Whether the budget forces an end on an output that is otherwise drawn unmasked."""
        return not self._is_masked and self.is_last(state)

    def allowed(self, state: State) -> Tokens:
        if self.is_last(state):
            ends = [end for end in sorted(self.ends) if self.text_after(state, end)[2]]
            return np.array(ends, np.int64)
        if not self._is_masked:
            return np.arange(self.vocab.size, dtype=np.int64)
        if self._fast_forward and not state.jumped:
            state.jumped, _ = jump(state.matchers[0], self.vocab, state.seq, state.length)
        if state.jumped:
            fits = all(matcher.validate(state.jumped[:1]) for matcher in state.matchers)
            return np.array(state.jumped[:1] if fits else [], np.int64)
        allowed = (matcher.allowed_tokens() for matcher in state.matchers)
        return reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), allowed)

    def text_after(self, state: State, token: int) -> tuple[str, bytes, bool]:
        """The whole characters after a token, the bytes left over, and whether that is the end."""
        is_done, is_start = False, not state.length
        if token in self.ends:
            # A constraint may name an end token, at the end of its text or within it.
            after = [matcher.fork() for matcher in state.matchers]
            is_done = all(matcher.advance(token) and matcher.is_finished for matcher in after)
            added = max(output_bytes(self.vocab, [token], m, is_start=is_start) for m in after)
        else:
            added = output_bytes(self.vocab, [token], is_start=is_start)
        characters, used = codecs.utf_8_decode(pending := state.partial + added, "replace")
        return state.text + characters, pending[used:], is_done

    def child(self, state: State, token: int) -> State:
        """The state after `token`; dead if a matcher refuses it."""
        if state.ahead is not None:
            return state.ahead
        matchers = [matcher.fork() for matcher in state.matchers]
        child = State(state.seq.extend(token), state.length + 1, matchers)
        child.text, child.partial, is_done = self.text_after(state, token)
        child.jumped = state.jumped[1:]
        child.is_narrowed = state.is_narrowed or state.matchers[0].closed_by_budget
        if not all(matcher.advance(token) for matcher in matchers):
            child.finish = "dead"
        elif is_done:
            is_cut = child.is_narrowed or (self.is_last(state) and self._could_go_on(state))
            child.finish = "closed_by_budget" if is_cut else "complete"
        return child

    def _could_go_on(self, state: State) -> bool:
        return len(state.matchers[0].allowed_tokens()) > len(self.ends)
