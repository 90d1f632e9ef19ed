"""Choosing among labels by the probability that the model answers with each, whole."""

import math
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Literal

import numpy as np

from .._display import brief
from .._errors import BudgetError, NoValidOutput
from .._models import Driver, Model, PromptLike, Seq, Usage, driver_of
from .._models.protocol import Floats
from .._models.sampling import log_sum
from .._models.seq import prefixes
from .batches import OnError, attempt, check_batch_size, check_prompts, collected, handled
from .generation import T
from .jobs import DEFAULT_BATCH_SIZE
from .labels import Label, Spellings, Texts, read_labels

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

End = Literal["eos", "word"] | None
Prior = PromptLike | Mapping[Any, float] | None


@dataclass(frozen=True)
class Classification(Generic[T]):
    """How a model's answer is spread over some labels."""

    __module__ = "tokensieve"

    best: T
    probs: dict[T, float]
    """Each label's probability, given that the answer is one of them; the likeliest comes first."""
    mass: float
    """The probability that the model, left free, answers with one of the labels."""
    usage: Usage
    unexplored: float = 0.0
    """The most that spellings which were not followed can add to `mass`; 0 if it is exact."""


def classify(
    model: Model,
    prompt: PromptLike,
    labels: Iterable[T] | Any,
    *,
    end: End = None,
    spellings: Spellings = True,
    prior: Prior = None,
) -> Classification[T]:
    """Scores each of `labels` as the model's whole answer to `prompt`.

    Warns if the labels have so many likely tokenisations that the best one is left in doubt.

    Args:
        labels: Strings, an `Enum` or a `Literal`. A member is written as its value if that is a
            string, and else as its name.
        end: With "eos", an end token must follow the label. With "word", a space may come before
            it, and anything may follow that neither goes on with its last word nor leads to a
            longer label. The default is "word" where a causal transformers model continues a
            string, and else "eos".
        spellings: Whether other cases, a full stop, and a space after a string prompt count for a
            label too. A dict also gives labels more texts, as in `{"yes": ["yeah", "true"]}`.
        prior: What the model answers when it has nothing to go on, which is divided out: a prompt
            whose content is left blank, or each label's probability.
    """
    return _Classifier(model, labels, end, spellings, prior).alone(prompt).result()


def classify_many(
    model: Model,
    prompts: Iterable[PromptLike],
    labels: Iterable[T] | Any,
    *,
    end: End = None,
    spellings: Spellings = True,
    prior: Prior = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    progress: bool = True,
    on_error: OnError | None = None,
) -> list[Classification[T]]:
    """Like `classify` for each of `prompts`, of which `batch_size` share each pass.

    `progress`, `on_error` and an error's `results` are as in `generate_many`.
    """
    check_prompts(prompts, "classify")
    check_batch_size(batch_size)
    prompts, classifier = list(prompts), _Classifier(model, labels, end, spellings, prior)
    outcomes = classifier.each(enumerate(prompts), batch_size, halts=on_error is None)
    return collected(handled(outcomes, on_error), len(prompts), progress)


def classifications(
    model: Model,
    prompts: Iterable[tuple[int, PromptLike]],
    labels: object,
    end: End = None,
    prior: Prior = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
) -> Generator[tuple[int, Classification[Any] | Exception], None, None]:
    """The number of each prompt and its result or error, in order. It reads a batch at a time."""
    return _Classifier(model, labels, end, True, prior).each(prompts, batch_size, halts=False)


class _Classifier:
    """What the prompts of one call have in common."""

    def __init__(
        self, model: Model, labels: object, end: End, spellings: Spellings, prior: Prior
    ) -> None:
        if end not in ("eos", "word", None):
            raise ValueError(f'end must be "eos" or "word", not {brief(end)}')
        self._driver, self._end, self._varies = driver_of(model), end, spellings is not False
        self._given = read_labels(labels, spellings)
        self._texts: dict[tuple[bool, bool], Texts] = {}
        self._log_prior = dict.fromkeys(self._given.values(), 0.0)
        if isinstance(prior, Mapping):
            self._log_prior = {label: _log_share(prior, label) for label in self._log_prior}
        elif prior is not None:
            self._log_prior = self.alone(prior).scores
        for label, log_share in self._log_prior.items():
            if not math.isfinite(log_share):
                raise ValueError(f"the prior must give the label {brief(label)} some probability")

    def alone(self, prompt: PromptLike) -> "_Search":
        self._run([search := self._search(prompt)])
        return search

    def each(
        self, prompts: Iterable[tuple[int, PromptLike]], batch_size: int, halts: bool
    ) -> Generator[tuple[int, Classification[Any] | Exception], None, None]:
        begun = ((number, attempt(self._search, prompt)) for number, prompt in prompts)
        while batch := list(islice(begun, batch_size)):
            searches = [each for _, each in batch if isinstance(each, _Search)]
            self._driver.trim(sum(search.size for search in searches))
            self._run(searches)
            done = [(n, attempt(s.result) if isinstance(s, _Search) else s) for n, s in batch]
            yield from done
            if halts and any(isinstance(outcome, Exception) for _, outcome in done):
                return

    def _search(self, prompt: PromptLike) -> "_Search":
        driver, is_string = self._driver, isinstance(prompt, str)
        is_word = self._end == "word" if self._end else is_string and driver.continues_documents
        if (key := (not is_string, is_word)) not in self._texts:
            self._texts[key] = Texts(self._given, driver.vocab, self._varies, *key)
        return _Search(driver, driver.start(prompt), self._texts[key], self._log_prior)

    def _run(self, searches: Sequence["_Search"]) -> None:
        step = max(1, _MOST_LOGITS // self._driver.vocab.size)
        while asked := [(search, seq) for search in searches for seq in search.questions()]:
            for part in (asked[at : at + step] for at in range(0, len(asked), step)):
                rows = self._driver.logprobs([seq for _, seq in part])
                for (search, seq), row in zip(part, rows, strict=True):
                    search.visit(seq, row)
                for search in {search for search, _ in part}:
                    search.passes += 1


def _log_share(prior: Mapping[Any, float], label: Label) -> float:
    return math.log(share) if (share := prior.get(label, 0)) > 0 else -math.inf


class _Search:
    """A walk over the token sequences that spell the beginning of a label."""

    def __init__(
        self, driver: Driver, start: Seq, texts: Texts, log_prior: Mapping[Label, float]
    ) -> None:
        self._driver, self._start, self._labels, self._log_prior = driver, start, texts, log_prior
        self.scores = dict.fromkeys(log_prior, -math.inf)
        self.passes, self._asked, self._cached = 0, 0, driver.cached(start)
        self._texts = {start: b""}
        self._logprobs = {start: 0.0}
        self._unasked = {start: None}
        # The one sequence that stands for all the spellings of a text, where the model allows that.
        self._merged: dict[bytes, Seq] = {}
        self._first, self._detours = self._first_batch(), _MOST_DETOURS
        self.size = len(start) + len(self._first)
        """About how many tokens the model reads."""

    def questions(self) -> list[Seq]:
        """The sequences to visit next, in order; none when the search is over."""
        batch, self._first = self._first, []
        if not batch:
            batch = self._worth_following()[: self._detours]
            self._detours -= len(batch)
        self._asked += len(batch)
        return batch

    def visit(self, seq: Seq, row: Floats) -> None:
        text, logprob = self._texts[seq], self._logprobs[seq]
        del self._unasked[seq]
        if text in self._labels.labels:
            label, ending = self._labels.labels[text], log_sum(row[self._labels.enders(text)])
            self.scores[label] = float(np.logaddexp(self.scores[label], logprob + ending))
        for token, after in self._steps(seq, text):
            child = self._merged[after] if self._merged else seq.extend(token)
            reached = logprob + float(row[token])
            if child in self._logprobs:
                reached = float(np.logaddexp(self._logprobs[child], reached))
            self._texts[child], self._logprobs[child] = after, reached
            self._unasked[child] = None

    def result(self) -> Classification[Any]:
        if not math.isfinite(log_mass := log_sum(list(self.scores.values()))):
            raise NoValidOutput("the model gives no probability (or NaN) to the labels")
        scores = self._corrected()
        total, ranked = log_sum(list(scores.values())), sorted(scores, key=lambda x: -scores[x])
        probs = {label: math.exp(scores[label] - total) for label in ranked}
        log_unexplored = log_sum([self._logprobs[seq] for seq in self._unasked])
        mass, unexplored = min(math.exp(log_mass), 1.0), math.exp(log_unexplored)
        if log_unexplored > self._log_lead():
            warnings.warn(
                f"{brief(ranked[0])} may not be the likeliest label: the spellings that were "
                f"scored hold {mass:.3g}, and those that were not may hold {unexplored:.3g}",
                RuntimeWarning,
                stacklevel=3,
            )
        usage = Usage(self.passes, len(self._start), self._cached, discarded_tokens=self._asked - 1)
        return Classification(ranked[0], probs, mass, usage, unexplored)

    def _corrected(self) -> dict[Label, float]:
        return {label: score - self._log_prior[label] for label, score in self.scores.items()}

    def _log_lead(self) -> float:
        """The logarithm of the least that another label needs to draw level with the first."""
        (_, first), *others = sorted(self._corrected().items(), key=lambda pair: -pair[1])
        gaps = (
            first + math.log(-math.expm1(score - first)) + self._log_prior[label]
            if first > score
            else -math.inf
            for label, score in others
        )
        return min(gaps, default=math.inf)

    def _worth_following(self) -> list[Seq]:
        """The open prefixes, likeliest first, without those that together are negligible."""
        if not self._unasked:
            return []
        least = min(log_sum(list(self.scores.values())) + math.log(_LEAST_SHARE), self._log_lead())
        rising = sorted(self._unasked, key=self._logprobs.__getitem__)
        sums = np.logaddexp.accumulate([self._logprobs[seq] for seq in rising])
        return [seq for seq, total in zip(rising, sums, strict=True) if total > least][::-1]

    def _first_batch(self) -> list[Seq]:
        """Every prefix of the tokenizer's spellings, or of all if they are few; parents first."""
        start, labels = self._start, self._labels.labels
        longest = max(map(len, self._labels.usual.values()))
        room = self._driver.budget(start, longest + 1)
        fitting = {text: each for text, each in self._labels.usual.items() if len(each) < room}
        for label in self.scores.keys() - {labels[text] for text in fitting}:
            raise BudgetError(f"the model's context has no room for {brief(label)}")
        if self._driver.reads_only_text:
            return self._one_prefix_for_each_text()
        few = max(_FEW_PREFIXES, _FEW_LOGITS // self._driver.vocab.size)
        if len(every := list(islice(self._all_prefixes(), few + 1))) <= few:
            return every
        paths = ([*prefixes(start, tokens), start.extend(tokens)] for tokens in fitting.values())
        return list(dict.fromkeys(seq for path in paths for seq in path))

    def _one_prefix_for_each_text(self) -> list[Seq]:
        """The shortest come first, so all of a text's spellings are summed before it is visited."""
        self._merged[b""] = self._start
        for text in sorted(self._labels.longer, key=len):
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
        room = self._driver.room(seq)
        return () if room is not None and room < 2 else self._labels.steps(text).items()
