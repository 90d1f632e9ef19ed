"""From whatever stands for a constraint to an index."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from .._native import Index, Vocabulary
from .base import Constraint
from .flat import flatten, substituted
from .schema import JsonSchema, is_type

AS_MEANT: Mapping[str, Any] = MappingProxyType({"extra_properties": "if_stated", "nullable": True})
"""The options of `JsonSchema` for a schema that says what a model should write."""


def as_constraint(source: object, options: Mapping[str, Any] = AS_MEANT) -> Constraint:
    """A constraint as it is, or the `JsonSchema` of a Python type, or of a dict with `options`."""
    if isinstance(source, Constraint):
        return source
    if isinstance(source, str | bytes):
        raise TypeError(
            "a string is not a constraint, since its format is never guessed: "
            "wrap it in Regex(...), JsonSchema(...) or Choice([...])"
        )
    return JsonSchema(source) if is_type(source) else JsonSchema(source, **options)


def compile(constraint: object, vocab: Vocabulary) -> Index:
    """Joins a constraint to a vocabulary. Most masks are computed on first use, and then shared.

    A dict means what the specification says. Raises `ConstraintError` if no text matches, and
    `VocabularyError` if the vocabulary can spell none that does.
    """
    if type(constraint) is JsonSchema and constraint._type is None:
        # It holds no more than its index does, and flattening would add a fifth to a small compile.
        return constraint._language.compile(vocab, constraint)
    source = as_constraint(constraint, {})
    parts = flatten(source, plain=True)
    if any(part.kind._may_need_vocabulary for part in parts) and isinstance(vocab, Vocabulary):
        source = substituted(source, lambda part: part._for_vocabulary(vocab))
    return source._language.compile(vocab, parts)
