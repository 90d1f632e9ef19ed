"""A server's request as a whole: its constraint, held together with its budget, stops and bans.

Invariant: an output ends with a text that matches, or with a fault that names the cause.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from .._errors import BudgetError, ConstraintError
from .._masking.bits import allow_only, allows
from .._native import Index, Matcher
from .guard import Guard, Mask
from .serving import for_clients


@dataclass(frozen=True)
class Thinking:
    """Reasoning before the constrained text, as a host's own parser knows it."""

    closing: Sequence[int]
    """The tokens that end it when the budget runs low. With none, it may use the budget up."""
    has_ended: Callable[[Sequence[int]], bool]
    """Whether the last of an output's tokens ends it."""
    implicit: Collection[int] = ()
    """Tokens that end it by starting the text."""
    banned: Collection[Sequence[int]] = ()
    """Longer runs that the host would take for its end. They are kept out of it."""
    opener: int | None = None
    """If there is one, an output that starts with any other token has no reasoning."""


@dataclass(frozen=True)
class Terms:
    """The settings of a request that bear on its constraint."""

    max_tokens: int | None = None
    room: int | None = None
    """How many tokens of the context the prompt leaves."""
    min_tokens: int = 0
    stops: Collection[int] = ()
    ignore_eos: bool = False
    allowed: Collection[int] | None = None
    banned: Collection[Sequence[int]] = ()
    """Runs of tokens, the last of which may not follow the others."""
    thinking: Thinking | None = None

    @property
    def budget(self) -> int | None:
        return min((n for n in (self.max_tokens, self.room) if n is not None), default=None)

    def check(self) -> None:
        """Raises `ConstraintError` for settings that no constraint can be enforced under."""
        if self.ignore_eos:
            raise ConstraintError(
                "ignore_eos would write on past the end of the constrained text; "
                "leave it out, or use min_tokens"
            )


class RequestGuard(Guard):
    """Follows a request's whole output, reasoning included. It logs nothing.

    A dead end is no failure, since a draft that led there may be dropped. No token is accepted
    there, so the host ends the request if it does arrive, and `fault` says why.
    """

    def __init__(self, index: Index, terms: Terms) -> None:
        terms.check()
        super().__init__(index, terms.stops)
        self._index, self._terms, self._budget = index, terms, terms.budget
        self._logs_failure = False
        self._tokens: list[int] = []
        self._start = None if terms.thinking else 0
        """How many tokens of reasoning came before the text, once it has begun."""
        self._ended_at = 0
        """How many tokens it took to tell. That is one more if the text's first token told."""
        self._shaped_after: list[list[int]] = []
        """Outputs whose next token the budget narrowed. A matcher forgets those of drafts."""

        self._closing = terms.thinking.closing if terms.thinking else ()
        self._opener = terms.thinking.opener if terms.thinking else None
        self._least = len(self._closing) + (self._opener is not None)
        """How many tokens the shortest reasoning has."""
        self._deadline = self._fit_budget()
        """Reasoning that has this many tokens is closed."""
        self._runs = [list(run) for run in terms.banned if len(run) > 1]
        self._usable: Mask | None = None
        if terms.allowed is not None or terms.banned:
            self._usable = ~self._mask_of([run[0] for run in terms.banned if len(run) == 1])
            if terms.allowed is not None:
                self._usable &= self._mask_of(terms.allowed)

    @property
    def is_shaped(self) -> bool:
        """Whether the budget ruled out a token on the way here."""
        return any(self._tokens[: len(start)] == start for start in self._shaped_after)

    @property
    def fault(self) -> str:
        """Why no more tokens were accepted, for the client."""
        if self.failure is not None:
            return for_clients(self.failure)
        count, terms = len(self._tokens), self._terms
        if count < terms.min_tokens and self.matcher.is_complete:
            return (
                f"the constraint allows no more text after {count} tokens; "
                f"lower min_tokens, which is {terms.min_tokens}"
            )
        causes = {
            "stop_token_ids": self._text_stops is not None,
            "allowed_token_ids": terms.allowed is not None,
            "bad_words or logit_bias": bool(terms.banned),
        }
        if named := " and ".join(name for name, is_set in causes.items() if is_set):
            return f"after {count} tokens, all that the constraint allows is ruled out by {named}"
        return f"after {count} tokens, the server chose none that the constraint allows"

    def fill(self, row: Mask, *, has_matchers_mask: bool = False) -> bool:
        if self.is_running and self._start is None:
            self._fill_thinking(row)
            return self._apply_terms(row)
        was_shaped = self.matcher.closed_by_budget
        is_open = super().fill(row, has_matchers_mask=has_matchers_mask)
        if self.matcher.closed_by_budget and not was_shaped:
            self._shaped_after.append(self._tokens.copy())
        return self._apply_terms(row) if is_open and self.is_running else is_open

    def rollback(self, count: int) -> None:
        kept = len(self._tokens) - max(count, 0)
        if self._start is not None:
            super().rollback(len(self._tokens) - max(kept, self._start))
            if kept < self._ended_at:
                self._start = None
        del self._tokens[kept:]

    def reset(self) -> None:
        self.rollback(len(self._tokens))
        self.failure, self._shaped_after = None, []

    def fork(self) -> "RequestGuard":
        other = super().fork()
        other._tokens, other._shaped_after = self._tokens.copy(), self._shaped_after.copy()
        return other

    def _meet_dead_end(self) -> None:
        pass

    def _fit_budget(self) -> int | None:
        """Raises `BudgetError` unless a text fits. Returns the deadline for reasoning, if any."""
        if self._budget is None:
            return None
        try:
            self.matcher = self._matcher_after(self._least)
        except BudgetError as error:
            raise self._too_small(error) from None
        if not self._closing:
            return None
        spare = self._budget - len(self._closing)
        try:
            self._index.matcher(0)
        except BudgetError as error:
            spare -= (error.needed or spare) - 1
        return max(spare, 0)

    def _matcher_after(self, count: int) -> Matcher:
        # A text may fill the budget: the host then ends it without an end token.
        return self._index.matcher(
            None if self._budget is None else max(self._budget - count + 1, 0)
        )

    def _too_small(self, error: BudgetError) -> BudgetError:
        if error.needed is None:
            return BudgetError(f"no valid text is known that fits max_tokens={self._budget}")
        needed, room = error.needed - 1 + self._least, self._terms.room
        if room is not None and needed > room:
            cause = f"the prompt leaves room for a max_tokens of only {room}"
        else:
            cause = f"max_tokens={self._budget} is too small"
        return BudgetError(f"{cause}: a valid text needs about {needed} tokens", needed)

    def _take(self, token: int) -> bool:
        if not self.is_running or not 0 <= token < self.vocab.size or self._is_ruled_out(token):
            return False
        if self._start is None:
            try:
                return self._think(token)
            # The host's parser runs here, and a new matcher is made.
            except Exception as error:
                self.fail(error)
                return False
        if is_taken := super()._take(token):
            self._tokens.append(token)
        return is_taken

    def _think(self, token: int) -> bool:
        thinking, count = self._terms.thinking, len(self._tokens)
        assert thinking is not None
        due = self._due()
        # A stop token in the reasoning would leave no text, which looks like a finished reply.
        is_skipped = count == 0 and self._opener not in (None, token)
        if due not in (None, token) or (self._closing and token in self.stops and not is_skipped):
            return False
        self._ended_at = count + 1
        if is_skipped or (due is None and token in thinking.implicit):
            if not (is_taken := self._begin(count) and self._take(token)):
                self._start = None
            return is_taken
        self._tokens.append(token)
        is_closed = self._deadline is not None and count + 1 == self._deadline + len(self._closing)
        if is_closed or thinking.has_ended(self._tokens):
            self._begin(count + 1)
        return True

    def _begin(self, count: int) -> bool:
        """Starts the text after `count` tokens of reasoning."""
        try:
            self.matcher, self._start = self._matcher_after(count), count
        except BudgetError:
            self.fail(BudgetError(f"reasoning took {count} tokens of max_tokens={self._budget}"))
        return self.failure is None

    def _due(self) -> int | None:
        """The token of the reasoning's end that must come next, if it is time."""
        if self._deadline is None or len(self._tokens) < self._deadline:
            return None
        return self._closing[len(self._tokens) - self._deadline]

    def _fill_thinking(self, row: Mask) -> None:
        assert self._terms.thinking is not None
        if (due := self._due()) is not None:
            allow_only(row, [due])
            self._shaped_after.append(self._tokens.copy())
            return
        if self._opener is not None and not self._tokens:
            (text := self.fork())._begin(0)
            text.fill(row)
            self._shaped_after = text._shaped_after
            row[self._opener >> 5] |= self._mask_of([self._opener])[self._opener >> 5]
            return
        row[:] = -1
        _forbid(row, [it for it in self._terms.thinking.implicit if not self.validate([it])])
        # A request may list thousands, so they are not tried one by one.
        _forbid(row, self.stops if self._closing else ())

    def _apply_terms(self, row: Mask) -> bool:
        if self._usable is not None:
            row[: len(self._usable)] &= self._usable
        _forbid(row, self._ruled_out_here())
        return bool(row[: -(-self.vocab.size // 32)].any())

    def _is_ruled_out(self, token: int) -> bool:
        is_banned = self._usable is not None and not allows(self._usable, token)
        return is_banned or token in self._ruled_out_here()

    def _ruled_out_here(self) -> list[int]:
        runs, thinking = self._runs, self._terms.thinking
        if thinking and self._start is None:
            runs = [*runs, *map(list, thinking.banned)]
        tokens = [run[-1] for run in runs if self._tokens[1 - len(run) :] == run[:-1]]
        return [*tokens, *self.stops] if len(self._tokens) < self._terms.min_tokens else tokens

    def _mask_of(self, tokens: Collection[int]) -> Mask:
        mask: Mask = self.vocab.new_mask()[0]
        allow_only(mask, [token for token in tokens if 0 <= token < self.vocab.size])
        return mask


def _forbid(row: Mask, tokens: Collection[int]) -> None:
    if tokens:
        banned = np.empty_like(row)
        allow_only(banned, tokens)
        row &= ~banned
