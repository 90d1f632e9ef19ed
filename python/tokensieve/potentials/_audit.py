"""Testing a potential against its contract, on finished texts."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._steering.factors import Check, Scored
from .._steering.function import Function
from .._steering.potential import factors_of
from .._steering.scorer import Scorer, finish


@dataclass(frozen=True)
class Violation:
    """What a potential said of `prefix` is contradicted by what it says of `text`."""

    text: str
    prefix: str
    reason: str


def audit(potential: object, samples: Iterable[str]) -> list[Violation]:
    """The ways in which `potential` breaks its contract on the finished texts in `samples`.

    It must not reject a prefix of a text that it accepts, and a check must not say True of a prefix
    of a text that it rejects. Every prefix is tried, whatever the schedule, and the shortest at
    fault is reported for each text and factor.
    """
    if isinstance(samples, str):
        raise TypeError("samples must be a list of texts, not one string")
    pairs: list[tuple[Function, Function]] = []
    for factor in factors_of(potential):
        if isinstance(factor, Check):
            pairs.append((factor.function, factor.function))
        elif isinstance(factor, Scored) and factor.prefix is not None:
            pairs.append((factor.complete, factor.prefix))
    scorer = Scorer(is_blocking=True)
    return [
        violation
        for text in dict.fromkeys(samples)
        for complete, prefix in pairs
        for violation in _first_violation(scorer, complete, prefix, text)
    ]


def _first_violation(
    scorer: Scorer, complete: Function, prefix: Function, text: str
) -> Iterator[Violation]:
    is_accepted = finish(scorer.scores([(complete, text, True)])) != [-math.inf]
    if not is_accepted and prefix.kind != "check":
        return
    wrong = -math.inf if is_accepted else 0.0
    scores = finish(scorer.scores([(prefix, text[:end], False) for end in range(len(text) + 1)]))
    if wrong in scores:
        said = "rejects a prefix of a text that it accepts"
        if not is_accepted:
            said = "says True of a prefix of a text that it rejects"
        yield Violation(text, text[: scores.index(wrong)], f"{prefix.name} {said}")
