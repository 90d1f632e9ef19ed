"""What a loader reads out of a tokenizer, before it becomes a vocabulary."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .encoders import Encoder

# Tokenizers treat the start of a text specially, most often by adding a space. Behind one of
# these, which seldom merge with what follows, a text is encoded as it would be in mid-sequence.
_LEAD_INS = ("", "\n", "\N{WHITE SMILING FACE}", "=")


@dataclass(eq=False)
class Tokens:
    """The bytes of every id in mid-sequence. An unused id has none; a special one has its name."""

    tokens: Sequence[bytes]
    special: Collection[int]
    eos: Sequence[int]
    drops_first_space: bool
    encoder: Encoder | None = None

    def __post_init__(self) -> None:
        self.special = frozenset(self.special)

    def is_text(self, token: int) -> bool:
        return token < len(self.tokens) and token not in self.special and bool(self.tokens[token])

    def within(self, width: int) -> "Tokens":
        """The tokens that a model with `width` logits can write."""
        special = {token for token in self.special if token < width}
        return replace(self, tokens=self.tokens[:width], special=special)

    def encode(self, text: str) -> list[int]:
        """The tokenizer's own text tokens for exactly `text`, or none if it would alter it."""
        if self.encoder is None:
            return []
        target = text.encode()
        for lead_in in _LEAD_INS:
            ids = self.encoder.encode(lead_in + text)
            start, length = len(ids), 0
            while start > 0 and length < len(target) and self.is_text(ids[start - 1]):
                start -= 1
                length += len(self.tokens[ids[start]])
            if b"".join(self.tokens[token] for token in ids[start:]) == target:
                return list(ids[start:])
        return []
