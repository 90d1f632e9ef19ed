"""The policy of `generate`: one prompt's questions to the model, and what the answers make."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from .._constraints import Constraint, as_constraint
from .._display import brief
from .._errors import BudgetError, Error, NoValidOutput
from .._formats.messages import is_open, read_chat
from .._holes.logic import anything
from .._models import Driver, PromptLike, Seq, Usage
from .._models.odds import Draw
from .._models.sampling import NO_TOKEN
from .doubt import Choice, Doubts
from .drafts import After
from .generation import Generation
from .healing import heal, healable
from .masks import end_mask
from .output import Finish, Output, Writing
from .reasoning import Reasoning, marks_of
from .revision import Reviser
from .settings import Settings
from .validation import value_of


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
        self._passes = self._cached = self._discarded = 0
        self._is_answering = False
        self._narrowed: set[Seq] = set()
        """The sequences after which the budget narrowed the model's choice."""
        self._choices: list[Choice] = []
        self._drawn: set[Seq] = set()
        """The sequences whose last token the model chose."""
        self._ahead: dict[tuple[Output, int], Output] = {}
        self._uniforms: list[float] = []
        self._seeds = settings.seeds(number, attempt) if settings.sampling.temperature else None
        self._rng = np.random.default_rng(self._seeds) if self._seeds else None
        self._reasoned: str | None = None
        self._healed: list[int] = []
        """The tokens that stand for the output's share of a healed one."""
        self._answer: Output | None = None
        self._reviser: Reviser | None = None
        self._writing = self._write(prompt, empty)
        self.output = self._resume(None)
        """What the model is asked about next, which need not be the answer; at last, the answer."""

    @property
    def settled(self) -> str:
        """As much of the answer as is sure to stay."""
        text = self._answer.settled if self._answer else ""
        if self._reviser is None or self.output.finish:
            return text
        return text.encode()[: self._reviser.held].decode(errors="ignore")

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.output.finish is not None

    def questions(self, draft: Callable[[Output, After], list[Output]] | None) -> list[Output]:
        """The next choice, then any that `draft` expects to follow it.

        Answering them all in one pass changes nothing but the number of passes.
        """
        asked = [self.output, *(draft(self.output, self._after) if draft else ())]
        if not self._passes:
            self._cached = self._driver.cached(self._start)
        return asked

    def uniform(self, output: Output) -> float:
        """The random number for the choice after `output`, which depends only on its position."""
        if self._seeds is None or self._rng is None:
            return 0.0
        if (position := len(output.seq) - len(self._start)) < 0:
            return float(self._seeds.generate_state(9)[-1]) / 2**32
        while len(self._uniforms) <= position:
            self._uniforms += self._rng.random(64).tolist()
        return self._uniforms[position]

    def answer(self, asked: list[Output], drawn: Sequence[Draw | Error]) -> None:
        """Takes the drawn tokens, for as long as they lead from one output to the next."""
        draws = dict(zip(asked, drawn, strict=True))
        try:
            while self.output in draws:
                if isinstance(draw := draws.pop(self.output), Error):
                    raise draw
                self.output = self._take(self.output, draw)
        except Error as error:
            self.error = error
        for (before, _), after in self._ahead.items():
            self._discarded += after.length - before.length if after in draws else 0
        self._ahead.clear()
        self._passes += 1

    def result(self) -> Generation[Any]:
        """The finished output. Raises whatever ended the row early."""
        if self.error is not None:
            raise self.error
        draft = self.draft()
        return replace(draft, value=value_of(self.constraint, self._vocab, draft.text))

    def draft(self) -> Generation[Any]:
        """The finished output, with its text for a value."""
        output, text = self.output, self.output.text
        tokens = self._tokens(output)
        revisions = self._reviser.revisions if self._reviser else []
        is_narrowed = (
            output.is_narrowed
            or not self._narrowed.isdisjoint(islice(output.seq._lineage(), output.length + 1))
            or any(each.cause == "budget" for each in revisions)
        )
        finish: Finish = "closed_by_budget" if is_narrowed else "complete"
        self._driver.settle()
        doubts = Doubts(self.constraint, self._vocab, output.data, self._choices)
        unbudgeted = cache(lambda: self._unbudgeted(tokens))

        def is_budgets(position: int, token: int) -> bool:
            return is_narrowed and unbudgeted()[position].after(token) is not None

        doubted = doubts.confidence(), doubts.overrides(revisions, is_budgets)
        return Generation(text, text, finish, self._usage(), tokens, *doubted, self._reasoned)

    def _tokens(self, output: Output) -> tuple[int, ...]:
        later = islice(reversed(output.seq), output.length - len(self._healed))
        return (*self._healed, *[*later][::-1])

    def _usage(self) -> Usage:
        seq, healed = self.output.seq, len(self._healed)
        written = len(seq) - len(self._start)
        kept = sum(each in self._drawn for each in islice(seq._lineage(), written + bool(healed)))
        chosen, discarded = kept + max(healed - 1, 0), self._discarded + len(self._drawn) - kept
        forced = written + healed - chosen
        return Usage(self._passes, len(self._start), self._cached, chosen, forced, discarded)

    def _take(self, output: Output, draw: Draw) -> Output:
        """The next output to ask about."""
        ends = self._vocab.eos_token_ids
        if self._must_end(output):
            draw.token = ends[0]
        # An end token that closes the reasoning is not written.
        elif draw.token != NO_TOKEN and (self._is_answering or draw.token not in ends):
            self._drawn.add(output.seq.extend(draw.token))
        return self._resume(draw)

    def _resume(self, draw: Draw | None) -> Output:
        try:
            return next(self._writing) if draw is None else self._writing.send(draw)
        except StopIteration as stop:
            finished: Output = stop.value
            return finished

    def _write(self, prompt: PromptLike, output: Output) -> Writing:
        settings, driver, most = self._settings, self._driver, self._settings.reason
        is_turn = not isinstance(prompt, str | Seq) and not is_open(read_chat(prompt)[-1])
        marks = marks_of(driver.model) if is_turn else None
        if most or marks:
            reasoning, fit = Reasoning(self._vocab, self._start, marks), partial(self._empty, Seq())
            self._reasoned, seq = yield from reasoning.write(most, self.budget, fit, self._finished)
            output = self._empty(seq, self.reach - len(seq))
        elif settings.heal and isinstance(prompt, str):
            output = yield from self._healing(output, healable(driver, self._start, prompt))
        if settings.revise and self.constraint != anything():
            arguments = self.constraint, self._start, self._choices, self._after, self._past_forced
            self._reviser = Reviser(driver, *arguments, is_greedy=self._rng is None)

        self._is_answering = True
        before, output = None, self._past_forced(output)
        while True:
            if self._reviser:
                output = yield from self._reviser.follow(before, output)
            self._answer = output
            if output.finish:
                return output
            draw = yield output
            before, output = output, self._after(output, draw.token)
            self._note(before, draw)

    def _finished(self, output: Output) -> Writing:
        """Writes a text that is not the answer."""
        output = self._past_forced(output)
        while not output.finish:
            output = self._after(output, (yield output).token)
        return output

    def _healing(self, empty: Output, last: bytes) -> Writing:
        if not last or (healed := (yield from heal(empty, last))) is None:
            return empty
        output, self._healed, draw = healed
        self._driver.settle()
        draw.excuse()
        self._choices.append(Choice(0, 0, len(output.data), _forced(empty), draw))
        return output

    def _empty(self, seq: Seq, budget: int | None) -> Output:
        return Output.plain((self.constraint,), self._settings.stops, self._vocab, seq, budget)

    def _note(self, output: Output, draw: Draw) -> None:
        start, is_end = len(output.data), draw.token in self._vocab.eos_token_ids
        end = start if is_end and output.can_end else start + len(output.piece(draw.token))
        self._choices.append(Choice(output.length, start, end, start + _forced(output), draw))
        # The outputs that were read ahead began before this mask was filled.
        if output.is_narrowed:
            self._narrowed.add(output.seq)

    def _unbudgeted(self, tokens: Sequence[int]) -> list[Output]:
        """The outputs on the way through `tokens`, had there been no budget."""
        path = [self._empty(Seq(), None)]
        for token in tokens:
            path.append(path[-1].after(token) or path[-1])
        return path

    def _must_end(self, output: Output) -> bool:
        return output.filled is not None and not (output.filled & ~end_mask(self._vocab)).any()

    def _after(self, output: Output, token: int) -> Output:
        """Within one pass, the same arguments give the same object."""
        if (output, token) not in self._ahead:
            if token == NO_TOKEN:
                raise NoValidOutput(
                    "the model gives no probability (or NaN) to the tokens that the constraint "
                    f"allows after {brief(output.text)}"
                )
            if (after := output.after(token)) is None:
                raise NoValidOutput(f"the model drew token {token}, which the constraint forbids")
            self._ahead[output, token] = self._past_forced(after)
        return self._ahead[output, token]

    def _past_forced(self, output: Output) -> Output:
        """The output at the model's next choice, or at its end."""
        likely = None
        if self._settings.jump_forward and not output.finish:
            sure, likely = output.jump()
            output = output.past(sure) if sure else output
        if not output.finish and output.can_end:
            output.filled = output.allowed()
            # If only the budget ends the text, the model is still asked what it would have written.
            if self._must_end(output) and not (output.is_narrowed and self._could_go_on(output)):
                return output.after(self._vocab.eos_token_ids[0]) or output
        output.likely = likely
        return output

    def _could_go_on(self, output: Output) -> bool:
        """Whether `output` is the answer, and would have a way to go on without its budget."""
        return self._is_answering and bool(self._unbudgeted(self._tokens(output))[-1].mask().any())


def _forced(output: Output) -> int:
    """How many of the next bytes the constraint dictates."""
    return min(len(each.forced_bytes()) for each in output.inside + output.beyond)
