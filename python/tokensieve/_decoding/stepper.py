"""One step for a batch of outputs: their masks, one pass of the model, and what may be chosen.

`draw` chooses where the logits are, for a policy that needs only the tokens. `options` brings the
probabilities back, for one that weighs, ranks or checks.
"""

import copy
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from .._errors import StepLimitError
from .._models import Driver, Sampling, Seq
from .._models.odds import Draw
from .._models.protocol import Floats
from .._models.sampling import Weights, log_sum
from .._native import fill_masks
from .._vocabulary import Vocabulary
from .masks import Mask, Tokens, tokens_of
from .output import Output, spellings

END = -1
"""The choice that closes a hole."""

# How many likely tokens one pass reads on trial.
_MOST_GUESSES = 8
# Bounds the memory that rows of log-probabilities take.
_MOST_LOGITS = 1 << 26

Compute = Callable[[Callable[[], Any], bool], Awaitable[Any]]
"""Does some work, and is told whether that is slow."""

Choices = tuple[Tokens, Tokens | None]
"""The allowed tokens, and those that `END` stands for if it is allowed."""

Rows = tuple[Floats, Floats | None]
"""The log-probabilities after one sequence, and those of a proposal if there is one."""


@dataclass(eq=False)
class Options:
    """What may follow one output. A choice is a place in `tokens`."""

    output: Output
    tokens: Tokens
    """In order, and then `END` if the hole may close."""
    logprobs: Weights
    ends: Weights | None = None
    """The log-probabilities of the tokens that `END` stands for."""
    proposal: Weights | None = None
    """What to draw from in the place of `logprobs`."""

    def scores(self, temperature: float = 1.0, pool: bool = True) -> Weights:
        """`END` has the sum of its tokens' probabilities if `pool`, and else the greatest."""
        scores = self.logprobs / temperature
        if self.ends is not None:
            ends = self.ends / temperature
            scores[-1] = log_sum(ends) if pool else ends.max(initial=-math.inf)
        return scores

    @cached_property
    def draws(self) -> tuple[Weights, float]:
        """The cumulative weights for a draw, and the log-probability that they hold."""
        scores = self.logprobs if self.proposal is None else self.proposal
        if not math.isfinite(top := float(scores.max(initial=-math.inf))):
            return scores, -math.inf
        sums = np.exp(scores - top).cumsum()
        return sums, top + math.log(sums[-1])

    @property
    def log_total(self) -> float:
        return self.draws[1]

    @cached_property
    def log_chances(self) -> Weights:
        """Of each choice in a draw."""
        return (self.logprobs if self.proposal is None else self.proposal) - self.log_total

    def log_weight(self, choice: int) -> float:
        """The logarithm of a choice's probability over its chance in a draw."""
        if self.proposal is None:
            return self.log_total
        return self.log_total + float(self.logprobs[choice] - self.proposal[choice])

    def take(self, choice: int) -> Output | None:
        """The output after `choice`, or None if trying it shows that it is not allowed."""
        token = int(self.tokens[choice])
        return self.output.closed() if token == END else self.output.after(token)


@dataclass
class Stepper:
    """A model, and the switches that save it work."""

    driver: Driver
    jump_forward: bool
    lift_masks: bool

    def __post_init__(self) -> None:
        self.vocab = self.driver.vocab
        self.most_rows = max(1, _MOST_LOGITS // self.vocab.size)
        self.counts: Counter[str] = Counter()
        """The work that `options` has taken, under the names of the counts in `Usage`."""

    @property
    def is_lifted(self) -> bool:
        """Whether `options` leaves out logits, so that its probabilities are not normalised."""
        return self.lift_masks and self.driver.lifts

    def draw(
        self, outputs: Sequence[Output], sampling: Sampling, uniforms: Sequence[float]
    ) -> list[Draw | StepLimitError]:
        """A token for each output, or why it has no mask."""
        errors: dict[int, StepLimitError] = {}
        masks = partial(_masks, self.vocab, outputs, errors)
        seqs = [output.seq for output in outputs]
        drawn = self.driver.draw(seqs, masks, sampling, uniforms, self.lift_masks)
        return [errors.get(at, draw) for at, draw in enumerate(drawn)]

    async def options(self, outputs: Sequence[Output], compute: Compute) -> list[Options]:
        """The options of each output, from at most one pass."""
        choices = {output: self._choices(output) for output in dict.fromkeys(outputs)}
        asking = [output for output in choices if self._needs_row(*choices[output])]
        rows = {o.seq: o.rows[o.seq] for o in asking if o.rows and o.seq in o.rows}
        if unread := {output: choices[output] for output in asking if output.seq not in rows}:
            rows |= await self._read_ahead(unread, len(asking) == 1, compute)
        options = {
            output: self._gathered(output, *choices[output], rows.get(output.seq))
            for output in choices
        }
        return [options[output] for output in outputs]

    def allowed(self, output: Output) -> Tokens:
        """The tokens to choose among. In a jump that is only the next of its tokens."""
        if self.jump_forward and not output.healed:
            output.forced = output.forced or tuple(output.jump()[0])
            if output.forced and output.after(output.forced[0]):
                return np.array(output.forced[:1])
        has_end = output.rules.hole.end is not None
        return tokens_of(output.mask() if has_end else output.allowed(), self.vocab)

    def guesses(self, output: Output, tokens: Tokens, is_alone: bool) -> list[int]:
        """Tokens that may well come next. What follows each is read in this pass too."""
        if not is_alone or not self.driver.reads_ahead(output.seq):
            return list(output.forced)
        sure, likely = output.jump()
        guesses = spellings(output.healed, self.vocab)[:1] + sure
        guesses += [] if likely is None else [likely]
        return guesses[: len(output.forced) + _MOST_GUESSES - 1]

    async def read(self, seqs: list[Seq], needed: Tokens | None, compute: Compute) -> list[Rows]:
        """One pass. If only some tokens are `needed`, the rows may be right only for those."""
        driver = self.driver
        self.counts.update(passes=1, rows=len(seqs))
        work = driver.logprobs if needed is None else partial(driver.lifted, tokens=needed)
        return [(row, None) for row in await compute(partial(work, seqs), driver.is_slow)]

    async def _read_ahead(
        self, unread: dict[Output, Choices], is_alone: bool, compute: Compute
    ) -> dict[Seq, Rows]:
        """The rows after some outputs. Those after their guesses are left with each output."""
        later: dict[Output, list[Seq]] = {}
        needed, spare = None, self.most_rows - len(unread)
        if self.is_lifted:
            sets = [tokens for pair in unread.values() for tokens in pair if tokens is not None]
            needed, spare = np.unique(np.concatenate(sets)), 0
        for output, (tokens, _) in unread.items():
            if spare > 0 and (guesses := self.guesses(output, tokens, is_alone)):
                guesses = guesses[: self.driver.budget(output.seq, spare + 1) - 1]
                later[output] = list(accumulate(guesses, Seq.extend, initial=output.seq))[1:]
                spare -= len(guesses)
        seqs = list(dict.fromkeys(s for each in unread for s in [each.seq, *later.get(each, ())]))
        rows = dict(zip(seqs, await self.read(seqs, needed, compute), strict=True))
        for output in unread:
            # The model may use its array again.
            output.rows = {seq: copy.deepcopy(rows[seq]) for seq in later.get(output, ())}
        return rows

    def _choices(self, output: Output) -> Choices:
        tokens, ending = self.allowed(output), output.ending()
        return tokens, None if ending is None else tokens_of(ending, self.vocab)

    def _needs_row(self, tokens: Tokens, ending: Tokens | None) -> bool:
        if self.is_lifted:
            return len(tokens) + (ending is not None) > 1
        # If every token would end the hole, that is certain.
        return len(tokens) > 0 or (ending is not None and len(ending) < self.vocab.size)

    def _gathered(
        self, output: Output, tokens: Tokens, ending: Tokens | None, rows: Rows | None
    ) -> Options:
        if rows is None:
            tokens = tokens if ending is None else np.append(tokens, END)
            return Options(output, tokens, np.zeros(len(tokens)))
        row = given_healed(rows[0], output.healed, self.vocab) if output.healed else rows[0]
        logprobs = _at(row, tokens)
        if ending is not None:
            ends = _at(row, ending)
            return Options(output, np.append(tokens, END), np.append(logprobs, log_sum(ends)), ends)
        if rows[1] is None:
            return Options(output, tokens, logprobs)
        proposal = np.where(logprobs > -math.inf, _at(rows[1], tokens), -math.inf)
        return Options(output, tokens, logprobs, proposal=proposal)


def given_healed(row: Floats, healed: bytes, vocab: Vocabulary) -> Weights:
    """`row`, given that the token begins with `healed`."""
    itself = spellings(healed, vocab)
    tokens = np.append(itself, vocab._spellings.extending(healed))
    given, logprobs = np.full(len(row), -math.inf), _at(row, tokens)
    if (total := log_sum(logprobs)) > -math.inf:
        given[tokens] = logprobs - total
    else:
        given[itself[0]] = 0.0
    return given


def _at(row: Floats, tokens: Tokens) -> Weights:
    """NaN counts as probability zero."""
    return np.fmax(row[tokens], -math.inf, dtype=np.float64)


def _masks(vocab: Vocabulary, outputs: Sequence[Output], errors: dict[int, StepLimitError]) -> Mask:
    mask = vocab.new_mask(len(outputs))
    matchers = [output.sole_matcher if output.filled is None else None for output in outputs]
    try:
        fill_masks(matchers, mask)
    except StepLimitError:
        # Only the rows that are at fault should fail.
        matchers = [None] * len(outputs)
    for row, matcher in enumerate(matchers):
        try:
            if matcher is None:
                filled = outputs[row].filled
                mask[row] = outputs[row].allowed() if filled is None else filled
        except StepLimitError as error:
            mask[row], errors[row] = 0, error
    return mask
