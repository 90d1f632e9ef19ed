"""A program's choices, a token at a time, for a model that gives probabilities."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._decoding.masks import tokens_of
from .._decoding.output import Output
from .._decoding.rules import Rules
from .._decoding.stepper import END, Options, Stepper, given_healed
from .._errors import BudgetError, ConstraintError
from .._models import Model, Seq, driver_of
from .branch import Branch
from .disk import CachingDriver
from .history import Node
from .requests import Gen, Score
from .seams import Seam, continuations, seam_of
from .space import Space


class TokenSpace(Space):
    def __init__(
        self,
        model: Model,
        cache: str | os.PathLike[str] | None,
        jump_forward: bool,
        lift_masks: bool,
        *common: Any,
    ) -> None:
        super().__init__(*common)
        self._driver, self._vocab = driver_of(model), model.vocab
        self._source = self._driver if cache is None else CachingDriver(self._driver, cache)
        self.stepper = Stepper(self._source, jump_forward, lift_masks)
        self.counts, self.has_logprobs = self.stepper.counts, not self.stepper.is_lifted
        self._seams: dict[Node, Seam] = {}
        self.is_guarded = True
        """Whether holes keep clear of dead ends, at the price of some texts that are valid."""

    async def options(self, branches: Sequence[Branch]) -> list[Options]:
        """The options of each live branch, from at most one pass."""
        await self.history.revive(branch.node for branch in branches)
        outputs = [branch.output for branch in branches if branch.output]
        return await self.stepper.options(outputs, self._compute)

    def take(self, branch: Branch, options: Options, choice: int) -> Branch | None:
        """The branch after `choice`, not yet settled; None if that is refused."""
        before, token = options.output, int(options.tokens[choice])
        if (output := options.take(choice)) is None:
            return None
        if token == END:
            is_forced = len(options.tokens) == 1
        else:
            is_forced = any(m.forced_bytes().startswith(before.piece(token)) for m in before.inside)
        added = output.length - before.length
        return replace(
            branch,
            seq=output.seq,
            logprob=branch.logprob + float(options.logprobs[choice]),
            length=branch.length + added,
            output=output,
            uncounted=None if not added else "forced_tokens" if is_forced else "generated_tokens",
        )

    def _open(self, branch: Branch, request: Gen) -> Branch:
        if (output := branch.output) is None:
            seam = self._seam(branch.node)
            output = self._start(request, seam, self.max_tokens - branch.length)
            self._count_prompt(branch.seq, seam.seq)
            return replace(branch, seq=output.seq, output=output)
        if output.length == request.hole.most:
            if output.can_end:
                return replace(branch, output=output.closed(0))
            return self.kill(branch, f"the text is not valid at its {output.length} tokens")
        if branch.length >= self.max_tokens:
            return self.kill(branch, f"the run's max_tokens, {self.max_tokens}, are used up")
        if output.length == request.max_tokens:
            return self.kill(branch, f"the hole's max_tokens, {output.length}, are used up")
        if (room := self._driver.room(branch.seq)) is not None and room < 1:
            return self.kill(branch, "the model's context is full")
        return branch

    def _is_spent(self, branch: Branch) -> bool:
        room = self._driver.room(self._seam(branch.node).seq)
        return super()._is_spent(branch) or (room is not None and room < 1)

    def _start(self, request: Gen, seam: Seam, left: int) -> Output:
        """The empty output for a hole, which closes in time if a text is known to fit."""
        hole, own = request.hole, request.max_tokens
        if (room := self._driver.room(seam.seq)) is not None:
            left = min(left, room)
        most = math.inf if hole.most is None else hole.most
        own = own if own is not None and own <= most else None
        if request.may_close and left < (own or most):
            with suppress(BudgetError):
                return _empty(Rules(hole, self._vocab, max(left, 0), self.is_guarded), seam)
        try:
            return _empty(Rules(hole, self._vocab, own, self.is_guarded), seam)
        except BudgetError as error:
            if own is not None:
                raise
            if len(hole.languages) > 1:
                raise ConstraintError(str(error)) from None
        # A text that the engine does not know of may still fit the count of `tokens`.
        return _empty(Rules(hole, self._vocab), seam)

    def _seam(self, node: Node) -> Seam:
        if node not in self._seams:
            earlier = next(filter(None, map(self._seams.get, node.lineage())), None)
            self._seams[node] = seam_of(self._driver, node.transcript, earlier)
        return self._seams[node]

    async def _compute(self, work: Callable[[], Any], is_slow: bool) -> Any:
        return await self.scorer.compute(work, self.is_async and is_slow)

    async def _score(self, branches: list[Branch]) -> list[Any]:
        seqs: list[Seq] = []
        tails: list[list[int]] = []
        counts, healed = [], {}
        for branch in branches:
            request, seam = branch.node.request, self._seam(branch.node)
            assert isinstance(request, Score)
            seq, own = continuations(self._driver, seam, request.texts)
            self._count_prompt(branch.seq, seq)
            # Only an observation needs its first token renormalised: a softmax cancels that.
            if seq is not seam.seq and request.method == "observe":
                healed[len(seqs)] = seam.healed
            seqs += [seq] * len(own)
            tails += own
            counts.append(len(own))

        self.counts.update(passes=1, scored_tokens=sum(map(len, tails)))
        given = await self._compute(partial(self._source.score, seqs, tails), self._driver.is_slow)
        scores = [np.fmax(each, -math.inf, dtype=np.float64) for each in given]
        if healed:
            rows = await self.stepper.read([seqs[at] for at in healed], None, self._compute)
            for (at, piece), (row, _) in zip(healed.items(), rows, strict=True):
                scores[at][0] = given_healed(row, piece, self._vocab)[tails[at][0]]
        each = iter(scores)
        return [list(islice(each, count)) for count in counts]

    def _count_prompt(self, before: Seq, seq: Seq) -> None:
        """Counts the tokens of `seq` that its branch had not got in `before`."""
        shared = min(len(before), len(seq))
        pairs = zip(before.prefix(shared)._lineage(), seq.prefix(shared)._lineage(), strict=True)
        shared = next((len(one) for one, other in pairs if one is other), 0)
        cached = max(self._driver.cached(seq) - shared, 0)
        self.counts.update(prompt_tokens=len(seq) - shared, cached_tokens=cached)


def _empty(rules: Rules, seam: Seam) -> Output:
    """Raises `BudgetError` if no text is known to fit, even with a start in the healed token."""
    output = Output.at_seam(rules, seam.seq, seam.healed, seam.drops_space)
    try:
        if seam.healed:
            Output.start(output.rules, seam.seq)
    except BudgetError:
        if not any(map(output.after, tokens_of(output.mask(), rules.vocab).tolist())):
            raise
    return output
