"""One output in progress: what it asks of the model next, and what it makes of the answer."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Literal

import numpy as np

from .._constraints import Constraint, Regex, as_constraint, compile
from .._constraints.outputs import parse_output
from .._display import brief
from .._errors import BudgetError, Error, NoValidOutput
from .._masking.bits import ban
from .._models import Driver, PromptLike, Sampling, Seq, Usage
from .._models.sampling import NO_TOKEN
from .._native import Matcher
from .._vocabulary import Vocabulary, output_bytes
from .jump import jump

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)
else:
    from typing import TypeVar

    T = TypeVar("T")

DEFAULT_MAX_TOKENS = 512

# How many likely tokens one pass reads on trial.
_MOST_GUESSES = 3


@dataclass(frozen=True)
class Generation(Generic[T]):
    """A text that obeys its constraint."""

    __module__ = "tokensieve"

    value: T
    """What the constraint's `parse` makes of the text."""
    text: str
    finish: Literal["complete", "closed_by_budget"]
    usage: Usage
    tokens: tuple[int, ...] = field(repr=False)
    """The output's ids, the end token included."""


@dataclass(frozen=True)
class Settings:
    """What the rows of one call have in common."""

    max_tokens: int = DEFAULT_MAX_TOKENS
    sampling: Sampling = field(default_factory=Sampling)
    seed: int | None = None
    jump_forward: bool = True
    lift_masks: bool = True
    overlap: bool = True

    def __post_init__(self) -> None:
        if operator.index(self.max_tokens) < 0:
            raise ValueError(f"max_tokens must not be negative, but is {self.max_tokens}")
        if self.seed is not None and operator.index(self.seed) < 0:
            raise ValueError(f"seed must not be negative, but is {self.seed}")


@dataclass
class Point:
    """A place at which the model has a choice, or at which the output is finished."""

    seq: Seq
    matcher: Matcher
    forced: list[int]
    """The tokens between the last choice and this place."""
    likely: int | None
    error: Error | None = None
    """Why there is no mask here, if there is none."""


_index = lru_cache(maxsize=64)(compile)


def constraint_of(source: object) -> Constraint:
    """Like `as_constraint`, with None for any text."""
    return Regex("(?s).*") if source is None else as_constraint(source)


def start_matcher(constraint: Constraint, vocab: Vocabulary, max_tokens: int | None) -> Matcher:
    """A matcher for an output, which drops a first space if the tokenizer would."""
    budget = None if max_tokens is None else min(max_tokens, 2**31 - 1)
    return _index(constraint, vocab).matcher(budget, drop_first_space=vocab.drops_first_space)


class Row:
    """The output for one prompt, which is the `number`th of its call."""

    def __init__(
        self,
        driver: Driver,
        prompt: PromptLike,
        constraint: Constraint,
        settings: Settings,
        number: int = 0,
    ) -> None:
        self._driver, self._vocab, self._settings = driver, driver.vocab, settings
        self.constraint, self.number = constraint, number
        self._start = driver.start(prompt)
        self.budget = driver.budget(self._start, settings.max_tokens)
        try:
            matcher = start_matcher(constraint, self._vocab, self.budget)
        except BudgetError as error:
            if self.budget < settings.max_tokens:
                error.args = (f"{error}; the model's context has no room for more",)
            raise
        self.reach = len(self._start) + self.budget
        """The length that the sequence cannot exceed."""
        self.tokens: list[int] = []
        self.error: Error | None = None
        self._usage = Usage(prompt_tokens=len(self._start))
        self._is_narrowed = False
        self._uniforms: list[float] = []
        self._rng = None
        if settings.sampling.temperature > 0:
            seeds = np.random.SeedSequence(settings.seed, spawn_key=(number,))
            self._rng = np.random.default_rng(seeds)
        self._arrive(self._settle(self._start, matcher))

    @property
    def is_over(self) -> bool:
        return self.error is not None or self._point.matcher.is_finished

    def questions(self) -> list[Point]:
        """The next choice, then those that follow if the model takes the likely tokens.

        Answering them all in one pass changes nothing but the number of passes.
        """
        points = [self._point]
        guesses = _MOST_GUESSES if self._driver.shares_prefixes(self.reach) else 0
        while (likely := points[-1].likely) is not None and len(points) <= guesses:
            try:
                after = self._after(points[-1], likely)
            except Error:
                break
            if after.matcher.is_finished:
                break
            points.append(after)
        if not self._usage.passes:
            self._usage += Usage(cached_tokens=self._driver.cached(self._start))
        return points

    def uniform(self, point: Point) -> float:
        """The random number for the choice at `point`, which depends only on its position."""
        if self._rng is None:
            return 0.0
        position = len(point.seq) - len(self._start)
        while len(self._uniforms) <= position:
            self._uniforms += self._rng.random(64).tolist()
        return self._uniforms[position]

    def answer(self, points: list[Point], drawn: Sequence[int]) -> None:
        """Takes the tokens drawn at `points`, for as long as they lead from one to the next."""
        chosen = 0
        try:
            for point, token in zip(points, drawn, strict=True):
                if token == NO_TOKEN:
                    raise point.error or self._dead_end()
                chosen += 1
                self.tokens.append(token)
                self._is_narrowed |= point.matcher.closed_by_budget
                is_expected = token == point.likely and chosen < len(points)
                self._arrive(points[chosen] if is_expected else self._after(point, token))
                if not is_expected:
                    break
        except Error as error:
            self.error = error
        unused = len(points[-1].seq) - len(points[max(chosen - 1, 0)].seq)
        self._usage += Usage(passes=1, generated_tokens=chosen, discarded_tokens=unused)

    def output(self, start: int = 0) -> bytes:
        """What the tokens from `start` on have written."""
        tokens = self.tokens[start:]
        return output_bytes(self._vocab, tokens, self._point.matcher, is_start=not start)

    def result(self) -> Generation[Any]:
        """The finished output. Raises whatever ended the row early."""
        if self.error is not None:
            raise self.error
        text = self.output().decode()
        is_narrowed = self._is_narrowed or self._point.matcher.closed_by_budget
        try:
            value = parse_output(self.constraint, self._vocab, text)
        except Error:
            raise
        # A type's own validators may raise anything.
        except Exception as error:
            raise NoValidOutput(
                f"validating {brief(text)} raised {type(error).__name__}: {error}"
            ) from error
        return Generation(
            value,
            text,
            "closed_by_budget" if is_narrowed else "complete",
            self._usage,
            tuple(self.tokens),
        )

    def _arrive(self, point: Point) -> None:
        self._point = point
        if point.forced:
            self.tokens += point.forced
            self._usage += Usage(forced_tokens=len(point.forced))

    def _after(self, point: Point, token: int) -> Point:
        matcher = point.matcher.fork()
        if not matcher.advance(token):
            raise NoValidOutput(f"the model drew token {token}, which the constraint forbids")
        return self._settle(point.seq.extend(token), matcher)

    def _settle(self, seq: Seq, matcher: Matcher) -> Point:
        """Moves `matcher`, which has read the output in `seq`, to the model's next choice."""
        forced: list[int] = []
        likely = None
        if self._settings.jump_forward and not matcher.is_finished:
            forced, likely = jump(matcher, self._vocab, seq, len(seq) - len(self._start))
            for token in forced:
                matcher.advance(token)
        if matcher.is_complete and not matcher.is_finished and self._can_only_end(matcher):
            forced.append(self._vocab.eos_token_ids[0])
            matcher.advance(forced[-1])
        return Point(seq.extend(forced), matcher, forced, likely)

    def _can_only_end(self, matcher: Matcher) -> bool:
        mask = self._vocab.new_mask()
        matcher.fill_mask(mask)
        ban(mask[0], self._vocab.eos_token_ids)
        return not mask.any()

    def _dead_end(self) -> NoValidOutput:
        text = self.output().decode(errors="replace")
        return NoValidOutput(
            "the model gives no probability (or NaN) to the tokens that the constraint allows "
            f"after {brief(text)}"
        )
