"""From whatever stands for a constraint to an index."""

from .._native import Index, Vocabulary
from .base import Constraint
from .flat import flatten
from .schema import JsonSchema


def as_constraint(source: object) -> Constraint:
    """A constraint as it is, or the `JsonSchema` of a dict, a bool or a Python type."""
    if isinstance(source, Constraint):
        return source
    if isinstance(source, str | bytes):
        raise TypeError(
            "a string is not a constraint, since its format is never guessed: "
            "wrap it in Regex(...), JsonSchema(...) or Choice([...])"
        )
    return JsonSchema(source)


def compile(constraint: object, vocab: Vocabulary) -> Index:
    """Joins a constraint to a vocabulary. Masks are computed on first use, and then shared.

    Raises `ConstraintError` if no text matches, and `VocabularyError` if the vocabulary can spell
    none that does.
    """
    source = as_constraint(constraint)
    # Such a schema holds no more than its index does, and flattening would add a fifth to its time.
    is_plain = type(source) is JsonSchema and source._type is None
    return source._language.compile(vocab, source if is_plain else flatten(source, plain=True))
