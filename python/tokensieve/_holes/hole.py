"""A hole's requirements, with no tokenizer."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from .._constraints import Choice, Constraint, Regex
from .._constraints.base import Complement
from .._constraints.conditions import Term, Test, TokenCount, as_term
from .._constraints.outputs import named, spelt_out
from .._display import brief
from .._errors import ConstraintError
from .._vocabulary import Vocabulary
from .logic import byte_matcher, conjuncts, intersect, simplified, verdict

Stop = str | Constraint | re.Pattern[str]
Stops = Stop | Iterable[Stop] | None

_FLAGS = {re.I: "i", re.M: "m", re.S: "s", re.X: "x", re.A: "a", re.U: "u"}


@dataclass(frozen=True)
class Shape:
    """The part of a hole that automata enforce."""

    languages: tuple[Constraint, ...]
    """The text is in all of them."""
    positives: tuple[Constraint, ...]
    """The same without the negated conjuncts. A token that these refuse can end a soft hole."""
    stops: tuple[tuple[Constraint, bool], ...]
    """Each stop, and whether the value keeps it."""
    needs_tokens: bool = False
    """Whether a language names or counts tokens, which a reader of bytes cannot enforce."""


@dataclass(frozen=True)
class Hole:
    shape: Shape
    least: int = 0
    most: int | None = None
    """`least` and `most` count tokens."""
    tests: tuple[Term, ...] = ()
    is_soft: bool = False
    description: str = field(default="", compare=False)
    calls: Counter[str] = field(default_factory=Counter, compare=False)
    """How many texts the tests have judged, under the name of the count in `Usage`."""
    verdicts: dict[tuple[Test, str, bool], bool | None] = field(default_factory=dict, compare=False)
    """What each test has said. It may read a program's variables, so that holds only here."""

    def accepts(self, data: bytes, tokens: int) -> bool:
        """Whether `data`, which took `tokens` tokens, may be the finished text."""
        return all(language.matches(data) for language in self.shape.languages) and self.passes(
            data, tokens, True
        )

    def passes(self, data: bytes, tokens: int, done: bool) -> bool:
        """Whether nothing that the shape leaves out speaks against `data`."""
        if done and tokens < self.least:
            return False
        if not self.tests:
            return True
        text = data.decode(errors="ignore")
        return all(verdict(test, text, tokens, done, self._ask) is not False for test in self.tests)

    def _ask(self, test: Test, text: str, done: bool) -> bool | None:
        if (test, text, done) not in self.verdicts:
            self.calls["check_calls"] += 1
            self.verdicts[test, text, done] = test.fn(text, done)
        return self.verdicts[test, text, done]


def make_hole(
    language: Constraint | None,
    where: object = None,
    stop_at: Stops = None,
    stop_before: Stops = None,
    end: Literal["soft", "eos"] = "soft",
    vocab: Vocabulary | None = None,
) -> Hole:
    """Raises `ConstraintError` if the automata leave no text."""
    if end not in ("soft", "eos"):
        raise ValueError(f'end must be "soft" or "eos", not {brief(end)}')
    given = [] if where is None else where if isinstance(where, list | tuple) else [where]
    terms = [term for part in given for term in conjuncts(as_term(part))]
    description = " & ".join(map(brief, filter(None, [language, *terms]))) or "any text"
    terms = [*filter(None, [language]), *map(simplified, terms)]

    counts = [term for term in terms if isinstance(term, TokenCount)]
    least = max((count.least for count in counts), default=0)
    most = min((count.most for count in counts if count.most is not None), default=None)
    if most is not None and most < least:
        raise ConstraintError(f"no count of tokens is from {least} to {most}")
    languages = tuple(named(term, vocab) for term in terms if isinstance(term, Constraint))
    tests = tuple(term for term in terms if not isinstance(term, Constraint | TokenCount))
    stops = (*_stops(stop_at, True), *_stops(stop_before, False))
    return Hole(_shape(languages, stops), least, most, tests, end == "soft", description)


@lru_cache(maxsize=256)
def _shape(parts: tuple[Constraint, ...], stops: tuple[tuple[Constraint, bool], ...]) -> Shape:
    languages = intersect(list(parts))
    for language in languages:
        byte_matcher(language)
    positives = intersect([part for part in parts if not isinstance(part, Complement)])
    needs_tokens = any(spelt_out(part) is not part for part in parts)
    return Shape(tuple(languages), tuple(positives), stops, needs_tokens)


def _stops(given: Stops, is_kept: bool) -> list[tuple[Constraint, bool]]:
    if given is None:
        return []
    each = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [(_stop(stop), is_kept) for stop in each]


@lru_cache(maxsize=256)
def _stop(given: object) -> Constraint:
    if isinstance(given, str):
        stop: Constraint = Choice([given])
    elif isinstance(given, re.Pattern):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        stop = Regex(f"(?{flags}){given.pattern}" if flags else given.pattern)
    elif isinstance(given, Constraint):
        stop = given
    else:
        raise TypeError(f"a stop is a string or a Regex, not {brief(given)}")
    if stop.matches(""):
        raise ConstraintError(f"the stop {brief(given)} matches the empty text")
    return stop
