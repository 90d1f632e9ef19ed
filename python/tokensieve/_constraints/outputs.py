"""The value of a model's output, in which each special token is written as its name."""

from typing import Any

from .._native import Vocabulary
from .base import Constraint
from .flat import substituted
from .regular import Choice
from .text import Text, Token


def parse_output(constraint: Constraint, vocab: Vocabulary, text: str) -> Any:
    """Like `parse`, for a text that a matcher over `vocab` has accepted.

    `parse` has no vocabulary, so it would not find a token that the constraint gives by its id.
    """
    if not constraint._has_value() and type(constraint).parse is Constraint.parse:
        return text
    return named(constraint, vocab).parse(text)


def named(constraint: Constraint, vocab: Vocabulary | None) -> Constraint:
    """`constraint` with each token given by its name, if there is a vocabulary to tell that."""
    if vocab is None:
        return constraint

    def by_name(part: Constraint) -> Constraint:
        if isinstance(part, Token) and isinstance(id_ := part._fields["token"], int):
            return Token(vocab.token_bytes(id_).decode(errors="replace"))
        return part

    return substituted(constraint, by_name)


def spelt_out(constraint: Constraint) -> Constraint:
    """`constraint` for a reader of bytes: a named token is its name, and no tokens are counted."""

    def as_text(part: Constraint) -> Constraint:
        if isinstance(part, Token) and isinstance(name := part._fields["token"], str):
            return Choice([name])
        if isinstance(part, Text) and part._fields["max_tokens"] is not None:
            return Text(part._fields["until"], excluding=part._fields["excluding"])
        return part

    return substituted(constraint, as_text)
