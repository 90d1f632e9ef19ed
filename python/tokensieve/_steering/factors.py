"""The kinds of factor that a potential is a product of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .._models import Seq
from .._vocabulary import Vocabulary
from .function import Function
from .schedule import Schedule

Estimator = Literal["peek", "paper"]

NextScores = Callable[[Sequence[Seq]], Any]


@dataclass(frozen=True)
class Scored:
    """An expensive factor, which only reweights."""

    complete: Function
    prefix: Function | None
    schedule: Schedule | None
    power: float = 1.0

    def function(self, done: bool) -> Function | None:
        return self.complete if done else self.prefix


@dataclass(frozen=True)
class Check:
    """A test that candidate tokens must pass. No power changes it."""

    function: Function
    estimator: Estimator
    max_checks: int | None


@dataclass(frozen=True)
class Dense:
    """A factor with a score for every next token."""

    name: str
    bind: Callable[[Vocabulary, Seq], NextScores]
    """Gives the scores for one run, from its vocabulary and its prompt."""
    power: float = 1.0
    is_slow: bool = False
    """Whether it is a model's work, which `asteer` does off the caller's thread."""


Factor = Scored | Check | Dense
