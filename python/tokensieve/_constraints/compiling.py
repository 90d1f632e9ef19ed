"""From whatever stands for a constraint to an index."""

from collections.abc import Mapping

from .._native import Index, Vocabulary, with_limits
from .._subclasses import own_class
from .base import Constraint
from .flat import parts_of, sources, substituted
from .schema import JsonSchema, as_constraint


def compile(
    constraint: object, vocab: Vocabulary, *, limits: Mapping[str, int] | None = None
) -> Index:
    """Joins a constraint to a vocabulary. Most masks are computed on first use, and then shared.

    Args:
        constraint: A `Constraint`, a Python type, or a dict, which means what the JSON Schema
            specification says.
        vocab: The tokens that masks are for.
        limits: Values for some of the names in `get_limits()`, in place of the defaults. They hold
            for this call and for the index's steps. A constraint that was made under higher ones
            is read again, and refused if it is past them.

    Raises:
        ConstraintError: No text matches. It is a `LimitError` if the constraint is past a limit.
        VocabularyError: The vocabulary can spell no text that matches.
    """
    if limits is not None:
        return with_limits(limits, lambda: compile(_held_to(limits, constraint), vocab))
    if type(constraint) is JsonSchema:
        # The walks below would add a fifth to a small compile.
        return constraint._language.compile(vocab, [(JsonSchema, constraint._plain_fields(), {})])
    whole = as_constraint(constraint, {})
    parts = parts_of(whole)
    may_vary = any(type(part)._for_vocabulary is not Constraint._for_vocabulary for part in parts)
    if may_vary and isinstance(vocab, Vocabulary):
        whole = substituted(whole, lambda part: part._for_vocabulary(vocab))
    return whole._language.compile(vocab, sources(parts, plain=True))


def _held_to(limits: Mapping[str, int], constraint: object) -> object:
    """`constraint`, once each part that was read under higher limits has been read under these."""
    for part in parts_of(constraint) if isinstance(constraint, Constraint) else ():
        before = part._language.limits()
        is_lower = any(limits[name] < before[name] for name in limits if name != "step_work")
        if is_lower and not part._parts:
            kind = own_class(type(part))
            object.__new__(kind)._rebuild(kind, part._plain_fields())
    return constraint
