"""What an output must be. That of `generate` or `steer` is a hole too, with fewer requirements."""

from dataclasses import dataclass, field
from typing import Literal

from .._caches import constraint_cache
from .._constraints import Constraint
from .._constraints.base import Complement
from .._constraints.conditions import Term, Test, TokenCount, as_term
from .._constraints.outputs import named
from .._display import brief
from .._errors import ConstraintError
from .._vocabulary import Vocabulary
from .logic import anything, byte_matcher, conjuncts, intersect, simplified, verdict
from .stops import Stop, Stops, named_stops, stops_of

End = Literal["soft", "eos"]
Languages = tuple[Constraint, ...]


@dataclass(frozen=True)
class Hole:
    languages: Languages
    """The text is in all of them."""
    stops: tuple[Stop, ...] = ()
    end: End | None = None
    """What END, the one choice that closes the hole, stands for. None keeps end tokens apart."""
    positives: Languages = ()
    """`languages` without the negated conjuncts. A token that these refuse can end a soft hole."""
    least: int = 0
    most: int | None = None
    """`least` and `most` count tokens."""
    tests: tuple[Term, ...] = ()
    """The conditions that no automaton enforces."""
    description: str = field(default="", compare=False)
    verdicts: dict[tuple[Test, str, bool], bool | None] = field(default_factory=dict, compare=False)
    """What each test has said. It may read a program's variables, so that holds only here."""
    stand_ins: dict[Test, Test] = field(default_factory=dict, compare=False)
    """What to ask in a test's place, once the program that made it has moved on."""

    @property
    def is_free(self) -> bool:
        """Whether the automata allow any text."""
        return self.languages == (anything(),)

    def accepts(self, data: bytes, tokens: int) -> bool:
        """Whether `data`, which took `tokens` tokens, may be the finished text."""
        is_match = all(language.matches(data) for language in self.languages)
        return is_match and self.passes(data, tokens, True)

    def passes(self, data: bytes, tokens: int, done: bool) -> bool:
        """Whether nothing that the automata leave out speaks against `data`."""
        if done and tokens < self.least:
            return False
        if not self.tests:
            return True
        text = data.decode(errors="ignore")
        return all(verdict(test, text, tokens, done, self._ask) is not False for test in self.tests)

    def _ask(self, test: Test, text: str, done: bool) -> bool | None:
        if (test, text, done) not in self.verdicts:
            self.verdicts[test, text, done] = self.stand_ins.get(test, test).fn(text, done)
        return self.verdicts[test, text, done]


def make_hole(
    language: Constraint | None,
    where: object = None,
    stop_at: Stops = None,
    stop_before: Stops = None,
    end: End = "soft",
    vocab: Vocabulary | None = None,
) -> Hole:
    """A program's hole. Raises `ConstraintError` if the automata leave no text."""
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
    parts = tuple(named(term, vocab) for term in terms if isinstance(term, Constraint))
    tests = tuple(term for term in terms if not isinstance(term, Constraint | TokenCount))
    stops = named_stops(stops_of(stop_at, is_kept=True) + stops_of(stop_before), vocab)
    languages, positives = _intersected(parts)
    return Hole(languages, stops, end, positives, least, most, tests, description)


@constraint_cache(256)
def _intersected(parts: Languages) -> tuple[Languages, Languages]:
    languages = intersect(list(parts))
    for language in languages:
        byte_matcher(language)
    positives = intersect([part for part in parts if not isinstance(part, Complement)])
    return tuple(languages), tuple(positives)
