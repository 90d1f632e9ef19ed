"""The public vocabulary: the native class, plus constructors for real tokenizers."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, SupportsIndex
from weakref import WeakValueDictionary

from .._errors import VocabularyError
from .._native import Vocabulary as NativeVocabulary
from .._native import read_gguf
from .._subclasses import added_state, restore_state
from .loaders import read_tokenizer
from .tokens import Tokens

EndTokens = SupportsIndex | Iterable[SupportsIndex] | None

LIVE: WeakValueDictionary[int, Vocabulary] = WeakValueDictionary()
"""Every vocabulary of this process, oldest first, for unpickling to reuse."""


class Vocabulary(NativeVocabulary):
    """The exact bytes of each token id, prepared for computing masks.

    `Vocabulary(tokens, eos_token_ids, special_token_ids=(), size=None, encode=None)` takes the
    bytes directly. `size` is the width of the model's logits, if that is more than `len(tokens)`.
    `encode` turns text into token ids as the model's tokenizer would. Make one vocabulary per
    tokenizer and keep it: it holds the masks that constraints share.
    """

    __module__ = "tokensieve"

    drops_first_space: bool = False
    """Whether the tokenizer's decoding removes a space from the start of a text."""

    def __init__(
        self,
        tokens: Iterable[bytes],
        eos_token_ids: Iterable[SupportsIndex],
        special_token_ids: Iterable[SupportsIndex] = (),
        size: SupportsIndex | None = None,
        encode: Callable[[str], Iterable[SupportsIndex]] | None = None,
    ) -> None:
        self._encoder = encode
        self._identity = os.urandom(16)
        LIVE[id(self)] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickling may have reused a live vocabulary, whose own values are newer.
        present = added_state(self)
        restore_state(self, {name: state[name] for name in state if name not in present})

    def __copy__(self) -> Vocabulary:
        return self

    def __deepcopy__(self, memo: object) -> Vocabulary:
        return self

    def encode(self, text: str) -> list[int]:
        """Text tokens that spell exactly `text`: the encoder's, or else the longest matches.

        Raises `VocabularyError` if there are none.
        """
        target = text.encode()
        if self._encoder is not None:
            tokens = list(map(operator.index, self._encoder(text)))
            are_text = all(0 <= token < self.size and self.is_text(token) for token in tokens)
            if are_text and b"".join(map(self.token_bytes, tokens)) == target:
                return tokens
        return self._spellings.spell(target)

    @classmethod
    def from_tokenizer(
        cls, tokenizer: Any, size: int | None = None, eos_token_ids: EndTokens = None
    ) -> Vocabulary:
        """Reads a tokenizer of transformers, tokenizers, sentencepiece, tiktoken or mistral-common.

        `size` is the width of the model's logits, and `eos_token_ids` replaces the tokenizer's
        own end token. Raises `VocabularyError` if the tokens have no exact bytes.
        """
        return cls._from_table(read_tokenizer(tokenizer), size, eos_token_ids)

    @classmethod
    def from_tiktoken(
        cls, encoding: Any, size: int | None = None, eos_token_ids: EndTokens = None
    ) -> Vocabulary:
        """Reads a `tiktoken.Encoding`.

        By default the end tokens are those with a usual name, such as `<|endoftext|>`.
        """
        if not hasattr(encoding, "decode_single_token_bytes"):
            raise TypeError(f"expected a tiktoken.Encoding, not {type(encoding).__name__}")
        return cls.from_tokenizer(encoding, size, eos_token_ids)

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        size: int | None = None,
        eos_token_ids: EndTokens = None,
        **options: Any,
    ) -> Vocabulary:
        """Reads the vocabulary of a model on the Hugging Face Hub or in a folder.

        The logits' width and the end tokens default to those in the model's configuration. No
        weights are loaded. `options`, such as `revision`, go to transformers.
        """
        from . import pretrained

        tokenizer, width, ends = pretrained.load(os.fspath(name), **options)
        table = read_tokenizer(tokenizer)
        if size is None and width is not None:
            table, size = table.within(width), width
        if eos_token_ids is None:
            eos_token_ids = ends or None
        return cls._from_table(table, size, eos_token_ids)

    @classmethod
    def from_gguf(
        cls, path: str | os.PathLike[str], size: int | None = None, eos_token_ids: EndTokens = None
    ) -> Vocabulary:
        """Reads the vocabulary in a model file of llama.cpp. No weights are loaded.

        By default the end tokens are those at which llama.cpp stops.
        """
        return cls._from_table(Tokens(*read_gguf(os.fsdecode(path))), size, eos_token_ids)

    @classmethod
    def _from_table(cls, table: Tokens, size: int | None, ends: EndTokens) -> Vocabulary:
        eos = table.eos if ends is None else end_tokens(ends)
        if not eos:
            raise VocabularyError("the tokenizer names no end token; pass eos_token_ids")
        if size is not None:
            count = len(table.tokens)
            if any(map(table.is_text, range(max(size, 0), count))):
                raise ValueError(f"size is {size}, but the tokenizer has {count} tokens")
            table = table.within(size)
        vocab = cls(table.tokens, eos, table.special, size, table.encode)
        vocab.drops_first_space = table.drops_first_space
        return vocab


@cache
def byte_vocabulary() -> Vocabulary:
    """A token for each byte, which spells any text, and an end token."""
    return Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])


def output_bytes(vocab: Vocabulary, tokens: Sequence[int]) -> bytes:
    """What the tokens of an output write: a special token its name, and an end token nothing."""
    text = b"".join(vocab.token_bytes(t) for t in tokens if t not in vocab.eos_token_ids)
    return text.removeprefix(b" ") if vocab.drops_first_space else text


def end_tokens(ends: SupportsIndex | Iterable[SupportsIndex]) -> tuple[int, ...]:
    """One id or several, as generation configs give them, as a tuple."""
    if isinstance(ends, Iterable) and getattr(ends, "ndim", 1) > 0:
        return tuple(map(operator.index, ends))
    return (operator.index(ends),)  # type: ignore[arg-type]
