"""What the decoders need of a language model."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .._formats.messages import Message as Message
from .._vocabulary import Vocabulary
from .seq import Seq

PromptLike = str | Sequence[Message] | Seq
"""A text to continue as it is, a chat to answer, or tokens."""

Floats = NDArray[np.floating[Any]]


@runtime_checkable
class Model(Protocol):
    """A language model. Any cache is its own business: `Seq` tells it what sequences share."""

    @property
    def vocab(self) -> Vocabulary:
        """The model's tokens."""

    def logprobs(self, seqs: Sequence[Seq]) -> Floats:
        """The normalised log-probabilities of each sequence's next token: `[len(seqs), size]`."""

    def score(self, seqs: Sequence[Seq], tails: Sequence[Sequence[int]]) -> list[Floats]:
        """The log-probability of each token of each tail, after its sequence."""

    def chat(self, messages: Sequence[Message], open: bool) -> list[int]:
        """The tokens of a chat. If `open`, they stop where the assistant's text goes on."""
