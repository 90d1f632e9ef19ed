"""`steer`'s stepper: the model at a temperature, dense potentials, a proposal and a last token."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._decoding.masks import Tokens
from .._decoding.output import Output
from .._decoding.stepper import Compute, Options, Rows, Stepper
from .._errors import PotentialError
from .._models import Sampling, Seq
from .._models.protocol import Floats
from .._models.sampling import log_sum
from .factors import Dense, NextScores
from .follower import Follower


@dataclass
class Proposer(Stepper):
    budget: int
    """The most tokens of an output, its end included."""
    is_masked: bool
    sampling: Sampling
    dense: Sequence[tuple[Dense, NextScores]]
    guide: Follower | None

    def is_last(self, output: Output) -> bool:
        """Whether the budget has room only for what ends the output."""
        return output.length + 1 >= self.budget

    def must_end(self, output: Output) -> bool:
        """Whether only end tokens are offered. Which tokens end it at a stop is not known."""
        return self.is_last(output) and not output.rules.hole.stops

    def allowed(self, output: Output) -> Tokens:
        if self.must_end(output):
            ends = sorted(self.vocab.eos_token_ids)
            return np.array([e for e in ends if (a := output.after(e)) and a.finish], np.intp)
        if output.length >= self.budget:
            return np.arange(0)
        return super().allowed(output) if self.is_masked else np.arange(self.vocab.size)

    def guesses(self, output: Output, tokens: Tokens, is_alone: bool) -> list[int]:
        """A run of tokens that are each the only one allowed."""
        run: list[int] = []
        while len(tokens) == 1 and (after := output.after(int(tokens[0]))) and not after.finish:
            run.append(int(tokens[0]))
            output, tokens = after, self.allowed(after)
        return run if len(tokens) else run[:-1]

    async def options(self, outputs: Sequence[Output], compute: Compute) -> list[Options]:
        options, sampling = await super().options(outputs, compute), self.sampling
        for each in options if sampling.top_k or sampling.top_p else ():
            if math.isfinite(top := each.logprobs.max(initial=-math.inf)):
                each.logprobs[sampling.cut(np.exp(each.logprobs - top)) == 0] = -math.inf
        return options

    async def read(self, seqs: list[Seq], needed: Tokens | None, compute: Compute) -> list[Rows]:
        rows = [self._tempered(row) for row, _ in await super().read(seqs, needed, compute)]
        if not self.dense and self.guide is None:
            return [(row, None) for row in rows]
        # The model may reuse its array when it is also an expert or the proposal.
        targets = np.array(rows, np.float64)
        for factor, next_scores in self.dense:
            given = await compute(partial(next_scores, seqs), factor.is_slow)
            targets += factor.power * _checked(factor, given, targets.shape)
        self.counts.update(potential_calls=len(seqs) * len(self.dense))
        if self.guide is None:
            return [(row, None) for row in targets]
        self.counts.update(passes=1, rows=len(seqs))
        proposals = await compute(partial(self.guide.logprobs, seqs), self.guide.driver.is_slow)
        return list(zip(targets, map(self._tempered, proposals), strict=True))

    def _tempered(self, row: Floats) -> Floats:
        if self.sampling.temperature == 1:
            return row
        scaled = row.astype(np.float64) / self.sampling.temperature
        return scaled - log_sum(scaled)


def _checked(factor: Dense, given: object, shape: tuple[int, ...]) -> Floats:
    rows = np.asarray(given)
    if rows.shape != shape:
        raise PotentialError(f"{factor.name} gave scores of shape {rows.shape}, not {shape}")
    if rows.dtype == np.bool_:
        return np.where(rows, 0.0, -math.inf)
    if not rows.max() < math.inf:
        raise PotentialError(f"{factor.name} gave a score that is NaN or +inf")
    return rows
