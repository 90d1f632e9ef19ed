"""Choosing among labels by the probability that the model answers with each, whole."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._display import brief
from .._errors import BudgetError, NoValidOutput, VocabularyError
from .._models import Driver, Model, PromptLike, Seq, Usage, driver_of
from .._models.protocol import Floats
from .._models.sampling import log_sum
from .._models.seq import prefixes
from .._vocabulary import Vocabulary

# Labels whose spellings have no more prefixes than this are scored in all of them.
_FEW_PREFIXES = 48
# So are those with more, if the vocabulary is so small that their rows hold this many logits.
_FEW_LOGITS = 1 << 16
# Otherwise, spellings other than the tokenizer's are followed until those that are left hold this
# share of the mass found, and cannot change the best label.
_LEAST_SHARE = 1e-2
_MOST_DETOURS = 256
# Bounds the memory that rows of log-probabilities take.
_MOST_LOGITS = 1 << 25


@dataclass(frozen=True)
class Classification:
    """How a model's answer is spread over some labels."""

    __module__ = "tokensieve"

    best: str
    probs: dict[str, float]
    """Each label's probability, given that the answer is one of them; the likeliest comes first."""
    mass: float
    """The probability that the model, left free, answers with one of the labels."""
    usage: Usage
    unexplored: float = 0.0
    """The most that spellings which were not followed can add to `mass`; 0 if it is exact."""


def classify(
    model: Model,
    prompt: PromptLike,
    labels: Iterable[str],
    *,
    end: Literal["eos", "word"] | None = None,
) -> Classification:
    """Scores each of `labels` as the model's whole answer to `prompt`.

    With `end="eos"`, an end token must follow the label. With `end="word"`, a space may come before
    it, and anything may follow that neither goes on with its last word nor leads to a longer label.
    The default is "word" where a causal transformers model continues a string, and else "eos".

    Warns if the labels have so many likely spellings that the best one is left in doubt.
    """
    driver = driver_of(model)
    if end is None:
        end = "word" if isinstance(prompt, str) and driver.continues_documents else "eos"
    if end not in ("eos", "word"):
        raise ValueError(f'end must be "eos" or "word", not {brief(end)}')
    search = _Search(driver, driver.start(prompt), _checked(labels), end == "word")
    scores, usage = search.run()

    total = log_sum(list(scores.values()))
    if not math.isfinite(total):
        raise NoValidOutput("the model gives no probability (or NaN) to the labels")
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    probs = {label: math.exp(scores[label] - total) for label in ranked}
    mass, unexplored = min(math.exp(total), 1.0), math.exp(search.log_unexplored)
    if search.log_unexplored > search.log_lead:
        warnings.warn(
            f"{brief(ranked[0])} may not be the likeliest label: the spellings that were scored "
            f"hold {mass:.3g}, and those that were not may hold {unexplored:.3g}",
            RuntimeWarning,
            stacklevel=2,
        )
    return Classification(ranked[0], probs, mass, usage, unexplored)


def _checked(labels: Iterable[str]) -> list[str]:
    if isinstance(labels, str | bytes):
        raise TypeError(f"labels must be a list of strings, such as [{brief(labels)}]")
    labels = list(labels)
    if not labels:
        raise ValueError("there are no labels")
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"a label must be a string, not {brief(label)}")
    return list(dict.fromkeys(labels))


class _Search:
    """A walk over the token sequences that spell the beginning of a label."""

    def __init__(self, driver: Driver, start: Seq, labels: list[str], ends_at_word: bool) -> None:
        self._driver, self._vocab, self._start = driver, driver.vocab, start
        self._ends_at_word = ends_at_word
        self._scores = dict.fromkeys(labels, -math.inf)

        # A label is also written with a space before it, where that is no part of the answer.
        self._labels = {label.encode(): label for label in labels}
        if self._vocab.drops_first_space:
            self._labels = {text: label for text, label in self._labels.items() if text[:1] != b" "}
        for label in labels:
            if self._vocab.drops_first_space or (ends_at_word and not label[:1].isspace()):
                self._labels.setdefault(b" " + label.encode(), label)

        # For each beginning of a label, the labels that are longer.
        self._longer: dict[bytes, list[bytes]] = {}
        for text in self._labels:
            for length in range(len(text)):
                self._longer.setdefault(text[:length], []).append(text)

        self._texts = {start: b""}
        self._logprobs = {start: 0.0}
        self._unasked = {start: None}
        # The one sequence that stands for all the spellings of a text, where the model allows that.
        self._merged: dict[bytes, Seq] = {}

    @property
    def log_unexplored(self) -> float:
        """The log-probability of the prefixes that have been reached and not followed."""
        return log_sum([self._logprobs[seq] for seq in self._unasked])

    @property
    def log_lead(self) -> float:
        """The logarithm of what the second label needs to draw level with the first."""
        if len(self._scores) == 1:
            return math.inf
        second, first = sorted(self._scores.values())[-2:]
        return first + math.log(-math.expm1(second - first)) if first > second else -math.inf

    def run(self) -> tuple[dict[str, float], Usage]:
        """The log-probability of each label, and what finding them took."""
        start = self._start
        cached, passes, asked = self._driver.cached(start), 0, 0
        batch, detours = self._first_batch(), _MOST_DETOURS
        while batch:
            step = max(1, _MOST_LOGITS // self._vocab.size)
            for part in (batch[at : at + step] for at in range(0, len(batch), step)):
                for seq, row in zip(part, self._driver.logprobs(part), strict=True):
                    self._visit(seq, row)
                passes, asked = passes + 1, asked + len(part)
            batch = self._worth_following()[:detours]
            detours -= len(batch)
        return self._scores, Usage(passes, len(start), cached, discarded_tokens=asked - 1)

    def _worth_following(self) -> list[Seq]:
        """The open prefixes, likeliest first, without those that together are negligible."""
        least = min(log_sum(list(self._scores.values())) + math.log(_LEAST_SHARE), self.log_lead)
        rising = sorted(self._unasked, key=self._logprobs.__getitem__)
        sums = np.logaddexp.accumulate([self._logprobs[seq] for seq in rising])
        return [seq for seq, total in zip(rising, sums, strict=True) if total > least][::-1]

    def _first_batch(self) -> list[Seq]:
        """Every prefix of the tokenizer's spellings, or of all if they are few; parents first."""
        usual: dict[Seq, None] = {}
        spelt: set[str] = set()
        faults: dict[str, VocabularyError] = {}
        for text, label in self._labels.items():
            try:
                tokens = self._vocab.encode(text.decode())
            except VocabularyError as error:
                faults.setdefault(label, error)
                continue
            if self._driver.budget(self._start, len(tokens) + 1) <= len(tokens):
                raise BudgetError(f"the model's context has no room for {brief(label)}")
            spelt.add(label)
            usual.update(
                dict.fromkeys([*prefixes(self._start, tokens), self._start.extend(tokens)])
            )
        for label in faults.keys() - spelt:
            raise VocabularyError(f"{faults[label]}, in the label {brief(label)}")
        if self._driver.reads_only_text:
            return self._one_prefix_for_each_text()
        few = max(_FEW_PREFIXES, _FEW_LOGITS // self._vocab.size)
        every = list(islice(self._all_prefixes(), few + 1))
        return every if len(every) <= few else list(usual)

    def _one_prefix_for_each_text(self) -> list[Seq]:
        """The shortest come first, so all of a text's spellings are summed before it is visited."""
        self._merged[b""] = self._start
        for text in sorted(self._longer, key=len):
            if (seq := self._merged.get(text)) is not None:
                for token, after in self._steps(seq, text):
                    self._merged.setdefault(after, seq.extend(token))
        return [self._merged[text] for text in sorted(self._merged, key=len)]

    def _all_prefixes(self) -> Iterator[Seq]:
        pending = [(self._start, b"")]
        for seq, text in pending:
            yield seq
            pending += [(seq.extend(token), after) for token, after in self._steps(seq, text)]

    def _steps(self, seq: Seq, text: bytes) -> Iterable[tuple[int, bytes]]:
        """The tokens after `text` that lead towards a label, each with the text that it makes."""
        room = self._driver.room(seq)
        if room is not None and room < 2:
            return ()
        return {
            token: label[:end]
            for label in self._longer.get(text, ())
            for token, end in self._vocab._spellings.beginning(label, len(text))
        }.items()

    def _visit(self, seq: Seq, row: Floats) -> None:
        text, logprob = self._texts[seq], self._logprobs[seq]
        del self._unasked[seq]
        if text in self._labels:
            label = self._labels[text]
            ending = np.logaddexp.reduce(row[self._enders(text)], dtype=np.float64)
            self._scores[label] = float(np.logaddexp(self._scores[label], logprob + ending))
        for token, after in self._steps(seq, text):
            child = self._merged[after] if self._merged else seq.extend(token)
            reached = logprob + float(row[token])
            if child in self._logprobs:
                reached = float(np.logaddexp(self._logprobs[child], reached))
            self._texts[child], self._logprobs[child] = after, reached
            self._unasked[child] = None

    def _enders(self, text: bytes) -> NDArray[np.int64]:
        """The tokens that show `text` to be the whole answer."""
        ends = np.array(self._vocab.eos_token_ids, np.int64)
        if not self._ends_at_word:
            return ends
        spellings, is_ender = self._vocab._spellings, _word_breaks(self._vocab).copy()
        for label in self._longer.get(text, ()):
            is_ender[[token for token, _ in spellings.beginning(label, len(text))]] = False
        is_ender[ends] = True
        return np.flatnonzero(is_ender)


@lru_cache(maxsize=4)
def _word_breaks(vocab: Vocabulary) -> NDArray[np.bool_]:
    """For each token, whether it begins with a whole character that is no part of a word."""
    firsts = (vocab.token_bytes(t).decode(errors="replace")[:1] for t in range(vocab.size))
    return np.array(
        [
            vocab.is_text(token) and not first.isalnum() and first not in "_\ufffd"
            for token, first in enumerate(firsts)
        ]
    )
