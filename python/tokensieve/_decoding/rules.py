"""A hole with a vocabulary and a budget: the matchers that its outputs start with."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from .._caches import constraint_cache
from .._constraints import Constraint, compile
from .._errors import BudgetError, ConstraintError, LimitError, VocabularyError
from .._holes.hole import Hole
from .._holes.logic import anything, byte_matcher, is_regular, tests_in
from .._holes.stops import Stop
from .._native import Matcher
from .._vocabulary import Vocabulary, byte_vocabulary

Matchers = tuple[Matcher, ...]

_index = constraint_cache(128)(compile)


@dataclass(frozen=True)
class Rules:
    """What all the outputs for one hole have in common."""

    hole: Hole
    vocab: Vocabulary
    budget: int | None = None
    """Masks narrow so that the text closes within this many tokens, counting its end."""
    is_guarded: bool = False
    """Whether to avoid the dead ends that masks do not see, at the price of some valid texts."""
    is_bytewise: bool = False
    """Whether the matchers are over bytes, since tokens spell a value only across its edges."""

    @property
    def steps(self) -> Vocabulary:
        """The vocabulary of the matchers."""
        return byte_vocabulary() if self.is_bytewise else self.vocab

    @cached_property
    def is_exact(self) -> bool:
        """Whether the engine can build just the texts that go on through a stop."""
        first, *others = self.hole.languages
        kept = [language for language, is_kept in self.hole.stops if is_kept]
        return not others and (not kept or all(map(is_regular, [first, *kept])))

    @cached_property
    def automata(self) -> "Rules":
        """The languages and the stops alone."""
        return Rules(
            Hole(self.hole.languages, self.hole.stops), self.vocab, is_bytewise=self.is_bytewise
        )

    @cached_property
    def checks_characters(self) -> bool:
        """Whether a token that splits a character needs the checks to pass some whole one."""
        return self.is_guarded and any(test.source for test in tests_in(self.hole.tests))

    def matchers(self, drops_space: bool, spare: int | None) -> tuple[Matchers, Matchers]:
        """One matcher for each language, and one for the texts that go on through a stop.

        Either kind may be missing if the other is there. Budgets grow by `spare` tokens, or are
        left out if that is None.
        """
        hole = self.hole

        def start(language: Constraint, extra: int) -> Matcher:
            if self.is_bytewise:
                return byte_matcher(language)
            limits = [] if self.budget is None else [self.budget + extra]
            limits += [hole.most + 1] if self.is_guarded and hole.most is not None else []
            budget = min(limits) + spare if limits and spare is not None else None
            return start_matcher(language, self.vocab, budget, drops_space)

        beyond, too_long = Matchers(), None
        try:
            if hole.stops:
                # No end token follows a stop, so the one that a matcher reserves is to spare.
                beyond = (start(_through(hole.languages[0], hole.stops, self.is_exact), 1),)
        except LimitError:
            raise
        # A stop that no value can reach, or no token spell, is no obstacle, since none is required.
        except (BudgetError, ConstraintError, VocabularyError) as error:
            too_long = error if isinstance(error, BudgetError) else None
        try:
            return tuple(start(language, 0) for language in hole.languages), beyond
        except (BudgetError, VocabularyError) as error:
            # Nor is a value whose end only a token that goes on into its stop can spell.
            if beyond:
                return (), beyond
            raise (too_long if too_long and isinstance(error, VocabularyError) else error) from None


def start_matcher(
    constraint: Constraint,
    vocab: Vocabulary,
    max_tokens: int | None,
    drops_space: bool | None = None,
) -> Matcher:
    """A matcher for an output. By default it drops a first space if the tokenizer would."""
    budget = None if max_tokens is None else min(max_tokens, 2**31 - 1)
    drops_space = vocab.drops_first_space if drops_space is None else drops_space
    return _index(constraint, vocab).matcher(budget, drop_first_space=drops_space)


@constraint_cache(128)
def _through(language: Constraint, stops: tuple[Stop, ...], is_exact: bool) -> Constraint:
    """The texts that begin with a value and its stop, or more than those if not `is_exact`."""
    halts = [language + stop for stop, is_kept in stops if not is_kept]
    if kept := [stop for stop, is_kept in stops if is_kept]:
        halts.append(language & (anything() + reduce(or_, kept)) if is_exact else language)
    return reduce(or_, halts) + anything()
