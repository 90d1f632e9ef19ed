"""Counts of the work that a result took."""

from dataclasses import astuple, dataclass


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

    @property
    def output_tokens(self) -> int:
        """Generated and forced tokens together."""
        return self.generated_tokens + self.forced_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(astuple(self), astuple(other), strict=True)))
