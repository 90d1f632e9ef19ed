"""What the atoms of a `where` clause mean for the hole that is about to be written."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

from .. import where
from .._constraints import Choice, JsonSchema
from .._constraints.conditions import Junction, Negation, Term, Test
from .._display import brief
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
        values = listed(options)
        spelt = self._spellings(values)
        self._values |= {text: each for text, each in spelt.items() if not isinstance(each, str)}
        language = self.kind.language
        if isinstance(language, JsonSchema) and not any(map(language.matches, spelt)):
            return self.predicate(lambda value: value in values, f"in {brief(values)}")
        return Choice(list(spelt)) if spelt else False

    def nonmember(self, options: Iterable[object]) -> Formula:
        """A value may have many spellings, such as 0 and 00, and none of them will do."""
        if isinstance(options, str):
            return self.negated(self.member(options))
        values, kind = listed(options), self.kind
        spelt = self._spellings(values)
        parts = [self.negated(Choice(list(spelt)) if spelt else False)]
        if kind.language is not None and kind.parse in (int, kind_of(float).parse):
            numbers = [each for each in values if isinstance(each, int | float)]
            if numerals := [_numerals(each) for each in numbers if abs(each) < math.inf]:
                parts.append(self.negated(pattern(f" ?(?:{'|'.join(numerals)})")))
            is_exact = kind.parse is int and len(numbers) == len(values)
        else:
            is_text = kind.parse is str and all(isinstance(each, str) for each in values)
            is_exact = is_text or isinstance(kind.language, Choice)
        if not is_exact:
            parts.append(self.predicate(lambda v: v not in values, f"not in {brief(values)}"))
        return self.all(*parts)

    def _spellings(self, values: list[object]) -> dict[str, object]:
        """The usual ways to write `values` in this hole, each with its value."""
        spelt: dict[str, object] = {}
        for value in values:
            is_whole = isinstance(value, float) and value.is_integer() and self.kind.parse is int
            text = f"{value:.0f}" if is_whole else str(value)
            spelt |= dict.fromkeys([text] if isinstance(value, str) else [text, f" {text}"], value)
        if isinstance(language := self.kind.language, Choice):
            parsed = {text: self.kind.parse(text) for text in language.options}
            spelt |= {text: value for text, value in parsed.items() if value in values}
        return spelt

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


def listed(options: Iterable[object]) -> list[object]:
    return sorted(options, key=str) if isinstance(options, set) else list(options)


def _numerals(number: float) -> str:
    """A pattern for the ways to write `number` without an exponent."""
    whole, _, fraction = f"{Decimal(str(abs(number))):f}".partition(".")
    sign = "-" if number < 0 else "" if number else "-?"
    fraction = fraction.rstrip("0")
    return f"{sign}0*{whole}" + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?")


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
