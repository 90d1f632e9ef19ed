"""The policy of `generate`: one prompt's questions to the model, and what the answers make."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from .._constraints import Constraint, as_constraint
from .._display import brief
from .._errors import BudgetError, Error, NoValidOutput
from .._holes.logic import anything
from .._models import Driver, PromptLike, Seq, Usage
from .._models.odds import Draw
from .._models.sampling import NO_TOKEN
from .doubt import Choice, Doubts, Override
from .masks import end_mask
from .output import Finish, Output
from .reasoning import Reasoning, bare
from .settings import Settings
from .validation import value_of

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)
else:
    from typing import TypeVar

    T = TypeVar("T")

# How many likely tokens one pass reads on trial.
_MOST_GUESSES = 3


@dataclass(frozen=True)
class Generation(Generic[T]):
    """A text that obeys its constraint."""

    __module__ = "tokensieve"

    value: T
    """What the constraint's `parse` makes of the text."""
    text: str
    finish: Finish
    usage: Usage
    tokens: tuple[int, ...] = field(repr=False)
    """The output's ids, the end token or the stop included."""
    confidence: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    """The probability of each JSON value that holds no others, by its JSON Pointer.

    Any other text has one, under "". A remote model gives none.
    """
    overrides: tuple[Override, ...] = field(default=(), repr=False, compare=False)
    """Where the constraint or the budget removed most of the model's probability."""
    reasoning: str | None = field(default=None, repr=False)
    """What the model wrote before its answer, if `reason` let it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Older pickles lack this field. The other newer ones find their defaults on the class.
        vars(self).update({"confidence": {}} | state)


def constraint_of(source: object) -> Constraint:
    """Like `as_constraint`, with None for any text."""
    return anything() if source is None else as_constraint(source)


class Row:
    """The output for one prompt, which is the `number`th of its call."""

    def __init__(
        self,
        driver: Driver,
        prompt: PromptLike,
        constraint: Constraint,
        settings: Settings,
        number: int = 0,
        attempt: int = 0,
    ) -> None:
        self._driver, self._vocab, self._settings = driver, driver.vocab, settings
        self.constraint, self.number = constraint, number
        self._start = driver.start(prompt)
        self.budget = driver.budget(self._start, settings.max_tokens)
        self.reach = len(self._start) + self.budget
        """The length that the sequence cannot exceed."""
        try:
            empty = self._empty(self._start, self.budget)
        except BudgetError as error:
            if self.budget < settings.max_tokens:
                error.args = (f"{error}; the model's context has no room for more",)
            raise
        self.error: Error | None = None
        self._passes = self._cached = self._chosen = self._discarded = 0
        self._is_narrowed = False
        self._choices: list[Choice] = []
        self._uniforms: list[float] = []
        self._rng = None
        if settings.sampling.temperature > 0:
            self._rng = np.random.default_rng(settings.seeds(number, attempt))
        self._reasoning: Reasoning | None = None
        """Set while the output is the reasoning."""
        self._reasoned = "" if settings.reason else None
        if settings.reason:
            reasoning, answer = Reasoning(self._vocab, self._start), partial(self._empty, Seq())
            if begun := reasoning.begin(settings.reason, self.budget, answer):
                self._reasoning, empty = reasoning, begun
        self.output = self._past_forced(empty)

    @property
    def settled(self) -> str:
        """As much of the answer as is sure to stay."""
        return "" if self._reasoning else self.output.settled

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.output.finish is not None

    def questions(self) -> list[Output]:
        """The next choice, then those that follow if the model takes the likely tokens.

        Answering them all in one pass changes nothing but the number of passes.
        """
        asked = [self.output]
        guesses = _MOST_GUESSES if self._driver.shares_prefixes(self.reach) else 0
        while (likely := asked[-1].likely) is not None and len(asked) <= guesses:
            try:
                after = self._after(asked[-1], likely)
            except Error:
                break
            if after.finish:
                break
            asked.append(after)
        if not self._passes:
            self._cached = self._driver.cached(self._start)
        return asked

    def uniform(self, output: Output) -> float:
        """The random number for the choice after `output`, which depends only on its position."""
        if self._rng is None:
            return 0.0
        position = len(output.seq) - len(self._start)
        while len(self._uniforms) <= position:
            self._uniforms += self._rng.random(64).tolist()
        return self._uniforms[position]

    def answer(self, asked: list[Output], drawn: Sequence[Draw | Error]) -> None:
        """Takes the drawn tokens, for as long as they lead from one output to the next."""
        try:
            for at, (output, draw) in enumerate(zip(asked, drawn, strict=True), 1):
                if isinstance(draw, Error):
                    raise draw
                if self._must_end(output):
                    draw.token = self._vocab.eos_token_ids[0]
                elif draw.token == NO_TOKEN:
                    raise NoValidOutput(
                        "the model gives no probability (or NaN) to the tokens that the constraint "
                        f"allows after {brief(output.text)}"
                    )
                elif not (self._reasoning and draw.token in self._vocab.eos_token_ids):
                    self._chosen += 1
                if not self._reasoning:
                    self._note(output, draw)
                if at == len(asked) or draw.token != output.likely:
                    self.output = self._after(output, draw.token)
                    break
            if self._reasoning and self.output.finish:
                seq = self._reasoning.end(self.output)
                self._reasoning, self._reasoned = None, bare(self.output.text)
                self.output = self._past_forced(self._empty(seq, self.reach - len(seq)))
        except Error as error:
            self.error = error
        self._passes += 1
        self._discarded += asked[-1].length - output.length

    def result(self) -> Generation[Any]:
        """The finished output. Raises whatever ended the row early."""
        if self.error is not None:
            raise self.error
        draft = self.draft()
        return replace(draft, value=value_of(self.constraint, self._vocab, draft.text))

    def draft(self) -> Generation[Any]:
        """The finished output, with its text for a value."""
        output, text = self.output, self.output.text
        forced = len(output.seq) - len(self._start) - self._chosen
        usage = Usage(
            self._passes, len(self._start), self._cached, self._chosen, forced, self._discarded
        )
        is_narrowed = self._is_narrowed or output.is_narrowed
        finish: Finish = "closed_by_budget" if is_narrowed else "complete"
        self._driver.settle()
        doubts = Doubts(self.constraint, self._vocab, output.data, self._choices)
        unbudgeted = cache(lambda: self._unbudgeted(output))

        def is_budgets(position: int, token: int) -> bool:
            return is_narrowed and unbudgeted()[position].after(token) is not None

        doubted = doubts.confidence(), doubts.overrides(is_budgets)
        return Generation(text, text, finish, usage, output.tokens, *doubted, self._reasoned)

    def _empty(self, seq: Seq, budget: int | None) -> Output:
        return Output.plain((self.constraint,), self._settings.stops, self._vocab, seq, budget)

    def _note(self, output: Output, draw: Draw) -> None:
        start, is_end = len(output.data), draw.token in self._vocab.eos_token_ids
        end = start if is_end and output.can_end else start + len(output.piece(draw.token))
        forced = start + min(len(each.forced_bytes()) for each in output.inside + output.beyond)
        self._choices.append(Choice(output.length, start, end, forced, draw))
        # The outputs that were read ahead began before this mask was filled.
        self._is_narrowed |= output.is_narrowed

    def _unbudgeted(self, output: Output) -> list[Output]:
        """The outputs on the way to `output`, had there been no budget."""
        path = [self._empty(Seq(), None)]
        for token in output.tokens:
            path.append(path[-1].after(token) or path[-1])
        return path

    def _must_end(self, output: Output) -> bool:
        return output.filled is not None and not (output.filled & ~end_mask(self._vocab)).any()

    def _after(self, output: Output, token: int) -> Output:
        if (after := output.after(token)) is None:
            raise NoValidOutput(f"the model drew token {token}, which the constraint forbids")
        return self._past_forced(after)

    def _past_forced(self, output: Output) -> Output:
        """The output at the model's next choice, or at its end."""
        likely = None
        if self._settings.jump_forward and not output.finish:
            sure, likely = output.jump()
            output = output.past(sure) if sure else output
        if not output.finish and output.can_end:
            output.filled = output.allowed()
            # If only the budget ends the text, the model is still asked what it would have written.
            if self._must_end(output) and not (
                output.is_narrowed
                and not self._reasoning
                and self._unbudgeted(output)[-1].mask().any()
            ):
                return output.after(self._vocab.eos_token_ids[0]) or output
        output.likely = likely
        return output
