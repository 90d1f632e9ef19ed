"""Counts of the work that a result took."""

import operator
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What a result cost. Usages add up with `+`."""

    __module__ = "tokensieve"

    passes: int = 0
    """Calls of the model. One call serves a whole batch, and counts for each of its results."""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """Prompt tokens that the model's cache already held."""
    generated_tokens: int = 0
    """Output tokens that the model chose, an end token included."""
    forced_tokens: int = 0
    """Output tokens that the constraint dictated, an end token included."""
    discarded_tokens: int = 0
    """Tokens that the model read but that are no part of the result."""
    rows: int = 0
    """Next-token distributions that steering or a program asked of the model and of a proposal."""
    potential_calls: int = 0
    """Texts that potentials scored, and rows of dense potentials. Cached ones do not count."""
    check_calls: int = 0
    potential_errors: int = 0
    """Failures that `on_error="reject"` turned into a score of zero."""
    potential_timeouts: int = 0
    scored_tokens: int = 0
    """Tokens of the texts that a program's `dist` and `observe` scored."""
    requests: int = 0
    """Requests to a remote model, retries included."""
    retries: int = 0
    """Requests that were made because an earlier one failed, or got an invalid reply."""
    cost: float = 0.0
    """At the prices that a program's run was given."""

    @property
    def output_tokens(self) -> int:
        """Generated and forced tokens together."""
        return self.generated_tokens + self.forced_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, vars(self).values(), vars(other).values()))
