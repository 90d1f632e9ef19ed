"""The labels of `classify`, and the texts that count as each."""

import enum
import typing
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._display import brief
from .._errors import VocabularyError
from .._holes.kinds import spelling
from .._vocabulary import Vocabulary

Label = Hashable
Spellings = bool | Mapping[Any, Iterable[str]]


def read_labels(labels: object, spellings: Spellings) -> dict[str, Label]:
    """The label for each text that the user has given."""
    if isinstance(labels, str | bytes):
        raise TypeError(f"labels must be a list of strings, such as [{brief(labels)}]")
    if typing.get_origin(labels) is Literal:
        given = list(typing.get_args(labels))
    elif isinstance(labels, Iterable) and typing.get_origin(labels) is None:
        given = list(labels)
        for label in given:
            if not isinstance(label, str | enum.Enum):
                raise TypeError(f"a label must be a string, not {brief(label)}")
    else:
        raise TypeError(f"labels must be strings, an Enum or a Literal, not {brief(labels)}")
    if not given:
        raise ValueError("there are no labels")

    pairs = [(spelling(label), label) for label in given]
    own = {label: label for label in given}
    for label, texts in spellings.items() if isinstance(spellings, Mapping) else ():
        if label not in own:
            raise ValueError(f"spellings has {brief(label)}, which is no label")
        pairs += [(text, own[label]) for text in ([texts] if isinstance(texts, str) else texts)]
    found: dict[str, Label] = {}
    for text, label in pairs:
        if not isinstance(text, str):
            raise TypeError(f"a label's spelling must be a string, not {brief(text)}")
        if (other := found.setdefault(text, label)) != label:
            raise ValueError(f"the labels {brief(other)} and {brief(label)} are spelt alike")
    return found


class Texts:
    """Every text that counts as a label, and the tokens that lead to them."""

    def __init__(
        self,
        given: Mapping[str, Label],
        vocab: Vocabulary,
        varies: bool,
        is_chat: bool,
        ends_at_word: bool,
    ) -> None:
        self._vocab, self._ends_at_word = vocab, ends_at_word
        texts = {**_variants(given, ends_at_word), **given} if varies else dict(given)
        # A label is also written with a space before it, where that is no part of the answer.
        spaced = {
            f" {text}": label
            for text, label in texts.items()
            if vocab.drops_first_space
            or ((ends_at_word or (varies and not is_chat)) and not text[:1].isspace())
        }
        if vocab.drops_first_space:
            texts = {text: label for text, label in texts.items() if text[:1] != " "}

        self.labels: dict[bytes, Label] = {}
        self.usual: dict[bytes, list[int]] = {}
        """The tokenizer's own tokens for each text."""
        faults: dict[Label, VocabularyError] = {}
        for text, label in (spaced | texts).items():
            try:
                self.usual[text.encode()] = vocab.encode(text)
                self.labels[text.encode()] = label
            except VocabularyError as error:
                faults[label] = error
        for label in faults.keys() - set(self.labels.values()):
            raise VocabularyError(f"{faults[label]}, in the label {brief(label)}")

        self.longer: dict[bytes, list[bytes]] = {}
        """For each beginning of a text, the texts that are longer."""
        for data in self.labels:
            for length in range(len(data)):
                self.longer.setdefault(data[:length], []).append(data)
        self._steps: dict[bytes, dict[int, bytes]] = {}

    def steps(self, text: bytes) -> dict[int, bytes]:
        """The tokens after `text` that lead towards a label, each with the text that it makes."""
        if text not in self._steps:
            self._steps[text] = {
                token: label[:end]
                for label in self.longer.get(text, ())
                for token, end in self._vocab._spellings.beginning(label, len(text))
            }
        return self._steps[text]

    def enders(self, text: bytes) -> NDArray[np.int64]:
        """The tokens that show `text` to be the whole answer."""
        ends = np.array(self._vocab.eos_token_ids, np.int64)
        if not self._ends_at_word:
            return ends
        is_ender = _word_breaks(self._vocab).copy()
        is_ender[list(self.steps(text))] = False
        is_ender[ends] = True
        return np.flatnonzero(is_ender)


def _variants(given: Mapping[str, Label], ends_at_word: bool) -> dict[str, Label]:
    """Other cases, and a full stop. A text that two labels could claim counts for neither."""
    endings = [""] if ends_at_word else ["", "."]
    pairs = dict.fromkeys(
        (case + ending, label)
        for text, label in given.items()
        for case in (text, text.lower(), text[:1].upper() + text[1:], text.title(), text.upper())
        for ending in endings
        if text[-1:].isalnum() or not ending
    )
    claims = Counter(text for text, _ in pairs)
    return {text: label for text, label in pairs if claims[text] == 1}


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
