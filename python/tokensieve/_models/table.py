"""A model whose probabilities are written out, for tests with exact answers."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._display import brief
from .._errors import VocabularyError
from .._formats.messages import text_chat
from .._vocabulary import Vocabulary
from .driver import Driver
from .protocol import Floats, Message
from .seq import Seq, as_seqs, prefixes


class TableModel:
    """A model given by `table`, a function from the text so far to the next token's probabilities.

    The text includes the prompt. The probabilities follow the order of `tokens`, with the end
    token's last, and are normalised. `calls` counts the calls of `logprobs` and `score`, and `rows`
    the distributions that they asked for.
    """

    __module__ = "tokensieve"

    def __init__(self, tokens: Iterable[str | bytes], table: Callable[[str], ArrayLike]) -> None:
        if not callable(table):
            raise TypeError(f"table must be a function of the text so far, not {brief(table)}")
        pieces = [token.encode() if isinstance(token, str) else token for token in tokens]
        self.vocab = Vocabulary([*pieces, b"<end>"], eos_token_ids=[len(pieces)])
        self.calls = self.rows = 0
        self._table = table
        # Ids past the vocabulary are the bytes of a prompt that the tokens cannot spell.
        self._pieces = [*pieces, b"", *(bytes([byte]) for byte in range(256))]

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        """The log-probabilities of each sequence's next token."""
        self.calls += 1
        return np.array(list(map(self._row, as_seqs(seqs)))).reshape(-1, self.vocab.size)

    def score(self, seqs: Sequence[Seq], tails: Sequence[Sequence[int]]) -> list[Floats]:
        """The log-probability of each token of each tail, after its sequence."""
        self.calls += 1
        return [
            np.array([self._row(at)[t] for at, t in zip(prefixes(seq, tail), tail, strict=True)])
            for seq, tail in zip(as_seqs(seqs), tails, strict=True)
        ]

    def chat(self, messages: Sequence[Message], open: bool) -> list[int]:
        """The messages' contents, with nothing between them."""
        return self._encode("".join(message["content"] for message in text_chat(messages)))

    def _encode(self, text: str) -> list[int]:
        try:
            return self.vocab.encode(text)
        except VocabularyError:
            return [self.vocab.size + byte for byte in text.encode()]

    def _row(self, seq: Seq) -> NDArray[np.float64]:
        self.rows += 1
        text = b"".join(self._pieces[token] for token in seq).decode(errors="replace")
        given = self._table(text)
        weights = np.asarray(given, np.float64)
        if weights.shape != (self.vocab.size,) or not (
            weights.min() >= 0 and 0 < weights.sum() < np.inf
        ):
            raise ValueError(
                f"after {brief(text)} the table must give {self.vocab.size} probabilities, the end "
                f"token's last and not all zero, but gave {brief(given)}"
            )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(weights / weights.sum()))

    def _driver(self) -> Driver:
        return _TableDriver(self)


class _TableDriver(Driver):
    model: TableModel
    is_slow = False

    def __init__(self, model: TableModel) -> None:
        super().__init__(model)
        self.reads_only_text = type(model).logprobs is TableModel.logprobs

    def encode(self, text: str) -> list[int]:
        return self.model._encode(text)
