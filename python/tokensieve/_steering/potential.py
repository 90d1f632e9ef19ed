"""Potentials: what multiplies a model's probability of a text."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._constraints.base import Constraint
from .._constraints.conditions import Combinable, Condition, Junction, Test
from .._constraints.schema import is_type
from .._display import brief
from .factors import Check, Dense, Estimator, Factor, Scored
from .function import Function, Gate, OnError, Request, name_of
from .schedule import At, schedule_of
from .scorer import Scorer, finish


class Potential(Combinable):
    """A score for texts, from `potential`, `check` or `tokensieve.potentials`.

    `a * b` adds log-scores, and `a ** beta` scales them.
    """

    __module__ = "tokensieve"

    _factors: tuple[Factor, ...] = ()

    def __init__(self, *factors: Factor) -> None:
        self._factors = factors

    def complete(self, text: str) -> float:
        """The log-score of a finished text."""
        return self._score(text, done=True)

    def prefix(self, text: str) -> float:
        """The log-score of an unfinished text, whatever the schedule."""
        return self._score(text, done=False)

    def _score(self, text: str, done: bool) -> float:
        requests: list[Request] = []
        powers: list[float] = []
        for factor in self._factors:
            if isinstance(factor, Dense):
                raise TypeError(f"{factor.name} is dense: it scores tokens, not texts")
            if isinstance(factor, Check):
                requests.append((factor.function, text, done))
                powers.append(1.0)
            elif function := factor.function(done):
                requests.append((function, text, done))
                powers.append(factor.power)
        scores = finish(Scorer(is_blocking=True).scores(requests))
        return math.fsum(power * (score or 0) for power, score in zip(powers, scores, strict=True))

    def _condition(self) -> Condition:
        checks = [factor for factor in factors_of(self) if isinstance(factor, Check)]
        if len(checks) < len(factors_of(self)):
            raise TypeError(f"only a check can constrain a hole: give {self!r} to smc")
        return Junction(True, tuple(map(_test, checks)))

    def __mul__(self, other: object) -> Potential:
        return Potential(*factors_of(self), *factors_of(other))

    def __rmul__(self, other: object) -> Potential:
        return Potential(*factors_of(other), *factors_of(self))

    def __pow__(self, power: float) -> Potential:
        if not 0 < power < math.inf:
            raise ValueError(f"a potential's power must be positive and finite, not {power}")
        return Potential(
            *(
                each if isinstance(each, Check) else replace(each, power=each.power * power)
                for each in factors_of(self)
            )
        )

    def __repr__(self) -> str:
        return f"<Potential {' * '.join(map(_describe, factors_of(self)))}>"


def potential(
    complete: Callable[..., Any],
    prefix: Callable[..., Any] | None = None,
    *,
    at: At = "end",
    timeout: float | None = None,
    on_error: OnError = "raise",
    batched: bool = False,
    concurrency: int | None = None,
    name: str | None = None,
) -> Potential:
    """A potential that reweights particles by functions of their text, which may be async.

    Args:
        complete: Gives a finished text's log-score; True is 0 and False is minus infinity.
        prefix: Does so for an unfinished text. It only guides, and may give False only if no
            completion can score above that.
        at: When `prefix` is called: "end" (never), "token", every so many tokens, through each
            match of a regular expression, or when a predicate holds of the text.
        timeout: Seconds for one call, which then runs on another thread. A late `prefix` is
            ignored, and a late `complete` is an error.
        on_error: "raise" raises `PotentialError`; "reject" scores the text zero, and counts it.
        batched: The functions take a list of texts, and give a score for each. With
            "reject", the texts of a batch that fails are tried again one by one.
        concurrency: The most calls at once, late ones included. Above 1, a plain function runs on
            other threads. By default it runs on the caller's, and an async one 16 times at once.
        name: What errors and causes of death call it.
    """
    name = name or name_of(complete)
    options = (name, timeout, on_error, batched, concurrency, Gate())
    final = Function(complete, "complete", *options)
    guide = None if prefix is None else Function(prefix, "prefix", *options)
    # Only lateness tells the two roles of one function apart.
    if prefix == complete and timeout is None:
        guide = final
    return Potential(Scored(final, guide, schedule_of(at)))


def check(
    fn: Callable[[str, bool], Any],
    *,
    estimator: Estimator = "peek",
    max_checks: int | None = None,
    on_error: OnError = "raise",
    concurrency: int | None = None,
    name: str | None = None,
) -> Potential:
    """A constraint written as a function, which is asked only about tokens that were drawn.

    Args:
        fn: `fn(text, done)` gives True if the text holds however it goes on, False if it is beyond
            repair, and else None, which it may not give once `done`. It may be async.
        estimator: How the weight is estimated: "peek" tries one more token, and "paper" draws on
            until a second one passes.
        max_checks: The most tokens to try for one step, after which the particle dies.
        on_error: As for `potential`, like `concurrency` and `name`.
    """
    if estimator not in ("peek", "paper"):
        raise ValueError(f'estimator must be "peek" or "paper", not {brief(estimator)}')
    if max_checks is not None and operator.index(max_checks) < 1:
        raise ValueError(f"max_checks must be at least 1, not {max_checks}")
    if max_checks is not None and estimator == "paper":
        raise ValueError('max_checks would bias the "paper" estimator; use "peek"')
    function = Function(fn, "check", name or name_of(fn), None, on_error, False, concurrency)
    return Potential(Check(function, estimator, max_checks))


def is_constraint(source: object) -> bool:
    """Whether `source` stands for a constraint. A class with a potential's methods does not."""
    if any(callable(getattr(source, method, None)) for method in ("complete", "next_scores")):
        return False
    return isinstance(source, Constraint | Mapping | bool) or is_type(source)


def factors_of(source: Any) -> tuple[Factor, ...]:
    """The factors of a potential, of an object with a potential's methods, or of a function."""
    if is_constraint(source):
        raise TypeError("a constraint is no factor: list it beside the potentials, or use valid()")
    name = name_of(source)
    if hasattr(source, "next_scores"):
        return (Dense(name, lambda _vocab, _start: source.next_scores),)
    if type(source) is Potential:
        return source._factors
    if hasattr(source, "complete"):
        is_inherited = getattr(type(source), "prefix", None) is Potential.prefix
        prefix = None if is_inherited else getattr(source, "prefix", None)
        at = getattr(source, "at", "end" if prefix is None else "token")
        return potential(source.complete, prefix, at=at, name=name)._factors
    if callable(source):
        return potential(source)._factors
    raise TypeError(f"expected a potential or a function of the text, not {brief(source)}")


def _test(factor: Check) -> Test:
    def verdict(text: str, done: bool) -> bool | None:
        (score,) = finish(Scorer(is_blocking=True).scores([(factor.function, text, done)]))
        return None if score is None else score == 0

    return Test(verdict, _describe(factor), factor)


def _describe(factor: Factor) -> str:
    if isinstance(factor, Check):
        return f"check({factor.function.name})"
    name = factor.name if isinstance(factor, Dense) else factor.complete.name
    return name if factor.power == 1 else f"{name} ** {factor.power:g}"
