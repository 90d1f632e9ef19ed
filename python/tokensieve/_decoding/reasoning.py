"""Free text that a model writes before its answer, and the words that lead on to the answer."""

from collections.abc import Callable
from itertools import islice

from .._errors import BudgetError, VocabularyError
from .._holes.logic import anything
from .._holes.stops import stops_of
from .._models import Seq
from .._models.literal import special_tokens
from .._vocabulary import Vocabulary
from .output import Output, spellings

OPEN, CLOSE = "<think>", "</think>"
LEAD = "\n\nFinal answer:\n"

# However long the reasoning, the answer keeps this share of the budget, up to so many tokens.
_ANSWER_SHARE, _ANSWER_TOKENS = 1 / 4, 64
# How far back a prompt may have opened the reasoning.
_OPENING_TOKENS = 4


def answer_tokens(budget: int) -> int:
    """How much of `budget` the reasoning must leave."""
    return min(int(budget * _ANSWER_SHARE), _ANSWER_TOKENS)


def bare(reasoning: str) -> str:
    return reasoning.strip().removeprefix(OPEN).strip()


class Reasoning:
    """It ends with an end token, with the mark that closes a model's thoughts, or at its limit."""

    def __init__(self, vocab: Vocabulary, start: Seq) -> None:
        self._vocab, self._start = vocab, start
        marks = spellings(CLOSE.encode(), vocab)[:1]
        marks += [token for name, token in special_tokens(vocab).items() if name == CLOSE]
        self._stops = stops_of(CLOSE if marks else None)
        self._lead, self._gap = self._tokens(LEAD), self._tokens("\n\n")
        self._closing = [*self._tokens("\n"), marks[0], *self._gap] if marks else self._lead

    def begin(self, most: int, budget: int, answer: Callable[[int], object]) -> Output | None:
        """The empty reasoning, or None if there is no room for any.

        `answer(tokens)` raises `BudgetError` if those are too few for the answer.
        """
        # A stop may take one token more than the text's budget.
        room = budget - max(len(self._lead), len(self._closing), len(self._gap) + 1)
        kept = answer_tokens(budget)
        while kept < room:
            try:
                answer(kept)
            except BudgetError as error:
                kept = max(kept + 1, error.needed or 2 * kept)
                continue
            # Its end token is counted here, but it is not written.
            limit = min(most, room - kept) + 1
            return Output.plain((anything(),), self._stops, self._vocab, self._start, limit)
        return None

    def end(self, output: Output) -> Seq:
        """The sequence that the answer follows."""
        if output.seq.token not in self._vocab.eos_token_ids:
            return output.seq.extend(self._gap)
        last = [*islice(reversed(self._start), _OPENING_TOKENS)][::-1]
        known = (token for token in last if token < self._vocab.size)
        before = b"".join(map(self._vocab.token_bytes, known)).rstrip()
        is_open = OPEN in output.text or before.endswith(OPEN.encode())
        seq = output.seq.prefix(len(output.seq) - 1)
        return seq.extend(self._closing if is_open else self._lead if output.data else [])

    def _tokens(self, text: str) -> list[int]:
        """A vocabulary that cannot spell `text` does without it."""
        try:
            return self._vocab.encode(text)
        except VocabularyError:
            return []
