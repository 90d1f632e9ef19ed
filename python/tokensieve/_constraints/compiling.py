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
    """Joins a constraint to a vocabulary. Most masks are computed on first use, and then shared.

    Raises `ConstraintError` if no text matches, and `VocabularyError` if the vocabulary can spell
    none that does.
    """
    if type(constraint) is JsonSchema and constraint._type is None:
        # It holds no more than its index does, and flattening would add a fifth to a small compile.
        return constraint._language.compile(vocab, constraint)
    source = as_constraint(constraint)
    return source._language.compile(vocab, flatten(source, plain=True))
