"""Finding text tokens by their bytes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._errors import VocabularyError
from .._native import Vocabulary


class Spellings:
    """A vocabulary's text tokens, sorted by their bytes."""

    def __init__(self, vocab: Vocabulary) -> None:
        tokens = sorted(filter(vocab.is_text, range(vocab.size)), key=vocab.token_bytes)
        self._bytes = list(map(vocab.token_bytes, tokens))
        self._ids = np.array(tokens, np.int64)
        self.longest = max(map(len, self._bytes), default=0)

    def extending(self, text: bytes) -> NDArray[np.int64]:
        """The tokens that begin with `text` and are longer."""
        start = bisect_right(self._bytes, text)
        return self._ids[start : bisect_right(self._bytes, text + b"\xff" * self.longest, start)]

    def beginning(self, text: bytes, start: int = 0) -> Iterator[tuple[int, int]]:
        """Each token that `text` has at `start`, shortest first, and the offset where it ends."""
        at = 0
        for end in range(start + 1, len(text) + 1):
            piece = text[start:end]
            at = bisect_left(self._bytes, piece, at)
            if at == len(self._bytes) or not self._bytes[at].startswith(piece):
                return
            for token in self._ids[at : bisect_right(self._bytes, piece, at)].tolist():
                yield token, end

    def spell(self, text: bytes) -> list[int]:
        """The longest matches that spell all of `text`."""
        # Backwards, so that a match is taken only if the rest can be spelt too.
        steps: dict[int, tuple[int, int]] = {}
        for start in reversed(range(len(text))):
            for token, end in self.beginning(text, start):
                if end == len(text) or end in steps:
                    steps[start] = token, end
        if text and 0 not in steps:
            raise VocabularyError(f"the vocabulary cannot spell {self._first_gap(text)!r}")
        tokens, at = [], 0
        while at < len(text):
            token, at = steps[at]
            tokens.append(token)
        return tokens

    def _first_gap(self, text: bytes) -> str:
        """The character that no spelling of `text` gets past."""
        reached = {0}
        for start in range(len(text)):
            if start in reached:
                reached.update(end for _, end in self.beginning(text, start))
        return text.decode()[len(text[: max(reached)].decode(errors="ignore"))]
