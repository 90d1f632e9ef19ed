"""One output of a host, which ends it at any stop token and cannot be told of a failure at once.

Invariant: no step raises. An output that cannot go on keeps the reason, and from then on accepts
no token. Its adapter reports that in the way that the host allows.
"""

import logging
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._errors import NoValidOutput
from .._masking import apply_mask
from .._masking.bits import allow_only, allows
from .._native import Index, fill_masks
from .._vocabulary import Vocabulary
from .markers import MarkedVocabulary, is_in_a_string

Mask = NDArray[np.int32]
_Kind = TypeVar("_Kind", bound="Guard")

_LOG = logging.getLogger("tokensieve")

# The score of a token that is all a row has left. It fits float16, and loses to any real beam.
_LAST_RESORT = -1e4

_DEAD_END = "no token can continue the text, or the constraint needs an end token before its end"


class Guard:
    """Follows one output, which the host ends at any of the `stops`.

    They take the place of the vocabulary's end tokens. A stop token is allowed only if the text
    then matches, even where the constraint could use it as text: hosts leave it out of the reply.
    `options` go to `Index.matcher`.
    """

    def __init__(self, index: Index, stops: Iterable[int] | None = None, **options: Any) -> None:
        vocab = self.vocab = cast(Vocabulary, index.vocab)
        self.matcher = index.matcher(**options)
        """It has taken every token but a stop token."""
        self.is_finished = False
        self.failure: Exception | None = None
        self.filler = vocab.eos_token_ids[0]
        """What `mask_rows` offers an output that can neither go on nor stop."""
        self._logs_failure = True
        self._marked = vocab if isinstance(vocab, MarkedVocabulary) else None
        ends = frozenset(vocab.eos_token_ids)
        self.stops = frozenset(stop for stop in stops or () if 0 <= stop < vocab.size) or ends
        # The matcher decides all tokens but these.
        self._ending = self.stops | ends
        self._special_ending = [token for token in self._ending if not self._is_text(token)]
        # A request may list thousands, which one by one would hold up its batch at every step.
        self._text_stops: Mask | None = None
        if text_stops := list(filter(self._is_text, self.stops)):
            self._text_stops = vocab.new_mask()[0]
            allow_only(self._text_stops, text_stops)

    @property
    def is_running(self) -> bool:
        return not self.is_finished and self.failure is None

    def fill(self, row: Mask, *, has_matchers_mask: bool = False) -> bool:
        """Writes the mask, and returns whether it allows a token. If not, the output has failed.

        With `has_matchers_mask`, `row` holds the matcher's mask already.
        """
        if self.is_running:
            try:
                if not has_matchers_mask:
                    self.matcher.fill_mask(row)
                self._correct(row)
                if np.count_nonzero(row):
                    return True
                self._meet_dead_end()
            except Exception as error:
                self.fail(error)
        allow_only(row, self.stops if self.is_finished else ())
        return self.is_finished

    def accept(self, tokens: Iterable[int]) -> bool:
        """Takes all of the tokens, or else none. Any that follow a stop token are ignored."""
        for taken, token in enumerate(tokens):
            if not (self.is_finished or self._take(token)):
                self.rollback(taken)
                return False
        return self.failure is None

    def follow(self, tokens: Iterable[int]) -> None:
        """Takes tokens that the host has chosen already, so a forbidden one fails the output."""
        for token in tokens:
            if self.is_running and not self._take(token):
                self.fail(NoValidOutput(f"token {token}, which the constraint forbids, was chosen"))

    def validate(self, tokens: Iterable[int]) -> int:
        """How many of the tokens could be taken, up to the first stop token."""
        taken = sum(1 for _ in takewhile(self._take, tokens))
        self.rollback(taken)
        return taken

    def rollback(self, count: int) -> None:
        """Undoes `count` tokens. A failure stays."""
        if count > 0:
            self.matcher.rollback(count - self.is_finished)
            self.is_finished = False

    def reset(self) -> None:
        self.matcher.reset()
        self.is_finished, self.failure = False, None

    def fork(self: _Kind) -> _Kind:
        # `copy.copy` would take longer than a mask does.
        other = object.__new__(type(self))
        vars(other).update(vars(self), matcher=self.matcher.fork())
        return other

    def branch(self, *tokens: int) -> "Guard":
        """A fork that has followed `tokens`. The host may drop it, so it logs no failure."""
        other = self.fork()
        other._logs_failure = False
        other.follow(tokens)
        return other

    def fail(self, error: Exception) -> None:
        """Ends the output for good. The first reason is kept."""
        if self.failure is None:
            self.failure = error
            if self._logs_failure:
                _LOG.error("tokensieve cannot go on with a request: %s", str(error) or repr(error))

    def _meet_dead_end(self) -> None:
        self.fail(NoValidOutput(_DEAD_END))

    def _correct(self, row: Mask) -> None:
        """Turns the matcher's mask into ours."""
        if self._marked is not None:
            own = row[: len(self._marked.marker_mask)]
            if (offered := own & self._marked.marker_mask).any() and is_in_a_string(self.matcher):
                own ^= offered
        if self._text_stops is not None:
            own = row[: len(self._text_stops)]
            own |= self._text_stops
            if not self.matcher.is_complete:
                own ^= self._text_stops
        for token in self._special_ending:
            is_offered = allows(row, token)
            if is_offered != (token in self.stops and self._may_stop_at(token, is_offered)):
                row.view(np.uint32)[token >> 5] ^= np.uint32(1 << (token & 31))

    def _take(self, token: int) -> bool:
        if not self.is_running or not 0 <= token < self.vocab.size:
            return False
        try:
            if token in self.stops:
                self.is_finished = self._may_stop_at(token, not self._is_text(token))
                return self.is_finished
            if self._is_marker(token) and is_in_a_string(self.matcher):
                return False
            return token not in self._ending and self.matcher.advance(token)
        except Exception as error:
            self.fail(error)
            return False

    def _may_stop_at(self, token: int, may_be_named: bool) -> bool:
        """A constraint may name `token` as its last, as with a tool call's closing marker."""
        if self.matcher.is_complete or not may_be_named:
            return self.matcher.is_complete
        after = self.matcher.fork()
        return after.advance(token) and after.is_complete

    def _is_marker(self, token: int) -> bool:
        return self._marked is not None and token in self._marked.markers

    def _is_text(self, token: int) -> bool:
        return self.vocab.is_text(token) and not self._is_marker(token)


def mask_rows(
    logits: Any, guards: Sequence[Guard | None], mask: Mask, floor: float = -np.inf
) -> list[int]:
    """Masks each row of `logits` by its guard, if it has one, with `mask` as scratch space.

    Sampling from no tokens can bring down a whole batch. So a row with no score above `floor` gets
    a stop token if it may stop, or else its filler. Returns those of them that were running: there
    the host had banned all that could follow.
    """
    try:
        fill_masks([each.matcher if each and each.is_running else None for each in guards], mask)
        is_filled = True
    # One of them has failed, or their vocabularies differ. Each then fills its own row.
    except Exception:
        mask[:], is_filled = -1, False
    for row, guard in enumerate(guards):
        if guard is not None:
            guard.fill(mask[row], has_matchers_mask=is_filled)
    apply_mask(logits, mask)

    blocked = []
    best = logits.max(1) if isinstance(logits, np.ndarray) else logits.amax(1)
    for row, (guard, score) in enumerate(zip(guards, best.tolist(), strict=True)):
        if guard is not None and score <= floor:
            stops = (stop for stop in guard.stops if allows(mask[row], stop))
            logits[row, min(stops, default=guard.filler)] = _LAST_RESORT
            if guard.is_running:
                blocked.append(row)
    return blocked
