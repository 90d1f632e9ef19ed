"""One request's matcher, made safe to call from a scheduler that serves many.

Invariant: no step raises. A request that cannot go on is marked as failed, and from then on it
accepts no token, so its server ends it with an error.
"""

import copy
import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .._masking.bits import allow_only
from .._native import Index, Matcher
from .markers import MarkedVocabulary, is_in_a_string

log = logging.getLogger("tokensieve")


class Guard:
    """Follows one request, which the server ends at any of the `stops`.

    They take the place of the vocabulary's end tokens. A stop token is allowed only if the text
    then matches, even where the constraint could use it as text: servers leave it out of the reply.
    """

    def __init__(self, index: Index, stops: Iterable[int] | None = None) -> None:
        vocab = self._vocab = index.vocab
        self._matcher = index.matcher()
        self._marked = vocab if isinstance(vocab, MarkedVocabulary) else None
        ends = frozenset(vocab.eos_token_ids)
        self.stops = frozenset(stop for stop in stops or () if 0 <= stop < vocab.size) or ends
        # The matcher decides all tokens but these.
        self._ending = self.stops | ends
        self._special_ending = [token for token in self._ending if not self._is_text(token)]
        # A request may list thousands, which one by one would hold up its batch at every step.
        self._text_stops: NDArray[np.int32] | None = None
        if text_stops := list(filter(self._is_text, self.stops)):
            self._text_stops = vocab.new_mask()[0]
            allow_only(self._text_stops, text_stops)
        self.is_finished = False
        self.failure: str | None = None

    def fill(self, row: NDArray[np.int32]) -> bool:
        """Writes the mask. If the request has failed, leaves it undefined and returns False."""
        if self.failure is not None:
            return False
        if self.is_finished:
            allow_only(row, self.stops)
            return True
        try:
            self._matcher.fill_mask(row)
            words = row.view(np.uint32)
            if self._marked is not None:
                markers = self._marked.marker_mask
                if (offered := row[: len(markers)] & markers).any() and is_in_a_string(
                    self._matcher
                ):
                    row[: len(markers)] ^= offered
            if self._text_stops is not None:
                own = row[: len(self._text_stops)]
                own |= self._text_stops
                if not self._matcher.is_complete:
                    own ^= self._text_stops
            for token in self._special_ending:
                word, bit = int(words[token >> 5]), 1 << (token & 31)
                is_allowed = token in self.stops and self._may_stop_at(token, bool(word & bit))
                words[token >> 5] = word | bit if is_allowed else word & ~bit
        except Exception as error:
            return self._fail(str(error) or repr(error))
        # Sampling from no tokens gives NaN, which can bring down the whole batch.
        return bool(np.count_nonzero(row)) or self._fail("no token can continue the text")

    def accept(self, tokens: Iterable[int]) -> bool:
        """Takes all of the tokens, or else none. Any that follow a stop token are ignored."""
        for taken, token in enumerate(tokens):
            if self.is_finished:
                break
            if not self._take(token):
                self.rollback(taken)
                return False
        return self.failure is None

    def validate(self, tokens: Iterable[int]) -> int:
        """How many of the tokens could be taken, up to the first stop token."""
        taken = 0
        for token in tokens:
            if self.is_finished or not self._take(token):
                break
            taken += 1
        self.rollback(taken)
        return taken

    def rollback(self, count: int) -> None:
        """Undoes `count` tokens. A failure stays."""
        if count > 0 and self.is_finished:
            self._matcher.rollback(count - 1)
            self.is_finished = False
        else:
            self._matcher.rollback(count)

    def reset(self) -> None:
        self._matcher.reset()
        self.is_finished, self.failure = False, None

    def fork(self) -> "Guard":
        twin = copy.copy(self)
        twin._matcher = self._matcher.fork()
        return twin

    def _take(self, token: int) -> bool:
        if self.failure is not None or not 0 <= token < self._vocab.size:
            return False
        try:
            if token in self.stops:
                self.is_finished = self._may_stop_at(token, True)
                return self.is_finished
            if self._is_marker(token) and is_in_a_string(self._matcher):
                return False
            return token not in self._ending and self._matcher.advance(token)
        except Exception as error:
            return self._fail(str(error) or repr(error))

    def _may_stop_at(self, token: int, may_be_named: bool) -> bool:
        if self._matcher.is_complete:
            return True
        return may_be_named and not self._is_text(token) and completes(self._matcher, token)

    def _is_marker(self, token: int) -> bool:
        return self._marked is not None and token in self._marked.markers

    def _is_text(self, token: int) -> bool:
        return self._vocab.is_text(token) and not self._is_marker(token)

    def _fail(self, reason: str) -> bool:
        self.failure = reason
        log.error("tokensieve cannot go on with a request: %s", reason)
        return False


def completes(matcher: Matcher, token: int) -> bool:
    """Whether a constraint names `token` as its last, as with a tool call's closing marker."""
    after = matcher.fork()
    return after.advance(token) and after.is_complete
