"""A program's choices, a token at a time, for a model that gives probabilities."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._decoding.jump import jump
from .._holes.masks import Mask, Pen
from .._models import Driver, Model, Seq, driver_of
from .._models.protocol import Floats
from .._models.seq import prefixes
from .._steering.weights import Weights, log_sum
from .branch import Branch
from .disk import CachedModel
from .history import History
from .requests import Gen, Score
from .space import Space
from .transcript import continuations, seam_of

# How many likely tokens one pass reads on trial.
_MOST_GUESSES = 8


@dataclass(frozen=True)
class Options:
    """What a branch may do next. The last column is END, which closes the hole."""

    branch: Branch
    row: Weights
    """The model's log-probabilities."""
    allowed: Mask
    ending: Mask
    """The tokens whose probability is END's."""
    is_free: bool = False
    """Whether END is certain, so that the model was not asked."""

    def scores(self, temperature: float = 1.0, pool: bool = True) -> Weights:
        """END has the sum of its tokens' probabilities if `pool`, and else the greatest."""
        scores = np.full(len(self.row) + 1, -np.inf)
        np.copyto(scores[:-1], self.row / temperature, where=self.allowed)
        ends = self.row[self.ending] / temperature
        scores[-1] = 0.0 if self.is_free else log_sum(ends) if pool else ends.max(initial=-np.inf)
        return scores


class TokenSpace(Space):
    def __init__(
        self,
        model: Model,
        cache: str | os.PathLike[str] | None,
        history: History,
        max_tokens: int,
        seed: int | None,
        is_async: bool,
    ) -> None:
        super().__init__(history, max_tokens, seed, is_async)
        self._driver, self._vocab = driver_of(model), model.vocab
        self._source = self._driver if cache is None else Driver(CachedModel(model, cache))
        self._rows: dict[Seq, Floats] = {}
        self.is_guarded = True
        """Whether holes keep clear of dead ends, at the price of some texts that are valid."""

    async def options(self, branches: Sequence[Branch]) -> list[Options]:
        """The options of each live branch, from at most one pass."""
        masks = {branch: self._masks(branch) for branch in dict.fromkeys(branches)}
        # A branch needs no row if it can only move on, or if it cannot do anything.
        asking = [
            branch
            for branch, (allowed, ending) in masks.items()
            if allowed.any() or (ending.any() and not ending.all())
        ]
        await self._read(asking)
        options = {}
        for branch, (allowed, ending) in masks.items():
            is_free = bool(ending.all())
            row = np.zeros(len(allowed)) if is_free else self._row(branch, allowed | ending)
            options[branch] = Options(branch, row, allowed, ending, is_free)
        return [options[branch] for branch in branches]

    def take(self, options: Options, choice: int) -> Branch | None:
        """The branch after `choice`, not yet settled; None if a check refuses it."""
        branch, pen = options.branch, _pen(options.branch)
        if choice == self._vocab.size:
            logprob = 0.0 if options.is_free else log_sum(options.row[options.ending])
            return replace(
                branch,
                logprob=branch.logprob + logprob,
                length=branch.length + 1,
                answer=pen.cursor.text,
                last="generated_tokens" if options.allowed.any() else "forced_tokens",
            )

        piece = self._vocab.token_bytes(choice)[len(branch.healed) :]
        if branch.drops_space:
            piece = piece.removeprefix(b" ")
        special = None if self._vocab.is_text(choice) else choice
        after = pen.write(piece, special=special) if piece else pen
        if after is None:
            return None
        is_over = after.cursor.is_stopped or any(m.is_finished for m in after.guide.inside or ())
        is_forced = any(each.forced_bytes().startswith(piece) for each in pen.guide.inside or ())
        return Branch(
            branch.node,
            branch.seq.extend(choice),
            branch.logprob + float(options.row[choice]),
            branch.length + bool(piece),
            after,
            answer=after.cursor.text if is_over else None,
            last=None if not piece else "forced_tokens" if is_forced else "generated_tokens",
        )

    def _open(self, branch: Branch, request: Gen) -> Branch:
        if branch.pen is None:
            # The program may have changed the model since its last hole.
            self._rows = {}
            seq, healed, drops_space = seam_of(self._driver, branch.node.transcript)
            pen = Pen.start(request.hole, self._vocab, healed or b" " * drops_space)
            pen = pen.guarded() if self.is_guarded else pen
            self._count_prompt(branch.seq, seq)
            seq = seq.prefix(len(seq) - bool(healed))
            return replace(branch, seq=seq, pen=pen, healed=healed, drops_space=drops_space)
        cursor = branch.pen.cursor
        if cursor.is_full:
            if cursor.can_end():
                return replace(branch, answer=cursor.text)
            return self.kill(branch, f"the text is not valid at its {cursor.tokens} tokens")
        if branch.length >= self.max_tokens:
            return self.kill(branch, f"the run's max_tokens, {self.max_tokens}, are used up")
        if (room := self._driver.room(branch.seq)) is not None and room < 1:
            return self.kill(branch, "the model's context is full")
        return branch

    def _masks(self, branch: Branch) -> tuple[Mask, Mask]:
        pen, vocab = _pen(branch), self._vocab
        allowed, staying = pen.masks(branch.healed, has_specials=True)
        if prefix := branch.healed or b" " * branch.drops_space:
            itself, longer = self._spelling(prefix), vocab._spellings.extending(prefix)
            staying = staying.copy()
            if branch.drops_space:
                allowed[longer], staying[longer] = (mask[longer] for mask in pen.masks(prefix))
            allowed[itself] = staying[itself] = True

        ending = np.zeros(vocab.size, np.bool_)
        if pen.cursor.can_end():
            if pen.cursor.hole.is_soft:
                ending = ~staying
            else:
                ending[list(vocab.eos_token_ids)] = True
        return allowed, ending

    def _spelling(self, piece: bytes) -> list[int]:
        """The tokens that are just `piece`."""
        return [t for t, end in self._vocab._spellings.beginning(piece) if end == len(piece)]

    def _row(self, branch: Branch, usable: Mask) -> Weights:
        if not usable.any():
            return np.full(len(usable), -np.inf)
        row = np.nan_to_num(self._rows[branch.seq].astype(np.float64), False, -np.inf, 0, -np.inf)
        return self._healing(row, branch.healed) if branch.healed else row

    def _healing(self, row: Floats, healed: bytes) -> Weights:
        """`row`, given that the token begins with `healed`."""
        itself = self._spelling(healed)
        tokens = [*itself, *self._vocab._spellings.extending(healed).tolist()]
        given = np.full(len(row), -np.inf)
        if (total := log_sum(row[tokens])) > -math.inf:
            given[tokens] = row[tokens] - total
        else:
            given[itself[0]] = 0.0
        return given

    async def _read(self, branches: list[Branch]) -> None:
        """Has the rows of `branches` at hand, and those that a lone branch will likely need."""
        known = {each.seq: self._rows[each.seq] for each in branches if each.seq in self._rows}
        seqs = [each.seq for each in branches if each.seq not in known]
        if not seqs:
            return
        if len(branches) == 1 and self._driver.shares_prefixes(len(seqs[0]) + _MOST_GUESSES):
            guesses = self._guesses(branches[0])[: self._driver.budget(seqs[0], _MOST_GUESSES) - 1]
            seqs = [*prefixes(seqs[0], guesses), seqs[0].extend(guesses)]
        self._rows = known | await self._logprobs(seqs)

    async def _logprobs(self, seqs: list[Seq]) -> dict[Seq, Floats]:
        seqs = list(dict.fromkeys(seqs))
        self.counts.update(passes=1, rows=len(seqs))
        rows = await self._compute(partial(self._source.logprobs, seqs))
        return dict(zip(seqs, rows.copy(), strict=True))

    async def _compute(self, work: Any) -> Any:
        return await self.scorer.compute(work, self.is_async and self._driver.is_slow)

    def _guesses(self, branch: Branch) -> list[int]:
        """The tokens that the model will take if it spells forced text as its tokenizer does."""
        guesses = self._spelling(branch.healed)[:1] if branch.healed else []
        for matcher in (_pen(branch).guide.inside or ())[:1]:
            sure, likely = jump(matcher, self._vocab, branch.seq, _pen(branch).cursor.tokens)
            guesses += [*sure, *([] if likely is None else [likely])]
        return guesses

    async def _score(self, branches: list[Branch]) -> list[Any]:
        seqs: list[Seq] = []
        tails: list[list[int]] = []
        counts, healed = [], {}
        for branch in branches:
            request = branch.node.request
            assert isinstance(request, Score)
            seam = seam_of(self._driver, branch.node.transcript)
            seq, own = continuations(self._driver, seam, request.texts)
            self._count_prompt(branch.seq, seq)
            # Only an observation needs its first token renormalised: a softmax cancels that.
            if seq is not seam.seq and request.method == "observe":
                healed[len(seqs)] = seam.healed
            seqs += [seq] * len(own)
            tails += own
            counts.append(len(own))

        self.counts.update(passes=1, scored_tokens=sum(map(len, tails)))
        scores = await self._compute(partial(self._source.model.score, seqs, tails))
        scores = [
            np.nan_to_num(np.array(s, np.float64), False, -np.inf, 0, -np.inf) for s in scores
        ]
        rows = await self._logprobs([seqs[at] for at in healed]) if healed else {}
        for at, piece in healed.items():
            scores[at][0] = self._healing(rows[seqs[at]], piece)[tails[at][0]]
        each = iter(scores)
        return [list(islice(each, count)) for count in counts]

    def _count_prompt(self, before: Seq, seq: Seq) -> None:
        """Counts the tokens of `seq` that its branch had not got in `before`."""
        shared = min(len(before), len(seq))
        pairs = zip(before.prefix(shared)._lineage(), seq.prefix(shared)._lineage(), strict=True)
        shared = next((len(one) for one, other in pairs if one is other), 0)
        cached = max(self._driver.cached(seq) - shared, 0)
        self.counts.update(prompt_tokens=len(seq) - shared, cached_tokens=cached)


def _pen(branch: Branch) -> Pen:
    assert branch.pen is not None
    return branch.pen
