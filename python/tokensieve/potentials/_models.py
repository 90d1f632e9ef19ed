"""Potentials that ask a second model."""

import math
from collections.abc import Sequence
from contextlib import suppress

from .._display import brief
from .._errors import VocabularyError
from .._models import Driver, Model, PromptLike, Seq, driver_of
from .._models.sampling import log_sum
from .._models.seq import prefixes
from .._steering import Potential, potential
from .._steering.factors import Dense, NextScores
from .._steering.follower import Follower
from .._vocabulary import Vocabulary

_PLACE = "{text}"


def expert(model: Model, prompt: PromptLike) -> Potential:
    """Multiplies in the probability that `model` gives the output after `prompt`, token by token.

    The end token counts too. `model` must have the steered model's tokens, and may be that model.
    """
    driver = driver_of(model)
    start = driver.start(prompt)

    def bind(vocab: Vocabulary, origin: Seq) -> NextScores:
        return Follower(driver, start, vocab, origin, "an expert", sums_ends=True).logprobs

    return Potential(Dense("expert", bind, is_slow=driver.is_slow))


def judge(model: Model, question: str, *, yes: str = "yes", no: str = "no") -> Potential:
    """Scores a finished text by log[p(yes) / (p(yes) + p(no))], when `model` is asked `question`.

    The text goes where the question has `{text}`, or else before it. A model with a chat template
    is asked in a chat. Each answer also counts capitalised, and after a space.
    """
    if not isinstance(question, str):
        raise TypeError(f"question must be a string, not {brief(question)}")
    driver = driver_of(model)
    template = question if _PLACE in question else f"{_PLACE}\n\n{question}"
    answers = _spellings(driver.vocab, yes), _spellings(driver.vocab, no)
    opening = _plain_opening(driver)

    def start(text: str) -> Seq:
        asked = template.replace(_PLACE, text)
        if opening is None:
            return driver.start([{"role": "user", "content": asked}])
        # The vocabulary's encoder never turns the name of a special token into that token.
        return opening[0].extend(driver.vocab.encode(asked)).extend(opening[1])

    def complete(texts: Sequence[str]) -> list[float]:
        pairs = [(seq, tail) for seq in map(start, texts) for tails in answers for tail in tails]
        seqs = list(dict.fromkeys(at for pair in pairs for at in prefixes(*pair)))
        rows = dict(zip(seqs, driver.logprobs(seqs), strict=True))
        totals = (
            sum(float(rows[at][token]) for at, token in zip(prefixes(seq, tail), tail, strict=True))
            for seq, tail in pairs
        )
        scores = []
        for _ in texts:
            agreed, refused = (log_sum([next(totals) for _ in tails]) for tails in answers)
            scores.append(agreed - log_sum([agreed, refused]) if agreed > -math.inf else agreed)
        return scores

    return potential(complete, batched=True, name="judge")


def _spellings(vocab: Vocabulary, word: str) -> list[list[int]]:
    spellings = []
    for form in dict.fromkeys([word, word.capitalize(), f" {word}", f" {word.capitalize()}"]):
        with suppress(VocabularyError):
            spellings.append(vocab.encode(form))
    if not word or not spellings:
        raise VocabularyError(f"the judge's tokens cannot spell the answer {brief(word)}")
    return spellings


def _plain_opening(driver: Driver) -> tuple[Seq, Sequence[int]] | None:
    """The special tokens before and after a string prompt; None if the model takes chats."""
    with suppress(ValueError, NotImplementedError):
        driver.start([{"role": "user", "content": "a"}])
        return None
    tokens = driver.encode("a")
    text = [place for place, token in enumerate(tokens) if driver.vocab.is_text(token)]
    return Seq(tokens[: text[0]]), tokens[text[-1] + 1 :]
