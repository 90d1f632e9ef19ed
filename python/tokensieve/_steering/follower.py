"""A second model that reads the same output after a prompt of its own."""

import math
from collections.abc import Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from .._errors import BudgetError, VocabularyError
from .._models import Driver, PromptLike, Seq
from .._models.protocol import Floats
from .._vocabulary import Vocabulary


class Follower:
    """`driver` after `prompt`, following the outputs that another model writes after `start`.

    Only the total probability of its end tokens counts. They share it equally, or with `sums_ends`
    each has it all, as befits a factor.
    """

    def __init__(
        self,
        driver: Driver,
        prompt: PromptLike,
        vocab: Vocabulary,
        start: Seq,
        role: str,
        sums_ends: bool = False,
    ) -> None:
        if driver.vocab is not vocab and not _are_alike(driver.vocab, vocab):
            raise VocabularyError(f"{role} must have the model's tokens and end tokens")
        self.driver, self.start, self._role = driver, driver.start(prompt), role
        self._origin, self._sums_ends = start, sums_ends
        self._known: WeakKeyDictionary[Seq, Seq] = WeakKeyDictionary()

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        own = list(map(self._own, seqs))
        if (room := self.driver.room(max(own, key=len))) is not None and room < 1:
            raise BudgetError(f"the output has filled the context of {self._role}")
        rows = self.driver.logprobs(own)
        if len(ends := list(self.driver.vocab.eos_token_ids)) > 1:
            rows = rows.copy()
            total = np.logaddexp.reduce(rows[:, ends], 1, keepdims=True)
            rows[:, ends] = total if self._sums_ends else total - math.log(len(ends))
        return rows

    def _own(self, seq: Seq) -> Seq:
        if self.start is self._origin:
            return seq
        tail = []
        for node in seq._lineage():
            if node is self._origin or node in self._known:
                break
            tail.append(node._token)
        known = self._known.get(seq.prefix(len(seq) - len(tail)), self.start)
        self._known[seq] = known.extend(reversed(tail))
        return self._known[seq]


@lru_cache(maxsize=4)
def _are_alike(one: Vocabulary, other: Vocabulary) -> bool:
    return (
        one.size == other.size
        and set(one.eos_token_ids) == set(other.eos_token_ids)
        and all(one.token_bytes(token) == other.token_bytes(token) for token in range(one.size))
    )
