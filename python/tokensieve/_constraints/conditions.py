"""Conditions on a hole that are not languages, and how they combine with those that are."""

from collections.abc import Callable
from dataclasses import dataclass

from .._display import brief
from .base import Constraint
from .regular import Choice


class Combinable:
    """What `&`, `|` and `~` join with constraints."""

    def __and__(self, other: "Where") -> "Condition":
        return Junction.of(True, self, other)

    def __rand__(self, other: "Where") -> "Condition":
        return Junction.of(True, other, self)

    def __or__(self, other: "Where | str") -> "Condition":
        return Junction.of(False, self, other)

    def __ror__(self, other: "Where | str") -> "Condition":
        return Junction.of(False, other, self)

    def __invert__(self) -> "Condition":
        return Negation(self._condition())

    def _condition(self) -> "Condition":
        """This as a condition on a hole."""
        raise NotImplementedError


class Condition(Combinable):
    """A requirement that is tested as a hole is written."""

    def _condition(self) -> "Condition":
        return self


Where = Constraint | Combinable
Term = Constraint | Condition


def as_term(where: object) -> Term:
    if isinstance(where, Constraint):
        return where
    if isinstance(where, Combinable):
        return where._condition()
    hint = "Choice([...]) or Regex(...)" if isinstance(where, str | list) else "check(fn)"
    raise TypeError(f"{brief(where)} is not a constraint on a hole: wrap it in {hint}")


@dataclass(frozen=True)
class Junction(Condition):
    """All of `parts`, or any of them."""

    needs_all: bool
    parts: tuple[Term, ...]

    @staticmethod
    def of(needs_all: bool, *parts: object) -> "Junction":
        terms = (Choice([part]) if isinstance(part, str) else as_term(part) for part in parts)
        return Junction(needs_all, tuple(terms))

    def __repr__(self) -> str:
        return "(" + (" & " if self.needs_all else " | ").join(map(brief, self.parts)) + ")"


@dataclass(frozen=True)
class Negation(Condition):
    part: Term

    def __repr__(self) -> str:
        return f"~{brief(self.part)}"


@dataclass(frozen=True)
class TokenCount(Condition):
    """From `least` to `most` generated tokens."""

    least: int
    most: int | None

    def __repr__(self) -> str:
        return f"tokens(min={self.least}, max={self.most})"


class Test(Condition):
    """A function of the text so far and of whether it is finished.

    False is final, True is final, and None is undecided.
    """

    def __init__(
        self, fn: Callable[[str, bool], bool | None], name: str, source: object = None
    ) -> None:
        self.fn, self.name, self.source = fn, name, source

    def __repr__(self) -> str:
        return self.name
