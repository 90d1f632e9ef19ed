"""What the atoms of a `where` clause mean for the hole that is about to be written."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from .. import where
from .._constraints import Choice
from .._constraints.base import brief
from .._constraints.conditions import Junction, Negation, Term, Test
from .._holes import Kind, kind_of
from .._holes.kinds import DIGITS, pattern
from .._holes.logic import simplified

Formula = Term | bool

_INTEGER = f" ?{DIGITS}"
_MEASURES: dict[str, Callable[[int, int | None], Term]] = {
    "chars": where.chars,
    "words": where.words,
    "sentences": where.sentences,
    "tokens": where.tokens,
}


def kind_in_lmql(source: object) -> Kind:
    """In a query, an integer has no sign, and a string as a type is a pattern."""
    if source is int:
        return Kind(pattern(_INTEGER), int)
    return Kind(pattern(source), str) if isinstance(source, str) else kind_of(source)


class Requirements:
    """Its methods give each atom's formula, and collect what is not a condition."""

    def __init__(self, bound: Collection[str], kind: Kind) -> None:
        self._bound, self.kind = bound, kind
        self.stops_at: list[Any] = []
        self.stops_before: list[Any] = []
        self.rewrites: list[Callable[[str], str]] = []
        self._values: dict[str, object] = {}

    def value(self, text: str) -> Any:
        """What the variable is bound to."""
        if self.kind.language is None:
            return self._values.get(text, text)
        return self.kind.parse(text)

    def all(self, *parts: Formula) -> Formula:
        return _junction(True, parts)

    def any(self, *parts: Formula) -> Formula:
        return _junction(False, parts)

    def given(self, atom: Callable[[], Formula], *holes: str) -> Formula:
        """An atom about a hole that is yet to come is true for now."""
        return atom() if all(hole in self._bound for hole in holes) else True

    def negated(self, formula: Formula) -> Formula:
        return not formula if isinstance(formula, bool) else simplified(Negation(formula))

    def known(self, value: object) -> Formula:
        return bool(value)

    def member(self, options: Iterable[object]) -> Formula:
        if isinstance(options, str):
            return Test(
                lambda text, done: text in options and (done or None), f"in {brief(options)}"
            )
        texts: list[str] = []
        for option in sorted(options, key=str) if isinstance(options, set) else options:
            if isinstance(option, str):
                texts.append(option)
            else:
                texts += [str(option), f" {option}"]
                self._values.update(dict.fromkeys(texts[-2:], option))
        return Choice(texts) if texts else False

    def equal(self, value: object) -> Formula:
        return self.member([value])

    def contains(self, text: str) -> Formula:
        return where.contains(text)

    def starts_with(self, texts: str | Iterable[str]) -> Formula:
        return self.any(*map(where.starts_with, [texts] if isinstance(texts, str) else texts))

    def regex(self, source: str) -> Formula:
        return pattern(source)

    def integer(self, is_sure: bool) -> Formula:
        return self.typed(int) if is_sure else pattern(_INTEGER)

    def typed(self, source: object) -> Formula:
        earlier, self.kind = self.kind.language, kind_in_lmql(source)
        return earlier or True

    def length(self, unit: str, sign: str, bound: float) -> Formula:
        if sign == "!=":
            return self.negated(self.length(unit, "==", bound))
        floor, ceiling = math.floor(bound), math.ceil(bound)
        least = max({">": floor + 1, ">=": ceiling, "==": ceiling}.get(sign, 0), 0)
        most = {"<": ceiling - 1, "<=": floor, "==": floor}.get(sign)
        return False if most is not None and most < least else _MEASURES[unit](least, most)

    def stop_at(self, phrase: object) -> Formula:
        self.stops_at += phrase if isinstance(phrase, list | tuple) else [phrase]
        return True

    def stop_before(self, phrase: object) -> Formula:
        self.stops_before += phrase if isinstance(phrase, list | tuple) else [phrase]
        return True

    def escaped(self) -> Formula:
        self.rewrites.append(lambda text: text.replace("\n", "\\n").replace("\t", "\\t"))
        return True

    def erase(self) -> Formula:
        self.rewrites.append(lambda _: "")
        return True

    def predicate(self, holds: Callable[[Any], object], source: str) -> Formula:
        """Plain Python can judge only the finished value."""

        def test(text: str, done: bool) -> bool | None:
            try:
                value = self.value(text) if done else None
            except ValueError:
                return False
            return bool(holds(value)) if done else None

        return Test(test, source)

    def custom(
        self,
        operator: Any,
        operands: Callable[[Any], Sequence[Any]],
        varying: Sequence[bool],
        source: str,
    ) -> Formula:
        """A call, of an operator with `forward` and `final` or else of a plain function."""
        if not hasattr(operator, "forward"):
            return self.predicate(lambda value: operator(*operands(value)), source)
        node = operator([]) if isinstance(operator, type) else operator

        def test(text: str, done: bool) -> bool | None:
            values = operands(text)
            finals = ["inc" if varies and not done else "fin" for varies in varying]
            result = node.forward(*values, final=finals)
            if done or (
                result is not None and node.final(finals, operands=values, result=result) == "fin"
            ):
                return bool(result)
            return None

        return Test(test, source)


def _junction(needs_all: bool, parts: Sequence[Formula]) -> Formula:
    if any(part is (not needs_all) for part in parts):
        return not needs_all
    terms = tuple(part for part in parts if not isinstance(part, bool))
    return needs_all if not terms else terms[0] if len(terms) == 1 else Junction(needs_all, terms)


# The operators as plain functions, for values that are known.
FUNCTIONS: dict[str, Callable[..., object]] = {
    "WORDS": lambda value: str(value).split(),
    "SENTENCES": lambda value: re.findall(r"[^.]*\.|[^.]+", str(value)),
    "INT": lambda value: pattern(_INTEGER).matches(str(value)),
    "REGEX": lambda value, source: pattern(source).matches(str(value)),
    "STARTS_WITH": lambda value, s: str(value).startswith(s if isinstance(s, str) else tuple(s)),
}
