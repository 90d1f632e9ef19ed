"""What the expensive potentials do to a particle's weight.

Invariant: a particle's weight holds each factor's latest score and no earlier one, so the scores
of prefixes cancel, and only that of the finished text remains.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .factors import Scored
from .function import BadAnswer
from .scorer import Request, Scorer


class Mark(NamedTuple):
    """A factor's last boundary in a text, and its latest log-score."""

    offset: int = 0
    score: float = 0.0


class Progress(NamedTuple):
    """A text that has just grown."""

    text: str
    tokens: int
    done: bool
    marks: Sequence[Mark]
    """One for each factor, from before the text grew."""


class Update(NamedTuple):
    log_ratio: float
    """What to add to the log-weight."""
    marks: Sequence[Mark]
    is_boundary: bool
    cause: str | None
    """Why the weight is now zero, if it is."""


async def reweigh(
    scorer: Scorer, factors: Sequence[Scored], texts: Sequence[Progress]
) -> list[Update]:
    """Scores each of `texts` by the factors for which it has reached a boundary or its end."""
    requests: list[Request] = []
    reached: list[list[tuple[int, int, int | None]]] = []
    for text, tokens, done, marks in texts:
        reached.append([])
        for number, factor in enumerate(factors):
            end: int | None = len(text)
            if not done:
                end = factor.schedule and factor.schedule(text, tokens, marks[number].offset)
            if end is not None:
                function = factor.complete if done else factor.prefix
                reached[-1].append((number, end, None if function is None else len(requests)))
                if function is not None:
                    requests.append((function, text[:end], done))

    scores = await scorer.scores(requests)
    updates = []
    for progress, boundaries in zip(texts, reached, strict=True):
        new_marks, log_ratio, cause = list(progress.marks), 0.0, None
        for number, end, request in boundaries:
            factor, last = factors[number], new_marks[number].score
            score = None if request is None else scores[request]
            score = last if score is None else score * factor.power
            if score == math.inf:
                name = factor.complete.name
                raise BadAnswer(f"the score of {name} overflows at its power", progress.text)
            new_marks[number], log_ratio = Mark(end, score), log_ratio + score - last
            if score == -math.inf and cause is None:
                what = "the finished text" if progress.done else "a prefix"
                fault = None if request is None else scorer.fault(requests[request])
                verb = "rejected" if fault is None else f"{fault} on"
                cause = f"the potential {factor.complete.name} {verb} {what}"
        updates.append(Update(log_ratio, new_marks, bool(boundaries), cause))
    return updates
