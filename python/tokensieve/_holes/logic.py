"""Taking conditions apart, and judging a text by those that no automaton enforces."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import and_, or_

from .._caches import constraint_cache
from .._constraints import Constraint, compile
from .._constraints.base import Complement, Intersection
from .._constraints.conditions import Junction, Negation, Term, Test, TokenCount
from .._constraints.outputs import spelt_out
from .._errors import ConstraintError
from .._native import Index, Matcher
from .._vocabulary import byte_vocabulary
from .kinds import pattern


def anything() -> Constraint:
    return pattern("(?s).*")


def conjuncts(term: Term) -> Iterator[Term]:
    """The terms that `term` requires all of."""
    if isinstance(term, Junction) and term.needs_all:
        parts = term.parts
    elif isinstance(term, Intersection):
        parts = term._parts
    elif isinstance(term, Complement) and isinstance(term._parts[0], Complement):
        parts = term._parts[0]._parts
    else:
        yield term
        return
    for part in parts:
        yield from conjuncts(part)


@constraint_cache(256)
def is_regular(language: Constraint) -> bool:
    """Whether the engine can intersect `language` with others."""
    try:
        language & anything()
    except ConstraintError:
        return False
    return True


def intersect(languages: list[Constraint]) -> list[Constraint]:
    """Languages with the same texts in common, all the regular ones being made into one."""
    if len(languages) < 2:
        return languages or [anything()]
    regular = [language for language in languages if is_regular(language)]
    others = [language for language in languages if language not in regular]
    return [*others, reduce(and_, regular)] if regular else others


def simplified(term: Term) -> Term:
    """`term`, with each union or negation of languages left to the engine where it can be."""
    if isinstance(term, Negation) and isinstance(term.part, Constraint) and is_regular(term.part):
        return ~term.part
    if not isinstance(term, Junction):
        return term
    parts = tuple(map(simplified, term.parts))
    languages = [part for part in parts if isinstance(part, Constraint)]
    if parts and len(languages) == len(parts):
        if not term.needs_all:
            return reduce(or_, languages)
        if all(map(is_regular, languages)):
            return reduce(and_, languages)
    return Junction(term.needs_all, parts)


def verdict(
    term: Term, text: str, tokens: int, done: bool, ask: Callable[[Test, str, bool], bool | None]
) -> bool | None:
    """Whether `term` holds, by Kleene's logic. A finished text is never undecided."""
    if isinstance(term, Constraint):
        if done:
            return term.matches(text)
        return None if byte_matcher(term).advance_text(text) else False
    if isinstance(term, Negation):
        inner = verdict(term.part, text, tokens, done, ask)
        return None if inner is None else not inner
    if isinstance(term, Junction):
        result: bool | None = term.needs_all
        for part in term.parts:
            inner = verdict(part, text, tokens, done, ask)
            if inner is None:
                result = None
            elif inner != term.needs_all:
                return inner
        return result
    if isinstance(term, TokenCount):
        if term.most is not None and tokens > term.most:
            return False
        if tokens >= term.least and (done or term.most is None):
            return True
        return False if done else None
    assert isinstance(term, Test)
    return ask(term, text, done)


def tests_in(terms: Iterable[Term]) -> Iterator[Test]:
    for term in terms:
        if isinstance(term, Test):
            yield term
        elif isinstance(term, Junction | Negation):
            yield from tests_in(term.parts if isinstance(term, Junction) else [term.part])


def byte_matcher(language: Constraint) -> Matcher:
    """A matcher that reads any text, whatever the model's vocabulary."""
    return _byte_index(language).matcher()


@constraint_cache(256)
def _byte_index(language: Constraint) -> Index:
    return compile(spelt_out(language), byte_vocabulary())
